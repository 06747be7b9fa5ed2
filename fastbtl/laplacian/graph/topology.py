"""Everything about a graph that does not depend on its conductances, and so is built once."""

from collections.abc import Callable
from typing import NamedTuple, cast

import numpy as np

from fastbtl.compute.arrays import INDEX, NO_INDICES, Floats, Ints
from fastbtl.compute.threads import Value
from fastbtl.laplacian import tuning
from fastbtl.laplacian.graph.components import Components
from fastbtl.laplacian.graph.edges import Edges
from fastbtl.laplacian.graph.elimination import inherit_labels, plan_elimination
from fastbtl.laplacian.graph.ordering import order_by_degree
from fastbtl.laplacian.graph.pattern import breadth_first, build_pattern, count_ends


class Bundles(NamedTuple):
    """Trees of stiff springs, which are the graph's last edges: each vertex's earlier `parent`, or itself.

    The other edges join vertices of about the same `position`, a number from 0 to a few hundred.
    """

    parent: Ints
    position: Floats


class Topology:
    """The elimination plan, the core that it leaves, and the components.

    Row i of `pattern` is vertex core_vertices[i], and the first `independent` rows share no edge.
    With `bundles`, the vertices keep their order. Without `weighted`, only unit conductances can be used, and nothing
    is stored for them.
    """

    def __init__(self, edges: Edges, *, weighted: bool = True, bundles: Bundles | None = None) -> None:
        self.edges, self.bundles = edges, bundles
        self._memos: dict[object, object] = {}
        core, counts = edges, count_ends(edges)
        degree = counts.sum(axis=0, dtype=INDEX)
        removable = np.count_nonzero(degree <= 2) if edges.n > tuning.DENSE_SIZE and not bundles else 0
        self.elimination = plan_elimination(edges) if removable * tuning.EDGES_PER_REMOVABLE > len(edges.a) else None
        self.core_vertices: Ints = self.elimination.kept if self.elimination else np.arange(edges.n, dtype=INDEX)
        if self.elimination:
            core = self.elimination.core
            counts = count_ends(core)
            degree = counts.sum(axis=0, dtype=INDEX)
        self.hubs = int(degree.max(initial=0)) * core.n / max(2 * len(core.a), 1)  # the largest degree over the mean
        order, self.independent = NO_INDICES, 0
        if core.n > tuning.DENSE_SIZE and not bundles and degree.max() > max(tuning.MESH_DEGREE, degree.min()):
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

    def memo(self, build: Callable[["Topology"], Value]) -> Value:
        """What `build` makes of this topology, made once."""
        if build not in self._memos:
            self._memos[build] = build(self)
        return cast(Value, self._memos[build])
