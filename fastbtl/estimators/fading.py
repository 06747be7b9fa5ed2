"""Items whose wins, or whose losses, a half-life has all but erased.

A loss that weighs a billionth of a game gives the likelihood a maximum, but one at a score of 20.
"""

import numpy as np

from fastbtl.compute.arrays import Floats, Ints, inverted
from fastbtl.compute.grouping import sum_by
from fastbtl.data.pairs import Pairs, Total
from fastbtl.data.rows import Ledger, Rows
from fastbtl.estimators.existence import Extremes

_FADED = 0.1  # of a win or a loss; with less, a score's standard error is above 3
_AS_GOOD_AS_NONE = 0.01  # of an item's games


def wins_and_losses(pairs: Pairs) -> Floats:
    """Two rows, each with a value for every item."""
    a, b, n = pairs.edges
    wins = sum_by(a, pairs.wins_a, n) + sum_by(b, pairs.wins_b, n)
    losses = sum_by(a, pairs.wins_b, n) + sum_by(b, pairs.wins_a, n)
    return np.array([wins, losses])


def fading(rows: Rows, wins: Floats, losses: Floats) -> Floats:
    """Rises from 0 to 1 as an item's weighted wins or losses fade away. It is 0 if the item never had any."""
    if not rows.unequal_weights:
        return np.zeros(len(wins))
    # Counts that were small to begin with have not faded.
    threshold = _FADED * np.minimum(_rarer_result_at_any_age(rows.ledger), 1)
    left = np.minimum(wins, losses) * inverted(threshold)
    return np.where(left > 0, 1 - left, 0).clip(min=0)


def _rarer_result_at_any_age(ledger: Ledger) -> Floats:
    return np.minimum(ledger.wins, ledger.losses) + ledger.draws / 2


def faded_extremes(rows: Rows, total: Total, fixed: Ints) -> Extremes | None:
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
