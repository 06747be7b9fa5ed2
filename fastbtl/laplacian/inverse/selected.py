"""The diagonal of the inverse, exactly, for a graph with small separators: chains, trees, ladders, grids.

Going back over an elimination, each vertex's covariances follow from those of the neighbours that it had
(Takahashi, Fagan and Chen), so the cost is that of the factor.
"""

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


@allocating_kernel
def _invert_fronts(
    graph: Graph, diagonal: Floats, fronts: Fronts, position: Ints, variance: Floats, covariance: Floats
) -> None:
    """`covariance` is by entry, and is filled for at least one direction of each edge."""
    count = len(fronts.first)
    nothing, local, in_parent = (
        np.empty((0, 0)),
        np.empty(len(position), np.int64),
        np.empty(fronts.end[0] + 1, np.int64),
    )
    passed, inverses, gains = [nothing] * count, [nothing] * count, [nothing] * count
    for turn in range(2 * count):
        rising = turn < count
        f = count - 1 - turn if rising else turn - count
        first = fronts.first[f]
        own = fronts.stop[f] - first
        outer = fronts.end[f] - fronts.begin[f]
        for i in range(own):
            local[first + i] = i
        for i in range(outer):
            local[fronts.boundary[fronts.begin[f] + i]] = own + i
        front = np.zeros((own + outer, own + outer))
        if rising:
            for child in fronts.children[f]:
                if child > 0:
                    at, update = in_parent[fronts.begin[child] : fronts.end[child]], passed[child]
                    for i in range(len(at)):
                        at[i] = local[fronts.boundary[fronts.begin[child] + i]]
                    for i in range(len(at)):
                        for j in range(len(at)):
                            front[at[i], np.uint64(at[j])] += update[i, j]
                    passed[child] = nothing
        else:
            outside, gain = passed[f], gains[f]
            across = np.dot(gain, outside) if own and outer else np.zeros((own, outer))
            _put(front, own, own, outside, 1.0)
            _put(front, 0, own, across, -1.0)
            _put(front, own, 0, across.T, -1.0)
            _put(front, 0, 0, inverses[f], 1.0)
            if own and outer:
                _put(front, 0, 0, np.dot(across, gain.T), 1.0)
            passed[f] = inverses[f] = gains[f] = nothing
        for i in range(own):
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
            passed[f] = front[own:, own:].copy()
            coupling = front[:own, own:].copy()
            inverses[f] = np.linalg.inv(front[:own, :own]).T if own else nothing
            gains[f] = np.dot(inverses[f], coupling) if own and outer else coupling
            if own and outer:
                _put(passed[f], 0, 0, np.dot(coupling.T, gains[f]), -1.0)
            continue
        for child in fronts.children[f]:
            if child > 0:
                at = in_parent[fronts.begin[child] : fronts.end[child]]
                passed[child] = block = np.empty((len(at), len(at)))
                for i in range(len(at)):
                    for j in range(len(at)):
                        block[i, j] = front[at[i], np.uint64(at[j])]


@inlined
def _put(matrix: Floats, top: int, left: int, block: Floats, sign: float) -> None:
    for i in range(block.shape[0]):
        for j in range(block.shape[1]):
            matrix[np.uint64(top + i), np.uint64(left + j)] += sign * block[i, j]


@kernel
def _restore(steps: Steps, factor: Factor, variance: Floats, covariance: Floats) -> None:
    """`covariance` is by edge. Undoing a step splits the edge that it made into the two that it took."""
    for step in range(len(steps.vertex) - 1, -1, -1):
        near, far, one, two = (
            steps.neighbour[2 * step],
            steps.neighbour[2 * step + 1],
            steps.edge[2 * step],
            steps.edge[2 * step + 1],
        )
        to_near, to_far = factor.share[2 * step], factor.share[2 * step + 1]
        between = variance[near] if near == far else covariance[one]
        with_near, with_far = to_near * variance[near] + to_far * between, to_near * between + to_far * variance[far]
        covariance[one], covariance[two] = with_near, with_far
        variance[steps.vertex[step]] = factor.inverse_pivot[step] + to_near * with_near + to_far * with_far


def selected_variances(topology: Topology, conductance: Floats, shift: Floats) -> Floats | None:
    """The diagonal of the inverse of a matrix with a shift in every component; None if that would cost too much."""
    plan = topology.elimination
    variance = np.zeros(topology.edges.n)
    if topology.search.width > 4 * tuning.WIDEST_FRONT:
        return None
    if plan:
        factor, conductance, shift = eliminate(plan, conductance, shift)
        on_edges = np.zeros(plan.edge_count + 1)
    if len(topology.core_vertices):
        pattern, _ = in_search_order(topology.pattern, topology.search)
        vertices = topology.core_vertices[topology.search.order]
        graph = weigh(pattern, conductance, shift[vertices])
        if (found := dissect(graph)) is None:
            return None
        of_core = np.empty(len(vertices))
        covariance = np.zeros(len(graph.neighbour))
        with serial_blas(len(vertices) ** 2):
            _invert_fronts(graph, weighted_degrees(graph) + graph.shift, *found, of_core, covariance)
        variance[vertices] = of_core
        if plan:
            on_edges[plan.kept_edges[pattern.edge[covariance != 0]]] = covariance[covariance != 0]
    if plan:
        _restore(plan.steps, factor, variance, on_edges)
    return variance
