"""Exact maximum likelihood, or the mode under a prior: Newton's method, with each step one solve of the curvature."""

from typing import NamedTuple, cast

import numpy as np

from fastbtl.compute.arrays import EPSILON, Floats
from fastbtl.compute.vectors import largest, norm
from fastbtl.errors import ConvergenceError, DataError
from fastbtl.estimators.estimate import Estimate, Settings
from fastbtl.estimators.head_start import head_start, suits_head_start
from fastbtl.estimators.newton import Guess, minimise
from fastbtl.laplacian.accuracy import error_share
from fastbtl.laplacian.iteration.cg import Iterate, StoppingRule
from fastbtl.model.curvature.curvature import Curvature
from fastbtl.model.problem import Problem
from fastbtl.model.slopes import Point, Slopes
from fastbtl.support.wording import advice

_BORDER_RTOL = 1e-4  # an error in what the scores absorb only slows Newton's method by this factor a step
_STEPS_BETWEEN_DOUBTS = 40  # accurate ones; so many suggest that they are rounding noise, and would never end
_MOST_NOISE = 0.1  # of such a step
_LOOSEST_RTOL = 0.5
_COLLINEAR = 1e-11  # of a covariate's information, if no more is left once the other unknowns have absorbed theirs


class Unbounded(DataError):
    """The loss falls for ever as one unknown of the border grows."""

    def __init__(self, parameter: int) -> None:
        super().__init__(parameter)
        self.parameter = parameter


