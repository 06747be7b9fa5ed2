"""Connected graphs composed at random from simple parts, unlike any named family."""

import numpy as np

from fastbtl import simulate


def _part(n, rng):
    n = max(n, 3)
    kind, later = rng.integers(6), np.arange(1, n)
    if kind == 0:
        return simulate.lattice(n)
    if kind == 1:
        return simulate.lattice(*[max(2, round(n ** (1 / (axes := rng.integers(2, 4)))))] * axes)
    if kind == 2:
        return later, np.zeros(n - 1, int)
    if kind == 3 and n < 80:
        return np.triu_indices(n, 1)
    tree = later, (rng.random(n - 1) * later).astype(int)
    extra = rng.integers(n, size=(2, n * rng.integers(5)))
    return np.r_[tree[0], extra[0]], np.r_[tree[1], extra[1]]


def _size(graph):
    return int(max(graph[0].max(), graph[1].max())) + 1


def _compose(n, rng, depth):
    if depth == 0 or n < 20:
        return _part(n, rng)
    kind = rng.integers(4)
    if kind in (0, 1):  # a product; or copies of one graph, joined by single bridges along another
        inner = _compose(int(n ** rng.uniform(0.3, 0.7)), rng, depth - 1)
        outer = _compose(n // _size(inner), rng, depth - 1)
        size, copies = _size(inner), np.arange(_size(outer))[:, None]
        seats = np.arange(size) if kind == 0 else rng.integers(size, size=(len(outer[0]), 1))
        return tuple(
            np.r_[(copies * size + inner[end]).ravel(), (outer[end][:, None] * size + seats).ravel()] for end in (0, 1)
        )
    if kind == 2:  # two graphs joined by a few edges or by many
        first, second = _compose(n // 2, rng, depth - 1), _compose(n // 2, rng, depth - 1)
        offset, count = _size(first), int(n ** rng.random())
        links = rng.integers(offset, size=count), offset + rng.integers(_size(second), size=count)
        return tuple(np.r_[first[end], second[end] + offset, links[end]] for end in (0, 1))
    a, b = _compose(n, rng, depth - 1)  # a hub
    spokes = rng.integers(_size((a, b)), size=max(1, int(n * rng.random() ** 3)))
    return np.r_[a, spokes], np.r_[b, np.full(len(spokes), _size((a, b)))]


def composed(n, seed, orders=None):
    """(a, b, conductance) on about n vertices, with conductances over up to twelve orders of magnitude."""
    rng = np.random.default_rng(seed)
    a, b = _compose(n, rng, 3)
    a, b = a[a != b], b[a != b]
    orders = rng.choice([0, 2, 4, 8, 12]) if orders is None else orders
    level = rng.random(_size((a, b)))
    exponent = [rng.random(len(a)), (level[a] + level[b]) / 2, rng.random(len(a)) < 0.5, a / a.max()][rng.integers(4)]
    shuffle = rng.permutation(len(level))
    return shuffle[a], shuffle[b], 10.0 ** (orders * exponent)
