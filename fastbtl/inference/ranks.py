"""Ranks within components, and intervals for them."""

from statistics import NormalDist

import numpy as np

from fastbtl.compute.jit import Array
from fastbtl.errors import require_fraction

RANK_TOLERANCE = 1e-7


def _count_above(component: Array, values: Array, thresholds: Array) -> Array:
    """For each item, how many values in its component exceed its threshold; -1 for an item with no component."""
    played = np.flatnonzero(component >= 0)
    group = component[played]
    # Complex numbers sort by real part and then by imaginary part.
    ladder, asked = np.sort(group + 1j * values[played]), group + 1j * thresholds[played]
    order = np.argsort(asked)
    count = np.full(len(component), -1)
    count[played[order]] = np.cumsum(np.bincount(group))[group[order]] - np.searchsorted(ladder, asked[order], "right")
    return count


def ranks(component: Array, scores: Array) -> Array:
    """1 plus the number of items in the component that lead by more than RANK_TOLERANCE."""
    return 1 + _count_above(component, scores, scores + RANK_TOLERANCE)


def normal_quantile(level: float, *, at_once: int = 1) -> float:
    """Standard errors on each side for `at_once` intervals to all hold with probability `level` (Sidak)."""
    require_fraction(level=level)
    return -NormalDist().inv_cdf(-np.expm1(np.log(level) / at_once) / 2)


def rank_intervals(component: Array, scores: Array, stderr: Array, level: float) -> tuple[Array, Array]:
    """The ranks that remain possible while every score lies in its simultaneous interval."""
    played = component >= 0
    margin = normal_quantile(level, at_once=int(played.sum())) * stderr + RANK_TOLERANCE / 2
    low, high = scores - margin, scores + margin
    sizes = np.bincount(component[played])[component]
    return 1 + _count_above(component, low, high), np.where(played, sizes - _count_above(component, -high, -low), 0)
