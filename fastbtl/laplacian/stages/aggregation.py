"""Group vertices into aggregates and contract them, giving a smaller Laplacian with no fill."""

from typing import NamedTuple

import numpy as np

from fastbtl.compute.arrays import INDEX, NO_VALUES, Floats, Ints
from fastbtl.compute.grouping import group, lay_out
from fastbtl.compute.jit import kernel
from fastbtl.compute.threads import balanced_blocks, run, run_each, team_size
from fastbtl.laplacian import tuning
from fastbtl.laplacian.graph.operator import Graph, conductance_at, shift_at, total_conductance


class Aggregates(NamedTuple):
    """Each vertex's aggregate. Those left to the smoother have the number `total`."""

    label: Ints
    total: int


@kernel
def _find_heaviest(first: int, stop: int, graph: Graph, heaviest: Floats, partner: Ints) -> None:
    for i in range(first, stop):
        best, other = 0.0, np.uint32(i)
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
def _number_in_order(graph: Graph, found: Ints, number: Ints, label: Ints) -> int:
    count = 0
    for i in range(len(found)):
        if len(graph.shift) and graph.shift[i] >= tuning.DOMINANT_SHIFT * total_conductance(graph, i):
            found[i] = -1
        if found[i] >= 0 and number[found[i]] < 0:
            number[found[i]] = count
            count += 1
    for i in range(len(found)):
        label[i] = number[found[i]] if found[i] >= 0 else count
    return count


def _neighbourhoods(start: Ints, neighbour: Ints) -> tuple[Ints, int]:
    """pyamg's aggregates of a root and its surroundings; -1 for a vertex with no neighbours."""
    from pyamg.aggregation import standard_aggregation
    from scipy.sparse import csr_array

    n, entries = len(start) - 1, int(start[-1])
    links = csr_array((np.empty(entries, np.int8), neighbour[:entries].view(np.int32), start.view(np.int32)), (n, n))
    membership = standard_aggregation(links)[0]
    if membership.nnz == n:
        return membership.indices.astype(np.int32, copy=False), membership.shape[1]
    label = np.full(n, -1, np.int32)
    label[np.diff(membership.indptr) > 0] = membership.indices
    return label, membership.shape[1]


def aggregate(graph: Graph) -> Aggregates:
    """Aggregates that follow the heavy edges and respect clusters, in O(entries)."""
    n, blocks = len(graph.start) - 1, balanced_blocks(graph.start)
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
    label = np.empty(n, INDEX)
    return Aggregates(label, _number_in_order(graph, found, np.full(count, -1, np.int32), label))


class _Members(NamedTuple):
    """Aggregate g holds vertex[start[g]:start[g + 1]], and those before it have entries[g] entries in all."""

    start: Ints
    vertex: Ints
    entries: Ints


@kernel
def _count_entries(start: Ints, label: Ints, counts: Ints) -> None:
    for i in range(len(label)):
        counts[label[i]] += start[i + 1] - start[i]


@kernel
def _contract_rows(
    first: int, stop: int, graph: Graph, label: Ints, members: _Members, pull: Floats, coarse: Graph
) -> int:
    """Rows first to stop of the coarse graph; `coarse.start` receives each row's length."""
    outside, count = len(pull) - 1, 0
    for own in range(first, stop):
        begin, leak = count, 0.0
        # Looking over all aggregates afterwards costs a large one less than noting each as it is met.
        large = tuning.NOTING_COST * (members.entries[own + 1] - members.entries[own]) > outside
        for i in members.vertex[members.start[own] : members.start[own + 1]]:
            leak += shift_at(graph, i)
            for k in range(graph.start[i], graph.start[i + 1]):
                other = label[graph.neighbour[k]]
                if not large:
                    coarse.neighbour[np.uint64(count)] = other
                    count += (pull[other] == 0) & (other != own) & (other != outside)
                pull[other] += conductance_at(graph, k)
        pull[own] = 0
        for met in range(outside if large else 0):
            coarse.neighbour[np.uint64(count)] = met
            count += pull[met] != 0
        for k in range(begin, count):
            coarse.conductance[k] = pull[coarse.neighbour[k]]
            pull[coarse.neighbour[k]] = 0
        coarse.start[own + 1] = count - begin
        if len(coarse.shift):
            coarse.shift[own] = leak + pull[outside]
        pull[outside] = 0
    return count


def contract(graph: Graph, aggregates: Aggregates) -> Graph:
    """P'AP for the 0/1 membership matrix P, in O(entries)."""
    label, count = aggregates
    entry_counts = np.zeros((1, count + 1), INDEX)
    _count_entries(graph.start, label, entry_counts[0])
    members = _Members(*group(label, count + 1), lay_out(entry_counts))
    start, shift = np.zeros(count + 1, INDEX), np.empty(count) if len(graph.shift) else NO_VALUES
    # Aggregates around hubs hold most of the entries, so threads share the entries and not the rows.
    blocks = balanced_blocks(members.entries[:-1], most=min(team_size(), 4))
    room = len(graph.neighbour) + 1  # only the pages that get written take memory
    parts = [Graph(start, np.empty(room, INDEX), np.empty(room), shift) for _ in blocks]
    calls = [
        (*block, graph, label, members, np.zeros(count + 1), part) for block, part in zip(blocks, parts, strict=True)
    ]
    (end, *sizes), (_, neighbour, conductance, _) = run_each(_contract_rows, calls), parts[0]
    for part, size in zip(parts[1:], sizes, strict=True):
        neighbour[end : end + size], conductance[end : end + size] = part.neighbour[:size], part.conductance[:size]
        end += size
    return Graph(np.cumsum(start, dtype=INDEX), neighbour[:end], conductance[:end], shift)
