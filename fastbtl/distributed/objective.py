"""A Problem whose pairs stay on the workers. They supply the sums and the products; the rest is the local code."""

import operator
from functools import partial
from typing import NamedTuple

import numpy as np
from distributed import Future

from fastbtl.compute.arrays import EPSILON, NO_VALUES, Floats, Ints
from fastbtl.compute.schedules import Pass
from fastbtl.compute.tiles import tile_count, tiled
from fastbtl.compute.vectors import dot, norm
from fastbtl.data.pairs import Pairs
from fastbtl.distributed.cluster import Rounds
from fastbtl.distributed.stand_in import StandIn, resistance_sketch, stand_in_for
from fastbtl.estimators.estimate import Settings
from fastbtl.laplacian import tuning
from fastbtl.laplacian.graph.edges import add_net_flow, degrees
from fastbtl.laplacian.iteration.cg import Iterate, PreconditionedMatrix, StoppingRule, conjugate_gradients
from fastbtl.model.curvature.laplacian import LaplacianCurvature
from fastbtl.model.likelihoods.likelihood import Likelihood
from fastbtl.model.observations import PairObservations
from fastbtl.model.priors.pseudo_games import Loss, PseudoGames, with_pseudo_games
from fastbtl.model.problem import Problem

_INNER_RTOL = 1e-3  # rounds are dear and the driver's work is cheap
_MOST_ITERATIONS = 2_000  # of one solve


class _Sums(NamedTuple):
    """The totals over some pairs. `border` holds the Hessian's columns for the extra parameters."""

    loss: float
    descent: Floats
    border: Floats
    degree: Floats
    throughput: Floats  # of flow at each item, which bounds the rounding in `descent`

    def plus(self, other: "_Sums") -> "_Sums":
        return _Sums(*map(operator.add, self, other))


class _Point(NamedTuple):
    theta: Floats
    loss: float
    descent: Floats
    sums: _Sums


def _loss_of_shard(pairs: Pairs, likelihood: Likelihood, pseudo_games: PseudoGames | None) -> Loss:
    dealt = None if pseudo_games is None else pseudo_games.on_pairs(pairs.edges)
    return with_pseudo_games(PairObservations.of_pairs(likelihood, pairs), dealt)


def _sums(pairs: Pairs, shard_loss: Loss, theta: Floats) -> _Sums:
    edges, n = pairs.edges, pairs.edges.n
    slopes = shard_loss.slopes(theta)
    conductance = slopes.conductance
    with_scores = [add_net_flow(np.zeros(n), edges, conductance, column) for column in slopes.border]
    corner = np.einsum("ie,je->ij", slopes.border * conductance, slopes.border) + slopes.corner
    border = np.hstack([np.reshape(with_scores, (len(corner), n)), corner])
    of_scores = add_net_flow(np.zeros(n), edges, drop=slopes.flow, lost=np.zeros(n))
    descent = np.concatenate([of_scores, slopes.border_descent])
    return _Sums(slopes.loss, descent, border, degrees(edges, conductance), degrees(edges, np.abs(slopes.flow)))


def _conductance(shard_loss: Loss, theta: Floats) -> Floats:
    return shard_loss.slopes(theta).conductance


def _overreach(pairs: Pairs, theta: Floats, step: Floats, likelihood: Likelihood) -> float:
    return PairObservations.of_pairs(likelihood, pairs).overreach(theta, step)


def _product(pairs: Pairs, conductance: Floats, x: Floats) -> Floats:
    return add_net_flow(np.zeros(pairs.edges.n), pairs.edges, conductance, x=-x)


class _Hessian(NamedTuple):
    """For CG, both the matrix, whose product is a round, and the preconditioner, which solves the stand-in."""

    rounds: Rounds
    shards: list[Future]
    conductances: list[Future]
    border: Floats
    stand_in: LaplacianCurvature

    @property
    def size(self) -> int:
        return self.stand_in.edges.n + len(self.border)

    @property
    def bounds(self) -> Ints:
        return np.array([0, tile_count(self.size)])

    def product_pass(self, x: Floats, out: Floats, energy: Floats) -> Pass:
        return partial(self._multiply, x[: self.size], out[: self.size], energy)

    def passes(self, r: Floats, z: Floats) -> list[Pass]:
        return [partial(self._precondition, r[: self.size], z[: self.size])]

    def _multiply(self, x: Floats, out: Floats, energy: Floats) -> None:
        n, shift = self.stand_in.edges.n, self.stand_in.shift
        out[:n] = self.rounds.reduce(np.add, self.rounds.map(_product, self.shards, self.conductances, shared=[x[:n]]))
        out[:n] += x[n:] @ self.border[:, :n] + (shift * x[:n] if len(shift) else 0.0)
        out[n:] = self.border @ x
        out[self.stand_in.fixed] = 0
        energy[0, 0] = dot(x, out)

    def _precondition(self, residual: Floats, out: Floats) -> None:
        n = self.stand_in.edges.n
        out[:n] = self.stand_in.system.solve(residual[:n].copy(), rtol=_INNER_RTOL).x
        out[n:] = residual[n:] / np.diag(self.border[:, n:])
        out[self.stand_in.fixed] = 0


