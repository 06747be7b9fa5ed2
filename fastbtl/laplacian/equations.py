"""One Laplacian system as given, before any preconditioning: its matrix, and a load to drive it."""

from functools import cached_property

import numpy as np

from fastbtl.compute.arrays import EPSILON, NO_VALUES, Floats, Mask, PerColumn, by_row
from fastbtl.compute.lanes import zeros
from fastbtl.compute.vectors import Extent, add_exactly, extent, largest, norm
from fastbtl.laplacian import tuning
from fastbtl.laplacian.graph.edges import add_net_flow, add_throughput, degrees
from fastbtl.laplacian.graph.topology import Topology
from fastbtl.laplacian.levels import Levels


class Matrix:
    """L + diag(shift) on a topology. Conductances are positive, or empty for all 1; the shift is empty for none."""

    def __init__(self, topology: Topology, conductance: Floats, shift: Floats, levels: Levels) -> None:
        self.topology = topology
        self.edges = topology.edges
        self.components = topology.components
        self.conductance = conductance
        self.shift = shift
        self.levels = levels
        unweighted = Extent(1.0, 1.0, len(self.edges.a) ** 0.5)
        sizes = extent(conductance) if len(conductance) else unweighted
        self.heaviest = sizes.greatest_size
        self.conductance_norm = sizes.norm
        # Every set of vertices is tied to the rest, or to the ground, at least this firmly.
        self.weakest_cut = max(sizes.least_size, levels.least_shift, self._weakest_hold_on_bundles())

    def _weakest_hold_on_bundles(self) -> float:
        """Return the weakest tie to the ground. Each vertex of a bundle hangs, by springs, on its root's shift."""
        bundles = self.topology.bundles
        if not bundles or not len(self.shift) or not len(self.conductance):
            return 0.0
        spring_count = len(self.shift) - len(bundles.roots)
        stiffness = self.conductance[len(self.conductance) - spring_count :]  # the springs are the last edges
        return float(stiffness.min(initial=self.shift[bundles.roots].min()))

    @cached_property
    def diagonal(self) -> Floats:
        return degrees(self.edges, self.conductance) + (self.shift if len(self.shift) else 0.0)

    @property
    def is_ill_conditioned(self) -> bool:
        """Whether what plain sums lose of the heavy flows could matter across the weakest cut."""
        return tuning.ROUNDING_MARGIN * EPSILON * self.conductance_norm > tuning.ILL_CONDITIONED * self.weakest_cut

    def balance(self, residual: Floats) -> Floats:
        """Remove from a residual, in place, the net flow that rounding left in each component."""
        return self.levels.balance(residual, self.diagonal if self.is_ill_conditioned else None)


class Load:
    """The right-hand side rhs + B'C drop, for a vector or a block. Keeping `drop` by edge avoids cancellation."""

    def __init__(self, matrix: Matrix, rhs: Floats | None, drop: Floats = NO_VALUES) -> None:
        levels = matrix.levels
        self.matrix = matrix
        self.rhs = rhs
        self.drop = drop
        self.offsets = levels.offsets(rhs) if rhs is not None and levels.centred.any() else []
        self.level: PerColumn = levels.set_by(rhs) if rhs is not None and not levels.centred.all() else 0.0
        self.largest_drop, self.flow_size = self._measure_drops()

    def _measure_drops(self) -> tuple[PerColumn, PerColumn]:
        """Return the largest drop, and the norm of conductance times drop."""
        drop = self.drop
        conductance = self.matrix.conductance
        if not len(drop):
            return 0.0, 0.0
        if drop.ndim == 1:
            sizes = extent(drop, conductance)
            return sizes.greatest_size, sizes.norm
        flows = by_row(conductance, drop) if len(conductance) else drop
        return largest(drop), norm(flows)

    @cached_property
    def _is_idle(self) -> Mask:
        """For each component, and each column, whether nothing drives it."""
        components = self.matrix.components
        if components.count == 1 or self.rhs is None or len(self.drop):
            return np.zeros(1, bool)
        return components.largest(self.rhs) == 0

    def clear_idle(self, x: Floats) -> None:
        """Set x to exactly 0 where nothing drives a component. A preconditioner may leak into it from the others."""
        if self._is_idle.any():
            x[self.matrix.components.spread(self._is_idle)] = 0

    def residual(self, x: Floats | None, *, exact: bool) -> Floats:
        """Return the right-hand side minus the matrix times x. With `exact`, sums are compensated."""
        matrix = self.matrix
        n = matrix.edges.n
        out = zeros(n, self.drop if self.rhs is None else self.rhs)
        lost = zeros(n, out) if exact else None
        terms = [] if self.rhs is None else [self.rhs, *map(matrix.components.spread, self.offsets)]
        if x is not None and len(matrix.shift):
            leaking = by_row(matrix.shift, x)
            terms.append(np.negative(leaking, out=leaking))
        for term in terms:
            if lost is None:
                out += term
            else:
                add_exactly(out, lost, np.array(np.broadcast_to(term, out.shape), order="C"))
        if x is not None or len(self.drop) or exact:
            add_net_flow(out, matrix.edges, matrix.conductance, self.drop, x, lost=lost)
        return out

    def throughput(self, x: Floats) -> Floats:
        """Return a bound on the sizes of the terms that `residual` adds up at each vertex."""
        matrix = self.matrix
        columns = x.size // len(x)
        total = np.zeros(x.shape) if self.rhs is None else np.abs(self.rhs)
        drops = self.drop.reshape(-1, columns)
        potentials = x.reshape(-1, columns)
        add_throughput(total.reshape(-1, columns), matrix.edges, matrix.conductance, drops, potentials)
        return total + by_row(matrix.shift, np.abs(x)) if len(matrix.shift) else total

    def rounding_floor(self, x: Floats) -> PerColumn:
        """Return the norm of the residual that rounding x alone can leave."""
        return 2 * EPSILON * (2 * norm(by_row(self.matrix.diagonal, x)) + norm(self.throughput(x)))
