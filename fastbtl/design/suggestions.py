"""Choose the comparisons that most reduce the total variance of the scores.

One game between a and b, with information w, lowers trace(V) by w |V d|^2 / (1 + w d'V d) for d = e_a - e_b. For a few
hundred items V is kept exactly. Beyond, it is modelled as its leading directions plus a diagonal, renewed in rounds.
"""

import heapq
import math
from collections.abc import Callable

import numpy as np

from fastbtl.compute.arrays import INDEX, Floats, Ints, inverted
from fastbtl.compute.blas import serial_blas
from fastbtl.compute.grouping import group
from fastbtl.compute.lanes import WIDTH
from fastbtl.design.limits import Limits
from fastbtl.laplacian.graph.edges import Edges, join
from fastbtl.laplacian.graph.topology import Topology
from fastbtl.laplacian.inverse.inverse import Inverse, gap_variances, orthonormal
from fastbtl.laplacian.inverse.probes import signs
from fastbtl.laplacian.system import System

Information = Callable[[Floats], Floats]  # of one game, from its gap

_DIRECTIONS = 2 * WIDTH  # of V that the sketch keeps, which is two blocks of solves
_CANDIDATES = 2048  # pairs in one draw
_POOL = 8 * _CANDIDATES  # items that they are drawn from
_RANK_OFFSET = 8  # places between candidates of like score, so that an item is seldom drawn against itself
_LEAST_WEIGHT = 1e-300  # of an item in the draw, so that the weights never add up to 0
_PICKS_PER_DRAW = 64  # from one set of candidates
_MOST_ROUNDS = 12  # each makes a new sketch, which costs solves
_DOUBT = 2.5  # standard errors of a gap that may be noise
_DOUBT_UNDER_PRIOR = 1.0  # a prior has already shrunk most of that noise away
_EXACT_ITEMS = 1_000  # up to which V may be kept whole
_EXACT_WORK = 1e9  # items squared times picks, which takes a few seconds


def _connect_components(system: System, merit: Floats, limits: Limits) -> None:
    """Join the components, largest first, each through the best-measured items that have been used least."""
    components = system.components
    by_merit = np.argsort(-merit, kind="stable")
    start, members = group(components.label[by_merit], components.count)
    hosts: list[tuple[int, int, int]] = []  # a heap of (uses, order of arrival, item)
    for arrival, component in enumerate(np.argsort(-components.sizes, kind="stable").tolist()):
        if not limits.left:
            return
        items = by_merit[members[start[component] : start[component + 1]]]
        best_items = items[: components.count + 1].tolist()
        is_joined = bool(hosts)
        if is_joined:
            uses, turn, host = heapq.heappop(hosts)
            if limits.room[host]:
                limits.take(host, best_items[0])
            heapq.heappush(hosts, (uses + 1, turn, host))
        for place, item in enumerate(best_items):
            uses = 1 if is_joined and place == 0 else 0
            heapq.heappush(hosts, (uses, arrival * system.edges.n + place, item))


class _ExactModel:
    """The whole covariance V. For each candidate pair it keeps d'V d and |V d|^2 up to date."""

    def __init__(self, system: System) -> None:
        self.variance = Inverse(system).dense.copy()
        self.square = self.variance @ self.variance

    def candidates(self, scores: Floats, limits: Limits, rng: np.random.Generator) -> tuple[Ints, Ints]:
        """Offer every pair."""
        a, b = np.triu_indices(len(scores), 1)
        return a, b

    def prepare(self, a: Ints, b: Ints) -> None:
        """Take these pairs as the candidates."""
        self._a = a
        self._b = b
        self._gap_variance, _ = gap_variances(self.variance, a, b)
        self._squared_covariances, _ = gap_variances(self.square, a, b)

    def gains(self, noise: Floats) -> Floats:
        """Return how far one game of each candidate would lower trace(V). `noise` is 1 / w."""
        return self._squared_covariances / (noise + self._gap_variance)

    def play(self, pick: int, noise: float) -> None:
        """Update V as if this candidate had played a game."""
        a, b = self._a, self._b
        covariance_with_gap = self.variance[a[pick]] - self.variance[b[pick]]
        update = covariance_with_gap / np.sqrt(noise + max(self._gap_variance[pick], 0))
        image = self.variance @ update - update * (update @ update / 2)
        self.variance -= np.outer(update, update)
        along = update[a] - update[b]
        self._gap_variance -= along * along
        self._squared_covariances -= 2 * along * (image[a] - image[b])


