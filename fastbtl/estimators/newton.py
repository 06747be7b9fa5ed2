"""Damped inexact Newton steps for a convex loss whose Hessian is a Laplacian."""

from typing import Any, NamedTuple, Protocol

import numpy as np

from fastbtl.compute.jit import Array
from fastbtl.compute.vectors import dot, norm
from fastbtl.errors import ConvergenceError
from fastbtl.laplacian.cg import Outcome

_MOST_STEPS = 300
_MOST_HALVINGS = 60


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


def _line_search(objective: Objective, point: Point, step: Array) -> Point:
    promised, fraction = float(dot(point.descent, step)), 1.0
    for _ in range(_MOST_HALVINGS):
        trial = objective.at(point.theta + fraction * step)
        if trial.loss <= point.loss * (1 + 1e-11) - 1e-4 * fraction * promised:
            return trial
        fraction /= 2
    raise ConvergenceError("no Newton step lowers the loss; set a prior")
