"""Rao and Kupper (1967): a side wins only by a margin tau, so P(win) = logistic(gap - tau)."""

from typing import NamedTuple

import numpy as np

from fastbtl.compute.arrays import Floats
from fastbtl.compute.jit import plain_kernel
from fastbtl.data.wins import Wins, draws_in_row
from fastbtl.model.likelihoods.draws import DrawLikelihood
from fastbtl.model.likelihoods.likelihood import Chances, Derivatives, ParameterDerivatives, Reported
from fastbtl.model.likelihoods.logit import Logistic, logistic


class _DrawFactor(NamedTuple):
    """P(draw) is P(win) P(loss) (exp(2 tau) - 1). This is the log of the last factor, and its derivatives in tau."""

    log: float
    slope: float
    curvature: float


@plain_kernel
def _fill_derivatives(
    tally: Floats,
    win: Logistic,
    loss: Logistic,
    draw_factor: _DrawFactor,
    flow: Floats,
    conductance: Floats,
    of_tau: ParameterDerivatives,
) -> float:
    """Return the loss, in which a draw counts as both a win and a loss."""
    total = 0.0
    for e in range(len(tally)):
        drawn = draws_in_row(tally, e)
        unbeaten = tally[e, 0] + drawn / 2
        winless = tally[e, 1] + drawn / 2
        up = unbeaten * win.q[e]
        down = winless * loss.q[e]

        total += unbeaten * win.surprise_p[e] + winless * loss.surprise_p[e] - drawn * draw_factor.log
        flow[e] = up - down
        conductance[e] = up * win.p[e] + down * loss.p[e]
        of_tau.flow[e] = drawn * draw_factor.slope - up - down
        of_tau.coupling[e] = down * loss.p[e] - up * win.p[e]
        of_tau.curvature[e] = conductance[e] - drawn * draw_factor.curvature
    return total


class RaoKupper(DrawLikelihood):
    @staticmethod
    def between_equals(drawn: float) -> float:
        return float(2 * np.arctanh(drawn))

    def margin(self, parameter: float) -> float:
        return parameter

    def derivatives(self, wins: Wins, gap: Floats, parameter: Floats) -> Derivatives:
        tau = float(parameter[0])
        flow, conductance = np.ones((2, len(gap)))
        of_tau = ParameterDerivatives(*np.ones((3, len(gap))))
        if tau <= 0:  # a step went too far, and the line search will shorten it
            return Derivatives(np.inf, flow, conductance, of_tau)
        below_one = -np.expm1(-2 * tau)
        draw_factor = _DrawFactor(2 * tau + np.log(below_one), 2 / below_one, -4 * np.exp(-2 * tau) / below_one**2)
        win, loss = logistic(gap - tau), logistic(-gap - tau)
        total = _fill_derivatives(wins.tally, win, loss, draw_factor, flow, conductance, of_tau)
        return Derivatives(total, flow, conductance, of_tau)

    def chances(self, gap: Floats, parameter: Floats) -> Chances:
        tau = parameter[0]
        win = logistic(gap - tau).p
        loss = logistic(-gap - tau).p
        return Chances(win, win * loss * np.expm1(2 * tau), loss)

    def steepness(self, parameter: Floats) -> float:
        return float(1 / np.cosh(parameter[0] / 2) ** 2)

    def reported(self, parameter: Floats) -> Reported:
        return Reported(float(parameter[0]), slope=1.0)
