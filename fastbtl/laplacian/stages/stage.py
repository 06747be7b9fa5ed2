"""What every preconditioner offers."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import ClassVar

from fastbtl.compute.arrays import Floats
from fastbtl.compute.schedules import Pass
from fastbtl.laplacian import tuning
from fastbtl.laplacian.core import Core
from fastbtl.laplacian.graph.weighted import size_of
from fastbtl.laplacian.iteration.cg import Aim, Method, Outcome, conjugate_gradients
from fastbtl.laplacian.tuning import Patience


class Stage(ABC):
    """One way to precondition a core. Building it is its set-up."""

    name: ClassVar[str]
    patience: ClassVar[Patience | None] = None  # without it, the stage is never left for being slow

    def __init__(self, core: Core) -> None:
        self.core = core

    @abstractmethod
    def passes(self, r: Floats, z: Floats) -> list[Pass]:
        """The passes that put an approximate solution for the tiled `r` in `z`, with scratch space of their own."""

    def linear_passes(self, r: Floats, z: Floats) -> list[Pass]:
        """Likewise, where z must be a fixed symmetric matrix times r."""
        return self.passes(r, z)

    def method(self) -> Method:
        core = self.core
        return Method(core.operator, self.passes, core.precision, core.rounded_off if core.is_rounded else None)

    def iterate(self, r: Floats, aim: Aim) -> Outcome:
        """Run CG on the core, from the tiled `r`. If it falls short of the aim, `r` is left as the residual."""
        return conjugate_gradients(self.method(), r, aim)

    def next_set_up(self) -> Callable[[Core], "Stage"]:
        """How to set this stage up for other conductances, reusing what still holds."""
        return type(self)

    @property
    def is_stale(self) -> bool:
        """Whether a fresh set-up might do better."""
        return False

    @property
    def budget(self) -> int:
        """Iterations, past which something is wrong."""
        return tuning.MOST_ITERATIONS

    @property
    def levels(self) -> list[tuple[int, int]]:
        """The vertices and the edges of each."""
        return [size_of(self.core.graph)]
