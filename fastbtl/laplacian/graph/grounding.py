"""Vertices with given values. Each becomes part of the ground, so an edge to one becomes a shift at its other end."""

import numpy as np

from fastbtl.compute.arrays import Floats, Ints, by_row
from fastbtl.laplacian.graph.edges import Edges


class Grounding:
    """`edges` are those between free vertices. Fixed vertices keep their numbers, with an identity row each."""

    def __init__(self, whole: Edges, fixed: Ints) -> None:
        self.whole = whole
        self.fixed = fixed
        self.edges = whole
        if not len(fixed):
            return
        is_fixed = np.zeros(whole.n, bool)
        is_fixed[fixed] = True
        is_a_fixed = is_fixed[whole.a]
        is_b_fixed = is_fixed[whole.b]
        self._inner = np.flatnonzero(~is_a_fixed & ~is_b_fixed)
        self._boundary = np.flatnonzero(is_a_fixed != is_b_fixed)
        self.edges = whole.select(self._inner)
        a, b = whole.a[self._boundary], whole.b[self._boundary]
        flipped = is_a_fixed[self._boundary]
        self._free_end = np.where(flipped, b, a)
        self._fixed_end = np.where(flipped, a, b)
        self._sign = np.where(flipped, -1.0, 1.0)

    def inner(self, values: Floats) -> Floats:
        """Select, from one value for each edge of the whole graph, those that belong to `edges`."""
        return values[self._inner] if len(self.fixed) and len(values) else values

    def _at_free_ends(self, drops: Floats, conductance: Floats) -> Floats:
        """Return what flows to each vertex, given one drop, or a row of them, on each edge to a fixed vertex."""
        flows = by_row(conductance[self._boundary], drops) if len(conductance) else drops
        total = np.zeros((self.edges.n, *drops.shape[1:]))
        np.add.at(total, self._free_end, flows)
        return total

    def shift(self, conductance: Floats, shift: Floats) -> Floats:
        """Return the shift, plus each free vertex's conductance to the fixed ones. Those get 1."""
        if not len(self.fixed):
            return shift
        total = self._at_free_ends(np.ones(len(self._boundary)), conductance) + (shift if len(shift) else 0.0)
        total[self.fixed] = 1
        return total

    def rhs(self, rhs: Floats, conductance: Floats, drop: Floats) -> Floats:
        """Return what drives the free vertices, apart from the drops on `edges`, if the fixed values are 0."""
        if not len(self.fixed):
            return rhs
        total = rhs.copy()
        if len(drop):
            total += self._at_free_ends(by_row(self._sign, drop[self._boundary]), conductance)
        total[self.fixed] = 0
        return total

    def pull(self, conductance: Floats, values: Floats) -> Floats:
        """Return what columns of values at the fixed vertices add to the right-hand side."""
        position = np.empty(self.edges.n, np.intp)
        position[self.fixed] = np.arange(len(self.fixed))
        return self._at_free_ends(values[position[self._fixed_end]], conductance)
