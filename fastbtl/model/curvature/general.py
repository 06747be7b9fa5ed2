"""The Hessian where a game involves more than two unknowns, solved by conjugate gradients on Z' W Z.

A Laplacian stands in for it as the `Preconditioner`, and the prior bounds the error.
"""

from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, final

import numpy as np

from fastbtl.compute.arrays import INDEX, Floats, by_row, every, inverted
from fastbtl.compute.blas import serial_blas
from fastbtl.compute.lanes import column_groups, pack
from fastbtl.compute.vectors import dot, largest, norm
from fastbtl.errors import ConvergenceError
from fastbtl.laplacian import tuning
from fastbtl.laplacian.accuracy import Tolerance, error_share
from fastbtl.laplacian.graph.components import Components
from fastbtl.laplacian.inverse.inverse import positive_inverse
from fastbtl.laplacian.inverse.probes import side_by_side, vertex_factor
from fastbtl.laplacian.iteration.cg import Iterate, StoppingRule
from fastbtl.laplacian.solution import Solution
from fastbtl.model.contrast import Contrast
from fastbtl.model.curvature.curvature import Curvature
from fastbtl.model.curvature.item_blocks import ItemBlocks
from fastbtl.model.curvature.preconditioner import Preconditioner
from fastbtl.model.curvature.prior_bound import PriorBound
from fastbtl.model.curvature.structure import Structure
from fastbtl.model.slopes import Point
from fastbtl.support.wording import advice

if TYPE_CHECKING:
    from scipy.sparse import csc_array

_MOST_ITERATIONS = 10_000  # of one solve, past which something is wrong
_CHOLESKY_CONDITION = 1e10  # as the prior bounds it; up to here a dense inverse keeps six digits, and as a rule more
_DENSE_RTOL = 1e-10
_VARIANCE_RTOL = 1e-4  # which gives a variance to eight digits
_ENTRIES_FOR_BLOCKS = 12  # of Z, for each unknown

IsDone = Callable[[Floats, Floats], bool]  # of a solution and its residual


