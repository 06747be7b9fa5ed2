"""Choose a prior's scales to maximise the evidence, which is the Laplace approximation of the marginal likelihood.

Each scale sets a common factor of precision for N rows of the prior: shifts, or springs. The slope of the log evidence
in that factor's log is (N - T - C - Q) / 2. Q sums precision times the square of each row, and T precision times its
variance. C is the change in the likelihood's curvature as the mode moves. So (N - T - C) / Q is 1 at the maximum, and
as MacKay's update it points there. Broyden's method speeds that up. The spread of margins is found in the same way.
"""

from collections.abc import Callable, Iterator
from itertools import compress
from typing import NamedTuple, cast

import numpy as np

from fastbtl.compute.arrays import NO_VALUES, Floats, inverted
from fastbtl.compute.vectors import dot, largest
from fastbtl.data.rows import Rows
from fastbtl.errors import ConvergenceError, warn
from fastbtl.estimators.estimate import Estimate, Fitted, Settings
from fastbtl.estimators.margins import LEAST_SPREAD
from fastbtl.estimators.posterior import Posterior
from fastbtl.inference.covariance.covariance import Covariance
from fastbtl.inference.covariance.kinds import covariance_of
from fastbtl.inference.covariance.sample import Sample
from fastbtl.laplacian import tuning
from fastbtl.laplacian.graph.edges import Edges
from fastbtl.model.building import with_prior_of
from fastbtl.model.contrast import Contrast
from fastbtl.model.design import Design
from fastbtl.model.likelihoods.margin import unit_of_score
from fastbtl.model.observations import PairObservations
from fastbtl.model.problem import Problem
from fastbtl.model.spec import Spec
from fastbtl.support.wording import option

LEAST_DISPERSION = 0.1  # of a result's variance, relative to that of a win or a loss
_MOST_ROUNDS = 60
_LONGEST_STEP = 2.0  # in the log of a precision
_EXACT_CLOSE = 1e-5  # a step so short ends the search
_PROBED_CLOSE = 0.01  # with probes, whose own noise is about as large
_ROUGH_RTOL = 1e-4  # of the fits along the way, where they are large
_ONE_PROBE_FROM = 100_000  # unknowns, over which a single probe's noise averages out
_NUDGE = 1e-5  # of the scores, for the change in curvature
_TRACE_RTOL = 1e-6  # of the border's solves, for the variances that add up to T
_MOVE_RTOL = 1e-3  # of the solve for the scores' move, which gives only the small correction C
_AT_LIMIT = 0.01  # in the log of a precision
_LEAST_RATIO = 1e-3  # noise can make N - T - C negative


class _Range(NamedTuple):
    """Where the search for a precision starts, and its limits. Going further would make no difference."""

    first: float
    least: float
    most: float


_OF_PRIOR = _Range(1.0, 1e-4, 1e6)
_OF_SCALE = _Range(0.3**-2, 30.0**-2, 1e-3**-2)
_OF_MARGIN = _Range(1.0, 1e3**-2, LEAST_SPREAD**-2)


def _range_of(name: str, unit: float) -> _Range:
    """The ranges are for a `unit_of_score` of 1."""
    usual = {"prior": _OF_PRIOR, "margin_sd": _OF_MARGIN}.get(name, _OF_SCALE)
    return _Range(*(precision / unit**2 for precision in usual))


def _setting(name: str, precision: float) -> float:
    """The prior is given as a precision, and a term's scale as a standard deviation."""
    return float(precision if name == "prior" else precision**-0.5)


def at_first_guess(rows: Rows, spec: Spec) -> Spec:
    """Put the number that the search starts from in place of each "estimate"."""
    unit = unit_of_score(rows, spec)
    return spec.with_numbers(**{name: _setting(name, _range_of(name, unit).first) for name in spec.to_estimate})


def maximise_evidence(rows: Rows, spec: Spec, problem: Problem, settings: Settings, start: Floats | None) -> Fitted:
    """Settle each "estimate" in a Spec, and fit. `problem` is that of `at_first_guess`."""
    names = spec.to_estimate
    posterior = Posterior(problem, settings)
    is_small = problem.predictor.inner_size <= tuning.EXACT_SIZE
    rough_rtol = max(_ROUGH_RTOL, settings.rtol)
    estimate = Estimate(NO_VALUES, 0, 0.0, "", 0)
    searched = problem
    # A spring spans few games, so its stretch is mostly noise, and its scale suffers most if that noise is misjudged.
    if names != ["prior"] and _has_half_wins(problem):
        estimate = posterior.mode(start, rough_rtol)
        start = estimate.theta
        searched = _without_underdispersion(problem, start)

    search = _Search(names, unit_of_score(rows, spec), _EXACT_CLOSE if is_small else _PROBED_CLOSE)
    while not search.has_settled:
        posterior.problem = with_prior_of(search.applied_to(spec), searched, rows)
        estimate = posterior.mode(start, None if is_small else rough_rtol).after(estimate)
        start = estimate.theta
        search.step(_log_ratios(posterior, start, names, rows))
    search.warn_of_limits()
    spec = search.applied_to(spec)._replace(at_limit=search.names_at_limit)
    posterior.problem = with_prior_of(spec, problem, rows)
    return Fitted(spec, posterior.problem, posterior.mode(start).after(estimate))


