"""The leaders' scores over time, as the coordinates of a drawing for a web page."""

from typing import NamedTuple

import numpy as np

from fastbtl.compute.arrays import Floats
from fastbtl.data.columns import as_dates
from fastbtl.model.elo import ELO_BASE
from fastbtl.model.terms.drift import YEAR
from fastbtl.results.board import Board
from fastbtl.results.display import labels_of
from fastbtl.results.history import history

WIDTH = 720  # of the drawing area, in SVG units
HEIGHT = 300
_LINES = 8
_MOST_POINTS = 400  # of one line
_TICKS = 6  # about as many as an axis gets
_MARGIN = 0.04  # of the range of the scores, above and below
_FIRST_YEAR = 1970  # that of day 0

Ticks = list[tuple[float, str]]  # each position, with its label


class Chart(NamedTuple):
    """Each line is a label and the points of an SVG polyline."""

    lines: list[tuple[str, str]]
    across: Ticks
    up: Ticks


class _Axis(NamedTuple):
    """It runs from the value `start` to the value `end` in `length` units."""

    start: float
    end: float
    length: int

    def place(self, values: Floats) -> list[float]:
        return (self.length * np.abs(values - self.start) / abs(self.end - self.start)).round(1).tolist()


def chart_of(board: Board) -> Chart | None:
    """Draw the leaders' histories, if the fit has any."""
    if not board.view.fit.has_drift:
        return None
    has_history = (board.columns["rank"] > 0) & (board.view.fit.rows.ledger.games[board.positions] > 0)
    rows = np.flatnonzero(has_history)[:_LINES].tolist()  # an item may have a fixed score and no games
    if not rows:
        return None
    labels = labels_of(board, rows[-1] + 1)
    days, values = zip(*(_history_on_board(board, row) for row in rows), strict=True)
    all_days, all_values = np.concatenate(days), np.concatenate(values)
    across = _Axis(all_days.min(), max(all_days.max(), all_days.min() + _TICKS), WIDTH)
    margin = _MARGIN * np.ptp(all_values) + 1e-3
    down = _Axis(all_values.max() + margin, all_values.min() - margin, HEIGHT)

    lines = []
    for row, day, value in zip(rows, days, values, strict=True):
        drawn = np.linspace(0, len(day) - 1, max(2, min(len(day), _MOST_POINTS))).round().astype(int)
        points = map("{},{}".format, across.place(day[drawn]), down.place(value[drawn]))
        lines.append((labels[row], " ".join(points)))
    levels = _round_numbers(down.end, down.start)
    return Chart(lines, _date_ticks(across), list(zip(down.place(levels), map("{:zg}".format, levels), strict=True)))


def _history_on_board(board: Board, row: int) -> tuple[Floats, Floats]:
    """Return the days and the scores of the item in one row, on the scale that the board shows."""
    view = board.view
    table = history(view, board.positions[row : row + 1], stderr=False)
    scores = table["score"] + (board.columns["score"][0] - view.scores[board.positions[0]])
    return table["date"].astype(float), ELO_BASE + view.fit.elo_per_score * scores if board.options.elo else scores


def _date_ticks(axis: _Axis) -> Ticks:
    if axis.end - axis.start > _TICKS * YEAR:
        years = _round_numbers(_FIRST_YEAR + axis.start / YEAR, _FIRST_YEAR + axis.end / YEAR)
        return list(zip(axis.place((years - _FIRST_YEAR) * YEAR), map("{:.0f}".format, years), strict=True))
    days = np.linspace(axis.start, axis.end, 4).round()
    return list(zip(axis.place(days), map(str, as_dates(days)), strict=True))


def _round_numbers(least: float, most: float) -> Floats:
    """Return a few multiples of 1, 2 or 5 times a power of ten."""
    rough_step = (most - least) / _TICKS
    steps = 10 ** np.floor(np.log10(rough_step)) * np.array([1, 2, 5, 10])
    step = steps[steps >= rough_step].min()
    return np.arange(np.ceil(least / step), np.floor(most / step) + 1) * step
