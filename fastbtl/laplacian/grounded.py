"""A Laplacian with some vertices fixed, and the solver of the rest."""

from typing import NamedTuple

from fastbtl.compute.arrays import Floats, Mask
from fastbtl.compute.lanes import zeros
from fastbtl.laplacian import tuning
from fastbtl.laplacian.accuracy import Tolerance
from fastbtl.laplacian.escalation import PreconditionerName
from fastbtl.laplacian.graph.edges import Edges
from fastbtl.laplacian.graph.grounding import Grounding
from fastbtl.laplacian.graph.topology import Topology
from fastbtl.laplacian.solution import Solution
from fastbtl.laplacian.system import System


class GroundedSystem(NamedTuple):
    """B' diag(conductance) B + diag(shift) on the whole graph. `system` is its block for the free vertices."""

    system: System
    grounding: Grounding
    conductance: Floats
    shift: Floats

    @classmethod
    def on(
        cls,
        topology: Topology,
        grounding: Grounding,
        conductance: Floats,
        shift: Floats,
        preconditioner: PreconditionerName = "auto",
        centred: Mask | None = None,
    ) -> "GroundedSystem":
        """Set the solver up. `topology` is that of the grounding's edges."""
        of_free = grounding.inner(conductance), grounding.shift(conductance, shift)
        return cls(System(topology, *of_free, preconditioner, centred=centred), grounding, conductance, shift)

    @property
    def edges(self) -> Edges:
        return self.grounding.whole

    def reweighted(self, conductance: Floats, shift: Floats, reuse_within: float = tuning.STALE) -> "GroundedSystem":
        """Return the same graph with other values, as `System.reweighted` does."""
        of_free = self.grounding.inner(conductance), self.grounding.shift(conductance, shift)
        return GroundedSystem(self.system.reweighted(*of_free, reuse_within), self.grounding, conductance, shift)

    def solve_drops(
        self,
        drop: Floats,
        rhs: Floats | None = None,
        *,
        rtol: float,
        x0: Floats | None = None,
        max_iter: int | None = None,
        tolerance: Tolerance | None = None,
    ) -> Solution:
        """Solve for drops on the whole graph's edges, and any currents, with the fixed vertices at 0."""
        if len(self.grounding.fixed):
            rhs = self.grounding.rhs(zeros(self.edges.n, drop) if rhs is None else rhs, self.conductance, drop)
        drop = self.grounding.inner(drop)
        return self.system.solve(rhs, drop=drop, rtol=rtol, x0=x0, max_iter=max_iter, tolerance=tolerance)
