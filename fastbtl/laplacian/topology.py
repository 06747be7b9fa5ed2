"""Everything about a graph that does not depend on its conductances, and so is built once."""

from functools import cached_property

import numpy as np

from fastbtl.compute.jit import INDEX, Array
from fastbtl.laplacian.edges import Edges
from fastbtl.laplacian.elimination import extend_components, plan_elimination
from fastbtl.laplacian.pattern import Pattern, breadth_first, build_pattern, count_ends, renumber
from fastbtl.laplacian.smoothing import Split, split_rows

DENSE_SIZE = 200  # vertices up to which a dense factor beats any iteration
_EDGES_PER_REMOVABLE = 12  # with fewer removable vertices than this, elimination costs more than it saves


class Topology:
    """The elimination plan, the core that it leaves, and the components.

    Without `weighted`, only unit conductances can be used, and nothing is stored for them.
    """

    def __init__(self, edges: Edges, *, weighted: bool = True) -> None:
        self.edges = edges
        core, counts = edges, count_ends(edges)
        removable = np.count_nonzero(counts.sum(axis=0, dtype=INDEX) <= 2) if edges.n > DENSE_SIZE else 0
        self.elimination = plan_elimination(edges) if removable * _EDGES_PER_REMOVABLE > len(edges.a) else None
        if self.elimination:
            core = self.elimination.core
            counts = count_ends(core)
        self.weighted = weighted or self.elimination is not None
        self.pattern = build_pattern(core, counts, with_edges=self.weighted)
        self.search = breadth_first(self.pattern)
        self.core_vertices: Array = self.elimination.kept if self.elimination else np.arange(edges.n, dtype=INDEX)
        found = self.search.components
        self.components = extend_components(self.elimination, found) if self.elimination else found

    @cached_property
    def local(self) -> tuple[Pattern, Split, Array]:
        """The core in breadth-first order, for the cache's sake, with its rows split and its vertices' numbers."""
        pattern = renumber(self.pattern, self.search.order)
        return pattern, split_rows(*pattern), self.core_vertices[self.search.order]
