"""What every preconditioner offers."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import ClassVar

from fastbtl.compute.arrays import Floats
from fastbtl.compute.schedules import Pass
from fastbtl.compute.spares import Spares
from fastbtl.laplacian import tuning
from fastbtl.laplacian.core import Core
from fastbtl.laplacian.graph.weighted import Graph, size_of
from fastbtl.laplacian.iteration.cg import (
    Iterate,
    PreconditionedMatrix,
    StoppingRule,
    conjugate_gradients,
    conjugate_gradients_again,
)
from fastbtl.laplacian.iteration.watching import Run
from fastbtl.laplacian.tuning import Patience


def work_of(graph: Graph) -> int:
    """Return what a product and its passes over vectors cost, in entries."""
    return len(graph.neighbour) + tuning.VERTEX_WORK * len(graph.start) + tuning.VISIT_WORK


class Stage(ABC):
    """One way to precondition a core. Building it is its set-up."""

    name: ClassVar[str]
    patience: ClassVar[Patience | None] = None  # without it, the stage is never left for being slow
    tried_after: ClassVar[float] = math.inf  # solves by an earlier stage, from which this one is worth a trial

    def __init__(self, core: Core) -> None:
        self.core = core
        self._has_iterated = False
        self._runs: Spares[Run] = Spares()

    @abstractmethod
    def passes(self, r: Floats, z: Floats) -> list[Pass]:
        """List the passes that put an approximate solution for the tiled `r` in `z`, with their own scratch space."""

    def linear_passes(self, r: Floats, z: Floats) -> list[Pass]:
        """List such passes for a caller who needs z to be a fixed symmetric matrix times r."""
        return self.passes(r, z)

    def method(self) -> PreconditionedMatrix:
        """Return the matrix and the preconditioner for CG to run on."""
        core = self.core
        rounded_off = core.rounded_off if core.is_rounded else None
        return PreconditionedMatrix(core.operator, self.passes, core.precision, rounded_off)

    def iterate(self, r: Floats, rule: StoppingRule) -> Iterate:
        """Run CG on the core, from the tiled `r`. If it falls short of the rule, `r` is left as the residual.

        A second run shows that more will follow, so its vectors are kept for them. A block's are too large to keep.
        """
        is_repeated = self._has_iterated
        self._has_iterated = True
        if is_repeated and r.ndim == 1 and len(self.core.vertices):
            return conjugate_gradients_again(self.method(), r, rule, self._runs)
        return conjugate_gradients(self.method(), r, rule)

    def next_set_up(self) -> Callable[[Core], "Stage"]:
        """Return a function that sets this stage up for other conductances, and reuses what still holds."""
        return type(self)

    @property
    def is_stale(self) -> bool:
        """Whether a fresh set-up might do better."""
        return False

    @property
    def budget(self) -> int:
        """The number of iterations past which something is wrong."""
        return tuning.MOST_ITERATIONS

    @property
    def step_work(self) -> int:
        """About what one step of CG costs, in entries."""
        return work_of(self.core.graph)

    @property
    def levels(self) -> list[tuple[int, int]]:
        """The numbers of vertices and of edges on each level."""
        return [size_of(self.core.graph)]
