"""Join the checked rows of several tables into Rows."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

import numpy as np
import polars as pl

from fastbtl.compute.arrays import NO_VALUES, Floats, Ints, Labels, read_only
from fastbtl.compute.threads import using_threads
from fastbtl.data.assembly import assemble
from fastbtl.data.coded import objects, text_labels
from fastbtl.data.columns import CATEGORIES, Columns, category
from fastbtl.data.labels import encode
from fastbtl.data.lineups import Lineups
from fastbtl.data.pairs import Counts, Pairs, is_uneven
from fastbtl.data.rankings import ranked_rows
from fastbtl.data.rows import Rows, all_whole, rows_of_sets
from fastbtl.data.series import as_text, distinct
from fastbtl.data.sets import Sets
from fastbtl.errors import DataError, warn
from fastbtl.laplacian.graph.edges import Edges
from fastbtl.reading.request import Request
from fastbtl.reading.rows.checked import CheckedTable, report
from fastbtl.reading.rows.lookalikes import warn_of_lineups, warn_of_lookalikes
from fastbtl.support.text import few


class Games(NamedTuple):
    """Games between numbered items, before they are merged. The counts include the weights."""

    items: Labels
    sides: Edges
    counts: Counts
    weights: Floats
    columns: Columns
    teams: Lineups | None


def rows_in(tables: Sequence[CheckedTable], request: Request, *, keep_rows: bool = False) -> Rows:
    """Join tables that were read under a user's request, and issue their warnings.

    With `keep_rows`, games are never merged into pairs, and each keeps its number among the rows of all the tables.
    """
    if len({"event" in table.frame for table in tables}) > 1:
        raise DataError("rankings and games between two items cannot be read together")
    notes = chain.from_iterable(table.notes for table in tables)
    report(notes, sum(table.skipped for table in tables), max(table.remedy_for_skipped for table in tables))
    if not any(len(table.frame) for table in tables):
        raise DataError("there are no games")
    frame = _joined(tables, keep_rows=keep_rows)
    with using_threads():
        rows = _ranked(frame, tables[0].request) if "event" in frame else _paired(frame, tables, keep_rows)
    warn_of_lookalikes(rows.items, rows.columns.categories)
    keywords = _with_found_neutral(request, tables).as_keywords()
    if rows.teams is None:
        warn_of_lineups(rows.items)
        return replace(rows, keywords=keywords)
    names = _by_label([table.names for table in tables], rows.items)
    return replace(rows, names=names, roles=_roles(tables, rows.items), keywords=keywords)


def _with_found_neutral(request: Request, tables: Sequence[CheckedTable]) -> Request:
    """Name the column that was found for neutral ground, so that a later table cannot lack it unnoticed."""
    found = [table.request.neutral for table in tables if len(table.frame)]
    if None not in found:
        return request._replace(neutral=found[-1])
    if any(found):
        warn("only some of the tables have a column for neutral ground, so no game in the others counts as neutral")
    return request


def _joined(tables: Sequence[CheckedTable], *, keep_rows: bool) -> pl.DataFrame:
    """Put the frames one after another. Beside teams, a single item becomes a team of one."""
    has_teams = any(pl.List in table.frame.dtypes for table in tables)
    frames = []
    rows_before = 0
    for number, table in enumerate(tables):
        frame = table.frame
        if has_teams:
            sides = [side for side in ("a", "b", "entrant") if side in frame and frame[side].dtype != pl.List]
            frame = frame.with_columns(pl.concat_list(side) for side in sides)
        if "event" in frame:
            frame = frame.with_columns(table=number)
        if "row" in frame:
            frame = frame.with_columns(pl.col("row").cast(float) + rows_before) if keep_rows else frame.drop("row")
        rows_before += table.length
        frames.append(frame)
    return pl.concat([frame for frame in frames if len(frame)], how="diagonal_relaxed")


def _paired(frame: pl.DataFrame, tables: Sequence[CheckedTable], keep_rows: bool) -> Rows:
    tables = [table for table in tables if len(table.frame)]
    items, sides, counts, weights, columns, teams = games_in(frame, tables[0].request)
    if keep_rows:
        columns = columns.numbered(len(frame))
    return replace(
        assemble(items, sides, counts, columns, teams),
        whole=all_whole(table.whole for table in tables),
        unequal_weights=is_uneven(weights) or columns.decays_unevenly,
        names=_names(frame, sides) if "name_a" in frame and teams is None else None,
    )


def games_in(frame: pl.DataFrame, request: Request, latest: float = -np.inf) -> Games:
    """Number the items of a checked frame. Any decay is up to its last day, or to `latest` if that is later."""
    teams = None
    if frame["a"].dtype == pl.List:
        items, (of_a, of_b) = _encoded_teams(frame["a"], frame["b"])
        teams = of_a.alternating_with(of_b)
        sides = teams.facing(len(items))
    else:
        items, (a, b) = _encoded(frame["a"], frame["b"])
        sides = Edges(a, b, len(items))
    counts = Counts(_numbers(frame, "wins_a", 1), _numbers(frame, "wins_b", 0), _numbers(frame, "draw_mass", 0))
    weights = _numbers(frame, "weights", 1)
    return Games(items, sides, counts.times(weights), weights, _columns(frame, request).decayed(latest), teams)


def _columns(frame: pl.DataFrame, request: Request) -> Columns:
    names = [*request.covariates, "home"] if request.home_advantage else request.covariates
    covariates = {name: _numbers(frame, f"covariate {at}") for at, name in enumerate(names)}
    numbers = {name: _numbers(frame, name) for name in ("date", "sampling_weights", "row") if name in frame}
    if "margin" in frame and not frame["margin"].has_nulls():
        numbers["margin"] = _numbers(frame, "margin")
    if request.half_life is not None:
        numbers["half_life"] = np.full(len(frame), float(request.half_life))
    categories = {role: category(distinct(frame[role]), role) for role in CATEGORIES if role in frame}
    return Columns(covariates, numbers, categories)


def _numbers(frame: pl.DataFrame, name: str, default: float = 0) -> Floats:
    """Give a column, with the default in the rows of tables that lack it. If all do, there are no values."""
    return frame[name].fill_null(default).to_numpy(writable=True) if name in frame else NO_VALUES


def _encoded(*columns: pl.Series) -> tuple[Labels, list[Ints]]:
    """Number the labels. Where integers meet text, as when CSV joins Parquet, all become text."""
    if all(column.dtype.is_integer() and column.dtype != pl.Int128 for column in columns):
        return encode({column.name: column.to_numpy() for column in columns})
    labels = pl.concat(map(as_text, columns))
    items, (codes,) = encode({"the labels": distinct(labels)})
    return items, np.split(codes, np.cumsum([len(column) for column in columns])[:-1])


def _encoded_teams(*columns: pl.Series) -> tuple[Labels, list[Lineups]]:
    items, members = _encoded(*(column.explode() for column in columns))
    sizes = (column.list.len().to_numpy() for column in columns)
    return items, [Lineups.of_sizes(*lists) for lists in zip(sizes, members, strict=True)]


def _names(frame: pl.DataFrame, sides: Edges) -> Labels:
    """Take each item's name from the last row that gives one."""
    names = np.full(sides.n, None, object)
    named_in = np.full(sides.n, -1)
    for column, items in ((frame["name_a"], sides.a), (frame["name_b"], sides.b)):
        rows = column.is_not_null().arg_true().to_numpy().astype(np.int64)
        last_row = np.full(sides.n, -1)
        np.maximum.at(last_row, items[rows], rows)
        is_later = last_row > named_in
        names[is_later] = column.gather(last_row[is_later]).to_list()
        named_in[is_later] = last_row[is_later]
    return read_only(names)


