"""Score forecasts of games that the fit never saw."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from fastbtl.api import as_rows
from fastbtl.compute.arrays import Mask
from fastbtl.compute.threads import using_threads
from fastbtl.compute.vectors import dot
from fastbtl.data.coded import objects
from fastbtl.data.columns import as_dates, days_of
from fastbtl.data.rows import Data, Rows
from fastbtl.errors import DataError, collected_warnings, warn
from fastbtl.fitting.run import Options, fit_rows, split_options
from fastbtl.model.likelihoods.draws import OUTCOME_TALLIES, draws_in
from fastbtl.model.likelihoods.likelihood import Chances
from fastbtl.results.board import Table, as_frame
from fastbtl.results.prediction import fixtures_in, predict
from fastbtl.results.result import Result
from fastbtl.results.view import View
from fastbtl.support.checks import require_count
from fastbtl.support.progress import Stopwatch
from fastbtl.support.wording import option

if TYPE_CHECKING:
    import polars as pl

EVERY, FOLDS = 28, 5
_MOST_SINGLE_GAMES = 50_000_000  # into which rows of counts are split for cross-validation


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
    predictions: "pl.DataFrame" = field(repr=False)


class Plan(NamedTuple):
    """The keywords of `evaluate` that choose which games are held out."""

    start: object = None
    end: object = None
    every: int = EVERY
    folds: int = FOLDS
    seed: int = 0

    def check(self, *, has_test: bool) -> None:
        require_count(1, every=self.every)
        require_count(2, folds=self.folds)
        require_count(seed=self.seed)
        given = [
            name
            for name, value in self._asdict().items()
            if value is not None and (name in ("start", "end") or value != self._field_defaults[name])
        ]
        ways = [
            way
            for way in (
                ["test"] * has_test,
                [n for n in given if n in ("start", "end", "every")],
                [n for n in given if n in ("folds", "seed")],
            )
            if way
        ]
        if len(ways) > 1:
            raise DataError(f"{option(ways[0][0])} cannot be combined with {option(ways[1][0])}")
        if self.start is None and (lone := {"end", "every"} & set(given)):
            raise DataError(f"{option(min(lone))} needs {option('start')}")


Split = Callable[[], tuple[Rows, Rows]]


def _single_games(rows: Rows) -> Rows:
    """A fold takes games, and not whole rows of counts, where the counts are whole."""
    games, draws = rows.games, draws_in(rows.games.tally)
    counts = np.column_stack([games.wins_a - draws / 2, draws, games.wins_b - draws / 2])
    if rows.whole is False or np.any(counts % 1) or not len(counts) < counts.sum() <= _MOST_SINGLE_GAMES:
        return rows
    row, outcome = np.divmod(np.arange(counts.size).repeat(counts.ravel().astype(int)), 3)
    singles = rows.select(row)
    columns = singles.columns.numbered(len(row))
    return replace(singles, games=singles.games._replace(tally=OUTCOME_TALLIES[outcome]), columns=columns, whole=True)


def _split(rows: Rows, known: Mask, hidden: Mask) -> tuple[Rows, Rows]:
    training = rows.select(known)
    if "decay" in training.columns:  # counted from the last day that the fit sees
        numbers = training.columns.numbers
        training = replace(
            training,
            columns=training.columns._replace(numbers={**numbers, "decay": numbers["decay"] / numbers["decay"].max()}),
        )
    return training, rows.select(hidden)


def _by_fold(rows: Rows, plan: Plan) -> list[Split]:
    if "cluster" in rows.columns:
        unit, units = np.unique(rows.columns.categories["cluster"].codes, return_inverse=True)[1], "clusters"
    else:
        rows = _single_games(rows)
        unit, units = np.arange(len(rows.games.tally)), "rows"
    if (count := int(unit.max()) + 1) < plan.folds:
        raise DataError(f"{option('folds', plan.folds)} needs as many {units}, and there are {count}")
    fold = (np.random.default_rng(plan.seed).permutation(count) % plan.folds)[unit]
    return [lambda each=each: _split(rows, fold != each, fold == each) for each in range(plan.folds)]  # type: ignore[misc]


def _by_date(rows: Rows, plan: Plan) -> list[Split]:
    if "date" not in rows.columns:
        raise DataError(f"{option('start')} needs {option('date')}, the day of each game")
    days, first = rows.columns.numbers["date"], days_of(plan.start, "start")
    window = np.where(
        (days >= first) & (days <= (np.inf if plan.end is None else days_of(plan.end, "end"))),
        (days - first) // plan.every,
        -1,
    )
    if days.min() >= first or window.max() < 0:
        span = "the games run from {} to {}".format(*as_dates(np.array([days.min(), days.max()])))
        raise DataError(f"{option('start')} must have games before it to fit, and from it on to predict; {span}")

    def period(number: int) -> tuple[Rows, Rows]:
        return _split(rows, days < first + number * plan.every, window == number)

    return [partial(period, each) for each in np.unique(window[window >= 0])]


def _forecasts(
    splits: Iterable[Split], options: Options, *, shrink: bool, is_walk: bool
) -> Iterator[tuple[Rows, Chances]]:
    for split in splits:
        training, hidden = split()
        view = View(fit_rows(training, options, Stopwatch(announce=False)))
        if missing := view.fit.coef.keys() - hidden.columns.covariates.keys():
            raise DataError(f"the games in {option('test')} lack the covariate {min(missing)!r}")
        yield (
            hidden,
            predict(
                view, fixtures_in(view.fit, hidden.items, hidden.games.edges, hidden.columns), "nan", shrink=shrink
            ),
        )
        options = options._replace(init=Result(view)) if is_walk else options  # it has seen only earlier games


def _table(fold: int, rows: Rows, chances: Chances) -> Table:
    games, columns = rows.games, rows.columns
    table: Table = {"a": rows.items[games.edges.a], "b": rows.items[games.edges.b]}
    if "date" in columns:
        table["date"] = as_dates(columns.numbers["date"])
    if "group" in columns:
        table["group"] = objects([*columns.categories["group"].values, None])[columns.categories["group"].codes]
    table |= {"fold": np.full(len(games.tally), fold), "games": games.games, "outcome": games.wins_a / games.games}
    table |= {"share": chances.share, **chances._asdict()}
    return table | {
        "row": columns.numbers.get("row", np.zeros(len(games.tally))),
        "mass": games.draw_mass,
        "weight": columns.numbers.get("sampling_weights", np.ones(len(games.tally))),
    }


def _scored(table: Table) -> Evaluation:
    known = ~np.isnan(table["share"])
    if not known.any():
        raise DataError(
            "none of the games held out can be predicted: their items have no earlier games, or none in common"
        )
    unknown, order = (
        float(table["games"][~known].sum()),
        np.flatnonzero(known)[np.argsort(table.pop("row")[known], kind="stable")],
    )
    table = {name: values[order] for name, values in table.items()}
    mass, weight, games, outcome, share = (
        table.pop("mass"),
        table.pop("weight"),
        table["games"],
        table["outcome"],
        table["share"],
    )
    won, lost, other = games * outcome, games * (1 - outcome), table["loss"] + table["draw"] / 2
    surprise = -won * np.log(share.clip(min=1e-300)) - lost * np.log(other.clip(min=1e-300))
    half_drawn = np.minimum(2 * mass, np.minimum(won, lost))
    right = (won - half_drawn) * (1 + np.sign(share - other)) / 2 + (lost - half_drawn) * (
        1 - np.sign(share - other)
    ) / 2
    log_loss, brier = (
        float(dot(weight, each) / dot(weight, games)) for each in (surprise, won * other**2 + lost * share**2 - mass)
    )
    decided = float(dot(weight, games - 2 * half_drawn))
    return Evaluation(
        log_loss,
        brier,
        float(dot(weight, right)) / decided if decided else np.nan,
        float(games.sum()),
        unknown,
        as_frame(table),
    )


def _with_progress(splits: Sequence[Split]) -> Iterable[Split]:
    from rich.console import Console
    from rich.progress import track

    return track(splits, "fitting and predicting", console=Console(stderr=True))


def evaluate_rows(rows: Rows, test: Rows | None, plan: Plan, options: Options, *, shrink: bool) -> Evaluation:
    if rows.sets is not None or (test is not None and test.sets is not None):
        raise DataError("evaluation scores games between two items, and cannot be combined with choices and rankings")
    splits = (
        [lambda: (rows, test)]
        if test is not None
        else _by_fold(rows, plan)
        if plan.start is None
        else _by_date(rows, plan)
    )
    with using_threads(options.threads), collected_warnings() as messages:
        steps = _with_progress(splits) if options.progress else splits
        tables = [
            _table(fold, *each)
            for fold, each in enumerate(_forecasts(steps, options, shrink=shrink, is_walk=plan.start is not None))
        ]
    for message in {re.sub(r"[0-9,]", "", each)[:30]: each for each in messages}.values():  # the last of each kind
        warn(message)
    return _scored({name: np.concatenate([table[name] for table in tables]) for name in tables[0]})


def evaluate(
    data: object,
    *,
    test: object = None,
    start: object = None,
    end: object = None,
    every: int = EVERY,
    folds: int = FOLDS,
    seed: int = 0,
    shrink: bool = False,
    **options_and_columns: Any,
) -> Evaluation:
    """Score forecasts of games that the fit never saw: a test set, walking forward in time, or else cross-validation.

    Nothing from a game but its date reaches the fit that predicts it, estimated priors included.

    Parameters
    ----------
    data : Comparisons, data frame, path or list of paths
    test : likewise, optional
        Predict these games from all of `data`.
    start, end : date, optional
        Predict the games from `start` to `end`, both included, `every` so many days from all earlier games.
    every : int, optional
    folds, seed : int, optional
        Of cross-validation, which keeps a `cluster` in one fold.
    shrink : bool, optional
        As for `Result.predict`.
    **options_and_columns
        The keywords of `fit`. With `progress`, a bar is shown on stderr.

    Returns
    -------
    Evaluation
    """
    plan, (options, columns) = Plan(start, end, every, folds, seed), split_options(options_and_columns)
    options.check()
    plan.check(has_test=test is not None)
    sources = [each for each in (data, test) if each is not None]
    # Column names are for whichever of the two is a table.
    for_tables = any(isinstance(each, Data) for each in sources) and not all(isinstance(each, Data) for each in sources)
    rows = [
        as_rows((each,), {} if for_tables and isinstance(each, Data) else dict(columns), keep_rows=True)
        for each in sources
    ]
    return evaluate_rows(rows[0], rows[1] if test is not None else None, plan, options, shrink=shrink)
