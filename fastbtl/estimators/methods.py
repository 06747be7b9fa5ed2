"""The table of methods: what each accepts, which estimator it runs, and whether it has error bars."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from fastbtl.data.pairs import Pairs
from fastbtl.data.rows import Rows
from fastbtl.errors import DataError, warn
from fastbtl.estimators.estimate import Estimate, Settings
from fastbtl.estimators.existence import find_extremes, prior_for
from fastbtl.estimators.least_squares import least_squares
from fastbtl.estimators.markov import stationary_scores
from fastbtl.estimators.posterior import Posterior, Unbounded, collinear_column
from fastbtl.model.likelihoods.likelihood import Likelihood
from fastbtl.model.likelihoods.log_ratio import LogRatio
from fastbtl.model.priors.prior import prior_on
from fastbtl.model.problem import Problem
from fastbtl.model.spec import MethodName, Spec, build_problem
from fastbtl.wording import option


class Fitted(NamedTuple):
    """`spec` is as used."""

    spec: Spec
    problem: Problem
    estimate: Estimate


class Method(NamedTuple):
    """`accepts` names the options that it can honour; None is all.

    `loss` turns the model's likelihood into the loss that the method minimises, if it minimises one.
    """

    run: Callable[[Rows, Spec, Settings], Fitted]
    accepts: frozenset[str] | None
    loss: Callable[[Likelihood], Likelihood] | None
    is_exact: bool = False  # whether it maximises the likelihood itself, which must then have a maximum
    weighs_pairs: bool = True


def _on_pairs(
    estimator: Callable[[Problem, Pairs, Settings], Estimate], rows: Rows, spec: Spec, settings: Settings
) -> Fitted:
    spec = spec._replace(prior=spec.precision)
    problem = build_problem(rows, spec)
    return Fitted(spec, problem, estimator(problem, rows.pairs, settings))


def _maximum_likelihood(rows: Rows, spec: Spec, settings: Settings) -> Fitted:
    asked = spec
    if not spec.precision:
        spec = spec._replace(prior=prior_for(find_extremes(rows.pairs), rows.items, automatic=spec.prior == "auto"))
    settings.begin("setup")
    problem, names = build_problem(rows, spec), list(rows.columns.covariates)
    # Only a prior that the user chose may be what tells a covariate from the scores.
    if names and (
        found := collinear_column(problem.with_values(prior=prior_on(problem.nodes, asked.precision)), len(names))
    ):
        cause = "is always 0" if found[1] else "is collinear with the item scores or earlier covariates"
        raise DataError(f"covariate {names[found[0]]!r} {cause}, so its coefficient cannot be estimated; drop it")
    settings.begin("solve")
    start = settings.start
    if start is not None:
        start = np.r_[start[: problem.nodes.count], start[problem.nodes.count :] * problem.observations.scales]
    try:
        return Fitted(spec, problem, Posterior(problem, settings).mode(start))
    except Unbounded as endless:
        raise DataError(
            f"covariate {names[endless.parameter]!r} separates the data: it predicts some results perfectly, "
            "so its coefficient would be infinite; drop it"
        ) from None


def _least_squares(*, weighted: bool) -> Method:
    run = partial(_on_pairs, partial(least_squares, weighted=weighted))
    return Method(run, frozenset({"prior"}), lambda _: LogRatio(weighted=weighted), weighs_pairs=weighted)


def _markov(*, by_share: bool) -> Method:
    return Method(partial(_on_pairs, partial(stationary_scores, by_share=by_share)), frozenset(), None)


METHODS: dict[MethodName, Method] = {
    "lsq": _least_squares(weighted=False),
    "wls": _least_squares(weighted=True),
    "mle": Method(_maximum_likelihood, None, lambda likelihood: likelihood, is_exact=True),
    "rank_centrality": _markov(by_share=True),
    "asr": _markov(by_share=False),
}


def check_method(rows: Rows, spec: Spec) -> Method:
    """Refuse what the method cannot honour, and warn of what it honours only in part."""
    method = METHODS[spec.method]
    if method.accepts is not None:
        if names := list(rows.columns.covariates):
            raise DataError(f"covariates ({', '.join(map(repr, names))}) need {option('method', 'mle')}")
        if spec.precision and "prior" not in method.accepts:
            raise DataError(
                f"{option('method', spec.method)} takes no prior; use {option('method', 'mle')}, or drop "
                f"{option('prior')}"
            )
    if rows.unequal_weights and not method.weighs_pairs:
        warn(
            f"{option('method', spec.method)} counts each pair once, so weights only act within a pair; "
            f"use {option('method', 'wls')} or {option('method', 'mle')}"
        )
    return method
