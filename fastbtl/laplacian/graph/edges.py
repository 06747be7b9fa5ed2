"""The signed incidence matrix B as an edge list: row e is +1 at a[e] and -1 at b[e]."""

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from fastbtl.compute.arrays import INDEX, NO_VALUES, Floats, Ints, Mask, PerColumn, read_only
from fastbtl.compute.hints import AHEAD, CACHED, later, prefetch_row
from fastbtl.compute.jit import inlined, plain_inlined, plain_kernel
from fastbtl.compute.lanes import load, store, zero, zeros
from fastbtl.compute.threads import even_blocks, run_each
from fastbtl.compute.vectors import two_sum

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_LONG_RUN = 4  # mean edges per vertex, from which a run of edges with one first end is summed in a register
_MOST_COPIES = 4  # of a vector that threads add to, since each must be zeroed and then added up

RunningSum = tuple[np.uint32, PerColumn]  # a vertex, and what consecutive edges have yet to add to it


class Edges(NamedTuple):
    """Edges among vertices 0 to n - 1. Parallel edges are allowed. A Laplacian's have no loops."""

    a: Ints
    b: Ints
    n: int

    def select(self, which: Mask | Ints | slice) -> "Edges":
        """Keep some of the edges, and all of the vertices."""
        return Edges(self.a[which], self.b[which], self.n)


@plain_inlined
def _flow(edges: Edges, conductance: Floats, drop: Floats, x: Floats, out: Floats, e: int | np.uint64) -> Floats:
    """Return conductance * (drop - (x[a] - x[b])) for edge e, as wide as a row of `out`."""
    flow = zero(out)
    if len(x):
        flow = load(x, edges.b[e]) - load(x, edges.a[e])
    if len(drop):
        flow += load(drop, e)
    return flow * conductance[e] if len(conductance) else flow


@plain_inlined
def add_to_run(out: Floats, edges: Edges, run: RunningSum, e: int | np.uint64, value: PerColumn) -> RunningSum:
    """Add a value at the first end of edge e. The caller must `end_run` after its last edge.

    Consecutive edges often share that end, and in `out` each would wait for the one before to be stored. So their sum
    is held back until the end changes, unless that happens so often that the test would be mispredicted.
    """
    vertex, total = run
    if (len(edges.a) < _LONG_RUN * edges.n) | (edges.a[e] != vertex):
        end_run(out, run)
        return edges.a[e], value
    return vertex, total + value


@plain_inlined
def start_run(out: Floats) -> RunningSum:
    """Begin a running sum with nothing in it."""
    return np.uint32(0), zero(out)


@plain_inlined
def end_run(out: Floats, run: RunningSum) -> None:
    """Add what a running sum has held back to its vertex."""
    vertex, total = run
    store(out, vertex, load(out, vertex) + total)


@plain_kernel
def _add_flows(first: int, stop: int, edges: Edges, conductance: Floats, drop: Floats, x: Floats, out: Floats) -> None:
    run = start_run(out)
    for e in range(np.uint64(first), np.uint64(stop)):
        if out.size > CACHED:
            coming = edges.b[later(e, AHEAD, stop)]
            prefetch_row(out, coming)
            prefetch_row(x, coming if len(x) else 0)
        flow = _flow(edges, conductance, drop, x, out, e)
        run = add_to_run(out, edges, run, e, flow)
        store(out, edges.b[e], load(out, edges.b[e]) - flow)
    end_run(out, run)


@plain_kernel
def _add_flows_exactly(edges: Edges, conductance: Floats, drop: Floats, x: Floats, out: Floats, lost: Floats) -> None:
    for e in range(len(edges.a)):
        flow = _flow(edges, conductance, drop, x, out, e)
        two_sum(out, lost, edges.a[e], flow)
        two_sum(out, lost, edges.b[e], zero(out) - flow)


def add_net_flow(
    out: Floats,
    edges: Edges,
    conductance: Floats = NO_VALUES,
    drop: Floats = NO_VALUES,
    x: Floats | None = None,
    *,
    lost: Floats | None = None,
) -> Floats:
    """Add B'C(drop - Bx) to `out`, edge by edge. Absent conductances are 1; an absent drop or x is 0.

    Given what rounding has `lost` from `out` so far, sums are compensated, so that a light edge's flow survives beside
    a heavy one's.
    """
    potentials = out[:0] if x is None else x
    if lost is not None:
        _add_flows_exactly(edges, conductance, drop, potentials, out, lost)
        out += lost
        return out
    return scatter_from_edges(_add_flows, out, edges, conductance, drop, potentials)


def scatter_from_edges(function: Callable[..., None], out: Floats, edges: Edges, *arguments: object) -> Floats:
    """Run `function(first, stop, edges, *arguments, out)` over all the edges, each thread adding to its own copy."""
    if not len(edges.a):
        return out
    affordable_copies = len(edges.a) // max(2 * edges.n, 1)
    blocks = even_blocks(len(edges.a), most=min(_MOST_COPIES, affordable_copies))
    parts = [out, *(zeros(edges.n, out, out.dtype) for _ in blocks[1:])]
    run_each(function, [(*block, edges, *arguments, part) for block, part in zip(blocks, parts, strict=True)])
    for part in parts[1:]:
        out += part
    return out


