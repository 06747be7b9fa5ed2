"""Pictures of a fit. Needs the `plot` extra."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fastbtl.comparisons import Comparisons
from fastbtl.compute.arrays import Floats
from fastbtl.data.rows import rows_of
from fastbtl.errors import DataError, missing_extra
from fastbtl.evaluation import Evaluation
from fastbtl.inference.ranks import normal_quantile
from fastbtl.result import Result, board_options
from fastbtl.results.board import Board, build_board
from fastbtl.results.display import leaders_labels
from fastbtl.results.fixtures import fixtures_in
from fastbtl.results.head_to_head import head_to_head as leaders_head_to_head
from fastbtl.results.history import history as history_table
from fastbtl.results.prediction import PredictionOptions, predict
from fastbtl.results.uncertainty import Kind
from fastbtl.results.view import view_of
from fastbtl.support.checks import require_positive
from fastbtl.support.text import printable

try:
    from matplotlib.axes import Axes
except ImportError:
    raise missing_extra("plotting", "plot") from None

__all__ = ["calibration", "head_to_head", "history", "leaderboard"]

_LONGEST_LABEL = 40
_DARK_LEAD = 0.3  # over an even share, from which a cell is too dark for black text
_POINTS: dict[str, Any] = {"fmt": "o", "color": "#1f5fa8", "ecolor": "#8fb3dc", "elinewidth": 2, "markersize": 5}
_AS_TEXT: dict[str, Any] = {"parse_math": False, "usetex": False}


def _axes(ax: Axes | None, width: float, height: float) -> Axes:
    if ax is not None:
        return ax
    import matplotlib.pyplot as plt

    return plt.subplots(figsize=(width, height), layout="constrained")[1]


def _shortened(labels: list[str]) -> list[str]:
    return [
        text if len(text) <= _LONGEST_LABEL else text[: _LONGEST_LABEL - 1] + "\N{HORIZONTAL ELLIPSIS}"
        for text in labels
    ]


def leaderboard(
    result: Result,
    *,
    top: int = 20,
    level: float = 0.95,
    kind: Kind | None = None,
    elo: bool = False,
    ax: Axes | None = None,
    **board: Any,
) -> Axes:
    """Draw the best items of the largest component, with intervals where the method has them.

    Parameters
    ----------
    result : Result
    top : int, optional
    level, kind, elo, **board : optional
        As for `Result.to_frame`.
    ax : matplotlib.axes.Axes, optional
        By default, a new figure's.

    Returns
    -------
    matplotlib.axes.Axes
    """
    require_positive(top=top)
    view = view_of(result)
    keywords = {"intervals": view.uncertainty.is_available, "level": level, "kind": kind, "elo": elo} | board
    return draw_board(build_board(view, board_options(keywords)), top, ax)


def draw_board(board: Board, top: int, ax: Axes | None) -> Axes:
    """Draw the top rows of a board that is already built."""
    columns, options = board.columns, board.options
    ranked = board.size_of_first_component
    count = min(top, ranked)
    values = columns["elo" if options.elo else "score"][:count]
    unit = "Elo rating" if options.elo else "score"
    margin = None
    if options.intervals:
        margin = columns["elo_high" if options.elo else "high"][:count] - values
        unit += f", with {100 * options.level:g}% interval"
    ax = _axes(ax, 7, 1.2 + 0.26 * count)
    ax.errorbar(values, range(count), xerr=margin, **_POINTS)
    ax.set_yticks(range(count), _shortened(leaders_labels(board, count)), **_AS_TEXT)
    title = f"Top {count:,} of {ranked:,} ({board.view.fit.spec.method})"
    ax.set(ylim=(max(count, 1) - 0.5, -0.5), xlabel=unit, title=title)
    return _with_grid(ax)


def _with_grid(ax: Axes) -> Axes:
    ax.grid(color="0.92")
    ax.set_axisbelow(True)
    return ax


def head_to_head(result: Result, *, top: int = 10, ax: Axes | None = None, **board: Any) -> Axes:
    """Draw the share of the points that each leader should take from each other.

    Parameters
    ----------
    result : Result
    top : int, optional
    ax : matplotlib.axes.Axes, optional
    **board
        As for `Result.to_frame`.

    Returns
    -------
    matplotlib.axes.Axes
    """
    require_positive(top=top)
    labels, shares, _ = leaders_head_to_head(build_board(view_of(result), board_options(board)), top)
    ax = _axes(ax, 3 + 0.45 * len(labels), 2.2 + 0.45 * len(labels))
    places = np.arange(len(labels))
    np.fill_diagonal(shares, np.nan)
    ax.imshow(shares, cmap="RdBu", vmin=0, vmax=1)
    for (row, column), share in np.ndenumerate(shares):
        if not np.isnan(share):
            colour = "white" if abs(share - 0.5) > _DARK_LEAD else "black"
            ax.text(column, row, f"{100 * share:.0f}", ha="center", va="center", color=colour)
    ax.set_yticks(places, _shortened(labels), **_AS_TEXT)
    ax.set_xticks(places, _shortened(labels), rotation=45, ha="right", rotation_mode="anchor", **_AS_TEXT)
    ax.set_title("Row's expected % of the points")
    return ax


def history(result: Result, items: ArrayLike, *, level: float = 0.95, ax: Axes | None = None) -> Axes:
    """Draw scores over time, each with a band for its interval.

    Parameters
    ----------
    result : Result
        Fitted with `drift`.
    items : label or array_like of labels
    level : float, optional
    ax : matplotlib.axes.Axes, optional

    Returns
    -------
    matplotlib.axes.Axes
    """
    view = view_of(result)
    positions = view.fit.index.locate(items).ravel()
    factor = view.uncertainty.widening(view.uncertainty.default)(normal_quantile(level))
    tables = [history_table(view, np.array([position]), stderr=True) for position in positions]
    ax = _axes(ax, 8, 4.5)
    lines = []
    for table in tables:
        dates, scores = table["date"], table["score"]
        margin = factor * table["stderr"]
        (line,) = ax.plot(dates, scores, marker="o" if len(dates) == 1 else "", linewidth=1.6)
        ax.fill_between(dates, scores - margin, scores + margin, color=line.get_color(), alpha=0.15, linewidth=0)
        lines.append(line)
    names = result.items if result.names is None else result.names
    labels = _shortened([printable(names[position] or result.items[position]) for position in positions])
    # The labels go in afterwards, since a legend would leave out one that starts with an underscore.
    legend = ax.legend(lines, [" "] * len(lines), frameon=False, fontsize="small")
    for text, label in zip(legend.get_texts(), labels, strict=True):
        text.set(text=label, **_AS_TEXT)
    ax.set(ylabel=f"score, with {100 * level:g}% interval", title="Scores over time")
    return _with_grid(ax)


def calibration(
    result: Result | Evaluation, data: Comparisons | None = None, *, bins: int = 10, ax: Axes | None = None
) -> Axes:
    """Draw how often the favourite won against how often the fit says it should.

    Parameters
    ----------
    result : Result or Evaluation
    data : Comparisons, optional
        By default, an evaluation's games, or the games that were fitted, which flatter the fit. Pairs with an unknown
        item, or across components, are left out.
    bins : int, optional
    ax : matplotlib.axes.Axes, optional

    Returns
    -------
    matplotlib.axes.Axes
    """
    require_positive(bins=bins)
    games, predicted, observed = _binned(*_forecasts(result, data), bins)
    ax = _axes(ax, 5, 5)
    ax.axline((0.5, 0.5), slope=1, color="0.6", linestyle="--", linewidth=1, label="perfect calibration")
    margin = 2 * np.sqrt(predicted * (1 - predicted).clip(min=0) / games)
    ax.errorbar(predicted, observed, yerr=margin, label="observed, with 2 standard errors", **_POINTS)
    ax.set(xlim=(0.48, 1.02), ylim=(min(0.48, observed.min() - 0.02), 1.02))
    ax.set(xlabel="predicted win rate of the favourite", ylabel="observed win rate")
    ax.set_title(f"Calibration on {_source_of_games(result, data)}")
    ax.legend(loc="upper left", frameon=False)
    return ax


def _binned(games: Floats, outcome: Floats, share: Floats, bins: int) -> tuple[Floats, Floats, Floats]:
    """Return the games in each bin that has any, and the favourite's predicted and observed shares of them."""
    is_predicted = ~np.isnan(share)
    if not is_predicted.any():
        raise DataError("the fit can predict none of these games")
    games, outcome, share = games[is_predicted], outcome[is_predicted], share[is_predicted]
    predicted = np.maximum(share, 1 - share)
    observed = 0.5 + np.sign(share - 0.5) * (outcome - 0.5)
    bin_of_row = np.minimum((predicted - 0.5) * 2 * bins, bins - 1).astype(int)
    totals = np.array([np.bincount(bin_of_row, games * each) for each in (1, predicted, observed)])
    games, expected_wins, wins = totals[:, totals[0] > 0]
    return games, expected_wins / games, wins / games


def _source_of_games(result: Result | Evaluation, data: Comparisons | None) -> str:
    if isinstance(result, Evaluation):
        return "held-out games"
    return "the fitted games,\nwhich flatters the fit" if data is None else "the games given"


def _forecasts(result: Result | Evaluation, data: Comparisons | None) -> tuple[Floats, Floats, Floats]:
    """Return each row's games, a's share of them, and the forecast."""
    if isinstance(result, Evaluation):
        if data is not None:
            raise DataError("an evaluation has its own games, so it cannot be combined with data")
        games, outcome, share = (result.predictions[name].to_numpy() for name in ("games", "outcome", "share"))
        return games, outcome, share
    view = view_of(result)
    if data is None:
        view.fit.require_games("calibration plots")
    rows = view.fit.rows if data is None else rows_of(data)
    if rows.sets is not None:
        raise DataError("a fit of Choices has no pairwise games of its own; pass Comparisons as data")
    wins = rows.weighted().wins
    fixtures = fixtures_in(view.fit, rows)
    return wins.games, wins.of_a / wins.games, predict(view, fixtures, PredictionOptions("nan")).share
