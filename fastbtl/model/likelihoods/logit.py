"""Bradley-Terry: a's share of the win is the logistic function of the gap."""

from typing import NamedTuple

import numpy as np

from fastbtl.compute.arrays import NO_VALUES, Floats
from fastbtl.compute.jit import plain_kernel
from fastbtl.model.likelihoods.likelihood import Chances, Likelihood, Terms


class Logistic(NamedTuple):
    """p = logistic(gap), q = 1 - p, and minus their logarithms, each to full precision."""

    p: Floats
    q: Floats
    surprise_p: Floats
    surprise_q: Floats


@plain_kernel
def _from_odds(gap: Floats, odds: Floats, logarithm: Floats, out: Logistic) -> None:
    for e in range(len(gap)):
        favourite = 1 / (1 + odds[e])
        underdog = odds[e] * favourite
        softplus = logarithm[e] + (odds[e] - ((1 + odds[e]) - 1)) * favourite  # log1p, at a third of its cost
        out.p[e], out.q[e] = favourite if gap[e] >= 0 else underdog, underdog if gap[e] >= 0 else favourite
        out.surprise_p[e], out.surprise_q[e] = softplus + max(-gap[e], 0.0), softplus + max(gap[e], 0.0)


@np.errstate(under="ignore")
def logistic(gap: Floats) -> Logistic:
    """Working from the underdog's odds keeps full precision at any gap."""
    odds, out = np.exp(-np.abs(gap)), Logistic(*np.empty((4, len(gap))))
    _from_odds(gap, odds, np.log(1 + odds), out)
    return out


@plain_kernel
def _terms(tally: Floats, at: Logistic, flow: Floats, conductance: Floats) -> float:
    loss = 0.0
    for e in range(len(flow)):
        won, lost = tally[e, 0], tally[e, 1]
        loss += won * at.surprise_p[e] + lost * at.surprise_q[e]
        flow[e], conductance[e] = won * at.q[e] - lost * at.p[e], (won + lost) * at.p[e] * at.q[e]
    return loss


class Logit(Likelihood):
    def terms(self, tally: Floats, gap: Floats, own: Floats) -> Terms:
        flow, conductance = np.empty(len(gap)), np.empty(len(gap))
        return Terms(_terms(tally, logistic(gap), flow, conductance), flow, conductance)

    def information(self, tally: Floats, gap: Floats, own: Floats) -> Terms:
        return self.terms(tally, gap, own)  # its curvature does not depend on who won

    def chances(self, gap: Floats, own: Floats = NO_VALUES) -> Chances:
        at = logistic(gap)
        return Chances(at.p, 0 * at.p, at.q)
