"""The local Newton and CG code, over sums that the workers form. Least squares is the quadratic case."""

import operator
from typing import Any, NamedTuple

import numpy as np
from distributed import Future

from fastbtl.compute.jit import NO_VALUES, Array
from fastbtl.compute.vectors import dot, norm
from fastbtl.data.pairs import Pairs
from fastbtl.distributed.cluster import Rounds
from fastbtl.distributed.stand_in import StandIn, resistance_sketch, stand_in_for
from fastbtl.estimators.estimate import Estimate, Settings, uniform_shift
from fastbtl.estimators.least_squares import equations
from fastbtl.estimators.likelihoods import PairLikelihood, Terms
from fastbtl.estimators.newton import Point, minimise, step_overreach
from fastbtl.laplacian.cg import Outcome, conjugate_gradients
from fastbtl.laplacian.edges import add_net_flow, degrees
from fastbtl.laplacian.system import EPSILON, WIDE_SPREAD, System

_INNER_RTOL = 1e-3  # rounds are dear and the driver's work is cheap
_MOST_ITERATIONS = 2_000  # of one solve


def _terms(pairs: Pairs, theta: Array, method: str) -> Terms:
    if method == "mle":
        return PairLikelihood(pairs).terms(theta)
    misfit, conductance, _ = equations(pairs, weighted=method == "wls")
    misfit -= theta[pairs.edges.a] - theta[pairs.edges.b]
    flow = misfit * conductance if len(conductance) else misfit
    return Terms(float(np.einsum("e,e->", flow, misfit)) / 2, flow, conductance)


class _Sums(NamedTuple):
    loss: float
    descent: Array
    degree: Array
    throughput: Array  # of flow at each item, which bounds the rounding in `descent`

    def plus(self, other: "_Sums") -> "_Sums":
        return _Sums(*map(operator.add, self, other))


def _sums(pairs: Pairs, theta: Array, method: str) -> _Sums:
    loss, flow, conductance = _terms(pairs, theta, method)
    wide = len(conductance) > 0 and conductance.max() > WIDE_SPREAD * conductance.min()
    descent = add_net_flow(np.zeros(pairs.edges.n), pairs.edges, drop=flow, exact=wide)
    return _Sums(loss, descent, degrees(pairs.edges, conductance), degrees(pairs.edges, np.abs(flow)))


def _conductance(pairs: Pairs, theta: Array, method: str) -> Array:
    return _terms(pairs, theta, method).conductance


def _overreach(pairs: Pairs, theta: Array, step: Array) -> float:
    return step_overreach(pairs.edges, theta, step)


def _product(pairs: Pairs, conductance: Array, x: Array) -> Array:
    return add_net_flow(np.zeros(pairs.edges.n), pairs.edges, conductance, x=-x)


class _Hessian(NamedTuple):
    """For CG, both the matrix, whose product is a round, and the preconditioner, which solves the stand-in."""

    rounds: Rounds
    shards: list[Future]
    conductances: list[Future]
    stand_in: System

    def multiply(self, x: Array, out: Array) -> Any:
        out[:] = self.rounds.reduce(np.add, self.rounds.map(_product, self.shards, self.conductances, shared=[x]))
        if len(self.stand_in.shift):
            out += self.stand_in.shift * x
        return dot(x, out)

    def apply(self, residual: Array, out: Array) -> None:
        system = self.stand_in
        centred = system.components.centre(residual.copy())
        target = (1e-10 if system.wide else _INNER_RTOL) * norm(centred)
        out[:] = system.components.centre(system.correction(centred, target, None, caution=system.caution).x)


class _Objective:
    def __init__(self, rounds: Rounds, shards: list[Future], n: int, method: str, settings: Settings) -> None:
        self._rounds, self._shards, self._method, self._settings = rounds, shards, method, settings
        self._shift = uniform_shift(settings.prior, n)
        self._origin = self._sums(np.zeros(n))
        rough = self._hessian(np.zeros(n), self._origin.degree, NO_VALUES)
        self.hessian = self._hessian(np.zeros(n), self._origin.degree, resistance_sketch(rough.stand_in))

    def _sums(self, theta: Array) -> _Sums:
        return self._rounds.reduce(_Sums.plus, self._rounds.map(_sums, self._shards, shared=(theta, self._method)))

    def _hessian(self, theta: Array, degree: Array, sketch: Array) -> _Hessian:
        rounds, shards = self._rounds, self._shards
        conductances = rounds.map(_conductance, shards, shared=(theta, self._method))
        seeds = range(rounds.count * len(shards), (rounds.count + 1) * len(shards))
        parts = rounds.map(stand_in_for, shards, conductances, seeds, shared=(degree, sketch))
        system = rounds.reduce(StandIn.join, parts).system(degree, self._shift, self._settings.preconditioner)
        return _Hessian(rounds, shards, conductances, system)

    def at(self, theta: Array) -> Point:
        sums, prior = self._sums(theta) if theta.any() else self._origin, self._settings.prior
        descent = self.hessian.stand_in.components.centre(sums.descent - prior * theta)
        return Point(theta, sums.loss + prior / 2 * float(norm(theta)) ** 2, descent, sums)

    def direction(self, point: Point, target: float, goal: float | None, max_iter: int | None) -> Outcome:
        if self._method != "mle":  # one step can go all the way, and the next checks it
            target = min(target, 0.3 * max(self._settings.rtol, 1e-12) * float(norm(self._origin.descent)))
        elif point.theta.any():
            self.hessian = self._hessian(point.theta, point.curvature.degree, resistance_sketch(self.hessian.stand_in))
        size = float(norm(point.descent)) or 1.0
        aim = 1e-10 if self.hessian.stand_in.wide else max(target / size, 1e-12)
        budget = _MOST_ITERATIONS if max_iter is None else max_iter
        outcome = conjugate_gradients(self.hessian, self.hessian, point.descent / size, aim, budget)
        return outcome._replace(x=outcome.x * size)

    def overreach(self, theta: Array, step: Array) -> float:
        if self._method != "mle":
            return 0.0
        return self._rounds.reduce(max, self._rounds.map(_overreach, self._shards, shared=(theta, step)))

    def rounding_floor(self, point: Point) -> float:
        sums = point.curvature
        size = (sums.degree + self._settings.prior) * (1 + np.abs(point.theta)) + sums.throughput
        return 16 * EPSILON * float(norm(size))


def estimate_on_workers(rounds: Rounds, shards: list[Future], n: int, method: str, settings: Settings) -> Estimate:
    settings.begin("setup")
    objective = _Objective(rounds, shards, n, method, settings)
    settings.begin("solve")
    found = minimise(objective, n, settings.start, settings.rtol, settings.max_iter)
    estimate = Estimate.of(found.theta, objective.hessian.stand_in, found.iterations, found.residual)
    return estimate._replace(newton_steps=found.steps if method == "mle" else 0)
