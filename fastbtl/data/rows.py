"""The games as given, with their columns. Merged pairs are a view of them."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import ClassVar, NamedTuple, Self, TypeVar

import numpy as np

from fastbtl.compute.arrays import INDEX, NO_VALUES, Floats, Ints, Labels, Mask, read_only
from fastbtl.compute.grouping import sum_by
from fastbtl.compute.vectors import dot
from fastbtl.data.coded import objects, plain_text
from fastbtl.data.columns import Columns, joined_columns
from fastbtl.data.labels import Index, encode, name_some
from fastbtl.data.pairs import Counts, Pairs, is_uneven, merge, merged, require_valid_counts
from fastbtl.errors import DataError, warn
from fastbtl.laplacian.graph.edges import Edges, add_net_flow, degrees
from fastbtl.support.checks import SMALLEST
from fastbtl.support.text import how_many
from fastbtl.support.wording import option

Face = TypeVar("Face", bound="Data")

_MOST_ROWS_FOR_SIDES = 250_000  # far more than a judging study has; past it, counting them would slow every fit


class Sets(NamedTuple):
    """Set s is member[start[s]:start[s + 1]]; its first picks[s] members were picked, in that order."""

    start: Ints
    member: Ints
    picks: Ints
    weight: Floats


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
        days = [each for each in (self.last_day, other.last_day) if len(each)]
        return Ledger(
            self.wins + other.wins,
            self.draws + other.draws,
            self.losses + other.losses,
            np.max(days, axis=0) if days else NO_VALUES,
        )


@dataclass(frozen=True, eq=False)
class Rows:
    """Checked games between different items. With no `columns` to tell them apart, `games` is already merged.

    `sets` are the choices that the games were broken from, if they were. `whole` says that every game was a win, a draw
    or a loss; None, that the counts must tell. `counted` is the ledger, where `games` is only a summary of the rows,
    or they are on a cluster. `merged_firsts` keeps `firsts` where merging has lost the order of the sides.
    """

    items: Labels
    games: Pairs
    columns: Columns = field(default_factory=Columns)
    names: Labels | None = None
    sets: Sets | None = None
    whole: bool | None = True
    unequal_weights: bool = False
    counted: Ledger | None = None
    merged_firsts: Floats = field(default_factory=lambda: NO_VALUES)

    @cached_property
    def importance(self) -> Floats:
        """The sampling weights, with a mean of 1 over the games."""
        if (weights := self.columns.numbers.get("sampling_weights")) is None:
            return NO_VALUES
        relative = weights / weights.max()
        return relative * (self.games.games.sum() / dot(relative, self.games.games))

    def weighted(self, power: int = 1) -> Pairs:
        """The games, discounted by their age and multiplied by a power of their importance."""
        factors = [each for each in (self.columns.numbers.get("decay", NO_VALUES), self.importance**power) if len(each)]
        return (
            self.games._replace(tally=self.games.tally * np.prod(factors, axis=0)[:, None]) if factors else self.games
        )

    @cached_property
    def pairs(self) -> Pairs:
        """The weighted games, summed for each distinct pair."""
        return merged(self.weighted()) if any(self.columns) else self.games

    @cached_property
    def ledger(self) -> Ledger:
        if self.counted is not None:
            return self.counted
        ledger = ledger_of(self.games, self.columns.numbers.get("date", NO_VALUES))
        is_empty = "date" in self.columns and not len(ledger.last_day)
        return ledger._replace(last_day=np.full(len(self.items), -np.inf)) if is_empty else ledger

    @property
    def firsts(self) -> Floats:
        """How many more games each item has had as a than as b; 0 where that is not known."""
        if any(self.columns):
            return _firsts(self.games.edges, self.games.wins_a, self.games.wins_b)
        return np.pad(self.merged_firsts, (0, len(self.items) - len(self.merged_firsts)))

    def select(self, which: Mask | Ints) -> "Rows":
        """Some of the games, among all of the items."""
        chosen, columns = self.games.select(which), self.columns.select(which)
        return replace(self, games=chosen, columns=columns, counted=None)


def _firsts(sides: Edges, wins_a: Floats, wins_b: Floats) -> Floats:
    firsts = np.zeros(sides.n)
    if wins_b.any():  # if a always won, the rows list the winner first and say nothing of the sides
        add_net_flow(firsts, sides, drop=wins_a + wins_b)
    return firsts


def ledger_of(games: Pairs, days: Floats) -> Ledger:
    """A share of a win counts as the most draws that could make it, and a win or a loss for the rest."""
    (a, b, n), draws = games.edges, np.minimum(4 * games.draw_mass, 2 * np.minimum(games.wins_a, games.wins_b))
    won, lost = games.wins_a - draws / 2, games.wins_b - draws / 2
    totals = [
        np.bincount(a, one, n) + np.bincount(b, other, n) for one, other in ((won, lost), (draws, draws), (lost, won))
    ]
    last = np.full(n if len(days) else 0, -np.inf)
    for side in (a, b) if len(days) else ():
        np.maximum.at(last, side, days)
    return Ledger(totals[0].astype(float), totals[1].astype(float), totals[2].astype(float), last)


def report_pairs(pairs: int, selves: int) -> None:
    if not pairs:
        raise DataError("there are no games between different items")
    if selves:
        warn(f"dropped {how_many(selves, 'self-comparison')} (the same item on both sides)")


def assemble(items: Labels, sides: Edges, counts: Counts, columns: Columns | None = None) -> Rows:
    """Check the counts, and drop rows that are no games."""
    if not counts.draw_mass.any():
        counts = counts._replace(draw_mass=NO_VALUES)
    if columns is None or not any(columns):
        pairs, selves = merge(sides, Counts(*map(read_only, counts)))
        report_pairs(len(pairs.tally), selves)
        firsts = _firsts(sides, counts.wins_a, counts.wins_b) if len(sides.a) <= _MOST_ROWS_FOR_SIDES else NO_VALUES
        return Rows(read_only(items), pairs, merged_firsts=firsts)
    if not len(counts.wins_a):
        counts = Counts(np.ones(len(sides.a)), np.zeros(len(sides.a)), NO_VALUES)
    require_valid_counts(counts)
    games = Pairs(sides, np.column_stack([column for column in counts if len(column)]))
    kept = (games.games > 0) & (columns.numbers.get("sampling_weights", np.ones(1)) > 0)
    selves = int(np.count_nonzero(kept & (sides.a == sides.b)))
    kept &= sides.a != sides.b
    if "decay" in columns:
        kept = _without_forgotten(items, games, columns.numbers["decay"], kept)
    report_pairs(int(np.count_nonzero(kept)), selves)
    rows = Rows(read_only(items), games, columns)
    rows = rows if kept.all() else rows.select(np.flatnonzero(kept))
    if len(rows.importance) and rows.weighted(2).games.min() < SMALLEST:
        raise DataError(f"{option('sampling_weights')} span so much that a square is past the limit of {SMALLEST:g}")
    return rows


def _without_forgotten(items: Labels, games: Pairs, decay: Floats, kept: Mask) -> Mask:
    remembered = kept & (games.games * decay >= SMALLEST)
    if dropped := np.count_nonzero(kept & ~remembered):
        before, after = (degrees(games.edges, each.astype(float)) > 0 for each in (kept, remembered))
        warn_of_forgotten(int(dropped), items, before & ~after)
    return remembered


def warn_of_forgotten(rows: int, items: Labels, left_out: Mask) -> None:
    lost = f"; that leaves no games for {name_some(items, np.flatnonzero(left_out))}" * bool(left_out.any())
    warn(f"dropped {how_many(rows, 'row')} too old for {option('half_life')} to give a weight above {SMALLEST:g}{lost}")


def pooled(first: Rows, second: Rows) -> Rows:
    kinds = [[sorted(part.keys() - {"decay", "half_life"}) for part in rows.columns] for rows in (first, second)]
    for kind, one, other in zip(("covariates", "columns", "columns"), *kinds, strict=True):
        if one != other:
            raise DataError(f"cannot pool {kind} {one} with {other}")
    codes: list[Ints]
    if np.array_equal(first.items, second.items):
        items, codes = first.items, [np.arange(len(first.items), dtype=INDEX)] * 2
    else:
        items, codes = encode({"the first": first.items, "the second": second.items})
    parts = first.games, second.games
    a, b = (np.concatenate([new[part.edges[end]] for new, part in zip(codes, parts, strict=True)]) for end in (0, 1))
    counts = Counts(*(np.concatenate([getattr(part, name) for part in parts]) for name in Counts._fields))
    columns = joined_columns([first.columns, second.columns], [len(part.tally) for part in parts])
    names = None
    for rows, new in zip((first, second), codes, strict=True):
        if rows.names is not None:
            names = np.full(len(items), None, object) if names is None else names
            names[new] = np.where(np.equal(rows.names, None), names[new], rows.names)  # type: ignore[call-overload]
    rows = assemble(items, Edges(a, b, len(items)), counts, columns)
    decay = columns.numbers.get("decay", NO_VALUES)
    return replace(
        rows,
        names=names,
        whole=all_whole([first.whole, second.whole]),
        unequal_weights=first.unequal_weights or second.unequal_weights or is_uneven(decay),
        merged_firsts=sum_by(np.concatenate(codes), np.r_[first.firsts, second.firsts], len(items)),
    )


def all_whole(parts: Iterable[bool | None]) -> bool | None:
    answers = set(parts)
    return False if False in answers else None if None in answers else True


class Data:
    """What `Comparisons` and `Choices` share: they are the public faces of Rows."""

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
        return self._rows.items


def rows_of(data: Data) -> Rows:
    return data._rows  # noqa: SLF001


def face_of(kind: type[Face], rows: Rows) -> Face:
    return kind._of(rows)  # noqa: SLF001


def with_items(rows: Rows, labels: Labels) -> Rows:
    """With any of these items that it lacks added at the end."""
    if isinstance(rows.items[0], str) != isinstance(labels[0], str):
        rows, labels = (
            replace(rows, items=objects(list(map(plain_text, rows.items.tolist())))),
            objects(list(map(plain_text, labels.tolist()))),
        )
    new = labels[Index(rows.items).find(labels) < 0].tolist()
    items = objects([*rows.items.tolist(), *new])
    games = rows.games._replace(edges=rows.games.edges._replace(n=len(items)))
    names = None if rows.names is None else objects([*rows.names, *[None] * len(new)])
    counted = rows.counted and Ledger(*(np.pad(each, (0, len(new) * bool(len(each)))) for each in rows.counted))
    return replace(rows, items=read_only(items), games=games, names=names, counted=counted)
