"""Quasi-variances (Firth and de Menezes, 2004): one number an item, such that any two add up to their gap's
variance.
"""

import numpy as np

from fastbtl.compute.arrays import Floats, inverted
from fastbtl.compute.blas import serial_blas

_MOST_STEPS = 100


def quasi_variances(gaps: Floats) -> Floats:
    """Least squares of log(q_i + q_j) on the log of each gap's variance, by Gauss-Newton. A gap of 0 is left out."""
    n, used = len(gaps), gaps > 0
    if n < 3:
        return np.full(n, gaps.max() / 2)
    target = np.log(np.where(used, gaps, 1))

    def misfit(q: Floats) -> Floats:
        sums = np.where(used, q[:, None] + q, 1)
        return target - np.log(sums) if sums.min() > 0 else np.full((n, n), np.inf)

    q = np.where(used, gaps, np.inf).min(axis=1, initial=gaps.max()) / 2
    for _ in range(_MOST_STEPS):
        slope, left = used / np.where(used, q[:, None] + q, 1), misfit(q)
        scale = np.sqrt(inverted(np.sum(slope * slope, axis=1)))
        with serial_blas(n * n):
            normal = (slope * scale) * (slope * scale[:, None]) + (1 + 1e-12) * np.eye(n)
            step = scale * np.linalg.solve(normal, scale * np.sum(slope * left, axis=1))
        while not np.sum(misfit(q + step) ** 2) <= np.sum(left**2) * (1 + 1e-12) + 1e-25:
            step /= 2
        q = q + step
        if np.all(np.abs(step) <= 1e-10 * scale * np.sqrt(n)):
            break
    return q
