"""Each item's wins, draws and losses, as a league table would count them."""

from typing import NamedTuple

import numpy as np

from fastbtl.compute.arrays import NO_VALUES, Floats
from fastbtl.compute.grouping import sum_by
from fastbtl.data.pairs import Pairs


class Ledger(NamedTuple):
    """Each item's results, whatever their age or importance, and its last day; that is empty if there are no dates."""

    wins: Floats
    draws: Floats
    losses: Floats
    last_day: Floats

    @property
    def games(self) -> Floats:
        return self.wins + self.draws + self.losses

    def plus(self, other: "Ledger") -> "Ledger":
        """Add the ledger of other games among the same items."""
        days = [ledger.last_day for ledger in (self, other) if len(ledger.last_day)]
        last_day = np.max(days, axis=0) if days else NO_VALUES
        return Ledger(self.wins + other.wins, self.draws + other.draws, self.losses + other.losses, last_day)

    def extended(self, count: int) -> "Ledger":
        """Add `count` items with no games at the end."""
        at_end = (0, count)
        last_day = np.pad(self.last_day, at_end, constant_values=-np.inf) if len(self.last_day) else NO_VALUES
        return Ledger(np.pad(self.wins, at_end), np.pad(self.draws, at_end), np.pad(self.losses, at_end), last_day)


def ledger_of(games: Pairs, days: Floats) -> Ledger:
    """Count each item's results. `days` holds the day of each row, or is empty.

    A share of a win counts as the most draws that could make it, and a win or a loss for the rest.
    """
    a, b, n = games.edges
    draws = np.minimum(4 * games.draw_mass, 2 * np.minimum(games.wins_a, games.wins_b))
    won_by_a = games.wins_a - draws / 2
    won_by_b = games.wins_b - draws / 2

    def by_item(for_a: Floats, for_b: Floats) -> Floats:
        return sum_by(a, for_a, n) + sum_by(b, for_b, n)

    last_day = NO_VALUES
    if len(days):
        last_day = np.full(n, -np.inf)
        np.maximum.at(last_day, a, days)
        np.maximum.at(last_day, b, days)
    return Ledger(by_item(won_by_a, won_by_b), by_item(draws, draws), by_item(won_by_b, won_by_a), last_day)
