"""Which stage to use: the cheapest that suits the graph's shape, and then the next whenever one stalls."""

from collections.abc import Callable
from typing import Literal, NamedTuple

from fastbtl.laplacian import tuning
from fastbtl.laplacian.equations import Matrix
from fastbtl.laplacian.stages.chains import Chains
from fastbtl.laplacian.stages.clusters import Clusters
from fastbtl.laplacian.stages.direct import Direct
from fastbtl.laplacian.stages.jacobi import Jacobi
from fastbtl.laplacian.stages.multigrid import Multigrid
from fastbtl.laplacian.stages.randomized import Randomized
from fastbtl.laplacian.stages.stage import Core, Stage

Choice = Literal["auto", "amg", "jacobi", "direct"]


def plan(choice: Choice, matrix: Matrix) -> list[type[Stage]]:
    """The stages to try, in order."""
    robust: list[type[Stage]] = [Multigrid, Randomized]
    if choice != "auto":
        forced: dict[str, list[type[Stage]]] = {"amg": robust, "jacobi": [Jacobi], "direct": [Direct]}
        return forced[choice]
    if len(matrix.topology.core_vertices) <= tuning.DENSE_SIZE:
        return [Direct]
    if matrix.topology.bundles:
        return [Chains, *robust]
    if matrix.is_delicate or matrix.topology.search.depth > tuning.DEEP:
        return robust
    # Where degrees and conductances are all alike, there is no fringe, and what is slow is smooth.
    is_even = matrix.topology.hubs < tuning.EVEN and matrix.heaviest < tuning.EVEN * matrix.weakest_cut
    return [Jacobi, *robust] if is_even else [Jacobi, Clusters, *robust]


class Progress(NamedTuple):
    """What one system has learned, for the next on the same graph."""

    kind: type[Stage]
    set_up: Callable[[Core], Stage]


class Escalation:
    """The stage in use for one core, built when first needed. Several threads may ask at once."""

    def __init__(self, core: Core, stages: list[type[Stage]], earlier: Progress | None = None) -> None:
        self._core, self.stages = core, stages
        self._next = earlier if earlier and earlier.kind in stages else Progress(stages[0], stages[0])
        self.built: Stage | None = None

    @property
    def stage(self) -> Stage:
        if (stage := self.built) is None:
            self.built = stage = self._next.set_up(self._core)
        return stage

    def progress(self, *, reuse: bool = True) -> Progress:
        stage, kind = self.built, self._next.kind
        return Progress(type(stage), stage.successor()) if stage and reuse else Progress(kind, kind)

    def after(self, stage: Stage) -> type[Stage] | None:
        """A stale set-up is renewed before its stage is given up."""
        position = self.stages.index(type(stage)) + (not stage.is_stale)
        return self.stages[position] if position < len(self.stages) else None

    def move_to(self, kind: type[Stage]) -> None:
        self._next, self.built = Progress(kind, kind), None
