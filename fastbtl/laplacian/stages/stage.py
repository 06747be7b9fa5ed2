"""What every preconditioner offers."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property
from typing import ClassVar, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from fastbtl.compute.arrays import Floats, Ints
from fastbtl.laplacian import tuning
from fastbtl.laplacian.cg import Aim, Outcome, Preconditioner, conjugate_gradients
from fastbtl.laplacian.graph.components import Components
from fastbtl.laplacian.graph.operator import Graph, Operator, weigh
from fastbtl.laplacian.graph.pattern import Pattern
from fastbtl.laplacian.graph.topology import Topology
from fastbtl.laplacian.tuning import Patience


class Core(NamedTuple):
    """What elimination leaves: a conductance for each of the core's edges, and a shift for every vertex."""

    topology: Topology
    conductance: Floats
    shift: Floats

    def operator(self, pattern: Pattern, vertices: Ints) -> Operator:
        return Operator(weigh(pattern, self.conductance, self.shift.take(vertices) if len(self.shift) else self.shift))


class Stage(ABC):
    """The core's matrix, in the order that suits a preconditioner. Row i is the whole graph's vertex `vertices[i]`.

    Building one is its set-up.
    """

    name: ClassVar[str]
    patience: ClassVar[Patience | None] = None  # without it, the stage is never left for being slow
    sees_every_cut: ClassVar[bool] = True  # so that its steps measure the error

    def __init__(self, core: Core, pattern: Pattern | None = None, vertices: Ints | None = None) -> None:
        self.vertices = core.topology.core_vertices if vertices is None else vertices
        self.operator = core.operator(core.topology.pattern if pattern is None else pattern, self.vertices)
        self._topology = core.topology

    @abstractmethod
    def preconditioner(self, like: Floats, dtype: DTypeLike = np.float64, *, linear: bool = False) -> Preconditioner:
        """For vectors shaped `like` this one. With `linear`, a fixed symmetric matrix."""

    def iterate(self, r: Floats, aim: Aim, dtype: DTypeLike) -> Outcome:
        """Run CG on the core, leaving the residual in `r`."""
        return conjugate_gradients(self.operator, self.preconditioner(r, dtype), r, aim, dtype)

    def successor(self) -> Callable[[Core], "Stage"]:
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
    def levels(self) -> list[Graph]:
        return [self.operator.graph]

    @cached_property
    def inverse_diagonal(self) -> Floats:
        return self.operator.inverse_diagonal()

    @cached_property
    def components(self) -> Components:
        """Of the core, row by row."""
        label = self._topology.components.label
        if self._topology.search.components.count == 1:
            return Components(label[: len(self.vertices)] * 0, 1)
        return Components(label.take(self.vertices), self._topology.search.components.count)


class Factored(Stage):
    """A stage whose preconditioner needs no scratch space."""

    factor: Preconditioner

    def preconditioner(self, like: Floats, dtype: DTypeLike = np.float64, *, linear: bool = False) -> Preconditioner:
        return self.factor
