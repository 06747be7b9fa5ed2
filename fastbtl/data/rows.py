"""The games as given, with their columns. Merged pairs are a view of them."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar, Self, TypeVar, cast

import numpy as np

from fastbtl.compute.arrays import INDEX, NO_INDICES, Floats, Ints, Labels, Mask
from fastbtl.compute.vectors import dot
from fastbtl.data.columns import Columns
from fastbtl.data.ledger import Ledger, latest_days, ledger_of, ledger_of_sets, ledger_of_teams
from fastbtl.data.lineups import Lineups
from fastbtl.data.pairs import Pairs, merged
from fastbtl.data.sets import Sets, broken_into_pairs, cliques, pair_count
from fastbtl.errors import DataError, warn
from fastbtl.laplacian.graph.edges import Edges, add_net_flow, degrees
from fastbtl.support.text import how_many

PublicData = TypeVar("PublicData", bound="Data")


@dataclass(frozen=True, eq=False)
class Rows:
    """Checked games between different sides. A row is a game or, if there are `sets`, a choice set.

    Attributes
    ----------
    items
        The label of each item.
    games
        The results of each game. With nothing to tell the rows apart, they are already merged into pairs. For choice
        sets, these are the pairs that they break into, and there are none if the entrants are teams.
    columns
        Whatever else is known of each row, such as its date.
    names
        The names to show for the items, if their labels are ids.
    sets
        The choice sets, for choices and rankings.
    whole
        Whether every game was a win, a draw or a loss. None means that it was if the counts are whole numbers.
    unequal_weights
        Whether weights or a half-life make some games count for more than others.
    counted
        The ledger, where `games` is only a summary of the rows, or they are on a cluster.
    merged_firsts
        `firsts`, where merging has lost the order of the sides. It is None if they were not counted.
    teams
        The members of each of the `sides`, if those are teams. `games` and `sets` then name only a side's first member.
    roles
        Each item's kind, such as a driver or a car, if a team has members of different kinds.
    keywords
        Those under which the rows were read, as JSON could hold them, so that later rows can be read alike.
    """

    items: Labels
    games: Pairs
    columns: Columns = field(default_factory=Columns)
    names: Labels | None = None
    sets: Sets | None = None
    whole: bool | None = True
    unequal_weights: bool = False
    counted: Ledger | None = None
    merged_firsts: Floats | None = None
    teams: Lineups | None = None
    roles: Labels | None = None
    keywords: Mapping[str, Any] = field(default_factory=dict)

    @property
    def size(self) -> int:
        """The number of rows."""
        return len(self.games.tally if self.sets is None else self.sets.picks)

    @property
    def meetings(self) -> int:
        """How often two sides meet. In a choice set, every two do."""
        return self.size if self.sets is None else pair_count(self.sets.fields.sizes)

    @property
    def is_merged(self) -> bool:
        """Whether `games` has one row for each pair, and so has lost which side was which.

        That holds for choice sets too, although `sets` and `columns` keep their own rows.
        """
        return self.sets is not None or (self.columns.is_empty and self.teams is None)

    @property
    def choice_sets(self) -> Sets:
        """The sets of rows that are known to have them."""
        return cast(Sets, self.sets)

    @property
    def sides(self) -> Lineups:
        """All the sides, row after row: a and then b in a game, or the entrants in a choice set."""
        if self.teams is not None:
            return self.teams
        if self.sets is not None:
            return Lineups.singles(self.sets.member)
        return Lineups.singles(np.column_stack([self.games.edges.a, self.games.edges.b]).ravel())

    @property
    def first_sides(self) -> Ints:
        """The number of each row's first side, and then the number of all the sides."""
        return np.arange(0, 2 * self.size + 1, 2) if self.sets is None else self.sets.start

    @property
    def participants(self) -> Lineups:
        """The members of all the sides in each row."""
        return self.sides.united(self.first_sides)

    def opposed(self, of_sides: Ints, n: int) -> Edges:
        """Join every two sides that meet in a row. `of_sides` gives each side a vertex, from 0 to n - 1."""
        if self.sets is None:
            return Edges(of_sides[::2].astype(INDEX), of_sides[1::2].astype(INDEX), n)
        edges, _ = cliques(self.sets._replace(member=of_sides.astype(INDEX)), n)
        return edges

    def by_item(self, values: Floats) -> Floats:
        """Add up one value a row, for each item over the rows that it takes part in."""
        if self.sets is None and self.teams is None:
            return degrees(self.games.edges, values)
        return self.participants.by_item(values, len(self.items))

    @property
    def row_weights(self) -> Floats:
        """How many games each row counts for in a fit."""
        return self.weighted().wins.games if self.sets is None else self.sets.weight

    def require_single_items(self, purpose: str) -> None:
        if self.teams is not None:
            raise DataError(f"{purpose} needs games between single items, and cannot be combined with teams")

    @cached_property
    def importance(self) -> Floats | None:
        """The sampling weights, with a mean of 1 over the games, if there are any."""
        weights = self.columns.numbers.get("sampling_weights")
        if weights is None:
            return None
        relative = weights / weights.max()
        played = self.games.wins.games
        return relative * (played.sum() / dot(relative, played))

    @property
    def game_count(self) -> float:
        """The number of games, counting `weights` but not age or importance."""
        return float(self.games.wins.games.sum())

    def weighted(self, power: int = 1) -> Pairs:
        """Return the games, discounted by their age and multiplied by a power of their importance."""
        weight = self.columns.numbers.get("decay")
        if self.importance is not None:
            weight = self.importance**power if weight is None else weight * self.importance**power
        if weight is None:
            return self.games
        return self.games._replace(tally=self.games.tally * weight[:, None])

    @cached_property
    def pairs(self) -> Pairs:
        """The weighted games, summed for each distinct pair."""
        self.require_single_items("the graph of compared pairs")
        return self.games if self.is_merged else merged(self.weighted())

    @cached_property
    def ledger(self) -> Ledger:
        """Each item's wins, draws, losses and last day."""
        if self.counted is not None:
            return self.counted
        days = self.columns.numbers.get("date")
        n = len(self.items)
        if self.sets is not None:
            ledger = ledger_of_sets(self.sets, self.sides, n)
        elif self.teams is not None:
            ledger = ledger_of_teams(self.games.wins, self.teams, n)
        else:
            return ledger_of(self.games, days)
        if days is None:
            return ledger
        participants = self.participants
        return ledger._replace(last_day=latest_days(participants.member, participants.spread(days), n))

    @property
    def firsts(self) -> Floats:
        """How many more games each item has had as a than as b; 0 where that is not known."""
        if not self.is_merged:
            return count_firsts(self.games.edges, self.games.wins.of_a, self.games.wins.of_b)
        if self.merged_firsts is None:
            return np.zeros(len(self.items))
        return self.merged_firsts

    def select(self, which: Mask | Ints) -> "Rows":
        """Keep some of the rows, and all of the items."""
        teams = None if self.teams is None else self.teams.select(self._sides_in(which))
        columns = self.columns.select(which)
        if self.sets is None:
            return replace(self, games=self.games.select(which), columns=columns, teams=teams, counted=None)
        sets = self.sets.select(which)
        games = _pairs_within(sets, teams, len(self.items))
        return replace(self, games=games, sets=sets, columns=columns, teams=teams, counted=None)

    def _sides_in(self, which: Mask | Ints) -> Ints:
        start = self.first_sides
        return Lineups(start, np.arange(start[-1], dtype=INDEX)).select(which).member


