"""The outcome of a fit, and what can be asked of it."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, cast, get_args

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fastbtl.compute.arrays import Floats, Ints, Label, Labels, PerColumn, read_only
from fastbtl.data.columns import as_dates, days_of
from fastbtl.design.limits import Limits
from fastbtl.design.sides import balanced_sides
from fastbtl.design.suggestions import suggest
from fastbtl.errors import DataError
from fastbtl.inference.ranks import normal_quantile, ranks, strengths
from fastbtl.model.elo import ELO_BASE
from fastbtl.model.spec import MethodName, ModelName, has_draw_parameter
from fastbtl.results import storage
from fastbtl.results.board import Backend, BoardOptions, as_frame, build_board, position_of
from fastbtl.results.display import Shown, markdown, parameter_notes, shown_columns, table_text
from fastbtl.results.fit import Info
from fastbtl.results.history import history
from fastbtl.results.page import fragment, page
from fastbtl.results.prediction import Unknown, fixtures_of, group_codes, predict, warn_of_omitted
from fastbtl.results.reliability import reliability
from fastbtl.results.uncertainty import Kind
from fastbtl.results.view import RanksBy, View
from fastbtl.support.checks import require_choice, require_count

if TYPE_CHECKING:
    import polars as pl

_ROWS_SHOWN = 10


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """Fitted scores, as `fit` returns them. Immutable; every array is aligned with `items`.

    Wherever `kind` is asked for, it is "model", "sandwich", "cluster" or "quasi". By default it is "cluster" if the
    games have clusters or several judges, else "sandwich" if they have sampling weights, else "model".
    """

    _view: View

    @property
    def items(self) -> Labels:
        """The labels."""
        return read_only(self._view.fit.rows.items)

    @property
    def scores(self) -> Floats:
        """Log-strengths, NaN with no games and no fixed score.

        A component has mean 0, unless fixed scores, drift or groups set its level.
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
        return None if (names := self._view.fit.rows.names) is None else read_only(names)

    @property
    def last_played(self) -> NDArray[np.datetime64] | None:
        """The day of each item's last game, if the games have dates."""
        return read_only(as_dates(days)) if len(days := self._view.ledger.last_day) else None

    @property
    def method(self) -> MethodName:
        """As given, or as chosen for these games."""
        return self._view.fit.spec.method

    @property
    def model(self) -> ModelName:
        """As used."""
        return self._view.fit.spec.model

    @property
    def prior(self) -> float | Literal["auto", "firth"]:
        """The precision used, or "firth", or "auto" where the automatic prior added pseudo-games."""
        spec = self._view.fit.spec
        return cast(Literal["auto", "firth"], spec.prior) if isinstance(spec.prior, str) else spec.precision

    @property
    def drift(self) -> float | None:
        """As given or estimated."""
        return cast(float | None, self._view.fit.spec.drift)

    @property
    def group_sd(self) -> float | None:
        """As given or estimated."""
        return cast(float | None, self._view.fit.spec.group_sd)

    @property
    def info(self) -> Info:
        """How the fit went."""
        return self._view.fit.info

    @property
    def coef(self) -> dict[str, float]:
        """Each covariate's coefficient."""
        return self._view.fit.coef

    @property
    def coef_stderr(self) -> dict[str, float]:
        """Each coefficient's standard error, of the default kind."""
        return self._view.fit.by_covariate(self._view.uncertainty.extras) if self.coef else {}

    @property
    def draw(self) -> float | None:
        """Davidson's nu, or Rao and Kupper's tau; None with no draw model."""
        fit = self._view.fit
        return (fit.likelihood.reported(fit.own) or (0.0,))[0] if has_draw_parameter(self.model) else None

    @property
    def draw_stderr(self) -> float | None:
        """The standard error of `draw`; NaN if no game was drawn."""
        fit = self._view.fit
        if reported := fit.likelihood.reported(fit.own):
            return float(reported[1] * self._view.uncertainty.extras[-1])
        return np.nan if has_draw_parameter(self.model) else None

    @property
    def log_likelihood(self) -> float:
        """Of the games as weighted, with no prior and no binomial constants."""
        return self._view.fit.log_likelihood

    @cached_property
    def reliability(self) -> float:
        """The share of the true scores' variance that the games reveal, from 0 to 1. It costs another fit."""
        return reliability(self._view)

    def misfit(self, by: Literal["item", "judge", "pair"] = "item") -> "pl.DataFrame":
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
        return as_frame(self._view.fit.misfit(by))

    def probabilities(
        self,
        a: ArrayLike,
        b: ArrayLike,
        covariates: Mapping[str, ArrayLike] | None = None,
        *,
        date: object = None,
        group: ArrayLike | None = None,
        unknown: Unknown = "error",
        shrink: bool = False,
    ) -> tuple[PerColumn, PerColumn, PerColumn]:
        """The chances that a wins, draws and loses. That of a draw is 0 unless draws are modelled.

        Parameters
        ----------
        a, b, covariates, date, group, unknown, shrink
            As for `predict`.

        Returns
        -------
        win, draw, loss : float or numpy.ndarray
        """
        fixtures, shape = fixtures_of(self._view.fit, a, b, covariates, date, group, unknown)
        warn_of_omitted(self._view.fit, fixtures)
        win, draw, loss = (each.reshape(shape)[()] for each in predict(self._view, fixtures, unknown, shrink=shrink))
        return win, draw, loss

    def predict(
        self,
        a: ArrayLike,
        b: ArrayLike,
        covariates: Mapping[str, ArrayLike] | None = None,
        *,
        date: object = None,
        group: ArrayLike | None = None,
        unknown: Unknown = "error",
        shrink: bool = False,
    ) -> PerColumn:
        """a's expected share of the win, a draw being half.

        Parameters
        ----------
        a, b : label or array_like of labels
            Ids, or the names that the board shows.
        covariates : mapping, optional
            Values by name. Those omitted are 0, with a warning; for "home", that is neutral ground.
        date, group : optional
            One, or one for each pair, for a fit with drift or with groups. By default the latest or overall scores.
        unknown : {"error", "nan", "prior"}, optional
            What to do with an item that the fit never saw; "prior" takes it for an average item.
        shrink : bool, optional
            Allow for the error in the gap between the scores, which moves the forecast towards even.

        Returns
        -------
        float or numpy.ndarray
            NaN across components, unless drift or groups relate them.
        """
        win, draw, _ = self.probabilities(a, b, covariates, date=date, group=group, unknown=unknown, shrink=shrink)
        return win + draw / 2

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

        Exact up to 3,000 unknowns and, under the model, on chains, trees and grids. Otherwise seeded probing continues
        until 95% of them should be within 2% (5% with drift or groups), or for 512 probes, which leaves about 6%.

        Parameters
        ----------
        reference : label, optional
            Give the error of each score minus this item's (NaN in other components).
        kind : str, optional

        Returns
        -------
        numpy.ndarray
        """
        position = None if reference is None else position_of(self._view, reference)
        return np.sqrt(self._view.variances(self._view.uncertainty.checked(kind), position))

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
        factor, stderr = normal_quantile(level), self.stderr(reference, kind)
        margin = self._view.uncertainty.widening(self._view.uncertainty.checked(kind))(factor) * stderr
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
        stderr = np.sqrt(self._view.variances_among(shown, used))
        return self._view.rank_intervals(shown, self.scores, stderr, level, used, by)

    def difference(self, a: ArrayLike, b: ArrayLike, kind: Kind | None = None) -> tuple[PerColumn, PerColumn]:
        """The gap between two scores, with its exact standard error at any size.

        Parameters
        ----------
        a, b : label or array_like of labels
        kind : str, optional

        Returns
        -------
        gap, stderr : float or numpy.ndarray
            NaN across components.
        """
        view = self._view
        first, second = view.fit.named_index.locate_pairs(a, b)
        gap = np.where(view.are_linked(first, second), self.scores[first] - self.scores[second], np.nan)
        variance, linked = np.full(gap.shape, np.nan), ~np.isnan(gap)
        variance[linked] = view.gap_variances(first[linked], second[linked], view.uncertainty.checked(kind))
        return gap[()], np.sqrt(variance)

    def history(self, item: ArrayLike | None = None, *, stderr: bool = False) -> "pl.DataFrame":
        """Under drift, the score on each day that an item played.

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
        return as_frame(
            history(
                self._view, None if item is None else self._view.fit.named_index.locate(item).ravel(), stderr=stderr
            )
        )

    def at(self, date: object) -> "Result":
        """Under drift, the scores on one day: interpolated between an item's dates, and NaN before its first.

        Parameters
        ----------
        date : str, datetime.date or numpy.datetime64

        Returns
        -------
        Result
        """
        self._view.fit.require("drift", "at")
        if (day := days_of(date)).ndim:
            raise DataError("at takes one date")
        return Result(self._view.within(float(day)))

    @property
    def groups(self) -> list[Label]:
        """The groups, sorted; empty if there are none."""
        return self._view.fit.groups.tolist()

    def group(self, name: Label) -> "Result":
        """The scores in one group, on the overall scale. An item with no games there has its overall score.

        Parameters
        ----------
        name : label

        Returns
        -------
        Result
        """
        self._view.fit.require("group", "group")
        if (code := group_codes(self._view.fit, name, "error")).ndim or np.isnan(code):
            raise DataError(f"{name!r} is not one group")
        return Result(self._view.within(float(code)))

    def suggest_pairs(
        self, count: int, *, max_per_item: int | None = None, distinct: bool = False, unplayed: bool = False
    ) -> tuple[Labels, Labels]:
        """The single games that would most reduce the total variance of the scores.

        The first pairs connect the components, items with no games among them. Each later one allows for those before.
        Each item is a about as often as b, counting its games so far.

        Parameters
        ----------
        count : int
        max_per_item : int, optional
            The most pairs that any item is in.
        distinct, unplayed : bool, optional
            No pair twice in the batch; none that has met.

        Returns
        -------
        a, b : numpy.ndarray
            Labels.

        Raises
        ------
        DataError
            If the limits cannot be met.
        """
        require_count(count=count, max_per_item=max_per_item)
        view, fit = self._view, self._view.fit
        with view.uncertainty.working():
            limits = Limits(fit.rows.pairs.edges, count, max_per_item, distinct=distinct, unplayed=unplayed)
            scores = np.nan_to_num(self.scores)
            has_prior = fit.spec.precision > 0
            a, b = suggest(view.item_system(), scores, fit.information_of_game, limits, has_prior=has_prior)
        a, b = balanced_sides(a, b, fit.rows)
        return self.items[a], self.items[b]

    def to_frame(
        self,
        backend: Backend = "polars",
        *,
        intervals: bool = False,
        elo: bool = False,
        counts: bool = False,
        level: float = 0.95,
        kind: Kind | None = None,
        anchor: Label | None = None,
        min_games: float = 0,
        active_since: object = None,
        versus: "Result | None" = None,
        ranks_by: RanksBy = "scores",
    ) -> Any:
        """The leaderboard: the largest component first, best first within each, and items with no score last.

        Parameters
        ----------
        backend : {"polars", "pandas"}, optional
        intervals, elo, counts : bool, optional
            Add `stderr`, `low`, `high`, `rank_low` and `rank_high`; `elo`; `games`, `wins`, `draws` and `losses`.
        level, kind, ranks_by : optional
            As for `interval` and `rank_interval`.
        anchor : label, optional
            Shift every score, so that this item's is 0.
        min_games, active_since : optional
            Drop the items with fewer games, or with none since a date. Ranks, centred scores and their errors then
            refer to the items shown.
        versus : Result, optional
            Add `score_change` and `rank_change` since this earlier result; positive is up. The two are aligned at the
            `anchor`, or else on the mean of their common items.

        Returns
        -------
        DataFrame
            With `item`, `score`, `strength`, `rank` and `component`, then those asked for, then any `name` and
            `last_played`.
        """
        wanted = BoardOptions(
            intervals, elo, counts, level, kind, anchor, min_games, active_since, _earlier(versus), ranks_by
        )
        return as_frame(build_board(self._view, wanted).columns, backend)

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
        return markdown(build_board(self._view, wanted_from(board)))

    def to_html(self, *, title: str = "Leaderboard", **board: Any) -> str:
        """The leaderboard as one self-contained web page, which sorts and searches.

        Parameters
        ----------
        title : str, optional
        **board
            The keywords of `to_frame`. Here `intervals` is on by default, where the method has them.

        Returns
        -------
        str
        """
        return page(self._view, wanted_from({"intervals": self._view.uncertainty.is_available} | board), title)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the result, with its games, to one file that `fastbtl.load` opens in this and every later release.

        Parameters
        ----------
        path : path
        """
        storage.save(self._view, path)

    def _summary(self) -> tuple[str, list[Shown], list[str]]:
        board, components = build_board(self._view, BoardOptions()), int(self.component.max()) + 1
        model, prior = (
            f", model={self.model}" * (self.model != "logit"),
            self.prior if isinstance(self.prior, str) else f"{self.prior:g}",
        )
        notes = [f"... {len(self.items) - _ROWS_SHOWN:,} more"] * (len(self.items) > _ROWS_SHOWN)
        notes += [f"{components:,} components, each ranked by itself"] * (components > 1)
        title = f"Result: {len(self.items):,} items, method={self.method}{model}, prior={prior}"
        return title, shown_columns(board, _ROWS_SHOWN), notes + parameter_notes(self._view, with_errors=False)

    def __repr__(self) -> str:
        title, columns, notes = self._summary()
        return "\n".join([title, table_text(columns), *notes])

    def _repr_html_(self) -> str:
        return fragment(*self._summary())

    def __getstate__(self) -> dict[str, object]:
        return {"_view": self._view}


def view_of(result: Result) -> View:
    return result._view  # noqa: SLF001


def _earlier(versus: object) -> View | None:
    if versus is not None and not isinstance(versus, Result):
        raise DataError(
            f"versus must be an earlier Result, not {type(versus).__name__}; fastbtl.load opens a saved one"
        )
    return None if versus is None else view_of(versus)


def wanted_from(keywords: Mapping[str, Any]) -> BoardOptions:
    return BoardOptions(**{**keywords, "versus": _earlier(keywords.get("versus"))})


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
    return Result(storage.load_view(path))
