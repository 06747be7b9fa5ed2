"""Least squares as a likelihood: each pair's log(wins_a / wins_b) is its gap plus Gaussian noise."""

import numpy as np

from fastbtl.compute.arrays import Floats
from fastbtl.compute.vectors import dot
from fastbtl.data.log_ratios import equations
from fastbtl.data.wins import Wins
from fastbtl.model.likelihoods.likelihood import Chances, Derivatives, Likelihood
from fastbtl.model.likelihoods.logit import Logit


class LogRatio(Likelihood):
    """It estimates the logit model's scores, and so predicts as that does."""

    is_quadratic = True

    def __init__(self, *, weighted: bool) -> None:
        self.weighted = weighted

    def derivatives(self, wins: Wins, gap: Floats, parameter: Floats) -> Derivatives:
        log_ratio, weights, _ = equations(wins.tally, weighted=self.weighted)
        conductance = weights if self.weighted else np.ones(len(gap))
        misfit = log_ratio - gap
        flow = conductance * misfit
        return Derivatives(float(dot(flow, misfit)) / 2, flow, conductance)

    def expected_wins(self, wins: Wins, gap: Floats, parameter: Floats) -> Wins:
        return wins  # its weights are taken as given

    def chances(self, gap: Floats, parameter: Floats) -> Chances:
        return Logit().chances(gap, parameter)
