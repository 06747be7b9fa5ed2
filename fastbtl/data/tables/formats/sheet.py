"""What every format gives, and the way from there to games."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from fastbtl.compute.arrays import Ints, Mask
from fastbtl.data.labels import factor, length, plain_text
from fastbtl.data.tables import cells
from fastbtl.data.tables.games import Finishers, Games, read_table, wanted_rows
from fastbtl.data.tables.hints import few, hint
from fastbtl.data.tables.layouts import Unrecognised, order_of, resolve
from fastbtl.data.tables.request import Layout
from fastbtl.data.tables.results import Table
from fastbtl.errors import DataError, RowError, renumbered
from fastbtl.wording import option

HEADER_SEARCH = 50  # rows
_SAMPLE_ROWS = 200


class Loaded(NamedTuple):
    """Some columns, which rows are `blank` throughout, and how to name where a row is."""

    columns: list[pl.Series]
    place: Callable[[int], str] | None = None
    blank: Mask | None = None


class Sheet(NamedTuple):
    """A table whose columns are loaded on request, by position. One from a file `is_typed` by people."""

    names: list[str]
    load: Callable[[list[int]], Loaded]
    is_typed: bool = True
    commas_likely: bool = False


def numbered(width: int) -> list[str]:
    return [str(number) for number in range(1, width + 1)]


def find_header(candidates: Iterable[Sequence[str]], request: Layout) -> int:
    """The first candidate that fits the request. Failing that, the first that is about as full as any."""
    widths = []
    for position, names in enumerate(candidates):
        try:
            resolve(names, request)
        except Unrecognised:
            widths.append(sum(map(bool, names)))
        else:
            return position
    if not any(widths):
        raise DataError("there is no data")
    return next(position for position, width in enumerate(widths) if width >= max(max(widths) - 1, min(max(widths), 2)))


def layout_of(sheet: Sheet, request: Layout, path: str = "") -> Layout:
    try:
        return resolve(sheet.names, request)
    except Unrecognised as error:
        raise DataError(f"{error}{hint(_sample(sheet), request, path)}") from None


def _sample(sheet: Sheet) -> dict[str, list[str]]:
    try:
        loaded = sheet.load(list(range(len(sheet.names)))[:100])
    except DataError:
        return {}
    tops = {name: series.head(_SAMPLE_ROWS) for name, series in zip(sheet.names, loaded.columns, strict=False)}
    return {name: cells.as_text(top).str.strip_chars().to_list() for name, top in tops.items() if cells.is_flat(top)}


def read_sheet(sheet: Sheet, request: Layout, path: str = "") -> Games | Finishers:
    return read_rows(sheet, layout_of(sheet, request, path))[0]


def read_rows(sheet: Sheet, layout: Layout) -> tuple[Games | Finishers, Ints]:
    """The games, and the rows that were read: not blank ones, nor the repeated headers that joining files leaves."""
    series, place, blank = sheet.load([sheet.names.index(name) for name in layout.names])
    columns = {name: each.alias(name) for name, each in zip(layout.names, series, strict=True)}
    table = Table(columns, layout, sheet.is_typed, sheet.commas_likely)
    wanted = wanted_rows(table)
    if layout.where and table.size and not wanted.any():
        held = "; ".join(
            f"{name!r} holds {few(list(map(plain_text, table.distinct(name).values)), 8)}" for name, _ in layout.where
        )
        unmatched: tuple[str, ...] = (f"no row passes {option('where')}: {held}",)
    else:
        unmatched = ()
    if blank is not None:
        wanted &= ~blank
    if sheet.is_typed and layout.header:
        wanted &= ~_repeats_header(list(columns.values())[:2])
    kept = np.flatnonzero(wanted)
    try:
        with renumbered(kept):
            found = read_table(table if len(kept) == table.size else table.rows(kept))
    except RowError as error:
        if place is None:
            raise
        raise DataError(f"{place(error.row)}: {error.cause}") from None
    if isinstance(found, Games) and "a" in layout.guessed and len(sheet.names) > len(layout.parts) + 1:
        _refuse_flags(found, sheet)
    return found._replace(notes=found.notes + unmatched), kept


def _repeats_header(first_two: list[pl.Series]) -> Mask:
    if (
        any(each.dtype != pl.String for each in first_two)
        or not first_two[0].str.contains(first_two[0].name, literal=True).any()
    ):
        return np.zeros(len(first_two[0]), bool)
    return np.logical_and.reduce([each.str.strip_chars().eq_missing(each.name).to_numpy() for each in first_two])


def _refuse_flags(games: Games, sheet: Sheet) -> None:
    """Columns called home and away may only say which side a row is about."""
    if order_of(games.layout)[0] != "home first" or not length(games.a):
        return
    values = [factor(side).values for side in (games.a, games.b)]
    if all(len(each) <= 2 and set(map(cells.word, each)) <= {*cells.YES, *cells.NO} for each in values):
        others = {name: held for name, held in _sample(sheet).items() if name not in (games.layout.a, games.layout.b)}
        raise DataError(
            f"{games.layout.a!r} and {games.layout.b!r} hold flags, not items; name the items' "
            f"columns{hint(others, Layout(), 'FILE')}"
        )
