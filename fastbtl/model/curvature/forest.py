"""A matrix of springs that form a forest, plus a shift. It is solved exactly, in one pass up and one down."""

from functools import cached_property

import numpy as np

from fastbtl.compute.arrays import INDEX, NO_VALUES, Floats, Ints
from fastbtl.laplacian.graph.bundles import Bundles, bundle_variances, factor_bundles, solve_bundles
from fastbtl.laplacian.graph.edges import Edges
from fastbtl.laplacian.graph.grounding import Grounding
from fastbtl.model.contrast import Contrast


class Forest:
    """The springs are listed as a `Gaussian` lists them, and the `fixed` unknowns are held at 0."""

    def __init__(self, springs: Edges, stiffness: Floats, shift: Floats, fixed: Ints) -> None:
        grounding = Grounding(springs, fixed)
        forest = grounding.edges
        unknowns = np.arange(springs.n, dtype=INDEX)
        parent = unknowns.copy()
        parent[forest.a] = forest.b
        trees = Bundles(parent, np.flatnonzero(parent == unknowns), unknowns, NO_VALUES)
        self._factor = factor_bundles(trees, forest, grounding.inner(stiffness), grounding.shift(stiffness, shift))
        self._fixed = fixed

    def solve(self, rhs: Floats) -> Floats:
        """Solve for a vector or one block, which must be 0 at the fixed unknowns."""
        solution = rhs.copy()
        solve_bundles(0, np.array([0, len(rhs)]), self._factor, solution)
        return solution

    @cached_property
    def _variances(self) -> tuple[Floats, Floats]:
        of_unknowns, of_springs = bundle_variances(self._factor)
        of_unknowns[self._fixed] = 0
        return of_unknowns, of_springs

    @property
    def largest_variance(self) -> float:
        of_unknowns, _ = self._variances
        return float(of_unknowns.max())

    def variances(self, contrast: Contrast) -> Floats:
        """Return the variances of rows such as `along_springs` takes, under the inverse of this matrix."""
        return along_springs(contrast, self._factor.parent, *self._variances)


def along_springs(contrast: Contrast, parents: Ints | None, of_nodes: Floats, of_springs: Floats | None) -> Floats:
    """Find the variances of rows that each hold one node, as their first entry, and perhaps its parent.

    `of_springs` has the variance of each node less its parent. Other entries are ignored.
    """
    node = contrast.index[0]
    on_node = np.sum(contrast.weight * (contrast.index == node), axis=0)
    if parents is None or of_springs is None:
        return on_node**2 * of_nodes[node]
    parent = parents[node]
    on_parent = np.sum(contrast.weight * (contrast.index == parent), axis=0) * (parent != node)
    # var(u x + v y) = (u + v) (u var(x) + v var(y)) - u v var(x - y)
    of_ends = on_node * of_nodes[node] + on_parent * of_nodes[parent]
    return (on_node + on_parent) * of_ends - on_node * on_parent * of_springs[node]
