"""Rao and Kupper (1967): a side wins only by a margin tau, so P(win) = logistic(gap - tau)."""

import numpy as np

from fastbtl.compute.arrays import Floats
from fastbtl.compute.jit import plain_kernel
from fastbtl.model.likelihoods.draws import DrawLikelihood
from fastbtl.model.likelihoods.likelihood import Chances, Derivatives
from fastbtl.model.likelihoods.logit import Logistic, logistic


@plain_kernel
def _derivatives(tally: Floats, win: Logistic, loss: Logistic, of_tau: Floats, out: Floats) -> float:
    """P(draw) is P(win) P(loss) (exp(2 tau) - 1). `of_tau` holds the last factor's log, and two derivatives of that."""
    total = 0.0
    for e in range(len(tally)):
        drawn = 4 * tally[e, 2] if tally.shape[1] > 2 else 0.0
        unbeaten, winless = tally[e, 0] + drawn / 2, tally[e, 1] + drawn / 2
        total += unbeaten * win.surprise_p[e] + winless * loss.surprise_p[e] - drawn * of_tau[0]
        up, down = unbeaten * win.q[e], winless * loss.q[e]
        out[0, e], out[1, e] = up - down, up * win.p[e] + down * loss.p[e]
        out[2, e], out[3, e] = drawn * of_tau[1] - up - down, down * loss.p[e] - up * win.p[e]
        out[4, e] = out[1, e] - drawn * of_tau[2]
    return total


class RaoKupper(DrawLikelihood):
    @staticmethod
    def between_equals(drawn: float) -> float:
        return float(2 * np.arctanh(drawn))

    def margin(self, parameter: float) -> float:
        return parameter

    def derivatives(self, tally: Floats, gap: Floats, parameter: Floats) -> Derivatives:
        tau, out = float(parameter[0]), np.empty((5, len(gap)))
        if tau <= 0:
            return Derivatives(np.inf, *np.ones_like(out))
        below = -np.expm1(-2 * tau)
        of_tau = np.array([2 * tau + np.log(below), 2 / below, -4 * np.exp(-2 * tau) / below**2])
        return Derivatives(_derivatives(tally, logistic(gap - tau), logistic(-gap - tau), of_tau, out), *out)

    def chances(self, gap: Floats, parameter: Floats) -> Chances:
        win, loss = logistic(gap - parameter[0]).p, logistic(-gap - parameter[0]).p
        return Chances(win, win * loss * np.expm1(2 * parameter[0]), loss)

    def steepness(self, parameter: Floats) -> float:
        return float(1 / np.cosh(parameter[0] / 2) ** 2)

    def reported(self, parameter: Floats) -> tuple[float, float]:
        return float(parameter[0]), 1.0
