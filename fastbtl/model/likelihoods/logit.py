"""Bradley-Terry: a's share of the win is the logistic function of the gap."""

from typing import NamedTuple

import numpy as np

from fastbtl.compute.arrays import NO_VALUES, Floats
from fastbtl.compute.jit import plain_inlined, plain_kernel
from fastbtl.model.likelihoods.likelihood import Chances, Likelihood, Terms


class Logistic(NamedTuple):
    """p = logistic(gap), q = 1 - p, and minus their logarithms, each to full precision."""

    p: Floats
    q: Floats
    surprise_p: Floats
    surprise_q: Floats


@np.errstate(under="ignore")
def _underdog(gap: Floats) -> tuple[Floats, Floats]:
    """The underdog's odds, which keep full precision at any gap, and log(1 + odds). NumPy vectorises both."""
    odds = np.abs(gap)
    np.exp(np.negative(odds, out=odds), out=odds)
    logarithm = 1 + odds
    return odds, np.log(logarithm, out=logarithm)


@plain_inlined
def _from_odds(gap: float, odds: float, logarithm: float) -> tuple[float, float, float, float]:
    """One row of a `Logistic`."""
    favourite = 1 / (1 + odds)
    underdog = odds * favourite
    softplus = logarithm + (odds - ((1 + odds) - 1)) * favourite  # log1p, at a third of its cost
    p = favourite if gap >= 0 else underdog
    q = underdog if gap >= 0 else favourite
    return p, q, softplus + max(-gap, 0.0), softplus + max(gap, 0.0)


@plain_kernel
def _fill_logistic(gap: Floats, odds: Floats, logarithm: Floats, out: Logistic) -> None:
    for e in range(len(gap)):
        out.p[e], out.q[e], out.surprise_p[e], out.surprise_q[e] = _from_odds(gap[e], odds[e], logarithm[e])


def logistic(gap: Floats) -> Logistic:
    out = Logistic(*np.empty((4, len(gap))))
    _fill_logistic(gap, *_underdog(gap), out)
    return out


@plain_inlined
def _fill_terms(flat: Floats, width: int, gap: Floats, flow: Floats, conductance: Floats, loss: Floats) -> None:
    """To stay in the cache, `flow` and `conductance` arrive holding the two arrays of `_underdog`."""
    for e in range(len(gap)):
        won, lost = flat[np.uint64(width * e)], flat[np.uint64(width * e + 1)]
        p, q, surprise_p, surprise_q = _from_odds(gap[e], flow[e], conductance[e])
        loss[e] = won * surprise_p + lost * surprise_q
        flow[e] = won * q - lost * p
        conductance[e] = (won + lost) * p * q


@plain_kernel
def _terms(flat: Floats, width: int, gap: Floats, flow: Floats, conductance: Floats, loss: Floats) -> None:
    """For a flattened tally. The loop is vectorised only where its width is a constant."""
    if width == 2:
        _fill_terms(flat, 2, gap, flow, conductance, loss)
    else:
        _fill_terms(flat, width, gap, flow, conductance, loss)


class Logit(Likelihood):
    def terms(self, tally: Floats, gap: Floats, own: Floats) -> Terms:
        flow, conductance = _underdog(gap)
        loss = np.empty(len(gap))
        _terms(tally.ravel(), tally.shape[1], gap, flow, conductance, loss)
        return Terms(float(loss.sum()), flow, conductance)

    def information(self, tally: Floats, gap: Floats, own: Floats) -> Terms:
        return self.terms(tally, gap, own)  # its curvature does not depend on who won

    def chances(self, gap: Floats, own: Floats = NO_VALUES) -> Chances:
        at = logistic(gap)
        return Chances(at.p, 0 * at.p, at.q)
