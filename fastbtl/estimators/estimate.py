"""What every estimator takes and gives."""

from collections.abc import Callable
from typing import NamedTuple

from fastbtl.compute.arrays import Floats
from fastbtl.laplacian.escalation import PreconditionerName
from fastbtl.laplacian.system import System
from fastbtl.model.problem import Problem
from fastbtl.model.spec import Spec


def _unannounced(stage: str) -> None:
    """Do nothing, for a fit that nobody times."""


class Settings(NamedTuple):
    """How to solve. `begin` is told the name of each stage as it starts.

    `start` makes a guess at theta. If that comes from a fit of some of the same games, `new_games` counts the others
    for each item. A likelihood fit leaves in a score only `share_of_tolerance` of the error that `rtol` allows.
    """

    preconditioner: PreconditionerName = "auto"
    rtol: float = 1e-8
    max_iter: int | None = None
    start: Callable[[Problem], Floats] | None = None
    begin: Callable[[str], None] = _unannounced
    new_games: Floats | None = None
    share_of_tolerance: float = 1.0

    def guess(self, problem: Problem) -> Floats | None:
        return None if self.start is None else self.start(problem)


class Estimate(NamedTuple):
    """The solution, and what it took."""

    theta: Floats
    iterations: int
    residual: float
    preconditioner: str
    levels: int
    newton_steps: int = 0

    @classmethod
    def of(cls, theta: Floats, system: System, iterations: int, residual: float, newton_steps: int = 0) -> "Estimate":
        stage = system.escalation.stage
        return cls(theta, iterations, residual, stage.name, len(stage.levels), newton_steps)

    def after(self, earlier: "Estimate") -> "Estimate":
        """Add the effort of an earlier fit."""
        steps = self.newton_steps + earlier.newton_steps
        return self._replace(iterations=self.iterations + earlier.iterations, newton_steps=steps)


class Fitted(NamedTuple):
    """The estimate that solves a problem, and the Spec as it was used."""

    spec: Spec
    problem: Problem
    estimate: Estimate
