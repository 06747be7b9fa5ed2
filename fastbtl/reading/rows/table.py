"""Load the columns that have a role, and read them as games, finishers, choices or a table of wins."""

import numpy as np
import polars as pl

from fastbtl.compute.arrays import Ints, Mask
from fastbtl.errors import RowError
from fastbtl.reading.formats.table import Loaded, Table
from fastbtl.reading.request import Request
from fastbtl.reading.roles.header import Header, key
from fastbtl.reading.roles.matching import completed
from fastbtl.reading.rows.cells import NO, YES, Cells, derived, word
from fastbtl.reading.rows.checked import CheckedTable
from fastbtl.reading.rows.columns import as_scores, holds_lists_of_labels, part_of, parts_in, tidied, tidied_lists
from fastbtl.reading.rows.doubts import suspected
from fastbtl.reading.rows.games import read_games
from fastbtl.reading.rows.matrices import read_matrix
from fastbtl.reading.rows.numbers import BLANKS
from fastbtl.reading.rows.rankings import read_choices, read_finishers
from fastbtl.support.checks import MAX_EDGES, require_within
from fastbtl.support.text import few
from fastbtl.support.wording import option

# The role that marks each shape of table, and its reader.
_READERS = {"a": read_games, "event": read_finishers, "chosen": read_choices}


def read_table(table: Table, request: Request) -> CheckedTable:
    """Find the roles of a table's columns, and read and check its rows."""
    if request.matrix:
        checked = read_matrix(table, request)
    else:
        checked, _ = read_rows(table, completed(request, table))
    return checked._replace(notes=(*table.notes, *checked.notes))


def read_rows(table: Table, request: Request) -> tuple[CheckedTable, Ints]:
    """Read a table under a request that is complete. Tell too which rows were neither filler nor filtered out."""
    cells, loaded = _load(table, request)
    require_within(MAX_EDGES, len(cells.frame), "rows")
    is_kept = np.ones(len(cells.frame), bool) if loaded.is_filler is None else ~loaded.is_filler
    notes = []
    for name, wanted in request.where:
        is_kept &= _holds_any(cells, name, wanted)
        if len(is_kept) and not is_kept.any():
            notes.append(f"no row passes {option('where')}: {name!r} holds {few(cells.series(name), 8)}")
    read = next(reader for role, reader in _READERS.items() if role in request.roles)
    try:
        with cells.only(is_kept) as kept:
            checked = read(kept)
    except RowError as error:
        raise loaded.placed(error) from None
    return checked._replace(notes=(*checked.notes, *notes), length=len(cells.frame)), np.flatnonzero(is_kept)


def _holds_any(cells: Cells, name: str, wanted: tuple[object, ...]) -> Mask:
    """Tell which rows hold any of the wanted values. In a column of flags, every spelling of yes or of no is alike."""
    words = set(map(word, wanted))
    if cells.words(name) <= YES | NO | BLANKS:
        for spellings in (YES, NO):
            if spellings & words:
                words |= spellings
    return cells.is_among(name, words)


def columns_to_load(table: Table, request: Request) -> dict[str, tuple[int, list[str]]]:
    """Locate the columns in use, and those that could change the result."""
    header = Header(table.names)
    suspects = [] if request.is_fixtures else [name for name in header.names if suspected(name, request)]
    return {name: header.path_to(name) for name in [*request.names, *suspects]}


def _may_hold_teams(request: Request) -> list[str]:
    """In a table of preferences, a list holds the turns of a conversation."""
    names = [name for role in ("a", "b", "entrant") for name in request.roles.get(role, ())]
    return [] if "a" in request.guessed and "chosen" in key(request.a) else names


def _load(table: Table, request: Request) -> tuple[Cells, Loaded]:
    """Load and tidy the columns that are in use, and those that could change the result."""
    paths = columns_to_load(table, request)
    positions = sorted({position for position, _ in paths.values()})
    loaded = table.load(positions)
    # These are passed over if they hold lists or objects.
    optional = {"name_a", "name_b", "draw", "neutral"}.intersection(request.guessed)
    extras = [name for role in optional for name in request.roles[role]]
    of_sides = _may_hold_teams(request)
    columns = []
    for name, (position, steps) in paths.items():
        series = part_of(loaded.columns[positions.index(position)].alias(name), steps)
        if name in of_sides and holds_lists_of_labels(series):
            columns.append(tidied_lists(series))
            continue
        if name == request.score and parts_in(series):
            series = as_scores(series)
        if (name in extras or name not in request.names) and parts_in(series):
            series = pl.Series(name, dtype=pl.String).clear(len(series))
        columns.append(tidied(series, strip=loaded.is_padded))
    return Cells(pl.DataFrame(columns).with_row_index(derived("row")), request, table.has_decimal_commas), loaded
