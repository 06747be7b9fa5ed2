"""Choices and rankings (Luce, Plackett): a pick takes each member left with a chance in ratio to its strength."""

from typing import TYPE_CHECKING

import numpy as np

from fastbtl.compute.arrays import Floats, Ints, read_only
from fastbtl.compute.jit import inlined, kernel
from fastbtl.data.pairs import Pairs
from fastbtl.data.rows import Sets
from fastbtl.data.sets import MAX_SET_SIZE, cliques
from fastbtl.model.design import Design
from fastbtl.model.likelihoods.likelihood import Likelihood, keep_finite
from fastbtl.model.likelihoods.logit import Logit
from fastbtl.model.observations import largest_overreach
from fastbtl.model.slopes import Slopes

if TYPE_CHECKING:
    from scipy.sparse import csc_array


@inlined
def _fill_remaining(members: Ints, scores: Floats, remaining: Floats) -> None:
    """Put the log of the total strength of members i onwards in remaining[i]."""
    last = len(members) - 1
    remaining[last] = scores[members[last]]
    for i in range(last - 1, -1, -1):
        remaining[i] = np.logaddexp(scores[members[i]], remaining[i + 1])


@kernel
def _set_derivatives(
    sets: Sets, scores: Floats, flow: Floats, conductance: Floats, descent: Floats, remaining: Floats
) -> float:
    """Return the loss, and fill in each edge's derivatives and each member's descent, in O(size^2) a set.

    At pick t, member j >= t has the chance p_jt. If i was picked, edge (i, j) carries the flow p_ji. Its conductance
    is the sum over t <= i of p_it p_jt, which is that product at the last such t, times a running factor.
    """
    loss = 0.0
    edge = 0
    for s in range(len(sets.picks)):
        first = sets.start[s]
        members = sets.member[first : sets.start[s + 1]]
        weight = sets.weight[s]
        _fill_remaining(members, scores, remaining)
        running = 1.0
        for i in range(len(members) - 1):
            pick = min(i, sets.picks[s] - 1)
            if pick == i:
                loss += weight * np.logaddexp(0.0, remaining[i + 1] - scores[members[i]])
                running = 1 + running * np.exp(2 * (remaining[i] - remaining[i - 1])) if i else 1.0
            chance_of_i = np.exp(scores[members[i]] - remaining[pick])
            for j in range(i + 1, len(members)):
                chance_of_j = np.exp(scores[members[j]] - remaining[pick])
                flow[edge] = weight * chance_of_j if pick == i else 0.0
                conductance[edge] = weight * running * chance_of_i * chance_of_j
                descent[first + i] += flow[edge]
                descent[first + j] -= flow[edge]
                edge += 1
    return loss


class RankingObservations:
    """Picks from sets. The rows of its design join every two members of each set, which keeps W diagonal."""

    likelihood: Likelihood = Logit()

    def __init__(self, sets: Sets, items: int) -> None:
        self.sets = sets
        edges, _ = cliques(sets, items)
        self.design = Design.of_edges(edges)

    @property
    def pairs(self) -> Pairs:
        """On each edge, the member that was picked has the wins, and the one passed over has none."""
        edges, wins = cliques(self.sets, self.design.size)
        return Pairs(edges, np.column_stack([wins, np.zeros(len(wins))]))

    def _evaluate(self, theta: Floats) -> tuple[Slopes, Floats]:
        """Return the slopes, and minus the gradient of each set's loss at each of its members."""
        rows = len(self.design.edges.a)
        flow, conductance = np.empty(rows), np.empty(rows)
        descent = np.zeros(len(self.sets.member))
        loss = _set_derivatives(self.sets, read_only(theta), flow, conductance, descent, np.empty(MAX_SET_SIZE))
        keep_finite(flow, conductance)
        return Slopes(loss, flow, conductance, np.empty(0), np.empty((0, rows)), np.empty((0, 0))), descent

    def slopes(self, theta: Floats, *, expected: bool = False) -> Slopes:
        return self._evaluate(theta)[0]

    def overreach(self, theta: Floats, step: Floats) -> float:
        return largest_overreach(self.design.gaps, len(self.design.edges.a), theta, step)

    def is_endless(self, direction: Floats) -> bool:
        return False  # with no border, existence is settled beforehand

    def residual_factor(self, theta: Floats) -> "csc_array":
        import scipy.sparse as sp

        start, member, _, weight = self.sets
        _, descent = self._evaluate(theta)
        entries = descent / np.repeat(np.sqrt(weight), np.diff(start))
        return sp.csc_array((entries, member.astype(np.int64), start), (self.design.size, len(weight)))
