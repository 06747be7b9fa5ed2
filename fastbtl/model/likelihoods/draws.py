"""What the laws with three results share. Each has one parameter, which sets how common draws are."""

from abc import abstractmethod
from copy import copy
from typing import Self

import numpy as np

from fastbtl.compute.arrays import Floats
from fastbtl.data.wins import OUTCOME_SHARES, Wins
from fastbtl.model.likelihoods.likelihood import Derivatives, Likelihood


class DrawLikelihood(Likelihood):
    def __init__(self, drawn: float) -> None:
        """Start from the share of all games that were `drawn`."""
        self.start = np.array([self.between_equals(drawn)])

    def fixed_at(self, parameter: Floats) -> Self:
        """Return the same law with a parameter that is not fitted."""
        other = copy(self)
        other.start = parameter
        other.is_fixed = True
        return other

    @staticmethod
    @abstractmethod
    def between_equals(drawn: float) -> float:
        """Return the parameter under which equal items draw this often."""

    @abstractmethod
    def margin(self, parameter: float) -> float:
        """Return the gap beyond which, as everything grows, a win becomes certain."""

    def residuals(self, wins: Wins, gap: Floats, parameter: Floats) -> list[Derivatives]:
        return [
            self.of_one_game(share, gap, parameter).with_flows_times(np.sqrt(games))
            for share, games in zip(OUTCOME_SHARES, wins.outcomes(), strict=True)
        ]

    def never_hurts(self, wins: Wins, change: Floats, parameter_change: Floats, tolerance: float) -> bool:
        won, drawn, lost = wins.outcomes()
        margin = self.margin(parameter_change[0])
        hurts_wins = (won > 0) & (margin - change > tolerance)
        hurts_losses = (lost > 0) & (margin + change > tolerance)
        hurts_draws = (drawn > 0) & (np.abs(change) - margin > tolerance)
        return not np.any(hurts_wins | hurts_losses | hurts_draws)