class _Search:
    """Broyden's method for the logs of the precisions at which the log ratios are 0."""

    def __init__(self, names: list[str], unit: float, close: float) -> None:
        self._names = names
        self._close = close
        self._logs, self._least, self._most = np.log([_range_of(name, unit) for name in names]).T
        self._jacobian = -np.eye(len(names))  # which makes the step MacKay's
        self._earlier: tuple[Floats, Floats] | None = None
        self._rounds = 0
        self.has_settled = False

    def applied_to(self, spec: Spec) -> Spec:
        precisions = zip(self._names, np.exp(self._logs), strict=True)
        return spec.with_numbers(**{name: _setting(name, precision) for name, precision in precisions})

    def step(self, ratios: Floats) -> None:
        """Move on, given the log ratios here."""
        if self._earlier is not None:
            earlier_logs, earlier_ratios = self._earlier
            moved = self._logs - earlier_logs
            surprise = ratios - earlier_ratios - self._jacobian @ moved
            self._jacobian += np.outer(surprise, moved) / (moved @ moved)
        self._earlier = self._logs, ratios
        logs = (self._logs + self._direction(ratios).clip(-_LONGEST_STEP, _LONGEST_STEP)).clip(self._least, self._most)
        self.has_settled = bool(largest(logs - self._logs) <= self._close)
        self._logs = logs
        self._rounds += 1
        if self._rounds == _MOST_ROUNDS and not self.has_settled:
            unsettled = " and ".join(map(option, self._names))
            remedy = "give it as a number" if len(self._names) == 1 else "give one of them as a number"
            raise ConvergenceError(f"the estimate of {unsettled} did not settle in {_MOST_ROUNDS} rounds; {remedy}")

    def _direction(self, ratios: Floats) -> Floats:
        is_at_limit = (self._logs >= self._most) & (ratios > 0) | (self._logs <= self._least) & (ratios < 0)
        free = ~is_at_limit
        step = np.zeros(len(ratios))
        step[free] = -np.linalg.lstsq(self._jacobian[np.ix_(free, free)], ratios[free])[0]
        if step @ ratios > 0:
            return step
        # The ratio is flat or rises, so the maximum is far away.
        self._jacobian = -np.eye(len(ratios))
        return _LONGEST_STEP * np.sign(ratios) * free

    @property
    def names_at_limit(self) -> tuple[str, ...]:
        is_at_limit = (self._logs <= self._least + _AT_LIMIT) | (self._logs >= self._most - _AT_LIMIT)
        return tuple(compress(self._names, is_at_limit))

    def warn_of_limits(self) -> None:
        for name, log, least, most in zip(self._names, self._logs, self._least, self._most, strict=True):
            if name not in self.names_at_limit:
                continue
            is_small = log > (least + most) / 2
            how = "no more than chance would give" if is_small else "so much that it has no finite estimate"
            cause = "the scores explain every margin" if name == "margin_sd" else f"the scores vary {how}"
            warn(f"{cause}, so {option(name, 'estimate')} stopped at its limit, {_setting(name, np.exp(log)):.3g}")


class _PriorRows(NamedTuple):
    """Some rows of a prior. It expects each to be its `mean`, with this `precision`."""

    contrast: Contrast
    precision: Floats
    mean: Floats | float = 0.0
    centred_variance: Floats | float = 0.0  # what centring took out of the variance of each


def _rows_set_by(name: str, problem: Problem, covariance: Covariance) -> Iterator[_PriorRows]:
    """Yield the rows of the prior whose precision a setting scales. Those of fixed unknowns tell nothing of it."""
    prior, predictor = problem.prior, problem.predictor
    term = predictor.nodes if name == "prior" else predictor.term(name)
    is_its_own = np.zeros(prior.size, bool)
    is_its_own[predictor.block_of(term)] = True
    is_its_own[prior.fixed.positions] = False
    # Of the scores' own nodes, the prior sets the shifts and the term's scale sets the springs.
    if name != "prior":
        its_springs = is_its_own[prior.springs.a]
        springs = Edges(prior.springs.a[its_springs], prior.springs.b[its_springs], prior.size)
        yield _PriorRows(Contrast.across(springs), prior.stiffness[its_springs])
    if name == "prior" or term is not predictor.nodes:
        unknowns = np.flatnonzero(is_its_own & (prior.shift > 0))
        mean = 0.0 if prior.mean is None else prior.mean[unknowns]
        levels = covariance.curvature.system.levels
        of_level = levels.centred * inverted(levels.total_shift)
        centred_variance = of_level[levels.components.label[unknowns]] if levels.centred.any() else 0.0
        yield _PriorRows(Contrast.picking(unknowns), prior.shift[unknowns], mean, centred_variance)


