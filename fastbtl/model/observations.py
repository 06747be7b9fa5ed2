"""A likelihood bound to games: their loss as a function of theta."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, NamedTuple, Protocol

import numpy as np

from fastbtl.compute.arrays import Floats
from fastbtl.compute.threads import in_chunks
from fastbtl.compute.vectors import largest
from fastbtl.data.pairs import Pairs
from fastbtl.data.wins import Wins
from fastbtl.laplacian.inverse.probes import side_by_side
from fastbtl.model.design import Design
from fastbtl.model.likelihoods.likelihood import Derivatives, Likelihood
from fastbtl.model.slopes import Slopes

if TYPE_CHECKING:
    from scipy.sparse import csc_array

TRUSTED_CHANGE = 4.0  # of one gap in one Newton step: its curvature changes by at most e^4
_NOISE_IN_DIRECTION = 1e-7  # of its largest entry; a smaller change in a gap is the solver's error
_SMALLEST_CHANGE = 1e-12  # in a gap, below which a direction is only rounding
_FIRST_ROWS = 1_000  # among which some result nearly always gets less likely, which spares a look at the rest


class Observations(Protocol):
    """What was seen. Its loss has a flow and a conductance on each row of `design`."""

    design: Design
    likelihood: Likelihood  # of a game between two items

    @property
    def pairs(self) -> Pairs:
        """The two nodes of each row, and their wins. Teams have no such pairs."""

    def slopes(self, theta: Floats, *, expected: bool = False) -> Slopes:
        """Evaluate the loss and its derivatives. With `expected`, the curvatures are the Fisher information."""

    def overreach(self, theta: Floats, step: Floats) -> float:
        """Return the largest change in a gap, relative to the larger of that gap and TRUSTED_CHANGE."""

    def is_endless(self, direction: Floats) -> bool:
        """Tell whether the loss falls for ever in a direction."""

    def row_gradients(self, theta: Floats) -> "csc_array":
        """Return a column for each game or choice set, which is the sum of its observations' gradients."""

    def residual_factor(self, theta: Floats) -> "csc_array":
        """Return F, with F F' the sum over the observations of each one's gradient times its transpose."""


def largest_overreach(gaps: Callable[[Floats, slice], Floats], rows: int, theta: Floats, step: Floats) -> float:
    def in_chunk(chunk: slice) -> float:
        trusted = np.maximum(np.abs(gaps(theta, chunk)), TRUSTED_CHANGE)
        return float(largest(gaps(step, chunk) / trusted))

    return max(in_chunks(in_chunk, rows), default=0.0)


class _ChunkTotals(NamedTuple):
    """The loss of some rows, and their part in the slope and in the unexplained curvature of the parameter."""

    loss: float = 0.0
    parameter_descent: float = 0.0
    parameter_curvature: float = 0.0


class PairObservations:
    """Games between two sides, with a row of `wins` for each row of the `design`."""

    def __init__(self, likelihood: Likelihood, wins: Wins, design: Design) -> None:
        self.likelihood = likelihood
        self.wins = wins
        self.design = design

    @classmethod
    def of_pairs(cls, likelihood: Likelihood, pairs: Pairs) -> "PairObservations":
        """Observe games whose gap is just the difference between two nodes."""
        return cls(likelihood, pairs.wins, Design.of_edges(pairs.edges))

    @property
    def pairs(self) -> Pairs:
        return Pairs(self.design.edges, self.wins.tally)

    def with_wins(self, wins: Wins) -> "PairObservations":
        return PairObservations(self.likelihood, wins, self.design)

    def slopes(self, theta: Floats, *, expected: bool = False) -> Slopes:
        rows = len(self.wins)
        has_parameter = len(theta) > self.design.size
        flow, conductance = np.empty(rows), np.empty(rows)
        border = self.design.border
        if has_parameter:  # it acts as one more covariate, as far as its curvature is tied to the gap's
            border = np.vstack([border, np.empty(rows)])
        fill = partial(self._fill_chunk, theta, flow, conductance, border, expected=expected)
        totals = _ChunkTotals(*np.sum([_ChunkTotals(), *in_chunks(fill, rows)], axis=0))
        border_descent = np.einsum("ke,e->k", border, flow)
        corner = np.zeros((len(border), len(border)))
        if has_parameter:
            border_descent[-1] = totals.parameter_descent
            corner[-1, -1] = max(totals.parameter_curvature, 0.0)
        return Slopes(float(totals.loss), flow, conductance, border_descent, border, corner)

    def _fill_chunk(
        self, theta: Floats, flow: Floats, conductance: Floats, border: Floats, chunk: slice, *, expected: bool
    ) -> _ChunkTotals:
        parameter = theta[self.design.size :]
        gaps = self.design.gaps(theta, chunk)
        wins = self.likelihood.expected_wins(self.wins[chunk], gaps, parameter) if expected else self.wins[chunk]
        derivatives = self.likelihood.derivatives_into(wins, gaps, parameter, flow[chunk], conductance[chunk])
        if derivatives.of_parameter is None:
            return _ChunkTotals(derivatives.loss)
        parameter_flow, coupling, curvature = derivatives.of_parameter
        border[-1, chunk] = coupling / derivatives.conductance
        unexplained = curvature - border[-1, chunk] * coupling
        return _ChunkTotals(derivatives.loss, parameter_flow.sum(), unexplained.sum())

    def overreach(self, theta: Floats, step: Floats) -> float:
        if self.likelihood.is_quadratic:
            return 0.0
        return largest_overreach(self.design.gaps, len(self.wins), theta, step)

    def is_endless(self, direction: Floats) -> bool:
        change = self.design.gaps(direction)
        tolerance = _NOISE_IN_DIRECTION * float(largest(direction))
        if tolerance < _SMALLEST_CHANGE or largest(change) <= tolerance:
            return False
        parameter_change = direction[self.design.size :]
        return all(
            self.likelihood.never_hurts(self.wins[rows], change[rows], parameter_change, tolerance)
            for rows in (slice(_FIRST_ROWS), slice(None))
        )

    def _gradients(self, derivatives: Derivatives) -> "csc_array":
        border = self.design.border * derivatives.flow
        if derivatives.of_parameter is not None:
            border = np.vstack([border, derivatives.of_parameter.flow])
        return self.design.scaled_columns(derivatives.flow, border)

    def row_gradients(self, theta: Floats) -> "csc_array":
        parameter = theta[self.design.size :]
        return self._gradients(self.likelihood.derivatives(self.wins, self.design.gaps(theta), parameter))

    def residual_factor(self, theta: Floats) -> "csc_array":
        parameter = theta[self.design.size :]
        residuals = self.likelihood.residuals(self.wins, self.design.gaps(theta), parameter)
        return side_by_side([self._gradients(derivatives) for derivatives in residuals])
