"""The leaders' ratings over time, as a drawing that needs no script."""

from typing import NamedTuple

import numpy as np

from fastbtl.compute.arrays import Floats
from fastbtl.data.columns import as_dates
from fastbtl.model.terms.drift import YEAR
from fastbtl.results.board import Board
from fastbtl.results.display import labels_of
from fastbtl.results.page.axis import Axis, axis_over
from fastbtl.results.page.histories import histories_of
from fastbtl.results.page.unit import Unit

_LINES = 8
_FIRST_YEAR = 1970  # that of day 0
_FEWEST_YEARS = 3  # that an axis marks by the year, and not by the day


class Chart(NamedTuple):
    """Places are in percent of the drawing, from its top left corner.

    Each of the `lines` is a label and the points of an SVG polyline, and each of the `dates` is a place and a label.
    """

    lines: list[tuple[str, str]]
    dates: list[tuple[float, str]]
    ratings: Axis


def leaders_chart(board: Board, unit: Unit) -> Chart | None:
    """Draw the histories of the main component's leaders, if they have any."""
    if not board.view.fit.has_drift or not board.columns["rank"].any():
        return None
    count = min(_LINES, board.size_of_first_component)
    leaders = board.positions[:count]
    histories = histories_of(board, unit, leaders)
    if not len(histories.items):  # an item may have a fixed score and no games
        return None
    years = axis_over(_as_years(histories.days))
    ratings = axis_over(histories.ratings)
    across = years.percent(_as_years(histories.days))
    down = 100 - ratings.percent(histories.ratings)
    span_of = dict(zip(histories.items.tolist(), histories.spans, strict=True))
    lines = [
        (label, _polyline(across[span_of[item]], down[span_of[item]]))
        for item, label in zip(leaders.tolist(), labels_of(board, count), strict=True)
        if item in span_of
    ]
    return Chart(lines, _date_marks(years, histories.days), ratings)


def _polyline(across: Floats, down: Floats) -> str:
    points = [f"{x:.2f},{y:.2f}" for x, y in zip(across, down, strict=True)]
    return " ".join([points[0], *points])  # a line from a lone point to itself is drawn as a dot


def _as_years(days: Floats) -> Floats:
    return _FIRST_YEAR + days / YEAR


def _date_marks(years: Axis, days: Floats) -> list[tuple[float, str]]:
    """Mark whole years if there are enough, and otherwise the first and last days."""
    if years.end - years.start >= _FEWEST_YEARS:
        return years._replace(step=max(1, years.step)).marks
    ends = np.unique([days.min(), days.max()])
    return list(zip(years.percent(_as_years(ends)).tolist(), map(str, as_dates(ends)), strict=True))
