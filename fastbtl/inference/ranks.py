"""Ranks within components, and intervals for them."""

from statistics import NormalDist

import numpy as np

from fastbtl.compute.arrays import Floats, Ints
from fastbtl.support.checks import LARGEST, require_fraction

RANK_TOLERANCE = 1e-7


def _count_above(component: Ints, values: Floats, thresholds: Floats) -> Ints:
    """For each item, how many values in its component exceed its threshold; -1 for an item with no component."""
    played = np.flatnonzero(component >= 0)
    group = component[played]
    # Complex numbers sort by real part and then by imaginary part.
    ladder, asked = np.sort(group + 1j * values[played]), group + 1j * thresholds[played]
    order = np.argsort(asked)
    count = np.full(len(component), -1)
    count[played[order]] = np.cumsum(np.bincount(group))[group[order]] - np.searchsorted(ladder, asked[order], "right")
    return count


def ranks(component: Ints, scores: Floats) -> Ints:
    """1 plus the number of items in the component that lead by more than RANK_TOLERANCE."""
    return 1 + _count_above(component, scores, scores + RANK_TOLERANCE)


def normal_quantile(level: float, *, at_once: int = 1) -> float:
    """Standard errors on each side for `at_once` intervals to all hold with probability `level` (Sidak)."""
    require_fraction(level=level)
    return -NormalDist().inv_cdf(-np.expm1(np.log(level) / at_once) / 2)


def as_t_quantile(normal: float, freedom: int) -> float:
    """The point of Student's distribution that has the same tail."""
    from scipy.special import ndtr, stdtrit

    return -float(stdtrit(freedom, ndtr(-normal))) if np.isfinite(normal) else normal


def rank_intervals(component: Ints, scores: Floats, margin: Floats) -> tuple[Ints, Ints]:
    """The ranks that remain possible while every score lies within its margin."""
    played, margin = component >= 0, margin.clip(max=LARGEST) + RANK_TOLERANCE / 2
    low, high = scores - margin, scores + margin
    sizes = np.bincount(component[played], minlength=1)[component]
    return 1 + _count_above(component, low, high), np.where(played, sizes - _count_above(component, -high, -low), 0)


def strengths(component: Ints, scores: Floats) -> Floats:
    """exp(scores), summing to 1 in each component."""
    top = np.full(int(component.max()) + 2, -np.inf)
    np.fmax.at(top, component, scores)
    with np.errstate(under="ignore"):
        relative = np.exp(scores - top[component])
        return relative / np.bincount(component + 1, relative)[component + 1]


def best_first(component: Ints, scores: Floats) -> Ints:
    """The largest component first, and items with no games last."""
    return np.lexsort((-scores, ranks(component, scores), component, component < 0))
