"""Choices and rankings (Luce, Plackett): a pick takes each member left with a chance in ratio to its strength."""

from typing import TYPE_CHECKING

import numpy as np

from fastbtl.compute.arrays import Floats
from fastbtl.compute.jit import inlined, kernel
from fastbtl.data.pairs import Pairs
from fastbtl.data.sets import MAX_SET_SIZE, Sets, cliques
from fastbtl.model.design import Design
from fastbtl.model.likelihoods.likelihood import Likelihood, keep_finite
from fastbtl.model.likelihoods.logit import Logit
from fastbtl.model.observations import PairObservations, largest_overreach
from fastbtl.model.slopes import Slopes

if TYPE_CHECKING:
    from scipy.sparse import csc_array


@inlined
def _fill_remaining(scores: Floats, size: int, remaining: Floats) -> None:
    """Put the log of the total strength of members i onwards in remaining[i]."""
    remaining[size - 1] = scores[size - 1]
    for i in range(size - 2, -1, -1):
        remaining[i] = np.logaddexp(scores[i], remaining[i + 1])


@kernel
def _set_derivatives(sets: Sets, gaps: Floats, flow: Floats, conductance: Floats, work: Floats) -> float:
    """Return the loss, and fill in each edge's derivatives, in O(size^2) a set.

    At pick t, member j >= t has the chance p_jt. If i was picked, edge (i, j) carries the flow p_ji. Its conductance
    is the sum over t <= i of p_it p_jt, which is that product at the last such t, times a running factor.
    """
    scores, remaining = work[0], work[1]
    loss = 0.0
    edge = 0
    for s in range(len(sets.picks)):
        size = sets.start[s + 1] - sets.start[s]
        weight = sets.weight[s]
        for j in range(size):  # a set's first edges join its first member to each of the others
            scores[j] = -gaps[edge + j - 1] if j else 0.0
        _fill_remaining(scores, size, remaining)
        running = 1.0
        for i in range(size - 1):
            pick = min(i, sets.picks[s] - 1)
            if pick == i:
                loss += weight * np.logaddexp(0.0, remaining[i + 1] - scores[i])
                running = 1 + running * np.exp(2 * (remaining[i] - remaining[i - 1])) if i else 1.0
            chance_of_i = np.exp(scores[i] - remaining[pick])
            for j in range(i + 1, size):
                chance_of_j = np.exp(scores[j] - remaining[pick])
                flow[edge] = weight * chance_of_j if pick == i else 0.0
                conductance[edge] = weight * running * chance_of_i * chance_of_j
                edge += 1
    return loss


class RankingObservations:
    """Picks from sets. The rows of its design join every two members of each set, which keeps W diagonal."""

    likelihood: Likelihood = Logit()

    def __init__(self, sets: Sets, design: Design) -> None:
        self.sets = sets
        self.design = design

    @property
    def pairs(self) -> Pairs:
        """On each edge, the member that was picked has the wins, and the one passed over has none."""
        _, wins = cliques(self.sets, self.design.size)
        return Pairs(self.design.edges, np.column_stack([wins, np.zeros(len(wins))]))

    def slopes(self, theta: Floats, *, expected: bool = False) -> Slopes:
        flow, conductance = np.empty(self.design.rows), np.empty(self.design.rows)
        loss = _set_derivatives(self.sets, self.design.gaps(theta), flow, conductance, np.empty((2, MAX_SET_SIZE)))
        keep_finite(flow, conductance)
        border = self.design.border
        corner = np.zeros((len(border), len(border)))
        return Slopes(loss, flow, conductance, np.einsum("ke,e->k", border, flow), border, corner)

    def overreach(self, theta: Floats, step: Floats) -> float:
        return largest_overreach(self.design.gaps, self.design.rows, theta, step)

    def is_endless(self, direction: Floats) -> bool:
        """No pick gets less likely if none loses ground to a member that it was preferred to."""
        return PairObservations(self.likelihood, self.pairs.wins, self.design).is_endless(direction)

    def row_gradients(self, theta: Floats) -> "csc_array":
        return self._summed_by_set(theta, np.ones(len(self.sets.weight)))

    def residual_factor(self, theta: Floats) -> "csc_array":
        return self._summed_by_set(theta, self.sets.weight**-0.5)

    def _summed_by_set(self, theta: Floats, factors: Floats) -> "csc_array":
        """Return a column for each set: the gradient of its loss, times its factor."""
        import scipy.sparse as sp

        sizes = np.diff(self.sets.start)
        edges = sizes * (sizes - 1) // 2
        entries = factors.repeat(edges), np.arange(self.design.rows), np.r_[0, np.cumsum(edges)]
        flow = self.slopes(theta).flow
        return self.design.scaled_columns(flow, self.design.border * flow) @ sp.csc_array(entries)
