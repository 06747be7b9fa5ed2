"""Which games are held out from each fit: folds, or the periods of a walk forward in time."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Annotated, NamedTuple

import numpy as np

from fastbtl.compute.arrays import Mask
from fastbtl.data.columns import as_dates, days_of
from fastbtl.data.rows import Rows
from fastbtl.data.wins import OUTCOME_SHARES, Wins
from fastbtl.errors import DataError
from fastbtl.results.prediction import Shrink
from fastbtl.support.checks import require_count
from fastbtl.support.options import About
from fastbtl.support.wording import option

_MOST_SINGLE_GAMES = 50_000_000  # into which rows of counts are split for cross-validation
_WAYS = [("test",), ("start", "end", "every"), ("folds", "seed")]  # the keywords of each way to hold games out


class EvaluationOptions(NamedTuple):
    """The keywords of `evaluate`, of which all but `shrink` choose the games that are held out."""

    test: Annotated[
        object, About("Predict these games from all of the others.", metavar="FILE", type_name="like `data`")
    ] = None
    start: Annotated[
        object,
        About(
            "Or walk forward from this day.",
            "Each period is predicted from all earlier games.",
            metavar="DATE",
            type_name="date",
        ),
    ] = None
    end: Annotated[object, About("The last day to predict.", metavar="DATE", type_name="date")] = None
    every: Annotated[int, About("The days between refits.", metavar="DAYS")] = 28
    folds: Annotated[int, About("Or cross-validate in so many folds.", "A `cluster` stays in one.", metavar="K")] = 5
    seed: Annotated[int, About("The seed that deals the folds.", metavar="N")] = 0
    shrink: Shrink = False

    def check(self) -> None:
        require_count(1, every=self.every)
        require_count(2, folds=self.folds)
        require_count(seed=self.seed)
        given_by_way = ([name for name in way if self._is_given(name)] for way in _WAYS)
        chosen = [given[0] for given in given_by_way if given]
        if len(chosen) > 1:
            raise DataError(f"{option(chosen[0])} cannot be combined with {option(chosen[1])}")
        if chosen in (["end"], ["every"]):
            raise DataError(f"{option(chosen[0])} needs {option('start')}")

    def _is_given(self, name: str) -> bool:
        value = getattr(self, name)
        default = self._field_defaults[name]
        return value is not None and (default is None or value != default)


class Split(NamedTuple):
    training: Rows
    held_out: Rows


def splits_of(rows: Rows, test: Rows | None, plan: EvaluationOptions) -> list[Callable[[], Split]]:
    """Return a function to make each split, so that only one copy of the games is held at a time."""
    if test is not None:
        return [partial(Split, rows, _numbered(test))]
    rows = _numbered(rows)
    return _by_fold(rows, plan) if plan.start is None else _by_date(rows, plan)


def _numbered(rows: Rows) -> Rows:
    """Number the games, unless merging has lost which row each came from. A ranking has its number already."""
    return rows if rows.is_merged else replace(rows, columns=rows.columns.numbered(rows.size))


def _split(rows: Rows, is_known: Mask, is_held_out: Mask) -> Split:
    training = rows.select(is_known)
    if "decay" in training.columns:  # it is counted from the last day that the fit sees
        decay = training.columns.numbers["decay"]
        training = replace(training, columns=training.columns.with_numbers(decay=decay / decay.max()))
    return Split(training, rows.select(is_held_out))


def _by_fold(rows: Rows, plan: EvaluationOptions) -> list[Callable[[], Split]]:
    is_clustered = "cluster" in rows.columns
    if is_clustered:
        _, unit = np.unique(rows.columns.categories["cluster"].codes, return_inverse=True)
    elif rows.sets is not None:
        _, unit = np.unique(rows.sets.ranking, return_inverse=True)
    else:
        rows = _as_single_games(rows)
        unit = np.arange(rows.size)
    count = int(unit.max()) + 1
    if count < plan.folds:
        units = "clusters" if is_clustered else "rows"
        raise DataError(f"{option('folds', plan.folds)} needs as many {units}, and there are {count}")
    fold = (np.random.default_rng(plan.seed).permutation(count) % plan.folds)[unit]

    def without_fold(number: int) -> Split:
        return _split(rows, fold != number, fold == number)

    return [partial(without_fold, number) for number in range(plan.folds)]


def _as_single_games(rows: Rows) -> Rows:
    """Give each game a row of its own where the counts are whole, so that a fold takes games and not whole pairs."""
    counts = np.column_stack(rows.games.wins.outcomes())
    if rows.whole is False or np.any(counts % 1) or not len(counts) < counts.sum() <= _MOST_SINGLE_GAMES:
        return rows
    cell = np.arange(counts.size).repeat(counts.ravel().astype(int))
    row, outcome = np.divmod(cell, len(OUTCOME_SHARES))
    singles = rows.select(row)
    games = singles.games._replace(tally=Wins.of_single_games(np.take(OUTCOME_SHARES, outcome)).tally)
    columns = singles.columns
    if "row" not in columns:  # the column also tells that the games are no longer merged
        columns = columns.with_numbers(row=np.full(len(row), np.nan))
    return replace(singles, games=games, columns=columns, whole=True)


def _by_date(rows: Rows, plan: EvaluationOptions) -> list[Callable[[], Split]]:
    if "date" not in rows.columns:
        raise DataError(f"{option('start')} needs {option('date')}, the day of each game")
    days = rows.columns.numbers["date"]
    first = days_of(plan.start, "start")
    last = np.inf if plan.end is None else days_of(plan.end, "end")
    is_predicted = (days >= first) & (days <= last)
    if days.min() >= first or not is_predicted.any():
        raise DataError(
            f"{option('start')} must have games before it to fit, and from it on to predict; "
            f"the games run from {as_dates(days.min())} to {as_dates(days.max())}"
        )
    period = (days - first) // plan.every

    def before_period(number: int) -> Split:
        return _split(rows, period < number, is_predicted & (period == number))

    return [partial(before_period, number) for number in np.unique(period[is_predicted])]
