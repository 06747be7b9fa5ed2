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
    """The x that one correction has led to, and the estimate of its error."""

    x: Floats
    residual: Floats
    residual_norm: Floats
    has_small_residual: bool
    excess: Floats
    worst_excess: float
    met_rule: bool
    to_go: Floats | None


class Refinement:
    """One solve for the estimator's load, to a relative residual of `rtol`, in at most `max_iter` steps of CG."""

    def __init__(self, system: Corrector, estimator: ErrorEstimator, rtol: float, max_iter: int | None) -> None:
        self._system = system
        self._estimator = estimator
        self._rtol = rtol
        self._max_iter = max_iter
        self._load = estimator.load
        self._matrix = estimator.load.matrix
        self._residual = estimator.residual(None)  # for the next round to correct, which overwrites it
        self._rhs_norm = norm(self._residual)
        self._target = tuning.RESIDUAL_MARGIN * rtol * self._rhs_norm
        self._iterations = 0
        self._stalls = 0  # since refinement last moved to another stage
        self._best_excess = np.inf  # the least of the rounds' worst excesses

    def solve(self, guess: Floats | None, relative_error: float) -> Solution:
        """Refine from the `guess`, or from zeros, until x is accurate.

        The first round goes on until x has about this `relative_error`, which usually spares a second round.
        """
        if not every(np.isfinite(self._rhs_norm)):
            raise ConvergenceError("the right-hand side overflows double precision; scale it down")
        if not some(self._rhs_norm > 0) and not self._estimator.sums_exactly:
            return Solution(self._residual, 0, 0.0)
        x = self._start(guess)
        rule = self._basic_rule()._replace(share=tuning.ERROR_MARGIN * relative_error)
        for _ in range(tuning.MOST_ROUNDS):
            latest = self._round(x, rule)
            if latest.worst_excess <= 1 and latest.has_small_residual:
                return Solution(latest.x, self._iterations, self._relative(latest.residual_norm))
            if self._iterations == self._max_iter:
                raise self._failure(latest, max_iter="raise {}", rtol="raise {}")
            self._note_progress(latest)
            if self._stalls == tuning.MOST_STALLS and not self._move_to_next_stage():
                break
            x = latest.x
            self._residual = self._without_noise(latest)
            rule = self._rule_after(latest)
        return self._last_resort(latest)

    def _start(self, guess: Floats | None) -> Floats | None:
        """Return the first x, at the load's level, or None for zeros. Its residual becomes the one to correct."""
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
        """Correct x once, and check the result."""
        load = self._load
        step, iterations, met_rule, to_go = self._system.correction(self._residual, rule)
        self._iterations += iterations
        if not met_rule:
            np.nan_to_num(step, copy=False, posinf=0, neginf=0)
        load.clear_idle(step)
        if to_go is not None:
            load.clear_idle(to_go)
        if x is None:
            x = step
        else:
            x += step
            # A wild step that a later one takes back leaves its rounding in the level, which no residual shows.
            x = self._matrix.levels.level(x, load.level)

        residual, excess = self._estimator.estimate(x, to_go)
        residual_norm = norm(residual)
        allowed = self._rtol * self._rhs_norm
        is_small = every(residual_norm <= allowed)
        if not is_small:  # only then is the rounding floor worth its passes over the graph
            is_small = every(residual_norm <= np.maximum(allowed, load.rounding_floor(x)))
        return _Round(x, residual, residual_norm, is_small, excess, float(excess.max()), met_rule, to_go)

    def _note_progress(self, latest: _Round) -> None:
        has_stalled = not latest.met_rule or latest.worst_excess > max(self._best_excess / tuning.LEAST_GAIN, 1)
        self._stalls += has_stalled
        self._best_excess = min(self._best_excess, latest.worst_excess)

    def _move_to_next_stage(self) -> bool:
        """Move to the next stage, and return whether there was one."""
        escalation = self._system.escalation
        following = escalation.after(escalation.stage)
        if following is None:
            return False
        escalation.move_to(following)
        self._stalls = 0
        return True

    def _basic_rule(self) -> StoppingRule:
        """Return the rule that asks for the target residual, within the iterations that are left."""
        budget = None if self._max_iter is None else self._max_iter - self._iterations
        return StoppingRule(self._target, budget, measured=not self._estimator.sums_exactly)

    def _rule_after(self, latest: _Round) -> StoppingRule:
        """Return a rule that makes up for what the latest round fell short by."""
        rule = self._basic_rule()
        if self._matrix.is_ill_conditioned or latest.worst_excess > self._best_excess:
            # Past what a norm can see, only a deep cut reaches the light vertices.
            target = np.minimum(rule.target, tuning.DEEPEST_CUT * latest.residual_norm)
            return rule._replace(target=target, cut=tuning.DEEPEST_CUT)
        fall = max(latest.worst_excess / tuning.TARGET_EXCESS, tuning.LEAST_FALL)
        cut = max(1 / fall, tuning.DEEPEST_CUT)
        rule = rule._replace(target=np.minimum(rule.target, cut * latest.residual_norm))
        if latest.to_go is None:
            return rule
        # A few steps tell their rate too poorly to vouch for x, so CG goes on until it can.
        return rule._replace(share=0.0, error=largest(latest.to_go) / (2 * latest.worst_excess))

    def _without_noise(self, latest: _Round) -> Floats:
        """Return the residual, less what no change in x can remove at a heavily shifted vertex.

        That noise would hide the rest of the residual.
        """
        residual = latest.residual
        shift = self._matrix.shift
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
        """Return the largest relative residual of any column. That of a column of zeros is absolute."""
        scale = self._rhs_norm + (self._rhs_norm == 0)
        return float((residual_norm / scale).max())

    def _failure(self, latest: _Round, /, **remedies: str) -> ConvergenceError:
        """Make the error for a solve that missed its tolerance, with the remedies that the user has."""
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
