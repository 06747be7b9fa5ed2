"""Deal a board's rows out to tables: the main component, or that of each role, and then all the others."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from fastbtl.compute.arrays import Floats, Ints
from fastbtl.results.board import Board
from fastbtl.results.display import labels_of
from fastbtl.results.page.axis import Axis, axis_for_bars
from fastbtl.results.page.columns import Cell, Column, detail_columns, essential_columns
from fastbtl.results.page.unit import Unit
from fastbtl.support.checks import LARGEST
from fastbtl.support.text import how_many, printable

ROWS_AT_FIRST = 200  # a browser lays out thirty thousand too slowly, and the rest of the page lies under them


class Bar(NamedTuple):
    """A rating and its margin of error, as numbers for the style sheet."""

    rating: str
    margin: str


class Row(NamedTuple):
    """One item.

    Attributes
    ----------
    opens
        In the table of those set apart, the heading of the component whose first row this is.
    label, id
        What to call the item, and its id if that is something else.
    mates
        Its usual team-mates, if it has any.
    """

    opens: str
    rank: str
    label: str
    id: str
    mates: str
    essentials: list[Cell]
    bar: Bar
    details: list[Cell]


class Table(NamedTuple):
    """`axis` suits the rows that are shown at first. A table has no axes, and no bars, if its rows share no scale."""

    role: str
    rows: list[Row]
    axis: Axis | None = None
    axis_of_rest: Axis | None = None


class Tables(NamedTuple):
    """The `main` tables, and that of the items that are set `apart`. They have the same columns."""

    essentials: list[Column]
    details: list[Column]
    main: list[Table]
    apart: Table


def tables_of(board: Board, unit: Unit, mates: Mapping[int, str]) -> Tables:
    """Lay out a board. `mates` names the usual team-mates of the items at some positions."""
    essentials = essential_columns(board, unit)
    details = detail_columns(board, unit)
    ratings = unit.ratings(board.columns["score"])
    margins = unit.per_score * _margins(board)
    rows = _rows(board, essentials, details, _bars(ratings, margins, unit), mates)

    main = []
    is_apart = np.ones(len(rows), bool)
    for role, members in board.main_components().items():
        is_apart[members] = False
        parts = np.split(members, [ROWS_AT_FIRST])
        axes = [axis_for_bars(ratings[part], margins[part]) for part in parts if len(part)]
        main.append(Table("" if role is None else printable(role), [rows[at] for at in members], *axes))
    apart = _under_headings(board, rows, np.flatnonzero(is_apart))
    return Tables(essentials, details, main or [Table("", [])], Table("", apart))


def _margins(board: Board) -> Floats:
    scores = board.columns["score"]
    return np.nan_to_num(board.columns.get("high", scores) - scores).clip(max=LARGEST)


def _bars(ratings: Floats, margins: Floats, unit: Unit) -> list[Bar]:
    spell = unit._replace(decimals=unit.decimals + 1).spell
    return [
        Bar(spell(rating), spell(margin)) for rating, margin in zip(ratings.tolist(), margins.tolist(), strict=True)
    ]


def _rows(
    board: Board, essentials: list[Column], details: list[Column], bars: list[Bar], mates: Mapping[int, str]
) -> list[Row]:
    labels = labels_of(board)
    ids = list(map(printable, board.columns["item"].tolist()))
    ranks = board.columns["rank"].tolist()
    return [
        Row(
            opens="",
            rank=str(ranks[at] or "-"),
            label=labels[at],
            id="" if ids[at] == labels[at] else ids[at],
            mates=mates.get(position, ""),
            essentials=[column.cell(at) for column in essentials],
            bar=bars[at],
            details=[column.cell(at) for column in details],
        )
        for at, position in enumerate(board.positions.tolist())
    ]


def _under_headings(board: Board, rows: list[Row], apart: Ints) -> list[Row]:
    """Take the rows that are set apart, and give the first of each component its heading."""
    numbers, starts, sizes = np.unique(board.columns["component"][apart], return_index=True, return_counts=True)
    taken = [rows[at] for at in apart]
    for number, start, size in zip(numbers.tolist(), starts.tolist(), sizes.tolist(), strict=True):
        name = f"Component {number:,}" if number >= 0 else "No games, and so no score"
        taken[start] = taken[start]._replace(opens=f"{name}: {how_many(size, 'item')}")
    return taken
