"""Each item's wins, draws and losses, as a league table would count them."""

from typing import NamedTuple

import numpy as np

from fastbtl.compute.arrays import Floats
from fastbtl.compute.grouping import sum_by
from fastbtl.data.pairs import Pairs


class Ledger(NamedTuple):
    """Each item's results, whatever their age or importance, and its last day if the games have dates."""

    wins: Floats
    draws: Floats
    losses: Floats
    last_day: Floats | None = None

    @property
    def games(self) -> Floats:
        return self.wins + self.draws + self.losses

    def plus(self, other: "Ledger") -> "Ledger":
        """Add the ledger of other games among the same items."""
        days = [ledger.last_day for ledger in (self, other) if ledger.last_day is not None]
        last_day = np.max(days, axis=0) if days else None
        return Ledger(self.wins + other.wins, self.draws + other.draws, self.losses + other.losses, last_day)

    def extended(self, count: int) -> "Ledger":
        """Add `count` items with no games at the end."""
        at_end = (0, count)
        last_day = None if self.last_day is None else np.pad(self.last_day, at_end, constant_values=-np.inf)
        return Ledger(np.pad(self.wins, at_end), np.pad(self.draws, at_end), np.pad(self.losses, at_end), last_day)


def ledger_of(games: Pairs, days: Floats | None = None) -> Ledger:
    """Count each item's results. `days` holds the day of each row.

    A share of a win counts as the most draws that could make it, and a win or a loss for the rest.
    """
    a, b, n = games.edges
    wins = games.wins
    draws = np.minimum(wins.draws, 2 * np.minimum(wins.of_a, wins.of_b))
    won_by_a = wins.of_a - draws / 2
    won_by_b = wins.of_b - draws / 2

    def by_item(for_a: Floats, for_b: Floats) -> Floats:
        return sum_by(a, for_a, n) + sum_by(b, for_b, n)

    last_day = None
    if days is not None:
        last_day = np.full(n, -np.inf)
        np.maximum.at(last_day, a, days)
        np.maximum.at(last_day, b, days)
    return Ledger(by_item(won_by_a, won_by_b), by_item(draws, draws), by_item(won_by_b, won_by_a), last_day)