class Posterior:
    """A `Problem` as Newton's objective. The set-up of one step serves the next, and later fits on the same rows."""

    def __init__(self, problem: Problem, settings: Settings) -> None:
        self.problem = problem
        self._settings = settings
        self._curvature: Curvature | None = None
        self._accurate_steps = 0

    def mode(self, start: Floats | None, rtol: float | None = None) -> Estimate:
        """Find the minimum. It must exist in the scores: the prior is proper, or the wins link every two items."""
        guess = None if start is None else self._guess_from(start)
        self._accurate_steps = 0
        found = minimise(self, guess, rtol or self._settings.rtol, self._settings.max_iter)
        curvature = cast(Curvature, self._curvature)
        self._refuse_if_unresolved(curvature, found.theta)
        return Estimate.of(found.theta, curvature.system, found.iterations, found.residual, found.steps)

    def _guess_from(self, start: Floats) -> Guess:
        new_games = self._settings.new_games
        is_first_fit = self._curvature is None  # a later one starts from a mode that has seen the new games
        if new_games is not None and is_first_fit and suits_head_start(self.problem):
            return head_start(self.problem, start, new_games, lambda patch: Posterior(patch, Settings()))
        return Guess(self.problem.admissible(start))

    def origin(self) -> Floats:
        return self.problem.origin()

    def at(self, theta: Floats) -> Point:
        return self.problem.at(theta)

    def overreach(self, theta: Floats, step: Floats) -> float:
        return self.problem.observations.overreach(theta, step)

    def curvature(self, slopes: Slopes, border_rtol: float = _BORDER_RTOL) -> Curvature:
        """Build the Hessian from the last one's set-up."""
        if self._curvature is None:
            guess = None
            self._curvature = self.problem.curvature(slopes.conductance, self._settings.preconditioner)
        else:
            guess = self._curvature.absorbed
            self._curvature = self._curvature.reweighted(slopes.conductance, self.problem.prior.shift)
        self._curvature.add_border(slopes.border, slopes.corner, border_rtol, guess)
        return self._curvature

    def direction(self, point: Point, rule: StoppingRule) -> Iterate:
        curvature = self.curvature(point.slopes)
        if rule.measured or curvature.system.is_ill_conditioned:
            inner = self._accurate_step(curvature, point, rule)
        else:
            inner = self._rough_step(curvature, point, rule)
        inner.x[curvature.fixed] = 0
        step = curvature.with_border(point.descent, inner.x)
        self._refuse_if_unbounded(step)
        iterations = inner.iterations + curvature.border_iterations
        is_within_budget = rule.budget is None or iterations <= rule.budget
        return Iterate(step, iterations, inner.reached and is_within_budget)

    def _rough_step(self, curvature: Curvature, point: Point, rule: StoppingRule) -> Iterate:
        if point.slopes.border_descent.any():
            # The border's slope sums over all games, and would dwarf what the inner solve must cut.
            share = float(norm(point.descent[: curvature.inner_size]) / norm(point.descent))
            rule = rule._replace(target=share * rule.target)
        return curvature.rough_step(point, rule)

    def _accurate_step(self, curvature: Curvature, point: Point, rule: StoppingRule) -> Iterate:
        components = curvature.components
        inner = point.theta[: curvature.inner_size]
        share = self._settings.share_of_tolerance * error_share(self._settings.rtol)

        def tolerance(step: Floats) -> Floats:
            """Allow the fit's own error, or what the next step must correct anyway."""
            of_fit = share * components.largest(inner + step)
            size = components.largest(step)
            of_next_step = 0.1 * size * np.minimum(size, 0.01)
            return components.spread(np.maximum(np.maximum(of_fit, of_next_step), 0.01 * EPSILON))

        drop = point.slopes.flow / point.slopes.conductance
        left = float(norm(point.descent[: len(inner)]))
        rtol = min(_LOOSEST_RTOL, float(rule.target) / left) if left else _LOOSEST_RTOL
        pull = point.pull if len(self.problem.prior.shift) else None
        found = curvature.solve_drops(drop, pull, rtol=rtol, max_iter=rule.budget, tolerance=tolerance)
        self._accurate_steps += 1
        if self._accurate_steps % _STEPS_BETWEEN_DOUBTS == 0:
            self._refuse_if_unresolved(curvature, point.theta, _MOST_NOISE * float(largest(found.x)))
        return Iterate(found.x, found.iterations, True)

    def rounding_floor(self, point: Point) -> float:
        curvature = self._curvature or self.curvature(point.slopes)
        flow = np.abs(point.slopes.flow)
        of_theta = curvature.diagonal * (1 + np.abs(point.theta[: curvature.inner_size]))
        of_inner = norm(of_theta + curvature.throughput(flow))
        of_border = np.einsum("ke,e->", np.abs(point.slopes.border), flow + point.slopes.conductance)
        return 16 * EPSILON * float(of_inner + of_border)

    def _refuse_if_unbounded(self, step: Floats) -> None:
        inner_size = self.problem.predictor.inner_size
        of_border = step[inner_size:]
        if not len(of_border):
            return
        of_border = np.where(self.problem.border_prior.precision, 0.0, of_border)
        ray = np.concatenate([np.zeros(inner_size), of_border]) if self.problem.has_proper_prior else step
        if self.problem.observations.is_endless(ray):
            raise Unbounded(int(np.abs(of_border).argmax()))

    def _refuse_if_unresolved(self, curvature: Curvature, theta: Floats, harmless: float = 0.0) -> None:
        """Refuse where large flows balance across faint curvature, so that their last bits decide the scores.

        They may move a score by the fit's tolerance, or by what is `harmless` at this point if that is more.
        """
        if not curvature.system.is_ill_conditioned:
            return
        slopes = self.problem.slopes(theta)
        jitter = EPSILON * slopes.flow / slopes.conductance
        allowed = max(error_share(self._settings.rtol) * max(1.0, float(largest(theta))), harmless)
        if largest(jitter) <= allowed:
            return
        jitter *= np.random.default_rng(0).standard_normal(len(jitter))
        moved = curvature.solve_drops(jitter, rtol=_LOOSEST_RTOL, tolerance=lambda x: np.fmax(allowed, largest(x)) / 4)
        if largest(moved.x) > allowed:
            raise ConvergenceError(
                "double precision cannot resolve these scores: some hang on upsets across gaps too wide to measure"
                + advice("narrow the range of the weights", prior="set a larger {}")
            )


class Collinear(NamedTuple):
    """The position of a coefficient that cannot be estimated, and whether that is because its column is 0."""

    position: int
    is_zero: bool


def first_collinear(problem: Problem) -> Collinear | None:
    """Find the first coefficient that the scores and the coefficients before it can imitate."""
    slopes = problem.slopes(problem.origin())
    curvature = problem.curvature(slopes.conductance)
    columns = slopes.border
    curvature.add_border(columns, slopes.corner, rtol=1e-8)
    left = curvature.schur
    for j, information in enumerate(np.einsum("ke,ke->k", columns * slopes.conductance, columns)):
        if left[j, j] <= _COLLINEAR * information:
            return Collinear(j, not information)
        left = left - np.outer(left[j], left[j] / left[j, j])
    return None