@plain_kernel
def _add_at_ends(first: int, stop: int, edges: Edges, at_a: Floats, at_b: Floats, out: Floats) -> None:
    run = start_run(out)
    for e in range(np.uint64(first), np.uint64(stop)):
        run = add_to_run(out, edges, run, e, at_a[e] if len(at_a) else 1.0)
        out[edges.b[e]] += at_b[e] if len(at_b) else 1.0
    end_run(out, run)


def sum_at_ends(edges: Edges, at_a: Floats, at_b: Floats) -> Floats:
    """Add up, at each vertex, the values that its edges have at its end. Absent values are 1."""
    return scatter_from_edges(_add_at_ends, np.zeros(edges.n), edges, read_only(at_a), read_only(at_b))


def degrees(edges: Edges, conductance: Floats = NO_VALUES) -> Floats:
    """Return the total conductance at each vertex."""
    return sum_at_ends(edges, conductance, conductance)


@plain_kernel
def _differences(a: Ints, b: Ints, x: Floats, out: Floats) -> None:
    for e in range(len(out)):
        out[e] = x[a[e]] - x[b[e]]


def differences(edges: Edges, x: Floats, part: slice = slice(None)) -> Floats:
    """Return B x, which is x[a] - x[b] for each edge, or a part of it."""
    a, b = edges.a[part], edges.b[part]
    out = np.empty(len(a))
    _differences(a, b, read_only(x), out)
    return out


def incidence_matrix(edges: Edges) -> "csr_array":
    """Return B as a sparse matrix."""
    from scipy.sparse import csr_array

    m = len(edges.a)
    columns = np.column_stack([edges.a, edges.b]).astype(np.int32).ravel()
    start = np.arange(0, 2 * m + 1, 2, dtype=np.int32)
    return csr_array((np.tile([1.0, -1.0], m), columns, start), (m, edges.n))


def crossing(edges: Edges, label: Ints) -> Mask:
    """Flag the edges whose ends have different labels."""
    return differences(edges, label.astype(float)) != 0


@plain_kernel
def _count_flagged_ends(edges: Edges, is_flagged: Ints, counts: Ints) -> None:
    for e in range(len(counts)):
        counts[e] = is_flagged[edges.a[e]] + is_flagged[edges.b[e]]


def ends_among(edges: Edges, vertices: Mask) -> Ints:
    """Count how many of each edge's two ends are among the flagged vertices."""
    counts = np.empty(len(edges.a), np.uint8)
    _count_flagged_ends(edges, read_only(vertices, bool).view(np.uint8), counts)
    return counts


def touching(edges: Edges, vertices: Mask) -> Ints:
    """Find the edges that have an end among the flagged vertices."""
    return np.flatnonzero(ends_among(edges, vertices) > 0)


@plain_kernel
def add_throughput(out: Floats, edges: Edges, conductance: Floats, drop: Floats, x: Floats) -> None:
    """Add what `add_net_flow` would, with every flow counted as positive, for arrays of shape (n, columns)."""
    for e in range(len(edges.a)):
        a, b = edges.a[e], edges.b[e]
        for column in range(x.shape[1]):
            gap = abs(x[b, column] - x[a, column] + (drop[e, column] if len(drop) else 0.0))
            flow = gap * conductance[e] if len(conductance) else gap
            out[a, column] += flow
            out[b, column] += flow


@inlined
def root_of(parent: Ints, vertex: int) -> int:
    """Find the root of a vertex's tree, and halve the path to it on the way."""
    while parent[vertex] != vertex:
        parent[vertex] = parent[parent[vertex]]
        vertex = parent[vertex]
    return vertex


@plain_kernel
def _unite(edges: Edges, parent: Ints, joins: Mask) -> None:
    for e in range(len(edges.a)):
        one = root_of(parent, edges.a[e])
        other = root_of(parent, edges.b[e])
        joins[e] = one != other
        if one != other:
            parent[max(one, other)] = min(one, other)
    for vertex in range(len(parent)):
        parent[vertex] = parent[parent[vertex]]


def spanning_forest(edges: Edges) -> tuple[Ints, Mask]:
    """Return the lowest vertex in each vertex's component, and which edges, taken in order, join two trees."""
    root = np.arange(edges.n, dtype=INDEX)
    joins = np.empty(len(edges.a), np.bool_)
    _unite(edges, root, joins)
    return root, joins


def join(first: Edges, second: Edges) -> Edges:
    """Put one list of edges after another, on the same vertices."""
    return Edges(np.r_[first.a, second.a], np.r_[first.b, second.b], first.n) if len(second.a) else first


def with_ring(edges: Edges, vertices: Ints) -> Edges:
    """Add a ring of edges that puts these vertices in one component."""
    return join(edges, Edges(vertices, np.roll(vertices, 1), edges.n))


def pair_keys(edges: Edges) -> Ints:
    """Give each edge a number, which is the same for all edges between the same two vertices."""
    return np.minimum(edges.a, edges.b).astype(np.int64) * edges.n + np.maximum(edges.a, edges.b)
