"""A loss and its derivatives at one theta, in the electrical terms of the solver.

On each row, minus the slope of the loss in the gap is a flow, and the curvature is a conductance.
"""

from typing import NamedTuple

from fastbtl.compute.arrays import Floats


class Slopes(NamedTuple):
    """The derivatives of a loss, row by row. Z is the design's inner columns, and W is diag(conductance).

    Attributes
    ----------
    loss
    flow
        Minus the gradient of the inner unknowns is Z' flow.
    conductance
    border_descent
        Minus the gradient of the k unknowns of the border.
    border
        Their k columns X, each as a row of this array.
    corner
        The Hessian is [Z X]' W [Z X], with this added to its last k rows and columns.
    """

    loss: float
    flow: Floats
    conductance: Floats
    border_descent: Floats
    border: Floats
    corner: Floats


class Point(NamedTuple):
    """The whole loss at `theta`, and minus its gradient, the `descent`. `pull` is the part that the shift causes."""

    theta: Floats
    loss: float
    descent: Floats
    pull: Floats
    slopes: Slopes