@final
class GeneralCurvature(Curvature):
    """The `preconditioner` may have been set up for other conductances, which are close to these."""

    def __init__(
        self, structure: Structure, conductance: Floats, shift: Floats, preconditioner: Preconditioner
    ) -> None:
        super().__init__(preconditioner.laplacian.system, structure.rows.width, conductance, shift, structure.fixed)
        self._structure = structure
        self._rows = structure.rows
        self._preconditioner = preconditioner

    @cached_property
    def _blocks(self) -> ItemBlocks:
        return ItemBlocks(self._structure, self.conductance, self.shift)

    @cached_property
    def _bound(self) -> PriorBound:
        return PriorBound(self._structure.prior_forest(self.conductance, self.shift))

    @cached_property
    def components(self) -> Components:
        return Components(np.zeros(self.inner_size, INDEX), 1)

    @cached_property
    def diagonal(self) -> Floats:
        return self._rows.gram_diagonal(self.conductance) + self.shift

    @property
    def is_small(self) -> bool:
        return self.inner_size <= tuning.EXACT_SIZE

    @cached_property
    def dense_inverse(self) -> Floats:
        # Adding up an uneven matrix would round its light rows away. The iteration never adds it up.
        if self.diagonal.max() * self._bound.widest_sd**2 > _CHOLESKY_CONDITION:
            return self.solve_inner(self.free_part(np.eye(self.inner_size)), _DENSE_RTOL)
        factor = self.noise_factor()
        matrix = (factor @ factor.T).toarray()
        matrix[self.fixed, self.fixed] = 1
        with serial_blas(matrix.size):
            return self.free_part(positive_inverse(matrix))

    def reweighted(self, conductance: Floats, shift: Floats) -> "GeneralCurvature":
        preconditioner = self._preconditioner
        if not preconditioner.suits(conductance, shift):
            preconditioner = preconditioner.reweighted(conductance, shift)
        return GeneralCurvature(self._structure, conductance, shift, preconditioner)

    def drops(self, x: Floats) -> Floats:
        return self._rows.times(x)

    def throughput(self, flow: Floats) -> Floats:
        return self._rows.magnitudes().weighted_sum(flow)

    def _multiply(self, x: Floats) -> Floats:
        product = self._rows.gram_times(self.conductance, x)
        product += by_row(self.shift, x)
        return product

    def _iterate(self, rhs: Floats, is_done: IsDone, budget: int | None, guess: Floats | None = None) -> Iterate:
        """Run preconditioned conjugate gradients on a vector, or on each column of a block.

        They take the flexible form, since the stand-in is solved with rounding.
        """
        budget = _MOST_ITERATIONS if budget is None else budget
        x = np.zeros(rhs.shape) if guess is None else guess.copy()
        residual = rhs.copy() if guess is None else rhs - self._multiply(x)
        direction = image = np.zeros(rhs.shape)
        inverse_energy = np.zeros(rhs.shape[1:])
        for iterations in range(budget):
            if not residual.any() or is_done(x, residual):
                return Iterate(x, iterations, True)
            preconditioned = self.free_part(self._preconditioner.apply(residual))
            direction = preconditioned - dot(preconditioned, image) * inverse_energy * direction
            image = self._multiply(direction)
            energy = np.asarray(dot(direction, image))
            if not (np.all(energy >= 0) and energy.any()):  # a block's spare columns have none
                return Iterate(x, iterations, False)
            inverse_energy = inverted(energy)
            length = dot(direction, residual) * inverse_energy
            x += length * direction
            residual -= length * image
        return Iterate(x, budget, is_done(x, residual))

    def _converge(self, rhs: Floats, is_done: IsDone, budget: int | None, guess: Floats | None = None) -> Iterate:
        found = self._iterate(rhs, is_done, budget, guess)
        if not found.reached:
            remedies = {} if budget is None else {"max_iter": "raise {}"}
            raise ConvergenceError(
                f"a solve did not converge in {found.iterations} iterations"
                + advice(**remedies, prior="set a larger {}")
            )
        return found

    def rough_step(self, point: Point, rule: StoppingRule) -> Iterate:
        descent = point.descent[: self.inner_size]
        return self._iterate(descent, lambda _, residual: bool(norm(residual) <= rule.target), rule.budget)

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
        load = self._rows.weighted_sum(self.conductance * drop)
        if rhs is not None:
            load += self.free_part(rhs)
        size = float(norm(load))
        if not size:
            return Solution(load, 0, 0.0)

        def is_done(x: Floats, residual: Floats) -> bool:
            if norm(residual) > rtol * size:
                return False
            allowed = error_share(rtol) * largest(x) if tolerance is None else np.min(tolerance(x))
            return bool(self._bound.widest_sd * np.sqrt(self._bound.energy(residual)) <= allowed)

        found = self._converge(load, is_done, max_iter, x0)
        return Solution(found.x, found.iterations, float(norm(load - self._multiply(found.x))) / size)

    def solve_inner(self, columns: Floats, rtol: float) -> Floats:
        """Each error is within `rtol` of its solution, in the energy norm."""

        def solve(rhs: Floats) -> Floats:
            return self._converge(rhs, lambda x, r: every(self._bound.energy(r) <= rtol**2 * dot(rhs, x)), None).x

        return self._by_parts(solve, columns)

    def variances(self, columns: Floats) -> Floats:
        """The error of c'x + r'x, with the residual r, is the square of that of x. So a rough solve will do."""
        inner = self.free_part(columns)
        x = self.solve_inner(inner, _VARIANCE_RTOL)
        residual = inner - self._by_parts(self._multiply, x)
        return dot(self.with_border(columns, x), columns) + dot(residual, x)

    def probe(self, columns: Floats, guess: Floats | None = None) -> Floats:
        if self.is_small:
            with serial_blas(self.inner_size**2):
                return self.dense_inverse @ columns

        def is_done(x: Floats, residual: Floats) -> bool:
            return every(self._bound.energy(residual) <= tuning.PROBE_ERROR**2)

        return self._by_parts(lambda rhs: self._converge(rhs, is_done, None).x, columns)

    def noise_factor(self) -> "csc_array":
        of_rows = self._rows.scaled(np.sqrt(self.conductance)).T
        return side_by_side([of_rows, vertex_factor(self.free_part(self.shift), self.inner_size)])

    def local_solve(self, columns: Floats) -> Floats:
        return self._blocks.solve(columns)

    def local_part(self, contrast: Contrast) -> Contrast:
        return self._blocks.first_block(contrast)

    def local_variances(self, contrast: Contrast) -> Floats:
        return self._blocks.variances(contrast)

    def _by_parts(self, solve: Callable[[Floats], Floats], columns: Floats) -> Floats:
        """Solve a block at a time where the products take most of the time, and otherwise a column at a time.

        A block reads the rows once for all its columns, but its vectors fall out of the cache.
        """
        count = columns.shape[1]
        has_many_rows = self._rows.matrix.nnz >= _ENTRIES_FOR_BLOCKS * self.inner_size
        solutions = np.empty(columns.shape)
        for part in column_groups(count) if has_many_rows else (slice(j, j + 1) for j in range(count)):
            solved = solve(pack(columns[:, part]))
            solutions[:, part] = solved.reshape(len(solved), -1)[:, : part.stop - part.start]
        return solutions