def rows_of_sets(items: Labels, sets: Sets, columns: Columns, teams: Lineups | None) -> Rows:
    """Make the rows of some choice sets. `columns` has a value for each set, and `teams` a line-up for each member."""
    return Rows(items, _pairs_within(sets, teams, len(items)), columns, sets=sets, teams=teams)


def _pairs_within(sets: Sets, teams: Lineups | None, n: int) -> Pairs:
    if teams is None and len(sets.picks):
        return broken_into_pairs(sets, n)
    return Pairs(Edges(NO_INDICES, NO_INDICES, n), np.empty((0, 2)))


def count_firsts(sides: Edges, wins_a: Floats, wins_b: Floats) -> Floats:
    """Count how many more games each item has had as a than as b."""
    firsts = np.zeros(sides.n)
    if wins_b.any():  # if a always won, the rows list the winner first and say nothing of the sides
        add_net_flow(firsts, sides, drop=wins_a + wins_b)
    return firsts


def report_pairs(pairs: int, selves: int, *, of_teams: bool = False) -> None:
    """Refuse data with no pairs, and warn of the self-comparisons that were dropped."""
    if not pairs:
        raise DataError("there are no games between different items")
    if selves and of_teams:
        warn(f"dropped {how_many(selves, 'row')} with the same member twice in one game, as a self-comparison")
    elif selves:
        warn(f"dropped {how_many(selves, 'self-comparison')} (the same item on both sides)")


def all_whole(parts: Iterable[bool | None]) -> bool | None:
    """Combine the `whole` of several sets of rows."""
    answers = set(parts)
    if False in answers:
        return False
    return None if None in answers else True


class Data:
    """The base of `Comparisons` and `Choices`, which are the public wrappers of Rows."""

    _BUILDERS: ClassVar[str]
    _rows: Rows

    def __init__(self) -> None:
        raise TypeError(f"build {type(self).__name__} with {self._BUILDERS}")

    @classmethod
    def _of(cls, rows: Rows) -> Self:
        data = cls.__new__(cls)
        data._rows = rows  # noqa: SLF001
        return data

    @property
    def items(self) -> Labels:
        """The label of each item."""
        return self._rows.items


def rows_of(data: Data) -> Rows:
    """Unwrap the rows of a `Comparisons` or a `Choices`."""
    return data._rows  # noqa: SLF001


def wrapped(kind: type[PublicData], rows: Rows) -> PublicData:
    """Wrap rows as a `Comparisons` or a `Choices`."""
    return kind._of(rows)  # noqa: SLF001
