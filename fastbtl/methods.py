"""The table of methods: what each accepts, which estimator it runs, and which model gives its error bars."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from fastbtl.data.choices import Choices
from fastbtl.data.comparisons import Comparisons
from fastbtl.errors import DataError, warn
from fastbtl.estimators.estimate import Estimate, Settings
from fastbtl.estimators.existence import find_extremes, prior_for
from fastbtl.estimators.least_squares import least_squares
from fastbtl.estimators.likelihoods import Likelihood, PairLikelihood, SetLikelihood
from fastbtl.estimators.markov import stationary_scores
from fastbtl.estimators.maximum_likelihood import maximum_likelihood
from fastbtl.estimators.uncertainty import Model

Data = Comparisons | Choices


class Fitted(NamedTuple):
    estimate: Estimate
    model: Model


def covariate_names(data: Data) -> list[str]:
    return list(data._covariates) if isinstance(data, Comparisons) else []


def _refuse_covariates(data: Data) -> None:
    if names := covariate_names(data):
        raise DataError(f'covariates ({", ".join(map(repr, names))}) need method="mle"')


def _least_squares(data: Data, settings: Settings, automatic_prior: bool, *, weighted: bool) -> Fitted:
    _refuse_covariates(data)
    if data._unequal_weights and not weighted:
        warn_of_unequal_weights()
    estimate = least_squares(data._pairs, settings, weighted=weighted)
    refusal = None
    if isinstance(data, Choices):
        refusal = 'pairs broken from one choice are not independent, so intervals need method="mle"'
    model = Model(
        PairLikelihood(data._pairs), estimate.scores, settings.prior, unweighted=not weighted, refusal=refusal
    )
    return Fitted(estimate, model)


def warn_of_unequal_weights() -> None:
    warn('method="lsq" counts each pair once, so weights only act within a pair; use method="wls" or method="mle"')


def _maximum_likelihood(data: Data, settings: Settings, automatic_prior: bool) -> Fitted:
    given_prior = settings.prior > 0
    if not given_prior:
        settings = settings._replace(prior=prior_for(find_extremes(data._pairs), data.items, automatic=automatic_prior))
    likelihood: Likelihood
    scales, names = np.empty(0), covariate_names(data)
    if isinstance(data, Choices):
        likelihood = SetLikelihood(data._sets, data._cliques)
    elif names:
        # In units of its largest value, a coefficient's step is comparable with a score's.
        covariates = np.array(list(data._covariates.values()))
        scales = np.abs(covariates).max(axis=1).clip(min=1e-300)
        likelihood = PairLikelihood(data._rows, covariates / scales[:, None])
        if settings.start is not None:
            settings = settings._replace(start=settings.start * np.r_[np.ones(len(data.items)), scales])
    else:
        likelihood = PairLikelihood(data._pairs)
    estimate = maximum_likelihood(likelihood, settings, names, prior_identifies=given_prior)
    model = Model(likelihood, np.r_[estimate.scores, estimate.coefficients], settings.prior, scales)
    return Fitted(estimate._replace(coefficients=estimate.coefficients / scales), model)


def _markov(data: Data, settings: Settings, automatic_prior: bool, *, by_share: bool) -> Fitted:
    _refuse_covariates(data)
    if settings.prior:
        raise DataError('the Markov methods take no prior; use method="mle", "wls" or "lsq"')
    estimate = stationary_scores(data._pairs, settings, by_share=by_share)
    refusal = 'the Markov methods have no standard errors or intervals; use method="mle", "wls" or "lsq"'
    return Fitted(estimate, Model(PairLikelihood(data._pairs), estimate.scores, 0.0, refusal=refusal))


METHODS: dict[str, Callable[[Data, Settings, bool], Fitted]] = {
    "lsq": partial(_least_squares, weighted=False),
    "wls": partial(_least_squares, weighted=True),
    "mle": _maximum_likelihood,
    "rank_centrality": partial(_markov, by_share=True),
    "asr": partial(_markov, by_share=False),
}
