"""Damped inexact Newton steps for a convex loss whose Hessian is a Laplacian."""

from typing import Any, NamedTuple, Protocol

import numpy as np

from fastbtl.compute.jit import Array, kernel
from fastbtl.compute.vectors import dot, norm
from fastbtl.errors import ConvergenceError
from fastbtl.laplacian.cg import Outcome
from fastbtl.laplacian.edges import Edges

_MOST_STEPS = 300
_MOST_HALVINGS = 60
_TRUSTED_CHANGE = 4.0  # of one pair's log-odds


class Point(NamedTuple):
    """The loss at `theta`, minus its gradient, and whatever the objective needs to form its Hessian."""

    theta: Array
    loss: float
    descent: Array
    curvature: Any


class Objective(Protocol):
    def at(self, theta: Array) -> Point: ...

    def direction(self, point: Point, target: float, goal: float | None, max_iter: int | None) -> Outcome:
        """Solve Hessian x = descent to a residual of `target`. A step that may be the last gets the overall `goal`."""

    def overreach(self, theta: Array, step: Array) -> float:
        """`step_overreach` over all pairs, or 0 if the loss is quadratic."""

    def rounding_floor(self, point: Point) -> float:
        """The gradient norm that rounding alone can leave."""


class Minimum(NamedTuple):
    theta: Array
    steps: int
    iterations: int
    residual: float


def minimise(objective: Objective, size: int, start: Array | None, rtol: float, max_iter: int | None) -> Minimum:
    """Stop when the gradient is `rtol` of its value at zero and the last step was small too."""
    point = objective.at(np.zeros(size))
    at_zero = float(norm(point.descent))
    if at_zero == 0:
        return Minimum(point.theta, 0, 0, 0.0)
    if start is not None:
        point = min(point, objective.at(start), key=lambda candidate: candidate.loss)
    goal, left, iterations = rtol * at_zero, float(norm(point.descent)), 0
    for steps in range(1, _MOST_STEPS + 1):
        # Solve only as far as the next step's nonlinearity allows, and no further than the goal needs.
        target = min(max(min(0.05, np.sqrt(left / at_zero)) * left, 0.3 * goal), 0.05 * left)
        closing = target <= goal or left <= 1e-10 * at_zero or (steps > 8 and left <= objective.rounding_floor(point))
        budget = None if max_iter is None else max_iter - iterations
        step, taken, reached = objective.direction(point, target, goal if closing else None, budget)
        iterations += taken
        if not reached:
            break
        point = _line_search(objective, point, step)
        left = float(norm(point.descent))
        settled = closing and np.abs(step).max() <= 0.1 * np.sqrt(rtol)
        if settled and (left <= goal or left <= objective.rounding_floor(point)):
            return Minimum(point.theta, steps, iterations, left / at_zero)
    raise ConvergenceError(
        f"the fit did not converge in {steps} Newton steps and {iterations} iterations (relative gradient "
        f"{left / at_zero:.1e}, last step {np.abs(step).max():.1e}); raise max_iter or rtol, or set a prior"
    )


@kernel
def step_overreach(edges: Edges, theta: Array, step: Array) -> float:
    """The largest change in a pair's gap, relative to the larger of that gap and _TRUSTED_CHANGE."""
    largest = 0.0
    for e in range(len(edges.a)):
        a, b = edges.a[e], edges.b[e]
        largest = max(largest, abs(step[a] - step[b]) / max(abs(theta[a] - theta[b]), _TRUSTED_CHANGE))
    return largest


def _line_search(objective: Objective, point: Point, step: Array) -> Point:
    """Beside heavy pairs the loss hardly notices a light one thrown to where it has no curvature, hence the limit."""
    promised, fraction = float(dot(point.descent, step)), 1.0
    if np.ptp(step) > _TRUSTED_CHANGE:
        fraction /= max(1.0, objective.overreach(point.theta, step))
    for _ in range(_MOST_HALVINGS):
        trial = objective.at(point.theta + fraction * step)
        if trial.loss <= point.loss * (1 + 1e-11) - 1e-4 * fraction * promised:
            return trial
        fraction /= 2
    raise ConvergenceError("no Newton step lowers the loss; set a prior")
