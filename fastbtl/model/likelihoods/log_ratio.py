"""Least squares as a likelihood: each pair's log(wins_a / wins_b) is its gap plus Gaussian noise."""

import numpy as np

from fastbtl.compute.arrays import NO_VALUES, Floats
from fastbtl.compute.vectors import dot
from fastbtl.data.log_ratios import equations
from fastbtl.model.likelihoods.likelihood import Chances, Derivatives, Likelihood
from fastbtl.model.likelihoods.logit import Logit


class LogRatio(Likelihood):
    """It estimates the logit model's scores, and so predicts as that does."""

    is_quadratic = True

    def __init__(self, *, weighted: bool) -> None:
        self.weighted = weighted

    def derivatives(self, tally: Floats, gap: Floats, parameter: Floats) -> Derivatives:
        log_ratio, conductance, _ = equations(tally, weighted=self.weighted)
        misfit, conductance = log_ratio - gap, conductance if self.weighted else np.ones(len(gap))
        return Derivatives(float(dot(conductance * misfit, misfit)) / 2, conductance * misfit, conductance)

    def expected_tally(self, tally: Floats, gap: Floats, parameter: Floats) -> Floats:
        return tally  # its weights are taken as given

    def chances(self, gap: Floats, parameter: Floats = NO_VALUES) -> Chances:
        return Logit().chances(gap)
