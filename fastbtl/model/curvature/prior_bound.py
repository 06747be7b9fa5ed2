"""A bound on the error of a solve, for a Hessian H that is no Laplacian.

H is the prior's precision P plus the games' information, so H^-1 is at most P^-1. The error e = H^-1 r that a
residual r leaves therefore has e'He at most r'P^-1 r. By Cauchy and Schwarz, the root of that bounds the error of every
contrast, in units of its own standard error. P is a forest of springs, so it is solved exactly in one pass.
"""

import numpy as np

from fastbtl.compute.arrays import INDEX, NO_VALUES, Floats, Ints
from fastbtl.compute.vectors import dot
from fastbtl.laplacian.graph.bundles import Bundles, bundle_variances, factor_bundles, solve_bundles
from fastbtl.laplacian.graph.edges import Edges
from fastbtl.laplacian.graph.grounding import Grounding


class PriorBound:
    """The prior must be proper. No unknown has a standard error above `widest_sd`."""

    def __init__(self, springs: Edges, stiffness: Floats, shift: Floats, fixed: Ints) -> None:
        grounding = Grounding(springs, fixed)
        forest = grounding.edges
        unknowns = np.arange(springs.n, dtype=INDEX)
        parent = unknowns.copy()
        parent[forest.a] = forest.b
        trees = Bundles(parent, np.flatnonzero(parent == unknowns), unknowns, NO_VALUES)
        self._factor = factor_bundles(trees, forest, grounding.inner(stiffness), grounding.shift(stiffness, shift))
        variances, _ = bundle_variances(self._factor)
        self.widest_sd = float(np.sqrt(variances.max()))

    def energy(self, residual: Floats) -> float:
        """Return r'P^-1 r, which is no less than the energy e'He of the error."""
        solution = residual.copy()
        solve_bundles(0, np.array([0, len(residual)]), self._factor, solution)
        return float(dot(residual, solution))
