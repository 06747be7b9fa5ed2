"""Which stage to use: the cheapest that suits the graph's shape, and then the next whenever one stalls."""

import math
from collections.abc import Callable
from functools import partial
from typing import Literal, NamedTuple

import numpy as np

from fastbtl.compute.arrays import Floats, Ints, read_only
from fastbtl.compute.jit import plain_kernel
from fastbtl.compute.threads import even_blocks, run
from fastbtl.compute.vectors import half_range
from fastbtl.laplacian import tuning
from fastbtl.laplacian.core import Core
from fastbtl.laplacian.equations import Matrix
from fastbtl.laplacian.graph.topology import Topology
from fastbtl.laplacian.iteration.cg import Iterate, StoppingRule
from fastbtl.laplacian.stages.chains import Chains
from fastbtl.laplacian.stages.clusters import Clusters
from fastbtl.laplacian.stages.direct import Direct
from fastbtl.laplacian.stages.jacobi import Jacobi
from fastbtl.laplacian.stages.multigrid import Multigrid
from fastbtl.laplacian.stages.randomized import Randomized
from fastbtl.laplacian.stages.stage import Stage
from fastbtl.laplacian.trials import is_faster

PreconditionerName = Literal["auto", "amg", "jacobi", "direct"]

_BITS_PER_DOUBLING = 2**52  # what doubling a double adds to it, read as an integer


def stages_for(choice: PreconditionerName, matrix: Matrix) -> list[type[Stage]]:
    """List the stages to try, in order."""
    robust: list[type[Stage]] = [Multigrid, Randomized]
    if choice != "auto":
        forced: dict[str, list[type[Stage]]] = {"amg": robust, "jacobi": [Jacobi], "direct": [Direct]}
        return forced[choice]
    topology = matrix.topology
    if len(topology.core_vertices) <= tuning.DENSE_SIZE:
        return [Direct]
    if topology.bundles:
        return [Chains, *robust]
    if matrix.is_ill_conditioned or topology.search.depth > tuning.DEEP:
        return robust
    spread = matrix.heaviest / matrix.weakest_cut
    if _has_outlying_communities(topology) or (topology.has_hubs and spread >= tuning.UNEVEN):
        return [Clusters, *robust]
    if topology.has_hubs or spread >= tuning.EVEN:
        return [Jacobi, Clusters, *robust]
    # Where degrees and conductances are all alike, there is no fringe, and what is slow is smooth.
    return [Jacobi, *robust]


def _has_outlying_communities(topology: Topology) -> bool:
    """Tell whether the graph is much deeper than a random one, where each step multiplies the vertices reached."""
    random_depth = math.log(len(topology.core_vertices)) / math.log(max(topology.mean_degree, 2))
    is_sparse = topology.mean_degree < tuning.DENSE_DEGREE
    deep_enough = tuning.SPARSE_FRINGE if topology.has_hubs and is_sparse else tuning.COMMUNITIES
    return topology.search.depth > deep_enough * random_depth


@plain_kernel
def _range_of_differences(first: int, stop: int, before: Ints, after: Ints) -> tuple[int, int]:
    least = greatest = after[first] - before[first]
    for e in range(np.uint64(first), np.uint64(stop)):
        least = min(least, after[e] - before[e])
        greatest = max(greatest, after[e] - before[e])
    return least, greatest


def changed_unevenly(before: Floats, after: Floats, factor: float) -> bool:
    """Tell whether some conductance has moved against another by more than about this factor."""
    edges = max(len(before), len(after))
    if not edges:
        return False
    # Read as an integer, a positive double is its own logarithm to within 6%, and integers are compared in SIMD lanes.
    logarithms = [read_only(each if len(each) else np.ones(edges)).view(np.int64) for each in (before, after)]
    ranges = run(_range_of_differences, even_blocks(edges), *logarithms)
    least, greatest = zip(*ranges, strict=True)
    return int(max(greatest)) - int(min(least)) > math.log2(factor) * _BITS_PER_DOUBLING


