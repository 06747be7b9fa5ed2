"""The widths that the style sheets need, to tell whether a board's columns fit side by side."""

from collections.abc import Sequence
from math import ceil
from typing import NamedTuple

from fastbtl.results.page.tables import Tables

_PADDING = 1.5  # of a cell, on both sides together
_RANK = 5
_LEAST_NAME = 18
_LEAST_PLOT = 24
_SPARE = 5  # for the arrow of the sorted column, and for bold text, which is wider


class Layout(NamedTuple):
    """Widths, in characters.

    Attributes
    ----------
    beside_name
        That of a row without its name, if the bar is as short as it may be.
    least_for_columns
        Below this, each row is folded into several lines.
    """

    rank: int
    interval: int
    plot: int
    beside_name: int
    least_for_columns: int


def layout_of(boards: Sequence[Tables]) -> Layout:
    """Give every board one layout, which suits the widest."""
    widths: dict[str, int] = {}
    for board in boards:
        for column in [*board.essentials, *board.details]:
            widths[column.style] = max(widths.get(column.style, 0), column.width)
    of_cells = [_RANK, 0, *widths.values()]  # the name has only its padding here
    beside_name = ceil(sum(width + _PADDING for width in of_cells)) + _LEAST_PLOT + _SPARE
    return Layout(_RANK, widths.get("interval", 0), _LEAST_PLOT, beside_name, beside_name + _LEAST_NAME)
