"""(L + diag(shift)) x = b on one graph: eliminate, iterate on the core, and refine until x is accurate everywhere."""

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from fastbtl.compute.arrays import EPSILON, NO_VALUES, Floats, Mask, by_row, inverted
from fastbtl.compute.lanes import column_groups, pack, zeros
from fastbtl.compute.schedules import Schedule
from fastbtl.compute.tiles import tiled_zeros
from fastbtl.compute.vectors import largest, norm, put, take
from fastbtl.errors import ConvergenceError
from fastbtl.laplacian import tuning
from fastbtl.laplacian.accuracy import Judge, Tolerance, error_share, relative_tolerance
from fastbtl.laplacian.core import Core
from fastbtl.laplacian.equations import Load, Matrix
from fastbtl.laplacian.escalation import Choice, Escalation, Progress, changed_unevenly, plan
from fastbtl.laplacian.exact import solve_exactly
from fastbtl.laplacian.graph.elimination import eliminate
from fastbtl.laplacian.graph.factor import push_forward, substitute_back
from fastbtl.laplacian.graph.topology import Topology
from fastbtl.laplacian.iteration.cg import Aim, Outcome
from fastbtl.laplacian.levels import Levels
from fastbtl.wording import advice


class Solution(NamedTuple):
    """What a solve returns.

    Attributes
    ----------
    x : numpy.ndarray
        The solution, shaped like the right-hand side.
    iterations : int
        Conjugate gradient steps taken.
    residual : float
        The true residual's norm relative to the right-hand side's; for several columns, the largest.
    """

    x: Floats
    iterations: int
    residual: float


def _aim_to_make_up(aim: Aim, left: Floats, excess: float, to_go: Floats | None) -> Aim:
    """For the residual of norm `left` that remains of a round whose error was `excess` times too large."""
    cut = max(0.3 / max(excess, 0.6), tuning.DEEPEST_CUT)
    aim = aim._replace(target=np.minimum(aim.target, cut * left))
    if to_go is None:
        return aim
    # A few steps tell their rate too poorly to vouch for x, so CG goes on until it can.
    return aim._replace(share=0.0, error=largest(to_go) / (2 * excess))


