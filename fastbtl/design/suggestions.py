"""Choose the comparisons that most reduce the total variance of the scores.

One game between a and b, with information w, lowers trace(V) by w |V d|^2 / (1 + w d'V d) for d = e_a - e_b. For a few
hundred items V is kept exactly. Beyond, it is modelled as its leading directions plus a diagonal, renewed in rounds.
"""

import heapq
from collections.abc import Callable
from functools import partial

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

_DIRECTIONS = 2 * WIDTH
_CANDIDATES = 2048
_PICKS_PER_DRAW = 64  # from one set of candidates
_MOST_ROUNDS = 12
# Standard errors of a gap that may be noise. A prior has already shrunk most of that away.
_DOUBT, _DOUBT_UNDER_PRIOR = 2.5, 1.0
_EXACT_ITEMS, _EXACT_WORK = 1_000, 1e9  # and items squared times picks, which is a few seconds


def _bridge(system: System, merit: Floats, limits: Limits) -> None:
    """Join the components, largest first, each through the best-measured items that have been used least."""
    components = system.components
    start, members = group(components.label[order := np.argsort(-merit, kind="stable")], components.count)
    hosts: list[tuple[int, int, int]] = []  # uses, then the order of arrival
    for arrival, component in enumerate(np.argsort(-components.sizes, kind="stable").tolist()):
        if not limits.left:
            return
        own = order[members[start[component] : start[component + 1]]][: components.count + 1].tolist()
        is_joined = bool(hosts)
        if is_joined:
            uses, turn, host = heapq.heappop(hosts)
            if limits.room[host]:
                limits.take(host, own[0])
            heapq.heappush(hosts, (uses + 1, turn, host))
        for place, item in enumerate(own):
            heapq.heappush(hosts, (int(is_joined and not place), arrival * system.edges.n + place, item))


class _ExactModel:
    """V and its square, whole."""

    def __init__(self, system: System) -> None:
        self.variance = Inverse(system).dense.copy()
        self.square = self.variance @ self.variance

    def candidates(self, scores: Floats, limits: Limits, rng: np.random.Generator) -> tuple[Ints, Ints]:
        a, b = np.triu_indices(len(scores), 1)
        return a, b

    def prepare(self, a: Ints, b: Ints) -> None:
        self._a, self._b = a, b
        self._spread, self._worth = (gap_variances(each, a, b)[0] for each in (self.variance, self.square))

    def gains(self, noise: Floats) -> Floats:
        return self._worth / (noise + self._spread)

    def play(self, pick: int, noise: float) -> None:
        a, b = self._a, self._b
        update = (self.variance[a[pick]] - self.variance[b[pick]]) / np.sqrt(noise + max(self._spread[pick], 0))
        image = self.variance @ update - update * (update @ update / 2)
        self.variance -= np.outer(update, update)
        along = update[a] - update[b]
        self._spread -= along * along
        self._worth -= 2 * along * (image[a] - image[b])


