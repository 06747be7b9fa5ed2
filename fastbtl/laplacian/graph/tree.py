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
_BAND_SHIFT = 53  # drops a double's fraction and the last bit of its exponent
_TAKEN = _BANDS + 1  # in place of a band, for a vertex that is in the forest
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
    """Append an edge from `source` in the forest to `target` outside it to its band's list."""
    offer = queues.offers[0] + 1
    queues.offers[0] = offer
    queues.best[target] = band
    queues.target[offer] = target
    queues.source[offer] = source
    queues.conductance[offer] = conductance
    queues.following[offer] = 0
    if queues.head[band]:
        queues.following[queues.tail[band]] = offer
    else:
        queues.head[band] = offer
    queues.tail[band] = offer


@plain_inlined
def _band(conductance: float) -> int:
    return 1 + int(np.float64(conductance).view(np.int64) >> _BAND_SHIFT)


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
    """Grow the forest by Prim's method, and return how many vertices are `left` outside it.

    Within each band it goes breadth first, which keeps the trees shallow.
    """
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
        forest.vertex[left] = vertex
        forest.parent[left] = queues.source[offer]
        forest.conductance[left] = queues.conductance[offer]
        for k in range(graph.start[vertex], graph.start[vertex + 1]):
            band = _band(graph.conductance[k])
            other = graph.neighbour[k]
            if band > queues.best[other]:
                _offer(queues, vertex, other, graph.conductance[k], band)
                top = max(top, band)
    return left


def search_forest(search: Search) -> Forest:
    """Return the trees of a breadth-first search, where every conductance is 1."""
    vertex = search.order[::-1].copy()
    parent = search.source[::-1].copy()
    return Forest(vertex, parent, (vertex != parent).astype(float))


def _heaviest_few(graph: Graph) -> Graph:
    """Keep about _HEAVY_ENTRIES entries a vertex: all that are above one threshold."""
    n = len(graph.start) - 1
    entries = len(graph.neighbour)
    sample = np.sort(graph.conductance[:: 1 + entries // _SAMPLE])
    light_share = max(0.0, 1 - _HEAVY_ENTRIES * n / entries)
    threshold = sample[int(light_share * len(sample))]
    return heavy_entries(graph, np.full(n, threshold, float))


def _empty_queues(graph: Graph) -> _Queues:
    n = len(graph.start) - 1
    room = len(graph.neighbour) // 2 + n + 1  # only the pages that get written take memory
    queues = _Queues(
        head=np.zeros(_TAKEN, INDEX),
        tail=np.zeros(_TAKEN, INDEX),
        following=np.empty(room, INDEX),
        target=np.empty(room, INDEX),
        source=np.empty(room, INDEX),
        conductance=np.empty(room),
        offers=np.zeros(1, INDEX),
        best=np.zeros(n, np.int16),
    )
    queues.following[0] = queues.target[0] = 0  # looking ahead may pass the end of a list
    return queues


def heavy_forest(graph: Graph, components: Components) -> Forest:
    """Grow one tree for each component. Each edge of it is within a factor of 4 of the heaviest across its cut.

    The heaviest few edges a vertex nearly always span most of the graph, so the others are read only for the rest.
    """
    n = len(graph.start) - 1
    heavy = _heaviest_few(graph)
    degree = weighted_degrees(graph)
    roots = components.leaders(degree + graph.shift if len(graph.shift) else degree).astype(INDEX)
    queues = _empty_queues(graph)
    forest = Forest(np.empty(n, INDEX), np.empty(n, INDEX), np.empty(n))
    _plant(roots, queues)
    left = _grow(heavy, queues, forest, n)
    if left:
        _offer_the_rest(graph, queues)
        _grow(graph, queues, forest, left)
    return forest


@plain_kernel
def _fold_leaks(factor: Factor, leak: Floats) -> None:
    """Fill in the factor from the leaves up. On entry, each share holds the conductance to the parent."""
    for step in range(len(factor.vertex)):
        conductance = factor.share[step]
        vertex_leak = leak[factor.vertex[step]]
        factor.inverse_pivot[step] = 1 / (vertex_leak + conductance) if vertex_leak + conductance > 0 else 0.0
        factor.share[step] = conductance * factor.inverse_pivot[step]
        if vertex_leak:
            leak[factor.neighbour[step]] += vertex_leak * factor.share[step]


def forest_factor(forest: Forest, shift: Floats) -> Factor:
    """Factor the forest's Laplacian plus any shift. It uses up the forest."""
    steps = len(forest.vertex)
    start = np.arange(steps + 1, dtype=INDEX)
    if not len(shift):
        resistance = inverted(forest.conductance)
        share = np.multiply(forest.conductance, resistance, out=forest.conductance)
        return Factor(forest.vertex, start, forest.parent, share, resistance)
    factor = Factor(forest.vertex, start, forest.parent, forest.conductance, np.empty(steps))
    _fold_leaks(factor, shift.copy())
    return factor
