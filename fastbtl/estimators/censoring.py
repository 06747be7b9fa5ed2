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
    """rate[e, 0] leads into first_end[e]. share[s, j] becomes what step s takes from its neighbour j."""
    for step in range(len(steps.vertex)):
        one, two = steps.edge[2 * step], steps.edge[2 * step + 1]
        inward, onward = int(first_end[one] != steps.vertex[step]), int(first_end[two] != steps.vertex[step])
        to_near, to_far = rate[one, 1 - inward], rate[two, 1 - onward]
        leaving = np.logaddexp(to_near, to_far)
        if leaving > -np.inf:
            share[step, 0], share[step, 1] = rate[one, inward] - leaving, rate[two, onward] - leaving
            first_end[one], rate[one, 0], rate[one, 1] = (
                steps.neighbour[2 * step],
                share[step, 1] + to_near,
                share[step, 0] + to_far,
            )


@kernel
def _recover(steps: Steps, share: Floats, scores: Floats) -> None:
    for step in range(len(steps.vertex) - 1, -1, -1):
        near, far = steps.neighbour[2 * step], steps.neighbour[2 * step + 1]
        if near != steps.vertex[step]:
            scores[steps.vertex[step]] = np.logaddexp(scores[near] + share[step, 0], scores[far] + share[step, 1])


def through_core(chain: Chain, plan: Elimination, solve: Callable[[Chain], Floats]) -> Floats:
    """The stationary log-strengths, given how to `solve` what elimination leaves."""
    rate = np.vstack([np.column_stack([chain.into_a, chain.into_b]), [-np.inf, -np.inf]])
    share, scores = np.zeros((len(plan.steps.vertex), 2)), np.zeros(chain.edges.n)
    _censor(plan.steps, np.r_[chain.edges.a, INDEX(0)], rate, share)
    if len(plan.kept):
        scores[plan.kept] = solve(Chain(plan.core, *rate[plan.kept_edges].T))
    _recover(plan.steps, share, scores)
    return scores


def dense_law(chain: Chain) -> Floats:
    """The stationary log-strengths of a small chain. O(n^3)."""
    (a, b, n), rate = chain.edges, np.full((chain.edges.n, chain.edges.n), -np.inf)
    np.logaddexp.at(rate, (b, a), chain.into_a)
    np.logaddexp.at(rate, (a, b), chain.into_b)
    for last in range(n - 1, 0, -1):
        if len(near := np.flatnonzero(np.maximum(rate[last, :last], rate[:last, last]) > -np.inf)):
            rate[near, last] -= np.logaddexp.reduce(rate[last, near])
            block = np.ix_(near, near)
            rate[block] = np.logaddexp(rate[block], rate[near, last, None] + rate[last, near])
    scores = np.zeros(n)
    for last in range(1, n):
        if (inflow := np.logaddexp.reduce(scores[:last] + rate[:last, last])) > -np.inf:
            scores[last] = inflow
    return scores
