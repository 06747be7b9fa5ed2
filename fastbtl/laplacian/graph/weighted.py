"""A Laplacian in compressed rows, with a conductance on each entry."""

from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from fastbtl.compute.arrays import INDEX, Floats, Ints, inverted
from fastbtl.compute.grouping import sum_by
from fastbtl.compute.hints import AHEAD, STREAM_AHEAD, later, prefetch, successor
from fastbtl.compute.jit import inlined, plain_kernel, summing_kernel
from fastbtl.compute.threads import balanced_blocks, even_blocks, run
from fastbtl.laplacian import tuning
from fastbtl.laplacian.graph.pattern import Pattern


class Graph(NamedTuple):
    """L + diag(shift). Empty conductances are all 1; an empty shift is 0."""

    start: Ints
    neighbour: Ints
    conductance: Floats
    shift: Floats


@plain_kernel
def _weigh_entries(first: int, stop: int, edge: Ints, conductance: Floats, entries: Floats) -> None:
    for k in range(np.uint64(first), np.uint64(stop)):
        prefetch(conductance, edge[later(k, 4 * AHEAD, stop)])
        entries[k] = conductance[edge[k]]


def weigh(pattern: Pattern, conductance: Floats, shift: Floats, precision: DTypeLike = np.float64) -> Graph:
    """Put one conductance for each edge on both of its entries."""
    entries = np.empty(len(pattern.edge) if len(conductance) else 0, precision)
    if len(entries):
        rounded = np.asarray(conductance, precision)  # first, so that the scattered reads cover less memory
        run(_weigh_entries, even_blocks(len(entries)), pattern.edge, rounded, entries)
    return Graph(pattern.start, pattern.neighbour, entries, shift)


@inlined
def conductance_at(graph: Graph, k: int | np.uint64) -> float:
    return graph.conductance[k] if len(graph.conductance) else 1.0


@inlined
def shift_at(graph: Graph, i: int) -> float:
    return graph.shift[i] if len(graph.shift) else 0.0


@summing_kernel
def _sum_rows(first: int, stop: int, graph: Graph, degree: Floats) -> None:
    for i in range(first, stop):
        total = 0.0
        for k in range(graph.start[i], graph.start[i + 1]):
            total += graph.conductance[k]
        degree[i] = total


def weighted_degrees(graph: Graph) -> Floats:
    """Return the total conductance at each vertex."""
    if not len(graph.conductance):
        return np.diff(graph.start).astype(float)
    if len(graph.start) <= tuning.DENSE_SIZE + 1:  # not worth compiling for
        return sum_by(graph.neighbour, graph.conductance, len(graph.start) - 1)
    degree = np.empty(len(graph.start) - 1)
    run(_sum_rows, balanced_blocks(graph.start), graph, degree)
    return degree


@plain_kernel
def _keep_heavy(graph: Graph, least: Floats, kept: Graph) -> None:
    count = np.uint64(0)
    kept.start[0] = 0
    for i in range(len(least)):
        threshold = least[i]
        k = np.uint64(graph.start[i])
        end = graph.start[i + 1]
        prefetch(graph.neighbour, k + np.uint64(STREAM_AHEAD))
        prefetch(graph.conductance, k + np.uint64(STREAM_AHEAD))
        while k < end:
            # Written always and kept only if heavy: the test would be mispredicted.
            conductance = graph.conductance[k]
            kept.neighbour[count] = graph.neighbour[k]
            kept.conductance[count] = conductance
            count += np.uint64(conductance >= threshold)
            k = successor(k)
        kept.start[i + 1] = count


def heavy_entries(graph: Graph, least: Floats) -> Graph:
    """Keep only the entries whose conductance is at least their row's threshold."""
    room = len(graph.neighbour) + 1  # only the pages that get written take memory
    kept = Graph(
        np.empty_like(graph.start), np.empty(room, INDEX), np.empty(room, graph.conductance.dtype), graph.shift
    )
    _keep_heavy(graph, least, kept)
    count = kept.start[-1]
    return kept._replace(neighbour=kept.neighbour[:count], conductance=kept.conductance[:count])


def inverse_diagonal(graph: Graph, degree: Floats) -> Floats:
    """Return 1 / A_ii from the `weighted_degrees`, or 0 for a vertex with no edges and no shift."""
    return inverted(degree + graph.shift if len(graph.shift) else degree)


def size_of(graph: Graph) -> tuple[int, int]:
    """Count the graph's vertices and its edges."""
    return len(graph.start) - 1, len(graph.neighbour) // 2
