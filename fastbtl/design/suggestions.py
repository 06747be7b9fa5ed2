"""Choose the comparisons that most reduce the total variance of the scores.

One game between a and b, with information w = p (1 - p), lowers trace(V) by w |V d|^2 / (1 + w d'V d) for
d = e_a - e_b. V is modelled as its leading directions plus a diagonal, updated after each pick and renewed in rounds.
"""

import numpy as np

from fastbtl.compute.arrays import INDEX, Floats, Ints
from fastbtl.compute.lanes import WIDTH
from fastbtl.laplacian.graph.edges import Edges
from fastbtl.laplacian.graph.topology import Topology
from fastbtl.laplacian.inverse.inverse import Inverse, orthonormal
from fastbtl.laplacian.inverse.probes import signs
from fastbtl.laplacian.system import System

_DIRECTIONS = 2 * WIDTH
_CANDIDATES = 2048
_PICKS_PER_DRAW = 64  # from one set of candidates
_MOST_ROUNDS = 12


def information(gap: Floats) -> Floats:
    """p (1 - p) for one game."""
    odds = np.exp(-np.minimum(np.abs(gap), 200))
    return odds / (1 + odds) ** 2


def _bridges(system: System, scores: Floats) -> tuple[Floats, Floats]:
    """Join each other component, largest first, to the largest, through well-measured items of middling score."""
    label, sizes = system.components.label, system.components.sizes
    best_first = np.argsort(-system.diagonal * information(scores), kind="stable")
    leaders = best_first[np.unique(label[best_first], return_index=True)[1]][np.argsort(-sizes, kind="stable")]
    hosts = best_first[label[best_first] == label[leaders[0]]]
    return np.resize(hosts[: max(2, len(hosts) // 2)], len(leaders) - 1), leaders[1:]


class _VarianceModel:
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
        self.rest = (1 - np.einsum("ij,ij->i", self.basis, self.basis)).clip(min=0) / system.diagonal

    def candidates(self, scores: Floats, rng: np.random.Generator) -> tuple[Floats, Floats]:
        """All pairs of a few items; else uncertain items, each against another or against one of like score."""
        n = len(scores)
        if n * (n - 1) // 2 <= 4 * _CANDIDATES:
            a, b = np.triu_indices(n, 1)
            return a, b
        pool = rng.choice(n, min(n, 8 * _CANDIDATES), replace=False)
        need = (np.square(self.basis[pool] @ self.core).sum(axis=1) + self.rest[pool] ** 2) ** 2
        a, b = rng.choice(pool, (2, _CANDIDATES), p=need / need.sum())
        half = _CANDIDATES // 2
        for side in (a[:half], b[:half]):
            side[:] = side[np.argsort(scores[side])]
        b[:half] = np.roll(b[:half], 8)
        b[-half // 2 :] = rng.choice(pool, half // 2)
        return a[a != b], b[a != b]

    def pick(self, a: Ints, b: Ints, w: Floats, count: int) -> list[int]:
        """Greedily, with each pick counted as played."""
        gaps = self.basis[a] - self.basis[b]
        images, picked = gaps @ self.core, []
        for _ in range(count):
            rest_a, rest_b = self.rest[a], self.rest[b]
            spread = 1 / w + np.einsum("ij,ij->i", images, gaps) + rest_a + rest_b
            best = int(np.argmax((np.einsum("ij,ij->i", images, images) + rest_a**2 + rest_b**2) / spread))
            update = images[best] / np.sqrt(spread[best])
            images -= np.outer(gaps @ update, update)
            self.core -= np.outer(update, update)
            self.rest[[a[best], b[best]]] -= self.rest[[a[best], b[best]]] ** 2 / spread[best]
            picked.append(best)
        return picked


def suggest(system: System, scores: Floats, count: int) -> tuple[Floats, Floats]:
    """`count` pairs of positions, given the information that `system` holds; the first ones connect the graph."""
    rng = np.random.default_rng(0)
    a, b = _bridges(system, scores)
    per_round = max(WIDTH, -(-(count - len(a)) // _MOST_ROUNDS))
    while len(a) < count:
        old = system.edges
        edges = Edges(np.r_[old.a, a].astype(INDEX), np.r_[old.b, b].astype(INDEX), old.n)
        conductance = np.r_[system.conductance, information(scores[a] - scores[b])]
        model = _VarianceModel(System(Topology(edges), conductance, system.shift), rng)
        goal = min(count, len(a) + per_round)
        while len(a) < goal:
            first, second = model.candidates(scores, rng)
            w = information(scores[first] - scores[second])
            picked = model.pick(first, second, w, min(_PICKS_PER_DRAW, goal - len(a)))
            a, b = np.r_[a, first[picked]], np.r_[b, second[picked]]
    return a[:count], b[:count]
