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
_HALVINGS = 12


def _cautious_quantile(needed: Floats, level: float) -> float:
    """An order statistic one standard error above the level's own."""
    position = int(np.ceil(len(needed) * level + np.sqrt(len(needed) * level * (1 - level))))
    return float(np.sort(needed)[position]) if position < len(needed) else np.inf


@summing_kernel
def _largest_ratios(first: int, stop: int, errors: Floats, inverse: Floats, most: Floats, needed: Floats) -> None:
    for draw in range(first, stop):
        error, top = errors[draw], 0.0
        for i in range(len(error)):
            for j in range(i):
                gap = abs(error[i] - error[j])
                if gap * inverse[i, j] > top or gap > most[i, j]:
                    top = np.inf if gap > most[i, j] else gap * inverse[i, j]
        needed[draw] = top


def by_exact_gaps(
    component: Ints,
    scores: Floats,
    stderr: Floats,
    covariance: Floats,
    level: float,
    widest: float,
    widen: Callable[[float], float],
) -> tuple[Ints, Ints]:
    """For items with games. `widest` is the scores' own normal quantile, and `widen` allows for few clusters."""
    own, linked = np.diag(covariance).clip(min=0), component[:, None] == component
    errors, together = np.sqrt((own[:, None] + own - 2 * covariance).clip(min=0)), stderr[:, None] + stderr
    with serial_blas(covariance.size):
        sizes, axes = np.linalg.eigh(covariance)
        count = int(np.clip(_MOST_WORK / covariance.size, 50 / (1 - level), DRAWS).clip(max=DRAWS))
        draws = np.random.default_rng(0).standard_normal((count, len(own))) * np.sqrt(sizes.clip(min=0)) @ axes.T
    needed, informed = np.empty(count), linked & (errors > 1e-7 * together)
    run(
        _largest_ratios,
        even_blocks(count, width=covariance.size),
        draws,
        informed * inverted(errors),
        np.where(informed, widest * together, np.inf),
        needed,
    )
    with np.errstate(invalid="ignore"):
        margin = np.fmin(widen(_cautious_quantile(needed, level)) * errors, widen(widest) * together)
    leads = linked & (scores[:, None] - scores > margin + RANK_TOLERANCE)
    return 1 + leads.sum(axis=0), linked.sum(axis=1) - leads.sum(axis=1)


def overlap_factor(component: Ints, stderr: Floats, draws: Iterable[Floats], level: float, widest: float) -> float:
    """The least c for which every gap's error is within c times the sum of its two standard errors."""
    order = np.argsort(component, kind="stable")
    firsts, spread, needed = np.unique(component[order], return_index=True)[1], stderr[order, None], []
    for block in draws:
        errors, (low, high) = block[order], np.outer([0, 2 * widest], np.ones(block.shape[1]))
        for _ in range(_HALVINGS):
            middle = (low + high) / 2
            holds = np.all(
                np.maximum.reduceat(errors - middle * spread, firsts)
                <= np.minimum.reduceat(errors + middle * spread, firsts),
                axis=0,
            )
            low, high = np.where(holds, low, middle), np.where(holds, middle, high)
        needed.append(high)
    return min(_cautious_quantile(np.concatenate(needed), level), widest)
