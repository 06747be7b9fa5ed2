"""The gap between the scores of two sides, with its exact variance."""

import numpy as np

from fastbtl.compute.arrays import Floats
from fastbtl.errors import DataError
from fastbtl.results.fixtures import Fixtures, warn_of_unlike_roles
from fastbtl.results.prediction import expected_gaps, gaps_over_theta, with_sizes
from fastbtl.results.uncertainty import Kind
from fastbtl.results.variances import gap_variances
from fastbtl.results.view import View
from fastbtl.support.wording import option


def differences(view: View, sides: Fixtures, kind: Kind) -> tuple[Floats, Floats]:
    """Return the gaps and their variances, which are both NaN where the sides cannot be compared."""
    warn_of_unlike_roles(view.fit, sides)
    if sides.has_several_a_side:
        return _between_teams(view, sides, kind)
    a, b = sides.a.member, sides.b.member
    gap = np.where(view.are_linked(a, b), view.scores[a] - view.scores[b], np.nan)
    exists = ~np.isnan(gap)
    variance = np.full(len(gap), np.nan)
    variance[exists] = gap_variances(view, a[exists], b[exists], kind)
    return gap, variance


def _between_teams(view: View, sides: Fixtures, kind: Kind) -> tuple[Floats, Floats]:
    """The gap includes what any difference in size is worth."""
    if kind == "quasi":
        raise DataError(f"{option('kind', kind)} compares single items, and cannot be combined with teams")
    gap = expected_gaps(view, sides, "nan")
    rows, unseen_variance = gaps_over_theta(view, with_sizes(view, sides), with_covariates=True)
    with view.uncertainty.working():
        variance = view.uncertainty.covariance(kind).exactly(rows) + unseen_variance
    return gap, np.where(np.isnan(gap), np.nan, np.nan_to_num(variance, nan=np.inf, posinf=np.inf))
