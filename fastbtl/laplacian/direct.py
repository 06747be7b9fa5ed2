"""Exact factors: dense for small graphs, SuperLU for thin ones."""

from functools import lru_cache

import numpy as np

from fastbtl.compute.jit import INDEX, Array, kernel
from fastbtl.laplacian.components import Components
from fastbtl.laplacian.factor import Cholesky, Factor
from fastbtl.laplacian.graph import Graph, conductance_at, shift_at


@kernel
def _eliminate_densely(graph: Graph, dense: Array, leak: Array, factor: Factor) -> None:
    """Pivots are sums of the remaining conductances (Grassmann, Taksar and Heyman), so nothing cancels. O(n^3)."""
    n = len(dense)
    for i in range(n):
        leak[i] = shift_at(graph, i)
        for k in range(graph.start[i], graph.start[i + 1]):
            dense[i, graph.neighbour[k]] += conductance_at(graph, k)
    for step in range(n):
        last = n - 1 - step
        row, pivot = dense[last], leak[last]
        for j in range(last):
            pivot += row[j]
        factor.inverse_pivot[step] = 1 / pivot if pivot > 0 else 0.0
        for i in range(last):
            share, other = row[i] * factor.inverse_pivot[step], dense[i]
            factor.share[factor.start[step] + i] = share
            leak[i] += share * leak[last]
            for j in range(i):
                other[j] += share * row[j]


@lru_cache(maxsize=8)
def _triangle(n: int) -> tuple[Array, Array, Array]:
    """Vertices from last to first, each with every lower vertex as a neighbour."""
    vertex = np.arange(n)[::-1]
    start = np.r_[0, np.cumsum(vertex)]
    return vertex.astype(INDEX), start.astype(INDEX), (np.arange(start[-1]) - start[:-1].repeat(vertex)).astype(INDEX)


def dense_cholesky(graph: Graph) -> Cholesky:
    """The exact factor of a graph of a few hundred vertices."""
    n = len(graph.start) - 1
    factor = Factor(*_triangle(n), np.empty(n * (n - 1) // 2), np.empty(n))
    _eliminate_densely(graph, np.zeros((n, n)), np.empty(n), factor)
    return Cholesky(factor)


class SparseDirect:
    """SuperLU's factor, with one vertex of each unshifted component tied to the ground."""

    def __init__(self, graph: Graph, components: Components) -> None:
        import scipy.sparse as sp
        from scipy.sparse.linalg import splu

        n = len(graph.start) - 1
        conductance = graph.conductance if len(graph.conductance) else np.ones(len(graph.neighbour))
        adjacency = sp.csr_array((conductance, graph.neighbour.astype(np.int32), graph.start.astype(np.int32)), (n, n))
        shift = graph.shift if len(graph.shift) else np.zeros(n)
        diagonal = adjacency.sum(axis=1) + shift
        heaviest_first = np.argsort(-diagonal, kind="stable")
        anchors = heaviest_first[np.unique(components.label[heaviest_first], return_index=True)[1]]
        anchors = anchors[np.bincount(components.label, shift) <= 1e-13 * diagonal[anchors]]
        diagonal[anchors] += np.where(diagonal[anchors] > 0, diagonal[anchors], 1)
        # A few units of rounding on the diagonal keep every pivot positive; CG removes their effect.
        matrix = (sp.diags_array(diagonal * (1 + 1e-15)) - adjacency).tocsc()
        self._factor = splu(matrix, "MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True})

    def apply(self, residual: Array, out: Array) -> None:
        out[...] = self._factor.solve(residual)
