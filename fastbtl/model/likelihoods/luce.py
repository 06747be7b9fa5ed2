"""Luce and Plackett-Luce: each pick takes one of the members left, with chance in proportion to strength."""

from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from fastbtl.compute.arrays import NO_VALUES, Floats, read_only
from fastbtl.compute.jit import kernel
from fastbtl.data.pairs import Pairs
from fastbtl.data.rows import Sets
from fastbtl.data.sets import MAX_SET_SIZE, cliques
from fastbtl.laplacian.graph.edges import differences
from fastbtl.model.likelihoods.likelihood import Likelihood, keep_finite
from fastbtl.model.likelihoods.logit import Logit
from fastbtl.model.observations import Slopes, largest_overreach

if TYPE_CHECKING:
    from scipy.sparse import csc_array


@kernel
def _set_terms(
    sets: Sets, scores: Floats, flow: Floats, conductance: Floats, gradient: Floats, remaining: Floats
) -> float:
    """At pick t, member j >= t has chance p_jt. Edge (i, j) carries flow p_ji, if i was picked, and conductance
    sum over t <= i of p_it p_jt, which is p_it p_jt at the last such t times a running factor. O(size^2) a set.
    """
    loss, e = 0.0, 0
    for s in range(len(sets.picks)):
        first, size, weight = sets.start[s], sets.start[s + 1] - sets.start[s], sets.weight[s]
        member = sets.member[first : first + size]
        remaining[size - 1] = scores[member[size - 1]]
        for i in range(size - 2, -1, -1):
            remaining[i] = np.logaddexp(scores[member[i]], remaining[i + 1])
        running = 1.0
        for i in range(size - 1):
            pick = min(i, sets.picks[s] - 1)
            if pick == i:
                loss += weight * np.logaddexp(0.0, remaining[i + 1] - scores[member[i]])
                running = 1 + running * np.exp(2 * (remaining[i] - remaining[i - 1])) if i else 1.0
            own = np.exp(scores[member[i]] - remaining[pick])
            for j in range(i + 1, size):
                other = np.exp(scores[member[j]] - remaining[pick])
                flow[e] = weight * other if pick == i else 0.0
                conductance[e] = weight * running * own * other
                gradient[first + i] += flow[e]
                gradient[first + j] -= flow[e]
                e += 1
    return loss


class SetObservations:
    """Its edges join every two members of each set, set by set."""

    likelihood: Likelihood = Logit()
    start = scales = NO_VALUES

    def __init__(self, sets: Sets, n: int) -> None:
        self.sets, self.edges = sets, cliques(sets, n)[0]

    @property
    def pairs(self) -> Pairs:
        """On each edge, the wins of the member that was picked over the one passed over."""
        wins = cliques(self.sets, self.edges.n)[1]
        return Pairs(self.edges, np.column_stack([wins, np.zeros(len(wins))]))

    def _evaluate(self, theta: Floats) -> tuple[Slopes, Floats]:
        m, gradient = len(self.edges.a), np.zeros(len(self.sets.member))
        flow, conductance = np.empty(m), np.empty(m)
        loss = _set_terms(self.sets, read_only(theta), flow, conductance, gradient, np.empty(MAX_SET_SIZE))
        keep_finite(flow, conductance)
        return Slopes(loss, flow, conductance, NO_VALUES, np.empty((0, m)), np.empty((0, 0))), gradient

    def slopes(self, theta: Floats, *, expected: bool = False) -> Slopes:
        return self._evaluate(theta)[0]

    def overreach(self, theta: Floats, step: Floats) -> float:
        return largest_overreach(partial(differences, self.edges), len(self.edges.a), theta, step)

    def is_endless(self, direction: Floats) -> bool:
        return False  # with no extra parameters, existence is settled beforehand

    def residual_factor(self, theta: Floats) -> "csc_array":
        import scipy.sparse as sp

        start, member, _, weight = self.sets
        values = self._evaluate(theta)[1] / np.repeat(np.sqrt(weight), np.diff(start))
        return sp.csc_array((values, member.astype(np.int64), start), (self.edges.n, len(weight)))
