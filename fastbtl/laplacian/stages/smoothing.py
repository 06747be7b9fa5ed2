"""Symmetric Gauss-Seidel within each block of rows, Jacobi between blocks, so that threads never race."""

from typing import NamedTuple

import numpy as np

from fastbtl.compute.arrays import INDEX, Floats, Ints
from fastbtl.compute.jit import inlined, kernel
from fastbtl.compute.lanes import load, store
from fastbtl.compute.threads import balanced_blocks, run
from fastbtl.laplacian.graph.operator import Graph, conductance_at, pull, shift_at, total_conductance


class Split(NamedTuple):
    """Row i lists earlier vertices of its block up to outside[i], other blocks' up to later[i], then later ones."""

    outside: Ints
    later: Ints


@inlined
def _move_to_front(
    neighbour: Ints, payload: Floats | Ints, begin: int, end: int, low: int, high: int, inside: bool
) -> int:
    """Partition entries by whether the neighbour lies in [low, high). Always swapping avoids a branch."""
    front = np.uint64(begin)
    for k in range(np.uint64(begin), np.uint64(end)):
        other = neighbour[k]
        neighbour[k], neighbour[front] = neighbour[front], other
        if len(payload):
            payload[k], payload[front] = payload[front], payload[k]
        front += np.uint64(((low <= other) & (other < high)) == inside)
    return int(np.int64(front))


@kernel
def _split_rows(first: int, stop: int, start: Ints, neighbour: Ints, payload: Floats | Ints, split: Split) -> None:
    for i in range(first, stop):
        split.later[i] = _move_to_front(neighbour, payload, start[i], start[i + 1], i, stop, False)
        split.outside[i] = _move_to_front(neighbour, payload, start[i], split.later[i], first, i, True)


def split_rows(start: Ints, neighbour: Ints, payload: Floats | Ints) -> Split:
    """Reorder each row, and any `payload` beside it, in place."""
    split = Split(np.empty(len(start) - 1, INDEX), np.empty(len(start) - 1, INDEX))
    run(_split_rows, balanced_blocks(start), start, neighbour, payload, split)
    return split


class Smoother(NamedTuple):
    """A graph with split rows, and the inverse of its diagonal plus `damping`."""

    graph: Graph
    split: Split
    inverse: Floats
    damping: Floats


@kernel
def _fill_diagonal(first: int, stop: int, smoother: Smoother) -> None:
    """Undamped, the two ends of a heavy edge between blocks would swap their errors for ever."""
    graph, split, inverse, damping = smoother
    for i in range(first, stop):
        diagonal, across = total_conductance(graph, i) + shift_at(graph, i), 0.0
        for k in range(split.outside[i], split.later[i]):
            across += conductance_at(graph, k)
        damping[i] = 0.5 * across * (across / diagonal) if across else 0.0
        inverse[i] = 1 / (diagonal + damping[i]) if diagonal > 0 else 0.0


def build_smoother(graph: Graph, split: Split) -> Smoother:
    n = len(graph.start) - 1
    smoother = Smoother(graph, split, np.empty(n), np.empty(n))
    run(_fill_diagonal, balanced_blocks(graph.start), smoother)
    return smoother


@inlined
def _damped(smoother: Smoother, total: Floats, x: Floats, i: np.uint64) -> Floats:
    crosses = smoother.split.outside[i] != smoother.split.later[i]
    return total + smoother.damping[i] * load(x, i) if crosses else total


@kernel
def sweep_forward(first: int, stop: int, smoother: Smoother, rhs: Floats, x: Floats) -> None:
    """One sweep from x = 0, which needs only the earlier half of each row."""
    graph, split, inverse, _ = smoother
    for i in range(np.uint64(first), np.uint64(stop)):
        store(x, i, inverse[i] * (load(rhs, i) + pull(graph, x, graph.start[i], split.outside[i])))


@kernel
def restrict_residual(first: int, stop: int, smoother: Smoother, label: Ints, x: Floats, out: Floats) -> None:
    """Add to each aggregate the residual that `sweep_forward` left: the pull of the entries it skipped."""
    graph, split, _, _ = smoother
    end = graph.start[1:]
    for i in range(np.uint64(first), np.uint64(stop)):
        left = _damped(smoother, pull(graph, x, split.outside[i], end[i]), x, np.uint64(i))
        store(out, label[i], load(out, label[i]) + left)


@kernel
def sweep_backward(first: int, stop: int, smoother: Smoother, rhs: Floats, x: Floats, out: Floats) -> None:
    """One sweep from x, in the opposite order, written to `out`."""
    graph, split, inverse, _ = smoother
    end = graph.start[1:]
    for back in range(stop - first):
        i = np.uint64(stop - 1 - back)
        total = _damped(smoother, load(rhs, i) + pull(graph, x, graph.start[i], split.later[i]), x, i)
        store(out, i, inverse[i] * (total + pull(graph, out, split.later[i], end[i])))
