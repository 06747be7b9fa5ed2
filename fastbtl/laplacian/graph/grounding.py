"""Vertices with given values. Each becomes part of the ground, so an edge to one becomes a shift at its other end."""

import numpy as np

from fastbtl.compute.arrays import Floats, Ints
from fastbtl.laplacian.graph.edges import Edges


class Grounding:
    """`edges` are those between free vertices. Fixed vertices keep their numbers, with an identity row each."""

    def __init__(self, whole: Edges, fixed: Ints) -> None:
        self.whole, self.fixed, self.edges = whole, fixed, whole
        if not len(fixed):
            return
        is_fixed = np.zeros(whole.n, bool)
        is_fixed[fixed] = True
        at_a, at_b = is_fixed[whole.a], is_fixed[whole.b]
        self._inner, self._boundary = np.flatnonzero(~at_a & ~at_b), np.flatnonzero(at_a != at_b)
        self.edges = Edges(whole.a[self._inner], whole.b[self._inner], whole.n)
        a, b, flipped = whole.a[self._boundary], whole.b[self._boundary], at_a[self._boundary]
        self._free_end, self._fixed_end = np.where(flipped, b, a), np.where(flipped, a, b)
        self._sign = np.where(flipped, -1.0, 1.0)

    def inner(self, values: Floats) -> Floats:
        """Those of the whole graph's values that belong to `edges`."""
        return values[self._inner] if len(self.fixed) and len(values) else values

    def _at_free_ends(self, values: Floats | float, conductance: Floats) -> Floats:
        weights = values * (conductance[self._boundary] if len(conductance) else np.ones(len(self._boundary)))
        return np.bincount(self._free_end, weights, self.edges.n).astype(float)

    def shift(self, conductance: Floats, shift: Floats) -> Floats:
        if not len(self.fixed):
            return shift
        total = self._at_free_ends(1.0, conductance) + (shift if len(shift) else 0.0)
        total[self.fixed] = 1
        return total

    def rhs(self, rhs: Floats, conductance: Floats, drop: Floats) -> Floats:
        """For fixed values of 0: what drives the free vertices, apart from the drops on `edges`."""
        if not len(self.fixed):
            return rhs
        total = rhs.copy()
        if len(drop):
            total += self._at_free_ends(self._sign * drop[self._boundary], conductance)
        total[self.fixed] = 0
        return total

    def pull(self, conductance: Floats, values: Floats) -> Floats:
        """What columns of values at the fixed vertices add to the right-hand side."""
        x = np.zeros((self.edges.n, values.shape[1]))
        x[self.fixed] = values
        return np.column_stack([self._at_free_ends(column[self._fixed_end], conductance) for column in x.T])
