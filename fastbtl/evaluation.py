"""Score forecasts of games that the fit never saw."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from fastbtl.api import as_rows
from fastbtl.compute.arrays import Floats
from fastbtl.compute.vectors import dot
from fastbtl.data.rows import Data, Rows
from fastbtl.fitting.options import FitOptions
from fastbtl.results.frames import as_frame
from fastbtl.support.options import take_options, with_options
from fastbtl.validation.forecasts import Forecasts, forecast
from fastbtl.validation.splits import EvaluationOptions

if TYPE_CHECKING:
    import polars as pl

_LEAST_CHANCE = 1e-300  # keeps the log-loss finite


@dataclass(frozen=True, eq=False)
class Evaluation:
    """How well games that were not fitted were forecast.

    Attributes
    ----------
    log_loss, brier : float
        The mean of -(y log p + (1 - y) log(1 - p)), and of (y - p)^2, for a's share y and its forecast p.
    accuracy : float
        How often the favourite won, among games that were not drawn.
    games, unknown : float
        The games scored, and those left out because they could not be predicted.
    predictions : polars.DataFrame
        A row for each row scored: `a`, `b`, any `date` and `group`, the `fold` that predicted it, its `games`, a's
        `outcome`, and the forecast `share`, `win`, `draw` and `loss`.
    """

    log_loss: float
    brier: float
    accuracy: float
    games: float
    unknown: float
    predictions: pl.DataFrame = field(repr=False)


@with_options(EvaluationOptions, others="options_and_columns")
def evaluate(data: object, **keywords: Any) -> Evaluation:
    """Score forecasts of games that the fit never saw: a test set, walking forward in time, or else cross-validation.

    Nothing from a game but its date reaches the fit that predicts it, estimated priors included.

    Parameters
    ----------
    data : Comparisons, data frame, path or list of paths
    {options}
    **options_and_columns
        The keywords of `fit`. With `progress`, a bar is shown on stderr.

    Returns
    -------
    Evaluation
    """
    plan, keywords = take_options(EvaluationOptions, keywords)
    options, columns = take_options(FitOptions, keywords)
    options.check()
    plan.check()
    sources = [data] if plan.test is None else [data, plan.test]
    has_table = not all(isinstance(source, Data) for source in sources)

    def rows_in(source: object) -> Rows:
        takes_columns = not (has_table and isinstance(source, Data))  # they are for whichever of the two is a table
        return as_rows((source,), dict(columns) if takes_columns else {}, keep_rows=True)

    rows = rows_in(data)
    test = None if plan.test is None else rows_in(plan.test)
    return scored(forecast(rows, test, plan, options))


def scored(forecasts: Forecasts) -> Evaluation:
    wins, chances, importance, table, unknown = forecasts
    share_a = chances.share
    share_b = chances.loss + chances.draw / 2  # unlike 1 - share_a, it keeps its digits when it is tiny

    def mean(totals: Floats, games: Floats) -> float:
        weight = float(dot(importance, games))
        return float(dot(importance, totals)) / weight if weight else np.nan

    surprise = -wins.of_a * np.log(share_a.clip(min=_LEAST_CHANCE)) - wins.of_b * np.log(
        share_b.clip(min=_LEAST_CHANCE)
    )
    squared_error = wins.of_a * share_b**2 + wins.of_b * share_a**2 - wins.draw_mass
    # A share of a win counts as the most draws that could make it, and an even forecast is half right.
    half_draws = np.minimum(wins.draws / 2, np.minimum(wins.of_a, wins.of_b))
    backs_a = (1 + np.sign(share_a - share_b)) / 2
    right = (wins.of_a - half_draws) * backs_a + (wins.of_b - half_draws) * (1 - backs_a)
    return Evaluation(
        log_loss=mean(surprise, wins.games),
        brier=mean(squared_error, wins.games),
        accuracy=mean(right, wins.games - 2 * half_draws),
        games=float(wins.games.sum()),
        unknown=unknown,
        predictions=as_frame(table),
    )
