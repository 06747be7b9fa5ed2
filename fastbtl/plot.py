"""Pictures of a fit. Needs the `plot` extra."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fastbtl.comparisons import Comparisons
from fastbtl.compute.arrays import Floats
from fastbtl.data.rows import rows_of
from fastbtl.errors import DataError, missing_extra
from fastbtl.evaluation import Evaluation
from fastbtl.inference.ranks import normal_quantile
from fastbtl.results import page
from fastbtl.results.board import Board, build_board
from fastbtl.results.display import labels_of
from fastbtl.results.history import history as history_table
from fastbtl.results.prediction import fixtures_in, predict
from fastbtl.results.result import Result, view_of, wanted_from
from fastbtl.results.uncertainty import Kind
from fastbtl.support.checks import require_positive
from fastbtl.support.text import printable

try:
    from matplotlib.axes import Axes
except ImportError:
    raise missing_extra("plotting", "plot") from None

__all__ = ["calibration", "head_to_head", "history", "leaderboard"]

_LONGEST_LABEL = 40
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
    wanted = wanted_from({"intervals": view.uncertainty.is_available, "level": level, "kind": kind, "elo": elo} | board)
    return draw_board(build_board(view, wanted), top, ax)


def draw_board(board: Board, top: int, ax: Axes | None) -> Axes:
    columns, wanted = board.columns, board.wanted
    ranked = int(np.count_nonzero(columns["component"] == columns["component"][:1]))
    labels = _shortened(labels_of(board, min(top, ranked)))
    ax, places = _axes(ax, 7, 1.2 + 0.26 * len(labels)), np.arange(len(labels))
    values, unit, margin = (
        columns["elo" if wanted.elo else "score"][places],
        "Elo rating" if wanted.elo else "score",
        None,
    )
    if wanted.intervals:
        margin = columns["elo_high" if wanted.elo else "high"][places] - values
        unit += f", with {100 * wanted.level:g}% interval"
    ax.errorbar(values, places, xerr=margin, **_POINTS)
    ax.set_yticks(places, labels, **_AS_TEXT)
    ax.set(
        ylim=(max(len(labels), 1) - 0.5, -0.5),
        xlabel=unit,
        title=f"Top {len(labels):,} of {ranked:,} ({board.view.fit.spec.method})",
    )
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
    labels, shares = page.head_to_head(build_board(view_of(result), wanted_from(board)), top)
    ax, places = _axes(ax, 3 + 0.45 * len(labels), 2.2 + 0.45 * len(labels)), np.arange(len(labels))
    np.fill_diagonal(shares, np.nan)
    ax.imshow(shares, cmap="RdBu", vmin=0, vmax=1)
    for (row, column), share in np.ndenumerate(shares):
        if not np.isnan(share):
            ax.text(
                column,
                row,
                f"{100 * share:.0f}",
                ha="center",
                va="center",
                color="white" if abs(share - 0.5) > 0.3 else "black",
            )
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
    positions, factor = (
        view.fit.index.locate(items).ravel(),
        view.uncertainty.widening(view.uncertainty.default)(normal_quantile(level)),
    )
    tables, lines = [history_table(view, np.array([each]), stderr=True) for each in positions], []
    ax = _axes(ax, 8, 4.5)
    for table in tables:
        lines += ax.plot(table["date"], table["score"], marker="o" if len(table["date"]) == 1 else "", linewidth=1.6)
        low, high = (table["score"] + side * factor * table["stderr"] for side in (-1, 1))
        ax.fill_between(table["date"], low, high, color=lines[-1].get_color(), alpha=0.15, linewidth=0)
    names = result.items if result.names is None else result.names
    legend = ax.legend(lines, [" "] * len(lines), frameon=False, fontsize="small")
    for text, label in zip(
        legend.get_texts(),
        _shortened([printable(names[each] or result.items[each]) for each in positions]),
        strict=True,
    ):
        text.set(text=label, **_AS_TEXT)
    ax.set(ylabel=f"score, with {100 * level:g}% interval", title="Scores over time")
    ax.grid(color="0.92")
    ax.set_axisbelow(True)
    return ax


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
    games, outcome, share = _forecasts(result, data)
    known = ~np.isnan(share)
    if not known.any():
        raise DataError("the fit can predict none of these games")
    games, outcome, share = games[known], outcome[known], share[known]
    chance, won = np.maximum(share, 1 - share), games * (0.5 + np.sign(share - 0.5) * (outcome - 0.5))
    which = np.minimum((chance - 0.5) * 2 * bins, bins - 1).astype(int)
    totals = np.array([np.bincount(which, each) for each in (games, games * chance, won)])
    games, expected, won = totals[:, totals[0] > 0]
    predicted, observed = expected / games, won / games
    ax = _axes(ax, 5, 5)
    ax.axline((0.5, 0.5), slope=1, color="0.6", linestyle="--", linewidth=1, label="perfect calibration")
    margin = 2 * np.sqrt(predicted * (1 - predicted).clip(min=0) / games)
    ax.errorbar(predicted, observed, yerr=margin, label="observed, with 2 standard errors", **_POINTS)
    ax.set(xlim=(0.48, 1.02), ylim=(min(0.48, observed.min() - 0.02), 1.02))
    source = (
        "held-out games"
        if isinstance(result, Evaluation)
        else "the fitted games,\nwhich flatters the fit"
        if data is None
        else "the games given"
    )
    ax.set(xlabel="predicted win rate of the favourite", ylabel="observed win rate", title=f"Calibration on {source}")
    ax.legend(loc="upper left", frameon=False)
    return ax


def _forecasts(result: Result | Evaluation, data: Comparisons | None) -> tuple[Floats, Floats, Floats]:
    """Each row's games, a's share of them, and the forecast."""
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
    pairs, fixtures = rows.weighted(), fixtures_in(view.fit, rows.items, rows.games.edges, rows.columns)
    return pairs.games, pairs.wins_a / pairs.games, predict(view, fixtures, "nan", shrink=False).share
