"""Everything about a graph that does not depend on its conductances, and so is built once."""

from collections.abc import Callable
from copy import copy
from typing import cast

import numpy as np

from fastbtl.compute.arrays import INDEX, NO_INDICES, Ints
from fastbtl.compute.grouping import group
from fastbtl.compute.threads import Value
from fastbtl.laplacian import tuning
from fastbtl.laplacian.graph.bundles import Bundles, panels
from fastbtl.laplacian.graph.components import Components
from fastbtl.laplacian.graph.edges import Edges
from fastbtl.laplacian.graph.elimination import Elimination, inherit_labels, plan_elimination
from fastbtl.laplacian.graph.pattern import Pattern, Search, breadth_first, build_pattern, count_ends, in_search_order


def _by_degree(degree: Ints) -> Ints:
    """Sort the vertices by degree. The order is empty if that would gain nothing."""
    if len(degree) <= tuning.DENSE_SIZE or degree.max() <= max(tuning.MESH_DEGREE, degree.min()):
        return NO_INDICES
    _, order = group(np.minimum(degree, tuning.DEGREE_CLASSES - 1), tuning.DEGREE_CLASSES)
    return order


def _by_panel(degree: Ints, bundles: Bundles) -> Ints:
    """Sort the vertices by panel, and by degree only within each run of one position, so that parents stay first."""
    if len(degree) <= tuning.DENSE_SIZE:
        return NO_INDICES
    run = np.cumsum(np.r_[False, bundles.position[1:] != bundles.position[:-1]], dtype=INDEX)
    runs = int(run[-1]) + 1
    classes = min(tuning.DEGREE_CLASSES, len(degree) // runs)  # so that there are about as many keys as vertices
    keys = (panels(bundles) * runs + run) * classes + np.minimum(degree, classes - 1)
    _, order = group(keys, int(keys.max()) + 1)
    return order


def _plan_if_it_pays(edges: Edges, degree: Ints) -> Elimination | None:
    removable = np.count_nonzero(degree <= 2)
    pays = edges.n > tuning.DENSE_SIZE and removable * tuning.EDGES_PER_REMOVABLE > len(edges.a)
    return plan_elimination(edges) if pays else None


class Topology:
    """The elimination plan, the core that it leaves, and the components.

    Row i of `pattern` is vertex core_order[i] of `core_edges`, and core_vertices[i] of the whole graph. A deep core is
    in breadth-first order, which keeps neighbours close in memory. A shallow one has no such order, so it is sorted by
    degree, which makes adjacent rows equally long and keeps the hubs together. With `bundles`, nothing is eliminated,
    and parents stay before their children.

    Without `weighted`, only unit conductances can be used, and nothing is stored for them.
    """

    def __init__(self, edges: Edges, *, weighted: bool = True, bundles: Bundles | None = None) -> None:
        self.edges = edges
        self.bundles = bundles
        self._memos: dict[object, object] = {}
        counts = count_ends(edges)
        degree = counts.sum(axis=0, dtype=INDEX)
        self.elimination = None if bundles else _plan_if_it_pays(edges, degree)
        self.weighted = weighted or self.elimination is not None
        core = self.elimination.core if self.elimination else edges
        self.core_edges = core
        if self.elimination:
            counts = count_ends(core)
            degree = counts.sum(axis=0, dtype=INDEX)
        self.mean_degree = 2 * len(core.a) / max(core.n, 1)
        self.has_hubs = bool(degree.max(initial=0) >= tuning.EVEN * self.mean_degree)
        self.pattern, self.search, self.core_order = self._arrange_core(counts, degree)
        self.core_vertices = self.elimination.kept.take(self.core_order) if self.elimination else self.core_order
        self.components = self._all_components()

    def _arrange_core(self, counts: Ints, degree: Ints) -> tuple[Pattern, Search, Ints]:
        """Choose the order of the core's rows. Return its pattern and its search in that order, and the order."""
        core = self.core_edges
        order = _by_panel(degree, self.bundles) if self.bundles else _by_degree(degree)
        pattern = build_pattern(core, counts, order, with_edges=self.weighted)
        if not len(order):
            order = np.arange(core.n, dtype=INDEX)
        if self.bundles or core.n <= tuning.DENSE_SIZE:
            return pattern, breadth_first(pattern), order
        # From a hub the search's tree has many small branches, and so overstates an error least.
        root = int(np.diff(pattern.start).argmax()) if self.has_hubs else 0
        search = breadth_first(pattern, root)
        if search.depth <= tuning.DEEP:
            return pattern, search, order
        order = order.take(search.order)
        pattern, search = in_search_order(pattern, search)
        return pattern, search, order

    def _all_components(self) -> Components:
        """Extend the core's components to the whole graph."""
        label = np.zeros(self.edges.n, INDEX)
        of_core = self.search.components
        if of_core.count > 1:
            in_later = np.flatnonzero(of_core.label > 0)  # usually few, beside one large component
            label[self.core_vertices[in_later]] = of_core.label[in_later]
        if self.elimination:
            return Components(label, inherit_labels(self.elimination.steps, label, of_core.count))
        return Components(label, of_core.count)

    def for_conductances(self) -> "Topology":
        """Return this topology, or a `weighted` twin with the same rows and search, on which any set-up holds."""
        return self if self.weighted else self.memo(Topology._weighted_twin)

    def _weighted_twin(self) -> "Topology":
        pattern = build_pattern(self.core_edges, count_ends(self.core_edges), self.core_order, with_edges=True)
        twin = copy(self)
        vars(twin).update(pattern=pattern, weighted=True, _memos={})
        return twin

    def memo(self, build: Callable[["Topology"], Value]) -> Value:
        """Return what `build` makes of this topology. It is made only once."""
        if build not in self._memos:
            self._memos[build] = build(self)
        return cast(Value, self._memos[build])
