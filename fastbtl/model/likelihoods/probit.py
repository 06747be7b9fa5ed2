"""Thurstone: a's share of the win is the normal distribution function of the gap."""

from typing import NamedTuple

import numpy as np

from fastbtl.compute.arrays import Floats
from fastbtl.compute.jit import plain_kernel
from fastbtl.data.wins import Wins, favourite_and_underdog
from fastbtl.model.likelihoods.likelihood import Chances, Derivatives, Likelihood

_LOG_ROOT_TWO_PI = float(np.log(2 * np.pi) / 2)
_FAR_TAIL = 1e4  # a lead past which an upset's curvature is 1, and its formula would cancel
_BEST_PERFORMANCES = np.linspace(-10, 10, 201)  # in standard deviations from the favourite's score


class _Normal(NamedTuple):
    """At each gap, the underdog's chance is Mills' `ratio` times the `density`. Neither factor loses digits."""

    ratio: Floats
    density: Floats
    log_ratio: Floats
    log_favourite: Floats


@plain_kernel
def _fill_derivatives(tally: Floats, gap: Floats, normal: _Normal, flow: Floats, conductance: Floats) -> float:
    """Return the loss."""
    loss = 0.0
    for e in range(len(gap)):
        expected, upsets = favourite_and_underdog(tally, e, gap[e])
        lead = abs(gap[e])
        push = normal.density[e] / (1 - normal.ratio[e] * normal.density[e])  # of one expected result
        drag = 1 / normal.ratio[e]  # of one upset
        surprise_at_upset = lead * lead / 2 + _LOG_ROOT_TWO_PI - normal.log_ratio[e]
        curvature_of_upset = drag * (drag - lead) if lead < _FAR_TAIL else 1.0

        loss += upsets * surprise_at_upset - expected * normal.log_favourite[e]
        flow[e] = (expected * push - upsets * drag) * (1.0 if gap[e] >= 0 else -1.0)
        conductance[e] = expected * push * (push + lead) + upsets * curvature_of_upset
    return loss


class Probit(Likelihood):
    blur = 1.0

    @np.errstate(under="ignore")
    def derivatives(self, wins: Wins, gap: Floats, parameter: Floats) -> Derivatives:
        from scipy.special import erfcx

        ratio = np.sqrt(np.pi / 2) * erfcx(np.abs(gap) / np.sqrt(2))
        density = np.exp(-gap * gap / 2 - _LOG_ROOT_TWO_PI)
        normal = _Normal(ratio, density, np.log(ratio), np.log1p(-ratio * density))
        flow, conductance = np.empty((2, len(gap)))
        loss = _fill_derivatives(wins.tally, gap, normal, flow, conductance)
        return Derivatives(loss, flow, conductance)

    def chances(self, gap: Floats, parameter: Floats) -> Chances:
        from scipy.special import ndtr

        win = ndtr(gap)
        return Chances(win, 0 * win, ndtr(-gap))  # a gap of NaN makes all three NaN

    def chances_to_lead(self, scores: Floats) -> Floats:
        """Each performs at its score plus Gaussian noise of variance 1/2. Integrate over the best performance."""
        from scipy.special import log_ndtr

        levels = np.sqrt(2) * (scores - scores.max())
        surplus = _BEST_PERFORMANCES - levels[:, None]
        log_below = log_ndtr(surplus)
        chances = np.exp(log_below.sum(axis=0) - log_below - surplus**2 / 2).sum(axis=1)
        return chances / chances.sum()

    def steepness(self, parameter: Floats) -> float:
        return float(4 / np.sqrt(2 * np.pi))
