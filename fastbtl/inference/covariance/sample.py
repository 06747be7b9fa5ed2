"""Variances from a fixed sample of probes. Each is rough, but a sum of many is accurate."""

import numpy as np

from fastbtl.compute.arrays import Floats
from fastbtl.inference.covariance.covariance import Covariance, Draw
from fastbtl.model.contrast import Combinations, Contrast


class Sample:
    """Some probes of a covariance under the model.

    Most of the error in an item's unknowns is caused by the noise in its own games, and the variance of that part is
    known. So only the rest, which comes from afar, is averaged.
    """

    def __init__(self, covariance: Covariance, draw: Draw) -> None:
        self._covariance = covariance
        shape = covariance.inner_size, -1
        self._error = draw.error.reshape(shape)
        self._local_error = covariance.curvature.local_solve(draw.noise).reshape(shape)

    def within_items(self, contrast: Contrast) -> Floats:
        """Estimate the variances of rows that each belong to one item."""
        curvature = self._covariance.curvature
        local = curvature.local_part(contrast)
        from_afar = contrast.times(self._error) - local.times(self._local_error)
        of_border = self._covariance.through_border(contrast.times(curvature.absorbed.T).T)
        return curvature.local_variances(local) + of_border + np.mean(from_afar**2, axis=1)

    def between_items(self, contrast: Combinations) -> Floats:
        """Estimate the variances of any rows, with the border held still."""
        return contrast.sums_of_squares(self._error) / self._error.shape[1]
