"""Thurstone: a's share of the win is the normal distribution function of the gap."""

import numpy as np

from fastbtl.compute.arrays import Floats
from fastbtl.compute.jit import plain_kernel
from fastbtl.model.likelihoods.likelihood import Chances, Derivatives, Likelihood


@plain_kernel
def _derivatives(
    tally: Floats, gap: Floats, tail: Floats, density: Floats, logs: Floats, flow: Floats, conductance: Floats
) -> float:
    """The underdog's chance is tail x density; `logs` holds those of `tail` and of the favourite's chance."""
    loss = 0.0
    for e in range(len(gap)):
        lead, ahead = abs(gap[e]), gap[e] >= 0
        expected, upsets = tally[e, 0] if ahead else tally[e, 1], tally[e, 1] if ahead else tally[e, 0]
        push, drag = density[e] / (1 - tail[e] * density[e]), 1 / tail[e]
        loss += upsets * (lead * lead / 2 + _LOG_ROOT_TWO_PI - logs[0, e]) - expected * logs[1, e]
        flow[e] = (expected * push - upsets * drag) * (1.0 if ahead else -1.0)
        conductance[e] = expected * push * (push + lead) + upsets * (drag * (drag - lead) if lead < 1e4 else 1.0)
    return loss


_LOG_ROOT_TWO_PI = float(np.log(2 * np.pi) / 2)


class Probit(Likelihood):
    blur = 1.0

    @np.errstate(under="ignore")
    def derivatives(self, tally: Floats, gap: Floats, parameter: Floats) -> Derivatives:
        from scipy.special import erfcx

        tail, density = np.sqrt(np.pi / 2) * erfcx(np.abs(gap) / np.sqrt(2)), np.exp(-gap * gap / 2 - _LOG_ROOT_TWO_PI)
        flow, conductance, logs = (
            np.empty(len(gap)),
            np.empty(len(gap)),
            np.array([np.log(tail), np.log1p(-tail * density)]),
        )
        return Derivatives(_derivatives(tally, gap, tail, density, logs, flow, conductance), flow, conductance)

    def steepness(self, parameter: Floats) -> float:
        return float(4 / np.sqrt(2 * np.pi))

    def chances(self, gap: Floats, parameter: Floats) -> Chances:
        from scipy.special import ndtr

        return Chances(ndtr(gap), 0 * ndtr(gap), ndtr(-gap))
