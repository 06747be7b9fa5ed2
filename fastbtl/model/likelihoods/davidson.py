"""Davidson (1970): win : draw : loss = exp(gap / 2) : nu : exp(-gap / 2). Its parameter is log nu."""

import numpy as np

from fastbtl.compute.arrays import Floats
from fastbtl.compute.elementary import exp_minus_abs
from fastbtl.compute.jit import plain_kernel
from fastbtl.data.wins import Wins, draws_in_row, favourite_and_underdog
from fastbtl.model.likelihoods.draws import DrawLikelihood
from fastbtl.model.likelihoods.likelihood import Chances, Derivatives, ParameterDerivatives, Reported


@plain_kernel
def _fill_derivatives(
    tally: Floats,
    gap: Floats,
    half: Floats,
    log_total: Floats,
    log_nu: float,
    nu: float,
    flow: Floats,
    conductance: Floats,
    of_log_nu: ParameterDerivatives,
) -> float:
    """Return the loss. Relative to the favourite's win, a draw has the odds nu half, and the underdog's win half^2."""
    loss = 0.0
    for e in range(len(gap)):
        expected, upsets = favourite_and_underdog(tally, e, gap[e])
        games = expected + upsets
        drawn = draws_in_row(tally, e)
        favourite = 1 / (1 + half[e] * (nu + half[e]))
        draw = nu * half[e] * favourite
        underdog = half[e] * half[e] * favourite
        sign = 1.0 if gap[e] >= 0 else -1.0

        loss += games * log_total[e] + upsets * abs(gap[e]) - drawn * log_nu
        flow[e] = sign * (expected * (underdog + draw / 2) - upsets * (favourite + draw / 2))
        conductance[e] = games * (favourite * underdog + draw * (favourite + underdog) / 4)
        of_log_nu.flow[e] = drawn - games * draw
        of_log_nu.coupling[e] = sign * games * draw * (underdog - favourite) / 2
        of_log_nu.curvature[e] = games * draw * (favourite + underdog)
    return loss


class Davidson(DrawLikelihood):
    @staticmethod
    def between_equals(drawn: float) -> float:
        return float(np.log(2 * drawn / (1 - drawn)))

    def margin(self, parameter: float) -> float:
        return 2 * parameter

    @np.errstate(under="ignore", over="ignore", invalid="ignore")
    def derivatives(self, wins: Wins, gap: Floats, parameter: Floats) -> Derivatives:
        log_nu = float(parameter[0])
        nu = float(np.exp(log_nu))
        half = exp_minus_abs(gap / 2)
        log_total = np.log1p(half * (nu + half))
        flow, conductance = np.empty((2, len(gap)))
        of_log_nu = ParameterDerivatives(*np.empty((3, len(gap))))
        loss = _fill_derivatives(wins.tally, gap, half, log_total, log_nu, nu, flow, conductance, of_log_nu)
        return Derivatives(loss, flow, conductance, of_log_nu)

    @np.errstate(under="ignore")
    def chances(self, gap: Floats, parameter: Floats) -> Chances:
        log_odds = np.array([gap / 2, np.full(gap.shape, parameter[0]), -gap / 2])
        odds = np.exp(log_odds - np.abs(gap) / 2)
        return Chances(*odds / odds.sum(axis=0))

    def steepness(self, parameter: Floats) -> float:
        return float(2 / (2 + np.exp(parameter[0])))

    def reported(self, parameter: Floats) -> Reported:
        nu = float(np.exp(parameter[0]))
        return Reported(nu, slope=nu)
