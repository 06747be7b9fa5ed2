"""Score forecasts of games that the fit never saw."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from fastbtl.data.rows import Data, Rows
from fastbtl.fitting.inputs import as_rows
from fastbtl.fitting.options import FitOptions
from fastbtl.results.frames import as_frame
from fastbtl.support.options import take_options, with_options
from fastbtl.validation import scoring
from fastbtl.validation.forecasts import Forecasts, forecast
from fastbtl.validation.splits import EvaluationOptions

if TYPE_CHECKING:
    import polars as pl


@dataclass(frozen=True, eq=False)
class Evaluation:
    """How well games that were not fitted were forecast.

    Attributes
    ----------
    log_loss, brier : float
        The mean of -(y log p + (1 - y) log(1 - p)), and of (y - p)^2, for a's share y and its forecast p. For
        rankings, they are the mean of -log p for the winner, and half the sum of (y - p)^2 over the field.
    accuracy : float
        How often the favourite won, among games that were not drawn.
    games, unknown : float
        The games scored, and those left out because they could not be predicted.
    predictions : polars.DataFrame
        A row for each row scored: `a`, `b`, any `date` and `group`, the `fold` that predicted it, its `games`, a's
        `outcome`, the forecast `share`, `win`, `draw` and `loss`, and its number in the data as `row`. For rankings
        there is a row for each `entrant`, whose `outcome` is 1 if it won.
    outcome_log_loss, rps : float or None
        The log-loss of win, draw and loss as three results, and their ranked probability score, averaged over its two
        steps. They are None where the model gives draws no chance.
    """

    log_loss: float
    brier: float
    accuracy: float
    games: float
    unknown: float
    predictions: pl.DataFrame = field(repr=False)
    outcome_log_loss: float | None = None
    rps: float | None = None


@with_options(EvaluationOptions, others="options_and_columns")
def evaluate(data: object, **keywords: Any) -> Evaluation:
    """Score forecasts of games that the fit never saw: a test set, walking forward in time, or else cross-validation.

    Nothing from a game but its date reaches the fit that predicts it, estimated priors included.

    Parameters
    ----------
    data : Comparisons, Choices, data frame, path or list of paths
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
    table = forecasts.table
    scores = scoring.of_fields(table) if "entrant" in table else scoring.of_games(table)
    shown = {name: values for name, values in table.items() if name not in scoring.ONLY_FOR_SCORING}
    return Evaluation(**scores._asdict(), unknown=forecasts.unknown, predictions=as_frame(shown))
