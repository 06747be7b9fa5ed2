"""Diagonal scaling: no set-up, and the fastest stage on a well-connected graph."""

from fastbtl.compute.arrays import Floats
from fastbtl.compute.schedules import Pass
from fastbtl.compute.tiles import tiled
from fastbtl.laplacian import tuning
from fastbtl.laplacian.core import Core
from fastbtl.laplacian.graph.factor import solve_factored
from fastbtl.laplacian.iteration.cg import Aim, Outcome
from fastbtl.laplacian.iteration.transfer import scaling_pass
from fastbtl.laplacian.stages.stage import Stage

_SAMPLE = 1_000  # conductances, whose mean is good enough for a guess


class Jacobi(Stage):
    name, patience = "jacobi", tuning.JACOBI_PATIENCE

    def __init__(self, core: Core) -> None:
        super().__init__(core)
        self._scaling = tiled(core.operator.inverse_diagonal(), core.precision)

    def passes(self, r: Floats, z: Floats) -> list[Pass]:
        return [scaling_pass(self.core.operator.bounds, self._scaling, r, z)]

    @property
    def budget(self) -> int:
        return tuning.MOST_ITERATIONS + 10 * len(self.core.vertices)

    def iterate(self, r: Floats, aim: Aim) -> Outcome:
        """Scaling cannot see a weak cut, so its steps say nothing of the error, and the forest must."""
        conductance = self.core.graph.conductance
        typical = float(conductance[:: 1 + len(conductance) // _SAMPLE].mean()) if len(conductance) else 1.0
        outcome = super().iterate(r, aim._replace(resistance=1 / typical))
        if not (aim.measured and outcome.reached):
            return outcome._replace(to_go=None)
        to_go = r[: len(outcome.x)].copy()
        solve_factored(self.core.forest, to_go)
        return outcome._replace(to_go=to_go)
