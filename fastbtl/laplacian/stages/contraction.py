"""Contract each aggregate to one vertex, which gives a smaller Laplacian with no fill."""

import numpy as np

from fastbtl.compute.arrays import INDEX, NO_VALUES, Floats, Ints
from fastbtl.compute.hints import later, prefetch_entries, successor
from fastbtl.compute.jit import kernel
from fastbtl.compute.threads import balanced_blocks, run_each, team_size
from fastbtl.laplacian.graph.weighted import Graph, conductance_at, shift_at
from fastbtl.laplacian.iteration.transfer import Transfer

_MOST_THREADS = 4  # each needs scratch space for every aggregate
_ROWS_AHEAD = 4  # how many members on a row is prefetched


@kernel
def _count_entries(start: Ints, label: Ints, counts: Ints) -> None:
    for i in range(len(label)):
        counts[label[i]] += start[i + 1] - start[i]


@kernel
def _contract_rows(
    first: int, stop: int, graph: Graph, label: Ints, members: Graph, met_by: Ints, pull: Floats, coarse: Graph
) -> int:
    """Write rows `first` to `stop` of the coarse graph from its first entry on, with their lengths in `coarse.start`.

    So threads share `coarse.start`, and each has entries of its own. `pull` gathers a row's conductance to each
    aggregate, and `met_by` holds 1 + the last row that met each. Their last slot stands for the vertices in none.
    """
    outside = len(pull) - 1
    count = np.uint64(0)
    for row in range(first, stop):
        begin = count
        leak = 0.0
        stamp = np.uint32(row + 1)
        met_by[row] = met_by[outside] = stamp  # as if met already, so that neither gets an entry
        for position in range(members.start[row], members.start[row + 1]):
            coming = members.neighbour[later(position, _ROWS_AHEAD, len(members.neighbour))]
            prefetch_entries(graph.neighbour, graph.start, coming)
            prefetch_entries(graph.conductance, graph.start, coming)
            i = members.neighbour[position]
            leak += shift_at(graph, i)
            k = np.uint64(graph.start[i])
            end = graph.start[i + 1]
            while k < end:
                # Written always and kept only if new: the test would be mispredicted.
                other = label[graph.neighbour[k]]
                coarse.neighbour[count] = other
                count += np.uint64(met_by[other] != stamp)
                met_by[other] = stamp
                pull[other] += conductance_at(graph, k)
                k = successor(k)
        k = begin
        while k < count:
            coarse.conductance[k] = pull[coarse.neighbour[k]]
            pull[coarse.neighbour[k]] = 0
            k = successor(k)
        coarse.start[row + 1] = count - begin
        if len(coarse.shift):
            coarse.shift[row] = leak + pull[outside]
        pull[row] = pull[outside] = 0
    return int(np.int64(count))


def contract(graph: Graph, transfer: Transfer) -> Graph:
    """Form P'AP, in O(entries).

    Edges to vertices in no aggregate become shift, so only a graph with a shift may have such vertices.
    """
    label = transfer.label
    total = transfer.total
    entries = np.zeros(total + 2, INDEX)
    _count_entries(graph.start, label, entries[1:])
    entries_before = np.cumsum(entries[:-1], dtype=INDEX)
    # Aggregates around hubs hold most of the entries, so threads share the entries and not the rows.
    blocks = balanced_blocks(entries_before, most=min(team_size(), _MOST_THREADS))
    lengths = np.zeros(total + 1, INDEX)
    shift = np.empty(total) if len(graph.shift) else NO_VALUES
    parts = []
    calls = []
    for first, stop in blocks:
        room = int(entries_before[stop] - entries_before[first]) + 1  # only the pages that get written take memory
        parts.append(Graph(lengths, np.empty(room, INDEX), np.empty(room, graph.conductance.dtype), shift))
        scratch = np.zeros(total + 1, INDEX), np.zeros(total + 1)
        calls.append((first, stop, graph, label, transfer.members, *scratch, parts[-1]))
    sizes = run_each(_contract_rows, calls)
    neighbour = np.concatenate([part.neighbour[:size] for part, size in zip(parts, sizes, strict=True)])
    conductance = np.concatenate([part.conductance[:size] for part, size in zip(parts, sizes, strict=True)])
    return Graph(np.cumsum(lengths, dtype=INDEX), neighbour, conductance, shift)
