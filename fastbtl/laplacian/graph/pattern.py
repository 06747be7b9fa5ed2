"""Who neighbours whom, in compressed rows: building it, searching it and renumbering it."""

from typing import NamedTuple

import numpy as np

from fastbtl.compute.arrays import INDEX, Ints
from fastbtl.compute.grouping import lay_out, places_in, sorting_chunks
from fastbtl.compute.hints import AHEAD, CACHED, SCATTER_AHEAD, later, prefetch, prefetch_entries, successor
from fastbtl.compute.jit import kernel, plain_inlined, plain_kernel
from fastbtl.compute.threads import balanced_blocks, run, run_each
from fastbtl.laplacian.graph.components import Components
from fastbtl.laplacian.graph.edges import Edges

_TURNS = 2  # parts of a list of edges that take turns, since consecutive edges would wait for each other's counts
_WIDE_LEVEL = 8  # a level of a search with one entry in so many is cheaper to find from the other side
_LEVEL_SAMPLE = 256  # of its vertices, from which its entries are estimated


class Pattern(NamedTuple):
    """Vertex i's neighbours are neighbour[start[i]:start[i + 1]], reached by `edge` (empty if not needed)."""

    start: Ints
    neighbour: Ints
    edge: Ints


class Search(NamedTuple):
    """A breadth-first search of every component: its order, its longest run of levels and its largest level.

    order[i] was reached from source[i]; a root, from itself.
    """

    order: Ints
    source: Ints
    components: Components
    depth: int
    width: int


@plain_kernel
def _count_ends(first: int, stop: int, edges: Edges, counts: Ints) -> None:
    part = (stop - first) // _TURNS
    for step in range(first, first + part):
        for turn in range(_TURNS):
            e = np.uint64(step + turn * part)
            counts[edges.a[e]] += 1
            counts[edges.b[e]] += 1
    for rest in range(first + _TURNS * part, stop):
        counts[edges.a[rest]] += 1
        counts[edges.b[rest]] += 1


def count_ends(edges: Edges) -> Ints:
    """Count the edge ends at each vertex, as a (chunks, n) array for `build_pattern`."""
    chunks = sorting_chunks(len(edges.a))
    counts = np.zeros((len(chunks), edges.n), INDEX)
    run_each(_count_ends, [(*chunk, edges, row) for chunk, row in zip(chunks, counts, strict=True)])
    return counts


@plain_kernel
def _place_ends(first: int, stop: int, edges: Edges, cursor: Ints, position: Ints, pattern: Pattern) -> None:
    for e in range(np.uint64(first), np.uint64(stop)):
        if len(cursor) > CACHED:
            far = edges.b[later(e, 2 * SCATTER_AHEAD, stop)]
            prefetch(cursor, far)
            prefetch(position, far if len(position) else 0)
        # Edges mostly come sorted by a, so only the row of b is far away.
        coming = cursor[edges.b[later(e, SCATTER_AHEAD, stop)]]
        prefetch(pattern.neighbour, coming)
        a, b = edges.a[e], edges.b[e]
        at_a = cursor[a]
        at_b = cursor[b]
        cursor[a] = at_a + 1
        cursor[b] = at_b + 1
        if len(position):
            a, b = position[a], position[b]
        pattern.neighbour[at_a] = b
        pattern.neighbour[at_b] = a
        if len(pattern.edge):
            prefetch(pattern.edge, coming)
            pattern.edge[at_a] = pattern.edge[at_b] = e


def build_pattern(edges: Edges, counts: Ints, order: Ints, *, with_edges: bool) -> Pattern:
    """Store both directions of every edge, by counting sort in O(edges). It uses up `counts`.

    Unless `order` is empty, vertex order[i] of the edges becomes vertex i.
    """
    entries = 2 * len(edges.a)
    position = places_in(order)
    start = lay_out(counts, order)
    pattern = Pattern(start, np.empty(entries, INDEX), np.empty(entries if with_edges else 0, INDEX))
    chunks = sorting_chunks(len(edges.a))
    calls = [(*chunk, edges, cursor, position, pattern) for chunk, cursor in zip(chunks, counts, strict=True)]
    run_each(_place_ends, calls)
    return pattern


@plain_inlined
def _reach_out(pattern: Pattern, seen: Ints, order: Ints, source: Ints, head: int, level_end: int) -> int:
    """Append to `order` the new neighbours of the level from `head` to `level_end`, and return its new length."""
    start = pattern.start
    neighbour = pattern.neighbour
    tail = level_end
    while head < level_end and tail < len(seen):
        prefetch(start, order[later(head, 2 * AHEAD, tail)])
        prefetch_entries(neighbour, start, order[later(head, AHEAD, tail)])
        vertex = order[head]
        k = np.uint64(start[vertex])
        end = start[vertex + 1]
        while k < end:
            # Written always and kept only if new: the test would be mispredicted.
            other = neighbour[k]
            order[np.uint64(tail)] = other
            source[np.uint64(tail)] = vertex
            tail += not seen[other]
            seen[other] = 1
            k = successor(k)
        head += 1
    return tail


