"""The whole of method="mle": settle the prior, refuse what has no answer, and find the mode."""

import numpy as np

from fastbtl.compute.arrays import Floats, Ints
from fastbtl.data.rows import Rows
from fastbtl.errors import DataError, warn
from fastbtl.estimators.automatic_prior import WEAK_PRIOR, fit_with_automatic_prior, fit_with_weak_prior
from fastbtl.estimators.estimate import Fitted, Settings
from fastbtl.estimators.evidence import Part, maximise_evidence
from fastbtl.estimators.existence import Extremes
from fastbtl.estimators.fading import faded_groups, faded_items
from fastbtl.estimators.firth import firth
from fastbtl.estimators.ladders import CLEAR_SPREAD, count_games, is_long_ladder
from fastbtl.estimators.posterior import Posterior, Unbounded, collinear_column
from fastbtl.estimators.schedule import Schedule, local_schedule
from fastbtl.inference.covariance import Covariance
from fastbtl.model.priors.prior import Prior, prior_on
from fastbtl.model.priors.pseudo_games import PseudoGames
from fastbtl.model.spec import Spec, build_problem, prior_for_spec
from fastbtl.support.wording import option

_FIRST_SCALE = 0.3
# A prior or a scale at these limits ties the scores so tightly, or so loosely, that further makes no difference.
_PRECISIONS, _SCALES = (1e-4, 1e6), (1e-3, 30.0)


def settle_prior(rows: Rows, spec: Spec, schedule: Schedule) -> Spec:
    """Where the likelihood has a maximum, "auto" becomes 0. Where it has none, "auto" stays and 0 is refused.

    "auto" also stays if the maximum rests on faded results.
    """
    if spec.varies_by or spec.prior not in ("auto", 0):
        return spec
    if extremes := schedule.extremes():
        problem = f"the maximum-likelihood estimate does not exist ({extremes.describe(rows.items)})"
    elif spec.prior == "auto" and (extremes := _faded_extremes(rows, schedule, spec.fixed[0])):
        problem = f"but for games too old to count, the estimate does not exist ({extremes.describe(rows.items)})"
    else:
        return spec.rescaled(prior=0.0)
    if spec.prior == 0:
        raise DataError(f"{problem}; use a positive {option('prior')}, or {option('prior', 'auto')}")
    warn(f"{problem}, so a weak prior keeps the scores finite")
    return spec


def _faded_extremes(rows: Rows, schedule: Schedule, fixed: Ints) -> Extremes | None:
    return faded_items(rows, schedule.total, fixed) or faded_groups(rows, schedule.total, schedule.recent_tiers, fixed)


def _refuse_collinear(rows: Rows, spec: Spec) -> None:
    """Only a prior that the user chose may be what tells a covariate from the scores."""
    if not (names := list(rows.columns.covariates)):
        return
    plain = Spec("mle", prior=1.0 if spec.prior == "estimate" else spec.precision, fixed=spec.fixed)
    if found := collinear_column(build_problem(rows, plain), len(names)):
        cause = "is always 0" if found[1] else "is collinear with the item scores or earlier covariates"
        raise DataError(f"covariate {names[found[0]]!r} {cause}, so its coefficient cannot be estimated; drop it")


def maximum_likelihood(rows: Rows, asked: Spec, settings: Settings) -> Fitted:
    schedule = local_schedule(rows, asked.fixed[0])
    spec = settle_prior(rows, asked, schedule)
    settings.begin("setup")
    _refuse_collinear(rows, asked)
    names = list(rows.columns.covariates)
    try:
        if spec.prior == "auto" and spec.varies_by:
            return _with_automatic_level(rows, spec, settings)
        if spec.prior == "auto":
            return _with_automatic_prior(rows, spec, schedule, settings)
        return _with_scales(rows, spec, settings)
    except Unbounded as endless:
        if endless.parameter < len(names):
            raise DataError(
                f"covariate {names[endless.parameter]!r} separates the data: it predicts some results perfectly, "
                "so its coefficient would be infinite; drop it"
            ) from None
    problem = (
        "the maximum-likelihood estimate does not exist (wide enough gaps explain every win, and leave the rest draws)"
    )
    if spec.precision or spec.varies_by:
        raise DataError(f"{problem}; use fewer covariates")
    if asked.prior != "auto":
        raise DataError(f"{problem}; use a positive {option('prior')}")
    warn(f"{problem}, so {option('prior', WEAK_PRIOR)} is used")
    return fit_with_weak_prior(spec, lambda weak: maximum_likelihood(rows, weak, settings))


