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
def _eliminate(link: Floats, flow: Floats, degree: Ints, order: Ints, neighbours: Ints, pivots: Floats) -> None:
    """Remove the vertices, always one of least degree, and note their `order` and their `pivots`.

    The last row is the ground, which stays. Each row ends up with the links that it had when its turn came.
    """
    n = len(order)
    for step in range(n):
        vertex = 0
        count = 0
        pivot = 0.0
        for i in range(n):
            vertex = i if degree[i] < degree[vertex] else vertex
        order[step] = vertex
        degree[vertex] = 2 * n + 2  # more than any real degree, so that it is not chosen again
        links = link[vertex]
        flows = flow[vertex]
        for j in range(n + 1):
            if links[j] > 0:
                neighbours[count] = j
                count += 1
                pivot += links[j]
        pivots[vertex] = pivot
        for i in neighbours[:count]:
            link[i, vertex] = 0.0
            flow[i, vertex] = 0.0
            share = links[i] / pivot
            degree_change = -1  # for the link to the removed vertex
            for j in neighbours[: count if i < n else 0]:
                if j != i:
                    other_share = links[j] / pivot
                    old_link = link[i, j]
                    link[i, j] += min(links[i], links[j]) * max(share, other_share)
                    flow[i, j] += share * flows[j] - other_share * flows[i]
                    degree_change += old_link == 0
            degree[i] += degree_change


def _routed(
    edges: Edges, conductance: Floats, rhs: Floats, label: Ints, centred: Mask
) -> Iterator[tuple[int, int, float]]:
    """Yield (vertex, parent, flow) along a heaviest forest that carries `rhs` to the ground, in exact fractions."""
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
    _, joins = spanning_forest(Edges(a, b, n + 1))
    forest = sp.coo_array((joins[joins], (a[joins], b[joins])), (n + 1, n + 1))
    order, parent = breadth_first_order(forest, n, directed=False)
    for vertex in order[:0:-1].tolist():  # from the leaves up to, but not including, the ground
        load[parent[vertex]] += load[vertex]
        yield vertex, parent[vertex], float(load[vertex])


def _column(values: Floats, column: int) -> Floats:
    return values if values.ndim == 1 else values[:, column]


def _dense_network(load: Load, vertices: Ints, rows: Ints, column: int) -> tuple[Floats, Floats]:
    """Return the conductance and the flow between every two of these vertices, with the ground as a last one."""
    matrix = load.matrix
    n = len(vertices)
    a = np.searchsorted(vertices, matrix.edges.a[rows])
    b = np.searchsorted(vertices, matrix.edges.b[rows])
    conductance = matrix.conductance[rows] if len(matrix.conductance) else np.ones(len(rows))
    carried = conductance * _column(load.drop, column)[rows] if len(load.drop) else np.zeros(len(rows))
    flow = np.zeros((n + 1, n + 1))
    np.add.at(flow, (a, b), carried)
    np.add.at(flow, (b, a), -carried)

    # Every vertex gets an edge to the ground, if only of conductance 0, so that the forest reaches it.
    edges = Edges(np.r_[a, np.arange(n)].astype(INDEX), np.r_[b, np.full(n, n)].astype(INDEX), n + 1)
    shift = matrix.shift[vertices] if len(matrix.shift) else np.zeros(n)
    conductance = np.r_[conductance, shift]
    link = np.zeros((n + 1, n + 1))
    np.add.at(link, (edges.a, edges.b), conductance)
    np.add.at(link, (edges.b, edges.a), conductance)

    if load.rhs is not None:
        rhs = _column(load.rhs, column)[vertices]
        label = matrix.components.label[vertices]
        for vertex, parent, amount in _routed(edges, conductance, rhs, label, matrix.levels.centred[label]):
            flow[vertex, parent] += amount
            flow[parent, vertex] -= amount
    return link, flow


def _voltages(link: Floats, flow: Floats) -> Floats:
    """Solve a `_dense_network`, whose arrays are used up, for the voltage of each vertex but the ground."""
    n = len(link) - 1
    order = np.empty(n, np.int64)
    pivots = np.empty(n)
    _eliminate(link, flow, np.count_nonzero(link, axis=1), order, np.empty(n + 1, np.int64), pivots)
    last_first = order[::-1]
    x = np.zeros(n + 1)
    for vertex in last_first[pivots[last_first] > 0]:
        x[vertex] = flow[vertex].sum() / pivots[vertex] + np.einsum("i,i->", link[vertex] / pivots[vertex], x)
    return x[:n]


def _solve_some(load: Load, vertices: Ints, rows: Ints, column: int) -> Floats:
    """Solve for one column of x on whole components, given by their vertices and their rows of the edge list."""
    x = _voltages(*_dense_network(load, vertices, rows, column))
    centred = load.matrix.levels.centred
    if centred.any():
        label = load.matrix.components.label[vertices]
        _, component = np.unique(label, return_inverse=True)
        means = np.bincount(component, x) / np.bincount(component)
        x -= centred[label] * means[component]
    return x


def solve_exactly(load: Load, x: Floats, unsettled: Mask) -> bool:
    """Replace x on the components that have an `unsettled` entry. Declines, with False, if one is too large."""
    components = load.matrix.components
    columns = x.reshape(len(x), -1)
    flags = np.broadcast_to(unsettled, x.shape).reshape(len(x), -1)
    is_to_solve = np.bincount(components.label, flags.any(axis=1)) > 0
    sizes = np.where(is_to_solve, components.sizes, 0)
    if sizes.max() > tuning.EXACT_SOLVE_SIZE:
        return False
    vertices_before = np.cumsum(sizes) - sizes
    batch_of_component = np.where(is_to_solve, 1 + vertices_before // _BATCH, 0)  # batch 0 is left as it is
    batch = batch_of_component.astype(INDEX)[components.label]
    count = int(batch.max()) + 1
    vertex_start, by_vertex = group(batch, count)
    edge_start, by_edge = group(batch[load.matrix.edges.a], count)
    for each in range(1, count):
        vertices = by_vertex[vertex_start[each] : vertex_start[each + 1]]
        rows = by_edge[edge_start[each] : edge_start[each + 1]]
        for column in np.flatnonzero(flags[vertices].any(axis=0)).tolist():
            columns[vertices, column] = _solve_some(load, vertices, rows, column)
    return bool(np.isfinite(x).all())
