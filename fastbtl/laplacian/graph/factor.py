"""The record of eliminating vertices one after another, and substitution through it."""

from typing import NamedTuple

import numpy as np

from fastbtl.compute.arrays import Floats, Ints
from fastbtl.compute.hints import AHEAD, earlier, later, prefetch_row, successor
from fastbtl.compute.jit import plain_kernel
from fastbtl.compute.lanes import load, store


class Factor(NamedTuple):
    """Step s removes vertex[s], which is then rhs * inverse_pivot[s] + sum of share[k] * x[neighbour[k]].

    The sum runs over start[s] <= k < start[s + 1]. The last vertex of an unshifted component has inverse pivot 0.
    """

    vertex: Ints
    start: Ints
    neighbour: Ints
    share: Floats
    inverse_pivot: Floats


@plain_kernel
def push_forward(factor: Factor, x: Floats) -> None:
    """Hand each removed vertex's right-hand side to its neighbours, in place."""
    for step in range(len(factor.vertex)):
        prefetch_row(x, factor.vertex[later(step, 2 * AHEAD, len(factor.vertex))])
        rhs = load(x, factor.vertex[step])
        k = np.uint64(factor.start[step])
        end = factor.start[step + 1]
        while k < end:
            prefetch_row(x, factor.neighbour[later(k, 2 * AHEAD, len(factor.neighbour))])
            store(x, factor.neighbour[k], load(x, factor.neighbour[k]) + factor.share[k] * rhs)
            k = successor(k)


@plain_kernel
def substitute_back(factor: Factor, x: Floats) -> None:
    """Replace each removed vertex's right-hand side by its solution, given that of the vertices that remain."""
    for back in range(len(factor.vertex)):
        step = np.uint64(len(factor.vertex) - 1 - back)
        prefetch_row(x, factor.vertex[earlier(step, 2 * AHEAD)])
        total = factor.inverse_pivot[step] * load(x, factor.vertex[step])
        k = np.uint64(factor.start[step])
        end = factor.start[successor(step)]
        while k < end:
            prefetch_row(x, factor.neighbour[earlier(k, 2 * AHEAD)])
            total += factor.share[k] * load(x, factor.neighbour[k])
            k = successor(k)
        store(x, factor.vertex[step], total)


def solve_factored(factor: Factor, x: Floats) -> None:
    """Replace a right-hand side by its solution, for a factor that removes every vertex."""
    push_forward(factor, x)
    substitute_back(factor, x)


def levelled(factor: Factor, label: Ints, total_shift: Floats) -> Factor:
    """Return the factor with each last vertex held at 0, where it speaks for most of its component's shift.

    Levelling sets the value of such a vertex.
    """
    last = np.flatnonzero(factor.neighbour[factor.start[:-1]] == factor.vertex)
    inverse_pivot = factor.inverse_pivot.copy()
    component_shift = total_shift[label[factor.vertex[last]]]
    sees_most = inverse_pivot[last] * component_shift <= 2  # its pivot is at least half of that shift
    inverse_pivot[last[sees_most]] = 0
    return factor._replace(inverse_pivot=inverse_pivot)
