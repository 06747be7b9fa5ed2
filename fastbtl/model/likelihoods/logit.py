"""Bradley-Terry: a's share of the win is the logistic function of the gap."""

from typing import NamedTuple, final

import numpy as np

from fastbtl.compute.arrays import Floats, read_only
from fastbtl.compute.elementary import exp_below_zero, exp_minus_abs, log1p_of_fraction
from fastbtl.compute.jit import inlined, kernel, plain_inlined, plain_kernel
from fastbtl.data.wins import Wins
from fastbtl.model.likelihoods.likelihood import Chances, Derivatives, Likelihood, floored

_MANY_ROWS = 1_000  # from which one fused pass repays the wait for the compiler


class Logistic(NamedTuple):
    """p = logistic(gap), q = 1 - p, and minus their logarithms, each to full precision."""

    p: Floats
    q: Floats
    surprise_p: Floats
    surprise_q: Floats


def _underdog(gap: Floats) -> tuple[Floats, Floats]:
    """Return the underdog's odds, which keep full precision at any gap, and log(1 + odds)."""
    odds = exp_minus_abs(gap)
    logarithm = 1 + odds
    return odds, np.log(logarithm, out=logarithm)


@plain_inlined
def _log1p(odds: float, logarithm: float) -> float:
    """Put back into log(1 + odds) what rounding the sum took, at a third of the cost of NumPy's log1p."""
    return logarithm + (odds - ((1 + odds) - 1)) * (1 / (1 + odds))


@plain_inlined
def _from_odds(gap: float, odds: float, softplus: float) -> tuple[float, float, float, float]:
    """Return one row of a `Logistic`, from the underdog's odds and the favourite's surprise."""
    favourite = 1 / (1 + odds)
    underdog = odds * favourite
    p = favourite if gap >= 0 else underdog
    q = underdog if gap >= 0 else favourite
    return p, q, softplus + max(-gap, 0.0), softplus + max(gap, 0.0)


@plain_kernel
def _fill_logistic(gap: Floats, odds: Floats, logarithm: Floats, out: Logistic) -> None:
    for e in range(len(gap)):
        softplus = _log1p(odds[e], logarithm[e])
        out.p[e], out.q[e], out.surprise_p[e], out.surprise_q[e] = _from_odds(gap[e], odds[e], softplus)


def logistic(gap: Floats) -> Logistic:
    out = Logistic(*np.empty((4, len(gap))))
    _fill_logistic(gap, *_underdog(gap), out)
    return out


@plain_inlined
def _of_row(won: float, lost: float, gap: float, odds: float, softplus: float) -> tuple[float, float, float]:
    """Return the loss, the flow and the conductance of one row."""
    p, q, surprise_p, surprise_q = _from_odds(gap, odds, softplus)
    return won * surprise_p + lost * surprise_q, won * q - lost * p, (won + lost) * p * q


@plain_kernel
def _fill_derivatives(
    tally: Floats, gap: Floats, odds: Floats, logarithm: Floats, loss: Floats, flow: Floats, conductance: Floats
) -> None:
    for e in range(len(gap)):
        softplus = _log1p(odds[e], logarithm[e])
        loss[e], flow[e], conductance[e] = _of_row(tally[e, 0], tally[e, 1], gap[e], odds[e], softplus)


@inlined
def _fill_floored(flat: Floats, width: int, gap: Floats, loss: Floats, flow: Floats, conductance: Floats) -> None:
    for e in range(len(gap)):
        won, lost = flat[np.uint64(width * e)], flat[np.uint64(width * e + 1)]
        odds = exp_below_zero(-abs(gap[e]))
        row_loss, row_flow, curvature = _of_row(won, lost, gap[e], odds, log1p_of_fraction(odds))
        loss[e] = row_loss
        flow[e] = row_flow
        conductance[e] = floored(curvature, row_flow)


@kernel
def _fill_in_one_pass(flat: Floats, gap: Floats, loss: Floats, flow: Floats, conductance: Floats) -> None:
    """Read a flattened tally that is 2 or 3 wide. The loop is vectorised only where that width is a constant."""
    if len(flat) == 2 * len(gap):
        _fill_floored(flat, 2, gap, loss, flow, conductance)
    else:
        _fill_floored(flat, 3, gap, loss, flow, conductance)


@final  # `derivatives_into` would ignore a subclass's `derivatives`
class Logit(Likelihood):
    def derivatives(self, wins: Wins, gap: Floats, parameter: Floats) -> Derivatives:
        loss, flow, conductance = np.empty((3, len(gap)))
        _fill_derivatives(read_only(wins.tally), gap, *_underdog(gap), loss, flow, conductance)
        return Derivatives(float(loss.sum()), flow, conductance)

    def derivatives_into(
        self, wins: Wins, gap: Floats, parameter: Floats, flow: Floats, conductance: Floats
    ) -> Derivatives:
        if len(gap) < _MANY_ROWS:
            return super().derivatives_into(wins, gap, parameter, flow, conductance)
        loss = np.empty(len(gap))
        _fill_in_one_pass(read_only(wins.tally).ravel(), gap, loss, flow, conductance)
        return Derivatives(float(loss.sum()), flow, conductance)

    def expected_wins(self, wins: Wins, gap: Floats, parameter: Floats) -> Wins:
        return wins  # its curvature does not depend on who won

    def chances(self, gap: Floats, parameter: Floats) -> Chances:
        at_gap = logistic(gap)
        return Chances(at_gap.p, 0 * at_gap.p, at_gap.q)  # a gap of NaN makes all three NaN
