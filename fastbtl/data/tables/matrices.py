"""A table of wins, row over column, matched by label."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from fastbtl.checks import SMALLEST, first_invalid
from fastbtl.compute.arrays import INDEX, NO_VALUES, Floats, Labels
from fastbtl.data.labels import Coded, is_missing, objects
from fastbtl.data.pairs import Counts
from fastbtl.data.tables import cells
from fastbtl.data.tables.games import Games
from fastbtl.data.tables.request import Layout
from fastbtl.errors import DataError, RowError
from fastbtl.wording import by_interface

_TOTALS = ("all", "total", "totals", "sum", "grand total")
_CROSSED_OUT = ("x", "xx", "xxx", "--", "---", "\N{EM DASH}", "\N{EN DASH}", "\N{MULTIPLICATION SIGN}", "\\", ".")


def read_grid(grid: list[list[str]], request: Layout, *, commas_likely: bool = False) -> Games:
    """Cells of text, perhaps under a title. An all-numeric square has no labels."""
    grid = [row for row in grid if any(row)]
    while len(grid) > 1 and sum(map(bool, grid[0])) == 1 and grid[0][0] and not cells.is_number(grid[0][0]):
        grid = grid[1:]
    if not grid:
        raise DataError("there is no data")
    width = max(map(len, grid))
    if len(grid[0]) == width - 1 and grid[0][0] and not cells.is_number(grid[0][0]):  # R leaves out the corner
        grid[0] = ["", *grid[0]]
    text = np.array([row + [""] * (width - len(row)) for row in grid], object)
    used = np.flatnonzero((text != "").any(axis=0))
    text = text[:, min(used[0], width - len(text)) if width > len(text) else 0 : max(used[-1] + 1, len(text))]
    top, side = text[0, 1:].tolist(), text[1:, 0].tolist()
    numeric = all(cells.is_number(cell) or _is_empty(cell) for cell in (text[0, 0], *top, *side))
    looks_labelled = not text[0, 0] and sorted(top) == sorted(side) and len(set(top)) == len(top) > 1
    if request.header and numeric and looks_labelled and all(map(_is_empty, text.diagonal())):
        raise DataError(
            f"the first row and column may be labels or wins; put a word in the corner, or pass "
            f"{by_interface('header=False', '--no-header')}"
        )
    is_square = text.shape[0] == text.shape[1]
    if not request.header or (numeric and is_square and (bool(text[0, 0]) or all(map(_is_empty, text.diagonal())))):
        if not is_square:
            raise DataError(
                f"a table of wins with no labels must be square, but it is {text.shape[0]} by {text.shape[1]}"
            )
        return read_wins(None, None, _numbers(text, request, commas_likely), request)
    return read_wins(side, top, _numbers(text[1:, 1:], request, commas_likely), request)


def _is_empty(cell: str) -> bool:
    return cell.lower() in cells.NOT_YET + _CROSSED_OUT


def _numbers(text: Labels, request: Layout, commas_likely: bool) -> Floats:
    series = pl.Series("the number of wins", ["" if _is_empty(cell) else cell for cell in text.ravel()], pl.String)
    try:
        return cells.numbers(series, request.decimal, commas_likely=commas_likely).reshape(text.shape)
    except RowError as error:
        row, column = divmod(error.row, text.shape[1])
        raise DataError(f"row {row + 1}, column {column + 1} of the wins: {error.cause}") from None


def read_wins(
    winners: Sequence[object] | None, losers: Sequence[object] | None, wins: Floats, request: Layout
) -> Games:
    """With no labels, the items are 0 to n - 1. A last row or column of totals is left out."""
    wins = np.where(np.isnan(wins), 0.0, wins)
    rows, columns = (list(range(len(wins)) if labels is None else labels) for labels in (winners, losers))
    if rows and cells.word(rows[-1]) in _TOTALS and np.allclose(wins[-1], wins[:-1].sum(axis=0)):
        rows, wins = rows[:-1], wins[:-1]
    if columns and cells.word(columns[-1]) in _TOTALS and np.allclose(wins[:, -1], wins[:, :-1].sum(axis=1)):
        columns, wins = columns[:-1], wins[:, :-1]
    for side, labels in (("row", rows), ("column", columns)):
        if len(set(labels)) < len(labels) or any(map(is_missing, labels)):
            raise DataError(f"each {side} of a table of wins needs a label of its own")
    if fault := first_invalid(wins.ravel(), SMALLEST):
        row, column = divmod(fault[0], len(columns))
        raise DataError(f"the number of wins of {rows[row]!r} over {columns[column]!r} {fault[1]}")
    a, b = np.nonzero(wins)
    sides = Coded(objects(rows), a.astype(INDEX)), Coded(objects(columns), b.astype(INDEX))
    return Games(*sides, Counts(wins[a, b], np.zeros(len(a)), NO_VALUES), request)