class _SketchedModel:
    """V = basis core basis' + diag(rest)."""

    def __init__(self, system: System, rng: np.random.Generator) -> None:
        inverse, n = Inverse(system, exact_size=4 * _DIRECTIONS), system.edges.n
        if inverse.is_small:
            self.basis, self.core, self.rest = np.eye(n), inverse.dense.copy(), np.zeros(n)
            return
        sketch = np.hstack([signs(rng, n) for _ in range(_DIRECTIONS // WIDTH)])
        self.basis = orthonormal(inverse.probe(orthonormal(inverse.probe(sketch))))
        core = self.basis.T @ inverse.probe(self.basis)
        self.core = (core + core.T) / 2
        self.rest = (1 - np.einsum("ij,ij->i", self.basis, self.basis)).clip(min=0) * inverted(system.diagonal)

    def candidates(self, scores: Floats, limits: Limits, rng: np.random.Generator) -> tuple[Ints, Ints]:
        """Uncertain items that have room, each against another or against one of like score."""
        spare = np.flatnonzero(limits.room > 0)
        pool = rng.choice(spare, min(len(spare), 8 * _CANDIDATES), replace=False)
        need = (np.square(self.basis[pool] @ self.core).sum(axis=1) + self.rest[pool] ** 2) ** 2 + 1e-300
        a, b = rng.choice(pool, (2, _CANDIDATES), p=need / need.sum())
        half = _CANDIDATES // 2
        for side in (a[:half], b[:half]):
            side[:] = side[np.argsort(scores[side])]
        b[:half] = np.roll(b[:half], 8)
        b[-half // 2 :] = rng.choice(pool, half // 2)
        return a, b

    def prepare(self, a: Ints, b: Ints) -> None:
        self._a, self._b, self._gaps = a, b, self.basis[a] - self.basis[b]
        self._images = self._gaps @ self.core

    def gains(self, noise: Floats) -> Floats:
        rest_a, rest_b = self.rest[self._a], self.rest[self._b]
        self._spread = np.einsum("ij,ij->i", self._images, self._gaps) + rest_a + rest_b
        return (np.einsum("ij,ij->i", self._images, self._images) + rest_a**2 + rest_b**2) / (noise + self._spread)

    def play(self, pick: int, noise: float) -> None:
        spread, ends = noise + self._spread[pick], [self._a[pick], self._b[pick]]
        update = self._images[pick] / np.sqrt(spread)
        self._images -= np.outer(self._gaps @ update, update)
        self.core -= np.outer(update, update)
        self.rest[ends] -= self.rest[ends] ** 2 / spread


def _pick(model: _ExactModel | _SketchedModel, a: Ints, b: Ints, noise: Floats, count: int, limits: Limits) -> None:
    """Greedily, with each pick counted as played."""
    model.prepare(a, b)
    closed = np.zeros(len(a), bool)
    for _ in range(count):
        if closed.all():
            return limits.force_one()
        best = int(np.argmax(np.where(closed, -np.inf, model.gains(noise))))
        model.play(best, noise[best])
        limits.take(*(pair := (int(a[best]), int(b[best]))))
        closed |= limits.closed_by(pair, a, b)


def _proven_gaps(system: System, scores: Floats, doubt: float, a: Ints, b: Ints) -> Floats:
    """The part of each gap that is not noise.

    Pairing items by gaps that may be noise would confirm that noise: each would go on to win half of its games
    wherever chance had put it, and the scores would spread without bound.
    """
    variance = inverted(system.diagonal)
    stderr = np.sqrt(variance[a] + variance[b])
    return (np.abs(scores[a] - scores[b]) - doubt * stderr).clip(min=0)


def suggest(
    system: System, scores: Floats, information: Information, limits: Limits, *, has_prior: bool
) -> tuple[Ints, Ints]:
    """Pairs of positions, given what `system` holds on the items; the first ones connect its graph."""
    rng, n = np.random.default_rng(0), len(scores)
    proven_gaps = partial(_proven_gaps, system, scores, _DOUBT_UNDER_PRIOR if has_prior else _DOUBT)
    _bridge(system, system.diagonal * information(scores), limits)
    is_exact = n <= _EXACT_ITEMS and n * n * limits.left <= _EXACT_WORK
    per_round = limits.left if is_exact else max(WIDTH, -(-limits.left // _MOST_ROUNDS))
    with serial_blas(n * min(n, _DIRECTIONS * _DIRECTIONS)):
        while limits.left:
            a, b = np.array(limits.pairs, INDEX).reshape(-1, 2).T
            conductance = np.r_[system.conductance, information(proven_gaps(a, b))]
            topology = Topology(join(system.edges, Edges(a, b, n)))
            played = System(
                topology,
                conductance,
                system.shift,
                centred=np.full(topology.components.count, system.levels.centred.all()),
            )
            model = _ExactModel(played) if is_exact else _SketchedModel(played, rng)
            goal = max(0, limits.left - per_round)
            while limits.left > goal:
                offered = model.candidates(scores, limits, rng)
                allowed = limits.allows(*offered)
                first, second = offered[0][allowed], offered[1][allowed]
                batch = limits.left - goal if is_exact else min(_PICKS_PER_DRAW, limits.left - goal)
                noise = 1 / information(proven_gaps(first, second))
                _pick(model, first, second, noise, batch, limits)
    chosen = np.array(limits.pairs, np.int64).reshape(-1, 2)
    return chosen[:, 0], chosen[:, 1]
