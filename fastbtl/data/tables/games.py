"""The one column logic: from a table whose layout is known to rows of games, or to finishing orders."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import polars as pl

from fastbtl.checks import MAX_EDGES, require_within
from fastbtl.compute.arrays import NO_VALUES, Floats, Ints, Mask
from fastbtl.data.choices import require_once_each
from fastbtl.data.columns import CATEGORIES, Columns, category
from fastbtl.data.labels import Coded, Column, checked_labels, encode, joined_labels, objects, some_rows
from fastbtl.data.numbers import covariate_column
from fastbtl.data.pairs import Counts
from fastbtl.data.tables import cells
from fastbtl.data.tables.counts import with_counts
from fastbtl.data.tables.dates import days
from fastbtl.data.tables.layouts import order_of
from fastbtl.data.tables.request import Layout, key
from fastbtl.data.tables.results import Table, drawn, pending, results
from fastbtl.data.tables.suspects import suspicions
from fastbtl.errors import DataError, RowError, renumbered
from fastbtl.wording import offering, option


class Games(NamedTuple):
    """The rows that have a result, before weighting. Empty counts are one win for a; empty weights are 1.

    `notes` are warnings, kept for whoever pools the tables.
    """

    a: Column
    b: Column
    counts: Counts
    layout: Layout
    weights: Floats = NO_VALUES
    whole: bool | None = None
    columns: Columns = Columns()
    names: tuple[pl.Series, ...] = ()
    skipped: int = 0
    notes: tuple[str, ...] = ()


class Finishers(NamedTuple):
    """One row for each entrant of each event. Events are numbered from 0, and each has a weight."""

    event: Ints
    entrant: Column
    position: Floats
    weights: Floats
    layout: Layout
    skipped: int = 0
    notes: tuple[str, ...] = ()


def wanted_rows(table: Table) -> Mask:
    wanted = np.ones(table.size, bool)
    for name, values in table.layout.where:
        words = set(map(cells.word, values))
        for same in (cells.YES, cells.NO):
            words |= set(same) if words & set(same) else set()
        column = table.distinct(name)
        wanted &= cells.by_value(column, lambda value, words=words: cells.word(value) in words, bool)  # type: ignore[misc]
    return wanted


def read_table(table: Table) -> Games | Finishers:
    require_within(MAX_EDGES, table.size, "rows")
    if table.layout.event is not None:
        return _finishers(table)
    table = _without_wrong_guesses(table)
    layout = table.layout
    a, b = table.labels(layout.a), table.labels(layout.b)
    waiting = np.zeros(table.size, bool) if layout.is_fixtures else pending(table, a, b)
    if not waiting.any():
        return _played(table, a, b)
    kept = np.flatnonzero(~waiting)
    with renumbered(kept):
        return _played(table.rows(kept), some_rows(a, kept), some_rows(b, kept))._replace(skipped=int(waiting.sum()))


def _without_wrong_guesses(table: Table) -> Table:
    """A column that was only guessed to be a flag, and is none, is watched instead."""
    layout = table.layout
    for part, read in (("draw", drawn), ("neutral", _neutral)):
        if part in layout.guessed:
            try:
                read(table)
            except DataError:
                layout = layout._replace(watched=(*layout.watched, getattr(layout, part)), **{part: None})  # type: ignore[arg-type]
    return table._replace(layout=layout)


def _checked(column: Column, name: str | None) -> Column:
    return column._replace(values=objects(checked_labels(column, str(name)))) if isinstance(column, Coded) else column


def _played(table: Table, a: Column, b: Column) -> Games:
    table = with_counts(table)
    layout = table.layout
    a, b = _checked(a, layout.a), _checked(b, layout.b)
    covariates = {name: _covariate(table, name) for name in layout.covariates}
    if layout.home_advantage:
        home = (
            np.full(table.size, -1.0 if order_of(layout)[1] else 1.0)
            if layout.home is None
            else _covariate(table, layout.home)
        )
        covariates["home"] = home * ~_neutral(table)
    numbers = {} if layout.sampling_weights is None else {"sampling_weights": table.counts(layout.sampling_weights)}
    if layout.date is not None:
        with offering("date_format"):
            numbers["date"] = days(table.series(layout.date), layout.date_format)
    categories = {part: category(table.distinct(name), part) for part in CATEGORIES if (name := getattr(layout, part))}
    weights = NO_VALUES if layout.weights is None else table.counts(layout.weights)
    names = tuple(
        table.series(name) for name in (layout.name_a, layout.name_b) if name and cells.is_flat(table.series(name))
    )
    counts, whole = results(table, a, b)
    notes = () if layout.is_fixtures else tuple(_notes(table, a, b, counts))
    return Games(a, b, counts, layout, weights, whole, Columns(covariates, numbers, categories), names, 0, notes)


def _notes(table: Table, a: Column, b: Column, counts: Counts) -> Iterator[str]:
    layout, order = table.layout, order_of(table.layout)[0]
    yield from suspicions(table.columns, layout, order)
    if not layout.has_result and order not in (None, "winner first") and (key(layout.a), key(layout.b)) != ("a", "b"):
        yield f"no result column was named or found, so {layout.a!r} is taken to have won every game"
    if key(layout.b).startswith("opp") and len(counts.wins_a) and _is_mirrored(a, b, counts):
        yield f"every game seems to have a row for each side, and so counts twice; keep one with {option('where')}"


def _is_mirrored(a: Column, b: Column, counts: Counts) -> bool:
    first, second = encode(dict(zip("ab", joined_labels([a], [b]), strict=True)))[1]
    rows, mirror = np.array([first, second, counts.wins_a]), np.array([second, first, counts.wins_b])
    return np.array_equal(rows[:, np.lexsort(rows)], mirror[:, np.lexsort(mirror)])


def _neutral(table: Table) -> Mask:
    name = table.layout.neutral
    return np.zeros(table.size, bool) if name is None else cells.flags(table.series(name), "x", "neutral")


def _covariate(table: Table, name: str) -> Floats:
    try:
        values = table.numbers(name)
    except RowError as error:
        raise RowError(error.row, f"{error.cause}; covariates are numbers, each in a's favour") from None
    return covariate_column(values, name, table.size)


def _finishers(table: Table) -> Finishers:
    layout = table.layout
    position = table.numbers(layout.position)
    kept = np.flatnonzero(~np.isnan(position))
    with renumbered(kept):
        placed = table.rows(kept)
        events, entrant = (
            category(placed.distinct(layout.event), "event"),
            _checked(placed.labels(layout.entrant), layout.entrant),
        )
        require_once_each(events.codes, *encode({"entrant": entrant}))
        by_row, weights = (
            np.ones(len(kept)) if layout.weights is None else placed.counts(layout.weights),
            np.ones(len(events.values)),
        )
        weights[events.codes] = by_row
        if (differs := weights[events.codes] != by_row).any():
            raise RowError(int(differs.argmax()), f"{layout.weights} differs within one event")
    return Finishers(events.codes, entrant, position[kept], weights, layout, table.size - len(kept))
