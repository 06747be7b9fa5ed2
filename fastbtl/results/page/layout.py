"""The widths that the style sheets need, to tell whether a board's columns fit side by side."""

from collections.abc import Sequence
from math import ceil
from typing import NamedTuple

from fastbtl.results.page.listings import Listings

_RANK = 5
_LEAST_NAME = 18
_LEAST_PLOT = 24
_PADDING = 0.75
_SPARE = 5  # for the arrow of the sorted column, and for bold text, which is wider


class Layout(NamedTuple):
    """Widths, in characters.

    Attributes
    ----------
    padding
        That on each side of a cell.
    rank, interval, least_plot
        Those of three columns. The plot, which holds the bars, takes any room that is left over.
    beside_name
        That of a row without its name, if the plot is as narrow as it may be.
    least_for_columns
        Below this, each row is folded into several lines.
    """

    padding: float
    rank: int
    interval: int
    least_plot: int
    beside_name: int
    least_for_columns: int


def layout_of(all_listings: Sequence[Listings]) -> Layout:
    """Give every category one layout, which suits the widest."""
    widths = {"rank": _RANK, "name": 0}
    for listings in all_listings:
        for column in [*listings.essentials, *listings.details]:
            widths[column.style] = max(widths.get(column.style, 0), column.width)
    beside_name = ceil(sum(width + 2 * _PADDING for width in widths.values())) + _LEAST_PLOT + _SPARE
    return Layout(
        padding=_PADDING,
        rank=_RANK,
        interval=widths.get("interval", 0),
        least_plot=_LEAST_PLOT,
        beside_name=beside_name,
        least_for_columns=beside_name + _LEAST_NAME,
    )
