"""The whole of method="mle": settle the prior, refuse what has no answer, and find the mode."""

import numpy as np

from fastbtl.compute.arrays import Floats, Ints
from fastbtl.data.rows import Rows
from fastbtl.errors import DataError, warn
from fastbtl.estimators.automatic_prior import WEAK_PRIOR, fit_with_automatic_prior, fit_with_weak_prior
from fastbtl.estimators.estimate import Fitted, Settings
from fastbtl.estimators.evidence import at_first_guess, maximise_evidence
from fastbtl.estimators.existence import Extremes
from fastbtl.estimators.fading import faded_groups, faded_items
from fastbtl.estimators.firth import firth
from fastbtl.estimators.ladders import CLEAR_SPREAD, count_games, is_long_ladder
from fastbtl.estimators.margins import is_ordinary_least_squares, with_residual_spread
from fastbtl.estimators.posterior import Posterior, Unbounded, first_collinear
from fastbtl.estimators.schedule import Schedule, local_schedule
from fastbtl.inference.covariance.kinds import covariance_of
from fastbtl.model.building import build_problem, with_prior_of
from fastbtl.model.contrast import Contrast
from fastbtl.model.likelihoods.margin import unit_of_score
from fastbtl.model.priors.pseudo_games import LEVEL_PRECISION, PseudoGames
from fastbtl.model.spec import Spec
from fastbtl.model.terms.covariates import Covariates
from fastbtl.support.wording import option

_NO_MAXIMUM = "the maximum-likelihood estimate does not exist"
_MOST_SHORTENING = 0.03  # of a ladder, by the prior that sets its level
_TEAMS_OR_FEATURES_PRIOR = 1.0  # a precision; a game tells less of one member, or of what features leave over


def maximum_likelihood(rows: Rows, asked: Spec, settings: Settings) -> Fitted:
    if asked.prior == "auto" and (precision := _stated_precision(rows, asked)):
        return fit_with_weak_prior(asked, lambda stated: maximum_likelihood(rows, stated, settings), precision)
    schedule = local_schedule(rows, asked.fixed.positions)
    spec = settle_prior(rows, asked, schedule)
    settings.begin("setup")
    _refuse_collinear(rows, asked)
    try:
        if spec.prior != "auto":
            return _with_given_prior(rows, spec, settings)
        if spec.scales:
            return _with_automatic_level(rows, spec, settings)
        return _with_automatic_prior(rows, spec, schedule, settings)
    except Unbounded as unbounded:
        _refuse_separation(_coefficients(rows, spec), unbounded.parameter)

    # It was the draw parameter that grew without end, along with the gaps.
    fault = f"{_NO_MAXIMUM} (wide enough gaps explain every win, and leave the rest draws)"
    if spec.precision or spec.scales:
        raise DataError(f"{fault}; use fewer covariates")
    if asked.prior != "auto":
        raise DataError(f"{fault}; use a positive {option('prior')}")
    warn(f"{fault}, so {option('prior', WEAK_PRIOR)} is used")
    return fit_with_weak_prior(spec, lambda weak: maximum_likelihood(rows, weak, settings))


def settle_prior(rows: Rows, spec: Spec, schedule: Schedule) -> Spec:
    """Turn "auto" into 0 where the likelihood has a maximum. Where it has none, "auto" stays and 0 is refused.

    "auto" also stays if the maximum rests on faded results.
    """
    if spec.scales or spec.prior not in ("auto", 0):
        return spec
    if spec.model == "margin":  # no margin is infinite
        return spec.with_numbers(prior=0.0)
    if extremes := schedule.extremes():
        fault = f"{_NO_MAXIMUM} ({extremes.describe(rows.items)})"
    elif spec.prior == "auto" and (extremes := _faded_extremes(rows, schedule, spec.fixed.positions)):
        fault = f"but for games too old to count, the estimate does not exist ({extremes.describe(rows.items)})"
    else:
        return spec.with_numbers(prior=0.0)
    if spec.prior == 0:
        raise DataError(f"{fault}; use a positive {option('prior')}, or {option('prior', 'auto')}")
    warn(f"{fault}, so a weak prior keeps the scores finite")
    return spec


def _faded_extremes(rows: Rows, schedule: Schedule, fixed: Ints) -> Extremes | None:
    return faded_items(rows, schedule.total, fixed) or faded_groups(rows, schedule.total, schedule.recent_tiers, fixed)


def _stated_precision(rows: Rows, spec: Spec) -> float | None:
    """Return the number that "auto" stands for, in the fits where that does not depend on who won."""
    if rows.teams is not None or spec.features is not None:
        return _TEAMS_OR_FEATURES_PRIOR / unit_of_score(rows, spec) ** 2
    if spec.model == "margin" and spec.scales:
        return WEAK_PRIOR / unit_of_score(rows, spec) ** 2
    return None


