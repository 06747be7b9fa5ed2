"""Nested dissection (George): cut a graph in two along a breadth-first level, and then each side, and so on."""

from typing import NamedTuple

import numpy as np

from fastbtl.compute.arrays import INDEX, Ints
from fastbtl.compute.jit import inlined, kernel
from fastbtl.laplacian import tuning
from fastbtl.laplacian.graph.weighted import Graph


class Fronts(NamedTuple):
    """Front f holds the vertices order[first[f]:stop[f]], and comes before the fronts that it separates.

    Eliminating those and it couples the positions boundary[begin[f]:end[f]], which all lie in fronts above it.
    """

    order: Ints
    first: Ints
    stop: Ints
    children: Ints
    begin: Ints
    end: Ints
    boundary: Ints


@inlined
def _sweep(graph: Graph, members: Ints, seed: int, mark: Ints, old: int, queue: Ints) -> tuple[int, int]:
    """Queue the members, marked `old`, breadth first. Returns the ends of the level that best separates them."""
    size = len(members)
    head = np.int64(0)
    tail = np.int64(1)
    scan = 0
    queue[0] = seed
    mark[seed] = old + 1
    best = np.inf
    low = np.int64(0)
    high = np.int64(size)
    while head < size:
        level_end = tail
        score = (level_end - head + 1) / (head * (size - level_end))
        if score < best:
            best, low, high = score, head, level_end
        if head == tail:  # another piece, after an empty level
            while mark[members[scan]] != old:
                scan += 1
            queue[tail] = members[scan]
            mark[members[scan]] = old + 1
            tail += 1
        for vertex in queue[head:level_end]:
            for k in range(graph.start[vertex], graph.start[vertex + 1]):
                other = graph.neighbour[k]
                queue[np.uint64(tail)] = other
                new = mark[other] == old
                mark[other] += new
                tail += new
        head = level_end
    return int(low), int(high)


@kernel
def _split(graph: Graph, fronts: Fronts, mark: Ints, queue: Ints, regions: Ints) -> int:
    """Returns the number of fronts, or 0 if one is too wide. `regions` is a stack of (first, stop, parent)."""
    count, waiting = 0, 1
    regions[0, 0], regions[0, 1], regions[0, 2] = 0, len(mark), -1
    while waiting:
        waiting -= 1
        first, stop, parent = regions[waiting, 0], regions[waiting, 1], regions[waiting, 2]
        members = fronts.order[first:stop]
        low = 0
        high = stop - first
        if len(members) > tuning.LEAF_SIZE:
            for vertex in members:
                mark[vertex] = 3 * count + 1
            seed = members[0]
            for attempt in range(1, 3):  # the second starts from the far end of the first
                low, high = _sweep(graph, members, seed, mark, 3 * count + attempt, queue)
                seed = queue[len(members) - 1]
            for i in range(len(members)):  # the separator goes last
                members[i + (low <= i < high) * (len(members) - high) - (i >= high) * (high - low)] = queue[i]
        if high - low > tuning.WIDEST_FRONT or waiting + 2 > len(regions):
            return 0
        fronts.first[count] = stop - (high - low)
        fronts.stop[count] = stop
        for begin, end in ((first, first + low), (first + low, stop - (high - low))):
            if begin < end:
                regions[waiting, 0], regions[waiting, 1], regions[waiting, 2] = begin, end, count
                waiting += 1
        if parent >= 0:
            fronts.children[parent, np.int64(fronts.children[parent, 0] > 0)] = count
        count += 1
    return count


@kernel
def _find_boundaries(graph: Graph, fronts: Fronts, position: Ints, mark: Ints) -> bool:
    """Returns whether there was room."""
    used = 0
    for f in range(len(fronts.first) - 1, -1, -1):
        fronts.begin[f] = used
        if used + len(position) > len(fronts.boundary):
            return False
        for child in fronts.children[f]:
            for at in fronts.boundary[fronts.begin[child] : fronts.end[child] if child > 0 else 0]:
                if at >= fronts.stop[f] and mark[at] != f:
                    fronts.boundary[used] = at
                    mark[at] = f
                    used += 1
        for vertex in fronts.order[fronts.first[f] : fronts.stop[f]]:
            for k in range(graph.start[vertex], graph.start[vertex + 1]):
                at = position[graph.neighbour[k]]
                if at >= fronts.stop[f] and mark[at] != f:
                    fronts.boundary[used] = at
                    mark[at] = f
                    used += 1
        fronts.end[f] = used
    return True


def dissect(graph: Graph) -> tuple[Fronts, Ints] | None:
    """The fronts and each vertex's position in their order; None if their dense algebra would cost more than
    probing.
    """
    n = len(graph.start) - 1
    entries = len(graph.neighbour)
    first, stop, begin, end = np.zeros((4, 2 * n), np.int64)
    fronts = Fronts(np.arange(n), first, stop, np.full((2 * n, 2), -1), begin, end, np.empty(0, np.int64))
    count = _split(
        graph, fronts, np.zeros(n, np.int64), np.empty(n + 1, INDEX), np.empty((tuning.DEEPEST_DISSECTION, 3), np.int64)
    )
    fronts = Fronts(fronts.order, *(each[:count] for each in fronts[1:-1]), np.empty(8 * entries + 2 * n, np.int64))  # type: ignore[call-arg]
    position = np.empty(n, np.int64)
    position[fronts.order] = np.arange(n)
    if not count or not _find_boundaries(graph, fronts, position, np.full(n, -1)):
        return None
    own = (fronts.stop - fronts.first).astype(float)
    size = own + fronts.end - fronts.begin
    work = np.sum(own * size * size)
    memory = np.sum(own * size) + size.max() ** 2
    allowance = max(entries, tuning.LEAST_ALLOWANCE)
    affordable = work <= tuning.WORK_PER_ENTRY * allowance and memory <= tuning.FILL_PER_ENTRY * allowance
    return (fronts, position) if affordable else None