def _with_automatic_prior(rows: Rows, spec: Spec, schedule: Schedule, settings: Settings) -> Fitted:
    plain = build_problem(rows, spec)
    settings.begin("solve")

    def solve(chosen: Spec, guess: Floats | None) -> Fitted:
        if len(chosen.fixed[0]) == len(spec.fixed[0]):  # the graph's set-up can be shared
            problem = plain.with_values(prior=prior_for_spec(rows, plain.nodes, plain.observations, chosen))
        else:
            problem = build_problem(rows, chosen)
        if guess is None and settings.start is not None:
            guess = settings.start(problem)
        return Fitted(chosen, problem, Posterior(problem, settings).mode(guess))

    return fit_with_automatic_prior(rows, spec, schedule, solve)


def _with_automatic_level(rows: Rows, spec: Spec, settings: Settings) -> Fitted:
    """Under drift or groups a Gaussian prior sets the level, but the usual one would flatten a ladder.

    So a ladder takes the pseudo-games of a fit with one score an item, and a Gaussian that does nothing else. A long
    history of players who come and go is just as deep, so that fit must also show a clear spread.
    """
    if spec.group_sd != np.inf and is_long_ladder(rows.pairs.total):
        one_score = spec._replace(drift=None, group_sd=None)
        found = maximum_likelihood(rows, one_score, settings._replace(start=None))
        if not found.spec.precision and _has_clear_spread(rows, found, settings):
            pseudo_games = found.spec.pseudo_games or PseudoGames.none(len(rows.items))
            return _with_scales(rows, spec._replace(pseudo_games=pseudo_games), settings)
    return fit_with_weak_prior(spec, lambda weak: _with_scales(rows, weak, settings))


def _has_clear_spread(rows: Rows, found: Fitted, settings: Settings) -> bool:
    """Whether the scores vary by much more than their errors, with items counted by their games."""
    theta = found.estimate.theta
    variances = Covariance.of(found.problem.information(theta, settings.preconditioner)).of_nodes()
    games = count_games(rows.pairs)
    spread = np.cov(theta[: len(games)], aweights=games, ddof=0)
    return bool(spread > CLEAR_SPREAD * np.average(variances[games > 0], weights=games[games > 0]))


def _with_scales(rows: Rows, spec: Spec, settings: Settings) -> Fitted:
    unknown = [name for name in ("prior", "drift", "group_sd") if getattr(spec, name) == "estimate"]
    first = spec.rescaled(**{name: 1.0 if name == "prior" else _FIRST_SCALE for name in unknown})
    problem = build_problem(rows, first)
    if spec.varies_by in unknown and not len(problem.prior.stiffness):
        many = "item has played on two dates" if spec.drift is not None else "game has a group"
        raise DataError(f"{option(str(spec.varies_by))} cannot be estimated, since no {many}; give it as a number")
    settings.begin("solve")
    start = settings.start and settings.start(problem)
    if not unknown:
        estimate = (
            firth(problem, settings, start) if spec.prior == "firth" else Posterior(problem, settings).mode(start)
        )
        return Fitted(spec, problem, estimate)

    def spec_at(factors: Floats) -> Spec:
        return spec.rescaled(
            **{
                name: float(each if name == "prior" else each**-0.5)
                for name, each in zip(unknown, factors, strict=True)
            }
        )

    def prior_at(factors: Floats) -> Prior:
        scaled = spec_at(factors)
        gaussian = prior_on(problem.nodes, scaled.shift(len(rows.items)), scaled.scale, problem.prior.mean)
        return gaussian._replace(pseudo_games=problem.prior.pseudo_games)

    parts = [
        Part(False, 1.0, *_PRECISIONS)
        if name == "prior"
        else Part(True, _FIRST_SCALE**-2, _SCALES[1] ** -2, _SCALES[0] ** -2)
        for name in unknown
    ]
    factors, fitted, estimate = maximise_evidence(problem, prior_at, parts, settings, start)
    for name, part, factor in zip(unknown, parts, factors, strict=True):
        if not part.least * 1.01 < factor < part.most / 1.01:
            found = "no more than chance would give" if factor > 1 else "so much that it has no finite estimate"
            warn(
                f"the scores vary {found}, so {option(name, 'estimate')} stopped at its limit, "
                f"{getattr(spec_at(factors), name):.3g}"
            )
    return Fitted(spec_at(factors), fitted, estimate)
