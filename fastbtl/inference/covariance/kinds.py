"""The kind of covariance that each kind of curvature has."""

from typing import TYPE_CHECKING

from fastbtl.inference.covariance.covariance import Covariance
from fastbtl.inference.covariance.general import GeneralCovariance
from fastbtl.inference.covariance.laplacian import LaplacianCovariance
from fastbtl.model.curvature.curvature import Curvature
from fastbtl.model.curvature.laplacian import LaplacianCurvature

if TYPE_CHECKING:
    from scipy.sparse import csc_array


def covariance_of(curvature: Curvature, factor: "csc_array | None" = None) -> Covariance:
    """Return the inverse of a curvature, or with a `factor` the sandwich."""
    if isinstance(curvature, LaplacianCurvature):
        return LaplacianCovariance(curvature, factor)
    return GeneralCovariance(curvature, factor)
