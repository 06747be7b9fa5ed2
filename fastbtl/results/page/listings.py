"""Deal a board's rows out to listings: the main component, or that of each role, and then all the others."""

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
    """A rating, and how far its interval reaches to each side, as numbers for the style sheet."""

    rating: str
    reach: str


class Row(NamedTuple):
    """One item.

    Attributes
    ----------
    opens
        Among those set apart, the heading of the component whose first row this is.
    label, id
        What to call the item, and its id if that is something else.
    caption
        What goes under the label, such as its usual team-mates.
    """

    opens: str
    rank: str
    label: str
    id: str
    caption: str
    essentials: list[Cell]
    bar: Bar
    details: list[Cell]


class Listing(NamedTuple):
    """Some rows that are searched and sorted together. They have no axes, and no bars, if they share no scale.

    `axis` suits the rows that are shown at first, and `axis_of_rest` the others.
    """

    rows: list[Row]
    role: str = ""
    axis: Axis | None = None
    axis_of_rest: Axis | None = None


class Listings(NamedTuple):
    """The `main` listings, and that of the items that are set `apart`. They have the same columns."""

    essentials: list[Column]
    details: list[Column]
    main: list[Listing]
    apart: Listing


def listings_of(board: Board, unit: Unit, captions: Mapping[int, str]) -> Listings:
    """Lay out a board. The `captions` are keyed by the items' positions."""
    essentials = essential_columns(board, unit)
    details = detail_columns(board, unit)
    ratings = unit.ratings(board.columns["score"])
    reaches = unit.per_score * _reaches(board)
    rows = _rows(board, essentials, details, _bars(ratings, reaches, unit), captions)

    def axis_for(members: Ints) -> Axis | None:
        return axis_for_bars(ratings[members], reaches[members]) if len(members) else None

    main = []
    is_apart = np.ones(len(rows), bool)
    for role, members in board.main_components().items():
        is_apart[members] = False
        listing = Listing(
            rows=[rows[at] for at in members],
            role="" if role is None else printable(role),
            axis=axis_for(members[:ROWS_AT_FIRST]),
            axis_of_rest=axis_for(members[ROWS_AT_FIRST:]),
        )
        main.append(listing)
    if not main:  # a board with nobody on it still shows its headings
        main.append(Listing(rows=[]))
    return Listings(essentials, details, main, Listing(_under_headings(board, rows, np.flatnonzero(is_apart))))


def _reaches(board: Board) -> Floats:
    """With no interval, a bar is only its dot."""
    scores = board.columns["score"]
    return np.nan_to_num(board.columns.get("high", scores) - scores).clip(max=LARGEST)


def _bars(ratings: Floats, reaches: Floats, unit: Unit) -> list[Bar]:
    spell = unit._replace(decimals=unit.decimals + 1).spell
    return [Bar(spell(rating), spell(reach)) for rating, reach in zip(ratings.tolist(), reaches.tolist(), strict=True)]


def _rows(
    board: Board, essentials: list[Column], details: list[Column], bars: list[Bar], captions: Mapping[int, str]
) -> list[Row]:
    labels = labels_of(board.view.fit.rows, board.positions)
    ids = list(map(printable, board.columns["item"].tolist()))
    ranks = board.columns["rank"].tolist()
    return [
        Row(
            opens="",
            rank=str(ranks[at] or "-"),
            label=labels[at],
            id="" if ids[at] == labels[at] else ids[at],
            caption=captions.get(position, ""),
            essentials=[column.cells[at] for column in essentials],
            bar=bars[at],
            details=[column.cells[at] for column in details],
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
