"""Items, and groups of them, whose wins or whose losses a half-life has all but erased.

A loss that weighs a billionth of a game gives the likelihood a maximum, but one at a score of 20.
"""

from collections.abc import Callable

import numpy as np

from fastbtl.compute.arrays import Floats, Ints, Mask, inverted, read_only
from fastbtl.compute.grouping import sum_by
from fastbtl.data.columns import as_dates
from fastbtl.data.pairs import Pairs, Total
from fastbtl.data.rows import Ledger, Rows
from fastbtl.errors import warn
from fastbtl.estimators.existence import Extremes
from fastbtl.laplacian.graph.edges import crossing, sum_at_ends

FADED = 0.1  # of a win or a loss; with less, a score's standard error is above 3
_AS_GOOD_AS_NONE = 0.01  # of an item's games
_ERASED = 0.5**10  # of a game's weight, after ten half-lives
_STRAY_SHARE = 0.02  # of the rows, or of the games


def wins_and_losses(pairs: Pairs) -> Floats:
    """Return two rows: every item's wins, and its losses."""
    wins_a, wins_b = read_only(pairs.wins.of_a), read_only(pairs.wins.of_b)  # contiguous once, for both sums
    wins = sum_at_ends(pairs.edges, wins_a, wins_b)
    losses = sum_at_ends(pairs.edges, wins_b, wins_a)
    return np.array([wins, losses])


def warn_of_stray_dates(rows: Rows) -> None:
    """Warn where a few games come so long after all the others that they alone count, as with a mistyped year."""
    if "decay" not in rows.columns:
        return
    decay, days = rows.columns.numbers["decay"], rows.columns.numbers["date"]
    is_recent = decay > _ERASED
    if not is_recent.any():
        warn("the half-life erases every game, since it counts from a much later row that is no game; check its date")
        return
    if is_recent.all() or not _are_few(rows, is_recent):
        return
    decay_over_gap = decay[~is_recent].max() / decay[is_recent].min()
    if decay_over_gap > _ERASED:
        return
    before, after = as_dates(np.array([days[~is_recent].max(), days[is_recent].min()]))
    warn(f"no game lies between {before} and {after}, so the half-life erases all but the last few; check their dates")


def _are_few(rows: Rows, chosen: Mask) -> bool:
    """Tell whether rows are one game, or a small share. Weights need not be counts, so both shares are tried."""
    games = rows.games.wins.games if rows.sets is None else np.ones(rows.size)
    chosen_games = games[chosen].sum()
    is_one_game = chosen.sum() == 1 and chosen_games <= 1
    share = min(chosen.mean(), chosen_games / games.sum())
    return bool(is_one_game or share <= _STRAY_SHARE)


def without_faded(pairs: Pairs) -> Pairs:
    """Keep the wins that still weigh enough to count, and the pairs that have any."""
    wins = pairs.tally[:, :2]
    is_recent = wins >= FADED
    recent = Pairs(pairs.edges, np.where(is_recent, wins, 0))
    return recent.select(is_recent[:, 0] | is_recent[:, 1])


def fading(rows: Rows, wins: Floats, losses: Floats) -> Floats:
    """Measure, from 0 to 1, how far each item's weighted wins or losses have faded. It is 0 if it never had any."""
    if not rows.unequal_weights:
        return np.zeros(len(wins))
    # Counts that were small to begin with have not faded.
    threshold = FADED * np.minimum(_rarer_result_at_any_age(rows.ledger), 1)
    remaining = np.minimum(wins, losses) * inverted(threshold)
    return np.where(remaining > 0, 1 - remaining, 0).clip(min=0)


def _rarer_result_at_any_age(ledger: Ledger) -> Floats:
    return np.minimum(ledger.wins, ledger.losses) + ledger.draws / 2


def faded_items(rows: Rows, total: Total, fixed: Ints) -> Extremes | None:
    """Find the free items that are unbeaten or winless but for faded results; None if there are none."""
    if not rows.unequal_weights:
        return None
    wins, losses = total(wins_and_losses)
    is_faded = fading(rows, wins, losses) > 0
    is_faded[fixed] = False
    negligible = _AS_GOOD_AS_NONE * (wins + losses)
    unbeaten = np.flatnonzero(is_faded & (losses < negligible))
    winless = np.flatnonzero(is_faded & (wins < negligible))
    extremes = Extremes(unbeaten, winless)
    return None if extremes.is_empty else extremes


def faded_groups(rows: Rows, total: Total, recent_tiers: Callable[[], Ints], fixed: Ints) -> Extremes | None:
    """Find the groups that are unbeaten or winless against everyone else but for faded results; None if there are none.

    A group's items still beat each other. The field is no such group: it is the fixed items' tier, or else the largest.
    """
    if not rows.unequal_weights or not total(_count_faded_wins):
        return None
    tier = recent_tiers()
    sizes = np.bincount(tier)
    item_wins, item_losses = total(_results_outside, tier)
    wins = sum_by(tier, item_wins)
    losses = sum_by(tier, item_losses)
    rarer = np.minimum(wins, losses)
    negligible = np.minimum(FADED, _AS_GOOD_AS_NONE * (wins + losses))
    is_faded = (sizes > 1) & (rarer > 0) & (rarer < negligible)
    field = tier[fixed[0]] if len(fixed) else sizes.argmax()
    is_faded[field] = False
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
