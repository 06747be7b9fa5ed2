"""From rows and options to the record of a fit. The local and the distributed entry points share it."""

from collections.abc import Callable, Mapping
from functools import partial
from numbers import Real
from typing import Any, NamedTuple, TypeVar, cast, get_args

import numpy as np

from fastbtl.compute.arrays import Floats
from fastbtl.data.labels import Index
from fastbtl.data.rows import Rows
from fastbtl.errors import DataError, warn
from fastbtl.estimators.default_method import PairSummary, summarise
from fastbtl.estimators.estimate import Settings
from fastbtl.estimators.methods import METHODS, check_method
from fastbtl.fitting.anchors import Fixed, check_fixed, fixed_scores, with_frozen_items
from fastbtl.laplacian.escalation import PreconditionerName
from fastbtl.model.problem import Problem
from fastbtl.model.spec import LIKELIHOODS, MethodName, ModelName, PriorChoice, Scale, Spec, rows_by_group
from fastbtl.results.fit import Fit, Info
from fastbtl.results.prediction import group_codes
from fastbtl.results.result import Result, view_of
from fastbtl.results.view import View
from fastbtl.support.checks import LARGEST, require_choice, require_count, require_fraction
from fastbtl.support.progress import Stopwatch
from fastbtl.support.wording import by_interface, offering, option

TUNABLE = ("max_iter", "rtol", "preconditioner", "prior")

_Setting = TypeVar("_Setting", bound=float | str | None)


def _check_number(name: str, value: object, words: tuple[str, ...], most: float = LARGEST) -> None:
    if not (value in words if isinstance(value, str) else isinstance(value, Real) and 0 <= float(value) <= most):
        quoted = ", ".join(by_interface(f'"{word}"', word) for word in words)
        raise DataError(f"{option(name)} must be {quoted} or a finite number from 0 up, not {value!r}")


class Options(NamedTuple):
    """The keywords of `fit`."""

    method: MethodName | None = None
    model: ModelName = "logit"
    prior: PriorChoice = "auto"
    fixed: Fixed = None
    drift: Scale = None
    group_sd: Scale = None
    preconditioner: PreconditionerName = "auto"
    rtol: float = 1e-8
    max_iter: int | None = None
    init: Result | None = None
    threads: int | None = None
    progress: bool = False

    def check(self) -> None:
        """Before any data is read."""
        require_choice(METHODS, method="lsq" if self.method is None else self.method)
        require_choice(LIKELIHOODS, model=self.model)
        require_choice(get_args(PreconditionerName), preconditioner=self.preconditioner)
        _check_number("prior", self.prior, ("auto", "firth", "estimate"))
        _check_number("drift", 0 if self.drift is None else self.drift, ("estimate",))
        _check_number("group_sd", 0 if self.group_sd in (None, np.inf) else self.group_sd, ("estimate",))
        if self.init is not None and not isinstance(self.init, Result):
            raise DataError(f"init must be an earlier Result, not {type(self.init).__name__}")
        check_fixed(self.fixed, self.model)
        require_fraction(rtol=self.rtol)
        require_count(max_iter=self.max_iter)

    def _features(self, rows: Rows) -> dict[str, str]:
        """What was asked for beyond a plain fit, each as the user spelled it."""
        names = ", ".join(map(repr, rows.columns.covariates))
        spelled = {
            "covariates": names and f"covariates ({names})",
            "model": self.model != "logit" and option("model", self.model),
            "firth": self.prior == "firth" and option("prior", "firth"),
            "estimate": self.prior == "estimate" and option("prior", "estimate"),
            "fixed": self.fixed is not None and option("fixed"),
            "drift": self.drift is not None and option("drift"),
            **{name: name in rows.columns and option(name) for name in ("group", "cluster", "sampling_weights")},
        }
        return {name: text for name, text in spelled.items() if text}

    def _default_method(self, rows: Rows, features: dict[str, str], summary: Callable[[], PairSummary]) -> MethodName:
        """Least squares where it is as good as maximum likelihood: on plain counts that are large and about even."""
        is_plain = not features and rows.sets is None and "judge" not in rows.columns
        has_prior = self.prior not in ("auto", 0)
        return "lsq" if is_plain and not has_prior and summary().suits_least_squares(len(rows.items)) else "mle"

    def spec(self, rows: Rows, summary: Callable[[], PairSummary]) -> Spec:
        """Refusing what cannot be combined. `summary` describes the pairs, wherever they are kept."""
        features = self._features(rows)
        method = self.method or self._default_method(rows, features, summary)
        named = features | {"choices": "choices and rankings"} if rows.sets is not None else features
        for one, other in CLASHES:
            if one in named and other in named:
                raise DataError(f"{named[one]} cannot be combined with {named[other]}")
        if self.drift is not None and "date" not in rows.columns:
            raise DataError(f"{option('drift')} needs {option('date')}, the day of each game")
        if self.group_sd is not None and "group" not in rows.columns:
            raise DataError(f"{option('group_sd')} needs {option('group')}, the category of each game")
        if self.group_sd == np.inf and self.fixed is not None:  # groups fitted alone share no scale
            raise DataError(f"{option('fixed')} cannot be combined with {option('group_sd', np.inf)}")
        group_sd = "estimate" if self.group_sd is None and "group" in rows.columns else self.group_sd
        scales = _plain(self.drift), _plain(group_sd)
        spec = Spec(method, self.model, _plain(self.prior), *scales, fixed_scores(rows, self.fixed))
        if spec.varies_by and spec.prior == 0:
            raise DataError(
                f"{option('prior', 0)} cannot be combined with {features.get('drift') or features['group']}, under "
                f"which the prior sets the level"
            )
        if self.method is not None:  # the default was chosen to suit the games and their weights
            check_method(rows, spec, features)
        return spec

    def settings(self, rows: Rows, stopwatch: Stopwatch) -> Settings:
        settings = Settings(self.preconditioner, self.rtol, self.max_iter, None, stopwatch.begin)
        if self.init is None:
            return settings
        earlier = view_of(self.init)
        _warn_if_mostly_absent(earlier, rows)
        stalled = self.preconditioner == "auto" and earlier.fit.info.preconditioner == "amg" and self.drift is None
        return settings._replace(
            preconditioner="amg" if stalled else self.preconditioner, start=partial(_carried_over, earlier, rows)
        )


