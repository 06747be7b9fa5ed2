"""Approximate Cholesky factors by randomised elimination (Kyng and Sachdeva; Gao, Kyng and Spielman).

Removing a vertex joins its neighbours in a clique; a random tree with the same expectation stands in for it. Slower
than multigrid where multigrid works, but indifferent to the graph's shape and to the spread of its conductances.
"""

from typing import NamedTuple

import numpy as np

from fastbtl.compute.arrays import INDEX, Floats, Ints
from fastbtl.compute.jit import allocating_kernel, inlined, kernel
from fastbtl.compute.schedules import Pass
from fastbtl.laplacian.core import Core
from fastbtl.laplacian.graph.factor import Factor
from fastbtl.laplacian.graph.weighted import Graph, conductance_at, size_of
from fastbtl.laplacian.iteration.substitution import factor_pass
from fastbtl.laplacian.stages.stage import Stage

_ENTRIES_PER_CALL = 2_000_000  # returning to Python this often lets Ctrl-C through


class _Lists(NamedTuple):
    """Each edge hangs on its end that goes first, in a linked list; vertices are numbered by their turn."""

    head: Ints
    following: Ints
    other: Ints
    conductance: Floats
    leak: Floats


@inlined
def _hang(lists: _Lists, slot: int, one: int, two: int, conductance: float) -> None:
    """Store an edge in this slot, at the head of the list of whichever end goes first."""
    lists.other[slot] = max(one, two)
    lists.conductance[slot] = conductance
    lists.following[slot] = lists.head[min(one, two)]
    lists.head[min(one, two)] = slot


@kernel
def _fill_lists(graph: Graph, turn: Ints, lists: _Lists) -> None:
    slot = 0
    for i in range(len(turn)):
        for k in range(graph.start[i], graph.start[i + 1]):
            if turn[i] < turn[graph.neighbour[k]]:
                _hang(lists, slot, turn[i], turn[graph.neighbour[k]], conductance_at(graph, k))
                slot += 1


@inlined
def _merge_parallel(lists: _Lists, turn: int, slot_of: Ints, slots: Ints) -> int:
    """Leave in `slots` one edge for each neighbour, and return how many."""
    count = 0
    slot = lists.head[turn]
    while slot >= 0:
        if slot_of[lists.other[slot]] >= 0:
            lists.conductance[slot_of[lists.other[slot]]] += lists.conductance[slot]
        elif lists.conductance[slot] > 0:
            slot_of[lists.other[slot]] = slot
            slots[count] = slot
            count += 1
        slot = lists.following[slot]
    for slot in slots[:count]:
        slot_of[lists.other[slot]] = -1
    return count


@allocating_kernel
def _eliminate_some(turn: int, lists: _Lists, factor: Factor, uniform: Floats, slot_of: Ints, slots: Ints) -> int:
    """Remove vertices from `turn` on until the factor's arrays are full; `factor.start` counts from this call."""
    used = 0
    while turn < len(factor.vertex):
        count = _merge_parallel(lists, turn, slot_of, slots)
        if used + count > len(uniform):
            break
        heaviest_first = slots[:count][np.argsort(-lists.conductance[slots[:count]])]
        others = lists.other[heaviest_first]
        weights = lists.conductance[heaviest_first]
        cumulative = np.cumsum(weights)
        pivot = lists.leak[turn] + (cumulative[-1] if count else 0.0)
        factor.inverse_pivot[turn] = 1 / pivot if pivot > 0 else 0.0
        for j in range(count):
            share = weights[j] / pivot
            factor.neighbour[used] = factor.vertex[others[j]]
            factor.share[used] = share
            lists.leak[others[j]] += share * lists.leak[turn]
            if j:  # join each neighbour to a heavier one, drawn in proportion to conductance
                partner = min(int(np.searchsorted(cumulative, uniform[used] * cumulative[j - 1])), j - 1)
                _hang(lists, heaviest_first[j], others[j], others[partner], share * cumulative[j - 1])
            used += 1
        turn += 1
        factor.start[turn] = used
    return turn


def _edge_lists(graph: Graph, vertex: Ints) -> _Lists:
    """Hang every edge on its lists, for removing the vertices in this order."""
    n, m = size_of(graph)
    turn_of = np.empty(n, np.int32)
    turn_of[vertex] = np.arange(n)
    lists = _Lists(
        head=np.full(n, -1, np.int32),
        following=np.empty(m, np.int32),
        other=np.empty(m, np.int32),
        conductance=np.empty(m),
        leak=graph.shift[vertex] if len(graph.shift) else np.zeros(n),
    )
    _fill_lists(graph, turn_of, lists)
    return lists


def randomized_cholesky(graph: Graph) -> Factor:
    """Remove vertices in order of degree, ties at random, in about O(edges log n). It is seeded, so repeatable."""
    n, m = size_of(graph)
    rng = np.random.default_rng(0)
    vertex = np.argsort(np.diff(graph.start) * (1 + rng.random(n))).astype(INDEX)
    lists = _edge_lists(graph, vertex)
    start = np.zeros(n + 1, INDEX)
    inverse_pivot = np.empty(n)
    slot_of = np.full(n, -1, np.int32)
    slots = np.empty(n, np.int32)
    room = max(n, min(_ENTRIES_PER_CALL, 4 * m))
    neighbours = []
    shares = []
    turn = 0
    while turn < n:
        part = Factor(vertex, start, np.empty(room, INDEX), np.empty(room), inverse_pivot)
        first = turn
        turn = _eliminate_some(turn, lists, part, rng.random(room), slot_of, slots)
        neighbours.append(part.neighbour[: start[turn]])
        shares.append(part.share[: start[turn]])
        start[first + 1 : turn + 1] += start[first]
    return Factor(vertex, start, np.concatenate(neighbours), np.concatenate(shares), inverse_pivot)


class Randomized(Stage):
    """Solves by an approximate factor of the core."""

    name = "randomized"

    def __init__(self, core: Core) -> None:
        super().__init__(core)
        self._factor = randomized_cholesky(core.graph)

    def passes(self, r: Floats, z: Floats) -> list[Pass]:
        return [factor_pass(self._factor, r, z)]
