"""Solve for an independent set of vertices exactly, and iterate on the rest (the reduced system of Hageman and Young).

The Schur complement is never formed, so nothing fills in, and its product costs as much as the whole graph's. Where
many vertices have few edges, as in most real data, it halves the iterations.
"""

import numpy as np

from fastbtl.compute.arrays import Floats
from fastbtl.compute.jit import kernel
from fastbtl.compute.lanes import load, store, zeros
from fastbtl.compute.threads import balanced_blocks, run, run_sum
from fastbtl.compute.vectors import row_blocks
from fastbtl.laplacian.graph.operator import Graph, Operator, conductance_at, multiply_rows, pull


@kernel
def _average_neighbours(first: int, stop: int, graph: Graph, inverse: Floats, x: Floats) -> None:
    for i in range(np.uint64(first), np.uint64(stop)):
        store(x, i, inverse[i] * pull(graph, x, graph.start[i], graph.start[i + np.uint64(1)]))


@kernel
def _reduce_diagonal(size: int, graph: Graph, inverse: Floats, diagonal: Floats) -> None:
    for i in range(size):
        for k in range(graph.start[i], graph.start[i + 1]):
            diagonal[graph.neighbour[k]] -= conductance_at(graph, k) * (conductance_at(graph, k) * inverse[i])


@kernel
def _copy_rows(first: int, stop: int, x: Floats, out: Floats) -> None:
    for i in range(first, stop):
        store(out, i, load(x, i))


class Reduction:
    """For a graph whose first `size` vertices share no edge. `inverse` is 1 / its diagonal."""

    def __init__(self, operator: Operator, inverse: Floats, size: int) -> None:
        self.graph, self.inverse, self.size = operator.graph, inverse, size
        start = self.graph.start
        self.solved = balanced_blocks(start[: size + 1])
        self.kept = [(size + first, size + stop) for first, stop in balanced_blocks(start[size:] - start[size])]
        whole = 1 / np.where(inverse > 0, inverse, 1)
        diagonal = whole.copy()
        _reduce_diagonal(size, self.graph, inverse, diagonal)
        # The centre of a star that is a whole component is left with nothing.
        self.inverse_diagonal = 1 / np.maximum(diagonal[size:], 1e-6 * whole[size:])


class ReducedProblem:
    """The Schur complement as a matrix for CG, with its right-hand side. Takes over `residual`, which stays true."""

    def __init__(self, reduction: Reduction, residual: Floats) -> None:
        self._reduction, size = reduction, reduction.size
        self._x, image = zeros(len(residual), residual), zeros(len(residual) - size, residual)
        self._own = (residual[:size].T * reduction.inverse[:size]).T
        self._x[:size], residual[:size] = self._own, 0
        run(multiply_rows, reduction.kept, reduction.graph, self._x, image, size)
        self.rhs = residual[size:]
        self.rhs -= image

    def _extend(self, x: Floats) -> Floats:
        reduction = self._reduction
        run(_copy_rows, row_blocks(x), x, self._x[reduction.size :])
        run(_average_neighbours, reduction.solved, reduction.graph, reduction.inverse, self._x)
        return self._x

    def multiply(self, x: Floats, out: Floats) -> Floats:
        reduction = self._reduction
        return run_sum(multiply_rows, reduction.kept, reduction.graph, self._extend(x), out, reduction.size)

    def complete(self, x: Floats) -> Floats:
        """The whole graph's solution, from that of the kept vertices."""
        self._extend(x)[: self._reduction.size] += self._own
        return self._x
