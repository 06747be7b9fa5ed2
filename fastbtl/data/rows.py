"""The games as given, with their columns. Merged pairs are a view of them."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import ClassVar, NamedTuple, Self, TypeVar

import numpy as np

from fastbtl.compute.arrays import Floats, Ints, Labels, Mask, read_only
from fastbtl.compute.vectors import dot
from fastbtl.data.coded import objects, text_labels
from fastbtl.data.columns import Columns
from fastbtl.data.labels import Index
from fastbtl.data.ledger import Ledger, ledger_of
from fastbtl.data.pairs import Pairs, merged
from fastbtl.errors import DataError, warn
from fastbtl.laplacian.graph.edges import Edges, add_net_flow
from fastbtl.support.text import how_many

PublicData = TypeVar("PublicData", bound="Data")


class Sets(NamedTuple):
    """Choice sets. Set s is member[start[s]:start[s + 1]]; its first picks[s] members were picked, in that order."""

    start: Ints
    member: Ints
    picks: Ints
    weight: Floats


@dataclass(frozen=True, eq=False)
class Rows:
    """Checked games between different items.

    Attributes
    ----------
    items
        The label of each item.
    games
        The results of each row. With no `columns` to tell the rows apart, they are already merged into pairs.
    columns
        Whatever else is known of each row, such as its date.
    names
        The names to show for the items, if their labels are ids.
    sets
        The choices that the games were broken from, if they were.
    whole
        Whether every game was a win, a draw or a loss. None means that it was if the counts are whole numbers.
    unequal_weights
        Whether weights or a half-life make some games count for more than others.
    counted
        The ledger, where `games` is only a summary of the rows, or they are on a cluster.
    merged_firsts
        `firsts`, where merging has lost the order of the sides. It is None if they were not counted.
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
        return self.games if self.columns.is_empty else merged(self.weighted())

    @cached_property
    def ledger(self) -> Ledger:
        """Each item's wins, draws, losses and last day."""
        if self.counted is not None:
            return self.counted
        return ledger_of(self.games, self.columns.numbers.get("date"))

    @property
    def firsts(self) -> Floats:
        """How many more games each item has had as a than as b; 0 where that is not known."""
        if not self.columns.is_empty:
            return count_firsts(self.games.edges, self.games.wins.of_a, self.games.wins.of_b)
        if self.merged_firsts is None:
            return np.zeros(len(self.items))
        return np.pad(self.merged_firsts, (0, len(self.items) - len(self.merged_firsts)))

    def select(self, which: Mask | Ints) -> "Rows":
        """Keep some of the games, and all of the items."""
        return replace(self, games=self.games.select(which), columns=self.columns.select(which), counted=None)


def count_firsts(sides: Edges, wins_a: Floats, wins_b: Floats) -> Floats:
    """Count how many more games each item has had as a than as b."""
    firsts = np.zeros(sides.n)
    if wins_b.any():  # if a always won, the rows list the winner first and say nothing of the sides
        add_net_flow(firsts, sides, drop=wins_a + wins_b)
    return firsts


def report_pairs(pairs: int, selves: int) -> None:
    """Refuse data with no pairs, and warn of the self-comparisons that were dropped."""
    if not pairs:
        raise DataError("there are no games between different items")
    if selves:
        warn(f"dropped {how_many(selves, 'self-comparison')} (the same item on both sides)")


def all_whole(parts: Iterable[bool | None]) -> bool | None:
    """Combine the `whole` of several sets of rows."""
    answers = set(parts)
    if False in answers:
        return False
    return None if None in answers else True


def with_items(rows: Rows, labels: Labels) -> Rows:
    """Add, after the others, those of these items that the rows lack. Where ids meet text, all become text."""
    known = rows.items
    if isinstance(known[0], str) != isinstance(labels[0], str):
        known = text_labels(known)
        labels = text_labels(labels)
    added = labels[Index(known).find(labels) < 0].tolist()
    items = objects([*known.tolist(), *added])
    edges = rows.games.edges._replace(n=len(items))
    names = None if rows.names is None else objects(list(rows.names) + [None] * len(added))
    counted = None if rows.counted is None else rows.counted.extended(len(added))
    return replace(rows, items=read_only(items), games=rows.games._replace(edges=edges), names=names, counted=counted)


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
