"""What --plot draws."""

import io
from pathlib import Path
from typing import TYPE_CHECKING

from fastbtl.cli.options import Showing
from fastbtl.cli.outputs import write
from fastbtl.errors import DataError
from fastbtl.evaluation import Evaluation
from fastbtl.result import Result
from fastbtl.results.board import build_board
from fastbtl.results.view import View

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_ENDINGS = (".png", ".svg", ".pdf")
_MOST_PLOTTED = 200
_LINES = 6


def check_picture(target: Path | None) -> None:
    """Refuse a wrong ending, or the lack of Matplotlib, before the work starts."""
    if target is None:
        return
    import fastbtl.plot  # noqa: F401

    if target.suffix.lower() not in _ENDINGS:
        raise DataError(f"--plot writes {', '.join(_ENDINGS)}, not {target.name}")


def _figure(width: float, height: float) -> "Figure":
    from matplotlib.figure import Figure

    return Figure((width, height), dpi=120, layout="constrained")


def _write_figure(target: Path, figure: "Figure") -> None:
    buffer = io.BytesIO()
    figure.savefig(buffer, format=target.suffix.lower().removeprefix("."))
    write(target, buffer.getvalue())


def write_leaderboard(target: Path, view: View, showing: Showing) -> None:
    """Draw the board beside the leaders' histories under drift, or else the calibration if the games are at hand."""
    from fastbtl import plot

    rows = view.fit.rows
    top = min(showing.top, _MOST_PLOTTED, len(rows.items))
    has_pairs = len(rows.games.tally) > 0 and rows.sets is None
    panels = 2 if has_pairs else 1
    figure = _figure(6 * panels, max(4.5, 1.2 + 0.24 * top))
    (axes,) = figure.subplots(1, panels, squeeze=False)
    board = build_board(view, showing.options._replace(intervals=view.uncertainty.is_available))
    plot.draw_board(board, top, axes[0])
    if view.fit.has_drift:
        plot.history(Result(view), board.columns["item"][:_LINES], level=showing.options.level, ax=axes[1])
    elif has_pairs:
        plot.calibration(Result(view), ax=axes[1]).set_box_aspect(1)
    _write_figure(target, figure)


def write_calibration(target: Path, evaluation: Evaluation) -> None:
    from fastbtl import plot

    figure = _figure(5, 5)
    plot.calibration(evaluation, ax=figure.subplots())
    _write_figure(target, figure)