@plain_inlined
def _reach_back(pattern: Pattern, seen: Ints, order: Ints, source: Ints, level_end: int) -> int:
    """Find the same next level by asking each vertex not yet seen for one neighbour that is (Beamer et al.)."""
    start = pattern.start
    neighbour = pattern.neighbour
    tail = level_end
    for vertex in range(len(seen)):
        prefetch(neighbour, start[later(vertex, SCATTER_AHEAD, len(seen))])
        if seen[vertex]:
            continue
        k = np.uint64(start[vertex])
        end = start[vertex + 1]
        while k < end and not seen[neighbour[k]]:
            k = successor(k)
        if k < end:
            order[tail] = vertex
            source[tail] = neighbour[k]
            tail += 1
    while level_end < tail:
        seen[order[level_end]] = 1
        level_end = successor(level_end)
    return tail


@plain_inlined
def _is_wide(pattern: Pattern, order: Ints, head: int, level_end: int) -> bool:
    """Guess from a sample if a level's rows hold a good part of the entries, and more than there are vertices.

    A wrong guess costs one pass over the graph, and either way finds the same level.
    """
    stride = 1 + (level_end - head) // _LEVEL_SAMPLE
    entries = 0
    while head < level_end:
        vertex = order[head]
        entries += stride * int(np.int64(pattern.start[vertex + 1] - pattern.start[vertex]))
        head += stride
    return _WIDE_LEVEL * entries > len(pattern.neighbour) and entries >= len(pattern.start)


@plain_kernel
def _search(
    pattern: Pattern, first_root: int, seen: Ints, order: Ints, source: Ints, component: Ints
) -> tuple[int, int, int]:
    """Search every component, and return their number, the depth and the width. The queue is order[head:tail]."""
    n = len(seen)
    head = tail = count = depth = width = int(np.int64(0))  # a literal would compile each helper twice
    for turn in range(-1 if n else 0, n):
        root = first_root if turn < 0 else turn
        if seen[root]:
            continue
        first = tail
        levels = 0
        seen[root] = 1
        order[tail] = root
        source[tail] = root
        tail += 1
        while head < tail and tail < n:
            level_end = tail
            if _is_wide(pattern, order, head, level_end):
                tail = _reach_back(pattern, seen, order, source, level_end)
            else:
                tail = _reach_out(pattern, seen, order, source, head, level_end)
            head = level_end
            levels += 1
            width = max(width, tail - level_end)
        while count and first < tail:  # the first component keeps the zeros
            component[order[first]] = count
            first = successor(first)
        count += 1
        depth = max(depth, levels)
    return count, depth, width


def breadth_first(pattern: Pattern, first_root: int = 0) -> Search:
    """Search from `first_root`, and then from the lowest vertex of each other component."""
    n = len(pattern.start) - 1
    order, source = np.empty((2, n + 1), INDEX)
    component = np.zeros(n, INDEX)
    count, depth, width = _search(pattern, first_root, np.zeros(n, np.int8), order, source, component)
    return Search(order[:n], source[:n], Components(component, count), depth, width)


@kernel
def _new_positions(old_start: Ints, order: Ints, position: Ints, start: Ints) -> None:
    total = 0
    for i in range(len(order)):
        position[order[i]] = i
        start[i] = total
        total += int(np.int64(old_start[order[i] + 1]) - np.int64(old_start[order[i]]))
    start[len(order)] = total


@kernel
def _copy_rows(first: int, stop: int, old: Pattern, order: Ints, position: Ints, new: Pattern) -> None:
    for i in range(first, stop):
        prefetch(old.start, order[later(i, 2 * AHEAD, stop)])
        coming = order[later(i, AHEAD, stop)]
        prefetch_entries(old.neighbour, old.start, coming)
        if len(old.edge):
            prefetch_entries(old.edge, old.start, coming)
        source = np.uint64(old.start[order[i]])
        k = np.uint64(new.start[i])
        end = new.start[i + 1]
        while k < end:
            new.neighbour[k] = old.neighbour[source]
            if len(old.edge):
                new.edge[k] = old.edge[source]
            k = successor(k)
            source = successor(source)
    for entry in range(new.start[first], new.start[stop]):
        new.neighbour[entry] = position[new.neighbour[entry]]


def in_search_order(pattern: Pattern, search: Search) -> tuple[Pattern, Search]:
    """Renumber the graph and its search, so that the vertex that was found i-th is vertex i."""
    order = search.order
    components = search.components
    if not np.any(order[1:] < order[:-1]):  # it is in that order already
        return pattern, search
    new = Pattern(*(np.empty_like(part) for part in pattern))
    position = np.empty(len(order), INDEX)
    _new_positions(pattern.start, order, position, new.start)
    run(_copy_rows, balanced_blocks(new.start), pattern, order, position, new)
    if components.count > 1:
        components = Components(components.label.take(order), components.count)
    order = np.arange(len(order), dtype=INDEX)
    return new, search._replace(order=order, source=position.take(search.source), components=components)
