"""The outcome of a fit, and what can be asked of it."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, cast, get_args

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fastbtl.compute.arrays import Floats, Ints, Label, Labels, PerColumn, read_only
from fastbtl.compute.threads import using_threads
from fastbtl.data.columns import as_dates, days_of
from fastbtl.errors import DataError
from fastbtl.fitting.update import later_rows, updated
from fastbtl.inference.ranks import ranks, strengths
from fastbtl.model.elo import ELO_BASE
from fastbtl.model.likelihoods.table import has_draw_parameter
from fastbtl.model.spec import MethodName, ModelName
from fastbtl.results.board import BoardOptions, build_board, position_of
from fastbtl.results.differences import differences
from fastbtl.results.display import markdown, summary
from fastbtl.results.fit import Info
from fastbtl.results.fixtures import Unknown, field_of, fixtures_of, group_codes, warn_of_omitted
from fastbtl.results.frames import Backend, as_frame
from fastbtl.results.history import history
from fastbtl.results.next_pairs import PairOptions, next_pairs
from fastbtl.results.page.document import TITLE, page
from fastbtl.results.page.notebook import fragment
from fastbtl.results.prediction import PredictionOptions, expected_gaps, predict, win_chances
from fastbtl.results.rank_intervals import RanksBy, rank_intervals_among
from fastbtl.results.reliability import reliability
from fastbtl.results.residuals import misfit_table
from fastbtl.results.sampling import sample
from fastbtl.results.storage.files import load_view, save_view
from fastbtl.results.uncertainty import Kind
from fastbtl.results.variances import score_variances, variances_among
from fastbtl.results.view import View, Viewed, view_of
from fastbtl.support.checks import require_choice
from fastbtl.support.options import only_options, with_options
from fastbtl.support.progress import Stopwatch
from fastbtl.support.wording import option

if TYPE_CHECKING:
    import polars as pl


@dataclass(frozen=True, eq=False, repr=False)
class Result(Viewed):
    """Fitted scores, as `fit` returns them. Immutable; every array is aligned with `items`.

    Wherever `kind` is asked for, it is "model", "sandwich", "cluster" or "quasi". By default it is "cluster" if the
    games have clusters or several judges, else "sandwich" if they have sampling weights, else "model".
    """

    @property
    def items(self) -> Labels:
        """The labels."""
        return read_only(self._view.fit.rows.items)

    @property
    def scores(self) -> Floats:
        """Log-strengths, or points under the model "margin". NaN with no games, features or fixed score.

        A component has mean 0, unless fixed scores, drift, groups, teams or features set its level.
        """
        return self._view.scores

    @cached_property
    def strengths(self) -> Floats:
        """exp(scores), summing to 1 in each component."""
        return read_only(strengths(self.component, self.scores))

    @property
    def component(self) -> Ints:
        """Each item's connected component: 0 is the largest, ties going to the first item; -1 with no score."""
        return self._view.component

    @cached_property
    def rank(self) -> Ints:
        """1 plus the number of items in the component that lead by more than 1e-7; 0 with no score."""
        return read_only(ranks(self.component, self.scores))

    @property
    def games(self) -> Floats:
        """Games played, counting `weights` but not half-life or sampling weights."""
        return read_only(self._view.ledger.games)

    @property
    def names(self) -> Labels | None:
        """The names shown for the ids, if there are any."""
        names = self._view.fit.rows.names
        return None if names is None else read_only(names)

    @property
    def last_played(self) -> NDArray[np.datetime64] | None:
        """The day of each item's last game, if the games have dates."""
        days = self._view.ledger.last_day
        return None if days is None else read_only(as_dates(days))

    @property
    def method(self) -> MethodName:
        """The method, as given or as chosen for these games."""
        return self._view.fit.spec.method

    @property
    def model(self) -> ModelName:
        """The law of a game's result."""
        return self._view.fit.spec.model

    @property
    def prior(self) -> float | Literal["auto", "firth"]:
        """The precision used, or "firth", or "auto" where the automatic prior added pseudo-games."""
        return cast(float | Literal["auto", "firth"], self._view.fit.spec.prior)

    @property
    def drift(self) -> float | None:
        """The standard deviation of a score's change in a year, as given or estimated."""
        return cast(float | None, self._view.fit.spec.scales.get("drift"))

    @property
    def group_sd(self) -> float | None:
        """The standard deviation of an item's offset in a group, as given or estimated."""
        return cast(float | None, self._view.fit.spec.scales.get("group_sd"))

    @property
    def margin_sd(self) -> float | None:
        """Under the model "margin", the standard deviation of a margin about its forecast, as given or estimated."""
        return cast(float | None, self._view.fit.spec.margin_sd)

    @property
    def info(self) -> Info:
        """How the fit went."""
        return self._view.fit.info

    @property
    def coef(self) -> dict[str, float]:
        """The coefficient of each covariate and feature, and "size" where teams differ in size."""
        return self._view.fit.coef

    @property
    def coef_stderr(self) -> dict[str, float]:
        """Each coefficient's standard error, of the default kind."""
        return dict(self._view.uncertainty.border_errors.coef) if self.coef else {}

    @property
    def draw(self) -> float | None:
        """Davidson's nu, or Rao and Kupper's tau; None with no draw model."""
        if not has_draw_parameter(self.model):
            return None
        fit = self._view.fit
        reported = fit.likelihood.reported(fit.parameter)
        return 0.0 if reported is None else reported.value

    @property
    def draw_stderr(self) -> float | None:
        """The standard error of `draw`; NaN if no game was drawn."""
        if not has_draw_parameter(self.model):
            return None
        return self._view.uncertainty.border_errors.draw if len(self._view.fit.parameter) else np.nan

    @property
    def log_likelihood(self) -> float:
        """The log-likelihood of the games as weighted, with no prior and no binomial constants."""
        return self._view.fit.log_likelihood

    @cached_property
    def reliability(self) -> float:
        """The share of the true scores' variance that the games reveal, from 0 to 1. It costs another fit."""
        return reliability(self._view)

    def misfit(self, by: Literal["item", "judge", "pair"] = "item") -> pl.DataFrame:
        """How erratic each item's or each judge's games were, or which pairs the ranking does not explain.

        Parameters
        ----------
        by : {"item", "judge", "pair"}, optional

        Returns
        -------
        polars.DataFrame
            With `item` or `judge`, `games`, `infit` (squared residuals over their variances, each summed) and `outfit`
            (the mean of their ratios). 1 is as the model expects, and more is more erratic.

            By pair: `a`, `b`, `games`, a's `share` of the wins, the share `expected`, and the `residual` in standard
            deviations, largest first. a is the side that did better than expected.
        """
        return as_frame(misfit_table(self._view.fit, by))

    @with_options(PredictionOptions)
    def probabilities(
        self,
        a: ArrayLike,
        b: ArrayLike,
        covariates: Mapping[str, ArrayLike] | None = None,
        *,
        date: object = None,
        group: ArrayLike | None = None,
        **options: Any,
    ) -> tuple[PerColumn, PerColumn, PerColumn]:
        """The chances that a wins, draws and loses. That of a draw is 0 unless draws are modelled.

        Parameters
        ----------
        a, b, covariates, date, group
            As for `predict`.
        {options}

        Returns
        -------
        win, draw, loss : float or numpy.ndarray
        """
        how = only_options(PredictionOptions, options)
        how.check()
        fixtures, shape = fixtures_of(self._view.fit, a, b, covariates, date, group, how.unknown)
        warn_of_omitted(self._view.fit, fixtures)
        chances = predict(self._view, fixtures, how)
        win, draw, loss = (chance.reshape(shape)[()] for chance in chances)
        return win, draw, loss

    @with_options(PredictionOptions)
    def predict(
        self,
        a: ArrayLike,
        b: ArrayLike,
        covariates: Mapping[str, ArrayLike] | None = None,
        *,
        date: object = None,
        group: ArrayLike | None = None,
        **options: Any,
    ) -> PerColumn:
        """a's expected share of the win, a draw being half.

        Parameters
        ----------
        a, b : label or array_like of labels
            Ids, or the names that the board shows. For a fit of teams, each side may be a row of members.
        covariates : mapping, optional
            Values by name. Those omitted are 0, with a warning; for "home", that is neutral ground.
        date, group : optional
            One, or one for each pair, for a fit with drift or groups. By default the latest or overall scores.
        {options}

        Returns
        -------
        float or numpy.ndarray
            NaN on a date before an item's first game, and across components as for `difference`.
        """
        win, draw, _ = self.probabilities(a, b, covariates, date=date, group=group, **options)
        return win + draw / 2

    @with_options(PredictionOptions)
    def margin(
        self,
        a: ArrayLike,
        b: ArrayLike,
        covariates: Mapping[str, ArrayLike] | None = None,
        *,
        date: object = None,
        group: ArrayLike | None = None,
        **options: Any,
    ) -> PerColumn:
        """Under the model "margin", a's expected points minus b's. It is the same with `shrink` as without.

        Parameters
        ----------
        a, b, covariates, date, group
            As for `predict`.
        {options}

        Returns
        -------
        float or numpy.ndarray
        """
        if self.model != "margin":
            raise DataError(f"margin needs a fit made with {option('model', 'margin')}")
        how = only_options(PredictionOptions, options)
        how.check()
        fixtures, shape = fixtures_of(self._view.fit, a, b, covariates, date, group, how.unknown)
        warn_of_omitted(self._view.fit, fixtures)
        return expected_gaps(self._view, fixtures, how.unknown).reshape(shape)[()]

    def win_chances(
        self, field: ArrayLike, *, date: object = None, group: Label | None = None, unknown: Unknown = "error"
    ) -> Floats:
        """Each entrant's chance to come first among them, with no tie and no covariates.

        Parameters
        ----------
        field : array_like of labels
            The entrants. For a fit of teams, each may be a row of members, such as a driver and a car.
        date, group, unknown : optional
            As for `predict`.

        Returns
        -------
        numpy.ndarray
            They add up to 1, or are all NaN if any entrant cannot be compared with the rest.
        """
        PredictionOptions(unknown).check()
        entrants, context = field_of(self._view.fit, field, date, group, unknown)
        return win_chances(self._view, entrants, np.array([len(entrants)]), context, unknown)

    def update(self, *data: Any, **columns: Any) -> Result:
        """The result of all the earlier games and these, with the same settings.

        An estimated setting keeps its value, with two exceptions. One that had stopped at its limit is estimated
        afresh, as are `margin_sd` and `group_sd` once the rows have more than doubled.

        Parameters
        ----------
        *data
            The new games, in any form that `fit` takes.
        **columns
            As for `fit`. A table is read with the same columns as the first, unless others are named. For a fit with
            features, `features` adds rows to its table.

        Returns
        -------
        Result
            With the latest overall scores, also after `at` or `group`.
        """
        fit = self._view.whole_fit
        features = columns.pop("features", None)
        stopwatch = Stopwatch(announce=False)
        with using_threads(fit.threads):
            stopwatch.begin("assemble")
            return Result(View(updated(fit, later_rows(fit.rows, data, columns), features, stopwatch)))

    def elo(self, base: float = ELO_BASE, anchor: Label | None = None) -> Floats:
        """Scores on the Elo scale: base + 400 / ln 10 x k x score.

        k is 1 for the logit model. For any other, it makes Elo's formula give the model's share in a close game.

        Parameters
        ----------
        base : float, optional
        anchor : label, optional
            The item to place at `base`. All ratings shift by the same amount.

        Returns
        -------
        numpy.ndarray
        """
        at_base = 0.0 if anchor is None else self.scores[position_of(self._view, anchor)]
        return base + self._view.fit.elo_per_score * (self.scores - at_base)

    def stderr(self, reference: Label | None = None, kind: Kind | None = None) -> Floats:
        """Standard errors of the scores.

        Exact up to 3,000 unknowns, and under "wls" or "mle" on plain chains, trees and grids. Otherwise seeded probing
        continues until 95% of them should be within 2% (4.5% with drift, groups or teams), or for 512 probes, which
        leaves 6%.

        With drift, groups, teams or features they include the error of the scores' common level, which a board's
        errors leave out.

        Parameters
        ----------
        reference : label, optional
            Give the error of each score minus this item's. Other components are as for `difference`.
        kind : str, optional

        Returns
        -------
        numpy.ndarray
        """
        position = None if reference is None else position_of(self._view, reference)
        return np.sqrt(score_variances(self._view, self._view.uncertainty.checked(kind), position).values)

    def interval(
        self, level: float = 0.95, kind: Kind | None = None, *, reference: Label | None = None
    ) -> tuple[Floats, Floats]:
        """A confidence interval for each score, or for each score minus the reference's.

        Parameters
        ----------
        level : float, optional
        kind : str, optional
        reference : label, optional

        Returns
        -------
        low, high : numpy.ndarray
        """
        uncertainty = self._view.uncertainty
        margin = uncertainty.stderrs_to_each_side(level, uncertainty.checked(kind)) * self.stderr(reference, kind)
        centre = self.scores - (0.0 if reference is None else self.scores[position_of(self._view, reference)])
        return centre - margin, centre + margin

    def rank_interval(
        self, level: float = 0.95, kind: Kind | None = None, *, by: RanksBy = "scores"
    ) -> tuple[Ints, Ints]:
        """Intervals for the ranks that hold for all items at once, with at least the given probability.

        Parameters
        ----------
        level : float, optional
        kind : str, optional
        by : {"scores", "differences"}, optional
            From simultaneous intervals for the scores, or for their gaps, which is tighter and slower.

        Returns
        -------
        low, high : numpy.ndarray
            The best and the worst rank; 0 for an item with no score.
        """
        require_choice(get_args(RanksBy), by=by)
        shown = self.component >= 0
        used = self._view.uncertainty.checked(kind)
        stderr = np.sqrt(variances_among(self._view, shown, used).values)
        return rank_intervals_among(self._view, shown, self.scores, stderr, level, used, by)

    def difference(self, a: ArrayLike, b: ArrayLike, kind: Kind | None = None) -> tuple[PerColumn, PerColumn]:
        """The gap between two scores, with its exact standard error at any size.

        Parameters
        ----------
        a, b : label or array_like of labels
            For a fit of teams, each side may be a row of members.
        kind : str, optional

        Returns
        -------
        gap, stderr : float or numpy.ndarray
            NaN across components, unless a prior relates them, as it does with drift, groups, teams or features.
        """
        sides, shape = fixtures_of(self._view.fit, a, b)
        gap, variance = differences(self._view, sides, self._view.uncertainty.checked(kind))
        return gap.reshape(shape)[()], np.sqrt(variance.reshape(shape))

    def sample(self, count: int, *, seed: int = 0) -> Floats:
        """Joint draws of the scores from their Gaussian errors, for questions such as how likely an item is the best.

        The errors are of the default kind. In a fit of more than 3,000 unknowns or items, each draw costs a solve.

        Parameters
        ----------
        count : int
        seed : int, optional

        Returns
        -------
        numpy.ndarray
            Of shape (count, items), with NaN for an item that has no score.
        """
        return sample(self._view, count, seed)

    def history(self, item: ArrayLike | None = None, *, stderr: bool = False) -> pl.DataFrame:
        """Under drift, the score on each day that an item played. After `group`, it is the score in that group.

        Parameters
        ----------
        item : label or array_like of labels, optional
            By default, all.
        stderr : bool, optional

        Returns
        -------
        polars.DataFrame
            With `item`, `date`, `score`, and `stderr` if asked.
        """
        items = None if item is None else self._view.fit.named_index.locate(item).ravel()
        return as_frame(history(self._view, items, stderr=stderr))

    def at(self, date: object) -> Result:
        """Under drift, the scores on one day: interpolated between an item's dates, and NaN before its first.

        It can be chained with `group`, in either order.

        Parameters
        ----------
        date : str, datetime.date or numpy.datetime64

        Returns
        -------
        Result
        """
        self._view.fit.require("drift", "at")
        day = days_of(date)
        if day.ndim:
            raise DataError("at takes one date")
        return Result(self._view.at(float(day)))

    @property
    def groups(self) -> list[Label]:
        """The groups, sorted; empty if there are none."""
        return self._view.fit.groups.tolist()

    def group(self, name: Label) -> Result:
        """The scores in one group, on the overall scale. An item with no games there has its overall score.

        Parameters
        ----------
        name : label

        Returns
        -------
        Result
        """
        self._view.fit.require("group", "group")
        code = group_codes(self._view.fit, name, "error")
        if code.ndim or np.isnan(code):
            raise DataError(f"{name!r} is not one group")
        return Result(self._view.in_group(int(code)))

    @with_options(PairOptions)
    def suggest_pairs(self, count: int, **options: Any) -> tuple[Labels, Labels]:
        """The single games that would most reduce the total variance of the scores.

        The first pairs connect the components, items with no games among them. Each later one allows for those before.
        Each item is a about as often as b, counting its games so far.

        Parameters
        ----------
        count : int
        {options}

        Returns
        -------
        a, b : numpy.ndarray
            Labels.

        Raises
        ------
        DataError
            If the limits cannot be met.
        """
        a, b = next_pairs(self._view, count, only_options(PairOptions, options))
        return self.items[a], self.items[b]

    @with_options(BoardOptions)
    def to_frame(self, backend: Backend = "polars", **options: Any) -> Any:
        """The leaderboard: the largest component first, best first within each, and items with no score last.

        Parameters
        ----------
        backend : {"polars", "pandas"}, optional
        {options}

        Returns
        -------
        DataFrame
            With `item`, `score`, `strength`, `rank` and `component`, then those asked for, then any `name`, `role` and
            `last_played`.
        """
        return as_frame(build_board(self._view, board_options(options)).columns, backend)

    def to_markdown(self, **board: Any) -> str:
        """The leaderboard as a Markdown table.

        Parameters
        ----------
        **board
            The keywords of `to_frame`.

        Returns
        -------
        str
        """
        return markdown(build_board(self._view, board_options(board)))

    def to_html(self, *, title: str = TITLE, **board: Any) -> str:
        """The leaderboard as one self-contained web page, which sorts and searches.

        It also has a board for each group, of those who played in it, and under drift every item's history.

        Parameters
        ----------
        title : str, optional
        **board
            The keywords of `to_frame`. Here `intervals` is on by default, where the method has them.

        Returns
        -------
        str
        """
        return page(self._view, board_options({"intervals": self._view.uncertainty.is_available} | board), title)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the result, with its games, to one file that `fastbtl.load` opens in this and every later release.

        Parameters
        ----------
        path : path
        """
        save_view(self._view, path)

    def __repr__(self) -> str:
        return summary(self._view).as_text()

    def _repr_html_(self) -> str:
        return fragment(summary(self._view))

    def __getstate__(self) -> dict[str, object]:
        return {"_view": self._view}


def board_options(keywords: Mapping[str, Any]) -> BoardOptions:
    """Check the names of a user's keywords for a board, and unwrap any earlier result among them."""
    options = only_options(BoardOptions, keywords)
    earlier = keywords.get("versus")
    if earlier is None:
        return options
    if not isinstance(earlier, Result):
        raise DataError(
            f"versus must be an earlier Result, not {type(earlier).__name__}; fastbtl.load opens a saved one"
        )
    return options._replace(versus=view_of(earlier))


def load(path: str | os.PathLike[str]) -> Result:
    """Open a result that `Result.save` wrote. Nothing in the file is run.

    Parameters
    ----------
    path : path

    Returns
    -------
    Result

    Raises
    ------
    DataError
        If the file is cut short, is of another kind or a newer version, or would unpack past the limit.
    """
    return Result(load_view(path))
