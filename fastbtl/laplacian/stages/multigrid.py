"""Unsmoothed aggregation multigrid with K-cycles (Notay and Vassilevski)."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from fastbtl.compute.arrays import Floats, Ints
from fastbtl.compute.jit import kernel, summing_kernel
from fastbtl.compute.lanes import load, ratio, store, zero, zeros
from fastbtl.compute.threads import run, run_each
from fastbtl.compute.vectors import row_blocks
from fastbtl.laplacian import tuning
from fastbtl.laplacian.cg import Preconditioner
from fastbtl.laplacian.graph.operator import Graph, Operator, size_of
from fastbtl.laplacian.graph.pattern import Pattern, renumber
from fastbtl.laplacian.graph.topology import Topology
from fastbtl.laplacian.stages.aggregation import Aggregates, aggregate, contract
from fastbtl.laplacian.stages.direct import dense_cholesky
from fastbtl.laplacian.stages.smoothing import (
    Smoother,
    Split,
    build_smoother,
    restrict_residual,
    split_rows,
    sweep_backward,
    sweep_forward,
)
from fastbtl.laplacian.stages.stage import Core, Stage


class _Level(NamedTuple):
    operator: Operator
    smoother: Smoother
    aggregates: Aggregates
    twice: bool


class Hierarchy:
    """Ever smaller Laplacians, down to one that is factored. Earlier aggregates can be reused."""

    def __init__(self, graph: Graph, split: Split, reused: Sequence[Aggregates] = ()) -> None:
        self.levels: list[_Level] = []
        visits, budget = 1, tuning.BUDGET_DECAY * _work(graph)
        while len(graph.start) - 1 > tuning.COARSEST:
            aggregates = reused[len(self.levels)] if reused else aggregate(graph)
            twice = 2 * visits * _work(graph) <= budget
            if twice:
                visits, budget = 2 * visits, budget * tuning.BUDGET_DECAY
            self.levels.append(_Level(Operator(graph), build_smoother(graph, split), aggregates, twice))
            graph = contract(graph, aggregates)
            split = split_rows(graph.start, graph.neighbour, graph.conductance)
        self.bottom, self.coarsest = size_of(graph), dense_cholesky(graph)


def _work(graph: Graph) -> int:
    return len(graph.neighbour) + 4 * len(graph.start) + tuning.CALL_WORK


@kernel
def _prolong(first: int, stop: int, label: Ints, coarse: Floats, x: Floats) -> None:
    for i in range(np.uint64(first), np.uint64(stop)):
        store(x, i, load(x, i) + load(coarse, label[i]))


@kernel
def _collect(part: Floats, first: int, stop: int, out: Floats) -> None:
    for i in range(first, stop):
        store(out, i, load(out, i) + load(part, i))
        store(part, i, zero(part))


@summing_kernel
def _first_step(z: Floats, image: Floats, rhs: Floats, remainder: Floats, memo: Floats, fixed: float) -> None:
    """remainder = rhs - step A z for the best step along z, or a `fixed` one. Keeps the step and z'Az in `memo`."""
    energy, gain = zero(z), zero(z)
    for i in range(len(image)):
        energy += load(z, i) * load(image, i)
        gain += load(z, i) * load(rhs, i)
    step = zero(z) + fixed if fixed else ratio(gain, energy)
    for i in range(len(image)):
        store(remainder, i, load(rhs, i) - step * load(image, i))
    store(memo, 0, step)
    store(memo, 1, energy)


@summing_kernel
def _second_step(z: Floats, image: Floats, second: Floats, remainder: Floats, memo: Floats, fixed: float) -> None:
    """Replace z by the best combination of z and `second`, whose energy is in row 2 of `memo`."""
    overlap, gain = zero(z), zero(z)
    for i in range(len(image)):
        overlap += load(second, i) * load(image, i)
        gain += load(second, i) * load(remainder, i)
    along = ratio(overlap, load(memo, 1))
    # The margin stops rounding from inflating the step when the two directions are parallel.
    weight = zero(z) + fixed if fixed else ratio(gain, (1 + 1e-6) * load(memo, 2) - along * overlap)
    step = load(memo, 0) if fixed else load(memo, 0) - along * weight
    for i in range(len(image)):
        store(z, i, step * load(z, i) + weight * load(second, i))


