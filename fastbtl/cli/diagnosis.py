"""What the shape of the comparisons says about the ranking, before any fit."""

from typing import NamedTuple

import numpy as np

from fastbtl import resistance, theory
from fastbtl.compute.arrays import INDEX, NO_VALUES, Ints, Label
from fastbtl.compute.lanes import WIDTH
from fastbtl.compute.threads import using_threads
from fastbtl.data.rows import Rows
from fastbtl.design.networks import Network
from fastbtl.estimators.existence import Extremes, find_extremes
from fastbtl.laplacian import tuning
from fastbtl.laplacian.graph.edges import Edges, spanning_forest
from fastbtl.laplacian.inverse.inverse import Inverse, dipoles
from fastbtl.laplacian.inverse.probes import signs

_SCREENING_BLOCKS = 4
_CANDIDATES = 2 * WIDTH


class Link(NamedTuple):
    """A pair, the share of the scores' total variance that its games cause, and whether it is the only way across."""

    a: Label
    b: Label
    games: float
    share: float
    is_bridge: bool


class Diagnosis(NamedTuple):
    """From `average_resistance` on, the figures are for the largest component; errors are at equal strengths."""

    component_sizes: Ints
    extremes: Extremes | None
    one_sided: float
    average_resistance: float
    maximum_resistance: resistance.Maximum
    is_exact: bool
    errors: dict[str, float]
    links: list[Link]


def diagnose(rows: Rows, links: int) -> Diagnosis:
    pairs = rows.pairs
    root, _ = spanning_forest(pairs.edges)
    sizes = np.bincount(root)
    inside = root == sizes.argmax()
    kept, position = inside[pairs.edges.a], (np.cumsum(inside) - 1).astype(INDEX)
    edges = Edges(position[pairs.edges.a[kept]], position[pairs.edges.b[kept]], int(sizes.max()))
    played = Network(rows.items[inside], edges, pairs.games[kept])
    unit = played._replace(conductance=NO_VALUES)
    with using_threads():
        return Diagnosis(
            np.sort(sizes[sizes > 1])[::-1],
            find_extremes(pairs),
            pairs.one_sided / len(pairs.tally),
            resistance.average(unit),
            resistance.maximum(unit),
            edges.n <= tuning.EXACT_SIZE,
            {method: theory.expected_squared_error(played, method=method) ** 0.5 for method in ("lsq", "mle")},
            _weakest_links(played, links),
        )


def _weakest_links(network: Network, count: int) -> list[Link]:
    """An edge adds c |L^+ (e_a - e_b)|^2 to trace(L^+). Random projections shortlist edges, and solves settle it."""
    (a, b, n), games = network.edges, network.conductance
    inverse, rng = Inverse(network.system()), np.random.default_rng(0)
    rough = np.zeros(len(a))
    for _ in range(_SCREENING_BLOCKS):
        for column in np.ascontiguousarray(inverse.probe(signs(rng, n)).T):
            rough += np.square(column[a] - column[b])
    shortlist = np.argsort(-games * rough)[: max(_CANDIDATES, 4 * count)]
    variance, across = np.empty((2, len(shortlist)))
    for part, block in dipoles(n, a[shortlist], b[shortlist]):
        x = inverse.solve(block)
        variance[part], across[part] = np.einsum("ij,ij->j", x, x), np.einsum("ij,ij->j", x, block)
    shares = games[shortlist] * variance / (n * resistance.average(network))
    labels = network.items.tolist()
    return [
        Link(labels[a[e]], labels[b[e]], float(games[e]), float(shares[i]), bool(games[e] * across[i] > 1 - 1e-8))
        for i in np.argsort(-shares, kind="stable")[:count]
        for e in [shortlist[i]]
    ]
