"""A spanning forest of heavy edges, and the exact factor of a forest."""

from typing import NamedTuple

import numpy as np

from fastbtl.compute.arrays import INDEX, Floats, Ints
from fastbtl.compute.jit import plain_kernel
from fastbtl.compute.lanes import prefetch
from fastbtl.laplacian.graph.factor import Factor
from fastbtl.laplacian.graph.operator import Graph, conductance_at

_BANDS = 2**10  # of conductance, each a factor of 4 wide: the leading bits of a double
_TAKEN = _BANDS + 1


class Forest(NamedTuple):
    """vertex[i] hangs on parent[i] by conductance[i], and comes before it. A root is its own parent, with 0."""

    vertex: Ints
    parent: Ints
    conductance: Floats


class _Queues(NamedTuple):
    """A first-in, first-out list for each band. An offer is an edge out of the forest; 0 ends a list."""

    head: Ints
    tail: Ints
    following: Ints
    target: Ints
    source: Ints
    conductance: Floats


@plain_kernel
def _grow(graph: Graph, bits: Ints, roots: Ints, best: Ints, queues: _Queues, forest: Forest) -> None:
    """Prim's method, breadth first within each band, which keeps the trees shallow. O(entries)."""
    head, tail, following, target, source, offered = queues
    left, offers = len(best), 0
    for root in roots:
        vertex, parent, conductance, top = np.int64(root), np.int64(root), 0.0, 0
        while vertex >= 0:
            left -= 1
            best[vertex] = _TAKEN
            forest.vertex[left], forest.parent[left], forest.conductance[left] = vertex, parent, conductance
            for k in range(graph.start[vertex], graph.start[vertex + 1]):
                band, other = 1 + (bits[k] >> 53) if len(bits) else 1, graph.neighbour[k]
                if band > best[other]:
                    offers += 1
                    best[other], top = band, max(top, band)
                    target[offers], source[offers], following[offers] = other, vertex, 0
                    offered[offers] = conductance_at(graph, k)
                    if head[band]:
                        following[tail[band]] = offers
                    else:
                        head[band] = offers
                    tail[band] = offers
            vertex = np.int64(-1)
            while vertex < 0 and top > 0:
                offer = head[top]
                if not offer:
                    top -= 1
                    continue
                head[top] = following[offer]
                row = graph.start[target[following[following[head[top]]]]]
                prefetch(graph.neighbour, row)
                prefetch(graph.neighbour, row + 15)
                for ahead in range(0, 24, 8):
                    prefetch(bits, row + ahead)
                if best[target[offer]] != _TAKEN:
                    vertex, parent, conductance = np.int64(target[offer]), np.int64(source[offer]), offered[offer]


def heavy_forest(graph: Graph, roots: Ints) -> Forest:
    """One tree for each root's component. Each edge of it is within a factor of 4 of the heaviest across its cut."""
    n, room = len(graph.start) - 1, len(graph.neighbour) // 2 + 1  # only the pages that get written take memory
    forest = Forest(np.empty(n, INDEX), np.empty(n, INDEX), np.empty(n))
    head, tail, following, target, source = (np.zeros(size, INDEX) for size in (_TAKEN, _TAKEN, room, room, room))
    queues = _Queues(head, tail, following, target, source, np.empty(room))
    _grow(graph, graph.conductance.view(np.int64), roots.astype(INDEX), np.zeros(n, np.int16), queues, forest)
    return forest


@plain_kernel
def _fold_leaks(forest: Forest, leak: Floats, factor: Factor) -> None:
    for step in range(len(forest.vertex)):
        own, conductance = leak[forest.vertex[step]], forest.conductance[step]
        factor.inverse_pivot[step] = 1 / (own + conductance) if own + conductance > 0 else 0.0
        factor.share[step] = conductance * factor.inverse_pivot[step]
        leak[forest.parent[step]] += own * factor.share[step]


def forest_factor(forest: Forest, shift: Floats) -> Factor:
    """The factor of the forest's Laplacian plus a shift, which is given for every vertex and used up."""
    steps = len(forest.vertex)
    factor = Factor(forest.vertex, np.arange(steps + 1, dtype=INDEX), forest.parent, np.empty(steps), np.empty(steps))
    _fold_leaks(forest, shift, factor)
    return factor
