"""Group vertices into the aggregates of a multigrid level."""

import numpy as np

from fastbtl.compute.arrays import INDEX, Floats, Ints
from fastbtl.compute.jit import kernel
from fastbtl.compute.threads import balanced_blocks, run, run_each
from fastbtl.laplacian import tuning
from fastbtl.laplacian.graph.weighted import Graph, conductance_at
from fastbtl.laplacian.iteration.transfer import Aggregates


@kernel
def _find_heaviest(first: int, stop: int, graph: Graph, heaviest: Floats, partner: Ints) -> None:
    for i in range(first, stop):
        best = 0.0
        other = np.uint32(i)
        for k in range(graph.start[i], graph.start[i + 1]):
            other = graph.neighbour[k] if graph.conductance[k] > best else other
            best = max(best, graph.conductance[k])
        heaviest[i], partner[i] = best, other


@kernel
def _keep_strong(graph: Graph, heaviest: Floats, start: Ints, neighbour: Ints) -> None:
    count = start[0] = 0
    for i in range(len(heaviest)):
        for k in range(graph.start[i], graph.start[i + 1]):
            neighbour[np.uint64(count)] = graph.neighbour[k]
            count += graph.conductance[k] >= tuning.STRONG * max(heaviest[i], heaviest[graph.neighbour[k]])
        start[i + 1] = count


@kernel
def _follow_heaviest(partner: Ints, label: Ints) -> None:
    """A vertex with no strong edge joins its heaviest neighbour. Conductances rise along the way, so it ends."""
    for i in range(len(label)):
        leader = i
        while label[leader] < 0 and partner[leader] != leader:
            leader = partner[leader]
        follower = i
        while follower != leader:
            label[follower] = label[leader]
            follower = partner[follower]


@kernel
def _vote(first: int, stop: int, graph: Graph, label: Ints, pull: Floats, voted: Ints) -> None:
    """Move a vertex to an aggregate that holds it harder than its own, undoing joins across clusters."""
    for i in range(first, stop):
        best, hardest = label[i], 0.0
        for k in range(graph.start[i], graph.start[i + 1]):
            other = label[graph.neighbour[k]]
            pull[other] += conductance_at(graph, k)
            best = other if pull[other] > hardest else best
            hardest = max(hardest, pull[other])
        voted[i] = best if hardest > pull[label[i]] else label[i]
        for k in range(graph.start[i], graph.start[i + 1]):
            pull[label[graph.neighbour[k]]] = 0


@kernel
def _number_in_order(found: Ints, number: Ints) -> int:
    """Number the aggregates as they are first met, which keeps the coarse level as local as this one."""
    count = 0
    for own in found:
        if own >= 0 and number[own] < 0:
            number[own] = count
            count += 1
    return count


def _neighbourhoods(start: Ints, neighbour: Ints) -> tuple[Ints, int]:
    """pyamg's aggregates of a root and its surroundings; -1 for a vertex with no neighbours."""
    from pyamg.aggregation import standard_aggregation
    from scipy.sparse import csr_array

    n = len(start) - 1
    entries = int(start[-1])
    links = csr_array((np.empty(entries, np.int8), neighbour[:entries].view(np.int32), start.view(np.int32)), (n, n))
    membership = standard_aggregation(links)[0]
    if membership.nnz == n:
        return membership.indices.astype(np.int32, copy=False), membership.shape[1]
    label = np.full(n, -1, np.int32)
    label[np.diff(membership.indptr) > 0] = membership.indices
    return label, membership.shape[1]


def aggregate(graph: Graph, degree: Floats) -> Aggregates:
    """Aggregates that follow the heavy edges and respect clusters, in O(entries)."""
    n = len(graph.start) - 1
    blocks = balanced_blocks(graph.start)
    if len(graph.conductance):
        heaviest, partner = np.empty(n), np.empty(n, INDEX)
        run(_find_heaviest, blocks, graph, heaviest, partner)
        start, neighbour = np.empty(n + 1, INDEX), np.empty(len(graph.neighbour) + 1, INDEX)
        _keep_strong(graph, heaviest, start, neighbour)
        found, count = _neighbourhoods(start, neighbour)
        _follow_heaviest(partner, found)
    else:
        found, count = _neighbourhoods(graph.start, graph.neighbour)
    for _ in range(2 if len(graph.neighbour) >= tuning.CLUSTER_DEGREE * n else 0):
        voted = np.empty_like(found)
        run_each(_vote, [(*block, graph, found, np.zeros(count + 1), voted) for block in blocks])
        found = voted
    if len(graph.shift):
        found[graph.shift >= tuning.DOMINANT_SHIFT * degree] = -1
    number = np.full(count + 1, -1, np.int32)
    total = number[-1] = _number_in_order(found, number)
    return Aggregates(number.take(found).view(INDEX), total)
