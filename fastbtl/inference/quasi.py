"""Quasi-variances (Firth and de Menezes, 2004).

Each item has one, and the sum of any two is close to the variance of the gap between those two items.
"""

import numpy as np

from fastbtl.compute.arrays import Floats, inverted
from fastbtl.compute.blas import serial_blas

_MOST_STEPS = 100
_STEP_TOLERANCE = 1e-10
_RIDGE = 1e-12  # on normal equations with a unit diagonal, which are singular if the gaps in use are bipartite
# A step may raise the sum of squares by this much, which is only rounding.
_RELATIVE_SLACK = 1e-12
_ABSOLUTE_SLACK = 1e-25


def quasi_variances(gaps: Floats) -> Floats:
    """Fit log(q_i + q_j) to the log of each gap's variance, by least squares and the Gauss-Newton method.

    `gaps` is the square matrix of those variances. A variance of 0 is left out.
    """
    n = len(gaps)
    if n < 3:
        return np.full(n, gaps.max() / 2)
    is_used = gaps > 0
    target = np.log(np.where(is_used, gaps, 1))

    def sums(quasi: Floats) -> Floats:
        return np.where(is_used, quasi[:, None] + quasi, 1)

    def sum_of_squares(quasi: Floats) -> float:
        fitted = sums(quasi)
        return np.sum((target - np.log(fitted)) ** 2) if fitted.min() > 0 else np.inf

    smallest_variance = np.where(is_used, gaps, np.inf).min(axis=1, initial=gaps.max())
    quasi = smallest_variance / 2
    for _ in range(_MOST_STEPS):
        fitted = sums(quasi)
        residual = target - np.log(fitted)
        step, scale = _gauss_newton_step(is_used / fitted, residual)
        acceptable = np.sum(residual**2) * (1 + _RELATIVE_SLACK) + _ABSOLUTE_SLACK
        while not sum_of_squares(quasi + step) <= acceptable:
            step /= 2
        quasi = quasi + step
        if np.all(np.abs(step) <= _STEP_TOLERANCE * scale * np.sqrt(n)):
            break
    return quasi


def _gauss_newton_step(slope: Floats, residual: Floats) -> tuple[Floats, Floats]:
    """Solve the normal equations, scaled to a unit diagonal. Returns the step, and each unknown's scale."""
    n = len(slope)
    scale = np.sqrt(inverted(np.sum(slope * slope, axis=1)))
    with serial_blas(n * n):
        normal_matrix = (slope * scale) * (slope * scale[:, None]) + (1 + _RIDGE) * np.eye(n)
        right_side = scale * np.sum(slope * residual, axis=1)
        return scale * np.linalg.solve(normal_matrix, right_side), scale
