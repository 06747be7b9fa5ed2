"""A table of wins, row over column, matched by label."""

import re

import numpy as np
import polars as pl

from fastbtl.checks import SMALLEST, first_invalid
from fastbtl.compute.arrays import Labels
from fastbtl.data.coded import objects
from fastbtl.data.series import as_text, series_of
from fastbtl.errors import DataError, RowError
from fastbtl.reading.formats.table import Table
from fastbtl.reading.request import Request
from fastbtl.reading.rows.cells import word
from fastbtl.reading.rows.columns import plain
from fastbtl.reading.rows.numbers import BLANKS, NUMBER, numbers
from fastbtl.reading.rows.pooling import Found
from fastbtl.wording import by_interface

_TOTALS = ("all", "total", "totals", "sum", "grand total")
_EMPTY = BLANKS | {"x", "xx", "xxx", "--", "---", "\\", ".", *"\N{EM DASH}\N{EN DASH}\N{MULTIPLICATION SIGN}"}


def read_matrix(table: Table, request: Request) -> Found:
    """With no labels, the items are 0 to n - 1. A last row or column of totals is left out."""
    if not table.names:
        raise DataError("there is no data")
    columns = list(map(plain, table.load(list(range(len(table.names)))).columns))
    grid = np.column_stack([as_text(column).to_numpy() for column in columns])
    if table.has_header:
        is_labelled = not (len(columns) == len(grid) and columns[0].dtype.is_numeric() and table.names[0])
        grid = np.vstack([objects(table.names), grid]) if is_labelled else grid
    else:
        grid = _trimmed(grid)
        is_labelled = request.header and _has_labels(grid)
    if not is_labelled and grid.shape[0] != grid.shape[1]:
        raise DataError("a table of wins with no labels must be square, but it is {} by {}".format(*grid.shape))
    winners = grid[1:, 0].tolist() if is_labelled else list(range(len(grid)))
    losers = grid[0, 1:].tolist() if is_labelled else winners
    text = series_of((grid[1:, 1:] if is_labelled else grid).ravel(), "the number of wins")
    text = text.set(text.str.to_lowercase().is_in(_EMPTY), "0")
    try:
        wins = numbers(text, request.decimal, has_decimal_commas=table.has_decimal_commas)
        if fault := first_invalid(wins, SMALLEST):
            raise RowError(fault[0], f"{text.name} {fault[1]}")
    except RowError as error:
        row, column = divmod(error.row, len(losers))
        raise DataError(f"{winners[row]!r} over {losers[column]!r}: {error.cause}") from None
    wins = wins.reshape(len(winners), len(losers))
    wins = _without_totals(_without_totals(wins, winners).T, losers).T
    has_ids = table.has_header and columns[0].dtype.is_numeric()
    winners, losers = winners[: len(wins)], losers[: wins.shape[1]]
    # The diagonal is listed too, so that an item with no games is on the board.
    a, b = np.nonzero((wins > 0) | np.equal.outer(objects(winners), objects(losers)))
    sides = {"a": _labels(winners, has_ids)[a], "b": _labels(losers, has_ids)[b]}
    return Found(pl.DataFrame({**sides, "wins_a": wins[a, b], "wins_b": np.zeros(len(a))}), request)


def _trimmed(grid: Labels) -> Labels:
    """Drop blank rows, a title and empty margins, and put back the corner that R leaves out."""
    grid = grid[(grid != "").any(axis=1)]
    while len(grid) > 1 and not any(grid[0, 1:]) and not _is_number_or_empty(grid[0, 0]):
        grid = grid[1:]
    while grid.shape[1] > max(len(grid), 1) and not (any(grid[:, 0]) and any(grid[:, -1])):
        grid = grid[:, :-1] if any(grid[:, 0]) else grid[:, 1:]
    if len(grid) and not grid[0, -1] and not _is_number_or_empty(grid[0, 0]):
        grid[0] = np.roll(grid[0], 1)
    return grid


def _has_labels(grid: Labels) -> bool:
    """The first row and column hold labels, unless the table is square and they are all numbers."""
    if grid.shape[0] != grid.shape[1] or not all(map(_is_number_or_empty, [*grid[0], *grid[:, 0]])):
        return len(grid) > 0
    has_empty_diagonal = all(cell.lower() in _EMPTY for cell in grid.diagonal())
    if has_empty_diagonal and not grid[0, 0] and set(grid[0]) == set(grid[:, 0]) and len(set(grid[0])) == len(grid) > 2:
        remedy = f"put a word in the corner, or pass {by_interface('header=False', '--no-header')}"
        raise DataError(f"the first row and column may be labels or wins; {remedy}")
    return not grid[0, 0] and not has_empty_diagonal


def _is_number_or_empty(cell: str) -> bool:
    return cell.lower() in _EMPTY or re.fullmatch(NUMBER, cell) is not None


def _without_totals(wins: np.ndarray, labels: list[object]) -> np.ndarray:
    has_totals = labels and word(labels[-1]) in _TOTALS and np.allclose(wins[-1], wins[:-1].sum(axis=0))
    return wins[:-1] if has_totals else wins


def _labels(labels: list[object], has_ids: bool) -> pl.Series:
    if len(set(labels) - {""}) < len(labels):
        raise DataError("each row and each column of a table of wins needs a label of its own")
    series = series_of(labels, "label")
    ids = series.cast(pl.Int64, strict=False)
    return ids if has_ids and not ids.null_count() else series
