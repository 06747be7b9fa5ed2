"""Group vertices into the aggregates of a multigrid level."""

import numpy as np

from fastbtl.compute.arrays import INDEX, Floats, Ints
from fastbtl.compute.jit import kernel
from fastbtl.compute.threads import Blocks, balanced_blocks, run, run_each
from fastbtl.laplacian import tuning
from fastbtl.laplacian.graph.weighted import Graph, conductance_at
from fastbtl.laplacian.iteration.transfer import Aggregates

_VOTES = 2  # rounds in which vertices may move to the aggregate that holds them hardest


@kernel
def _find_heaviest(first: int, stop: int, graph: Graph, heaviest: Floats, partner: Ints) -> None:
    """Find each vertex's heaviest conductance, and the `partner` at the other end of that edge."""
    for i in range(first, stop):
        best = 0.0
        other = np.uint32(i)
        for k in range(graph.start[i], graph.start[i + 1]):
            other = graph.neighbour[k] if graph.conductance[k] > best else other
            best = max(best, graph.conductance[k])
        heaviest[i] = best
        partner[i] = other


@kernel
def _keep_strong(graph: Graph, heaviest: Floats, start: Ints, neighbour: Ints) -> None:
    """List the edges that are nearly as heavy as the heaviest at both of their ends."""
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
        best = label[i]
        hardest = 0.0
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
    for label in found:
        if label >= 0 and number[label] < 0:
            number[label] = count
            count += 1
    return count


def _neighbourhoods(start: Ints, neighbour: Ints) -> tuple[Ints, int]:
    """Label pyamg's aggregates of a root and its surroundings, and count them. A vertex with no neighbours gets -1."""
    from pyamg.aggregation import standard_aggregation
    from scipy.sparse import csr_array

    n = len(start) - 1
    entries = int(start[-1])
    links = csr_array((np.empty(entries, np.int8), neighbour[:entries].view(np.int32), start.view(np.int32)), (n, n))
    membership, _ = standard_aggregation(links)
    if membership.nnz == n:
        return membership.indices.astype(np.int32, copy=False), membership.shape[1]
    label = np.full(n, -1, np.int32)
    label[np.diff(membership.indptr) > 0] = membership.indices
    return label, membership.shape[1]


def _strong_neighbourhoods(graph: Graph, blocks: Blocks) -> tuple[Ints, int]:
    """Find `_neighbourhoods` along the strong edges, and let each vertex with none follow its heaviest."""
    n = len(graph.start) - 1
    heaviest = np.empty(n)
    partner = np.empty(n, INDEX)
    run(_find_heaviest, blocks, graph, heaviest, partner)
    start = np.empty(n + 1, INDEX)
    neighbour = np.empty(len(graph.neighbour) + 1, INDEX)
    _keep_strong(graph, heaviest, start, neighbour)
    label, count = _neighbourhoods(start, neighbour)
    _follow_heaviest(partner, label)
    return label, count


def aggregate(graph: Graph, degree: Floats) -> Aggregates:
    """Find aggregates that follow the heavy edges and respect clusters, in O(entries)."""
    n = len(graph.start) - 1
    blocks = balanced_blocks(graph.start)
    if len(graph.conductance):
        label, count = _strong_neighbourhoods(graph, blocks)
    else:
        label, count = _neighbourhoods(graph.start, graph.neighbour)
    if len(graph.neighbour) >= tuning.CLUSTER_DEGREE * n:
        for _ in range(_VOTES):
            voted = np.empty_like(label)
            run_each(_vote, [(*block, graph, label, np.zeros(count + 1), voted) for block in blocks])
            label = voted
    if len(graph.shift):
        label[graph.shift >= tuning.DOMINANT_SHIFT * degree] = -1
    number = np.full(count + 1, -1, np.int32)
    total = _number_in_order(label, number)
    number[-1] = total  # for the label -1, of the vertices in no aggregate
    return Aggregates(number.take(label).view(INDEX), total)
