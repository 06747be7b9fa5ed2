"""Exact elimination of vertices with at most two edges: trees vanish and chains become single edges."""

from typing import NamedTuple

import numpy as np

from fastbtl.compute.arrays import INDEX, Floats, Ints
from fastbtl.compute.hints import AHEAD, prefetch
from fastbtl.compute.jit import inlined, kernel
from fastbtl.laplacian.graph.edges import Edges
from fastbtl.laplacian.graph.factor import Factor

# A vertex's tally holds its degree and the sum of its edge numbers in one word, and their sum of squares in
# another. Both may wrap: once two edges remain the tally names them, so no adjacency lists are needed.
_ONE_EDGE = np.uint64(1)
_HALF = np.uint64(32)  # bits; the degree is in the low half of the word, and the sum in the high one
_LOW = np.uint64(2**32 - 1)
_REMOVED = _LOW  # a degree that no vertex has


class Steps(NamedTuple):
    """Step s removes vertex[s], joined by edge[2s] and edge[2s + 1] to neighbour[2s] and neighbour[2s + 1].

    A missing edge has the spare number m and repeats the other neighbour, or the vertex itself if it has none.
    """

    vertex: Ints
    neighbour: Ints
    edge: Ints


class Elimination(NamedTuple):
    """The steps and the core that they leave: its vertices, its edges and the edges' original numbers."""

    steps: Steps
    kept: Ints
    core: Edges
    kept_edges: Ints
    edge_count: int


@inlined
def _attach(tally: Ints, vertex: int, e: int) -> None:
    tally[vertex, 0] += (np.uint64(e) << _HALF) + _ONE_EDGE
    tally[vertex, 1] += np.uint64(e) * np.uint64(e)


@inlined
def _detach(tally: Ints, vertex: int, e: int) -> None:
    tally[vertex, 0] -= (np.uint64(e) << _HALF) + _ONE_EDGE
    tally[vertex, 1] -= np.uint64(e) * np.uint64(e)


@inlined
def _two_edges(tally: Ints, vertex: int) -> tuple[np.uint32, np.uint32]:
    """Return the edges of a vertex of degree 2; for degree 1, its edge and 0."""
    total = np.int64(tally[vertex, 0] >> _HALF)
    squared_gap = 2 * np.int64(tally[vertex, 1]) - total * total  # (e - f)^2 = 2 (e^2 + f^2) - (e + f)^2
    gap = np.int64(np.sqrt(abs(np.float64(squared_gap))) + 0.5)
    return np.uint32((total + gap) >> 1), np.uint32((total - gap) >> 1)


@kernel
def _tally_edges(edges: Edges, tally: Ints, ends: Ints) -> None:
    m = len(edges.a)
    for e in range(m):
        prefetch(tally, edges.b[min(e + AHEAD, m - 1)])
        _attach(tally, edges.a[e], e)
        _attach(tally, edges.b[e], e)
        ends[e, 0] = edges.a[e]
        ends[e, 1] = edges.b[e]


@inlined
def _remove(tally: Ints, ends: Ints, vertex: int, steps: Steps, step: int) -> None:
    """Remove a vertex with at most two edges, and record the step.

    Of two edges, the first comes to join the two neighbours. An edge that is gone has both ends at 0. The exclusive or
    of an edge's two ends and the vertex is its other end.
    """
    degree = tally[vertex, 0] & _LOW
    spare = np.uint32(len(ends) - 1)
    one, two = _two_edges(tally, vertex)
    near = far = np.uint32(vertex)
    if degree == 0:
        one = two = spare
    elif degree == 1:
        two = spare
        near = far = np.uint32(ends[one, 0] ^ ends[one, 1] ^ vertex)
        _detach(tally, near, one)  # type: ignore[arg-type]
        ends[one, 0] = ends[one, 1] = 0
    else:
        near = np.uint32(ends[one, 0] ^ ends[one, 1] ^ vertex)
        far = np.uint32(ends[two, 0] ^ ends[two, 1] ^ vertex)
        _detach(tally, far, two)  # type: ignore[arg-type]
        if near == far:
            _detach(tally, near, one)  # type: ignore[arg-type]
        else:
            _attach(tally, far, one)  # type: ignore[arg-type]
        ends[one, 0] = near
        ends[one, 1] = far
        ends[two, 0] = ends[two, 1] = 0
    tally[vertex, 0] = _REMOVED
    steps.vertex[step] = vertex
    steps.neighbour[2 * step] = near
    steps.neighbour[2 * step + 1] = far
    steps.edge[2 * step] = one
    steps.edge[2 * step + 1] = two


@inlined
def _prefetch_ahead(tally: Ints, ends: Ints, vertex: int) -> None:
    if vertex + 2 * AHEAD < len(tally):
        for e in _two_edges(tally, vertex + 2 * AHEAD):
            prefetch(ends, e)
        for e in _two_edges(tally, vertex + AHEAD):
            safe = min(int(np.int64(e)), len(ends) - 1)
            prefetch(tally, ends[safe, 0] ^ ends[safe, 1] ^ (vertex + AHEAD))


