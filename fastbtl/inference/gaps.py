"""Rank intervals from simultaneous intervals for all gaps, whose width is set by simulating the errors.

No gap is given more room than the two scores' own simultaneous intervals would give it, so these are never wider.
"""

from collections.abc import Callable, Iterable

import numpy as np

from fastbtl.compute.arrays import Floats, Ints, inverted
from fastbtl.compute.blas import serial_blas
from fastbtl.compute.jit import summing_kernel
from fastbtl.compute.threads import even_blocks, run
from fastbtl.inference.ranks import RANK_TOLERANCE

DRAWS = 4_000
_MOST_WORK = 4e9  # gaps times draws
_FEWEST_IN_TAIL = 50  # draws beyond the quantile
_ONLY_ROUNDING = 1e-7  # a gap's standard error, over the sum of its two scores' standard errors
_HALVINGS = 12


def _cautious_quantile(statistics: Floats, level: float) -> float:
    """Return the order statistic that is one standard error above the level's own, or infinity if there is none."""
    count = len(statistics)
    standard_error = np.sqrt(count * level * (1 - level))
    position = int(np.ceil(count * level + standard_error))
    return float(np.sort(statistics)[position]) if position < count else np.inf


@summing_kernel
def _largest_ratios(first: int, stop: int, draws: Floats, inverse_stderr: Floats, cap: Floats, largest: Floats) -> None:
    """For each draw, find the largest error of a gap in standard errors. It is infinite if any is past its cap."""
    for draw in range(first, stop):
        error = draws[draw]
        top = 0.0
        for i in range(len(error)):
            for j in range(i):
                gap = abs(error[i] - error[j])
                if gap * inverse_stderr[i, j] > top or gap > cap[i, j]:
                    top = np.inf if gap > cap[i, j] else gap * inverse_stderr[i, j]
        largest[draw] = top


def _simulated_errors(covariance: Floats, level: float) -> Floats:
    """Draw the errors of all the scores, one row a draw. Many items get fewer draws, if the level allows it."""
    affordable = _MOST_WORK / covariance.size
    fewest = _FEWEST_IN_TAIL / (1 - level)
    count = int(min(max(affordable, fewest), DRAWS))
    with serial_blas(covariance.size):
        eigenvalues, eigenvectors = np.linalg.eigh(covariance)
        normals = np.random.default_rng(0).standard_normal((count, len(covariance)))
        return (normals * np.sqrt(eigenvalues.clip(min=0))) @ eigenvectors.T


def by_exact_gaps(
    component: Ints,
    scores: Floats,
    stderr: Floats,
    covariance: Floats,
    level: float,
    widest: float,
    widen: Callable[[float], float],
) -> tuple[Ints, Ints]:
    """Return the best and the worst rank that each item may have. Every item must have games.

    `widest` is the normal quantile of the scores' own simultaneous intervals, and `widen` allows for few clusters.
    """
    variance = np.diag(covariance).clip(min=0)
    gap_variance = variance[:, None] + variance - 2 * covariance
    gap_stderr = np.sqrt(gap_variance.clip(min=0))
    summed_stderr = stderr[:, None] + stderr
    is_linked = component[:, None] == component
    is_uncertain = is_linked & (gap_stderr > _ONLY_ROUNDING * summed_stderr)

    draws = _simulated_errors(covariance, level)
    inverse_stderr = is_uncertain * inverted(gap_stderr)
    cap = np.where(is_uncertain, widest * summed_stderr, np.inf)
    largest = np.empty(len(draws))
    run(_largest_ratios, even_blocks(len(draws), width=covariance.size), draws, inverse_stderr, cap, largest)
    critical_value = _cautious_quantile(largest, level)

    with np.errstate(invalid="ignore"):  # infinity times 0, which fmin passes over
        margin = np.fmin(widen(critical_value) * gap_stderr, widen(widest) * summed_stderr)
    leads = is_linked & (scores[:, None] - scores > margin + RANK_TOLERANCE)
    best = 1 + leads.sum(axis=0)
    worst = is_linked.sum(axis=1) - leads.sum(axis=1)
    return best, worst


def overlap_factor(component: Ints, stderr: Floats, draws: Iterable[Floats], level: float, widest: float) -> float:
    """Find the least c for which every gap's error is within c times the sum of its two standard errors.

    That is to hold with probability `level`. `draws` gives blocks of simulated errors, with one column a draw.
    """
    order = np.argsort(component, kind="stable")
    _, starts = np.unique(component[order], return_index=True)
    sorted_stderr = stderr[order, None]
    factors = [_least_factors(block[order], sorted_stderr, starts, 2 * widest) for block in draws]
    return min(_cautious_quantile(np.concatenate(factors), level), widest)


def _least_factors(errors: Floats, stderr: Floats, starts: Ints, most: float) -> Floats:
    """For each draw, bisect for the least c at which the intervals error +- c stderr of each component all overlap."""
    low = np.zeros(errors.shape[1])
    high = np.full(errors.shape[1], float(most))
    for _ in range(_HALVINGS):
        middle = (low + high) / 2
        highest_bottom = np.maximum.reduceat(errors - middle * stderr, starts)
        lowest_top = np.minimum.reduceat(errors + middle * stderr, starts)
        all_overlap = np.all(highest_bottom <= lowest_top, axis=0)
        low = np.where(all_overlap, low, middle)
        high = np.where(all_overlap, middle, high)
    return high
