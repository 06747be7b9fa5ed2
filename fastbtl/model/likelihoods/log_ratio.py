"""Least squares as a likelihood: each pair's log(wins_a / wins_b) is its gap plus Gaussian noise."""

from typing import NamedTuple

import numpy as np

from fastbtl.compute.arrays import NO_VALUES, Floats
from fastbtl.compute.jit import plain_kernel
from fastbtl.compute.threads import even_blocks, run
from fastbtl.compute.vectors import dot
from fastbtl.model.likelihoods.likelihood import LIGHTEST, Chances, Likelihood, Terms
from fastbtl.model.likelihoods.logit import Logit


class Equations(NamedTuple):
    """One equation a pair. The conductances are empty when unweighted."""

    log_ratio: Floats
    conductance: Floats
    one_sided: int


@plain_kernel
def _ratios(wins: Floats, ratio: Floats, conductance: Floats) -> int:
    """A side with no wins is given half a win, or half the other side's wins if those are fewer than one."""
    one_sided = 0
    for e in range(len(ratio)):
        won, lost = wins[np.uint64(2 * e)], wins[np.uint64(2 * e + 1)]  # flat, so that the loop is vectorised
        one_sided += (won == 0) | (lost == 0)
        stand_in = 0.5 * min(1.0, won + lost)
        won = won if won else stand_in
        lost = lost if lost else stand_in
        ratio[e] = won / lost
        if len(conductance):
            conductance[e] = max(min(won, lost) * (max(won, lost) / (won + lost)), LIGHTEST)
    return one_sided


def equations(tally: Floats, *, weighted: bool) -> Equations:
    m = len(tally)
    log_ratio, conductance = np.empty(m), np.empty(m * weighted)

    def fill(first: int, stop: int) -> int:
        part = log_ratio[first:stop]
        one_sided = _ratios(tally[first:stop, :2].ravel(), part, conductance[first:stop])
        with np.errstate(divide="ignore"):
            np.log(part, out=part)  # NumPy's logarithm is vectorised, and Numba's is not
        return one_sided

    return Equations(log_ratio, conductance, int(sum(run(fill, even_blocks(m)))))


class LogRatio(Likelihood):
    """It estimates the logit model's scores, and so predicts as that does."""

    is_quadratic = True

    def __init__(self, *, weighted: bool) -> None:
        self.weighted = weighted

    def terms(self, tally: Floats, gap: Floats, own: Floats) -> Terms:
        log_ratio, conductance, _ = equations(tally, weighted=self.weighted)
        misfit, conductance = log_ratio - gap, conductance if self.weighted else np.ones(len(gap))
        return Terms(float(dot(conductance * misfit, misfit)) / 2, conductance * misfit, conductance)

    def expected_tally(self, tally: Floats, gap: Floats, own: Floats) -> Floats:
        return tally  # its weights are taken as given

    def chances(self, gap: Floats, own: Floats = NO_VALUES) -> Chances:
        return Logit().chances(gap)
