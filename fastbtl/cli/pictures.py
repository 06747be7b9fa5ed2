"""What --plot draws."""

import io
from pathlib import Path
from typing import TYPE_CHECKING

from fastbtl.cli.options import Showing
from fastbtl.errors import DataError
from fastbtl.evaluation import Evaluation
from fastbtl.results.board import build_board
from fastbtl.results.result import Result
from fastbtl.results.view import View

if TYPE_CHECKING:
    from matplotlib.figure import Figure

PICTURE_FORMATS = ("png", "svg", "pdf")
_MOST_PLOTTED = 200
_LINES = 6


def picture_format(target: Path) -> str:
    """Also checks that Matplotlib is there, before the work starts."""
    import fastbtl.plot  # noqa: F401

    if (form := target.suffix.lower().removeprefix(".")) not in PICTURE_FORMATS:
        raise DataError(f"--plot writes {', '.join('.' + each for each in PICTURE_FORMATS)}, not {target.name}")
    return form


def _figure(width: float, height: float) -> "Figure":
    from matplotlib.figure import Figure

    return Figure((width, height), dpi=120, layout="constrained")


def _drawn(figure: "Figure", form: str) -> bytes:
    figure.savefig(buffer := io.BytesIO(), format=form)
    return buffer.getvalue()


def leaderboard(view: View, showing: Showing, form: str) -> bytes:
    """Beside it, the leaders' histories under drift, or else the calibration if the games are at hand."""
    from fastbtl import plot

    rows, result = view.fit.rows, Result(view)
    top, panels = (
        min(showing.top, _MOST_PLOTTED, len(rows.items)),
        1 + (len(rows.games.tally) > 0 and rows.sets is None),
    )
    figure, board = (
        _figure(6 * panels, max(4.5, 1.2 + 0.24 * top)),
        build_board(view, showing.wanted._replace(intervals=view.uncertainty.is_available)),
    )
    axes = figure.subplots(1, panels, squeeze=False)[0]
    plot.draw_board(board, top, axes[0])
    if result.drift is not None:
        plot.history(result, board.columns["item"][:_LINES], level=showing.wanted.level, ax=axes[1])
    elif panels > 1:
        plot.calibration(result, ax=axes[1]).set_box_aspect(1)
    return _drawn(figure, form)


def calibration(evaluation: Evaluation, form: str) -> bytes:
    from fastbtl import plot

    plot.calibration(evaluation, ax=(figure := _figure(5, 5)).subplots())
    return _drawn(figure, form)
