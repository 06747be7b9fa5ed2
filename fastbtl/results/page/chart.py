"""The leaders' ratings over time, as a drawing that needs no script."""

from typing import NamedTuple

import numpy as np

from fastbtl.compute.arrays import Floats
from fastbtl.results.board import Board
from fastbtl.results.display import leaders_labels
from fastbtl.results.page.axis import Axis, as_years, axis_over, date_marks
from fastbtl.results.page.histories import has_histories, histories_of
from fastbtl.results.page.unit import Unit

_LINES = 8  # styles/chart.css has a look for each
_HALF_OF_DASH = 0.5  # percent of the width; a lone point is drawn as a dash


class Chart(NamedTuple):
    """Places are in percent of the drawing, from its top left corner.

    Each of the `lines` is a label and the points of an SVG polyline, and each of the `dates` is a place and a label.
    """

    lines: list[tuple[str, str]]
    dates: list[tuple[float, str]]
    ratings: Axis


def leaders_chart(board: Board, unit: Unit) -> Chart | None:
    """Draw the histories of the main component's leaders, if they have any."""
    if not has_histories(board):
        return None
    count = min(_LINES, board.size_of_first_component)
    leaders = board.positions[:count]
    histories = histories_of(board, unit, leaders)
    if not len(histories.items):  # all the leaders have given scores, and no games
        return None
    years = axis_over(as_years(histories.days))
    ratings = axis_over(histories.ratings)
    across = years.percent(as_years(histories.days))
    down = 100 - ratings.percent(histories.ratings)
    span_of = dict(zip(histories.items.tolist(), histories.spans, strict=True))
    lines = [
        (label, _polyline(across[span_of[item]], down[span_of[item]]))
        for item, label in zip(leaders.tolist(), leaders_labels(board, count), strict=True)
        if item in span_of
    ]
    return Chart(lines, date_marks(years, histories.days), ratings)


def _polyline(across: Floats, down: Floats) -> str:
    if len(across) == 1:
        across = across + np.array([-_HALF_OF_DASH, _HALF_OF_DASH])
        down = down.repeat(2)
    return " ".join(f"{x:.2f},{y:.2f}" for x, y in zip(across, down, strict=True))