def _roles(tables: Sequence[CheckedTable], items: Labels) -> Labels | None:
    """Give each item's role. As within one table, there are none if a label stands in two kinds of column."""
    given = [table.roles for table in tables if table.roles is not None]
    if len(given) > 1:
        labels = pl.concat(given).unique(maintain_order=True)["label"]
        if len(shared := labels.filter(labels.is_duplicated())):
            warn(f"the tables have {few(shared)} in different columns; each label is taken for one item, with no role")
            return None
    return _by_label(given, items)


def _by_label(parts: Sequence[pl.DataFrame | None], items: Labels) -> Labels | None:
    """Take each item's name, or its role, from the last row that gives one."""
    given = [part for part in parts if part is not None]
    if not given:
        return None
    latest = dict(pl.concat(given).unique("label", keep="last").iter_rows())
    return read_only(objects([latest.get(label) for label in text_labels(items)]))


def _events(frame: pl.DataFrame) -> tuple[Labels, Ints | Lineups, pl.DataFrame]:
    """Number the entrants in a frame that is sorted by event. Also give each event's first row, and its `size`."""
    entrants: Ints | Lineups
    if frame["entrant"].dtype == pl.List:
        items, (entrants,) = _encoded_teams(frame["entrant"])
    else:
        items, (entrants,) = _encoded(frame["entrant"])
    first_row = [pl.col("row").min()] if "row" in frame else []
    events = frame.drop("entrant").group_by("table", "event", maintain_order=True)
    return items, entrants, events.agg(pl.exclude("row").first(), *first_row, size=pl.len().cast(pl.Int64))


def _ranked(frame: pl.DataFrame, request: Request) -> Rows:
    frame = frame.sort("table", "event", "position", maintain_order=True)
    items, entrants, events = _events(frame)
    weights = _numbers(events, "weights", 1) if "weights" in events else np.ones(len(events))
    sizes = events["size"].to_numpy()
    return ranked_rows(items, sizes, entrants, frame["position"].to_numpy(), weights, _columns(events, request))


def unplayed_rows(table: CheckedTable) -> tuple[Rows, Ints]:
    """Make rows of fixtures, which have no results. Also give each side's row in the table's frame."""
    frame = table.frame.drop("row").with_row_index("place")
    if "event" not in frame:
        items, sides, _, _, columns, teams = games_in(frame, table.request)
        games = Pairs(sides, np.zeros((len(frame), 2)))
        return Rows(items, games, columns, teams=teams), np.arange(len(frame)).repeat(2)
    frame = frame.with_columns(table=0).sort("event", maintain_order=True)
    items, entrants, events = _events(frame)
    teams = entrants if isinstance(entrants, Lineups) else None
    fields = Lineups.of_sizes(events["size"].to_numpy(), entrants.leads if isinstance(entrants, Lineups) else entrants)
    no_picks = np.zeros(len(fields), np.int64)
    sets = Sets(fields.start, fields.member, no_picks, np.ones(len(fields)), np.arange(len(fields)))
    return rows_of_sets(items, sets, _columns(events, table.request), teams), frame["place"].to_numpy()
