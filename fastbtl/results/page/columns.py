"""The columns of numbers in a page's tables, spelled out."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from fastbtl.results.board import Board
from fastbtl.results.display import TextColumn, if_ranked, last_played_column, ranks_column, record_columns
from fastbtl.results.page.unit import Unit

UP = "\N{BLACK UP-POINTING TRIANGLE}"
DOWN = "\N{BLACK DOWN-POINTING TRIANGLE}"
_STYLE_OF_MARK = {UP: " up", DOWN: " down"}


class Cell(NamedTuple):
    """`style` holds its classes in the style sheets."""

    style: str
    text: str


class Column(NamedTuple):
    """`style` is its class in the style sheets."""

    style: str
    heading: str
    cells: list[str]

    def cell(self, row: int) -> Cell:
        text = self.cells[row]
        return Cell(self.style + _STYLE_OF_MARK.get(text[:1], ""), text)

    @property
    def width(self) -> int:
        """The characters that it needs."""
        return max(map(len, [self.heading, *self.cells]))


def essential_columns(board: Board, unit: Unit) -> list[Column]:
    """List those that stand beside the name on a screen of any width: the rating, and any interval."""
    table = board.columns
    rating = if_ranked(board, unit.name, unit.spell, unit.ratings(table["score"]))
    columns = [Column("rating", rating.heading, rating.cells)]
    if board.options.intervals:
        interval = if_ranked(
            board,
            f"{100 * board.options.level:g}% interval",
            lambda low, high: f"{unit.spell(low)} to {unit.spell(high)}",
            unit.ratings(table["low"]),
            unit.ratings(table["high"]),
        )
        columns.append(Column("interval", interval.heading, interval.cells))
    return columns


def detail_columns(board: Board, unit: Unit) -> list[Column]:
    """List those that go on a line of their own where the screen is narrow."""
    return [Column(column.heading.replace(" ", "-"), column.heading, column.cells) for column in _details(board, unit)]


def _details(board: Board, unit: Unit) -> Iterator[TextColumn]:
    if board.options.versus is not None:
        yield from _movement(board, unit)
    if board.options.intervals:
        yield ranks_column(board)
    yield from record_columns(board)
    if "last_played" in board.columns:
        yield last_played_column(board)


def _movement(board: Board, unit: Unit) -> Iterator[TextColumn]:
    """An item that was not on the earlier board is new, and has no change, even if the earlier fit knew it."""
    places = board.columns["rank_change"]
    change = np.ma.masked_array(unit.per_score * board.columns["score_change"], np.ma.getmaskarray(places))
    yield if_ranked(board, "places", _places_moved, places)
    yield if_ranked(board, "change", lambda value: "" if value is None else unit.spell_signed(value), change)


def _places_moved(places: int | None) -> str:
    if places is None:
        return "new"
    if places == 0:
        return "="
    return f"{UP if places > 0 else DOWN} {abs(places):,}"
