"""The last resort: elimination that is right at any spread of conductances, in up to cubic time.

Each pivot is the sum of the conductances that remain (Grassmann, Taksar and Heyman), and the load stays on the edges as
flows, so that nothing large is ever subtracted from something small.
"""

from collections.abc import Iterator
from fractions import Fraction

import numpy as np

from fastbtl.compute.arrays import INDEX, Floats, Ints, Mask
from fastbtl.compute.grouping import group
from fastbtl.compute.jit import kernel
from fastbtl.laplacian import tuning
from fastbtl.laplacian.equations import Load
from fastbtl.laplacian.graph.edges import Edges, spanning_forest

_BATCH = 300  # vertices of small components that are solved together


@kernel
def _eliminate(link: Floats, flow: Floats, degree: Ints, order: Ints, near: Ints, pivots: Floats) -> None:
    """The last row is the ground, which stays. Each row ends up with the links that it had when its turn came."""
    n = len(order)
    for step in range(n):
        vertex, count, pivot = 0, 0, 0.0
        for i in range(n):
            vertex = i if degree[i] < degree[vertex] else vertex
        order[step] = vertex
        degree[vertex] = 2 * n + 2
        own, carried = link[vertex], flow[vertex]
        for j in range(n + 1):
            if own[j] > 0:
                near[count] = j
                count += 1
                pivot += own[j]
        pivots[vertex] = pivot
        for i in near[:count]:
            link[i, vertex] = 0.0
            flow[i, vertex] = 0.0
            share = own[i] / pivot
            new = -1
            for j in near[: count if i < n else 0]:
                if j != i:
                    other = own[j] / pivot
                    was = link[i, j]
                    link[i, j] += min(own[i], own[j]) * max(share, other)
                    flow[i, j] += share * carried[j] - other * carried[i]
                    new += was == 0
            degree[i] += new


def _routed(
    edges: Edges, conductance: Floats, rhs: Floats, label: Ints, centred: Mask
) -> Iterator[tuple[int, int, float]]:
    """(vertex, parent, flow) along a heaviest forest, which carries `rhs` to the ground. Fractions lose nothing."""
    import scipy.sparse as sp
    from scipy.sparse.csgraph import breadth_first_order

    n = len(rhs)
    load = [*map(Fraction, rhs.tolist()), Fraction(0)]
    for component in np.unique(label[centred]):
        members = np.flatnonzero(label == component).tolist()
        mean = sum((load[i] for i in members), Fraction()) / len(members)
        for i in members:
            load[i] -= mean
    heaviest_first = np.argsort(-conductance, kind="stable")
    a, b = edges.a[heaviest_first], edges.b[heaviest_first]
    joins = spanning_forest(Edges(a, b, n + 1))[1]
    order, parent = breadth_first_order(sp.coo_array((joins[joins], (a[joins], b[joins])), (n + 1, n + 1)), n, False)
    for vertex in order[:0:-1].tolist():
        load[parent[vertex]] += load[vertex]
        yield vertex, parent[vertex], float(load[vertex])


def _column(values: Floats, column: int) -> Floats:
    return values if values.ndim == 1 else values[:, column]


def _solve_some(load: Load, vertices: Ints, rows: Ints, column: int) -> Floats:
    """One column of x on whole components, given by their vertices and their rows of the edge list."""
    matrix = load.matrix
    n = len(vertices)
    a, b = (np.searchsorted(vertices, ends[rows]) for ends in matrix.edges[:2])
    conductance = matrix.conductance[rows] if len(matrix.conductance) else np.ones(len(rows))
    carried = conductance * _column(load.drop, column)[rows] if len(load.drop) else np.zeros(len(rows))
    # Every vertex gets an edge to the ground, if only of conductance 0, so that the forest reaches it.
    edges = Edges(np.r_[a, np.arange(n)].astype(INDEX), np.r_[b, np.full(n, n)].astype(INDEX), n + 1)
    conductance = np.r_[conductance, matrix.shift[vertices] if len(matrix.shift) else np.zeros(n)]
    link, flow = np.zeros((2, n + 1, n + 1))
    for one, other, sign in ((edges.a, edges.b, 1), (edges.b, edges.a, -1)):
        np.add.at(link, (one, other), conductance)
        np.add.at(flow, (one[: len(rows)], other[: len(rows)]), sign * carried)
    if load.rhs is not None:
        rhs = _column(load.rhs, column)
        label = matrix.components.label[vertices]
        for vertex, parent, amount in _routed(edges, conductance, rhs[vertices], label, matrix.levels.centred[label]):
            flow[vertex, parent] += amount
            flow[parent, vertex] -= amount
    order = np.empty(n, np.int64)
    pivots = np.empty(n)
    x = np.zeros(n + 1)
    _eliminate(link, flow, np.count_nonzero(link, axis=1), order, np.empty(n + 1, np.int64), pivots)
    for vertex in order[::-1][pivots[order[::-1]] > 0]:
        x[vertex] = flow[vertex].sum() / pivots[vertex] + np.einsum("i,i->", link[vertex] / pivots[vertex], x)
    if matrix.levels.centred.any():
        _, label = np.unique(matrix.components.label[vertices], return_inverse=True)
        centred = matrix.levels.centred[matrix.components.label[vertices]]
        x[:n] -= centred * (np.bincount(label, x[:n]) / np.bincount(label))[label]
    return x[:n]


def solve_exactly(load: Load, x: Floats, unsettled: Mask) -> bool:
    """Replace x on the components that have an `unsettled` entry. Declines, with False, if one is too large."""
    components = load.matrix.components
    columns = x.reshape(len(x), -1)
    flags = np.broadcast_to(unsettled, x.shape).reshape(len(x), -1)
    sizes = components.sizes * (np.bincount(components.label, flags.any(axis=1)) > 0)
    if sizes.max() > tuning.EXACT_SOLVE_SIZE:
        return False
    batch = np.where(sizes > 0, 1 + (np.cumsum(sizes) - sizes) // _BATCH, 0).astype(INDEX)[components.label]
    count = int(batch.max()) + 1
    (vertex_start, by_vertex), (edge_start, by_edge) = group(batch, count), group(batch[load.matrix.edges.a], count)
    for each in range(1, count):
        vertices = by_vertex[vertex_start[each] : vertex_start[each + 1]]
        rows = by_edge[edge_start[each] : edge_start[each + 1]]
        for column in np.flatnonzero(flags[vertices].any(axis=0)).tolist():
            columns[vertices, column] = _solve_some(load, vertices, rows, column)
    return bool(np.isfinite(x).all())
