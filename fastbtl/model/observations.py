"""A likelihood bound to data: the loss as a function of every score and of the extra parameters after them."""

from collections.abc import Callable, Mapping
from copy import copy
from typing import TYPE_CHECKING, NamedTuple, Protocol

import numpy as np

from fastbtl.compute.arrays import Floats
from fastbtl.compute.threads import in_chunks
from fastbtl.compute.vectors import largest
from fastbtl.data.pairs import Pairs
from fastbtl.laplacian.graph.edges import Edges, differences
from fastbtl.laplacian.inverse.probes import edge_columns, side_by_side
from fastbtl.model.likelihoods.likelihood import Derivatives, Likelihood

if TYPE_CHECKING:
    from scipy.sparse import csc_array

_SAMPLE = 1 << 15  # rows from which the typical size of a covariate is taken
TRUSTED_CHANGE = 4.0  # of one gap in one Newton step: its curvature changes by at most e^4


class Slopes(NamedTuple):
    """The loss, a flow whose divergence is the scores' descent, and the descent of the k extra parameters.

    The Hessian is [B columns']' diag(conductance) [B columns'] plus `extra` on its last k rows and columns.
    """

    loss: float
    flow: Floats
    conductance: Floats
    descent: Floats
    columns: Floats
    extra: Floats


class Observations(Protocol):
    edges: Edges
    likelihood: Likelihood  # of a game between two items
    scales: Floats  # the units of the covariates
    start: Floats  # of the extra parameters

    @property
    def pairs(self) -> Pairs:
        """The wins on each edge."""

    def slopes(self, theta: Floats, *, expected: bool = False) -> Slopes:
        """With `expected`, the curvatures are the Fisher information."""

    def overreach(self, theta: Floats, step: Floats) -> float:
        """The largest change in a gap, relative to the larger of that gap and TRUSTED_CHANGE."""

    def is_endless(self, direction: Floats) -> bool:
        """Whether the loss falls for ever in a direction."""

    def residual_factor(self, theta: Floats) -> "csc_array":
        """F with F F' the sum over observations of each one's gradient times its transpose."""


def largest_overreach(gaps: Callable[[Floats, slice], Floats], edges: int, theta: Floats, step: Floats) -> float:
    def of(part: slice) -> float:
        return float(largest(gaps(step, part) / np.maximum(np.abs(gaps(theta, part)), TRUSTED_CHANGE)))

    return max(in_chunks(of, edges), default=0.0)


def _typical(column: Floats) -> float:
    sizes = np.abs(column[:: 1 + len(column) // _SAMPLE])
    return float(np.median(sizes[sizes > 0])) if sizes.any() else float(largest(column)) or 1.0


class PairObservations:
    """Games whose gap is score_a - score_b + covariates . coefficients. The likelihood's own parameter comes last.

    Each covariate is kept in units of its typical size, `scales`, so that a coefficient's step compares with a score's.
    """

    def __init__(self, likelihood: Likelihood, pairs: Pairs, covariates: Mapping[str, Floats] | None = None) -> None:
        self.likelihood, self.pairs, self.edges = likelihood, pairs, pairs.edges
        columns = list((covariates or {}).values())
        self.scales = np.array([_typical(column) for column in columns])
        self.covariates = np.reshape(columns, (len(columns), len(pairs.tally))) / self.scales[:, None]
        self.start = np.r_[np.zeros(len(columns)), likelihood.start]
        self._own = self.edges.n + len(columns)

    def with_tally(self, tally: Floats) -> "PairObservations":
        other = copy(self)
        other.pairs = self.pairs._replace(tally=tally)
        return other

    def gaps(self, theta: Floats, part: slice = slice(None)) -> Floats:
        gap = differences(self.edges, theta, part)
        for coefficient, column in zip(theta[self.edges.n :], self.covariates, strict=False):
            gap += coefficient * column[part]
        return gap

    def slopes(self, theta: Floats, *, expected: bool = False) -> Slopes:
        m = len(self.edges.a)
        k = len(self.start)
        own = theta[self._own :]
        flow, conductance = np.empty(m), np.empty(m)
        columns = np.vstack([self.covariates, np.empty(m)]) if len(own) else self.covariates

        def fill(part: slice) -> tuple[float, float, float]:
            tally, gap = self.pairs.tally[part], self.gaps(theta, part)
            if expected:
                tally = self.likelihood.expected_tally(tally, gap, own)
            derivatives = self.likelihood.derivatives_into(tally, gap, own, flow[part], conductance[part])
            if not len(own):
                return derivatives.loss, 0.0, 0.0
            columns[-1, part] = column = derivatives.coupling / derivatives.conductance
            return (
                derivatives.loss,
                derivatives.parameter_flow.sum(),
                (derivatives.parameter_curvature - column * derivatives.coupling).sum(),
            )

        loss, own_descent, unexplained = np.sum([(0.0, 0.0, 0.0), *in_chunks(fill, m)], axis=0)
        descent = np.einsum("ke,e->k", columns, flow)
        extra = np.zeros((k, k))
        if len(own):
            descent[-1] = own_descent
            extra[-1, -1] = max(unexplained, 0.0)
        return Slopes(float(loss), flow, conductance, descent, columns, extra)

    def overreach(self, theta: Floats, step: Floats) -> float:
        return 0.0 if self.likelihood.is_quadratic else largest_overreach(self.gaps, len(self.edges.a), theta, step)

    def is_endless(self, direction: Floats) -> bool:
        change = self.gaps(direction)
        slack = 1e-7 * float(largest(direction))
        if slack < 1e-12 or largest(change) <= slack:
            return False
        return all(  # the first few rows nearly always say no
            self.likelihood.never_hurts(self.pairs.tally[rows], change[rows], direction[self._own :], slack)
            for rows in (slice(1000), slice(None))
        )

    def _gradients(self, derivatives: Derivatives) -> "csc_array":
        own = [derivatives.parameter_flow] * bool(len(self.likelihood.start))
        return edge_columns(self.edges, derivatives.flow, np.vstack([self.covariates * derivatives.flow, *own]))

    def row_gradients(self, theta: Floats) -> "csc_array":
        """A column for each row: the sum of its games' gradients."""
        return self._gradients(self.likelihood.derivatives(self.pairs.tally, self.gaps(theta), theta[self._own :]))

    def residual_factor(self, theta: Floats) -> "csc_array":
        residuals = self.likelihood.residuals(self.pairs.tally, self.gaps(theta), theta[self._own :])
        return side_by_side([self._gradients(derivatives) for derivatives in residuals])