def _log_ratios(posterior: Posterior, theta: Floats, names: list[str], rows: Rows) -> Floats:
    """Return the log of (N - T - C) / Q for each setting."""
    problem = posterior.problem
    slopes = problem.slopes(theta, expected=True)
    covariance = covariance_of(posterior.curvature(slopes, _TRACE_RTOL))
    within_items, gap_variances = _variances(covariance, problem.observations.design)

    def change_in_curvature(pull: Floats) -> float:
        if problem.observations.likelihood.is_quadratic:
            return 0.0
        move = covariance.curvature.solve(pull[:, None], rtol=_MOVE_RTOL)[:, 0]
        nudge = _NUDGE / max(float(largest(move)), _NUDGE)
        nudged = problem.games_loss.slopes(theta + nudge * move, expected=True).conductance
        return float(dot(nudged - slopes.conductance[: len(nudged)], gap_variances)) / nudge

    def log_ratio(name: str) -> float:
        if name == "margin_sd":
            return _log_ratio_of_margins(problem, theta, rows, gap_variances)
        informed = squares = 0.0  # N - T, and Q
        pull = np.zeros(len(theta))
        for contrast, precision, mean, centred_variance in _rows_set_by(name, problem, covariance):
            away = contrast.times(theta) - mean
            informed += np.sum(1 - precision * (within_items(contrast) + centred_variance))
            squares += float(dot(precision * away, away))
            pull -= contrast.weighted_sum(precision * away, len(theta))
        return _log_of(informed - change_in_curvature(pull), squares)

    return np.array([log_ratio(name) for name in names])


def _log_ratio_of_margins(problem: Problem, theta: Floats, rows: Rows, gap_variances: Floats) -> float:
    """Here the rows are the games. One that has faded takes up only that part of a degree of freedom."""
    games = problem.observations.slopes(theta)
    decay = rows.columns.numbers.get("decay", np.ones(rows.size))
    fitted = dot(decay * games.conductance, gap_variances)
    return _log_of(rows.row_weights.sum() - fitted, 2 * games.loss)


def _log_of(degrees_of_freedom: float, squares: float) -> float:
    """Return the log of their ratio, kept finite."""
    if not squares > 0:
        return _LONGEST_STEP
    return np.log(max(degrees_of_freedom / squares, _LEAST_RATIO))


def _variances(covariance: Covariance, design: Design) -> tuple[Callable[[Contrast], Floats], Floats]:
    """Return how to find the variances of rows within one item, and the variance of each game's gap."""
    imitated = np.reshape([design.without_border().gaps(x) for x in covariance.curvature.absorbed], (-1, design.rows))
    unabsorbed = -imitated
    unabsorbed[: len(design.border)] += design.border  # a likelihood's parameter is no part of a gap
    of_border = covariance.through_border(unabsorbed)
    if covariance.is_small:
        with_border_still = covariance.roughly(design.inner_rows()) - covariance.through_border(imitated)
        return covariance.roughly, with_border_still + of_border
    sample = Sample(covariance, next(covariance.draws(single=covariance.inner_size >= _ONE_PROBE_FROM)))
    return sample.within_items, sample.between_items(design.inner_rows()) + of_border


def _has_half_wins(problem: Problem) -> bool:
    """Tell whether there are draws, and no parameter to model them."""
    observations = problem.observations
    likelihood = observations.likelihood
    if not isinstance(observations, PairObservations) or len(likelihood.start) or likelihood.reads_points:
        return False
    return bool(observations.wins.draw_mass.any())


def _without_underdispersion(problem: Problem, theta: Floats) -> Problem:
    """Weigh the games up, since draws that count as half-wins vary less than wins do, and so tell more.

    Taken at face value, the missing noise would be subtracted from the scores' true spread.
    """
    observations = cast(PairObservations, problem.observations)
    wins = observations.wins
    chances = observations.likelihood.chances(observations.design.gaps(theta), NO_VALUES)
    expected_variance = dot(wins.games, chances.win * chances.loss)
    dispersion = max(1 - wins.draw_mass.sum() / expected_variance, LEAST_DISPERSION)
    return problem.with_observations(observations.with_wins(wins.scaled(1 / dispersion)))
