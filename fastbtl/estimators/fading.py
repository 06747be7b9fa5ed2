"""Items, and groups of them, whose wins or whose losses a half-life has all but erased.

A loss that weighs a billionth of a game gives the likelihood a maximum, but one at a score of 20.
"""

from collections.abc import Callable

import numpy as np

from fastbtl.compute.arrays import Floats, Ints, inverted, read_only
from fastbtl.compute.grouping import sum_by
from fastbtl.data.pairs import Pairs, Total
from fastbtl.data.rows import Ledger, Rows
from fastbtl.estimators.existence import Extremes
from fastbtl.laplacian.graph.edges import crossing, sum_at_ends

FADED = 0.1  # of a win or a loss; with less, a score's standard error is above 3
_AS_GOOD_AS_NONE = 0.01  # of an item's games


def wins_and_losses(pairs: Pairs) -> Floats:
    """Two rows, each with a value for every item."""
    wins_a, wins_b = read_only(pairs.wins_a), read_only(pairs.wins_b)  # contiguous once, for both sums
    wins = sum_at_ends(pairs.edges, wins_a, wins_b)
    losses = sum_at_ends(pairs.edges, wins_b, wins_a)
    return np.array([wins, losses])


def without_faded(pairs: Pairs) -> Pairs:
    """The wins that still weigh enough to count, and the pairs that have any."""
    wins = pairs.tally[:, :2]
    counts = wins >= FADED
    return Pairs(pairs.edges, np.where(counts, wins, 0)).select(counts[:, 0] | counts[:, 1])


def fading(rows: Rows, wins: Floats, losses: Floats) -> Floats:
    """Rises from 0 to 1 as an item's weighted wins or losses fade away. It is 0 if the item never had any."""
    if not rows.unequal_weights:
        return np.zeros(len(wins))
    # Counts that were small to begin with have not faded.
    threshold = FADED * np.minimum(_rarer_result_at_any_age(rows.ledger), 1)
    left = np.minimum(wins, losses) * inverted(threshold)
    return np.where(left > 0, 1 - left, 0).clip(min=0)


def _rarer_result_at_any_age(ledger: Ledger) -> Floats:
    return np.minimum(ledger.wins, ledger.losses) + ledger.draws / 2


def faded_items(rows: Rows, total: Total, fixed: Ints) -> Extremes | None:
    """The items, other than fixed ones, that are unbeaten or winless but for faded results; None if there are none."""
    if not rows.unequal_weights:
        return None
    wins, losses = total(wins_and_losses)
    is_faded = fading(rows, wins, losses) > 0
    is_faded[fixed] = False
    negligible = _AS_GOOD_AS_NONE * (wins + losses)
    unbeaten = np.flatnonzero(is_faded & (losses < negligible))
    winless = np.flatnonzero(is_faded & (wins < negligible))
    return Extremes(unbeaten, winless) if len(unbeaten) or len(winless) else None


def faded_groups(rows: Rows, total: Total, recent_tiers: Callable[[], Ints], fixed: Ints) -> Extremes | None:
    """Likewise for groups that still beat each other, by their results against everyone else.

    The field is no such group. It is the fixed items' tier, or else the largest.
    """
    if not rows.unequal_weights or not total(_count_faded_wins):
        return None
    tier = recent_tiers()
    sizes = np.bincount(tier)
    wins, losses = (sum_by(tier, each) for each in total(_results_outside, tier))
    rarer = np.minimum(wins, losses)
    is_faded = (sizes > 1) & (rarer > 0) & (rarer < np.minimum(FADED, _AS_GOOD_AS_NONE * (wins + losses)))
    is_faded[tier[fixed[0]] if len(fixed) else sizes.argmax()] = False
    if not is_faded.any():
        return None
    is_unbeaten = wins > losses
    unbeaten = np.flatnonzero((is_faded & is_unbeaten)[tier])
    winless = np.flatnonzero((is_faded & ~is_unbeaten)[tier])
    return Extremes(unbeaten, winless, in_groups=True)


def _count_faded_wins(pairs: Pairs) -> Floats:
    wins = pairs.tally[:, :2]
    return np.sum((wins > 0) & (wins < FADED), dtype=float)


def _results_outside(pairs: Pairs, tier: Ints) -> Floats:
    return wins_and_losses(pairs.select(crossing(pairs.edges, tier)))
