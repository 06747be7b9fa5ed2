"""Diagonal scaling: no set-up, and the fastest stage on a well-connected graph."""

from fastbtl.compute.arrays import Floats
from fastbtl.compute.schedules import Pass
from fastbtl.compute.threads import start_early
from fastbtl.compute.tiles import tiled
from fastbtl.laplacian import tuning
from fastbtl.laplacian.core import Core
from fastbtl.laplacian.graph.weighted import inverse_diagonal, weighted_degrees
from fastbtl.laplacian.iteration.cg import Iterate, PreconditionedMatrix, StoppingRule
from fastbtl.laplacian.iteration.transfer import scaling_pass
from fastbtl.laplacian.stages.stage import Stage

_ITERATIONS_PER_VERTEX = 10  # CG would need only one, but for rounding


class Jacobi(Stage):
    """Divides the residual by the diagonal."""

    name = "jacobi"
    patience = tuning.JACOBI_PATIENCE

    def __init__(self, core: Core) -> None:
        super().__init__(core)
        self._scaling = tiled(inverse_diagonal(core.graph, weighted_degrees(core.graph)), core.precision)

    def passes(self, r: Floats, z: Floats) -> list[Pass]:
        return [scaling_pass(self.core.operator.bounds, self._scaling, r, z)]

    @property
    def budget(self) -> int:
        return tuning.MOST_ITERATIONS + _ITERATIONS_PER_VERTEX * len(self.core.vertices)

    def iterate(self, r: Floats, rule: StoppingRule) -> Iterate:
        if rule.measured and len(self.core.topology.core_edges.a) > tuning.EARLY_FOREST:
            start_early(lambda: self.core.forest)  # one thread's work, during which the others can iterate
        return super().iterate(r, rule)

    def method(self) -> PreconditionedMatrix:
        """Scaling cannot see a weak cut, so the forest must tell the error."""
        return super().method()._replace(overstate=self.core.forest_voltages)
