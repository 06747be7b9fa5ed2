"""Fit the training games of each split, and forecast those that were held out."""

import re
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from fastbtl.compute.threads import using_threads
from fastbtl.data.rows import Rows
from fastbtl.errors import DataError, collected_warnings, warn
from fastbtl.fitting.features import feature_table
from fastbtl.fitting.options import FitOptions
from fastbtl.fitting.run import fit_rows
from fastbtl.fitting.warm_start import FitOfPart
from fastbtl.results.frames import Table
from fastbtl.results.view import View
from fastbtl.support.progress import Stopwatch
from fastbtl.support.wording import option
from fastbtl.validation import tables
from fastbtl.validation.splits import EvaluationOptions, Split, splits_of

_KIND_OF_WARNING = 30  # so many characters of a message, less its numbers, tell which kind it is


class Forecasts(NamedTuple):
    """The held-out rows that could be predicted, in the order of the data, and the `unknown` games that could not."""

    table: Table
    unknown: float


def forecast(rows: Rows, test: Rows | None, plan: EvaluationOptions, options: FitOptions) -> Forecasts:
    are_rankings = (rows if test is None else test).sets is not None
    if are_rankings and plan.shrink:
        raise DataError(f"{option('shrink')} cannot be combined with choices and rankings")
    options = options._replace(features=feature_table(options.features, rows))
    splits = splits_of(rows, test, plan)
    table_of = tables.of_fields if are_rankings else partial(tables.of_games, shrink=plan.shrink)
    by_fold = []
    with using_threads(options.threads), collected_warnings() as messages:
        for fold, make_split in enumerate(_with_progress(splits) if options.progress else splits):
            training, held_out = make_split()
            view = View(fit_rows(training, options, Stopwatch(announce=False)))
            by_fold.append(table_of(view, held_out, fold))
            if plan.start is not None:  # this fit has seen only earlier games, so the next may start from it
                options = options._replace(init=FitOfPart(view, held_out))
    _warn_once_of_each_kind(messages)
    return _those_predicted({name: np.concatenate([table[name] for table in by_fold]) for name in by_fold[0]})


def _with_progress(splits: Sequence[Callable[[], Split]]) -> Iterable[Callable[[], Split]]:
    from rich.console import Console
    from rich.progress import track

    return track(splits, "fitting and predicting", console=Console(stderr=True))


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
    games = table["games"] * table["outcome"] if "entrant" in table else table["games"]  # a field counts once
    order = np.argsort(table["row"], kind="stable")
    predicted = {name: values[order[is_predicted[order]]] for name, values in table.items()}
    row = predicted.pop("row")  # so that it comes last
    predicted["row"] = np.ma.masked_array(np.nan_to_num(row).astype(np.int64), np.isnan(row))
    return Forecasts(predicted, float(games[~is_predicted].sum()))
