"""The diagonal of the inverse, exactly, for a graph with small separators: chains, trees, ladders, grids.

Going back over an elimination, each vertex's covariances follow from those of the neighbours that it had
(Takahashi, Fagan and Chen), so the cost is that of the factor.
"""

from typing import NamedTuple

import numpy as np

from fastbtl.compute.arrays import Floats, Ints
from fastbtl.compute.blas import serial_blas
from fastbtl.compute.jit import allocating_kernel, inlined, kernel
from fastbtl.laplacian import tuning
from fastbtl.laplacian.graph.elimination import Steps, eliminate
from fastbtl.laplacian.graph.factor import Factor
from fastbtl.laplacian.graph.pattern import in_search_order
from fastbtl.laplacian.graph.topology import Topology
from fastbtl.laplacian.graph.weighted import Graph, conductance_at, weigh, weighted_degrees
from fastbtl.laplacian.inverse.dissection import Fronts, dissect


class _Covariances(NamedTuple):
    """For each entry of the core, its edge and the covariance of that edge's ends. One direction may be left at 0."""

    edge: Ints
    value: Floats


@allocating_kernel
def _invert_fronts(
    graph: Graph, diagonal: Floats, fronts: Fronts, position: Ints, variance: Floats, covariance: Floats
) -> None:
    """Fill in each vertex's `variance`, and by entry the `covariance` of at least one direction of each edge.

    Each front is visited twice. On the rising visit, from the leaves up, its `inner` vertices are eliminated, and it
    has `passed` the Schur complement on its `outer` boundary to its parent. On the falling visit it has been `passed`
    the covariance of that boundary, from which its own follows.
    """
    count = len(fronts.first)
    nothing = np.empty((0, 0))
    local = np.empty(len(position), np.int64)
    in_parent = np.empty(fronts.end[0] + 1, np.int64)
    passed = [nothing] * count
    inverses = [nothing] * count
    gains = [nothing] * count
    for turn in range(2 * count):
        rising = turn < count
        f = count - 1 - turn if rising else turn - count
        first = fronts.first[f]
        inner = fronts.stop[f] - first
        outer = fronts.end[f] - fronts.begin[f]
        for i in range(inner):
            local[first + i] = i
        for i in range(outer):
            local[fronts.boundary[fronts.begin[f] + i]] = inner + i
        front = np.zeros((inner + outer, inner + outer))
        if rising:
            for child in fronts.children[f]:
                if child > 0:
                    at = in_parent[fronts.begin[child] : fronts.end[child]]
                    update = passed[child]
                    for i in range(len(at)):
                        at[i] = local[fronts.boundary[fronts.begin[child] + i]]
                    for i in range(len(at)):
                        for j in range(len(at)):
                            front[at[i], np.uint64(at[j])] += update[i, j]
                    passed[child] = nothing
        else:
            outside = passed[f]
            gain = gains[f]
            across = np.dot(gain, outside) if inner and outer else np.zeros((inner, outer))
            _add_block(front, inner, inner, outside, 1.0)
            _add_block(front, 0, inner, across, -1.0)
            _add_block(front, inner, 0, across.T, -1.0)
            _add_block(front, 0, 0, inverses[f], 1.0)
            if inner and outer:
                _add_block(front, 0, 0, np.dot(across, gain.T), 1.0)
            passed[f] = inverses[f] = gains[f] = nothing
        for i in range(inner):
            vertex = fronts.order[first + i]
            if rising:
                front[i, i] += diagonal[vertex]
            else:
                variance[vertex] = front[i, i]
            for k in range(graph.start[vertex], graph.start[vertex + 1]):
                other = position[graph.neighbour[k]]
                if other >= first:
                    if rising:
                        front[i, local[other]] -= conductance_at(graph, k)
                    else:
                        covariance[k] = front[i, local[other]]
        if rising:
            passed[f] = front[inner:, inner:].copy()
            coupling = front[:inner, inner:].copy()
            inverses[f] = np.linalg.inv(front[:inner, :inner]).T if inner else nothing
            gains[f] = np.dot(inverses[f], coupling) if inner and outer else coupling
            if inner and outer:
                _add_block(passed[f], 0, 0, np.dot(coupling.T, gains[f]), -1.0)
            continue
        for child in fronts.children[f]:
            if child > 0:
                at = in_parent[fronts.begin[child] : fronts.end[child]]
                block = np.empty((len(at), len(at)))
                passed[child] = block
                for i in range(len(at)):
                    for j in range(len(at)):
                        block[i, j] = front[at[i], np.uint64(at[j])]


@inlined
def _add_block(matrix: Floats, top: int, left: int, block: Floats, sign: float) -> None:
    for i in range(block.shape[0]):
        for j in range(block.shape[1]):
            matrix[np.uint64(top + i), np.uint64(left + j)] += sign * block[i, j]


@kernel
def _restore(steps: Steps, factor: Factor, variance: Floats, covariance: Floats) -> None:
    """Extend the variances to the eliminated vertices, from the last to the first.

    `covariance` is by edge. Undoing a step splits the edge that it made into the two that it took.
    """
    for step in range(len(steps.vertex) - 1, -1, -1):
        near = steps.neighbour[2 * step]
        far = steps.neighbour[2 * step + 1]
        one = steps.edge[2 * step]
        two = steps.edge[2 * step + 1]
        to_near = factor.share[2 * step]
        to_far = factor.share[2 * step + 1]
        between = variance[near] if near == far else covariance[one]
        with_near = to_near * variance[near] + to_far * between
        with_far = to_near * between + to_far * variance[far]
        covariance[one] = with_near
        covariance[two] = with_far
        variance[steps.vertex[step]] = factor.inverse_pivot[step] + to_near * with_near + to_far * with_far


def _core_variances(topology: Topology, conductance: Floats, shift: Floats, variance: Floats) -> _Covariances | None:
    """Fill in `variance` on the core, and return the covariances across its edges; None if that costs too much."""
    pattern, _ = in_search_order(topology.pattern, topology.search)
    vertices = topology.core_vertices[topology.search.order]
    graph = weigh(pattern, conductance, shift[vertices])
    dissection = dissect(graph)
    if dissection is None:
        return None
    fronts, position = dissection
    of_core = np.empty(len(vertices))
    covariance = np.zeros(len(graph.neighbour))
    with serial_blas(len(vertices) ** 2):
        _invert_fronts(graph, weighted_degrees(graph) + graph.shift, fronts, position, of_core, covariance)
    variance[vertices] = of_core
    return _Covariances(pattern.edge, covariance)


def selected_variances(topology: Topology, conductance: Floats, shift: Floats) -> Floats | None:
    """Return the inverse's diagonal for a matrix with a shift in every component; None if that costs too much."""
    if topology.search.width > 4 * tuning.WIDEST_FRONT:  # so wide a graph is not worth trying to cut
        return None
    elimination = topology.elimination
    variance = np.zeros(topology.edges.n)
    if elimination:
        factor, conductance, shift = eliminate(elimination, conductance, shift)
        on_edges = np.zeros(elimination.edge_count + 1)
    if len(topology.core_vertices):
        in_core = _core_variances(topology, conductance, shift, variance)
        if in_core is None:
            return None
        if elimination:
            is_filled = in_core.value != 0
            on_edges[elimination.kept_edges[in_core.edge[is_filled]]] = in_core.value[is_filled]
    if elimination:
        _restore(elimination.steps, factor, variance, on_edges)
    return variance
