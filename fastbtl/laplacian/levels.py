"""The level of each component, which no edge can fix: either x has mean 0 there, or the shifts carry all the load."""

from functools import cached_property

import numpy as np

from fastbtl.compute.arrays import Floats, Ints, Mask, PerColumn, by_row, inverted
from fastbtl.laplacian.graph.components import Components

_FEW_BEARERS = 0.25  # share of the vertices with a shift, below which it pays to visit only those


class Levels:
    """Summing a component's equations cancels its edges, and leaves shift . x = sum(rhs).

    Imposing that directly keeps the level right however small the shift is. A `centred` component, whose shift must be
    uniform, has its right-hand side centred instead, and x has mean 0. Those with no shift are always centred.
    """

    def __init__(self, components: Components, shift: Floats, centred: Mask | None = None) -> None:
        self.components = components
        self.total_shift = components.totals(shift) if len(shift) else np.zeros(components.count)
        is_unshifted = self.total_shift == 0
        self.centred = is_unshifted if centred is None else is_unshifted | centred
        self.least_shift = float(shift.min()) if len(shift) else 0.0
        self._shift = shift

    @cached_property
    def _bearers(self) -> tuple[Ints | slice, Components, Floats]:
        """The vertices that have a part in their component's level, their components, and those parts."""
        components = self.components
        if self.centred.all():
            return slice(None), components, components.spread(1 / components.sizes)
        weight = np.where(components.spread(self.centred), 1.0, self._shift)
        vertices: Ints | slice = slice(None)
        is_bearer = weight != 0
        if np.count_nonzero(is_bearer) < _FEW_BEARERS * len(weight):
            vertices = np.flatnonzero(is_bearer)
            components = Components(components.label[vertices], components.count)
            weight = weight[vertices]
        return vertices, components, weight / components.spread(components.totals(weight))

    def _means(self, x: Floats) -> Floats:
        """Return each component's mean of x: a plain one if it is centred, and otherwise weighted by the shift."""
        if self.centred.all():  # a true division, so that a constant leaves exactly nothing
            return (self.components.totals(x).T / self.components.sizes).T
        vertices, components, shares = self._bearers
        return components.totals(np.ascontiguousarray(by_row(shares, x[vertices])))

    def level(self, x: Floats, wanted: PerColumn = 0.0) -> Floats:
        """Move each component of x, in place, until its weighted mean is as `wanted`."""
        return self.components.subtract(x, self._means(x) - wanted)

    def set_by(self, rhs: Floats) -> Floats:
        """Return the level that a right-hand side sets in each component."""
        return by_row(np.where(self.centred, 0.0, inverted(self.total_shift)), self.components.exact_totals(rhs))

    def offsets(self, rhs: Floats) -> list[Floats]:
        """Return what centres a right-hand side, as a large and a small part. Their rounded sum would leave a flow."""
        components = self.components
        sizes = np.where(self.centred, components.sizes, np.inf)
        large = np.ascontiguousarray(-(components.exact_totals(rhs).T / sizes).T)
        small = -(components.exact_totals(rhs, large).T / sizes).T
        return [large, small]

    def balance(self, residual: Floats, capacity: Floats | None = None) -> Floats:
        """Remove, in place, the net flow that rounding left in each component.

        A `capacity` puts it where it does least harm: a light vertex must not inherit a heavy one's rounding.
        """
        vertices, components, shares = self._bearers
        if capacity is not None:
            capacity = capacity[vertices]
            by_capacity = capacity * components.spread(inverted(components.totals(capacity)))
            shares = np.where(components.spread(self.centred) & (capacity > 0), by_capacity, shares)
        residual[vertices] -= by_row(shares, components.spread(self.components.totals(residual)))
        return residual

    def centre(self, columns: Floats) -> Floats:
        """Return a copy of any number of columns, with mean 0 in the centred components."""
        import scipy.sparse as sp

        components = self.components
        if components.count == 1:
            return columns - columns.mean(axis=0) * self.centred[0]
        shares = components.spread(self.centred / components.sizes)
        membership = sp.csc_array((shares, components.label, np.arange(len(columns) + 1)))
        return columns - (membership @ columns)[components.label]