class _Scratch:
    """One level's vectors. The coarse ones have a spare row for the vertices that are in no aggregate."""

    def __init__(self, level: _Level, like: Floats, dtype: DTypeLike) -> None:
        n, (label, count) = level.operator.size, level.aggregates
        self.x = zeros(n, like, dtype)
        self.image, self.remainder = zeros(n * level.twice, like), zeros(n * level.twice, like)
        self.second = zeros(n * level.twice, like, dtype)
        self.memo = zeros(3, like)
        self.coarse_rhs, self.coarse_x = zeros(count + 1, like), zeros(count + 1, like, dtype)
        self.blocks = row_blocks(self.x)
        # Each block but the first restricts into its own vector, of which it touches only a span.
        blocks = level.operator.blocks
        self.parts = [(zeros(count + 1, like), *_span(label[first:stop], count)) for first, stop in blocks[1:]]
        outputs = [self.coarse_rhs, *(part for part, _, _ in self.parts)]
        shared = (level.smoother, label, self.x)
        self.restrictions = [(*block, *shared, out) for block, out in zip(blocks, outputs, strict=True)]


def _span(label: Ints, count: int) -> tuple[int, int]:
    return int(label.min(initial=count)), int(label.max(initial=0, where=label < count)) + 1


class Cycle:
    """A preconditioner with its own scratch vectors. With `linear` it is a fixed symmetric matrix."""

    def __init__(self, hierarchy: Hierarchy, like: Floats, dtype: DTypeLike, *, linear: bool = False) -> None:
        self._hierarchy = hierarchy
        self._scratch = [_Scratch(level, like, dtype) for level in hierarchy.levels]
        self._fixed = tuning.LINEAR_STEP if linear else 0.0

    def apply(self, residual: Floats, out: Floats) -> None:
        self._solve(0, residual, out)

    def _solve(self, depth: int, rhs: Floats, out: Floats) -> None:
        """One cycle, or two steps of CG preconditioned by it."""
        if depth == len(self._scratch):
            self._hierarchy.coarsest.apply(rhs, out)
            return
        level, work = self._hierarchy.levels[depth], self._scratch[depth]
        self._cycle(depth, rhs, out)
        if level.twice:
            level.operator.multiply(out, work.image)
            _first_step(out, work.image, rhs, work.remainder, work.memo, self._fixed)
            self._cycle(depth, work.remainder, work.second)
            work.memo[2] = level.operator.multiply(work.second, rhs)  # rhs is spent, and serves as scratch
            _second_step(out, work.image, work.second, work.remainder, work.memo, self._fixed)

    def _cycle(self, depth: int, rhs: Floats, out: Floats) -> None:
        level, work = self._hierarchy.levels[depth], self._scratch[depth]
        smoother = (level.operator.blocks, level.smoother, rhs, work.x)
        run(sweep_forward, *smoother)
        work.coarse_rhs.fill(0)
        run_each(restrict_residual, work.restrictions)
        for part in work.parts:
            _collect(*part, work.coarse_rhs)
        self._solve(depth + 1, work.coarse_rhs[:-1], work.coarse_x[:-1])
        run(_prolong, work.blocks, level.aggregates.label, work.coarse_x, work.x)
        run(sweep_backward, *smoother, out)


def _local_order(topology: Topology) -> tuple[Pattern, Split, Ints]:
    """The core in breadth-first order, for the cache's sake, with its rows split and its vertices' numbers."""
    pattern = renumber(topology.pattern, topology.search.order)
    return pattern, split_rows(*pattern), topology.core_vertices[topology.search.order]


class Multigrid(Stage):
    name, patience = "amg", tuning.MULTIGRID_PATIENCE

    def __init__(self, core: Core, reused: Sequence[Aggregates] = ()) -> None:
        pattern, split, vertices = core.topology.memo(_local_order)
        super().__init__(core, pattern, vertices)
        self._hierarchy, self._reused = Hierarchy(self.operator.graph, split, reused), bool(reused)

    def preconditioner(self, like: Floats, dtype: DTypeLike = np.float64, *, linear: bool = False) -> Preconditioner:
        return Cycle(self._hierarchy, like, dtype, linear=linear)

    def successor(self) -> Callable[[Core], Stage]:
        return partial(Multigrid, reused=[level.aggregates for level in self._hierarchy.levels])

    @property
    def is_stale(self) -> bool:
        return self._reused

    @property
    def levels(self) -> list[tuple[int, int]]:
        return [*(size_of(level.operator.graph) for level in self._hierarchy.levels), self._hierarchy.bottom]
