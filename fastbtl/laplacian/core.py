"""What elimination leaves of a system, in the forms that the stages and the judge of the error need."""

from functools import cached_property

import numpy as np
from numpy.typing import DTypeLike

from fastbtl.compute.arrays import Floats
from fastbtl.compute.grouping import sum_by
from fastbtl.compute.lanes import zeros
from fastbtl.compute.threads import even_blocks, run
from fastbtl.compute.vectors import put, take
from fastbtl.laplacian.graph.edges import add_net_flow
from fastbtl.laplacian.graph.factor import Factor, levelled, solve_factored
from fastbtl.laplacian.graph.topology import Topology
from fastbtl.laplacian.graph.tree import forest_factor, heavy_forest, search_forest
from fastbtl.laplacian.graph.weighted import Graph, weigh
from fastbtl.laplacian.iteration.operator import Operator


def _lost_by_rounding(first: int, stop: int, values: Floats, lost: Floats) -> None:
    part = values[first:stop]
    np.subtract(part, part.astype(np.float32), out=lost[first:stop])


class Core:
    """Made from a conductance for each of the core's edges, and a shift for every vertex of the whole graph.

    Row i is the whole graph's vertex `vertices[i]`. Conductances and search directions are stored in `precision`.
    """

    def __init__(
        self, topology: Topology, conductance: Floats, shift: Floats, precision: DTypeLike = np.float64
    ) -> None:
        self.topology, self.precision = topology, precision
        self.vertices = topology.core_vertices
        self.conductance, self.shift = conductance, shift

    def in_double_precision(self) -> "Core":
        return self if self.precision == np.float64 else Core(self.topology, self.conductance, self.shift)

    @property
    def is_rounded(self) -> bool:
        """Whether the graph's conductances have lost digits."""
        return len(self.conductance) > 0 and self.precision != np.float64

    def rounded_off(self, x: Floats) -> Floats:
        """What rounding the conductances takes from A x."""
        edges, order = self.topology.core_edges, self.topology.core_order
        lost = np.empty(len(self.conductance))
        run(_lost_by_rounding, even_blocks(len(lost)), self.conductance, lost)
        potentials = zeros(len(x), x)
        put(x, order, potentials, -np.ones(x.shape[1:]))
        return take(add_net_flow(zeros(len(x), x), edges, lost, x=potentials), order, zeros(len(x), x))

    @cached_property
    def graph(self) -> Graph:
        shift = take(self.shift, self.vertices, np.empty(len(self.vertices))) if len(self.shift) else self.shift
        return weigh(self.topology.pattern, self.conductance, shift, self.precision)

    @cached_property
    def operator(self) -> Operator:
        return Operator(self.graph)

    def forest_voltages(self, currents: Floats) -> Floats:
        """Those that a spanning forest of heavy edges, with every shift, would need. They overstate the graph's."""
        voltages = currents.copy()
        solve_factored(self.forest, voltages)
        return voltages

    @cached_property
    def forest(self) -> Factor:
        graph, search = self.graph, self.topology.search
        forest = heavy_forest(graph, search.components) if len(graph.conductance) else search_forest(search)
        if not len(graph.shift):
            return forest_factor(forest, np.zeros(len(self.vertices)))
        label = search.components.label
        return levelled(forest_factor(forest, graph.shift.copy()), label, sum_by(label, graph.shift))
