"""What every law for the result of a game provides."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from fastbtl.compute.arrays import LIGHTEST, Floats
from fastbtl.compute.jit import plain_inlined, plain_kernel
from fastbtl.data.wins import Wins

NO_PARAMETER: Floats = np.empty(0)
_LARGEST_DROP = 1e200  # of a flow over its conductance, which the solver must be able to hold


class ParameterDerivatives(NamedTuple):
    """Row by row: minus the loss's slope in the likelihood's parameter, the mixed derivative, and the curvature."""

    flow: Floats
    coupling: Floats
    curvature: Floats


class Derivatives(NamedTuple):
    """A loss, minus its slope in each gap, and its curvature in each gap."""

    loss: float
    flow: Floats
    conductance: Floats
    of_parameter: ParameterDerivatives | None = None

    def with_flows_times(self, factors: Floats) -> "Derivatives":
        of_parameter = self.of_parameter and self.of_parameter._replace(flow=self.of_parameter.flow * factors)
        return self._replace(flow=self.flow * factors, of_parameter=of_parameter)


class Chances(NamedTuple):
    """The chances that a wins, draws and loses."""

    win: Floats
    draw: Floats
    loss: Floats

    @property
    def share(self) -> Floats:
        return self.win + self.draw / 2


class Reported(NamedTuple):
    """A likelihood's parameter as users know it, and the slope of that in the parameter as it is fitted."""

    value: float
    slope: float


@plain_inlined
def floored(conductance: float, flow: float) -> float:
    """Raise a conductance that has all but underflowed."""
    return max(conductance, abs(flow) * (1 / _LARGEST_DROP), LIGHTEST)


@plain_kernel
def keep_finite(flow: Floats, conductance: Floats) -> None:
    """Make every conductance `floored`, in place."""
    for e in range(len(flow)):
        conductance[e] = floored(conductance[e], flow[e])


class Likelihood(ABC):
    """A convex loss for rows of `Wins` at their gaps. `parameter` is an array of one number, or of none.

    Only `derivatives` and `chances` are needed where a draw is half a win each.

    Attributes
    ----------
    start
        The first guess at the parameter.
    is_quadratic
        Whether one Newton step reaches the minimum.
    is_symmetric
        Whether a game tells the same with its sides swapped and its gap negated. Only then may rows be merged.
    reads_points
        Whether its `wins` must be `Margins`.
    is_fixed
        Whether the parameter stays at `start`.
    blur
        A variance v in the gap flattens a prediction as dividing the gap by sqrt(1 + blur v) does.
    """

    start: Floats = NO_PARAMETER
    is_quadratic = False
    is_symmetric = True
    reads_points = False
    is_fixed = False
    blur = np.pi / 8

    @abstractmethod
    def derivatives(self, wins: Wins, gap: Floats, parameter: Floats) -> Derivatives: ...

    @abstractmethod
    def chances(self, gap: Floats, parameter: Floats) -> Chances: ...

    def chances_to_lead(self, scores: Floats) -> Floats:
        """Return the chance that each of a field comes first, with no tie: by default, its share of the strength."""
        strengths = np.exp(scores - scores.max())
        return strengths / strengths.sum()

    def constant_loss(self, games: float) -> float:
        """Return what `derivatives` leaves out of the loss of so many games, since no gap changes it."""
        return 0.0

    def derivatives_into(
        self, wins: Wins, gap: Floats, parameter: Floats, flow: Floats, conductance: Floats
    ) -> Derivatives:
        """Fill `flow` and `conductance`, with each conductance `floored`, and return all the derivatives."""
        derivatives = self.derivatives(wins, gap, parameter)
        keep_finite(derivatives.flow, derivatives.conductance)
        flow[:] = derivatives.flow
        conductance[:] = derivatives.conductance
        return derivatives._replace(flow=flow, conductance=conductance)

    def expected_wins(self, wins: Wins, gap: Floats, parameter: Floats) -> Wins:
        """Return the mean of the results that these games could have had. Its curvature is the Fisher information."""
        games = wins.games
        win, draw, loss = self.chances(gap, parameter)
        return Wins.from_outcomes(games * win, games * draw, games * loss)

    def of_one_game(self, share: float, gap: Floats, parameter: Floats) -> Derivatives:
        """Return the derivatives at each gap for a single game in which a took this share."""
        return self.derivatives(Wins.of_single_games(np.full(len(gap), share)), gap, parameter)

    def residuals(self, wins: Wins, gap: Floats, parameter: Floats) -> list[Derivatives]:
        """Return flows whose squares add up, row by row, to those of the single games."""
        of_win = self.of_one_game(1.0, gap, parameter)
        of_loss = self.of_one_game(0.0, gap, parameter)
        squares = wins.of_a * of_win.flow**2 + wins.of_b * of_loss.flow**2
        squares -= wins.draw_mass * (of_win.flow - of_loss.flow) ** 2
        return [of_win._replace(flow=np.sqrt(squares.clip(min=0)))]

    def never_hurts(self, wins: Wins, change: Floats, parameter_change: Floats, tolerance: float) -> bool:
        """Tell whether no result gets less likely, however far the gaps and the parameter go in this direction."""
        hurts_a = (change < -tolerance) & (wins.of_a > 0)
        hurts_b = (change > tolerance) & (wins.of_b > 0)
        return not np.any(hurts_a | hurts_b)

    def steepness(self, parameter: Floats) -> float:
        """Return the slope of the expected share at a gap of 0, relative to the logistic function's."""
        return 1.0

    def reported(self, parameter: Floats) -> Reported | None:
        """Return its parameter as users know it, if it has one."""
        return None