class System(Matrix):
    """A matrix with the means to solve it. `centred` flags components to treat as `Levels` describes."""

    def __init__(
        self,
        topology: Topology,
        conductance: Floats = NO_VALUES,
        shift: Floats = NO_VALUES,
        preconditioner: Choice = "auto",
        *,
        centred: Mask | None = None,
        earlier: Progress | None = None,
        set_up_for: Floats | None = None,
        levels: Levels | None = None,
    ) -> None:
        super().__init__(topology, conductance, shift, levels or Levels(topology.components, shift, centred))
        self.preconditioner, self._centred = preconditioner, centred
        self._set_up_for = conductance if set_up_for is None else set_up_for
        shift, self._eliminated = self._visible_shift(), None
        if topology.elimination:
            self._eliminated, conductance, shift = eliminate(topology.elimination, conductance, shift)
        core = Core(topology, conductance, shift, self._precision())
        self.escalation = Escalation(core, plan(preconditioner, self), earlier)

    def _visible_shift(self) -> Floats:
        """A shift far below the edges sets only the level, and would turn rounding errors into huge constants."""
        if not len(self.shift):
            return self.shift
        negligible = self.levels.total_shift * self.components.sizes < tuning.NEGLIGIBLE_SHIFT * self.weakest_cut
        return np.where(self.components.spread(negligible), 0.0, self.shift) if negligible.any() else self.shift

    @cached_property
    def stiffness(self) -> float:
        """A rough condition number: the smoothest error's energy falls as the square of the depth."""
        return self.heaviest / self.weakest_cut * max(self.topology.search.depth, 1) ** 2

    def _precision(self) -> DTypeLike:
        """Of the conductances and the search directions in the iteration."""
        if self.is_delicate or self.stiffness >= tuning.SINGLE_STIFFNESS:
            return np.float64
        is_in_range = 1 / tuning.SINGLE_RANGE < self.heaviest < tuning.SINGLE_RANGE
        if len(self.shift):
            mean_shift = self.levels.total_shift.sum() / len(self.shift)
            is_in_range &= 10 * self.heaviest / tuning.SINGLE_RANGE < mean_shift
            is_in_range &= self.shift.max() < tuning.SINGLE_RANGE
        return np.float32 if is_in_range else np.float64

    def reweighted(self, conductance: Floats, shift: Floats, *, reuse: bool = True) -> "System":
        """The same graph with other values, starting from the stage that this one has reached."""
        topology = self.topology if self.topology.weighted or not len(conductance) else Topology(self.edges)
        reuse = reuse and topology is self.topology and not changed_unevenly(self._set_up_for, conductance)
        earlier = self.escalation.progress(reuse=reuse)
        return System(
            topology,
            conductance,
            shift,
            self.preconditioner,
            centred=self._centred,
            earlier=earlier,
            set_up_for=self._set_up_for if reuse else None,
            levels=self.levels if shift is self.shift and topology is self.topology else None,
        )

    def _to_core(self, residual: Floats) -> Floats:
        self.balance(residual)
        if self._eliminated is not None:
            push_forward(self._eliminated, residual)
        return residual

    def _from_core(self, x: Floats) -> Floats:
        if self._eliminated is not None:
            substitute_back(self._eliminated, x)
        return self.levels.level(x)

    def correction(self, residual: Floats, aim: Aim) -> Outcome:
        """An unchecked solution for a `residual`, which is overwritten, moving on from any stage that stalls."""
        size = norm(residual)
        size = size + (size == 0)
        x, escalation, iterations = self._to_core(residual), self.escalation, 0
        total, vertices = None, self.topology.core_vertices
        while True:
            stage = escalation.stage
            following = escalation.after(stage)
            r = tiled_zeros(len(vertices), x)
            take(x, vertices, r[: len(vertices)], 1 / size)
            budget = stage.budget if aim.budget is None else aim.budget - iterations
            patience = stage.patience if following else None
            target = np.maximum(aim.target / size, tuning.DEEPEST_CUT)
            # A later stage's x is only what the earlier ones left undone, so its share is of theirs.
            error = aim.error if total is None else np.fmax(aim.error, aim.share * np.ptp(total, axis=0) / 2)
            scaled = aim._replace(target=target, budget=budget, patience=patience, error=error / size)
            outcome = stage.iterate(r, scaled)
            iterations += outcome.iterations
            if outcome.reached or iterations == aim.budget or following is None:
                break
            if np.isfinite(outcome.x).all() and np.isfinite(r).all():
                total = zeros(len(x), x) if total is None else total
                total[vertices] += outcome.x * size
                put(r[: len(vertices)], vertices, x, size)
            del stage  # its memory is free for the next
            escalation.move_to(following)
        put(outcome.x, vertices, x, size)
        to_go = None
        if outcome.to_go is not None and aim.measured:
            to_go = zeros(len(x), x)
            put(outcome.to_go, vertices, to_go, size)
        return Outcome(self._from_core(x if total is None else x + total), iterations, outcome.reached, to_go)

    @np.errstate(all="ignore")  # a stage may break down, and the judge then sees it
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
        load, exact = Load(self, rhs, drop), self.is_delicate
        share = 0.8 * error_share(rtol) if x0 is None and tolerance is None else np.inf
        tolerance = tolerance or relative_tolerance(load, rtol)
        judge, r = Judge(self, self._eliminated, self.escalation), load.residual(None, exact=exact)
        size = norm(r)
        if not np.all(np.isfinite(size)):
            raise ConvergenceError("the right-hand side overflows double precision; scale it down")
        if not np.any(size) and not exact:
            return Solution(r, 0, 0.0)
        x, is_zero = zeros(len(r), r), x0 is None and not np.any(load.level)
        if not is_zero:
            self.levels.level(x if x0 is None else np.multiply(x0, size > 0, out=x), load.level)
            r = load.residual(x, exact=exact)
        target = 0.9 * rtol * size
        aim = Aim(target, max_iter, measured=not exact, share=share)
        iterations = failures = 0
        best = np.inf
        for _ in range(tuning.MOST_ROUNDS):
            step, taken, reached, to_go = self.correction(r, aim)
            iterations += taken
            if not reached:
                np.nan_to_num(step, copy=False, posinf=0, neginf=0)
            load.clear_idle(step)
            if to_go is not None:
                load.clear_idle(to_go)
            # A wild step that a later one takes back leaves its rounding in the level, which no residual shows.
            x = step if is_zero else self.levels.level(np.add(x, step, out=x), load.level)
            is_zero = False

            allowed = tolerance(x)
            r = load.residual(x, exact=exact)
            excess, unsure = judge.excess(load, x, r, allowed, to_go, exact=exact)
            if unsure:
                exact = True
                r = load.residual(x, exact=True)
                excess, _ = judge.excess(load, x, r, allowed, None, exact=True)
            left, worst = norm(r), float(excess.max())
            small = np.all(left <= rtol * size) or np.all(left <= np.maximum(rtol * size, load.rounding_floor(x)))
            relative = float(np.max(left / (size + (size == 0))))
            if worst <= 1 and small:
                return Solution(x, iterations, relative)
            if iterations == max_iter:
                raise self._failure(iterations, relative, rtol, max_iter="raise {}", rtol="raise {}")

            stalled = not reached or worst > max(best / tuning.LEAST_GAIN, 1)
            failures += stalled
            best = min(best, worst)
            if failures > 1:
                if (following := self.escalation.after(self.escalation.stage)) is None:
                    break
                self.escalation.move_to(following)
                failures = 0
            aim = Aim(target, max_iter and max_iter - iterations, measured=not exact)
            if self.is_delicate or worst > best:  # past what a norm can see, only a deep cut reaches the light vertices
                aim = aim._replace(target=np.minimum(target, tuning.DEEPEST_CUT * left), cut=tuning.DEEPEST_CUT)
            else:
                aim = _aim_to_make_up(aim, left, worst, to_go)
            r = self._without_noise(r, x)
        if not solve_exactly(load, x, (excess > 1) | (not small)):
            raise self._failure(iterations, relative, rtol)
        return Solution(x, iterations, float(np.max(norm(load.residual(x, exact=True)) / (size + (size == 0)))))

    def _without_noise(self, r: Floats, x: Floats) -> Floats:
        """What no change in x can remove at a heavily shifted vertex would hide the rest from CG."""
        if len(self.shift):
            r[np.abs(r) <= EPSILON * by_row(self.shift, np.abs(x))] = 0
        return r

    def _failure(self, iterations: int, residual: float, rtol: float, /, **remedies: str) -> ConvergenceError:
        state = f"is {residual:.1e}, not {rtol:.1e}" if not residual <= rtol else "is small but x has not settled"
        if self.preconditioner != "auto":
            remedies["preconditioner"] = 'leave {} at "auto"'
        narrower = []
        if "max_iter" not in remedies:
            state += f", and double precision cannot resolve weights from {self.weakest_cut:.0e} to {self.heaviest:.0e}"
            narrower, remedies["prior"] = ["narrow that range by dropping the lightest"], "set a larger {}"
        return ConvergenceError(
            f"after {iterations} iterations with the {self.escalation.stage.name} preconditioner "
            f"the relative residual {state}{advice(*narrower, **remedies)}"
        )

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
        parts, iterations, residual = [], 0, 0.0
        for columns in column_groups(rhs.shape[1]):
            guess = None if x0 is None else pack(x0[:, columns])
            part = self.solve(pack(rhs[:, columns]), x0=guess, rtol=rtol, max_iter=max_iter, tolerance=tolerance)
            parts.append(part.x.reshape(len(rhs), -1)[:, : columns.stop - columns.start])
            iterations, residual = max(iterations, part.iterations), max(residual, part.residual)
        x = parts[0] if len(parts) == 1 else np.hstack([rhs[:, :0], *parts])
        return Solution(np.ascontiguousarray(x), iterations, residual)

    def linear_inverse(self) -> Callable[[Floats], Floats]:
        """A linear, symmetric preconditioner from the stage that a trial solve settles on. It overwrites its
        argument.
        """
        if self.escalation.after(self.escalation.stage):
            trial = self.balance(np.random.default_rng(0).standard_normal(self.edges.n))
            self.correction(trial, Aim(1e-9 * norm(trial)))
        stage, levels = self.escalation.stage, self.levels
        vertices = self.topology.core_vertices
        idle: list[tuple[Floats, Floats, Schedule]] = []  # concurrent calls each need their own vectors
        inverse_shift = np.where(levels.centred, 0.0, inverted(levels.total_shift))

        def apply(residual: Floats) -> Floats:
            try:
                r, z, schedule = idle.pop()
            except IndexError:
                r, z = tiled_zeros(len(vertices), residual), tiled_zeros(len(vertices), residual)
                schedule = Schedule(stage.linear_passes(r, z))
            level = inverse_shift * self.components.totals(residual)
            x = self._to_core(levels.balance(residual))
            r[: len(vertices)] = x[vertices]
            with schedule.with_helpers():
                schedule.run()
            x[vertices] = z[: len(vertices)]
            idle.append((r, z, schedule))
            return self._from_core(x) + self.components.spread(level)

        return apply
