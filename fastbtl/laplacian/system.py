"""(L + diag(shift)) x = b on one graph: eliminate, iterate on the core, and refine until x is accurate everywhere."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
from numpy.typing import DTypeLike

from fastbtl.compute.arrays import NO_VALUES, Floats, Mask, PerColumn, by_row, inverted
from fastbtl.compute.lanes import column_groups, pack, zeros
from fastbtl.compute.schedules import Schedule
from fastbtl.compute.spares import Spares
from fastbtl.compute.tiles import tiled, tiled_zeros
from fastbtl.compute.vectors import norm, put, take
from fastbtl.laplacian import tuning
from fastbtl.laplacian.accuracy import ErrorEstimator, Tolerance, error_share, relative_tolerance
from fastbtl.laplacian.core import Core
from fastbtl.laplacian.equations import Load, Matrix
from fastbtl.laplacian.escalation import Escalation, PreconditionerName, Progress, changed_unevenly, stages_for
from fastbtl.laplacian.graph.elimination import eliminate
from fastbtl.laplacian.graph.factor import push_forward, substitute_back
from fastbtl.laplacian.graph.topology import Topology
from fastbtl.laplacian.iteration.cg import Iterate, StoppingRule
from fastbtl.laplacian.levels import Levels
from fastbtl.laplacian.refinement import Refinement
from fastbtl.laplacian.solution import Solution, by_blocks


class System(Matrix):
    """A matrix with the means to solve it. `centred` flags components to treat as `Levels` describes."""

    def __init__(
        self,
        topology: Topology,
        conductance: Floats = NO_VALUES,
        shift: Floats = NO_VALUES,
        preconditioner: PreconditionerName = "auto",
        *,
        centred: Mask | None = None,
        earlier: Progress | None = None,
        set_up_for: Floats | None = None,
        levels: Levels | None = None,
    ) -> None:
        super().__init__(topology, conductance, shift, levels or Levels(topology.components, shift, centred))
        self.preconditioner = preconditioner
        self._centred = centred
        self._set_up_for = conductance if set_up_for is None else set_up_for
        shift = self._visible_shift()
        self._eliminated = None
        if topology.elimination:
            self._eliminated, conductance, shift = eliminate(topology.elimination, conductance, shift)
        core = Core(topology, conductance, shift, self._precision())
        self.escalation = Escalation(core, stages_for(preconditioner, self), earlier)

    def _visible_shift(self) -> Floats:
        """Return the shift, with 0 in any component where it is far below the edges.

        Such a shift sets only the level, and would turn rounding errors into huge constants.
        """
        if not len(self.shift):
            return self.shift
        negligible = self.levels.total_shift * self.components.sizes < tuning.NEGLIGIBLE_SHIFT * self.weakest_cut
        return np.where(self.components.spread(negligible), 0.0, self.shift) if negligible.any() else self.shift

    @cached_property
    def stiffness(self) -> float:
        """A rough condition number: the smoothest error's energy falls as the square of the depth."""
        return self.heaviest / self.weakest_cut * max(self.topology.search.depth, 1) ** 2

    def _precision(self) -> DTypeLike:
        """Choose the precision of the conductances and the search directions in the iteration."""
        if self.is_ill_conditioned or self.stiffness >= tuning.SINGLE_STIFFNESS:
            return np.float64
        is_in_range = 1 / tuning.SINGLE_RANGE < self.heaviest < tuning.SINGLE_RANGE
        if len(self.shift):
            mean_shift = self.levels.total_shift.sum() / len(self.shift)
            is_in_range &= 10 * self.heaviest / tuning.SINGLE_RANGE < mean_shift
            is_in_range &= self.shift.max() < tuning.SINGLE_RANGE
        return np.float32 if is_in_range else np.float64

    def reweighted(self, conductance: Floats, shift: Floats, reuse_within: float | None = tuning.STALE) -> "System":
        """Make the system of the same graph with other values, starting from the stage that this one has reached.

        Its clusters or aggregates are kept while no conductance has moved against another by more than the factor
        `reuse_within`; with None, never.
        """
        topology = self.topology.for_conductances() if len(conductance) else self.topology
        reuse = reuse_within is not None and not changed_unevenly(self._set_up_for, conductance, reuse_within)
        earlier = self.escalation.progress(reuse=reuse)
        return System(
            topology,
            conductance,
            shift,
            self.preconditioner,
            centred=self._centred,
            earlier=earlier,
            set_up_for=self._set_up_for if reuse else None,
            levels=self.levels if shift is self.shift else None,
        )

    def _to_core(self, residual: Floats) -> Floats:
        """Balance a residual and hand the eliminated vertices' part of it to the core, in place."""
        self.balance(residual)
        if self._eliminated is not None:
            push_forward(self._eliminated, residual)
        return residual

    def _from_core(self, x: Floats, level: PerColumn = 0.0) -> Floats:
        """Extend a solution on the core to the eliminated vertices and set its level, in place."""
        if self._eliminated is not None:
            substitute_back(self._eliminated, x)
        return self.levels.level(x, level)

    def correction(self, residual: Floats, rule: StoppingRule, level: PerColumn = 0.0) -> Iterate:
        """Solve, unchecked, for a `residual`, which is overwritten. `Levels` says what its `level` is."""
        size = norm(residual)
        size = size + (size == 0)  # a column of zeros is divided by 1
        x = self._to_core(residual)
        vertices = self.topology.core_vertices

        def unit_residual() -> Floats:
            r = tiled_zeros(len(vertices), x)
            take(x, vertices, r[: len(vertices)], 1 / size)
            return r

        target = np.maximum(rule.target / size, tuning.DEEPEST_CUT)
        found = self.escalation.iterate(unit_residual, rule._replace(target=target, error=rule.error / size))
        put(found.x, vertices, x, size)
        to_go = None
        if found.to_go is not None and rule.measured:
            to_go = zeros(len(x), x)
            put(found.to_go, vertices, to_go, size)
        return found._replace(x=self._from_core(x, level), to_go=to_go)

    @np.errstate(all="ignore")  # a stage may break down, and the error estimate then shows it
    def solve(
        self,
        rhs: Floats | None = None,
        *,
        drop: Floats = NO_VALUES,
        rtol: float = 1e-8,
        x0: Floats | None = None,
        max_iter: int | None = None,
        tolerance: Tolerance | None = None,
    ) -> Solution:
        """Solve for rhs + B'C drop, a vector or one block, to a residual of `rtol` and an error within `tolerance`."""
        load = Load(self, rhs, drop)
        estimator = ErrorEstimator(load, tolerance or relative_tolerance(load, rtol), self._eliminated, self.escalation)
        # CG can aim at a relative error only from zero, and under the default tolerance. Infinity asks for nothing.
        relative_error = error_share(rtol) if x0 is None and tolerance is None else np.inf
        return Refinement(self, estimator, rtol, max_iter).solve(x0, relative_error)

    def solve_columns(
        self,
        rhs: Floats,
        *,
        x0: Floats | None = None,
        rtol: float = 1e-8,
        max_iter: int | None = None,
        tolerance: Tolerance | None = None,
    ) -> Solution:
        """Solve for every column of an (n, k) array, a block at a time."""

        def solve(group: slice) -> Solution:
            guess = None if x0 is None else pack(x0[:, group])
            return self.solve(pack(rhs[:, group]), x0=guess, rtol=rtol, max_iter=max_iter, tolerance=tolerance)

        return by_blocks(solve, *rhs.shape)

    @np.errstate(all="ignore")  # a stage may break down, and then it has lost its trial
    def tune_for(self, columns: int) -> None:
        """Count so many columns as about to be solved for, and try other stages once there are enough to repay it."""
        sizes = [group.stop - group.start for group in column_groups(columns)]
        solves = sum(min(size, tuning.SOLVES_A_BLOCK) for size in sizes)
        self.escalation.tune_for(solves, self._trial_residual)

    def _trial_residual(self) -> Floats:
        """Return a random tiled residual on the core, of norm 1, and always the same."""
        whole = self._to_core(np.random.default_rng(0).standard_normal(self.edges.n))
        in_core = whole[self.topology.core_vertices]
        return tiled(in_core / (norm(in_core) or 1.0), np.float64)

    def linear_inverse(self) -> Callable[[Floats], Floats]:
        """Make a linear, symmetric preconditioner that overwrites its argument. A trial solve chooses its stage."""
        if self.escalation.after(self.escalation.stage):
            self.escalation.iterate(self._trial_residual, StoppingRule(tuning.LINEAR_TRIAL_CUT))
        stage = self.escalation.stage
        levels = self.levels
        vertices = self.topology.core_vertices
        workspaces: dict[int, Spares[tuple[Floats, Floats, Schedule]]] = {1: Spares(), 2: Spares()}  # by dimensions
        inverse_shift = np.where(levels.centred, 0.0, inverted(levels.total_shift))

        def new_workspace(like: Floats) -> tuple[Floats, Floats, Schedule]:
            r = tiled_zeros(len(vertices), like)
            z = tiled_zeros(len(vertices), like)
            return r, z, Schedule(stage.linear_passes(r, z))

        def apply(residual: Floats) -> Floats:
            level = by_row(inverse_shift, self.components.totals(residual))
            x = self._to_core(levels.balance(residual))
            with workspaces[x.ndim].borrowed(lambda: new_workspace(x)) as (r, z, schedule):
                r[: len(vertices)] = x[vertices]
                with schedule.with_helpers():
                    schedule.run()
                x[vertices] = z[: len(vertices)]
            return self._from_core(x) + self.components.spread(level)

        return apply
