"""A table of wins, row over column, matched by label."""

import re

import numpy as np
import polars as pl

from fastbtl.compute.arrays import Floats, Labels
from fastbtl.data.coded import objects
from fastbtl.data.series import as_text, series_of
from fastbtl.errors import DataError, RowError
from fastbtl.reading.formats.table import Table
from fastbtl.reading.request import Request
from fastbtl.reading.rows.checked import CheckedTable
from fastbtl.reading.rows.columns import tidied
from fastbtl.reading.rows.numbers import BLANKS, NUMBER, numbers
from fastbtl.support.checks import SMALLEST, require_valid
from fastbtl.support.wording import by_interface, option

TOTALS = ("all", "total", "totals", "sum", "grand total", "wins", "losses", "pts", "points")
_EMPTY = BLANKS | {"x", "xx", "xxx", "--", "---", "\\", ".", *"\N{EM DASH}\N{EN DASH}\N{MULTIPLICATION SIGN}"}


def read_matrix(table: Table, request: Request) -> CheckedTable:
    """Read a table of wins as one row of counts for each cell that has any."""
    if len(table.names) < 2:
        raise DataError(
            f"a table of wins has several columns; if something else parts them, pass {option('separator')}"
        )
    columns = list(map(tidied, table.load(list(range(len(table.names)))).columns))
    grid = _labelled(np.column_stack([as_text(column).to_numpy() for column in columns]), table, request)
    grid = _without_totals(grid, table, request)
    grid = _without_totals(grid.T, table, request).T
    winners = series_of(grid[1:, 0], "a")
    losers = series_of(grid[0, 1:], "b")
    if any(labels.replace("", None).drop_nulls().n_unique() < len(labels) for labels in (winners, losers)):
        raise DataError("each row and column of a table of wins needs a label of its own, beside a cell in the corner")
    if len(winners) * len(losers) > 1 and not set(winners) & set(losers):
        raise DataError(f"no column has the label of a row, such as {winners[0]!r}; label both alike")
    wins = _wins(grid, table, request)
    pairs = winners.to_frame().join(losers.to_frame(), how="cross", maintain_order="left_right")
    # The diagonal stays, so that an item with no games is on the board.
    games = pairs.with_columns(wins_a=wins, wins_b=0.0).filter((pl.col("wins_a") > 0) | (pl.col("a") == pl.col("b")))
    has_ids = grid[0, 0] is None or (table.has_header and columns[0].dtype.is_integer())
    return CheckedTable(games.cast({"a": int, "b": int}) if has_ids else games, request)


def _wins(grid: Labels, table: Table, request: Request) -> Floats:
    """Read the cells under the labels, row by row."""
    text = series_of(grid[1:, 1:].ravel(), "the number of wins")
    text = text.set(text.str.to_lowercase().is_in(_EMPTY), "0")
    try:
        wins = numbers(text, request.decimal, has_decimal_commas=table.has_decimal_commas)
        return require_valid(wins, text.name, SMALLEST)
    except RowError as error:
        row, column = divmod(error.row, grid.shape[1] - 1)
        raise DataError(f"{grid[row + 1, 0]!r} over {grid[0, column + 1]!r}: {error.cause}") from None


def _without_totals(grid: Labels, table: Table, request: Request) -> Labels:
    """Leave out a last row of totals. One that does not add up could be an item, and is refused."""
    if len(grid) < 2 or grid[-1, 0].lower() not in TOTALS:
        return grid
    wins = _wins(grid, table, request).reshape(len(grid) - 1, -1)
    if not np.allclose(wins[-1], wins[:-1].sum(axis=0)):
        raise DataError(f"{grid[-1, 0]!r} is named like totals, but does not add up; remove it, or rename the item")
    return grid[:-1]


def _labelled(grid: Labels, table: Table, request: Request) -> Labels:
    """Give the cells with labels in their first row and column. Where there are none, the corner is None."""
    grid = _trimmed(grid, table)
    is_bare = grid.shape[0] == grid.shape[1] and _are_counts(grid[0]) and _are_counts(grid[:, 0])
    if table.has_header:
        names = objects(table.names)
        # A pivot of ids is square by chance, and its first name is blank or the only one that is no number.
        is_pivot = not names[0] or (_are_counts(names[1:]) and not _are_counts(names[:1]))
        if not is_bare or is_pivot:
            return np.vstack([names, grid])
    elif request.header and (not is_bare or _has_numbers_as_labels(grid)):
        return grid
    if not is_bare:
        raise DataError("a table of wins with no labels must be square, and all numbers")
    items = objects(list(map(str, range(len(grid)))))
    return np.vstack([[None, *items], np.column_stack([items, grid])])


def _trimmed(grid: Labels, table: Table) -> Labels:
    """Drop blank rows and, from a file's raw cells, titles and the columns that trailing separators leave."""
    grid = grid[(grid != "").any(axis=1)]
    if not len(grid):
        raise DataError("there is no data")
    if table.has_header:
        return grid
    while len(grid) > 1 and not any(grid[0, 1:]) and not _are_counts(grid[0]):
        grid = grid[1:]
    while grid.shape[1] > len(grid) and not any(grid[:, -1]):
        grid = grid[:, :-1]
    return grid


def _has_numbers_as_labels(grid: Labels) -> bool:
    """Tell whether a square of numbers starts with labels, by a blank corner on a diagonal that is not blank."""
    if grid[0, 0]:
        return False
    if not set(map(str.lower, grid.diagonal())) <= _EMPTY:
        return True
    first_row = set(grid[0])
    if first_row == set(grid[:, 0]) and len(first_row) == len(grid) > 2:
        remedy = f"put a word in the corner, or pass {by_interface('header=False', '--no-header')}"
        raise DataError(f"the first row and column may be labels or wins; {remedy}")
    return False


def _are_counts(cells: Labels) -> bool:
    return all(cell.lower() in _EMPTY or re.fullmatch(NUMBER, cell) for cell in cells)