def _coefficients(rows: Rows, spec: Spec) -> list[str]:
    """Name the coefficients for a message, in their order in the border."""
    covariates = [f"covariate {name!r}" for name in Covariates(rows, spec).names]
    return covariates + [f"feature {name!r}" for name in spec.feature_names]


def _refuse_collinear(rows: Rows, spec: Spec) -> None:
    """The automatic prior of single items is not enough to tell a covariate from the scores."""
    if not rows.columns.covariates and spec.features is None:
        return
    precision = 1.0 if spec.prior == "estimate" else spec.precision * unit_of_score(rows, spec) ** 2
    plain = Spec("mle", prior=precision, fixed=spec.fixed, features=spec.features, coef=spec.coef)
    if collinear := first_collinear(build_problem(rows, plain)):
        name = _coefficients(rows, spec)[collinear.position]
        if name.startswith("feature"):
            cause = "never differs between two sides" if collinear.is_zero else "is collinear with earlier ones"
        else:
            cause = "is always 0" if collinear.is_zero else "is collinear with the item scores or earlier covariates"
        raise DataError(f"{name} {cause}, so its coefficient cannot be estimated; drop it")


def _refuse_separation(coefficients: list[str], unbounded: int) -> None:
    if unbounded < len(coefficients):
        raise DataError(
            f"{coefficients[unbounded]} separates the data: it predicts some results perfectly, "
            "so its coefficient would be infinite; drop it"
        ) from None


def _with_given_prior(rows: Rows, spec: Spec, settings: Settings) -> Fitted:
    """Fit under a prior whose form is known, though its scales may still be "estimate"."""
    first_guess = at_first_guess(rows, spec)
    problem = build_problem(rows, first_guess)
    for name in spec.scales.keys() & spec.to_estimate:
        if reason := problem.predictor.term(name).why_scale_is_unknowable():
            raise DataError(f"{option(name)} cannot be estimated, since {reason}; give it as a number")
    settings.begin("solve")
    start = settings.guess(problem)
    if is_ordinary_least_squares(rows, spec):
        return with_residual_spread(rows, Fitted(first_guess, problem, Posterior(problem, settings).mode(start)))
    if spec.to_estimate:
        return maximise_evidence(rows, spec, problem, settings, start)
    if spec.prior == "firth":
        return Fitted(spec, problem, firth(problem, settings))
    return Fitted(spec, problem, Posterior(problem, settings).mode(start))


def _with_automatic_prior(rows: Rows, spec: Spec, schedule: Schedule, settings: Settings) -> Fitted:
    plain = build_problem(rows, spec)
    settings.begin("solve")

    def solve(chosen: Spec, guess: Floats | None) -> Fitted:
        has_same_graph = len(chosen.fixed.positions) == len(spec.fixed.positions)
        problem = with_prior_of(chosen, plain, rows) if has_same_graph else build_problem(rows, chosen)
        if guess is None:
            return Fitted(chosen, problem, Posterior(problem, settings).mode(settings.guess(problem)))
        refitting = settings._replace(new_games=None)  # the guess has seen them
        return Fitted(chosen, problem, Posterior(problem, refitting).mode(guess))

    return fit_with_automatic_prior(rows, spec, schedule, solve)


def _with_automatic_level(rows: Rows, spec: Spec, settings: Settings) -> Fitted:
    """Beside other terms a Gaussian prior sets the level, but the usual one would flatten a ladder.

    So a ladder takes the pseudo-games of a fit with one score an item, and a Gaussian that does nothing else.
    """
    is_deep = not spec.has_separate_groups and is_long_ladder(rows.pairs.total)
    pseudo_games = _pseudo_games_of_ladder(rows, spec, settings) if is_deep else None
    if pseudo_games is None:
        return fit_with_weak_prior(spec, lambda weak: _with_given_prior(rows, weak, settings))
    return _with_given_prior(rows, spec._replace(pseudo_games=pseudo_games), settings)


def _pseudo_games_of_ladder(rows: Rows, spec: Spec, settings: Settings) -> PseudoGames | None:
    """Fit one score an item, and return its pseudo-games; None unless the scores vary by much more than their errors.

    Without that test, a long history of players who come and go would pass for a ladder.
    """
    plain, problem, estimate = maximum_likelihood(rows, spec._replace(scales={}), settings._replace(start=None))
    if plain.precision:
        return None
    games = count_games(rows.pairs)
    scores = Contrast.picking(np.flatnonzero(games))
    variances = covariance_of(problem.information(estimate.theta, settings.preconditioner)).of_scores(scores)
    noise = float(np.average(variances.values, weights=games[games > 0]))
    spread = np.cov(scores.times(estimate.theta), aweights=games[games > 0], ddof=0)
    if spread <= CLEAR_SPREAD * noise:
        return None
    # The Gaussian shortens the ladder by at most about its precision for the level, times the scores' mean variance.
    level_precision = min(LEVEL_PRECISION, _MOST_SHORTENING / noise) if noise else LEVEL_PRECISION
    return (plain.pseudo_games or PseudoGames.none(len(rows.items)))._replace(level_precision=level_precision)
