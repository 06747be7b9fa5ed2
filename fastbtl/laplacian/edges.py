"""The signed incidence matrix B as an edge list: row e is +1 at a[e] and -1 at b[e]."""

from typing import NamedTuple

import numpy as np

from fastbtl.compute.jit import INDEX, NO_VALUES, Array, inlined, kernel
from fastbtl.compute.lanes import load, prefetch_row, store, zero, zeros
from fastbtl.compute.threads import even_blocks, run_each
from fastbtl.compute.vectors import AHEAD, CACHED, add, later

# Twice the edges, and the vertices, must fit the signed 32-bit indices of pyamg and SciPy.
MAX_VERTICES = 10**9
MAX_EDGES = 10**9


class Edges(NamedTuple):
    """Edges among vertices 0 to n - 1. Parallel edges are allowed; loops are not."""

    a: Array
    b: Array
    n: int


@inlined
def _flow(edges: Edges, conductance: Array, drop: Array, x: Array, out: Array, e: int | np.uint64) -> Array:
    flow = zero(out)
    if len(x):
        flow = load(x, edges.b[e]) - load(x, edges.a[e])
    if len(drop):
        flow += drop[e]
    return flow * conductance[e] if len(conductance) else flow


@inlined
def _add_flow(edges: Edges, conductance: Array, drop: Array, x: Array, out: Array, e: np.uint64) -> None:
    if out.size > CACHED:
        ahead = edges.b[later(e, AHEAD, len(edges.b))]
        prefetch_row(out, ahead)
        prefetch_row(x, ahead if len(x) else 0)
    flow = _flow(edges, conductance, drop, x, out, e)
    store(out, edges.a[e], load(out, edges.a[e]) + flow)
    store(out, edges.b[e], load(out, edges.b[e]) - flow)


@kernel
def _add_flows(first: int, stop: int, edges: Edges, conductance: Array, drop: Array, x: Array, out: Array) -> None:
    """Consecutive edges share an end and wait for each other's sums, so two halves take turns."""
    half = np.uint64((stop - first) // 2)
    for e in range(np.uint64(first), np.uint64(first) + half):
        _add_flow(edges, conductance, drop, x, out, np.uint64(e))
        _add_flow(edges, conductance, drop, x, out, e + half)
    if (stop - first) % 2:
        _add_flow(edges, conductance, drop, x, out, np.uint64(stop - 1))


@inlined
def _two_sum(total: Array, lost: Array, i: int, term: Array) -> None:
    """Add `term` to total[i], and what rounding dropped to lost[i]."""
    before = load(total, i)
    after = before + term
    taken = after - before
    store(total, i, after)
    store(lost, i, load(lost, i) + ((before - (after - taken)) + (term - taken)))


@kernel
def _add_flows_exactly(edges: Edges, conductance: Array, drop: Array, x: Array, out: Array, lost: Array) -> None:
    spare = edges.n
    for e in range(len(edges.a)):
        # Passing through memory rounds the flow once, before any multiply-add can fuse with it.
        store(lost, spare, _flow(edges, conductance, drop, x, out, e))
        _two_sum(out, lost, edges.a[e], load(lost, spare))
        _two_sum(out, lost, edges.b[e], zero(out) - load(lost, spare))


def add_net_flow(
    out: Array,
    edges: Edges,
    conductance: Array = NO_VALUES,
    drop: Array = NO_VALUES,
    x: Array | None = None,
    *,
    exact: bool = False,
) -> Array:
    """out += B'C(drop - Bx), edge by edge, in O(edges). Absent conductances are 1; an absent drop or x is 0.

    With `exact`, sums are compensated, so that a light edge's flow survives beside a heavy one's.
    """
    potentials = out[:0] if x is None else x
    if exact:
        lost = zeros(edges.n + 1, out)
        _add_flows_exactly(edges, conductance, drop, potentials, out, lost)
        add(out, lost[:-1])
        return out
    blocks = even_blocks(len(edges.a), most=min(4, len(edges.a) // max(2 * edges.n, 1)))
    parts = [out, *(zeros(edges.n, out) for _ in blocks[1:])]
    calls = [(*block, edges, conductance, drop, potentials, part) for block, part in zip(blocks, parts, strict=True)]
    run_each(_add_flows, calls)
    for part in parts[1:]:
        add(out, part)
    return out


def degrees(edges: Edges, conductance: Array = NO_VALUES) -> Array:
    """The total conductance at each vertex."""
    weights = conductance if len(conductance) else None
    return np.bincount(edges.a, weights, edges.n) + np.bincount(edges.b, weights, edges.n).astype(float)


@inlined
def _root(parent: Array, vertex: int) -> int:
    while parent[vertex] != vertex:
        parent[vertex] = parent[parent[vertex]]
        vertex = parent[vertex]
    return vertex


@kernel
def _unite(edges: Edges, parent: Array, joins: Array) -> None:
    for e in range(len(edges.a)):
        one, other = _root(parent, edges.a[e]), _root(parent, edges.b[e])
        joins[e] = one != other
        if one != other:
            parent[max(one, other)] = min(one, other)
    for vertex in range(len(parent)):
        parent[vertex] = parent[parent[vertex]]


def spanning_forest(edges: Edges) -> tuple[Array, Array]:
    """(root, joins): the lowest vertex in each vertex's component, and which edges, taken in order, join two trees."""
    root, joins = np.arange(edges.n, dtype=INDEX), np.empty(len(edges.a), np.bool_)
    _unite(edges, root, joins)
    return root, joins
