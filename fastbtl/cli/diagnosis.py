"""What the shape of the comparisons says about the ranking, before any fit."""

from typing import NamedTuple

import numpy as np

from fastbtl import resistance, theory
from fastbtl.compute.arrays import INDEX, NO_VALUES, Ints, Label, Mask
from fastbtl.compute.lanes import WIDTH
from fastbtl.compute.threads import using_threads
from fastbtl.data.rows import Rows
from fastbtl.design.networks import Network
from fastbtl.estimators.existence import Extremes, find_extremes
from fastbtl.laplacian import tuning
from fastbtl.laplacian.graph.edges import Edges, spanning_forest
from fastbtl.laplacian.inverse.inverse import Inverse, dipoles
from fastbtl.laplacian.inverse.probes import signs

_SCREENING_BLOCKS = 4  # of random projections, which only have to shortlist the edges
_CANDIDATES = 2 * WIDTH  # the shortest shortlist, which is two blocks of solves
_CANDIDATES_PER_LINK = 4  # the projections are noisy, so more edges are shortlisted than are asked for
_BRIDGE_ROUNDING = 1e-8  # in conductance times resistance, which is 1 on a bridge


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
    """Describe the comparison graph, with as many of its weakest links as `links` asks for."""
    pairs = rows.pairs
    root, _ = spanning_forest(pairs.edges)
    sizes = np.bincount(root)
    played = _network_among(rows, root == sizes.argmax())
    unit = played._replace(conductance=NO_VALUES)
    with using_threads():
        return Diagnosis(
            component_sizes=np.sort(sizes[sizes > 1])[::-1],
            extremes=find_extremes(pairs),
            one_sided=pairs.one_sided / len(pairs.tally),
            average_resistance=resistance.average(unit),
            maximum_resistance=resistance.maximum(unit),
            is_exact=played.edges.n <= tuning.EXACT_SIZE,
            errors={method: theory.expected_squared_error(played, method=method) ** 0.5 for method in ("lsq", "mle")},
            links=_weakest_links(played, links),
        )


def _network_among(rows: Rows, inside: Mask) -> Network:
    """Return the network of one component, with each pair's games as its conductance."""
    a, b, _ = rows.pairs.edges
    kept = inside[a]
    position = (np.cumsum(inside) - 1).astype(INDEX)
    edges = Edges(position[a[kept]], position[b[kept]], int(np.count_nonzero(inside)))
    return Network(rows.items[inside], edges, rows.pairs.wins.games[kept])


def _shortlist(network: Network, inverse: Inverse, count: int) -> Ints:
    """Return the edges that add most to the total variance, to judge by random projections."""
    a, b, n = network.edges
    rng = np.random.default_rng(0)
    squared_gaps = np.zeros(len(a))
    for _ in range(_SCREENING_BLOCKS):
        for column in np.ascontiguousarray(inverse.probe(signs(rng, n)).T):
            squared_gaps += np.square(column[a] - column[b])
    return np.argsort(-network.conductance * squared_gaps)[:count]


def _weakest_links(network: Network, count: int) -> list[Link]:
    """Find the pairs whose games cause the most variance. An edge adds c |L^+ (e_a - e_b)|^2 to trace(L^+)."""
    inverse = Inverse(network.system())
    shortlist = _shortlist(network, inverse, max(_CANDIDATES, _CANDIDATES_PER_LINK * count))
    n = network.edges.n
    a, b = network.edges.a[shortlist], network.edges.b[shortlist]
    games = network.conductance[shortlist]

    variance = np.empty(len(shortlist))
    resistance_across = np.empty(len(shortlist))
    for part, currents in dipoles(n, a, b):
        voltages = inverse.solve(currents)
        variance[part] = np.einsum("ij,ij->j", voltages, voltages)
        resistance_across[part] = np.einsum("ij,ij->j", voltages, currents)

    shares = games * variance / (n * resistance.average(network))
    is_bridge = games * resistance_across > 1 - _BRIDGE_ROUNDING
    labels = network.items.tolist()
    weakest = np.argsort(-shares, kind="stable")[:count]
    return [Link(labels[a[i]], labels[b[i]], float(games[i]), float(shares[i]), bool(is_bridge[i])) for i in weakest]
