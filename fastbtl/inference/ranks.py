"""Ranks within components, and intervals for them."""

from statistics import NormalDist

import numpy as np

from fastbtl.compute.arrays import Floats, Ints
from fastbtl.support.checks import LARGEST, require_fraction

RANK_TOLERANCE = 1e-7


def _count_above(component: Ints, values: Floats, thresholds: Floats) -> Ints:
    """Count, for each item, the values in its component that exceed its threshold; -1 if it has no component."""
    played = np.flatnonzero(component >= 0)
    group = component[played]
    # Complex numbers sort by real part and then by imaginary part: here by component, and then by value.
    sorted_values = np.sort(group + 1j * values[played])
    queries = group + 1j * thresholds[played]
    order = np.argsort(queries)  # a search is faster for queries that are in order
    first_above = np.searchsorted(sorted_values, queries[order], "right")
    group_stop = np.cumsum(np.bincount(group))
    count = np.full(len(component), -1)
    count[played[order]] = group_stop[group[order]] - first_above
    return count


def ranks(component: Ints, scores: Floats) -> Ints:
    """Rank each item as 1 plus the number in its component that lead it by more than RANK_TOLERANCE."""
    return 1 + _count_above(component, scores, scores + RANK_TOLERANCE)


def normal_quantile(level: float, *, at_once: int = 1) -> float:
    """Return the standard errors on each side for `at_once` intervals to all hold with probability `level` (Sidak)."""
    require_fraction(level=level)
    chance_of_a_miss = -np.expm1(np.log(level) / at_once)
    return -NormalDist().inv_cdf(chance_of_a_miss / 2)


def as_t_quantile(normal: float, freedom: int) -> float:
    """Return the point of Student's distribution that has the same tail as this point of the normal one."""
    from scipy.special import ndtr, stdtrit

    return -float(stdtrit(freedom, ndtr(-normal))) if np.isfinite(normal) else normal


def rank_intervals(component: Ints, scores: Floats, margin: Floats) -> tuple[Ints, Ints]:
    """Return the best and the worst rank that remain possible while every score lies within its margin."""
    has_played = component >= 0
    margin = margin.clip(max=LARGEST) + RANK_TOLERANCE / 2
    low = scores - margin
    high = scores + margin
    surely_ahead = _count_above(component, low, high)
    surely_behind = _count_above(component, -high, -low)
    component_size = np.bincount(component[has_played], minlength=1)[component]
    return 1 + surely_ahead, np.where(has_played, component_size - surely_behind, 0)


def strengths(component: Ints, scores: Floats) -> Floats:
    """Return exp(scores), scaled to sum to 1 in each component."""
    top = np.full(int(component.max()) + 2, -np.inf)  # the spare last entry is for the component -1
    np.fmax.at(top, component, scores)
    with np.errstate(under="ignore"):
        relative = np.exp(scores - top[component])
        totals = np.bincount(component + 1, relative)
        return relative / totals[component + 1]
