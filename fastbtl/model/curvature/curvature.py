"""What every kind of Hessian provides, and the border that they all treat alike."""

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Self

import numpy as np

from fastbtl.compute.arrays import Floats, Ints, by_row
from fastbtl.compute.vectors import dot
from fastbtl.laplacian.accuracy import Tolerance
from fastbtl.laplacian.graph.components import Components
from fastbtl.laplacian.iteration.cg import Iterate, StoppingRule
from fastbtl.laplacian.solution import Solution
from fastbtl.laplacian.system import System
from fastbtl.model.contrast import Contrast
from fastbtl.model.slopes import Point

if TYPE_CHECKING:
    from scipy.sparse import csc_array


class Curvature(ABC):
    """The Hessian [Z X]' W [Z X] + diag(shift), as `Slopes` describes it, with the means to solve it.

    A subclass solves the block of the inner unknowns, Z' W Z + diag(shift), with the fixed ones held at 0. The few
    columns X of the border are then eliminated through their Schur complement, at one solve each.

    Attributes
    ----------
    system
        The solver of the Laplacian: the inner block itself, or what stands in for it.
    conductance, shift
        The diagonal of W, and the prior's shift.
    fixed
        The inner unknowns that are held.
    absorbed
        For each column of the border, the values of the inner unknowns that imitate it best.
    schur
        The Schur complement of the border.
    border_iterations
        The conjugate gradient steps that it took to find those two.
    """

    def __init__(self, system: System, inner_size: int, conductance: Floats, shift: Floats, fixed: Ints) -> None:
        self.system = system
        self.conductance = conductance
        self.shift = shift
        self.fixed = fixed
        self.inner_size = inner_size
        self.absorbed = np.empty((0, inner_size))
        self.schur = np.empty((0, 0))
        self.border_iterations = 0

    @property
    def size(self) -> int:
        return self.inner_size + len(self.schur)

    @property
    @abstractmethod
    def components(self) -> Components:
        """The sets of inner unknowns that can be solved apart."""

    @property
    @abstractmethod
    def diagonal(self) -> Floats:
        """The diagonal of the inner block."""

    @property
    @abstractmethod
    def is_small(self) -> bool:
        """Whether the `dense_inverse` is affordable."""

    @property
    @abstractmethod
    def dense_inverse(self) -> Floats:
        """The inverse of the inner block."""

    @abstractmethod
    def reweighted(self, conductance: Floats, shift: Floats) -> Self:
        """Return the Hessian for other values on the same rows, with no border yet. It reuses this one's set-up."""

    @abstractmethod
    def drops(self, x: Floats) -> Floats:
        """Return Z x, the drop that inner values x cause along each row."""

    @abstractmethod
    def throughput(self, flow: Floats) -> Floats:
        """Return |Z|' flow, which adds up at each inner unknown some sizes of flows, one for each row."""

    @abstractmethod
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
        """Solve the inner block for Z' W drop + rhs, to a residual of `rtol` and an error within `tolerance`."""

    @abstractmethod
    def rough_step(self, point: Point, rule: StoppingRule) -> Iterate:
        """Solve the inner block for a point's descent, with no check on the error."""

    @abstractmethod
    def solve_inner(self, columns: Floats, rtol: float) -> Floats:
        """Solve the inner block accurately, for columns that are 0 at the fixed unknowns."""

    @abstractmethod
    def probe(self, columns: Floats, guess: Floats | None = None) -> Floats:
        """Solve it for columns of noise, just well enough that the squares of the solutions can be averaged."""

    @abstractmethod
    def noise_factor(self) -> "csc_array":
        """Return F, with F F' equal to the inner block."""

    @abstractmethod
    def local_solve(self, columns: Floats) -> Floats:
        """Solve for each item's unknowns as if those of all the others were held at 0."""

    @abstractmethod
    def local_part(self, contrast: Contrast) -> Contrast:
        """Keep the entries that `local_solve` solves together with each row's first."""

    @abstractmethod
    def local_variances(self, contrast: Contrast) -> Floats:
        """Return the variances of the rows of a `local_part`, if all the other items were known."""

    def free_part(self, values: Floats) -> Floats:
        """Return the rows of the inner unknowns, with 0 at the fixed ones."""
        if not len(self.fixed):
            return values[: self.inner_size]
        free = values[: self.inner_size].copy()
        free[self.fixed] = 0
        return free

    def add_border(self, border: Floats, corner: Floats | float, rtol: float, guess: Floats | None = None) -> None:
        """Eliminate the columns of a border. `guess` is the `absorbed` of a similar Hessian."""
        if not len(border):
            return
        self.absorbed = np.empty((len(border), self.inner_size))
        for j, column in enumerate(border):
            solution = self.solve_drops(column, rtol=rtol, x0=None if guess is None else guess[j])
            self.absorbed[j] = self.free_part(solution.x)
            self.border_iterations += solution.iterations
        # Built from what is left of the columns, it suffers no cancellation and only second-order solver error.
        left = self.unabsorbed(border)
        self.schur = np.einsum("ie,je->ij", left * self.conductance, left) + corner
        if len(self.shift):
            self.schur += np.einsum("iv,jv->ij", self.absorbed * self.shift, self.absorbed)

    def unabsorbed(self, border: Floats) -> Floats:
        """Return what the inner unknowns cannot imitate of the border's columns."""
        return border - np.reshape([self.drops(values) for values in self.absorbed], border.shape)

    def solve_schur(self, rhs: Floats) -> Floats:
        scale = 1 / np.sqrt(np.diag(self.schur))
        scaled_solution = np.linalg.solve(self.schur * scale * scale[:, None], by_row(scale, rhs))
        return by_row(scale, scaled_solution.astype(float))

    def with_border(self, rhs: Floats, inner_solution: Floats) -> Floats:
        """Return the whole solution for `rhs`, given that of the inner block for its inner rows."""
        if not len(self.schur):
            return inner_solution
        of_inner, of_border = rhs[: self.inner_size], rhs[self.inner_size :]
        border = self.solve_schur(of_border - np.einsum("kn,n...->k...", self.absorbed, of_inner))
        return np.concatenate([inner_solution - np.einsum("kn,k...->n...", self.absorbed, border), border])

    def variances(self, columns: Floats) -> Floats:
        """Return c' H^-1 c for each column c."""
        return dot(self.solve(columns), columns)

    def solve(self, columns: Floats, rtol: float = 1e-10) -> Floats:
        """Solve the whole Hessian for some columns."""
        return self.with_border(columns, self.solve_inner(self.free_part(columns), rtol))
