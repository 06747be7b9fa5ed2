"""Margins of victory: a's points less b's are Gaussian about the gap, so scores are in points."""

from typing import cast

import numpy as np

from fastbtl.compute.arrays import Floats
from fastbtl.compute.vectors import dot
from fastbtl.data.rows import Rows
from fastbtl.data.wins import Margins, Wins
from fastbtl.model.likelihoods.likelihood import Chances, Derivatives, Likelihood
from fastbtl.model.likelihoods.probit import Probit
from fastbtl.model.spec import Spec


def unit_of_score(rows: Rows, spec: Spec) -> float:
    """Return the size of gap that defaults are stated in: 1, or for margins their root mean square."""
    if spec.model != "margin":
        return 1.0
    squares = np.average(rows.columns.numbers["margin"] ** 2, weights=rows.games.wins.games)
    return float(np.sqrt(squares)) or 1.0


class Margin(Likelihood):
    """`sd` is the Gaussian's standard deviation. Who wins then follows the probit model, in that unit."""

    is_quadratic = True
    reads_points = True

    def __init__(self, sd: float) -> None:
        self.sd = sd
        self.blur = sd**-2

    def derivatives(self, wins: Wins, gap: Floats, parameter: Floats) -> Derivatives:
        conductance = wins.games / self.sd**2
        residual = cast(Margins, wins).margin - gap
        flow = conductance * residual
        return Derivatives(float(dot(flow, residual)) / 2, flow, conductance)

    def constant_loss(self, games: float) -> float:
        return games * float(np.log(self.sd * np.sqrt(2 * np.pi)))

    def chances(self, gap: Floats, parameter: Floats) -> Chances:
        return Probit().chances(gap / self.sd, parameter)

    def chances_to_lead(self, scores: Floats) -> Floats:
        return Probit().chances_to_lead(scores / self.sd)

    def expected_wins(self, wins: Wins, gap: Floats, parameter: Floats) -> Wins:
        return Margins(wins.tally, gap)

    def residuals(self, wins: Wins, gap: Floats, parameter: Floats) -> list[Derivatives]:
        return [self.derivatives(wins, gap, parameter).with_flows_times(wins.games**-0.5)]

    def never_hurts(self, wins: Wins, change: Floats, parameter_change: Floats, tolerance: float) -> bool:
        return False  # any gap can be too wide

    def steepness(self, parameter: Floats) -> float:
        return Probit().steepness(parameter) / self.sd
