"""When to stop probing."""

import numpy as np

from fastbtl.compute.arrays import Floats, inverted

FEWEST_PROBES = 32
MOST_PROBES = 512
ACCURACY = 0.02  # probing stops once 95% of the standard errors are expected to be this close
COSTLY_ACCURACY = 0.045  # with many unknowns for each item, a probe costs thirty times as much
SHARE_WITHIN = 0.96  # aimed at, so that 95% is met
SHARE_OF_CORRELATED = 0.99  # in its place for a score that pools many games, since such scores tend to miss together


def mean_and_error(moments: Floats, probes: int) -> tuple[Floats, Floats]:
    """Return the mean of some samples and its standard error, from the sums of the samples and of their squares."""
    mean, mean_square = moments / probes
    return mean, np.sqrt(np.abs(mean_square - mean**2) / probes)


def chance_within(accuracy: float, variance: Floats, error: Floats) -> Floats:
    """Return the chance that the root of each variance is this accurate, given the variance's own standard error."""
    from scipy.special import erf

    return np.where(error > 0, erf(np.sqrt(2) * accuracy * variance * inverted(error)), 1.0)
