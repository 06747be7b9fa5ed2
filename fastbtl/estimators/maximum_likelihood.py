"""Exact maximum likelihood: Newton's method, with each step one Laplacian solve."""

from collections.abc import Sequence

import numpy as np

from fastbtl.compute.jit import NO_VALUES, Array
from fastbtl.compute.vectors import norm
from fastbtl.errors import DataError
from fastbtl.estimators.estimate import Estimate, Settings, uniform_shift
from fastbtl.estimators.likelihoods import Likelihood, PairLikelihood
from fastbtl.estimators.newton import Point, minimise, step_overreach
from fastbtl.laplacian.bordered import Border
from fastbtl.laplacian.cg import Outcome
from fastbtl.laplacian.edges import add_net_flow
from fastbtl.laplacian.system import EPSILON, WIDE_SPREAD, System
from fastbtl.laplacian.topology import Topology


class _Posterior:
    """Minus the log-likelihood, plus prior |scores|^2 / 2. The graph and its aggregates serve every step."""

    def __init__(self, likelihood: Likelihood, names: Sequence[str], settings: Settings) -> None:
        self._likelihood, self._names, self._settings = likelihood, names, settings
        self._n = likelihood.edges.n
        self._topology, self._shift = Topology(likelihood.edges), uniform_shift(settings.prior, self._n)
        self._system: System | None = None
        self._absorbed: Array | None = None

    def at(self, theta: Array) -> Point:
        loss, flow, conductance = self._likelihood.terms(theta)
        scores, prior = theta[: self._n], self._settings.prior
        wide = conductance.max() > WIDE_SPREAD * max(conductance.min(), prior)
        descent = add_net_flow(-prior * scores, self._likelihood.edges, drop=flow, exact=wide)
        descent = np.r_[
            self._topology.components.centre(descent), np.einsum("ke,e->k", self._likelihood.covariates, flow)
        ]
        return Point(theta, loss + prior / 2 * float(norm(scores)) ** 2, descent, conductance)

    def hessian(self, point: Point | None = None) -> System:
        """The system at `point`, or else the latest one."""
        if self._system is None:
            conductance = (point or self.at(np.zeros(self._n + len(self._names)))).curvature
            self._system = System(self._topology, conductance, self._shift, self._settings.preconditioner)
        elif point is not None:
            self._system = self._system.reweighted(point.curvature, self._shift)
        return self._system

    def direction(self, point: Point, target: float, goal: float | None, max_iter: int | None) -> Outcome:
        system, descent = self.hessian(point), point.descent[: self._n].copy()
        caution = 1.0 if goal is None or not target else min(1.0, system.caution * goal / target)
        if system.wide:
            target = 1e-10 * norm(descent)
        step, iterations, reached = system.correction(descent, target, max_iter, caution=caution)
        system.components.centre(step)
        if self._names:
            border = Border(system, self._likelihood.covariates, 1e-6, self._absorbed)
            self._absorbed, iterations = border.absorbed, iterations + border.iterations
            step = border.complete(point.descent, step)
            self._refuse_separation(step)
        return Outcome(step, iterations, reached and (max_iter is None or iterations <= max_iter))

    def overreach(self, theta: Array, step: Array) -> float:
        return step_overreach(self._likelihood.edges, theta, step)

    def rounding_floor(self, point: Point) -> float:
        system = self.hessian()
        floor = 4 * system.rounding_floor(1 + np.abs(point.theta[: self._n]))
        return float(floor + EPSILON * len(self._names) * system.diagonal.sum())

    def refuse_collinear(self, *, prior_identifies: bool) -> None:
        """Name the first covariate that the scores and the covariates before it can imitate."""
        columns = self._likelihood.covariates
        games = self._likelihood.terms(np.zeros(self._n + len(columns))).conductance
        system = System(self._topology, games, self._shift if prior_identifies else NO_VALUES)
        schur, totals = Border(system, columns, 1e-9).schur, np.einsum("ke,ke->k", columns * games, columns)
        for j, name in enumerate(self._names):
            if schur[j, j] <= 1e-11 * totals[j]:
                cause = "is collinear with the item scores or earlier covariates" if totals[j] else "is always 0"
                raise DataError(f"covariate {name!r} {cause}, so its coefficient cannot be estimated; drop it")
            schur = schur - np.outer(schur[j], schur[j] / schur[j, j])

    def _refuse_separation(self, step: Array) -> None:
        """A direction in which no game's result gets less likely can be followed for ever."""
        assert isinstance(self._likelihood, PairLikelihood)
        n, rows = self._n, self._likelihood.rows
        ray = np.r_[np.zeros(n), step[n:]] if self._settings.prior else step
        change = self._likelihood.gaps(ray)
        slack = 1e-7 * np.abs(change).max()
        if slack > 1e-12 and not np.any((change < -slack) & (rows.wins_a > 0) | (change > slack) & (rows.wins_b > 0)):
            name = self._names[int(np.argmax(np.abs(step[n:])))]
            raise DataError(
                f"covariate {name!r} separates the data: it predicts some results perfectly, "
                "so its coefficient would be infinite; drop it"
            )


def maximum_likelihood(
    likelihood: Likelihood, settings: Settings, names: Sequence[str] = (), *, prior_identifies: bool = False
) -> Estimate:
    """The maximum must exist: the prior is positive, or every component is strongly connected."""
    settings.begin("setup")
    posterior, n = _Posterior(likelihood, names, settings), likelihood.edges.n
    if names:
        posterior.refuse_collinear(prior_identifies=prior_identifies)
    settings.begin("solve")
    found = minimise(posterior, n + len(names), settings.start, settings.rtol, settings.max_iter)
    estimate = Estimate.of(found.theta[:n], posterior.hessian(), found.iterations, found.residual)
    return estimate._replace(newton_steps=found.steps, coefficients=found.theta[n:])
