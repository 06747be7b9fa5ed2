"""Davidson (1970): win : draw : loss = exp(gap / 2) : nu : exp(-gap / 2). Its own parameter is log nu."""

import numpy as np

from fastbtl.compute.arrays import Floats
from fastbtl.compute.elementary import exp_minus_abs
from fastbtl.compute.jit import plain_kernel
from fastbtl.model.likelihoods.draws import DrawLikelihood
from fastbtl.model.likelihoods.likelihood import Chances, Derivatives


@plain_kernel
def _derivatives(
    tally: Floats, gap: Floats, half: Floats, log_total: Floats, log_nu: float, nu: float, out: Floats
) -> float:
    """Relative to the favourite's win, a draw has the odds nu half, and the underdog's win half^2."""
    loss = 0.0
    for e in range(len(gap)):
        ahead, games, drawn = gap[e] >= 0, tally[e, 0] + tally[e, 1], 4 * tally[e, 2] if tally.shape[1] > 2 else 0.0
        expected, upsets = tally[e, 0] if ahead else tally[e, 1], tally[e, 1] if ahead else tally[e, 0]
        favourite = 1 / (1 + half[e] * (nu + half[e]))
        draw, underdog, sign = nu * half[e] * favourite, half[e] * half[e] * favourite, 1.0 if ahead else -1.0
        loss += games * log_total[e] + upsets * abs(gap[e]) - drawn * log_nu
        out[0, e] = sign * (expected * (underdog + draw / 2) - upsets * (favourite + draw / 2))
        out[1, e] = games * (favourite * underdog + draw * (favourite + underdog) / 4)
        out[2, e] = drawn - games * draw
        out[3, e] = sign * games * draw * (underdog - favourite) / 2
        out[4, e] = games * draw * (favourite + underdog)
    return loss


class Davidson(DrawLikelihood):
    @staticmethod
    def between_equals(drawn: float) -> float:
        return float(np.log(2 * drawn / (1 - drawn)))

    def margin(self, parameter: float) -> float:
        return 2 * parameter

    @np.errstate(under="ignore", over="ignore", invalid="ignore")
    def derivatives(self, tally: Floats, gap: Floats, parameter: Floats) -> Derivatives:
        half = exp_minus_abs(gap / 2)
        nu = float(np.exp(parameter[0]))
        out = np.empty((5, len(gap)))
        return Derivatives(
            _derivatives(tally, gap, half, np.log1p(half * (nu + half)), float(parameter[0]), nu, out), *out
        )

    @np.errstate(under="ignore")
    def chances(self, gap: Floats, parameter: Floats) -> Chances:
        odds = np.exp(np.array([gap / 2, 0 * gap + parameter[0], -gap / 2]) - np.abs(gap) / 2)
        return Chances(*odds / odds.sum(axis=0))

    def steepness(self, parameter: Floats) -> float:
        return float(2 / (2 + np.exp(parameter[0])))

    def reported(self, parameter: Floats) -> tuple[float, float]:
        return float(np.exp(parameter[0])), float(np.exp(parameter[0]))
