"""Exact steps for a Markov chain: watch it only on some of its states, and then recover the others.

Rates are logarithms and are only ever added (Grassmann, Taksar and Heyman), so strengths may span any range.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fastbtl.compute.arrays import INDEX, Floats, Ints
from fastbtl.compute.jit import kernel
from fastbtl.laplacian.graph.edges import Edges
from fastbtl.laplacian.graph.elimination import Elimination, Steps


class Chain(NamedTuple):
    """The log rates at which each edge moves strength into its end a, and into its end b."""

    edges: Edges
    into_a: Floats
    into_b: Floats


@kernel
def _censor(steps: Steps, first_end: Ints, rate: Floats, share: Floats) -> None:
    """Remove each step's vertex, and let its near edge carry what passed through it between its two neighbours.

    rate[e, 0] leads into first_end[e], and rate[e, 1] out of it. share[s, j] becomes the log of the part of neighbour
    j's strength that the vertex of step s has.
    """
    for step in range(len(steps.vertex)):
        near_edge = steps.edge[2 * step]
        far_edge = steps.edge[2 * step + 1]
        # These are the columns of `rate` that lead into the vertex.
        from_near = int(first_end[near_edge] != steps.vertex[step])
        from_far = int(first_end[far_edge] != steps.vertex[step])
        to_near = rate[near_edge, 1 - from_near]
        to_far = rate[far_edge, 1 - from_far]
        leaving = np.logaddexp(to_near, to_far)
        if leaving > -np.inf:
            share[step, 0] = rate[near_edge, from_near] - leaving
            share[step, 1] = rate[far_edge, from_far] - leaving
            first_end[near_edge] = steps.neighbour[2 * step]
            rate[near_edge, 0] = share[step, 1] + to_near
            rate[near_edge, 1] = share[step, 0] + to_far


@kernel
def _recover(steps: Steps, share: Floats, scores: Floats) -> None:
    """Undo the steps, last first, and give each removed vertex its shares of its neighbours' strengths."""
    for step in range(len(steps.vertex) - 1, -1, -1):
        near = steps.neighbour[2 * step]
        far = steps.neighbour[2 * step + 1]
        if near != steps.vertex[step]:
            scores[steps.vertex[step]] = np.logaddexp(scores[near] + share[step, 0], scores[far] + share[step, 1])


def through_core(chain: Chain, plan: Elimination, solve: Callable[[Chain], Floats]) -> Floats:
    """Return the stationary log-strengths, given how to `solve` what elimination leaves."""
    # A spare edge with no flow goes last, and stands for the second edge of a vertex that has only one.
    rate = np.vstack([np.column_stack([chain.into_a, chain.into_b]), [-np.inf, -np.inf]])
    first_end = np.r_[chain.edges.a, INDEX(0)]
    share = np.zeros((len(plan.steps.vertex), 2))
    _censor(plan.steps, first_end, rate, share)
    scores = np.zeros(chain.edges.n)
    if len(plan.kept):
        into_a, into_b = rate[plan.kept_edges].T
        scores[plan.kept] = solve(Chain(plan.core, into_a, into_b))
    _recover(plan.steps, share, scores)
    return scores


def dense_law(chain: Chain) -> Floats:
    """Return the stationary log-strengths of a small chain, in O(n^3) time."""
    a, b, n = chain.edges
    rate = np.full((n, n), -np.inf)  # from the row's state to the column's
    np.logaddexp.at(rate, (b, a), chain.into_a)
    np.logaddexp.at(rate, (a, b), chain.into_b)
    for state in range(n - 1, 0, -1):
        _censor_last(rate, state)
    scores = np.zeros(n)
    for state in range(1, n):
        inflow = np.logaddexp.reduce(scores[:state] + rate[:state, state])
        if inflow > -np.inf:
            scores[state] = inflow
    return scores


def _censor_last(rate: Floats, last: int) -> None:
    """Pass what flows into a state on to the earlier ones. Its column becomes its shares of their strengths."""
    neighbours = np.flatnonzero(np.maximum(rate[last, :last], rate[:last, last]) > -np.inf)
    if not len(neighbours):
        return
    leaving = np.logaddexp.reduce(rate[last, neighbours])
    rate[neighbours, last] -= leaving
    block = np.ix_(neighbours, neighbours)
    rate[block] = np.logaddexp(rate[block], rate[neighbours, last, None] + rate[last, neighbours])
