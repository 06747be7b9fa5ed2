"""Diagonal scaling: no set-up, and the fastest stage on a well-connected graph."""

from numpy.typing import DTypeLike

from fastbtl.compute.arrays import Floats
from fastbtl.compute.lanes import zeros
from fastbtl.laplacian import tuning
from fastbtl.laplacian.cg import Aim, Outcome, Scaling, conjugate_gradients
from fastbtl.laplacian.graph.factor import Cholesky
from fastbtl.laplacian.stages.reduction import ReducedProblem, Reduction
from fastbtl.laplacian.stages.stage import Core, Factored


class Jacobi(Factored):
    name, patience = "jacobi", tuning.JACOBI_PATIENCE

    def __init__(self, core: Core) -> None:
        super().__init__(core)
        self.factor, independent = Scaling(self.inverse_diagonal), core.topology.independent
        reducible = independent > tuning.LEAST_REDUCED * self.operator.size
        self._reduction = Reduction(self.operator, self.inverse_diagonal, independent) if reducible else None

    @property
    def budget(self) -> int:
        return tuning.MOST_ITERATIONS + 10 * self.operator.size

    def iterate(self, r: Floats, aim: Aim, dtype: DTypeLike) -> Outcome:
        """Scaling cannot see a weak cut, so its steps say nothing of the error, and the forest must."""
        conductance = self.operator.graph.conductance
        aim = aim._replace(
            resistance=1 / float(conductance[:: 1 + len(conductance) // 1000].mean()) if len(conductance) else 1.0
        )
        if self._reduction is None:
            outcome = super().iterate(r, aim, dtype)
        else:
            problem = ReducedProblem(self._reduction, r)
            outcome = conjugate_gradients(problem, Scaling(self._reduction.inverse_diagonal), problem.rhs, aim)
            outcome = outcome._replace(x=problem.complete(outcome.x))
        if not (aim.measured and outcome.reached):
            return outcome._replace(to_go=None)
        Cholesky(self.forest).apply(r, to_go := zeros(len(r), r))
        return outcome._replace(to_go=to_go)
