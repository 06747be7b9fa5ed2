"""Damped inexact Newton steps for any convex loss. It knows no model, and not where the data are."""

from typing import NamedTuple, Protocol, TypeVar

import numpy as np

from fastbtl.compute.arrays import Floats
from fastbtl.compute.vectors import dot, largest, norm
from fastbtl.errors import ConvergenceError
from fastbtl.laplacian.iteration.cg import Iterate, StoppingRule
from fastbtl.model.observations import TRUSTED_CHANGE
from fastbtl.support.wording import advice

_MOST_STEPS = 1_500  # far out in a tail, a step gains only one unit of gap
_MOST_HALVINGS = 60
_FORCING = 0.15  # the most of the gradient that a step's solve may leave
_LOSS_ROUNDING = 1e-11  # relative; a rise so small is no reason to shorten a step
_SUFFICIENT_FALL = 1e-4  # of the fall that the slope promises, as in Armijo's rule
_FLAT = 1e-10  # of the first gradient; below it only light pairs are left to settle, and the norm hardly sees them
_SHORT_STEP = 0.5  # it leaves an error of about a tenth
_USUAL_STEPS = 8  # after more, it is worth asking whether rounding is what holds the gradient up


class Evaluated(Protocol):
    """The loss at `theta`, and minus its gradient."""

    @property
    def theta(self) -> Floats: ...
    @property
    def loss(self) -> float: ...
    @property
    def descent(self) -> Floats: ...


At = TypeVar("At", bound=Evaluated)


class Objective(Protocol[At]):
    """A convex loss, with the means to solve its Hessian."""

    def origin(self) -> Floats:
        """Return the theta at which the gradient sets the scale of `rtol`."""

    def at(self, theta: Floats) -> At:
        """Evaluate the loss and its gradient."""

    def direction(self, point: At, rule: StoppingRule) -> Iterate:
        """Solve Hessian x = descent. A step that may be the last is `measured`, and must be right at every node."""

    def overreach(self, theta: Floats, step: Floats) -> float:
        """Tell how far a step goes past the change in a gap that a quadratic model can be trusted for."""

    def rounding_floor(self, point: At) -> float:
        """Return the gradient norm that rounding alone can leave."""


class Guess(NamedTuple):
    """A theta to start from.

    If it is known to be close, `most_nonlinearity` is the share of the gradient that an exact step from there on may
    leave. Each step's solve then goes that far, which saves steps. The default claims nothing.
    """

    theta: Floats
    most_nonlinearity: float = 1.0


class Minimum(NamedTuple):
    theta: Floats
    steps: int
    iterations: int
    residual: float


def minimise(objective: Objective[At], guess: Guess | None, rtol: float, max_iter: int | None) -> Minimum:
    """Stop when the gradient is `rtol` of its value at the origin, and an accurate step was small in every score."""
    point, at_origin, most_nonlinearity = _start(objective, guess)
    goal = rtol * at_origin
    small_step = 0.3 * np.sqrt(rtol)  # convergence is quadratic, so the next would be well under rtol
    left = float(norm(point.descent))
    iterations = 0
    for steps in range(1, _MOST_STEPS + 1):
        target = _residual_allowed(left, at_origin, goal, most_nonlinearity)
        is_flat = left <= _FLAT * at_origin or (steps > _USUAL_STEPS and left <= objective.rounding_floor(point))
        may_be_last = target <= goal or is_flat
        budget = None if max_iter is None else max_iter - iterations
        solved = objective.direction(point, StoppingRule(target, budget, measured=may_be_last))
        step = solved.x
        iterations += solved.iterations
        if not solved.reached:
            break
        point = _line_search(objective, point, step)
        left = float(norm(point.descent))
        settled = may_be_last and largest(step) <= small_step and objective.overreach(point.theta, step) <= small_step
        if settled and (left <= goal or left <= objective.rounding_floor(point)):
            return Minimum(point.theta, steps, iterations, left / at_origin)
    remedies = {} if max_iter is None else {"max_iter": "raise {}"}
    raise ConvergenceError(
        f"the fit did not converge in {steps} Newton steps and {iterations} iterations "
        f"(relative gradient {left / at_origin:.1e}, last step {largest(step):.1e})"
        + advice(**remedies, rtol="raise {}", prior="set a larger {}")
    )


def _start(objective: Objective[At], guess: Guess | None) -> tuple[At, float, float]:
    """Return the first point, the gradient's norm at the origin, and the most nonlinearity to expect.

    A guess is dropped if it is worse than the origin, as one new game with a wild covariate can make it.
    """
    origin = objective.at(objective.origin())
    at_origin = float(norm(origin.descent)) or 1.0
    if guess is not None:
        guessed = objective.at(guess.theta)
        if guessed.loss < origin.loss:
            return guessed, at_origin, guess.most_nonlinearity
    return origin, at_origin, 1.0


def approach(objective: Objective[At], start: Floats) -> Floats:
    """Take rough steps, until they are short enough for the loss to be nearly quadratic."""
    point = objective.at(start)
    for _ in range(_USUAL_STEPS):
        step = objective.direction(point, StoppingRule(_FORCING * norm(point.descent))).x
        point = _line_search(objective, point, step)
        if largest(step) <= _SHORT_STEP:
            break
    return point.theta


def _residual_allowed(left: float, at_origin: float, goal: float, most_nonlinearity: float) -> float:
    """Solve only as far as the next step's nonlinearity allows, and no further than the goal needs."""
    nonlinearity = min(np.sqrt(left / at_origin), most_nonlinearity)
    return min(max(nonlinearity * left, 0.3 * goal), _FORCING * left)


def _line_search(objective: Objective[At], point: At, step: Floats) -> At:
    """Cap the change in any gap, and then halve the step until the loss falls enough.

    Beside heavy pairs the loss alone would hardly notice a light one thrown to where it has no curvature.
    """
    promised = float(dot(point.descent, step))
    fraction = 1.0
    if np.ptp(step) > TRUSTED_CHANGE:
        fraction /= max(1.0, objective.overreach(point.theta, step))
    for _ in range(_MOST_HALVINGS):
        trial = objective.at(point.theta + (step if fraction == 1 else fraction * step))
        if trial.loss <= point.loss * (1 + _LOSS_ROUNDING) - _SUFFICIENT_FALL * fraction * promised:
            return trial
        fraction /= 2
    raise ConvergenceError(f"no Newton step lowers the loss{advice(prior='set a larger {}')}")
