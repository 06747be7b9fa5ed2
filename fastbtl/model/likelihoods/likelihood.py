"""What every law for the result of a game provides."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from fastbtl.compute.arrays import LIGHTEST, NO_VALUES, Floats
from fastbtl.compute.jit import plain_inlined, plain_kernel

_LARGEST_DROP = 1e200  # of a flow over its conductance, likewise


class Derivatives(NamedTuple):
    """A loss, minus its slope in each gap, and its curvature in each gap.

    With a parameter of its own, a likelihood adds the same for that: minus the slope, the mixed derivative, and the
    curvature, all edge by edge.
    """

    loss: float
    flow: Floats
    conductance: Floats
    parameter_flow: Floats = NO_VALUES
    coupling: Floats = NO_VALUES
    parameter_curvature: Floats = NO_VALUES


class Chances(NamedTuple):
    win: Floats
    draw: Floats
    loss: Floats

    @property
    def share(self) -> Floats:
        return self.win + self.draw / 2


@plain_inlined
def floored(conductance: float, flow: float) -> float:
    """The conductance, raised if it has all but underflowed."""
    return max(conductance, abs(flow) * (1 / _LARGEST_DROP), LIGHTEST)


@plain_kernel
def keep_finite(flow: Floats, conductance: Floats) -> None:
    """Make every conductance `floored`, in place."""
    for e in range(len(flow)):
        conductance[e] = floored(conductance[e], flow[e])


class Likelihood(ABC):
    """A convex loss for rows of a `tally`, as in `Pairs`, at their gaps. `own` holds its parameter, if it has one.

    Only `terms` and `chances` are needed where a draw is half a win each.
    """

    start: Floats = NO_VALUES  # the first guess for `own`
    is_quadratic = False
    blur = np.pi / 8  # a variance v in the gap flattens the prediction by sqrt(1 + blur v)

    @abstractmethod
    def derivatives(self, tally: Floats, gap: Floats, parameter: Floats) -> Derivatives: ...

    @abstractmethod
    def chances(self, gap: Floats, parameter: Floats) -> Chances: ...

    def derivatives_into(
        self, tally: Floats, gap: Floats, parameter: Floats, flow: Floats, conductance: Floats
    ) -> Derivatives:
        """Fill `flow` and `conductance`, with each conductance `floored`, and return all the terms."""
        derivatives = self.derivatives(tally, gap, parameter)
        keep_finite(derivatives.flow, derivatives.conductance)
        flow[:], conductance[:] = derivatives.flow, derivatives.conductance
        return derivatives._replace(flow=flow, conductance=conductance)

    def expected_tally(self, tally: Floats, gap: Floats, parameter: Floats) -> Floats:
        """The mean of the tallies that these games could have had. Its curvatures are the Fisher information."""
        win, draw, loss = self.chances(gap, parameter)
        expected = np.column_stack([win + draw / 2, loss + draw / 2, draw / 4])
        return (tally[:, :1] + tally[:, 1:2]) * expected

    def residuals(self, tally: Floats, gap: Floats, parameter: Floats) -> list[Derivatives]:
        """Flows whose squares add up, row by row, to those of the single games."""
        up, down = (self.derivatives(np.tile(unit, (len(gap), 1)), gap, parameter) for unit in np.eye(2))
        squares = tally[:, 0] * up.flow**2 + tally[:, 1] * down.flow**2
        if tally.shape[1] > 2:
            squares -= tally[:, 2] * (up.flow - down.flow) ** 2
        return [up._replace(flow=np.sqrt(squares.clip(min=0)))]

    def never_hurts(self, tally: Floats, change: Floats, parameter_change: Floats, slack: float) -> bool:
        """Whether no result gets less likely, however far the gaps and `own` go in this direction."""
        return not np.any((change < -slack) & (tally[:, 0] > 0) | (change > slack) & (tally[:, 1] > 0))

    def steepness(self, parameter: Floats) -> float:
        """The slope of the expected share at a gap of 0, relative to the logistic function's."""
        return 1.0

    def reported(self, parameter: Floats) -> tuple[float, float] | None:
        """Its parameter as users know it, and that value's slope in `own`."""
        return None
