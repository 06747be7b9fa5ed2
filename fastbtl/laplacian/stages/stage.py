"""What every preconditioner offers."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property
from typing import ClassVar, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from fastbtl.compute.arrays import NO_INDICES, Floats, Ints, inverted
from fastbtl.compute.grouping import sum_by
from fastbtl.laplacian import tuning
from fastbtl.laplacian.cg import Aim, Outcome, Preconditioner, conjugate_gradients
from fastbtl.laplacian.graph.components import Components
from fastbtl.laplacian.graph.factor import Factor, levelled
from fastbtl.laplacian.graph.operator import Operator, size_of, weigh
from fastbtl.laplacian.graph.pattern import Pattern
from fastbtl.laplacian.graph.topology import Topology
from fastbtl.laplacian.graph.tree import Forest, forest_factor, heavy_forest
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

    def __init__(self, core: Core, pattern: Pattern | None = None, vertices: Ints | None = None) -> None:
        self.vertices = core.topology.core_vertices if vertices is None else vertices
        self.operator = core.operator(core.topology.pattern if pattern is None else pattern, self.vertices)
        self._topology = core.topology

    @abstractmethod
    def preconditioner(self, like: Floats, dtype: DTypeLike = np.float64, *, linear: bool = False) -> Preconditioner:
        """For vectors shaped `like` this one. With `linear`, a fixed symmetric matrix."""

    def iterate(self, r: Floats, aim: Aim, dtype: DTypeLike) -> Outcome:
        """Run CG on the core, leaving the residual in `r`. A stage that sees every cut can tell its error by its
        steps.
        """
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
    def levels(self) -> list[tuple[int, int]]:
        """The vertices and the edges of each."""
        return [size_of(self.operator.graph)]

    @cached_property
    def inverse_diagonal(self) -> Floats:
        return self.operator.inverse_diagonal()

    @cached_property
    def forest(self) -> Factor:
        """The factor of a spanning forest of heavy edges, with every shift. Its voltages overstate the graph's."""
        graph, search = self.operator.graph, self._topology.search
        components = Components(self._topology.components.label.take(self.vertices), search.components.count)
        if not len(graph.conductance) and self.vertices is self._topology.core_vertices:
            order, source = search.order[::-1].copy(), search.source[::-1].copy()
            forest = Forest(order, source, 1.0 * (order != source))
        else:
            forest = heavy_forest(
                graph, components.leaders(inverted(self.inverse_diagonal)) if components.count else NO_INDICES
            )
        if not len(graph.shift):
            return forest_factor(forest, np.zeros(self.operator.size))
        return levelled(
            forest_factor(forest, graph.shift.copy()), components.label, sum_by(components.label, graph.shift)
        )


class Factored(Stage):
    """A stage whose preconditioner needs no scratch space."""

    factor: Preconditioner

    def preconditioner(self, like: Floats, dtype: DTypeLike = np.float64, *, linear: bool = False) -> Preconditioner:
        return self.factor
