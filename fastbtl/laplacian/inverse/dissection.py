"""Nested dissection (George): cut a graph in two along a breadth-first level, and then each side, and so on."""

from typing import NamedTuple

import numpy as np

from fastbtl.compute.arrays import INDEX, Ints
from fastbtl.compute.jit import inlined, kernel
from fastbtl.laplacian import tuning
from fastbtl.laplacian.graph.weighted import Graph

_BOUNDARY_PER_ENTRY = 8  # room for all the boundaries; a graph that needs more is left to probes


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
    least_cost = np.inf
    low = np.int64(0)
    high = np.int64(size)
    while head < size:
        level_end = tail
        cost = (level_end - head + 1) / (head * (size - level_end))  # a narrow level with much on each side
        if cost < least_cost:
            least_cost = cost
            low = head
            high = level_end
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
                is_new = mark[other] == old
                mark[other] += is_new
                tail += is_new
        head = level_end
    return int(low), int(high)


@kernel
def _split(graph: Graph, fronts: Fronts, mark: Ints, queue: Ints, regions: Ints) -> int:
    """Cut the graph into fronts, and return their number, or 0 if one is too wide.

    `regions` is a stack of (first, stop, parent). Each front takes three new values of `mark`: one for its members, and
    one for each sweep.
    """
    count = 0
    waiting = 1
    regions[0, 0] = 0
    regions[0, 1] = len(mark)
    regions[0, 2] = -1
    while waiting:
        waiting -= 1
        first = regions[waiting, 0]
        stop = regions[waiting, 1]
        parent = regions[waiting, 2]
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
                in_separator = low <= i < high
                is_beyond = i >= high
                place = i + in_separator * (len(members) - high) - is_beyond * (high - low)
                members[place] = queue[i]
        width = high - low
        if width > tuning.WIDEST_FRONT or waiting + 2 > len(regions):
            return 0
        fronts.first[count] = stop - width
        fronts.stop[count] = stop
        for begin, end in ((first, first + low), (first + low, stop - width)):
            if begin < end:
                regions[waiting, 0] = begin
                regions[waiting, 1] = end
                regions[waiting, 2] = count
                waiting += 1
        if parent >= 0:
            free_slot = np.int64(fronts.children[parent, 0] > 0)
            fronts.children[parent, free_slot] = count
        count += 1
    return count


@kernel
def _find_boundaries(graph: Graph, fronts: Fronts, position: Ints, mark: Ints) -> bool:
    """List each front's boundary, from its children's and its own edges, and return whether there was room."""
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


def _cut_into_fronts(graph: Graph) -> Fronts | None:
    """Return the fronts, with room for boundaries that are yet to be found; None if one would be too wide."""
    n = len(graph.start) - 1
    first, stop, begin, end = np.zeros((4, 2 * n), np.int64)
    order = np.arange(n)
    children = np.full((2 * n, 2), -1)
    fronts = Fronts(order, first, stop, children, begin, end, boundary=np.empty(0, np.int64))
    regions = np.empty((tuning.DEEPEST_DISSECTION, 3), np.int64)
    count = _split(graph, fronts, np.zeros(n, np.int64), np.empty(n + 1, INDEX), regions)
    if not count:
        return None
    boundary = np.empty(_BOUNDARY_PER_ENTRY * len(graph.neighbour) + 2 * n, np.int64)
    return Fronts(order, first[:count], stop[:count], children[:count], begin[:count], end[:count], boundary)


def _is_affordable(fronts: Fronts, entries: int) -> bool:
    """Tell whether the fronts' dense algebra takes no more time and memory than probing a graph of so many entries."""
    pivots = (fronts.stop - fronts.first).astype(float)
    size = pivots + fronts.end - fronts.begin
    work = np.sum(pivots * size * size)
    memory = np.sum(pivots * size) + size.max() ** 2
    allowance = max(entries, tuning.LEAST_ALLOWANCE)
    return bool(work <= tuning.WORK_PER_ENTRY * allowance and memory <= tuning.FILL_PER_ENTRY * allowance)


def dissect(graph: Graph) -> tuple[Fronts, Ints] | None:
    """Return the fronts and each vertex's position in their order; None if they would cost more than probing."""
    fronts = _cut_into_fronts(graph)
    if fronts is None:
        return None
    n = len(fronts.order)
    position = np.empty(n, np.int64)
    position[fronts.order] = np.arange(n)
    if _find_boundaries(graph, fronts, position, np.full(n, -1)) and _is_affordable(fronts, len(graph.neighbour)):
        return fronts, position
    return None
