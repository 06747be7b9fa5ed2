"""Exact maximum likelihood, or the mode under a prior: Newton's method, with each step one Laplacian solve."""

from typing import cast

import numpy as np

from fastbtl.compute.arrays import EPSILON, NO_VALUES, Floats, PerColumn
from fastbtl.compute.vectors import largest, norm
from fastbtl.errors import ConvergenceError, DataError
from fastbtl.estimators.estimate import Estimate, Settings
from fastbtl.estimators.newton import minimise
from fastbtl.laplacian.accuracy import error_share
from fastbtl.laplacian.bordered import Bordered
from fastbtl.laplacian.graph.edges import degrees
from fastbtl.laplacian.iteration.cg import Iterate, StoppingRule
from fastbtl.model.observations import Slopes
from fastbtl.model.problem import Point, Problem
from fastbtl.support.wording import advice

_BORDER_RTOL = 1e-4  # an error in what the scores absorb only slows Newton's method by this factor a step
_STEPS_BETWEEN_DOUBTS = 40  # accurate ones; so many suggest that they are rounding noise, and would never end
_MOST_NOISE = 0.1  # of such a step


class Unbounded(DataError):
    """The loss falls for ever as one of the extra parameters grows."""

    def __init__(self, parameter: int) -> None:
        super().__init__(parameter)
        self.parameter = parameter


