"""Join the checked rows of several tables into Rows."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

import numpy as np
import polars as pl

from fastbtl.compute.arrays import NO_VALUES, Floats, Ints, Labels, read_only
from fastbtl.compute.threads import using_threads
from fastbtl.data.assembly import assemble
from fastbtl.data.columns import CATEGORIES, Columns, category
from fastbtl.data.labels import encode
from fastbtl.data.pairs import Counts, is_uneven
from fastbtl.data.rows import Rows, all_whole
from fastbtl.data.series import as_text, distinct
from fastbtl.data.sets import ranked_rows
from fastbtl.errors import DataError, warn
from fastbtl.laplacian.graph.edges import Edges
from fastbtl.reading.request import Request
from fastbtl.reading.rows.lookalikes import warn_of_lookalikes
from fastbtl.support.text import how_many


class CheckedTable(NamedTuple):
    """The checked rows of one table, in a frame whose columns are named after their roles.

    Games have `a` and `b` and, unless a always won, the fields of `Counts`. A column `covariate 0` holds the first
    covariate. Finishers have `event`, numbered from 0, `entrant` and `position`.
    """

    frame: pl.DataFrame
    request: Request
    whole: bool | None = None  # as in Rows
    skipped: int = 0
    notes: tuple[str, ...] = ()  # warnings


class Games(NamedTuple):
    """Games between numbered items, before they are merged. The counts include the weights."""

    items: Labels
    sides: Edges
    counts: Counts
    weights: Floats
    columns: Columns


def rows_in(tables: Sequence[CheckedTable], *, keep_rows: bool = False) -> Rows:
    """Join tables, and issue their warnings. With `keep_rows`, games are never merged into pairs."""
    if len({"event" in table.frame for table in tables}) > 1:
        raise DataError("rankings and games between two items cannot be read together")
    report(chain.from_iterable(table.notes for table in tables), sum(table.skipped for table in tables))
    tables = [table for table in tables if len(table.frame)]
    if not tables:
        raise DataError("there are no games")
    with using_threads():
        rows = _ranked(tables) if "event" in tables[0].frame else _paired(tables, keep_rows)
    warn_of_lookalikes(rows.items)
    return rows


def _paired(tables: Sequence[CheckedTable], keep_rows: bool) -> Rows:
    frame = pl.concat([table.frame for table in tables], how="diagonal_relaxed")
    items, sides, counts, weights, columns = games_in(frame, tables[0].request)
    if keep_rows:
        columns = columns.numbered(len(frame))
    return replace(
        assemble(items, sides, counts, columns),
        whole=all_whole(table.whole for table in tables),
        unequal_weights=is_uneven(weights) or columns.decays_unevenly,
        names=_names(frame, sides) if "name_a" in frame else None,
    )


def games_in(frame: pl.DataFrame, request: Request, latest: float = -np.inf) -> Games:
    """Number the items of a checked frame. Any decay is up to its last day, or to `latest` if that is later."""
    items, (a, b) = _encoded(frame["a"], frame["b"])
    counts = Counts(_numbers(frame, "wins_a", 1), _numbers(frame, "wins_b", 0), _numbers(frame, "draw_mass", 0))
    weights = _numbers(frame, "weights", 1)
    names = [*request.covariates, "home"] if request.home_advantage else request.covariates
    covariates = {name: _numbers(frame, f"covariate {at}") for at, name in enumerate(names)}
    numbers = {name: _numbers(frame, name) for name in ("date", "sampling_weights") if name in frame}
    if request.half_life is not None:
        numbers["half_life"] = np.full(len(frame), float(request.half_life))
    categories = {role: category(distinct(frame[role]), role) for role in CATEGORIES if role in frame}
    columns = Columns(covariates, numbers, categories).decayed(latest)
    return Games(items, Edges(a, b, len(items)), counts.times(weights), weights, columns)


def _numbers(frame: pl.DataFrame, name: str, default: float = 0) -> Floats:
    """Give a column, with the default in the rows of tables that lack it. If all do, there are no values."""
    return frame[name].fill_null(default).to_numpy(writable=True) if name in frame else NO_VALUES


def _encoded(*columns: pl.Series) -> tuple[Labels, list[Ints]]:
    """Number the labels. Where integers meet text, as when CSV joins Parquet, all become text."""
    if all(column.dtype.is_integer() and column.dtype != pl.Int128 for column in columns):
        return encode({column.name: column.to_numpy() for column in columns})
    labels = pl.concat(map(as_text, columns))
    items, (codes,) = encode({"the labels": distinct(labels)})
    return items, np.split(codes, len(columns))


def _names(frame: pl.DataFrame, sides: Edges) -> Labels:
    """Take each item's name from the last row that gives one."""
    mentions = frame.select(name=pl.concat_list("name_a", "name_b")).explode("name")
    mentions = mentions.with_columns(item=np.column_stack([sides.a, sides.b]).ravel())
    last = mentions.drop_nulls().unique("item", keep="last")
    names = np.full(sides.n, None, object)
    names[last["item"]] = last["name"].to_list()
    return read_only(names)


def _ranked(tables: Sequence[CheckedTable]) -> Rows:
    frames = [table.frame.with_columns(table=at) for at, table in enumerate(tables)]
    frame = pl.concat(frames, how="diagonal_relaxed").sort("table", "event", "position", maintain_order=True)
    events = frame.select(pl.struct("table", "event").rle_id())
    _, starts, sizes = np.unique(events, return_index=True, return_counts=True)
    items, (member,) = _encoded(frame["entrant"])
    weights = _numbers(frame, "weights", 1)[starts] if "weights" in frame else np.ones(len(sizes))
    return ranked_rows(items, sizes, member, frame["position"].to_numpy(), weights)


def report(notes: Iterable[str], skipped: int) -> None:
    """Issue each distinct warning once, and say how many rows were skipped."""
    for note in dict.fromkeys(notes):
        warn(note)
    if skipped:
        warn(f"skipped {how_many(skipped, 'row')} with no result yet, or with a blank side")
