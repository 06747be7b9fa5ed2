"""The columns of numbers in a page's tables, spelled out."""

from typing import Literal, NamedTuple

import numpy as np

from fastbtl.results.board import Board
from fastbtl.results.display import TextColumn, if_ranked, last_played_column, ranks_column, record_columns
from fastbtl.results.page.unit import Unit

UP = "\N{BLACK UP-POINTING TRIANGLE}"
DOWN = "\N{BLACK DOWN-POINTING TRIANGLE}"
LEVEL = "="


class Cell(NamedTuple):
    """A cell sorts by its `key`, or with none by the number that its text starts with. `tone` is a class of its own."""

    text: str
    key: str = ""
    tone: str = ""


class Column(NamedTuple):
    """`style` is its class in the style sheets, and `first_order` is how it sorts when it is first chosen."""

    style: str
    heading: str
    cells: list[Cell]
    first_order: Literal["ascending", "descending"] = "descending"

    @property
    def width(self) -> int:
        """The characters that it needs."""
        return max([len(self.heading), *(len(cell.text) for cell in self.cells)])


def _plain(style: str, column: TextColumn) -> Column:
    return Column(style, column.heading, list(map(Cell, column.cells)))


def essential_columns(board: Board, unit: Unit) -> list[Column]:
    """List those that stand beside the name on a screen of any width: the rating, and any interval."""
    table = board.columns
    columns = [_plain("rating", if_ranked(board, unit.name, unit.spell, unit.ratings(table["score"])))]
    if board.options.intervals:
        interval = if_ranked(
            board,
            f"{100 * board.options.level:g}% interval",
            lambda low, high: f"{unit.spell(low)} to {unit.spell(high)}",
            unit.ratings(table["low"]),
            unit.ratings(table["high"]),
        )
        columns.append(_plain("interval", interval))
    return columns


def detail_columns(board: Board, unit: Unit) -> list[Column]:
    """List those that go on a line of their own where the screen is narrow."""
    columns = []
    if board.options.versus is not None:
        columns += _movement(board, unit)
    if board.options.intervals:
        columns.append(Column("ranks", "rank range", list(map(Cell, ranks_column(board).cells)), "ascending"))
    columns += [_plain(counts.heading, counts) for counts in record_columns(board)]
    if "last_played" in board.columns:
        dates = last_played_column(board)
        columns.append(Column("date", dates.heading, [Cell(date, key=date.replace("-", "")) for date in dates.cells]))
    return columns


def _movement(board: Board, unit: Unit) -> list[Column]:
    """An item that was not on the earlier board is new, and has no change, even if the earlier fit knew it."""
    places = board.columns["rank_change"]
    ranks = board.columns["rank"].tolist()
    moves = [_move(moved) if rank else Cell("-") for rank, moved in zip(ranks, places.tolist(), strict=True)]
    change = np.ma.masked_array(unit.per_score * board.columns["score_change"], np.ma.getmaskarray(places))
    changes = if_ranked(board, "change", lambda value: "" if value is None else unit.spell_signed(value), change)
    return [Column("move", "move", moves), _plain("change", changes)]


def _move(places: int | None) -> Cell:
    if places is None:
        return Cell("new")
    if places == 0:
        return Cell(LEVEL, key="0")
    mark, tone = (UP, "up") if places > 0 else (DOWN, "down")
    return Cell(f"{mark} {abs(places):,}", str(places), tone)
