"""Diagonal scaling: no set-up, and the fastest stage on a well-connected graph."""

from numpy.typing import DTypeLike

from fastbtl.compute.arrays import Floats
from fastbtl.laplacian import tuning
from fastbtl.laplacian.cg import Aim, Outcome, Scaling, conjugate_gradients
from fastbtl.laplacian.stages.reduction import ReducedProblem, Reduction
from fastbtl.laplacian.stages.stage import Core, Factored


class Jacobi(Factored):
    name, patience, sees_every_cut = "jacobi", tuning.JACOBI_PATIENCE, False

    def __init__(self, core: Core) -> None:
        super().__init__(core)
        self.factor, independent = Scaling(self.inverse_diagonal), core.topology.independent
        reducible = independent > tuning.LEAST_REDUCED * self.operator.size
        self._reduction = Reduction(self.operator, self.inverse_diagonal, independent) if reducible else None

    @property
    def budget(self) -> int:
        return tuning.MOST_ITERATIONS + 10 * self.operator.size

    def iterate(self, r: Floats, aim: Aim, dtype: DTypeLike) -> Outcome:
        if self._reduction is None:
            return super().iterate(r, aim, dtype)
        problem = ReducedProblem(self._reduction, r)
        outcome = conjugate_gradients(problem, Scaling(self._reduction.inverse_diagonal), problem.rhs, aim)
        return outcome._replace(x=problem.complete(outcome.x), last_step=None)
