"""The Hessian where every game joins two nodes. It is a Laplacian, so the solver vouches for each node's error."""

from functools import cached_property
from typing import TYPE_CHECKING, final

import numpy as np

from fastbtl.compute.arrays import NO_VALUES, Floats, Ints, PerColumn
from fastbtl.laplacian.accuracy import Tolerance
from fastbtl.laplacian.graph.bundles import bundle_variances
from fastbtl.laplacian.graph.components import Components
from fastbtl.laplacian.graph.edges import degrees, differences
from fastbtl.laplacian.grounded import GroundedSystem
from fastbtl.laplacian.inverse.inverse import Inverse
from fastbtl.laplacian.inverse.probes import matrix_factor
from fastbtl.laplacian.iteration.cg import Iterate, StoppingRule
from fastbtl.laplacian.solution import Solution
from fastbtl.model.contrast import Contrast
from fastbtl.model.curvature.curvature import Curvature
from fastbtl.model.curvature.forest import along_springs
from fastbtl.model.slopes import Point

if TYPE_CHECKING:
    from scipy.sparse import csc_array


@final
class LaplacianCurvature(Curvature):
    def __init__(self, matrix: GroundedSystem) -> None:
        super().__init__(matrix.system, matrix.edges.n, matrix.conductance, matrix.shift, matrix.grounding.fixed)
        self.edges = matrix.edges
        self._matrix = matrix

    @cached_property
    def inverse(self) -> Inverse:
        return Inverse(self.system)

    @property
    def components(self) -> Components:
        return self.system.components

    @property
    def diagonal(self) -> Floats:
        return self.system.diagonal

    @property
    def is_small(self) -> bool:
        return self.inverse.is_small

    @property
    def dense_inverse(self) -> Floats:
        return self.free_part(self.inverse.dense)

    @property
    def item(self) -> Ints:
        """The item of each node."""
        bundles = self.system.topology.bundles
        return np.arange(self.inner_size) if bundles is None else bundles.owner

    def reweighted(self, conductance: Floats, shift: Floats) -> "LaplacianCurvature":
        return LaplacianCurvature(self._matrix.reweighted(conductance, shift))

    def drops(self, x: Floats) -> Floats:
        return differences(self.edges, x)

    def throughput(self, flow: Floats) -> Floats:
        return degrees(self.edges, flow)

    def solve_drops(
        self,
        drop: Floats,
        rhs: Floats | None = None,
        *,
        rtol: float,
        x0: Floats | None = None,
        max_iter: int | None = None,
        tolerance: Tolerance | None = None,
    ) -> Solution:
        return self._matrix.solve_drops(drop, rhs, rtol=rtol, x0=x0, max_iter=max_iter, tolerance=tolerance)

    def rough_step(self, point: Point, rule: StoppingRule) -> Iterate:
        levels = self.system.levels
        level: PerColumn = 0.0
        if not levels.centred.all():
            level = levels.set_by(self._matrix.grounding.rhs(point.pull, NO_VALUES, point.slopes.flow))
        return self.system.correction(point.descent[: self.inner_size].copy(), rule, level)

    def solve_inner(self, columns: Floats, rtol: float) -> Floats:
        return self.inverse.solve(columns, rtol)

    def probe(self, columns: Floats, guess: Floats | None = None) -> Floats:
        return self.inverse.probe(columns, guess)

    def noise_factor(self) -> "csc_array":
        return matrix_factor(self.system)

    def local_solve(self, columns: Floats) -> Floats:
        return self.inverse.local(columns)

    def local_part(self, contrast: Contrast) -> Contrast:
        return contrast  # a score or a spring involves one item alone

    def local_variances(self, contrast: Contrast) -> Floats:
        return self.along_springs(contrast, *self._local_variances)

    @cached_property
    def _local_variances(self) -> tuple[Floats, Floats | None]:
        if self.inverse.bundle_factor is None:
            return self.free_part(self.inverse.local_variance()), None
        of_nodes, of_springs = bundle_variances(self.inverse.bundle_factor)
        return self.free_part(of_nodes), of_springs

    def along_springs(self, contrast: Contrast, of_nodes: Floats, of_springs: Floats | None) -> Floats:
        bundles = self.system.topology.bundles
        return along_springs(contrast, None if bundles is None else bundles.parent, of_nodes, of_springs)
