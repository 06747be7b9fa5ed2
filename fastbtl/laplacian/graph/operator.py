"""A Laplacian in compressed rows, and its product with a vector or a block."""

from typing import NamedTuple

import numpy as np

from fastbtl.compute.arrays import NO_VALUES, Floats, Ints
from fastbtl.compute.jit import inlined, kernel, plain_kernel
from fastbtl.compute.lanes import load, numbers, prefetch_row, store, successor, zero
from fastbtl.compute.threads import balanced_blocks, run, run_sum
from fastbtl.compute.vectors import later, take
from fastbtl.laplacian.graph.pattern import Pattern

_ENTRIES_AHEAD = 32
_FOUR = np.uint64(4)
_CACHED_VERTICES = 600_000


class Graph(NamedTuple):
    """L + diag(shift). Empty conductances are all 1; an empty shift is 0."""

    start: Ints
    neighbour: Ints
    conductance: Floats
    shift: Floats


def weigh(pattern: Pattern, conductance: Floats, shift: Floats) -> Graph:
    """Put one conductance for each edge on both of its entries."""
    entries = take(conductance, pattern.edge, np.empty(len(pattern.edge))) if len(conductance) else NO_VALUES
    return Graph(pattern.start, pattern.neighbour, entries, shift)


@inlined
def conductance_at(graph: Graph, k: int | np.uint64) -> float:
    return graph.conductance[k] if len(graph.conductance) else 1.0


@inlined
def shift_at(graph: Graph, i: int) -> float:
    return graph.shift[i] if len(graph.shift) else 0.0


@inlined
def total_conductance(graph: Graph, i: int) -> float:
    if not len(graph.conductance):
        return float(graph.start[i + 1] - graph.start[i])
    total = 0.0
    for k in range(graph.start[i], graph.start[i + 1]):
        total += graph.conductance[k]
    return total


@inlined
def _neighbour_value(graph: Graph, x: Floats, k: np.uint64) -> Floats:
    """x at entry k's neighbour. A block is too wide for the cache, so a later entry's row is fetched meanwhile."""
    if x.ndim == 2:
        prefetch_row(x, graph.neighbour[later(k, _ENTRIES_AHEAD, len(graph.neighbour))])
    return load(x, graph.neighbour[k])


@inlined
def _flow(graph: Graph, own: Floats, x: Floats, k: np.uint64, offset: int) -> Floats:
    entry = k + np.uint64(offset)
    return graph.conductance[entry] * (own - _neighbour_value(graph, x, entry))


@inlined
def pull(graph: Graph, x: Floats, begin: int, end: int) -> Floats:
    """The sum of conductance times x over a run of entries."""
    total, k = zero(x), np.uint64(begin)
    if len(graph.conductance):
        while k < np.uint64(end):
            total += graph.conductance[k] * _neighbour_value(graph, x, k)
            k = successor(k)
    else:
        while k < np.uint64(end):
            total += _neighbour_value(graph, x, k)
            k = successor(k)
    return total


@plain_kernel
def _invert_diagonal(first: int, stop: int, graph: Graph, out: Floats) -> None:
    for i in range(first, stop):
        diagonal = total_conductance(graph, i) + shift_at(graph, i)
        out[i] = 1 / diagonal if diagonal > 0 else 0.0


@kernel
def multiply_rows(first: int, stop: int, graph: Graph, x: Floats, out: Floats, top: int) -> Floats:
    """out[i - top] = shift_i x_i + sum_j c_ij (x_i - x_j); differences keep a heavy edge from swamping a light one."""
    start, neighbour, conductance, shift = graph
    energy, uncached = zero(x), x.ndim == 1 and len(x) > _CACHED_VERTICES
    for i in range(np.uint64(first), np.uint64(stop)):
        own = load(x, i)
        total = own * shift[i] if len(shift) else zero(x)
        k, end = np.uint64(start[i]), np.uint64(start[i + np.uint64(1)])
        if uncached:
            while k < end:
                prefetch_row(x, neighbour[later(k, 2 * _ENTRIES_AHEAD, len(neighbour))])
                total += conductance_at(graph, k) * (own - load(x, neighbour[k]))
                k = successor(k)
        elif len(conductance):
            while k + _FOUR <= end and x.ndim == 1:  # fewer instructions, and a shorter chain of additions
                near = _flow(graph, own, x, k, 0) + _flow(graph, own, x, k, 1)
                total += near + (_flow(graph, own, x, k, 2) + _flow(graph, own, x, k, 3))
                k = successor(k + np.uint64(3))
            while k < end:
                total += _flow(graph, own, x, k, 0)
                k = successor(k)
        else:
            while k + _FOUR <= end and x.ndim == 1:
                one, two = load(x, neighbour[k]), load(x, neighbour[k + np.uint64(1)])
                three, four = load(x, neighbour[k + np.uint64(2)]), load(x, neighbour[k + np.uint64(3)])
                total += 4 * own - ((one + two) + (three + four))
                k = successor(k + np.uint64(3))
            while k < end:
                total += own - _neighbour_value(graph, x, k)
                k = successor(k)
        store(out, i - np.uint64(top), total)
        energy += own * total
    return numbers(energy)


class Operator:
    """A graph with the blocks of rows that threads take."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.size = len(graph.start) - 1
        self.blocks = balanced_blocks(graph.start)

    def multiply(self, x: Floats, out: Floats) -> Floats:
        """out = A x, in O(entries); returns x . A x."""
        return run_sum(multiply_rows, self.blocks, self.graph, x, out, 0)

    def inverse_diagonal(self) -> Floats:
        """1 / A_ii, or 0 for a vertex with no edges and no shift."""
        out = np.empty(self.size)
        run(_invert_diagonal, self.blocks, self.graph, out)
        return out


def size_of(graph: Graph) -> tuple[int, int]:
    """Its vertices and its edges."""
    return len(graph.start) - 1, len(graph.neighbour) // 2
