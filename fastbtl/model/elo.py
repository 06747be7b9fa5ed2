"""The Elo scale, on which a lead of 400 points means odds of 10 to 1."""

import numpy as np

from fastbtl.compute.arrays import Floats
from fastbtl.model.likelihoods.likelihood import Likelihood

ELO_BASE = 1000


def elo_per_score(likelihood: Likelihood, parameter: Floats) -> float:
    """Return the points for one unit of score, under which Elo's formula gives the model's share in a close game."""
    return float(400 / np.log(10) * likelihood.steepness(parameter))
