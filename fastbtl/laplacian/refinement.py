"""Iterative refinement: correct x, check it against the true residual, and repeat until it is accurate everywhere."""

from typing import NamedTuple, Protocol

import numpy as np

from fastbtl.compute.arrays import EPSILON, Floats, by_row, every, some
from fastbtl.compute.lanes import zeros
from fastbtl.compute.vectors import largest, norm
from fastbtl.errors import ConvergenceError
from fastbtl.laplacian import tuning
from fastbtl.laplacian.accuracy import ErrorEstimator
from fastbtl.laplacian.escalation import Escalation, PreconditionerName
from fastbtl.laplacian.exact import solve_exactly
from fastbtl.laplacian.iteration.cg import Iterate, StoppingRule
from fastbtl.laplacian.solution import Solution
from fastbtl.support.wording import advice


class Corrector(Protocol):
    """What refinement needs of a `System`."""

    preconditioner: PreconditionerName
    escalation: Escalation

    def correction(self, residual: Floats, rule: StoppingRule) -> Iterate: ...


class _Round(NamedTuple):
    """The x that one correction has led to, and what the judge found. `worst` is the largest `excess`."""

    x: Floats
    residual: Floats
    residual_norm: Floats
    has_small_residual: bool
    excess: Floats
    worst: float
    reached_aim: bool
    to_go: Floats | None


