"""A comparison graph as an electrical network."""

from typing import NamedTuple

import numpy as np

from fastbtl.comparisons import Comparisons
from fastbtl.compute.arrays import NO_VALUES, Floats, Labels, compact
from fastbtl.data.rows import rows_of
from fastbtl.errors import DataError
from fastbtl.laplacian.graph.edges import Edges
from fastbtl.laplacian.graph.topology import Topology
from fastbtl.laplacian.intake.matrices import from_adjacency
from fastbtl.laplacian.system import System


class Network(NamedTuple):
    """Labelled vertices, distinct edges, and their conductances (empty when all are 1)."""

    items: Labels
    edges: Edges
    conductance: Floats

    def system(self) -> System:
        """Build the network's Laplacian system."""
        return System(Topology(self.edges, weighted=len(self.conductance) > 0), self.conductance)


def as_network(graph: object) -> Network:
    """Give each compared pair of a Comparisons one ohm, or take the conductances from a matrix."""
    if isinstance(graph, Network):
        return graph
    if isinstance(graph, Comparisons):
        return Network(graph.items, rows_of(graph).pairs.edges, NO_VALUES)
    edges, conductance = from_adjacency(graph)
    if not edges.n:
        raise DataError("the graph has no items")
    return Network(np.arange(edges.n), edges, compact(conductance, 1))