class Posterior:
    """A `Problem` as Newton's objective. The set-up of one step serves the next, and later fits on the same edges."""

    def __init__(self, problem: Problem, settings: Settings) -> None:
        self.problem, self._settings = problem, settings
        self._hessian: Bordered | None = None
        self._accurate_steps = 0

    def origin(self) -> Floats:
        return self.problem.origin()

    def at(self, theta: Floats) -> Point:
        return self.problem.at(theta)

    def overreach(self, theta: Floats, step: Floats) -> float:
        return self.problem.observations.overreach(theta, step)

    def hessian(self, slopes: Slopes, rtol: float = _BORDER_RTOL) -> Bordered:
        if (earlier := self._hessian) is None:
            hessian = self.problem.matrix(slopes.conductance, self._settings.preconditioner)
            guess = None
        else:
            hessian = earlier.reweighted(slopes.conductance, self.problem.prior.shift)
            guess = earlier.absorbed
        self._hessian = hessian
        del earlier  # its memory is free for this one's stage
        hessian.add_border(slopes.columns, slopes.extra, rtol, guess)
        return hessian

    def direction(self, point: Point, rule: StoppingRule) -> Iterate:
        hessian = self.hessian(point.slopes)
        n = self.problem.nodes.count
        if rule.measured or hessian.system.is_ill_conditioned:
            outcome = self._accurate_step(hessian, point, rule)
        else:
            outcome = self._rough_step(hessian, point, rule)
        outcome.x[self.problem.nodes.fixed] = 0
        step = hessian.complete(point.descent, outcome.x)
        iterations = outcome.iterations + hessian.iterations
        if len(step) > n:
            ray = np.r_[np.zeros(n), step[n:]] if self.problem.prior.bounds_scores else step
            if self.problem.observations.is_endless(ray):
                raise Unbounded(int(np.abs(step[n:]).argmax()))
        return Iterate(step, iterations, outcome.reached and (rule.budget is None or iterations <= rule.budget))

    def _rough_step(self, hessian: Bordered, point: Point, rule: StoppingRule) -> Iterate:
        n, levels = self.problem.nodes.count, hessian.system.levels
        if point.descent[n:].any():
            # An extra parameter's slope sums over all games, and would dwarf what the scores' solve must cut.
            share = float(norm(point.descent[:n]) / norm(point.descent))
            rule = rule._replace(target=share * rule.target)
        level: PerColumn = 0.0
        if not levels.centred.all():
            level = levels.wanted(hessian.grounding.rhs(point.pull, NO_VALUES, point.slopes.flow))
        return hessian.system.correction(point.descent[:n].copy(), rule, level)

    def _accurate_step(self, hessian: Bordered, point: Point, rule: StoppingRule) -> Iterate:
        components, scores = hessian.system.components, point.theta[: self.problem.nodes.count]
        share = error_share(self._settings.rtol)

        def tolerance(step: Floats) -> Floats:
            """The fit's own, or what the next step must correct anyway."""
            size = components.largest(step)
            final = share * components.largest(scores + step)
            return components.spread(np.maximum(np.maximum(final, 0.1 * size * np.minimum(size, 0.01)), 0.01 * EPSILON))

        drop = point.slopes.flow / point.slopes.conductance
        left = float(norm(point.descent[: len(scores)]))
        rtol = min(0.5, float(rule.target) / left) if left else 0.5
        pull = point.pull if len(self.problem.prior.shift) else None
        found = hessian.solve_drops(drop, pull, rtol=rtol, max_iter=rule.budget, tolerance=tolerance)
        self._accurate_steps += 1
        if self._accurate_steps % _STEPS_BETWEEN_DOUBTS == 0:
            self._refuse_if_unresolved(hessian, point.theta, _MOST_NOISE * float(largest(found.x)))
        return Iterate(found.x, found.iterations, True)

    def rounding_floor(self, point: Point) -> float:
        matrix, n = self._hessian or self.hessian(point.slopes), self.problem.nodes.count
        sizes = matrix.system.diagonal * (1 + np.abs(point.theta[:n])) + degrees(
            matrix.edges, np.abs(point.slopes.flow)
        )
        extras = np.einsum("ke,e->", np.abs(point.slopes.columns), np.abs(point.slopes.flow) + point.slopes.conductance)
        return 16 * EPSILON * float(norm(sizes) + extras)

    def _refuse_if_unresolved(self, hessian: Bordered, theta: Floats, harmless: float = 0.0) -> None:
        """Where large flows balance across faint curvature, their last bits decide the scores.

        They may move a score by the fit's tolerance, or by what is `harmless` at this point if that is more.
        """
        if not hessian.system.is_ill_conditioned:
            return
        slopes = self.problem.slopes(theta)
        jitter = EPSILON * slopes.flow / slopes.conductance
        allowed = max(error_share(self._settings.rtol) * max(1.0, float(largest(theta))), harmless)
        if largest(jitter) > allowed:
            jitter *= np.random.default_rng(0).standard_normal(len(jitter))
            found = hessian.solve_drops(jitter, rtol=0.5, tolerance=lambda x: max(allowed, float(largest(x))) / 4)
            if largest(found.x) > allowed:
                raise ConvergenceError(
                    "double precision cannot resolve these scores: some hang on upsets across gaps too wide to measure"
                    + advice("narrow the range of the weights", prior="set a larger {}")
                )

    def mode(self, start: Floats | None, rtol: float | None = None) -> Estimate:
        """The minimum must exist in the scores: the prior is proper, or every component is strongly connected."""
        start = None if start is None else self.problem.admissible(start)
        self._accurate_steps = 0
        found = minimise(self, start, rtol or self._settings.rtol, self._settings.max_iter)
        hessian = cast(Bordered, self._hessian)
        self._refuse_if_unresolved(hessian, found.theta)
        return Estimate.of(found.theta, hessian.system, found.iterations, found.residual, found.steps)


def collinear_column(problem: Problem, count: int) -> tuple[int, bool] | None:
    """The first of `count` covariates that the scores and those before it can imitate, and whether it is always 0."""
    slopes = problem.slopes(problem.origin())
    matrix = problem.matrix(slopes.conductance)
    columns = slopes.columns[:count]
    matrix.add_border(columns, 0.0, 1e-8)
    schur = matrix.schur
    totals = np.einsum("ke,ke->k", columns * slopes.conductance, columns)
    for j in range(count):
        if schur[j, j] <= 1e-11 * totals[j]:
            return j, not totals[j]
        schur = schur - np.outer(schur[j], schur[j] / schur[j, j])
    return None
