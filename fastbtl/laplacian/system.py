"""(L + diag(shift)) x = b on one graph: eliminate, iterate on the core, and refine until the true residual is small."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from fastbtl.compute.jit import NO_VALUES, Array
from fastbtl.compute.lanes import column_groups, pack, zeros
from fastbtl.compute.vectors import add, norm, put, take, weighted_norm
from fastbtl.errors import ConvergenceError
from fastbtl.laplacian.aggregation import Aggregates
from fastbtl.laplacian.cg import Outcome, Preconditioner
from fastbtl.laplacian.cuts import least_cut_share
from fastbtl.laplacian.edges import add_net_flow, degrees
from fastbtl.laplacian.elimination import eliminate
from fastbtl.laplacian.factor import Factor, push_forward, substitute_back
from fastbtl.laplacian.stages import PATIENCE, Stage, build_stage, choose_stages
from fastbtl.laplacian.topology import Topology

EPSILON = float(np.finfo(float).eps)
WIDE_SPREAD = 1e6  # heaviest over lightest conductance, from which a small residual says little about the error
_DEEPEST_CUT = 1e-12  # of the residual in one run of CG; below it lies rounding noise
_WIDE_CUT = 1e-10
_LEAST_GAIN = 0.01
_MOST_ROUNDS = 12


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

    x: Array
    iterations: int
    residual: float


class System:
    """A topology with positive conductances (empty for all 1) and a shift (empty for none)."""

    def __init__(
        self,
        topology: Topology,
        conductance: Array = NO_VALUES,
        shift: Array = NO_VALUES,
        preconditioner: str = "auto",
        reused: Sequence[Aggregates] = (),
    ) -> None:
        self.topology, self.edges, self.components = topology, topology.edges, topology.components
        self.conductance, self.shift, self.preconditioner = conductance, shift, preconditioner
        self._measure_spread()
        self._factor: Factor | None = None
        if topology.elimination:
            self._factor, conductance, shift = eliminate(topology.elimination, conductance, shift)
        self._core = conductance, shift
        self._stages = choose_stages(preconditioner, topology, wide=self.wide)
        self._reused = reused
        self._stage: Stage | None = None

    def _measure_spread(self) -> None:
        c, n = self.conductance, self.edges.n
        lightest, heaviest, total = (c.min(), c.max(), c.sum()) if len(c) else (1, 1, max(len(self.edges.a), 1))
        least_shift = self.shift.min() if len(self.shift) else 0.0
        spread = float(heaviest) / float(max(lightest, least_shift))
        self.wide = spread > WIDE_SPREAD
        # The share of all conductance that the weakest possible cut through the middle of the graph has.
        self.weakest_cut = float(max(lightest, least_shift * n)) / float(total)
        # A rough condition number: the smoothest error's energy falls as the square of the depth.
        self.stiffness = spread * max(self.topology.search.depth, 1) ** 2
        self._single = self.stiffness < 1e11 and 1e-10 < heaviest < 1e10
        if len(self.shift):
            self._single &= self.shift.max() < 1e10 and self.shift.mean() > 1e-9 * heaviest

    @cached_property
    def floating(self) -> Array | bool:
        """Which components have no shift, and so are solved up to a constant."""
        if not len(self.shift) or self.shift.all():
            return not len(self.shift)
        return np.bincount(self.components.label, self.shift) == 0

    @cached_property
    def diagonal(self) -> Array:
        return degrees(self.edges, self.conductance) + (self.shift if len(self.shift) else 0.0)

    @property
    def stage(self) -> Stage:
        """The stage in use, built when first needed."""
        if (stage := self._stage) is None:
            self._stage = stage = build_stage(self._stages[0], self.topology, *self._core, self._reused)
        return stage

    def reweighted(self, conductance: Array, shift: Array, *, keep_aggregates: bool = True) -> "System":
        """The same graph with other conductances, skipping Jacobi if it has already failed."""
        topology = self.topology if self.topology.weighted else Topology(self.edges)
        stage = self._stage
        reused = stage.aggregates if stage and keep_aggregates else ()
        system = System(topology, conductance, shift, self.preconditioner, reused)
        if stage and stage.name in system._stages:
            system._stages = system._stages[system._stages.index(stage.name) :]
        return system

    def _patience(self, stage: Stage) -> Any:
        return None if stage.name == self._stages[-1] else PATIENCE[stage.name]

    def _move_on(self, stalled: str) -> Stage:
        """Stale aggregates get a fresh set-up before multigrid is given up."""
        stale = stalled == "amg" and len(self._reused) > 0
        name = self._stages[self._stages.index(stalled) + (not stale)]
        self._stage, self._reused = None, ()
        self._stage = stage = build_stage(name, self.topology, *self._core, ())
        return stage

    def _to_core(self, residual: Array) -> Array:
        if self._factor is not None:
            push_forward(self._factor, residual)
        return residual

    def _from_core(self, x: Array) -> Array:
        if self._factor is not None:
            substitute_back(self._factor, x)
        return self.components.centre(x, self.floating)

    def correction(
        self, residual: Array, target: Any, max_iter: int | None, *, caution: float = 1.0, gain: float = _LEAST_GAIN
    ) -> Outcome:
        """Solve for a centred `residual`, which is overwritten, until the iteration's own residual is at most `target`.

        Behind a weak cut a large error leaves a tiny residual. Jacobi cannot see it, and so goes on to `caution` times
        the target. Other stages shrink it along with the residual, and may stop sooner once they have gained `gain`.
        """
        size = norm(residual)
        size = size + (size == 0)
        x = self._to_core(residual)
        stage = self.stage
        r = take(x, stage.vertices, zeros(len(stage.vertices), x), 1 / size)
        put(r, stage.vertices, x, 0 * size)
        iterations, earlier = 0, None
        while True:
            single = self._single and stage.name in PATIENCE and self._patience(stage) is not None
            dtype = np.float32 if single else np.float64
            enough = 0 if stage.name == "jacobi" else np.minimum(target / size, gain * norm(r))
            aim = np.maximum(np.maximum(caution * target / size, enough), _DEEPEST_CUT)
            budget = _default_budget(stage) if max_iter is None else max_iter - iterations
            step, taken, reached = stage.iterate(r, aim, budget, self._patience(stage), dtype)
            iterations += taken
            if earlier is not None:
                add(step, earlier)
            put(step, stage.vertices, x, size)
            if reached or iterations == max_iter or self._patience(stage) is None:
                return Outcome(self._from_core(x), iterations, reached)
            stalled, order = stage.name, self.topology.search.order
            r, earlier = (r[order], step[order]) if stalled == "jacobi" else (r, step)
            del stage  # its memory is free for the next
            stage = self._move_on(stalled)

    def settle(self) -> None:
        """Move to the stage that this graph needs, by a trial solve."""
        if self.stage.name != self._stages[-1]:
            trial = self.components.centre(np.random.default_rng(0).standard_normal(self.edges.n), self.floating)
            self.correction(trial, 1e-8 * norm(trial), None, caution=self.caution)

    def precondition(self, residual: Array, stage: Stage, preconditioner: Preconditioner) -> Array:
        """One application of a stage's preconditioner to the whole system. Overwrites `residual`."""
        x = self._to_core(self.components.centre(residual, self.floating))
        out = np.zeros(len(stage.vertices))
        preconditioner.apply(x[stage.vertices], out)
        x[stage.vertices] = out
        return self._from_core(x)

    def residual(self, rhs: Array | None, drop: Array, x: Array | None) -> Array:
        """rhs + B'C(drop - Bx) - shift x, centred on the unshifted components."""
        out = np.zeros(self.edges.n) if rhs is None else zeros(self.edges.n, rhs)
        if rhs is not None:
            add(out, rhs)
        if x is not None and len(self.shift):
            out -= (x.T * self.shift).T
        if x is not None or len(drop):
            add_net_flow(out, self.edges, self.conductance, drop, x, exact=self.wide)
        # Removing a mean far larger than the rest leaves a rounding error that CG cannot reduce.
        if self.wide or (rhs is not None and x is None):
            self.components.centre(out, self.floating)
        return self.components.centre(out, self.floating)

    def rounding_floor(self, x: Array, rhs: Array | None = None, flow: Array = NO_VALUES) -> Any:
        """The residual that rounding alone can leave: a few eps times |A||x| + |rhs| + |B'||flow|."""
        size = 2 * weighted_norm(x, self.diagonal)
        if rhs is not None:
            size += norm(rhs)
        if len(flow):
            size += norm(degrees(self.edges, np.abs(flow)))
        return 2 * EPSILON * size

    @cached_property
    def caution(self) -> float:
        """Keeps an error hidden behind the weakest cut below about 1e5 rtol."""
        share, c = self.weakest_cut, self.conductance
        # On a sparse graph, a closer bound saves more iterations than it costs.
        if share < 1e-7 and 0 < len(c) < 50 * self.edges.n and self.stage.name == "jacobi":
            share = max(share, least_cut_share(self.edges, c))
        return min(1.0, 1e5 * share)

    def solve(
        self,
        rhs: Array | None = None,
        *,
        drop: Array = NO_VALUES,
        rtol: float = 1e-8,
        x0: Array | None = None,
        max_iter: int | None = None,
        caution: float | None = None,
    ) -> Solution:
        """Solve for rhs + B'C drop, a vector or one block. Keeping `drop` by edge avoids cancellation at vertices."""
        caution = 1.0 if self.wide else self.caution if caution is None else caution
        if rhs is not None and self.wide:  # a large mean would add fresh rounding noise to every refinement
            rhs = self.residual(rhs, NO_VALUES, None)
        r = self.residual(rhs, drop, None)
        size = norm(r)
        if not np.all(np.isfinite(size)):
            raise ConvergenceError("the right-hand side overflows double precision")
        if not np.any(size):
            return Solution(r, 0, 0.0)
        x, left, iterations = None, size, 0
        if x0 is not None:
            x = self.components.centre(x0 * (size > 0), self.floating)
            r = self.residual(rhs, drop, x)
            left = norm(r)
        for rounds in range(1, _MOST_ROUNDS + 1):
            target = _WIDE_CUT * left if self.wide else 0.9 * rtol * size
            budget = None if max_iter is None else max_iter - iterations
            step, taken, reached = self.correction(
                r, target, budget, caution=caution, gain=min(_LEAST_GAIN, 1e3 * rtol)
            )
            iterations += taken
            if x is None:
                x = step
            else:
                add(x, step)
            r = self.residual(rhs, drop, x)
            left = norm(r)
            small = np.all(left <= rtol * size) or np.all(left <= np.maximum(rtol * size, self._floor(x, rhs, drop)))
            if reached and small and (not self.wide or self._settled(step, x, drop, rtol, rounds)):
                return Solution(x, iterations, float(np.max(left / (size + (size == 0)))))
            if not reached or not np.all(np.isfinite(left)):
                break
        raise self._failure(iterations, float(np.max(left / (size + (size == 0)))), rtol)

    def _floor(self, x: Array, rhs: Array | None, drop: Array) -> Any:
        return self.rounding_floor(x, rhs, drop * self.conductance if len(drop) and len(self.conductance) else drop)

    def _settled(self, step: Array, x: Array, drop: Array, rtol: float, rounds: int) -> bool:
        """Whether a refinement step that looked deep enough to see the weakest cut was small in the units of x."""
        scale = np.maximum(np.abs(x).max(axis=0), np.abs(drop).max(initial=0))
        deep_enough = rounds >= (2 if self.weakest_cut > 1e-14 else 3)
        return deep_enough and bool(np.all(np.abs(step).max(axis=0) <= max(100 * rtol, 1e-10) * scale))

    def _failure(self, iterations: int, residual: float, rtol: float) -> ConvergenceError:
        state = f"is {residual:.1e}, not {rtol:.1e}" if not residual <= rtol else "is small but x has not settled"
        advice = "" if self.preconditioner == "auto" else ' or use preconditioner="auto"'
        return ConvergenceError(
            f"after {iterations} iterations with the {self.stage.name} preconditioner the relative residual {state}; "
            f"raise max_iter or rtol{advice}"
        )

    def solve_columns(self, rhs: Array, *, x0: Array | None = None, **options: Any) -> Solution:
        """Solve for every column of an (n, k) array, a block at a time."""
        parts, iterations, residual = [], 0, 0.0
        for columns in column_groups(rhs.shape[1]):
            part = self.solve(pack(rhs[:, columns]), x0=None if x0 is None else pack(x0[:, columns]), **options)
            parts.append(part.x.reshape(len(rhs), -1)[:, : columns.stop - columns.start])
            iterations, residual = max(iterations, part.iterations), max(residual, part.residual)
        x = parts[0] if len(parts) == 1 else np.hstack([rhs[:, :0], *parts])
        return Solution(np.ascontiguousarray(x), iterations, residual)

    def probe(self, rhs: Array) -> Array:
        """Rough solutions for random columns, which excite a weak cut only by the root of its conductance."""
        caution = min(1.0, 50 * np.sqrt(self.weakest_cut / self.edges.n))
        return self.solve_columns(rhs, rtol=1e-3, caution=caution).x


def _default_budget(stage: Stage) -> int:
    return 1000 + 10 * stage.operator.size if stage.name == "jacobi" else 1000
