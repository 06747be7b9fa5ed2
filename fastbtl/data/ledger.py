"""Each item's wins, draws and losses, as a league table would count them."""

from typing import NamedTuple

import numpy as np

from fastbtl.compute.arrays import Floats, Ints
from fastbtl.compute.grouping import sum_by
from fastbtl.data.lineups import Lineups
from fastbtl.data.pairs import Pairs
from fastbtl.data.sets import Sets
from fastbtl.data.wins import Wins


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


def results(wins: Wins) -> tuple[Floats, Floats, Floats]:
    """Count a's wins, the draws and b's wins. A share counts as the most draws that could make it."""
    draws = np.minimum(wins.draws, 2 * np.minimum(wins.of_a, wins.of_b))
    return wins.of_a - draws / 2, draws, wins.of_b - draws / 2


def ledger_of(games: Pairs, days: Floats | None = None) -> Ledger:
    """Count each item's results in games between two items. `days` holds the day of each row."""
    a, b, n = games.edges
    won_by_a, draws, won_by_b = results(games.wins)

    def by_item(for_a: Floats, for_b: Floats) -> Floats:
        return sum_by(a, for_a, n) + sum_by(b, for_b, n)

    last_day = None if days is None else np.maximum(latest_days(a, days, n), latest_days(b, days, n))
    return Ledger(by_item(won_by_a, won_by_b), by_item(draws, draws), by_item(won_by_b, won_by_a), last_day)


def ledger_of_teams(wins: Wins, teams: Lineups, n: int) -> Ledger:
    """Give each member the results of its side."""
    won_by_a, draws, won_by_b = results(wins)

    def by_item(for_a: Floats, for_b: Floats) -> Floats:
        return teams.by_item(np.column_stack([for_a, for_b]).ravel(), n)

    return Ledger(by_item(won_by_a, won_by_b), by_item(draws, draws), by_item(won_by_b, won_by_a))


def ledger_of_sets(sets: Sets, entrants: Lineups, n: int) -> Ledger:
    """Count each ranking as one game for each of its `entrants`, which is won or shared by those in first place."""
    _, share_of_first = sets.winners()
    first_picks = entrants.select(sets.start[:-1])
    wins = first_picks.by_item(sets.weight * (share_of_first == 1), n)
    draws = first_picks.by_item(sets.weight * ((share_of_first > 0) & (share_of_first < 1)), n)
    games = entrants.by_item(sets.fields.spread(sets.games), n)
    return Ledger(wins, draws, (games - wins - draws).clip(min=0))


def latest_days(items: Ints, days: Floats, n: int) -> Floats:
    """Find the last of the days that go with each item."""
    latest = np.full(n, -np.inf)
    np.maximum.at(latest, items, days)
    return latest
