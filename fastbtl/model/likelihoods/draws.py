"""What the laws with three results share. Each has one parameter, which sets how common draws are."""

from abc import abstractmethod

import numpy as np

from fastbtl.compute.arrays import EPSILON, Floats
from fastbtl.model.likelihoods.likelihood import Derivatives, Likelihood

OUTCOME_TALLIES = np.array([[1.0, 0, 0], [0.5, 0.5, 0.25], [0, 1, 0]])  # of a win, a draw and a loss


def draws_in(tally: Floats) -> Floats:
    return 4 * tally[:, 2] if tally.shape[1] > 2 else np.zeros(len(tally))


def _outcomes(tally: Floats) -> list[Floats]:
    """Wins, draws and losses. What rounding leaves of a difference is none."""
    draws = draws_in(tally)
    won, lost = (
        np.where(side - draws / 2 > 8 * EPSILON * side, side - draws / 2, 0) for side in (tally[:, 0], tally[:, 1])
    )
    return [won, draws, lost]


class DrawLikelihood(Likelihood):
    def __init__(self, drawn: float) -> None:
        """`drawn` is the share of all games that were."""
        self.start = np.array([self.between_equals(drawn)])

    @staticmethod
    @abstractmethod
    def between_equals(drawn: float) -> float:
        """The parameter under which equal items draw this often."""

    @abstractmethod
    def margin(self, parameter: float) -> float:
        """The gap beyond which, as everything grows, a win becomes certain."""

    def residuals(self, tally: Floats, gap: Floats, parameter: Floats) -> list[Derivatives]:
        singles = (self.derivatives(np.tile(unit, (len(gap), 1)), gap, parameter) for unit in OUTCOME_TALLIES)
        return [
            derivatives._replace(
                flow=derivatives.flow * np.sqrt(count), parameter_flow=derivatives.parameter_flow * np.sqrt(count)
            )
            for derivatives, count in zip(singles, _outcomes(tally), strict=True)
        ]

    def never_hurts(self, tally: Floats, change: Floats, parameter_change: Floats, slack: float) -> bool:
        (won, drawn, lost), margin = _outcomes(tally), self.margin(parameter_change[0])
        shortfall = np.where(won > 0, margin - change, 0), np.where(lost > 0, margin + change, 0)
        return bool(max(*map(np.max, shortfall), np.max(np.where(drawn > 0, np.abs(change) - margin, 0))) <= slack)