@kernel
def _remove_all(tally: Ints, ends: Ints, steps: Steps) -> int:
    """Remove every vertex that has, or is left with, at most two edges, and return how many.

    It sweeps in index order, which keeps many cache misses in flight, and goes back for vertices that become removable.
    """
    count = 0
    for front in range(len(tally)):
        _prefetch_ahead(tally, ends, front)
        vertex = front
        while vertex <= front and tally[vertex, 0] & _LOW <= 2:
            _remove(tally, ends, vertex, steps, count)
            vertex = steps.neighbour[2 * count]  # only a lone neighbour loses degree
            count += 1
    return count


@kernel
def _collect_core(tally: Ints, ends: Ints, position: Ints, kept: Ints, core: Edges, kept_edges: Ints) -> int:
    """Renumber the vertices and the edges that remain, and return the number of edges.

    Each vertex and edge is written always, and kept only if it remains: the test would be mispredicted.
    """
    count = np.uint64(0)
    for vertex in range(len(tally)):
        position[vertex] = count
        kept[count] = vertex
        count += np.uint64(tally[vertex, 0] != _REMOVED)
    count = np.uint64(0)
    for e in range(len(ends) - 1):
        core.a[count] = position[ends[e, 0]]
        core.b[count] = position[ends[e, 1]]
        kept_edges[count] = e
        count += np.uint64(ends[e, 0] != ends[e, 1])
    return int(np.int64(count))


def plan_elimination(edges: Edges) -> Elimination:
    """Choose the steps from the graph's shape alone, in O(n + edges)."""
    n = edges.n
    m = len(edges.a)
    tally = np.zeros((n, 2), np.uint64)
    ends = np.zeros((m + 1, 2), INDEX)
    _tally_edges(edges, tally, ends)
    steps = Steps(np.empty(n, INDEX), np.empty(2 * n, INDEX), np.empty(2 * n, INDEX))
    count = _remove_all(tally, ends, steps)
    kept = np.empty(n - count + 1, INDEX)  # with a spare slot for the removed vertices
    a, b, kept_edges = np.empty((3, m), INDEX)
    core_edges = 0
    if count < n:
        core_edges = _collect_core(tally, ends, np.empty(n, INDEX), kept, Edges(a, b, n), kept_edges)
    steps = Steps(steps.vertex[:count], steps.neighbour[: 2 * count], steps.edge[: 2 * count])
    core = Edges(a[:core_edges], b[:core_edges], n - count)
    return Elimination(steps, kept[:-1], core, kept_edges[:core_edges], m)


@kernel
def _fold_conductances(steps: Steps, conductance: Floats, shift: Floats, factor: Factor) -> None:
    """Fill in the factor. Two edges in series become c1 c2 / pivot, with no subtraction, so any spread is safe."""
    for step in range(len(steps.vertex)):
        ahead = 2 * min(step + AHEAD, len(steps.vertex) - 1)
        prefetch(conductance, steps.edge[ahead])
        prefetch(conductance, steps.edge[ahead + 1])
        one = conductance[steps.edge[2 * step]]
        two = conductance[steps.edge[2 * step + 1]]
        leak = shift[steps.vertex[step]] if len(shift) else 0.0
        inverse = 1 / (one + two + leak) if one + two + leak > 0 else 0.0
        factor.inverse_pivot[step] = inverse
        factor.share[2 * step] = one * inverse
        factor.share[2 * step + 1] = two * inverse
        conductance[steps.edge[2 * step]] = one * (two * inverse)
        if len(shift):
            shift[steps.neighbour[2 * step]] += leak * (one * inverse)
            shift[steps.neighbour[2 * step + 1]] += leak * (two * inverse)


def eliminate(plan: Elimination, conductance: Floats, shift: Floats) -> tuple[Factor, Floats, Floats]:
    """Carry out the planned steps. Return their factor, the core's conductances, and every vertex's new shift."""
    count = len(plan.steps.vertex)
    folded = np.zeros(plan.edge_count + 1)
    leak = shift.copy()
    folded[:-1] = conductance if len(conductance) else 1.0
    start = np.arange(0, 2 * count + 1, 2, dtype=INDEX)
    factor = Factor(plan.steps.vertex, start, plan.steps.neighbour, np.empty(2 * count), np.empty(count))
    _fold_conductances(plan.steps, folded, leak, factor)
    return factor, folded.take(plan.kept_edges), leak


@kernel
def inherit_labels(steps: Steps, label: Ints, count: int) -> int:
    """Extend the core's `count` component labels to the removed vertices; returns the new count."""
    for step in range(len(steps.vertex) - 1, -1, -1):
        if steps.neighbour[2 * step] == steps.vertex[step]:
            label[steps.vertex[step]] = count
            count += 1
        else:
            label[steps.vertex[step]] = label[steps.neighbour[2 * step]]
    return count
