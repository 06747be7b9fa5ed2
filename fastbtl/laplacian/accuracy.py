"""When x is good enough: its error, estimated at every vertex in the units of x, is within tolerance there.

A residual's norm cannot say that, since a large error behind a light edge leaves a tiny residual. So the residual is
sent home along a spanning forest of heavy edges. The other edges could only help to carry it, so the voltages that the
forest needs overstate the error, at any spread of conductances. What rounding may have hidden is sent along with it.
"""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from fastbtl.compute.arrays import EPSILON, NO_INDICES, Floats, PerColumn, inverted
from fastbtl.compute.vectors import norm
from fastbtl.laplacian import tuning
from fastbtl.laplacian.equations import Load, Matrix
from fastbtl.laplacian.escalation import Escalation
from fastbtl.laplacian.graph.factor import Factor, push_forward, substitute_back
from fastbtl.laplacian.graph.tree import Forest, forest_factor, heavy_forest

Tolerance = Callable[[Floats], PerColumn]


def relative_tolerance(load: Load, rtol: float) -> Tolerance:
    """A share of each component's largest value; where x is all but 0, the last digits of the drops."""
    components, share = load.matrix.components, max(tuning.ERROR_PER_RTOL * rtol, tuning.FINEST_ERROR)

    def tolerance(x: Floats) -> Floats:
        return components.spread(np.maximum(share * components.largest(x), 16 * EPSILON * load.largest_drop))

    return tolerance


def _excess(error: PerColumn, tolerance: PerColumn) -> Floats:
    """Above 1 where the error is too large, or is no number."""
    return np.nan_to_num(np.asarray(error / np.maximum(tolerance, 1e-305)), copy=False, nan=np.inf, posinf=np.inf)


class Judge:
    """Estimates errors for one matrix, whose low-degree vertices `eliminated` removes."""

    def __init__(self, matrix: Matrix, eliminated: Factor | None, escalation: Escalation) -> None:
        self._matrix, self._eliminated, self._escalation = matrix, eliminated, escalation

    @cached_property
    def _factors(self) -> list[Factor]:
        stage, levels, n = self._escalation.stage, self._matrix.levels, self._matrix.edges.n
        graph, vertices, label = stage.operator.graph, stage.vertices, self._matrix.components.label
        core = stage.components
        roots = core.leaders(inverted(stage.inverse_diagonal)) if len(vertices) else NO_INDICES
        forest, shift = heavy_forest(graph, roots), np.zeros(n)
        shift[vertices] = graph.shift if len(graph.shift) else 0.0
        tree = forest_factor(
            Forest(vertices.take(forest.vertex), vertices.take(forest.parent), forest.conductance), shift
        )
        factors = (
            [tree]
            if self._eliminated is None
            else [self._eliminated._replace(inverse_pivot=self._eliminated.inverse_pivot.copy()), tree]
        )
        for factor in factors if len(self._matrix.shift) else ():
            # Where a root speaks for most of its component's shift, levelling has already put it right.
            last = np.flatnonzero(factor.neighbour[factor.start[:-1]] == factor.vertex)
            factor.inverse_pivot[
                last[factor.inverse_pivot[last] * levels.total_shift[label[factor.vertex[last]]] <= 2]
            ] = 0
        return factors

    def _voltages(self, currents: Floats) -> Floats:
        """In place."""
        for factor in self._factors:
            push_forward(factor, currents)
        for factor in reversed(self._factors):
            substitute_back(factor, currents)
        return currents

    @cached_property
    def _resistance(self) -> float:
        """Roughly the largest that a rounding error can meet: a light edge, a thin stretch of the core, or a chain."""
        matrix, eliminated = self._matrix, self._eliminated
        thinness = matrix.topology.search.depth**2 / max(len(matrix.topology.core_vertices), 1)
        chain = 0.0 if eliminated is None else float(eliminated.inverse_pivot.max(initial=0))
        return max(max(thinness, 1) / matrix.weakest_cut, chain)

    def _plain_rounding(self, load: Load, x: Floats) -> PerColumn:
        """The most that plain sums are likely to have hidden anywhere, found without the forest."""
        flows: PerColumn = self._matrix.size * load.largest_drop
        if load.rhs is not None:
            currents = norm(load.rhs)
            flows = flows + currents + np.sqrt(self._matrix.heaviest * norm(x)) * np.sqrt(currents)
        return tuning.ROUNDING_MARGIN * EPSILON * self._resistance * flows

    def excess(
        self, load: Load, x: Floats, r: Floats, tolerance: PerColumn, last_step: Floats | None, *, exact: bool
    ) -> tuple[Floats, bool]:
        """Error over tolerance at each vertex, and whether the residual `r` must be summed exactly to tell.

        `last_step` comes from a stage that sees every cut. Where rounding cannot mislead it, that estimate is sharper.
        """
        hidden = 0.0 if exact else float(_excess(self._plain_rounding(load, x), np.min(tolerance, axis=0)).max())
        if last_step is not None and not exact and hidden < 0.5:
            return _excess(tuning.STEP_MARGIN * np.abs(last_step), tolerance) / (1 - hidden), False
        error = np.abs(self._voltages(self._matrix.balance(r.copy())))
        if not exact:
            return _excess(error, tolerance) + min(hidden, 0.5), hidden >= 0.5
        noise = EPSILON * (np.abs(r) + EPSILON * load.throughput(x))
        error += tuning.ROUNDING_MARGIN * self._voltages(noise)
        if load.rhs is not None and np.ndim(load.level):
            cancelled = self._matrix.levels.wanted(np.abs(load.rhs))
            error += tuning.ROUNDING_MARGIN * EPSILON**2 * self._matrix.components.spread(cancelled)
        return _excess(error, tolerance), False
