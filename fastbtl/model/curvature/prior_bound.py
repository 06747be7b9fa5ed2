"""A bound on the error of a solve, for a Hessian H that is no Laplacian.

H is the prior's precision P plus the games' information, so H^-1 is at most P^-1. The error e = H^-1 r that a
residual r leaves therefore has e'He at most r'P^-1 r. By Cauchy and Schwarz, the root of that bounds the error of every
contrast, in units of its own standard error.
"""

import numpy as np

from fastbtl.compute.arrays import Floats
from fastbtl.compute.vectors import dot
from fastbtl.model.curvature.forest import Forest


class PriorBound:
    """The `prior` must be proper. No unknown has a standard error above `widest_sd`."""

    def __init__(self, prior: Forest) -> None:
        self._prior = prior
        self.widest_sd = float(np.sqrt(prior.largest_variance))

    def energy(self, residual: Floats) -> Floats:
        """Return r'P^-1 r for each column, which is no less than the energy e'He of the error."""
        return dot(residual, self._prior.solve(residual))
