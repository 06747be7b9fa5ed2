"""The record of eliminating vertices one after another, and substitution through it."""

from typing import NamedTuple

from fastbtl.compute.jit import Array, kernel
from fastbtl.compute.lanes import load, prefetch_row, store
from fastbtl.compute.vectors import AHEAD


class Factor(NamedTuple):
    """Step s removes vertex[s], which is then rhs * inverse_pivot[s] + sum of share[k] * x[neighbour[k]].

    The sum runs over start[s] <= k < start[s + 1]. The last vertex of an unshifted component has inverse pivot 0.
    """

    vertex: Array
    start: Array
    neighbour: Array
    share: Array
    inverse_pivot: Array


@kernel
def push_forward(factor: Factor, x: Array) -> None:
    """Hand each removed vertex's right-hand side to its neighbours, in place."""
    for step in range(len(factor.vertex)):
        own = load(x, factor.vertex[step])
        for k in range(factor.start[step], factor.start[step + 1]):
            prefetch_row(x, factor.neighbour[min(k + 2 * AHEAD, len(factor.neighbour) - 1)])
            store(x, factor.neighbour[k], load(x, factor.neighbour[k]) + factor.share[k] * own)


@kernel
def substitute_back(factor: Factor, x: Array) -> None:
    """Replace each removed vertex's right-hand side by its solution, given that of the vertices that remain."""
    for step in range(len(factor.vertex) - 1, -1, -1):
        total = factor.inverse_pivot[step] * load(x, factor.vertex[step])
        for k in range(factor.start[step], factor.start[step + 1]):
            prefetch_row(x, factor.neighbour[max(k - 2 * AHEAD, 0)])
            total += factor.share[k] * load(x, factor.neighbour[k])
        store(x, factor.vertex[step], total)


class Cholesky:
    """A preconditioner from a factor that removes every vertex."""

    def __init__(self, factor: Factor) -> None:
        self.factor = factor

    def apply(self, residual: Array, out: Array) -> None:
        out[...] = residual
        push_forward(self.factor, out)
        substitute_back(self.factor, out)
