"""Unsmoothed aggregation multigrid with K-cycles (Notay and Vassilevski).

The smoother is damped Jacobi. It needs about one iteration in ten more than Gauss-Seidel, and unlike that it runs in
SIMD lanes and on any number of threads.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from numpy.typing import DTypeLike

from fastbtl.compute.arrays import Floats
from fastbtl.compute.schedules import Pass
from fastbtl.compute.tiles import tiled, tiled_zeros
from fastbtl.laplacian import tuning
from fastbtl.laplacian.core import Core
from fastbtl.laplacian.graph.weighted import Graph, inverse_diagonal, size_of, weighted_degrees
from fastbtl.laplacian.iteration.operator import Operator
from fastbtl.laplacian.iteration.steps import Steps
from fastbtl.laplacian.iteration.substitution import factor_pass
from fastbtl.laplacian.iteration.transfer import Transfer, scaling_pass
from fastbtl.laplacian.stages.aggregation import aggregate
from fastbtl.laplacian.stages.contraction import contract
from fastbtl.laplacian.stages.direct import dense_cholesky
from fastbtl.laplacian.stages.stage import Stage, work_of


class _Level(NamedTuple):
    """One level of the cycle. `scaling` is the smoother's. One that is visited `twice` is solved by two steps of CG."""

    operator: Operator
    scaling: Floats
    transfer: Transfer
    twice: bool


def _still_suits(transfer: Transfer, graph: Graph, degree: Floats) -> bool:
    """Tell whether the vertices that were in no aggregate still have the shift that made one needless."""
    left_out = transfer.label == transfer.total
    shift = graph.shift[left_out] if len(graph.shift) else 0.0
    return bool((shift >= tuning.STILL_DOMINANT * degree[left_out]).all())


class Multigrid(Stage):
    """Ever smaller Laplacians, down to one that is factored. An earlier stage's aggregates can be `reused`."""

    name = "amg"
    patience = tuning.MULTIGRID_PATIENCE
    tried_after = tuning.SOLVES_BEFORE_MULTIGRID

    def __init__(self, core: Core, reused: Sequence[Transfer] = ()) -> None:
        super().__init__(core)
        self._levels: list[_Level] = []
        self._is_reused = bool(reused)
        graph = core.graph
        visits = 1
        last_doubled = len(core.vertices)  # the size of the last level that CG runs on
        budget = tuning.BUDGET_DECAY * work_of(graph)
        while len(graph.start) - 1 > tuning.COARSEST:
            operator = Operator(graph, core.short_row) if self._levels else core.operator
            degree = weighted_degrees(graph)
            scaling = tiled(tuning.DAMPING * inverse_diagonal(graph, degree), core.precision)
            if reused and not _still_suits(reused[len(self._levels)], graph, degree):
                reused = ()
            transfer = reused[len(self._levels)] if reused else Transfer(aggregate(graph, degree))
            is_affordable = 2 * visits * work_of(graph) <= budget
            twice = is_affordable and tuning.SHRINKING_TO_DOUBLE * len(degree) <= last_doubled
            if twice:
                visits *= 2
                budget *= tuning.BUDGET_DECAY
                last_doubled = len(degree)
            self._levels.append(_Level(operator, scaling, transfer, twice))
            graph = contract(graph, transfer)
        self._coarsest_size = size_of(graph)
        self._coarsest = dense_cholesky(graph)

    def passes(self, r: Floats, z: Floats) -> list[Pass]:
        return self._cycle(depth=0, fixed_length=0.0, r=r, z=z)

    def linear_passes(self, r: Floats, z: Floats) -> list[Pass]:
        return self._cycle(depth=0, fixed_length=tuning.LINEAR_STEP, r=r, z=z)

    def _cycle(self, depth: int, fixed_length: float, r: Floats, z: Floats) -> list[Pass]:
        """Smooth from 0, correct from the next level, and smooth again."""
        if depth == len(self._levels):
            return [factor_pass(self._coarsest, r, z)]
        operator, scaling, transfer, _ = self._levels[depth]
        x = tiled_zeros(operator.size, r, z.dtype)
        residual = z  # which is free until the last pass
        coarse_r = tiled_zeros(transfer.total, r)
        coarse_x, coarse_passes = self._coarse_solve(depth + 1, fixed_length, coarse_r, z.dtype)
        return [
            scaling_pass(operator.bounds, scaling, r, x),
            operator.residual_pass(x, r, residual),
            transfer.restriction_pass(residual, coarse_r),
            *coarse_passes,
            transfer.prolongation_pass(operator.bounds, scaling, r, coarse_x, x),
            operator.smoothing_pass(scaling, x, r, z),
        ]

    def _coarse_solve(
        self, depth: int, fixed_length: float, r: Floats, precision: DTypeLike
    ) -> tuple[Floats, list[Pass]]:
        """Return a vector, and the passes that solve for it: one cycle, or two steps of CG, which use up `r`."""
        cycle = partial(self._cycle, depth, fixed_length)
        if depth == len(self._levels) or not self._levels[depth].twice:
            x = tiled_zeros(self._levels[depth - 1].transfer.total, r, precision)
            return x, cycle(r, x)
        steps = Steps(self._levels[depth].operator, cycle, r, precision)
        first = steps.passes(restart=True, fixed_length=fixed_length)
        second = steps.passes(fixed_length=fixed_length)
        return steps.vectors.x, first + second

    def next_set_up(self) -> Callable[[Core], Stage]:
        return partial(Multigrid, reused=[level.transfer for level in self._levels])

    @property
    def is_stale(self) -> bool:
        return self._is_reused

    @property
    def step_work(self) -> int:
        """A visit to a level smooths twice, and a step of CG on it takes one more product."""
        work = super().step_work
        visits = 1
        for level in self._levels:
            visits *= 2 if level.twice else 1
            products = 3 if level.twice else 2
            work += visits * products * work_of(level.operator.graph)
        return work

    @property
    def levels(self) -> list[tuple[int, int]]:
        return [*(size_of(level.operator.graph) for level in self._levels), self._coarsest_size]