def _rule_after(earlier_x: Floats | None, rule: StoppingRule) -> StoppingRule:
    """Take the relative error against the earlier stages' x, since a later one finds only what they left undone."""
    if earlier_x is None:
        return rule
    return rule._replace(error=np.fmax(rule.error, rule.share * half_range(earlier_x)))


class Progress(NamedTuple):
    """What one system has learned, for the next on the same graph."""

    kind: type[Stage]
    set_up: Callable[[Core], Stage]
    solves: int = 0


class Escalation:
    """The stage in use for one core, built when first needed. Several threads may ask at once."""

    def __init__(self, core: Core, stages: list[type[Stage]], earlier: Progress | None = None) -> None:
        self._core = core
        self.stages = stages
        self._next = earlier if earlier and earlier.kind in stages else Progress(kind=stages[0], set_up=stages[0])
        self._solves = earlier.solves if earlier else 0
        self.built: Stage | None = None

    @property
    def stage(self) -> Stage:
        """The stage in use, which is set up now if it has not been."""
        stage = self.built
        if stage is None:
            kind, set_up, _ = self._next
            # The last stage has no other to take over if single precision should fail it.
            core = self._core.in_double_precision() if kind is self.stages[-1] else self._core
            stage = set_up(core)
            self.built = stage
        return stage

    def iterate(self, new_residual: Callable[[], Floats], rule: StoppingRule) -> Iterate:
        """Run CG on the core, and hand what is left of the residual on whenever a stage stalls.

        `new_residual` makes the tiled residual. It is called again if the first stage fills that with NaN.
        """
        r = new_residual()
        iterations = 0
        earlier_x = None  # what the stages given up have found
        while True:
            stage = self.stage  # read once, since another thread may move on meanwhile
            following = self.after(stage)
            budget = stage.budget if rule.budget is None else rule.budget - iterations
            patience = stage.patience if following else None
            stage_rule = _rule_after(earlier_x, rule._replace(budget=budget, patience=patience))
            found = stage.iterate(r, stage_rule)
            iterations += found.iterations
            x = found.x if earlier_x is None else found.x + earlier_x
            if found.reached or iterations == rule.budget or following is None:
                return found._replace(x=x, iterations=iterations)
            if np.isfinite(x).all() and np.isfinite(r).all():
                earlier_x = x
                new_residual = partial(np.copy, r.copy())  # to come back to, if the next stage blows up
            else:
                r = new_residual()
            del stage  # its memory is free for the next
            self.move_to(following)

    def tune_for(self, solves: int, trial_residual: Callable[[], Floats]) -> None:
        """Count so many more solves. A later stage that they make worth a trial gets one, and stays if it is faster."""
        before = self._solves
        self._solves = before + solves
        for kind in self.stages[self.stages.index(self._next.kind) + 1 :]:
            if before < kind.tried_after <= before + solves:
                challenger = kind(self._core)
                if is_faster(challenger, self.stage, trial_residual):
                    self.move_to(kind)
                    self.built = challenger

    def progress(self, *, reuse: bool = True) -> Progress:
        """Return what the next system on this graph can start from.

        To `reuse` a stage that no solve has needed yet, it is set up now: many systems may follow this one.
        """
        if reuse:
            stage = self.stage
            return Progress(type(stage), stage.next_set_up(), self._solves)
        kind = self._next.kind
        return Progress(kind, kind, self._solves)

    def after(self, stage: Stage) -> type[Stage] | None:
        """Return the kind of stage to try after this one, if any. A stale set-up is renewed before it is given up."""
        position = self.stages.index(type(stage))
        if not stage.is_stale:
            position += 1
        return self.stages[position] if position < len(self.stages) else None

    def move_to(self, kind: type[Stage]) -> None:
        """Give up the stage in use. One of this kind is set up when it is first needed."""
        self._next = Progress(kind, kind)
        self.built = None
