"""When x is good enough: its error, estimated at every vertex in the units of x, is within tolerance there.

A residual's norm cannot say that, since a large error behind a light edge leaves a tiny residual. So the residual is
sent home along a spanning forest of heavy edges. The other edges could only help to carry it, so the voltages that the
forest needs overstate the error, at any spread of conductances. What rounding may have hidden is sent along with it.
"""

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple, cast

import numpy as np

from fastbtl.compute.arrays import EPSILON, Floats, PerColumn
from fastbtl.compute.lanes import zeros
from fastbtl.compute.vectors import largest, norm, put, take
from fastbtl.laplacian import tuning
from fastbtl.laplacian.equations import Load
from fastbtl.laplacian.escalation import Escalation
from fastbtl.laplacian.graph.factor import Factor, levelled, push_forward, substitute_back

Tolerance = Callable[[Floats], PerColumn]  # from x, the error allowed at each vertex

_DROP_ROUNDING = 16 * EPSILON  # of the largest drop: its last digits, which no x can be asked to resolve
_LEAST_TOLERANCE = 1e-305  # so that an error of 0 is within a tolerance of 0


def error_share(rtol: float) -> float:
    """Return the error that this rtol allows in x, as a share of its component's largest value."""
    return max(tuning.ERROR_PER_RTOL * rtol, tuning.FINEST_ERROR)


def relative_tolerance(load: Load, rtol: float) -> Tolerance:
    """Allow a share of each component's largest value; where x is all but 0, the last digits of the drops."""
    components = load.matrix.components
    share = error_share(rtol)

    def tolerance(x: Floats) -> Floats:
        allowed = np.maximum(share * components.largest(x), _DROP_ROUNDING * load.largest_drop)
        return components.spread(allowed)

    return tolerance


def _excess(error: PerColumn, tolerance: PerColumn) -> Floats:
    """Return the error over its tolerance. That is above 1 where the error is too large, or is no number."""
    if np.ndim(error) and np.size(tolerance) < np.size(error):  # one tolerance a column
        error = largest(cast(Floats, error))[None]
    excess = np.abs(error) / np.maximum(tolerance, _LEAST_TOLERANCE)
    return np.asarray(np.fmin(excess, np.inf))  # fmin replaces NaN


class ErrorEstimate(NamedTuple):
    """The true residual of some x, and its error over the tolerance: at each vertex, or the worst of each column."""

    residual: Floats
    excess: Floats


class ErrorEstimator:
    """Estimates the errors of solutions for one load. `eliminated` removes its matrix's low-degree vertices.

    Once plain sums could have hidden an error, it `sums_exactly` from then on.
    """

    def __init__(self, load: Load, tolerance: Tolerance, eliminated: Factor | None, escalation: Escalation) -> None:
        self.load = load
        self._matrix = load.matrix
        self._tolerance = tolerance
        self._eliminated = eliminated
        self._escalation = escalation
        self.sums_exactly = load.matrix.is_ill_conditioned

    def residual(self, x: Floats | None) -> Floats:
        """Return the true residual of x. None stands for zeros."""
        return self.load.residual(x, exact=self.sums_exactly)

    def estimate(self, x: Floats, to_go: Floats | None) -> ErrorEstimate:
        """Estimate the error of x.

        `to_go` is the stage's own estimate of it, which serves wherever rounding cannot have misled that.
        """
        tolerance = self._tolerance(x)
        hidden = 0.0
        if not self.sums_exactly:
            hidden = float(_excess(self._plain_rounding(x), np.min(tolerance, axis=0)).max())
            self.sums_exactly = hidden >= tuning.MOST_HIDDEN
        r = self.residual(x)
        if to_go is not None and not self.sums_exactly:
            return ErrorEstimate(r, _excess(to_go, tolerance) / (1 - hidden))
        error = self._voltages(self._matrix.balance(r.copy()))
        if self.sums_exactly:
            return ErrorEstimate(r, _excess(np.abs(error) + self._exact_rounding(x, r), tolerance))
        return ErrorEstimate(r, _excess(error, tolerance) + hidden)

    def _voltages(self, currents: Floats) -> Floats:
        """Overwrite the currents with the voltages that would carry them along the forest, and return those."""
        matrix = self._matrix
        core = self._escalation.stage.core
        eliminated = self._eliminated
        if eliminated is not None:
            push_forward(eliminated, currents)
        in_core = take(currents, core.vertices, zeros(len(core.vertices), currents))
        put(core.forest_voltages(in_core), core.vertices, currents, np.ones(currents.shape[1:]))
        if eliminated is not None:
            if len(matrix.shift):
                eliminated = levelled(eliminated, matrix.components.label, matrix.levels.total_shift)
            substitute_back(eliminated, currents)
        return currents

    @cached_property
    def _resistance(self) -> float:
        """Roughly the largest resistance that a rounding error can meet: of a light edge, a thin core or a chain."""
        matrix = self._matrix
        eliminated = self._eliminated
        thinness = matrix.topology.search.depth**2 / max(len(matrix.topology.core_vertices), 1)
        chain = 0.0 if eliminated is None else float(eliminated.inverse_pivot.max(initial=0))
        return max(max(thinness, 1) / matrix.weakest_cut, chain)

    def _plain_rounding(self, x: Floats) -> PerColumn:
        """Return the most that plain sums are likely to have hidden anywhere. This needs no forest."""
        load = self.load
        flows: PerColumn = load.flow_size
        if load.rhs is not None:
            currents = norm(load.rhs)
            flows = flows + currents + np.sqrt(self._matrix.heaviest * norm(x)) * np.sqrt(currents)
        return EPSILON * self._resistance * flows

    def _exact_rounding(self, x: Floats, r: Floats) -> Floats:
        """Return what even compensated sums may have hidden, at each vertex."""
        load = self.load
        matrix = self._matrix
        hidden = self._voltages(EPSILON * (np.abs(r) + EPSILON * load.throughput(x)))
        if load.rhs is not None and np.ndim(load.level):
            cancelled = matrix.levels.set_by(np.abs(load.rhs))
            hidden += EPSILON**2 * matrix.components.spread(cancelled)
        return tuning.ROUNDING_MARGIN * hidden
