"""Fit the training games of each split, and forecast those that were held out."""

import re
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from fastbtl.compute.arrays import Floats
from fastbtl.compute.threads import using_threads
from fastbtl.data.coded import objects
from fastbtl.data.columns import as_dates
from fastbtl.data.rows import Rows
from fastbtl.data.wins import Wins
from fastbtl.errors import DataError, collected_warnings, warn
from fastbtl.fitting.options import FitOptions
from fastbtl.fitting.run import fit_rows
from fastbtl.model.likelihoods.likelihood import Chances
from fastbtl.results.fit import Fit
from fastbtl.results.frames import Table
from fastbtl.results.prediction import Fixtures, PredictionOptions, fixtures_in, predict, unknown_groups
from fastbtl.results.result import Result
from fastbtl.results.view import View
from fastbtl.support.progress import Stopwatch
from fastbtl.support.text import how_many
from fastbtl.support.wording import option
from fastbtl.validation.splits import EvaluationOptions, Split, splits_of

_KIND_OF_WARNING = 30  # so many characters of a message, less its numbers, tell which kind it is


class Forecasts(NamedTuple):
    """The held-out rows that could be predicted, in the order of the data, and the `unknown` games that could not.

    `table` is what users are shown of them.
    """

    wins: Wins
    chances: Chances
    importance: Floats
    table: Table
    unknown: float


def forecast(rows: Rows, test: Rows | None, plan: EvaluationOptions, options: FitOptions) -> Forecasts:
    if rows.sets is not None or (test is not None and test.sets is not None):
        raise DataError("evaluation scores games between two items, and cannot be combined with choices and rankings")
    splits = splits_of(rows, test, plan)
    tables = []
    with using_threads(options.threads), collected_warnings() as messages:
        for fold, make_split in enumerate(_with_progress(splits) if options.progress else splits):
            training, held_out = make_split()
            view = View(fit_rows(training, options, Stopwatch(announce=False)))
            tables.append(_table(fold, held_out, _chances(view, held_out, shrink=plan.shrink)))
            if plan.start is not None:  # this fit has seen only earlier games, so the next may start from it
                options = options._replace(init=Result(view))
    _warn_once_of_each_kind(messages)
    return _those_predicted({name: np.concatenate([table[name] for table in tables]) for name in tables[0]})


def _with_progress(splits: Sequence[Callable[[], Split]]) -> Iterable[Callable[[], Split]]:
    from rich.console import Console
    from rich.progress import track

    return track(splits, "fitting and predicting", console=Console(stderr=True))


def _chances(view: View, games: Rows, *, shrink: bool) -> Chances:
    if missing := view.fit.coef.keys() - games.columns.covariates.keys():
        raise DataError(f"the games in {option('test')} lack the covariate {min(missing)!r}")
    fixtures = fixtures_in(view.fit, games.items, games.games.edges, games.columns)
    _warn_of_missing_groups(view.fit, games, fixtures)
    return predict(view, fixtures, PredictionOptions("nan", shrink))


def _warn_of_missing_groups(fit: Fit, games: Rows, fixtures: Fixtures) -> None:
    if len(fit.groups) and "group" not in games.columns:
        warn(f"the games in {option('test')} have no groups, so the overall scores are used")
    if unknown := unknown_groups(fit, fixtures, games.columns):
        warn(f"the overall scores are used for {how_many(len(unknown.rows), 'held-out row')}: {unknown.cause}")


def _table(fold: int, rows: Rows, chances: Chances) -> Table:
    """List the columns that users are shown, and then those that only the scoring needs."""
    sides, wins, columns = rows.games.edges, rows.games.wins, rows.columns
    table: Table = {"a": rows.items[sides.a], "b": rows.items[sides.b]}
    if "date" in columns:
        table["date"] = as_dates(columns.numbers["date"])
    if "group" in columns:
        names, codes = columns.categories["group"]
        table["group"] = objects([*names, None])[codes]
    table |= {"fold": np.full(len(wins), fold), "games": wins.games, "outcome": wins.of_a / wins.games}
    table |= {"share": chances.share, **chances._asdict()}
    table["row"] = columns.numbers.get("row", np.zeros(len(wins)))
    table["tally"] = np.column_stack([wins.of_a, wins.of_b, wins.draw_mass])
    table["importance"] = columns.numbers.get("sampling_weights", np.ones(len(wins)))
    return table


def _warn_once_of_each_kind(messages: list[str]) -> None:
    last_of_kind = {re.sub(r"[0-9,]", "", message)[:_KIND_OF_WARNING]: message for message in messages}
    for message in last_of_kind.values():
        warn(message)


def _those_predicted(table: Table) -> Forecasts:
    is_predicted = ~np.isnan(table["share"])
    if not is_predicted.any():
        raise DataError(
            "none of the games held out can be predicted: their items have no earlier games, or none in common"
        )
    unknown = float(table["games"][~is_predicted].sum())
    order = np.argsort(table.pop("row"), kind="stable")
    table = {name: values[order[is_predicted[order]]] for name, values in table.items()}
    wins = Wins(table.pop("tally"))
    importance = table.pop("importance")
    return Forecasts(wins, Chances(table["win"], table["draw"], table["loss"]), importance, table, unknown)
