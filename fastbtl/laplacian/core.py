"""What elimination leaves of a system, in the forms that the stages and the error estimator need."""

from functools import cached_property

import numpy as np
from numpy.typing import DTypeLike

from fastbtl.compute.arrays import Floats
from fastbtl.compute.grouping import sum_by
from fastbtl.compute.hints import AHEAD, later, prefetch_row
from fastbtl.compute.jit import kernel
from fastbtl.compute.lanes import load, store, zeros
from fastbtl.compute.vectors import put, take
from fastbtl.laplacian import tuning
from fastbtl.laplacian.graph.edges import Edges, add_to_run, end_run, scatter_from_edges, start_run
from fastbtl.laplacian.graph.factor import Factor, levelled, solve_factored
from fastbtl.laplacian.graph.topology import Topology
from fastbtl.laplacian.graph.tree import forest_factor, heavy_forest, search_forest
from fastbtl.laplacian.graph.weighted import Graph, weigh
from fastbtl.laplacian.iteration.operator import Operator


@kernel
def _add_rounded_off(first: int, stop: int, edges: Edges, conductance: Floats, x: Floats, out: Floats) -> None:
    """Add the flows that x drives through what single precision drops from each conductance."""
    run = start_run(out)
    for e in range(np.uint64(first), np.uint64(stop)):
        prefetch_row(x, edges.b[later(e, AHEAD, stop)])
        prefetch_row(out, edges.b[later(e, AHEAD, stop)])
        a, b = edges.a[e], edges.b[e]
        flow = (conductance[e] - np.float32(conductance[e])) * (load(x, a) - load(x, b))
        run = add_to_run(out, edges, run, e, flow)
        store(out, b, load(out, b) - flow)
    end_run(out, run)


class Core:
    """The graph that elimination leaves. It takes a conductance for each of its edges, and the whole graph's shift.

    Row i is the whole graph's vertex `vertices[i]`. Conductances and search directions are stored in `precision`.
    """

    def __init__(
        self, topology: Topology, conductance: Floats, shift: Floats, precision: DTypeLike = np.float64
    ) -> None:
        self.topology = topology
        self.precision = precision
        self.vertices = topology.core_vertices
        self.conductance = conductance
        self.shift = shift

    def in_double_precision(self) -> "Core":
        return self if self.precision == np.float64 else Core(self.topology, self.conductance, self.shift)

    @property
    def is_rounded(self) -> bool:
        """Whether the graph's conductances have lost digits."""
        return len(self.conductance) > 0 and self.precision != np.float64

    def rounded_off(self, x: Floats) -> Floats:
        """Return what rounding the conductances takes from A x."""
        edges = self.topology.core_edges
        order = self.topology.core_order
        # It is so small a part that single precision will do, and then both vectors may stay in the cache.
        potentials = zeros(len(x), x, np.float32)
        image = zeros(len(x), x, np.float32)
        put(x, order, potentials, np.ones(x.shape[1:]))
        scatter_from_edges(_add_rounded_off, image, edges, self.conductance, potentials)
        return take(image, order, out=potentials)  # that array is free again, and a new one would cost page faults

    @cached_property
    def graph(self) -> Graph:
        shift = take(self.shift, self.vertices, np.empty(len(self.vertices))) if len(self.shift) else self.shift
        return weigh(self.topology.pattern, self.conductance, shift, self.precision)

    @cached_property
    def operator(self) -> Operator:
        return Operator(self.graph, self.short_row)

    @property
    def short_row(self) -> int:
        """The mean length up to which rows are copied into slices.

        Slices are a second copy. Beyond the cache they pay only if they are narrow, and then for fewer rows.
        """
        topology = self.topology
        if len(topology.pattern.neighbour) <= tuning.CACHED_ENTRIES:
            return tuning.SHORT_ROW
        if self.precision != np.float32:
            return 0
        has_near_neighbours = topology.search.depth > tuning.DEEP or topology.bundles is not None
        return tuning.SHORT_ROW if has_near_neighbours else tuning.VERY_SHORT_ROW

    def forest_voltages(self, currents: Floats) -> Floats:
        """Return the voltages that the `forest` would need to carry these currents. They overstate the graph's."""
        voltages = currents.copy()
        solve_factored(self.forest, voltages)
        return voltages

    @cached_property
    def forest(self) -> Factor:
        """The factor of a spanning forest of heavy edges, with every shift."""
        graph = self.graph
        search = self.topology.search
        forest = heavy_forest(graph, search.components) if len(graph.conductance) else search_forest(search)
        factor = forest_factor(forest, graph.shift)
        if not len(graph.shift):
            return factor
        label = search.components.label
        return levelled(factor, label, sum_by(label, graph.shift))