CLASHES = [
    ("drift", "group"),
    ("firth", "drift"),
    ("firth", "group"),
    ("firth", "model"),
    ("model", "choices"),
    ("firth", "choices"),
    ("drift", "choices"),
]


def _warn_if_mostly_absent(earlier: View, rows: Rows) -> None:
    """Such a fit was most likely meant to add its games to the earlier ones."""
    labels = earlier.fit.rows.items[earlier.component >= 0]
    position = Index(rows.items).find_alike(labels)
    absent = np.count_nonzero((position < 0) | (rows.ledger.games[position] == 0))
    if absent > len(labels) / 2:
        warn(
            f"{absent:,} of the {len(labels):,} items in init are absent from these games; init only gives a starting "
            "point and adds no games, so fit the earlier games too"
        )


def _carried_over(earlier: View, rows: Rows, problem: Problem) -> Floats:
    """The earlier scores and coefficients, where they have a counterpart."""
    fit, nodes, theta = earlier.fit, problem.nodes, problem.origin()
    item, context = fit.index.find_alike(rows.items)[nodes.item], None
    if len(nodes.parent) and fit.spec.drift is not None and "group" not in rows.columns:
        context = nodes.context
    elif len(nodes.parent) and fit.spec.group_sd is not None and "group" in rows.columns:
        codes = np.r_[group_codes(fit, rows.columns.categories["group"].values, "nan"), np.nan]
        context = codes[np.nan_to_num(nodes.context, nan=-1).astype(int)]
    scores = earlier.scores_of(item.clip(min=0), context)
    theta[: nodes.count] = np.where((item >= 0) & ~np.isnan(scores), scores, theta[: nodes.count])
    coefficients = [fit.coef.get(name, 0.0) for name in rows.columns.covariates] * problem.observations.scales
    theta[nodes.count : nodes.count + len(coefficients)] = coefficients
    if len(fit.own) and type(fit.likelihood) is type(problem.observations.likelihood):
        theta[-1] = fit.own[0]
    return theta


def fit_rows(rows: Rows, options: Options, stopwatch: Stopwatch, rounds: int = 0) -> Fit:
    rows = with_frozen_items(rows, options.fixed)
    asked = options.spec(rows, lambda: summarise(rows.pairs))
    with offering(*TUNABLE):
        spec, problem, estimate = METHODS[asked.method].run(rows, asked, options.settings(rows, stopwatch))
        parts = {code: _fit_alone(part, spec, options) for code, part in rows_by_group(rows, spec)}
    info = Info.of(estimate, stopwatch.finish(), rounds)
    fit = Fit(
        rows,
        spec,
        problem,
        estimate.theta,
        problem.item_components,
        info,
        options.preconditioner,
        options.threads,
        parts,
    )
    fit.warn_of_doubts()
    return fit


def _fit_alone(rows: Rows, spec: Spec, options: Options) -> Fit:
    spec, problem, estimate = METHODS["mle"].run(
        rows, spec.unfixed(), Settings(options.preconditioner, options.rtol, options.max_iter)
    )
    return Fit(
        rows,
        spec,
        problem,
        estimate.theta,
        problem.item_components,
        Info.of(estimate, {}),
        options.preconditioner,
        options.threads,
    )


def split_options(keywords: Mapping[str, Any]) -> tuple[Options, dict[str, Any]]:
    """Those of `fit` itself, and the rest, which name columns."""
    options = Options(**{name: value for name, value in keywords.items() if name in Options._fields})
    return options, {name: value for name, value in keywords.items() if name not in Options._fields}


def _plain(setting: _Setting) -> _Setting:
    """NumPy's numbers as Python's, which a saved result can hold."""
    return setting if setting is None or isinstance(setting, str) else cast(_Setting, float(setting))
