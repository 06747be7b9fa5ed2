"""Seeded problems at extreme scales, and their answers in 150 decimal digits. It shares no code with the solver."""

import heapq
from decimal import Decimal, localcontext

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import connected_components

from fastbtl import ConvergenceError, LaplacianSolver, fit, simulate

SIZES = {"small": (2, 51), "large": (1001, 1500), "huge": (5500, 7000)}
ZERO = Decimal(0)


def exact(values):
    return [Decimal(value) for value in np.asarray(values, float).tolist()]


def solve_precisely(a, b, conductance, shift, rhs, label):
    """Sparse elimination by least degree. Components with no shift are centred on both sides."""
    n, leak, load = len(rhs), list(shift), list(rhs)
    floating = [
        members
        for members in (np.flatnonzero(label == each).tolist() for each in set(label))
        if not any(leak[i] for i in members)
    ]

    def centre(values):
        for members in floating:
            mean = sum(values[i] for i in members) / len(members)
            for i in members:
                values[i] -= mean
        return values

    centre(load)
    links = [{} for _ in range(n)]
    for i, j, c in zip(a.tolist(), b.tolist(), conductance, strict=True):
        links[i][j] = links[j][i] = links[i].get(j, ZERO) + c
    waiting, pivots = sorted((len(row), i) for i, row in enumerate(links)), {}
    while waiting:
        degree, v = heapq.heappop(waiting)
        if v in pivots or degree != len(links[v]):
            continue
        pivots[v] = sum(links[v].values()) + leak[v]
        for i, c in links[v].items():
            share, row = c / pivots[v], links[i]
            del row[v]
            leak[i], load[i] = leak[i] + share * leak[v], load[i] + share * load[v]
            for j, other in links[v].items():
                if j != i:
                    row[j] = row.get(j, ZERO) + share * other
            heapq.heappush(waiting, (len(row), i))
    x = [ZERO] * n
    for v, pivot in reversed(pivots.items()):
        x[v] = (load[v] + sum(c * x[i] for i, c in links[v].items())) / pivot if pivot else ZERO
    return centre(x)


def _part(n, rng):
    """Of modest tree-width, so that the precise answer is affordable."""
    kind, later = rng.integers(5), np.arange(1, n)
    if kind == 0:
        width = rng.integers(1, min(n, 14) + 1)
        a, b = simulate.lattice(width, -(-n // width))
        return a[b < n], b[b < n]
    if kind == 1:  # a timeline
        a = np.tile(later, 4)
        return a, (a - rng.integers(1, 12, len(a))).clip(min=0)
    if kind == 2:  # cliques on a tree
        a = np.tile(np.arange(n), 4)
        heads = np.arange(8, n, 8)
        return np.r_[a, heads], np.r_[
            a // 8 * 8 + rng.integers(8, size=len(a)), (rng.random(len(heads)) * heads).astype(int)
        ] % n
    extra = rng.integers(n, size=(2, min(rng.integers(3 * n), 120)))
    hubs = rng.integers(min(n, 6), size=2 * (n - 1) * (kind == 4))
    return np.r_[later, extra[0], np.resize(later, len(hubs))], np.r_[
        (rng.random(n - 1) * later).astype(int), extra[1], hubs
    ]


def _graph(n, rng):
    first = n if n < 6 or rng.random() < 0.7 else rng.integers(2, n - 1)
    a, b = np.array(_part(first, rng))
    if first < n:
        a, b = np.c_[[a, b], np.add(_part(n - first, rng), first)]
    a, b = np.unique(np.sort([np.r_[a, 0], np.r_[b, 1]], axis=0), axis=1)
    return a[a != b], b[a != b]


def _scales(where, orders, rng):
    """Scattered, drifting along the vertex numbers, in a few plateaus, or of two sizes."""
    plateaus = rng.random(5)[(where * 4.999).astype(int)]
    exponent = [rng.random(len(where)), where, plateaus, rng.random(2)[1 * (rng.random(len(where)) < 0.3)]][
        rng.integers(4)
    ]
    return 10.0 ** (orders * (2 * exponent - 1)) * rng.uniform(0.5, 1, len(where))


def _solve(a, b, n, label, orders, rng):
    conductance, vertices = _scales(b / n, orders, rng), np.arange(n)
    shift = _scales(vertices / n, orders, rng) * (rng.random(n) < rng.choice([0, 0, 2 / n, 0.3, 1]))
    dipole = 1.0 * (vertices == rng.integers(n)) - (vertices == rng.integers(n))
    rhs = [rng.normal(size=n), rng.random(n), _scales(vertices / n, orders, rng) * rng.normal(size=n), dipole][
        rng.integers(4)
    ]
    x = LaplacianSolver.from_edges(a, b, conductance, n=n, shift=shift).solve(rhs).x
    return x, solve_precisely(a, b, exact(conductance), exact(shift), exact(rhs), label)


def _fit(a, b, n, label, orders, rng):
    """For the likelihood, one precise Newton step from the answer measures its error."""
    weight, share = _scales(b / n, orders, rng), rng.uniform(0.1, 0.9, len(a))
    method, prior = rng.choice(["wls", "mle"]), rng.choice([0, 0, 10.0 ** rng.uniform(-orders, orders)])
    won, lost = weight * share, weight * (1 - share)
    x = np.nan_to_num(fit(a, b, won, lost, method=method, prior=prior, items=range(n)).scores)
    z, conductance = exact(x), []
    rhs = [-Decimal(prior) * each for each in z]
    for i, j, w, v in zip(a.tolist(), b.tolist(), exact(won), exact(lost), strict=True):
        if method == "wls":
            conductance.append(w * v / (w + v))
            flow = conductance[-1] * ((w / v).ln() - z[i] + z[j])
        else:
            p = 1 / (1 + (z[j] - z[i]).exp())
            conductance.append((w + v) * p * (1 - p))
            flow = w - (w + v) * p
        rhs[i], rhs[j] = rhs[i] + flow, rhs[j] - flow
    step = solve_precisely(a, b, conductance, [Decimal(prior)] * n, rhs, label)
    return x, [one + other for one, other in zip(z, step, strict=True)]


def outcome(size, seed):
    """The orders of magnitude either way, and the largest error relative to a component's largest value; None if
    refused.
    """
    rng = np.random.default_rng([seed, SIZES[size][0]])
    n, orders = int(rng.integers(*SIZES[size])), int(rng.choice([2, 4, 10, 10, 30, 30]))
    a, b = _graph(n, rng)
    count, label = connected_components(sp.coo_array((np.ones(len(a)), (a, b)), (n, n)), directed=False)
    with localcontext(prec=150):
        try:
            found, expected = (_solve if seed % 2 else _fit)(a, b, n, label, orders, rng)
        except ConvergenceError:
            return orders, None
    expected, errors = np.array(expected, float), []
    for component in range(count):
        inside = label == component
        errors.append(np.abs(found - expected)[inside].max() / max(np.abs(expected[inside]).max(), 1e-80))
    return orders, max(errors)