class ShardedPosterior:
    """Newton's objective. `problem` gives the prior; its own observations are not used."""

    def __init__(
        self,
        rounds: Rounds,
        shards: list[Future],
        problem: Problem,
        loss: Likelihood,
        settings: Settings,
        pseudo_games: PseudoGames | None = None,
    ) -> None:
        self._rounds = rounds
        self._shards = shards
        self._problem = problem
        self._likelihood = loss
        self._settings = settings
        self._losses = rounds.map(_loss_of_shard, shards, shared=(loss, pseudo_games))
        self._first: _Point | None = None
        self._built_at = self._first = self.at(self.origin())
        rough = self._hessian(self._built_at, NO_VALUES)
        self.hessian = self._hessian(self._built_at, resistance_sketch(rough.stand_in.system))

    def origin(self) -> Floats:
        return self._problem.origin()

    def _hessian(self, point: _Point, sketch: Floats) -> _Hessian:
        rounds, shards, degree = self._rounds, self._shards, point.sums.degree
        conductances = rounds.map(_conductance, self._losses, shared=[point.theta])
        seeds = range(rounds.count * len(shards), (rounds.count + 1) * len(shards))
        parts = rounds.map(stand_in_for, shards, conductances, seeds, shared=(degree, sketch))
        edges, conductance = rounds.reduce(StandIn.join, parts).scaled(degree)
        self.stand_in = self._problem.on_edges(edges)
        matrix = self.stand_in.laplacian(conductance, self._settings.preconditioner)
        return _Hessian(rounds, shards, conductances, point.sums.border, matrix)

    def at(self, theta: Floats) -> _Point:
        if self._first is not None and np.array_equal(theta, self._first.theta):
            return self._first
        rounds, prior = self._rounds, self._problem.prior
        sums = rounds.reduce(_Sums.plus, rounds.map(_sums, self._shards, self._losses, shared=[theta]))
        penalty, pull = prior.pull(theta)
        descent = sums.descent + np.pad(pull, (0, len(theta) - prior.size))
        descent[prior.fixed.positions] = 0
        return _Point(theta, sums.loss + penalty, descent, sums)

    def direction(self, point: _Point, rule: StoppingRule) -> Iterate:
        target = float(rule.target)
        if self._likelihood.is_quadratic:  # one step can go all the way, and the next checks it
            target = min(target, 0.3 * max(self._settings.rtol, 1e-12) * float(norm(self._built_at.descent)))
        elif point is not self._built_at:
            self.hessian = self._hessian(point, resistance_sketch(self.hessian.stand_in.system))
        system = self.hessian.stand_in.system
        descent = point.descent.copy()
        scores = descent[: system.edges.n]
        scores += system.components.spread(system.levels.centred) * (system.balance(scores.copy()) - scores)
        size = float(norm(descent)) or 1.0
        # The preconditioner sees every cut, so a deep cut in its norm reaches the light vertices.
        cut = 1e-10 if system.is_ill_conditioned else 1.0
        budget = _MOST_ITERATIONS if rule.budget is None else rule.budget
        unit_rule = StoppingRule(max(target / size, tuning.DEEPEST_CUT), budget, cut)
        step = conjugate_gradients(
            PreconditionedMatrix(self.hessian, self.hessian.passes), tiled(descent / size, float), unit_rule
        )
        return step._replace(x=step.x * size)

    def overreach(self, theta: Floats, step: Floats) -> float:
        if self._likelihood.is_quadratic:
            return 0.0
        return self._rounds.reduce(
            max, self._rounds.map(_overreach, self._shards, shared=(theta, step, self._likelihood))
        )

    def rounding_floor(self, point: _Point) -> float:
        sums, shift = point.sums, self._problem.prior.shift
        diagonal = sums.degree + (shift if len(shift) else 0.0)
        return 16 * EPSILON * float(norm(diagonal * (1 + np.abs(point.theta[: len(diagonal)])) + sums.throughput))
