"""The graph on the scores' nodes, whose edges are the games and then the springs. Its set-up is made once."""

from functools import cached_property
from threading import Lock

import numpy as np

from fastbtl.compute.arrays import INDEX
from fastbtl.laplacian.graph.components import Components, connected
from fastbtl.laplacian.graph.edges import Edges, with_ring
from fastbtl.laplacian.graph.grounding import Grounding
from fastbtl.laplacian.graph.topology import Topology
from fastbtl.model.terms.scores import Scores


class ScoreGraph:
    """The solver sees the graph through a `grounding`, which takes the fixed nodes out."""

    def __init__(self, nodes: Scores, edges: Edges) -> None:
        self._nodes = nodes
        self.edges = edges
        self.fixed = nodes.fixed_nodes().positions
        self.grounding = Grounding(edges, self.fixed)
        self._topology: Topology | None = None
        self._lock = Lock()

    def __getstate__(self) -> dict[str, object]:
        return self.__dict__ | {"_topology": None, "_lock": None}

    def __setstate__(self, state: dict[str, object]) -> None:
        self.__dict__.update(state, _lock=Lock())

    def topology(self, *, weighted: bool = True) -> Topology:
        """Return the solver's set-up. One that is not `weighted` is cheaper, and serves only unit conductances.

        If another thread is making it, this one waits for that.
        """
        with self._lock:
            if self._topology is None or (weighted and not self._topology.weighted):
                self._topology = Topology(self.grounding.edges, weighted=weighted, bundles=self._nodes.bundles())
            return self._topology

    @cached_property
    def components(self) -> Components:
        """The sets of nodes whose scores are comparable. Fixed scores are all on one scale."""
        if len(self.fixed):
            return connected(with_ring(self.edges, self.fixed))
        # Weighted or not, a topology has the components. Another thread stores it only when it is finished.
        return (self._topology or self.topology()).components

    @property
    def item_components(self) -> Components:
        """The same sets, as items."""
        owner = self._nodes.owner
        if owner is None:
            return self.components
        label = np.empty(int(owner.max()) + 1, INDEX)
        label[owner] = self.components.label
        return Components(label, self.components.count)
