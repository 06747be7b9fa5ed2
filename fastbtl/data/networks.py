"""A comparison graph as an electrical network."""

from typing import Any, NamedTuple

import numpy as np

from fastbtl.compute.jit import NO_VALUES, Array
from fastbtl.data.comparisons import Comparisons
from fastbtl.errors import DataError
from fastbtl.laplacian.adjacency import compact, from_adjacency
from fastbtl.laplacian.edges import Edges
from fastbtl.laplacian.system import System
from fastbtl.laplacian.topology import Topology


class Network(NamedTuple):
    """Labelled vertices, distinct edges, and their conductances (empty when all are 1)."""

    items: Array
    edges: Edges
    conductance: Array

    def system(self) -> System:
        return System(Topology(self.edges, weighted=len(self.conductance) > 0), self.conductance)


def as_network(graph: Any) -> Network:
    """One ohm for each compared pair of a Comparisons, or the conductances in a matrix."""
    if isinstance(graph, Network):
        return graph
    if isinstance(graph, Comparisons):
        return Network(graph.items, graph._pairs.edges, NO_VALUES)
    edges, conductance = from_adjacency(graph)
    if not edges.n:
        raise DataError("the graph has no items")
    return Network(np.arange(edges.n), edges, compact(conductance, 1))
