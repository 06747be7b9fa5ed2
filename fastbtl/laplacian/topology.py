"""Everything about a graph that does not depend on its conductances, and so is built once."""

from functools import cached_property

import numpy as np

from fastbtl.compute.jit import INDEX, NO_INDICES, Array
from fastbtl.laplacian.components import Components
from fastbtl.laplacian.edges import Edges
from fastbtl.laplacian.elimination import inherit_labels, plan_elimination
from fastbtl.laplacian.pattern import Pattern, breadth_first, build_pattern, count_ends, renumber
from fastbtl.laplacian.reduction import order_by_degree
from fastbtl.laplacian.smoothing import Split, split_rows

DENSE_SIZE = 200  # vertices up to which a dense factor beats any iteration
_EDGES_PER_REMOVABLE = 12  # with fewer removable vertices than this, elimination costs more than it saves
_MESH_DEGREE = 6  # up to which rows are alike enough to leave unsorted


class Topology:
    """The elimination plan, the core that it leaves, and the components.

    Row i of `pattern` is vertex core_vertices[i], and the first `independent` rows share no edge.
    Without `weighted`, only unit conductances can be used, and nothing is stored for them.
    """

    def __init__(self, edges: Edges, *, weighted: bool = True) -> None:
        self.edges = edges
        core, counts = edges, count_ends(edges)
        degree = counts.sum(axis=0, dtype=INDEX)
        removable = np.count_nonzero(degree <= 2) if edges.n > DENSE_SIZE else 0
        self.elimination = plan_elimination(edges) if removable * _EDGES_PER_REMOVABLE > len(edges.a) else None
        self.core_vertices: Array = self.elimination.kept if self.elimination else np.arange(edges.n, dtype=INDEX)
        if self.elimination:
            core = self.elimination.core
            counts = count_ends(core)
            degree = counts.sum(axis=0, dtype=INDEX)
        order, self.independent = NO_INDICES, 0
        if core.n > DENSE_SIZE and degree.max() > max(_MESH_DEGREE, degree.min()):
            order, self.independent = order_by_degree(core, degree)
            self.core_vertices = self.core_vertices.take(order)
        self.weighted = weighted or self.elimination is not None
        self.pattern = build_pattern(core, counts, order, with_edges=self.weighted)
        self.search = breadth_first(self.pattern)
        self.components = self._all_components()

    def _all_components(self) -> Components:
        label, of_core = np.zeros(self.edges.n, INDEX), self.search.components
        if of_core.count > 1:
            label[self.core_vertices] = of_core.label
        if self.elimination:
            return Components(label, inherit_labels(self.elimination.steps, label, of_core.count))
        return Components(label, of_core.count)

    @cached_property
    def local(self) -> tuple[Pattern, Split, Array]:
        """The core in breadth-first order, for the cache's sake, with its rows split and its vertices' numbers."""
        pattern = renumber(self.pattern, self.search.order)
        return pattern, split_rows(*pattern), self.core_vertices[self.search.order]