class Refinement:
    """One solve for the judge's load, to a relative residual of `rtol`, in at most `max_iter` steps of CG."""

    def __init__(self, system: Corrector, estimator: ErrorEstimator, rtol: float, max_iter: int | None) -> None:
        self._system, self._estimator, self._rtol, self._max_iter = system, estimator, rtol, max_iter
        self._load, self._matrix = estimator.load, estimator.load.matrix
        self._residual = estimator.residual(None)  # for the next round to correct, which overwrites it
        self._rhs_norm = norm(self._residual)
        self._target = tuning.RESIDUAL_MARGIN * rtol * self._rhs_norm
        self._iterations = 0
        self._stalls = 0  # since refinement last moved to another stage
        self._best = np.inf  # of the rounds' worst excesses

    def solve(self, guess: Floats | None, relative_error: float) -> Solution:
        """The first round goes on until x has about this `relative_error`, which usually spares a second round."""
        if not every(np.isfinite(self._rhs_norm)):
            raise ConvergenceError("the right-hand side overflows double precision; scale it down")
        if not some(self._rhs_norm > 0) and not self._estimator.sums_exactly:
            return Solution(self._residual, 0, 0.0)
        x = self._start(guess)
        rule = self._aim()._replace(share=tuning.ERROR_MARGIN * relative_error)
        for _ in range(tuning.MOST_ROUNDS):
            latest = self._round(x, rule)
            if latest.worst <= 1 and latest.has_small_residual:
                return Solution(latest.x, self._iterations, self._relative(latest.residual_norm))
            if self._iterations == self._max_iter:
                raise self._failure(latest, max_iter="raise {}", rtol="raise {}")
            self._note_progress(latest)
            if self._stalls == tuning.MOST_STALLS and not self._move_to_next_stage():
                break
            x = latest.x
            self._residual = self._without_noise(latest)
            rule = self._aim_after(latest)
        return self._last_resort(latest)

    def _start(self, guess: Floats | None) -> Floats | None:
        """The first x, at the level that the load sets; None for zeros. Its residual becomes the one to correct."""
        if guess is None and not np.any(self._load.level):
            return None
        x = zeros(len(self._residual), self._residual)
        if guess is not None:
            np.multiply(guess, self._rhs_norm > 0, out=x)
        self._matrix.levels.level(x, self._load.level)
        if guess is None and not self._estimator.sums_exactly:  # a level alone drives no edge, which spares a pass
            self._residual -= by_row(self._matrix.shift, x)
            return x
        residual = self._estimator.residual(x)
        if guess is not None and not every(EPSILON * norm(residual) <= self._rhs_norm):
            return self._start(None)  # so wild a guess would round the whole load away
        self._residual = residual
        return x

    def _round(self, x: Floats | None, rule: StoppingRule) -> _Round:
        load = self._load
        step, iterations, reached_aim, to_go = self._system.correction(self._residual, rule)
        self._iterations += iterations
        if not reached_aim:
            np.nan_to_num(step, copy=False, posinf=0, neginf=0)
        load.clear_idle(step)
        if to_go is not None:
            load.clear_idle(to_go)
        # A wild step that a later one takes back leaves its rounding in the level, which no residual shows.
        x = step if x is None else self._matrix.levels.level(np.add(x, step, out=x), load.level)

        residual, excess = self._estimator.verdict(x, to_go)
        left = norm(residual)
        allowed = self._rtol * self._rhs_norm
        is_small = every(left <= allowed) or every(left <= np.maximum(allowed, load.rounding_floor(x)))
        return _Round(x, residual, left, is_small, excess, float(excess.max()), reached_aim, to_go)

    def _note_progress(self, latest: _Round) -> None:
        has_stalled = not latest.reached_aim or latest.worst > max(self._best / tuning.LEAST_GAIN, 1)
        self._stalls += has_stalled
        self._best = min(self._best, latest.worst)

    def _move_to_next_stage(self) -> bool:
        """Returns False if there is none."""
        escalation = self._system.escalation
        if (following := escalation.after(escalation.stage)) is None:
            return False
        escalation.move_to(following)
        self._stalls = 0
        return True

    def _aim(self) -> StoppingRule:
        budget = None if self._max_iter is None else self._max_iter - self._iterations
        return StoppingRule(self._target, budget, measured=not self._estimator.sums_exactly)

    def _aim_after(self, latest: _Round) -> StoppingRule:
        """An aim that makes up for what the latest round fell short by."""
        rule = self._aim()
        if self._matrix.is_ill_conditioned or latest.worst > self._best:
            # Past what a norm can see, only a deep cut reaches the light vertices.
            target = np.minimum(rule.target, tuning.DEEPEST_CUT * latest.residual_norm)
            return rule._replace(target=target, cut=tuning.DEEPEST_CUT)
        fall = max(latest.worst / tuning.EXCESS_AIMED_AT, tuning.LEAST_FALL)
        cut = max(1 / fall, tuning.DEEPEST_CUT)
        rule = rule._replace(target=np.minimum(rule.target, cut * latest.residual_norm))
        if latest.to_go is None:
            return rule
        # A few steps tell their rate too poorly to vouch for x, so CG goes on until it can.
        return rule._replace(share=0.0, error=largest(latest.to_go) / (2 * latest.worst))

    def _without_noise(self, latest: _Round) -> Floats:
        """The residual, less what no change in x can remove at a heavily shifted vertex. That would hide the rest."""
        residual, shift = latest.residual, self._matrix.shift
        if len(shift):
            residual[np.abs(residual) <= EPSILON * by_row(shift, np.abs(latest.x))] = 0
        return residual

    def _last_resort(self, latest: _Round) -> Solution:
        """Solve the components that are still wrong by dense elimination, if they are small enough."""
        is_wrong = (latest.excess > 1) | (not latest.has_small_residual)
        if not solve_exactly(self._load, latest.x, is_wrong):
            raise self._failure(latest)
        residual = self._load.residual(latest.x, exact=True)
        return Solution(latest.x, self._iterations, self._relative(norm(residual)))

    def _relative(self, residual_norm: Floats) -> float:
        return float((residual_norm / (self._rhs_norm + (self._rhs_norm == 0))).max())

    def _failure(self, latest: _Round, /, **remedies: str) -> ConvergenceError:
        matrix = self._matrix
        residual = self._relative(latest.residual_norm)
        state = "is small but x has not settled"
        if not residual <= self._rtol:
            state = f"is {residual:.2e}, not {self._rtol:.1e}"
        if self._system.preconditioner != "auto":
            remedies["preconditioner"] = 'leave {} at "auto"'
        narrower = []
        if "max_iter" not in remedies:
            weights = f"from {matrix.weakest_cut:.0e} to {matrix.heaviest:.0e}"
            state += f", and double precision cannot resolve weights {weights}"
            narrower.append("narrow that range by dropping the lightest")
            remedies["prior"] = "set a larger {}"
        return ConvergenceError(
            f"after {self._iterations} iterations with the {self._system.escalation.stage.name} preconditioner "
            f"the relative residual {state}{advice(*narrower, **remedies)}"
        )