class _SketchedModel:
    """The covariance as V = basis core basis' + diag(rest), with the same methods as `_ExactModel`."""

    def __init__(self, system: System, rng: np.random.Generator) -> None:
        inverse = Inverse(system, exact_size=4 * _DIRECTIONS)
        n = system.edges.n
        if inverse.is_small:
            self.basis = np.eye(n)
            self.core = inverse.dense.copy()
            self.rest = np.zeros(n)
            return
        sketch = np.hstack([signs(rng, n) for _ in range(_DIRECTIONS // WIDTH)])
        rough_basis = orthonormal(inverse.probe(sketch))
        self.basis = orthonormal(inverse.probe(rough_basis))
        core = self.basis.T @ inverse.probe(self.basis)
        self.core = (core + core.T) / 2
        outside_basis = 1 - np.einsum("ij,ij->i", self.basis, self.basis)
        self.rest = outside_basis.clip(min=0) * inverted(system.diagonal)

    def candidates(self, scores: Floats, limits: Limits, rng: np.random.Generator) -> tuple[Ints, Ints]:
        """Draw uncertain items that have room.

        Half of them meet an item of like score, a quarter another uncertain one, and a quarter any item in the pool.
        """
        with_room = np.flatnonzero(limits.room > 0)
        pool = rng.choice(with_room, min(len(with_room), _POOL), replace=False)
        uncertainty = np.square(self.basis[pool] @ self.core).sum(axis=1) + self.rest[pool] ** 2
        weight = uncertainty**2 + _LEAST_WEIGHT
        a, b = rng.choice(pool, (2, _CANDIDATES), p=weight / weight.sum())
        half = _CANDIDATES // 2
        for side in (a[:half], b[:half]):
            side[:] = side[np.argsort(scores[side])]
        b[:half] = np.roll(b[:half], _RANK_OFFSET)
        b[-half // 2 :] = rng.choice(pool, half // 2)
        return a, b

    def prepare(self, a: Ints, b: Ints) -> None:
        self._a = a
        self._b = b
        self._gaps = self.basis[a] - self.basis[b]
        self._images = self._gaps @ self.core

    def gains(self, noise: Floats) -> Floats:
        rest_a = self.rest[self._a]
        rest_b = self.rest[self._b]
        self._gap_variance = np.einsum("ij,ij->i", self._images, self._gaps) + rest_a + rest_b
        squared_covariances = np.einsum("ij,ij->i", self._images, self._images) + rest_a**2 + rest_b**2
        return squared_covariances / (noise + self._gap_variance)

    def play(self, pick: int, noise: float) -> None:
        outcome_variance = noise + self._gap_variance[pick]
        ends = [self._a[pick], self._b[pick]]
        update = self._images[pick] / np.sqrt(outcome_variance)
        self._images -= np.outer(self._gaps @ update, update)
        self.core -= np.outer(update, update)
        self.rest[ends] -= self.rest[ends] ** 2 / outcome_variance


_Model = _ExactModel | _SketchedModel


def _pick_greedily(model: _Model, a: Ints, b: Ints, noise: Floats, count: int, limits: Limits) -> None:
    """Take the best of the candidates so many times, and count each pick as played before making the next."""
    model.prepare(a, b)
    closed = np.zeros(len(a), bool)
    for _ in range(count):
        if closed.all():
            limits.force_one()
            return
        best = int(np.argmax(np.where(closed, -np.inf, model.gains(noise))))
        model.play(best, noise[best])
        pair = int(a[best]), int(b[best])
        limits.take(*pair)
        closed |= limits.closed_by(pair, a, b)


def _proven_gaps(system: System, scores: Floats, doubt: float, a: Ints, b: Ints) -> Floats:
    """Return the part of each gap that is not noise.

    Pairing items by gaps that may be noise would confirm that noise: each would go on to win half of its games
    wherever chance had put it, and the scores would spread without bound.
    """
    variance = inverted(system.diagonal)
    stderr = np.sqrt(variance[a] + variance[b])
    return (np.abs(scores[a] - scores[b]) - doubt * stderr).clip(min=0)


def _chosen_so_far(limits: Limits) -> Edges:
    a, b = np.array(limits.pairs, INDEX).reshape(-1, 2).T
    return Edges(a, b, limits.n)


def _with_games(system: System, games: Edges, information: Floats) -> System:
    """Return the system as it would be after these games."""
    topology = Topology(join(system.edges, games))
    centred = np.full(topology.components.count, system.levels.centred.all())
    return System(topology, np.r_[system.conductance, information], system.shift, centred=centred)


def suggest(
    system: System, scores: Floats, information: Information, limits: Limits, *, has_prior: bool
) -> tuple[Ints, Ints]:
    """Choose pairs of positions, given what `system` holds on the items. The first ones connect its graph."""
    n = len(scores)
    rng = np.random.default_rng(0)
    doubt = _DOUBT_UNDER_PRIOR if has_prior else _DOUBT

    def information_of(a: Ints, b: Ints) -> Floats:
        return information(_proven_gaps(system, scores, doubt, a, b))

    _connect_components(system, system.diagonal * information(scores), limits)
    is_exact = n <= _EXACT_ITEMS and n * n * limits.left <= _EXACT_WORK
    per_round = limits.left if is_exact else max(WIDTH, math.ceil(limits.left / _MOST_ROUNDS))
    per_draw = limits.left if is_exact else _PICKS_PER_DRAW
    with serial_blas(n * min(n, _DIRECTIONS * _DIRECTIONS)):
        while limits.left:
            games = _chosen_so_far(limits)
            played = _with_games(system, games, information_of(games.a, games.b))
            model = _ExactModel(played) if is_exact else _SketchedModel(played, rng)
            left_after_round = max(0, limits.left - per_round)
            while limits.left > left_after_round:
                a, b = model.candidates(scores, limits, rng)
                allowed = limits.allows(a, b)
                a, b = a[allowed], b[allowed]
                count = min(per_draw, limits.left - left_after_round)
                _pick_greedily(model, a, b, 1 / information_of(a, b), count, limits)
    chosen = np.array(limits.pairs, np.int64).reshape(-1, 2)
    return chosen[:, 0], chosen[:, 1]
