"""A spanning forest of heavy edges, and the exact factor of a forest."""

from typing import NamedTuple

import numpy as np

from fastbtl.compute.arrays import INDEX, Floats, Ints, inverted
from fastbtl.compute.hints import prefetch_entries
from fastbtl.compute.jit import plain_inlined, plain_kernel
from fastbtl.laplacian.graph.components import Components
from fastbtl.laplacian.graph.factor import Factor
from fastbtl.laplacian.graph.pattern import Search
from fastbtl.laplacian.graph.weighted import Graph, heavy_entries, weighted_degrees

_BANDS = 2**10  # of conductance, each a factor of 4 wide: the leading bits of a double
_TAKEN = _BANDS + 1
_HEAVY_ENTRIES = 4  # a vertex; a random graph of that degree has 98% of its vertices in one component
_SAMPLE = 1_000  # conductances, from which the threshold for that is read


class Forest(NamedTuple):
    """vertex[i] hangs on parent[i] by conductance[i], and comes before it. A root is its own parent, with 0."""

    vertex: Ints
    parent: Ints
    conductance: Floats


class _Queues(NamedTuple):
    """A first-in, first-out list for each band. An offer is an edge out of the forest; 0 ends a list.

    `offers` holds their number, and `best` the highest band offered to each vertex.
    """

    head: Ints
    tail: Ints
    following: Ints
    target: Ints
    source: Ints
    conductance: Floats
    offers: Ints
    best: Ints


@plain_inlined
def _offer(queues: _Queues, source: int, target: int, conductance: float, band: int) -> None:
    offer = queues.offers[0] = queues.offers[0] + 1
    queues.best[target] = band
    queues.target[offer], queues.source[offer], queues.conductance[offer] = target, source, conductance
    queues.following[offer] = 0
    if queues.head[band]:
        queues.following[queues.tail[band]] = offer
    else:
        queues.head[band] = offer
    queues.tail[band] = offer


@plain_inlined
def _band(conductance: float) -> int:
    return 1 + int(np.float64(conductance).view(np.int64) >> 53)


@plain_kernel
def _plant(roots: Ints, queues: _Queues) -> None:
    for root in roots:
        _offer(queues, root, root, 0.0, _BANDS)


@plain_kernel
def _offer_the_rest(graph: Graph, queues: _Queues) -> None:
    """Offer each vertex that is not yet in the forest its edges to those that are."""
    for vertex in range(len(queues.best)):
        if queues.best[vertex] == _TAKEN:
            continue
        for k in range(graph.start[vertex], graph.start[vertex + 1]):
            band = _band(graph.conductance[k])
            if queues.best[graph.neighbour[k]] == _TAKEN and band > queues.best[vertex]:
                _offer(queues, graph.neighbour[k], vertex, graph.conductance[k], band)


@plain_kernel
def _grow(graph: Graph, queues: _Queues, forest: Forest, left: int) -> int:
    """Prim's method, breadth first within each band, which keeps the trees shallow. Returns the vertices `left`."""
    top = _BANDS
    while top > 0 and left > 0:
        offer = queues.head[top]
        if not offer:
            top -= 1
            continue
        queues.head[top] = queues.following[offer]
        coming = queues.target[queues.following[queues.following[queues.head[top]]]]
        prefetch_entries(graph.neighbour, graph.start, coming)
        prefetch_entries(graph.conductance, graph.start, coming)
        vertex = queues.target[offer]
        if queues.best[vertex] == _TAKEN:
            continue
        queues.best[vertex] = _TAKEN
        left -= 1
        forest.vertex[left], forest.parent[left] = vertex, queues.source[offer]
        forest.conductance[left] = queues.conductance[offer]
        for k in range(graph.start[vertex], graph.start[vertex + 1]):
            band = _band(graph.conductance[k])
            other = graph.neighbour[k]
            if band > queues.best[other]:
                _offer(queues, vertex, other, graph.conductance[k], band)
                top = max(top, band)
    return left


def search_forest(search: Search) -> Forest:
    """The trees of a breadth-first search, where every conductance is 1."""
    vertex = search.order[::-1].copy()
    parent = search.source[::-1].copy()
    return Forest(vertex, parent, 1.0 * (vertex != parent))


def heavy_forest(graph: Graph, components: Components) -> Forest:
    """One tree for each component. Each edge of it is within a factor of 4 of the heaviest across its cut.

    The heaviest few edges a vertex nearly always span most of the graph, so the others are read only for the rest.
    """
    n = len(graph.start) - 1
    entries = len(graph.neighbour)
    sample = np.sort(graph.conductance[:: 1 + entries // _SAMPLE])
    light_share = max(0.0, 1 - _HEAVY_ENTRIES * n / entries)
    heavy = heavy_entries(graph, np.full(n, sample[int(light_share * len(sample))], float))
    degree = weighted_degrees(graph)
    roots = components.leaders(degree + graph.shift if len(graph.shift) else degree).astype(INDEX)
    room = entries // 2 + n + 1  # only the pages that get written take memory
    head, tail, offers = (np.zeros(size, INDEX) for size in (_TAKEN, _TAKEN, 1))
    following, target, source = (np.empty(room, INDEX) for _ in range(3))
    following[0] = target[0] = 0  # looking ahead may pass the end of a list
    queues = _Queues(head, tail, following, target, source, np.empty(room), offers, np.zeros(n, np.int16))
    forest = Forest(np.empty(n, INDEX), np.empty(n, INDEX), np.empty(n))
    _plant(roots, queues)
    if left := _grow(heavy, queues, forest, n):
        _offer_the_rest(graph, queues)
        _grow(graph, queues, forest, left)
    return forest


@plain_kernel
def _fold_leaks(factor: Factor, leak: Floats) -> None:
    """Each share arrives as the conductance to the parent."""
    for step in range(len(factor.vertex)):
        conductance = factor.share[step]
        own = leak[factor.vertex[step]]
        factor.inverse_pivot[step] = 1 / (own + conductance) if own + conductance > 0 else 0.0
        factor.share[step] = conductance * factor.inverse_pivot[step]
        if own:
            leak[factor.neighbour[step]] += own * factor.share[step]


def forest_factor(forest: Forest, shift: Floats) -> Factor:
    """The factor of the forest's Laplacian plus any shift. It uses up the forest."""
    steps = len(forest.vertex)
    start = np.arange(steps + 1, dtype=INDEX)
    if not len(shift):
        resistance = inverted(forest.conductance)
        share = np.multiply(forest.conductance, resistance, out=forest.conductance)
        return Factor(forest.vertex, start, forest.parent, share, resistance)
    factor = Factor(forest.vertex, start, forest.parent, forest.conductance, np.empty(steps))
    _fold_leaks(factor, shift.copy())
    return factor
