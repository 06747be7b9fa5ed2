"""What is known beforehand of the coefficients and of the likelihood's parameter. As a rule, that is nothing."""

from copy import copy

import numpy as np

from fastbtl.compute.arrays import INDEX, Floats
from fastbtl.model.likelihoods.likelihood import Likelihood
from fastbtl.model.predictor import Predictor
from fastbtl.model.priors.gaussian import Fixed
from fastbtl.model.slopes import Slopes

_CERTAIN = 1e200  # the precision of a fixed unknown, which leaves it no variance


class BorderPrior:
    """Unknowns of the border may be `fixed`, or have a `precision` about 0. They are numbered within the border."""

    def __init__(self, predictor: Predictor, likelihood: Likelihood) -> None:
        self._start = predictor.inner_size
        coefficients = predictor.size - predictor.inner_size
        of_covariates = predictor.covariates.prior()  # they come first
        self.precision = np.zeros(coefficients + len(likelihood.start))
        self.precision[: len(of_covariates.shift)] = of_covariates.shift
        self.fixed = of_covariates.fixed
        if likelihood.is_fixed:
            positions = np.r_[self.fixed.positions, coefficients].astype(INDEX)
            self.fixed = Fixed(positions, np.r_[self.fixed.values, likelihood.start])

    def all_fixed_at(self, theta: Floats, start: int) -> "BorderPrior":
        """Fix the whole border at its values in theta, for a problem in which it begins at `start`."""
        other = copy(self)
        other.fixed = Fixed(np.arange(len(self.precision), dtype=INDEX), theta[self._start :])
        other._start = start  # noqa: SLF001
        return other

    def added_to(self, slopes: Slopes, theta: Floats) -> Slopes:
        """Add its loss to that of the games, and cut the fixed unknowns off from all the others."""
        fixed = self.fixed.positions
        if not len(fixed) and not self.precision.any():
            return slopes
        values = theta[self._start :]
        descent = slopes.border_descent - self.precision * values
        corner = slopes.corner + np.diag(self.precision)
        border = slopes.border.copy()
        descent[fixed] = border[fixed] = corner[fixed] = corner[:, fixed] = 0
        corner[fixed, fixed] = _CERTAIN
        loss = slopes.loss + float(self.precision @ values**2) / 2
        return slopes._replace(loss=loss, border_descent=descent, border=border, corner=corner)
