"""The table of methods: what each accepts, which estimator it runs, and whether it has error bars."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import NamedTuple

from fastbtl.data.pairs import Pairs, is_uneven
from fastbtl.data.rows import Rows
from fastbtl.errors import DataError, warn
from fastbtl.estimators.estimate import Estimate, Fitted, Settings
from fastbtl.estimators.least_squares import least_squares
from fastbtl.estimators.markov import stationary_scores
from fastbtl.estimators.maximum_likelihood import maximum_likelihood
from fastbtl.model.building import build_problem
from fastbtl.model.likelihoods.likelihood import Likelihood
from fastbtl.model.likelihoods.log_ratio import LogRatio
from fastbtl.model.problem import Problem
from fastbtl.model.spec import MethodName, Spec
from fastbtl.support.wording import option


class Method(NamedTuple):
    """One way to estimate the scores.

    Attributes
    ----------
    run
        Fits some rows.
    accepts
        The options that it can honour, or None for all.
    loss
        Turns the model's likelihood into the loss that the method minimises; None if it minimises none.
    is_exact
        Whether it maximises the likelihood itself, which must then have a maximum.
    weighs_pairs
        Whether a pair with more games counts for more.
    """

    run: Callable[[Rows, Spec, Settings], Fitted]
    accepts: frozenset[str] | None
    loss: Callable[[Likelihood], Likelihood] | None
    is_exact: bool = False
    weighs_pairs: bool = True


def _on_pairs(
    estimator: Callable[[Problem, Pairs, Settings], Estimate], rows: Rows, spec: Spec, settings: Settings
) -> Fitted:
    """Run an estimator that sees only the merged pairs, and takes "auto" for no prior."""
    spec = spec.with_numbers(prior=spec.precision)
    problem = build_problem(rows, spec)
    return Fitted(spec, problem, estimator(problem, rows.pairs, settings))


def _least_squares(*, weighted: bool) -> Method:
    run = partial(_on_pairs, partial(least_squares, weighted=weighted))
    return Method(
        run,
        frozenset({"prior", "fixed", "cluster", "sampling_weights"}),
        lambda _: LogRatio(weighted=weighted),
        weighs_pairs=weighted,
    )


def _markov(*, by_share: bool) -> Method:
    return Method(
        partial(_on_pairs, partial(stationary_scores, by_share=by_share)), frozenset({"sampling_weights"}), None
    )


METHODS: dict[MethodName, Method] = {
    "lsq": _least_squares(weighted=False),
    "wls": _least_squares(weighted=True),
    "mle": Method(maximum_likelihood, None, lambda likelihood: likelihood, is_exact=True),
    "rank_centrality": _markov(by_share=True),
    "asr": _markov(by_share=False),
}


def check_method(rows: Rows, spec: Spec, extras: Mapping[str, str]) -> None:
    """Refuse what the method cannot honour, and warn of what it honours only in part."""
    method = METHODS[spec.method]
    chosen, exact = option("method", spec.method), option("method", "mle")
    if method.accepts is not None:
        if refused := [text for name, text in extras.items() if name not in method.accepts]:
            verb = "need" if "covariates" in extras else "needs"
            raise DataError(f"{refused[0]} {verb} {exact}, not {chosen}")
        if spec.precision and "prior" not in method.accepts:
            raise DataError(f"{chosen} takes no prior; use {exact}, or drop {option('prior')}")
    is_weighted = rows.unequal_weights or (rows.importance is not None and is_uneven(rows.importance))
    if is_weighted and not method.weighs_pairs:
        warn(
            f"{chosen} counts each pair once, so weights only act within a pair; "
            f"use {option('method', 'wls')} or {exact}"
        )
