"""Exact factors: dense for small graphs, SuperLU for thin ones."""

from collections.abc import Callable
from functools import cached_property, lru_cache, partial

import numpy as np

from fastbtl.compute.arrays import INDEX, Floats, Ints
from fastbtl.compute.jit import plain_kernel
from fastbtl.compute.lanes import zeros
from fastbtl.compute.schedules import Pass
from fastbtl.errors import DataError
from fastbtl.laplacian import tuning
from fastbtl.laplacian.core import Core
from fastbtl.laplacian.graph.components import Components
from fastbtl.laplacian.graph.factor import Factor, solve_factored
from fastbtl.laplacian.graph.weighted import Graph, conductance_at
from fastbtl.laplacian.iteration.cg import Iterate, StoppingRule
from fastbtl.laplacian.stages.stage import Stage

_UNSEEN_SHIFT = 1e-13  # of a component's largest diagonal entry; a total shift below it is all but lost to rounding
_PIVOT_GUARD = 1e-15  # a few units of rounding on the diagonal keep every pivot positive; CG removes their effect


@plain_kernel
def eliminate_densely(links: Floats, leak: Floats, inverse_pivot: Floats) -> None:
    """Remove the vertices from last to first, turning the links below the diagonal into shares. O(n^3).

    Pivots are sums of the remaining conductances (Grassmann, Taksar and Heyman), so nothing cancels.
    """
    for last in range(len(links) - 1, -1, -1):
        row = links[last]
        pivot = leak[last]
        for j in range(last):
            pivot += row[j]
        inverse_pivot[last] = 1 / pivot if pivot > 0 else 0.0
        for i in range(last - 1, -1, -1):
            share = row[i] * inverse_pivot[last]
            other = links[i]
            leak[i] += share * leak[last]
            for j in range(i if share else 0):
                other[j] += share * row[j]
            row[i] = share


@plain_kernel
def _fill_links(graph: Graph, links: Floats) -> None:
    for i in range(len(links)):
        for k in range(graph.start[i], graph.start[i + 1]):
            links[i, graph.neighbour[k]] += conductance_at(graph, k)


@lru_cache(maxsize=8)
def _triangle(n: int) -> tuple[Ints, Ints, Ints]:
    """Lay out a dense factor: the vertices from last to first, each with every lower vertex as a neighbour."""
    vertex = np.arange(n)[::-1]
    start = np.r_[0, np.cumsum(vertex)]
    neighbour = np.arange(start[-1]) - start[:-1].repeat(vertex)
    return vertex.astype(INDEX), start.astype(INDEX), neighbour.astype(INDEX)


def dense_cholesky(graph: Graph) -> Factor:
    """Factor a graph of a few hundred vertices exactly."""
    n = len(graph.start) - 1
    links = np.zeros((n, n))
    inverse_pivot = np.empty(n)
    vertex, start, neighbour = _triangle(n)
    _fill_links(graph, links)
    leak = graph.shift.copy() if len(graph.shift) else np.zeros(n)
    eliminate_densely(links, leak, inverse_pivot)
    is_below_diagonal = np.tri(n, k=-1, dtype=bool)
    shares = links[::-1][is_below_diagonal[::-1]]
    return Factor(vertex, start, neighbour, shares, inverse_pivot[::-1].copy())


class SparseDirect:
    """SuperLU's factor, with one vertex of each unshifted component tied to the ground."""

    def __init__(self, graph: Graph, components: Components) -> None:
        import scipy.sparse as sp

        n = len(graph.start) - 1
        conductance = graph.conductance if len(graph.conductance) else np.ones(len(graph.neighbour))
        adjacency = sp.csr_array((conductance, graph.neighbour.astype(np.int32), graph.start.astype(np.int32)), (n, n))
        shift = graph.shift if len(graph.shift) else np.zeros(n)
        diagonal = adjacency.sum(axis=1) + shift
        heaviest_first = np.argsort(-diagonal, kind="stable")
        _, first_of_component = np.unique(components.label[heaviest_first], return_index=True)
        leaders = heaviest_first[first_of_component]
        is_unshifted = np.bincount(components.label, shift) <= _UNSEEN_SHIFT * diagonal[leaders]
        anchors = leaders[is_unshifted]
        diagonal[anchors] += np.where(diagonal[anchors] > 0, diagonal[anchors], 1)
        self._matrix = (sp.diags_array(diagonal * (1 + _PIVOT_GUARD)) - adjacency).tocsc()

    @cached_property
    def solve(self) -> Callable[[Floats], Floats]:
        from scipy.sparse.linalg import splu

        return splu(self._matrix, "MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True}).solve

    def __getstate__(self) -> dict[str, object]:
        return {"_matrix": self._matrix}  # SuperLU's own object cannot be pickled


class Direct(Stage):
    """Solves by an exact factor of the core."""

    name = "direct"

    def __init__(self, core: Core) -> None:
        super().__init__(core)
        search = core.topology.search
        self._factor: Factor | SparseDirect
        if len(core.vertices) <= tuning.DENSE_DIRECT_SIZE:
            self._factor = dense_cholesky(core.graph)
        elif search.width <= tuning.WIDEST_DIRECT:
            self._factor = SparseDirect(core.graph, search.components)
        else:
            raise DataError(
                f'preconditioner="direct" takes graphs up to {tuning.WIDEST_DIRECT:,} vertices across, '
                f'and this one is {search.width:,}; use "auto"'
            )

    def _solve(self, r: Floats, z: Floats) -> None:
        n = len(self.core.vertices)
        if isinstance(self._factor, SparseDirect):
            z[:n] = self._factor.solve(r[:n])
        else:
            z[:n] = r[:n]
            solve_factored(self._factor, z)

    def passes(self, r: Floats, z: Floats) -> list[Pass]:
        return [partial(self._solve, r, z)]

    def iterate(self, r: Floats, rule: StoppingRule) -> Iterate:
        """The dense factor is exact, so it needs no iteration, and a small fit compiles nothing."""
        if isinstance(self._factor, SparseDirect):
            return super().iterate(r, rule)
        n = len(self.core.vertices)
        x = zeros(n, r)
        if rule.budget == 0 and n:
            return Iterate(x, iterations=0, reached=False)
        self._solve(r, x)
        return Iterate(x, iterations=min(n, 1), reached=True, to_go=zeros(n, r))
