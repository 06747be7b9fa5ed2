"""Pictures of a fit. Needs the `plot` extra."""

from typing import Any

import numpy as np

from fastbtl.checks import require_positive
from fastbtl.compute.arrays import Floats
from fastbtl.data.comparisons import Comparisons
from fastbtl.data.pairs import Pairs
from fastbtl.data.rows import rows_of
from fastbtl.errors import DataError, missing_extra
from fastbtl.inference.noise import Kind
from fastbtl.inference.ranks import best_first, normal_quantile
from fastbtl.results.fit import Fit
from fastbtl.results.result import ELO_SCALE, Result, fit_of, uncertainty_of
from fastbtl.text import printable

try:
    from matplotlib.axes import Axes
except ImportError:
    raise missing_extra("plotting", "plot") from None

__all__ = ["calibration", "leaderboard"]

_LONGEST_LABEL = 40
_POINTS: dict[str, Any] = {"fmt": "o", "color": "#1f5fa8", "ecolor": "#8fb3dc", "elinewidth": 2, "markersize": 5}


def _axes(ax: Axes | None, width: float, height: float) -> Axes:
    if ax is not None:
        return ax
    import matplotlib.pyplot as plt

    return plt.subplots(figsize=(width, height), layout="constrained")[1]


def _shortened(label: object) -> str:
    text = printable(label)
    return text if len(text) <= _LONGEST_LABEL else text[: _LONGEST_LABEL - 1] + "\N{HORIZONTAL ELLIPSIS}"


def leaderboard(
    result: Result,
    *,
    top: int = 20,
    level: float = 0.95,
    kind: Kind = "model",
    elo: bool = False,
    ax: Axes | None = None,
) -> Axes:
    """Draw the best items of the largest component, with intervals where the method has them.

    Parameters
    ----------
    result : Result
    top : int, optional
    level, kind : optional
        As for `Result.interval`.
    elo : bool, optional
        Use the Elo scale.
    ax : matplotlib.axes.Axes, optional
        By default, a new figure's.

    Returns
    -------
    matplotlib.axes.Axes
    """
    require_positive(top=top)
    ranked = best_first(result.component, result.scores)[: np.count_nonzero(result.component == 0)]
    shown = ranked[:top]
    ax = _axes(ax, 7, 1.2 + 0.26 * len(shown))
    values, unit, margin = (result.elo() if elo else result.scores)[shown], "Elo rating" if elo else "score", None
    if uncertainty_of(result).is_available:
        margin = normal_quantile(level) * result.stderr(kind=kind)[shown] * (ELO_SCALE if elo else 1)
        unit += f", with {100 * level:g}% interval"
    ax.errorbar(values, np.arange(len(shown)), xerr=margin, **_POINTS)
    labels = [_shortened(label) for label in result.items[shown]]
    ax.set_yticks(np.arange(len(shown)), labels, parse_math=False, usetex=False)
    ax.set(ylim=(len(shown) - 0.5, -0.5), xlabel=unit, title=f"Top {len(shown):,} of {len(ranked):,} ({result.method})")
    ax.grid(color="0.92")
    ax.set_axisbelow(True)
    return ax


def calibration(result: Result, data: Comparisons | None = None, *, bins: int = 10, ax: Axes | None = None) -> Axes:
    """Draw how often the favourite won against how often the fit says it should.

    Parameters
    ----------
    result : Result
    data : Comparisons, optional
        By default, the games that were fitted; held-out games are the harder test. Pairs with an unknown item, or
        across components, are left out.
    bins : int, optional
    ax : matplotlib.axes.Axes, optional

    Returns
    -------
    matplotlib.axes.Axes
    """
    require_positive(bins=bins)
    rows, gap = _predicted_gaps(fit_of(result), data)
    known = ~np.isnan(gap)
    if not known.any():
        raise DataError("the fit can predict none of these games")
    games, gap = rows.games[known], gap[known]
    won = np.select([gap > 0, gap < 0], [rows.wins_a[known], rows.wins_b[known]], games / 2)
    chance = fit_of(result).likelihood.chances(np.abs(gap), fit_of(result).own).share
    which = np.minimum((chance - 0.5) * 2 * bins, bins - 1).astype(int)
    totals = np.array([np.bincount(which, each) for each in (games, games * chance, won)])
    games, expected, won = totals[:, totals[0] > 0]
    predicted, observed = expected / games, won / games
    ax = _axes(ax, 5, 5)
    ax.axline((0.5, 0.5), slope=1, color="0.6", linestyle="--", linewidth=1, label="perfect calibration")
    margin = 2 * np.sqrt(predicted * (1 - predicted).clip(min=0) / games)
    ax.errorbar(predicted, observed, yerr=margin, label="observed, with 2 standard errors", **_POINTS)
    ax.set(xlim=(0.48, 1.02), ylim=(min(0.48, observed.min() - 0.02), 1.02))
    ax.set(xlabel="predicted win rate of the favourite", ylabel="observed win rate", title="Calibration")
    ax.legend(loc="upper left", frameon=False)
    return ax


def _predicted_gaps(fit: Fit, data: Comparisons | None) -> tuple[Pairs, Floats]:
    if data is None:
        fit.require_games("calibration plots")
    rows = fit.rows if data is None else rows_of(data)
    if rows.sets is not None:
        raise DataError("a fit of Choices has no pairwise games of its own; pass Comparisons as data")
    position = fit.index.find(rows.items)
    a, b = position[rows.games.edges.a], position[rows.games.edges.b]
    gap = np.where((a >= 0) & (b >= 0), fit.gaps(a, b), np.nan)
    return rows.weighted(), gap + sum(fit.coef.get(name, 0.0) * each for name, each in rows.columns.covariates.items())
