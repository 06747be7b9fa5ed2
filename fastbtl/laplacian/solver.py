"""The public face of the solver."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike

from fastbtl.compute.jit import NO_VALUES, Array
from fastbtl.compute.threads import thread_count, using_threads
from fastbtl.errors import DataError, require_count, require_fraction
from fastbtl.laplacian.adjacency import checked_vector, compact, from_adjacency, from_ends, real_array
from fastbtl.laplacian.cg import Preconditioner
from fastbtl.laplacian.edges import Edges, add_net_flow
from fastbtl.laplacian.system import Solution, System
from fastbtl.laplacian.topology import Topology

if TYPE_CHECKING:
    from scipy.sparse.linalg import LinearOperator


class LaplacianSolver:
    """Solves (L + diag(shift)) x = rhs for the Laplacian L of a graph, in near-linear time.

    One solver may be used from several threads at once.

    Parameters
    ----------
    adjacency : sparse matrix or array
        Symmetric, non-negative conductances. The diagonal is ignored.
    shift : float or array_like, optional
        Non-negative, added to the diagonal.
    preconditioner : {"auto", "amg", "jacobi", "direct"}, optional
    threads : int, optional
        By default, the cores available. Results do not depend on it.

    Raises
    ------
    DataError
        If the graph is asymmetric, or a value is negative or not finite.
    """

    def __init__(
        self, adjacency: Any, *, shift: ArrayLike = 0.0, preconditioner: str = "auto", threads: int | None = None
    ) -> None:
        self._set_up(*from_adjacency(adjacency), shift, preconditioner, threads, rows=None)

    @classmethod
    def from_edges(
        cls,
        a: ArrayLike,
        b: ArrayLike,
        conductances: ArrayLike | None = None,
        *,
        n: int | None = None,
        shift: ArrayLike = 0.0,
        preconditioner: str = "auto",
        threads: int | None = None,
    ) -> Self:
        """Build a solver from a list of edges, each given once.

        Parameters
        ----------
        a, b : array_like of int
            The ends of each edge. Repeated edges add up; loops are ignored.
        conductances : array_like, optional
            One for each edge; by default 1.
        n : int, optional
            The number of vertices; by default one more than the largest.
        shift, preconditioner, threads
            As for `LaplacianSolver`.

        Returns
        -------
        LaplacianSolver
        """
        rows, solver = from_ends(a, b, n), cls.__new__(cls)
        solver._set_up(*_conducting(rows, conductances), shift, preconditioner, threads, rows=rows)
        return solver

    def _set_up(
        self, edges: Edges, conductance: Array, shift: Any, preconditioner: str, threads: int | None, rows: Edges | None
    ) -> None:
        if not edges.n:
            raise DataError("the graph has no vertices")
        self._threads, self._rows = thread_count(threads), rows
        shift, conductance = compact(checked_vector(shift, edges.n, "shift"), 0), compact(conductance, 1)
        with using_threads(self._threads):
            self._system = System(Topology(edges, weighted=len(conductance) > 0), conductance, shift, preconditioner)

    def solve(
        self, rhs: ArrayLike, *, rtol: float = 1e-8, x0: ArrayLike | None = None, max_iter: int | None = None
    ) -> Solution:
        """Solve for one right-hand side or several.

        On a component with no shift, `rhs` is centred first and `x` has mean 0: it is the pseudo-inverse times `rhs`.

        Parameters
        ----------
        rhs : array_like, shape (n,) or (n, k)
        rtol : float, optional
            Bound on each column's true residual, relative to the centred `rhs`. The rounding floor also counts.
        x0 : array_like, optional
            A first guess, shaped like `rhs`.
        max_iter : int, optional
            The most conjugate gradient steps to take.

        Returns
        -------
        Solution
            With `x`, `iterations` and `residual`.

        Raises
        ------
        ConvergenceError
            If `rtol` is missed.
        """
        require_fraction(rtol=rtol)
        require_count(max_iter=max_iter)
        right, guess = self._columns(rhs, "rhs"), None if x0 is None else self._columns(x0, "x0")
        if guess is not None and guess.shape != right.shape:
            raise DataError(f"x0 has {guess.shape[1]} columns, but rhs has {right.shape[1]}")
        with using_threads(self._threads):
            solution = self._system.solve_columns(right, x0=guess, rtol=rtol, max_iter=max_iter)
        return solution._replace(x=solution.x.reshape(np.shape(rhs)))

    def _columns(self, values: ArrayLike, name: str) -> Array:
        array, n = real_array(values, name), self._system.edges.n
        if array.ndim not in (1, 2) or len(array) != n:
            raise DataError(f"{name} must have shape ({n},) or ({n}, k), not {array.shape}")
        if not np.isfinite(array).all():
            raise DataError(f"{name} is not finite in row {np.argwhere(~np.isfinite(array))[0, 0]}")
        return array[:, None] if array.ndim == 1 else array

    def reweighted(self, conductances: Any) -> Self:
        """A solver for the same graph with other conductances. This one is unchanged.

        The set-up is reused while the same edges conduct.

        Parameters
        ----------
        conductances : array_like or matrix
            One for each row given to `from_edges`, or an adjacency matrix.

        Returns
        -------
        LaplacianSolver
        """
        old = self._system
        if np.ndim(conductances) == 2:
            edges, conductance = from_adjacency(conductances)
        elif self._rows is None:
            raise DataError("this solver was built from a matrix, so reweighted needs a matrix too")
        else:
            edges, conductance = _conducting(self._rows, conductances)
        if edges.n != old.edges.n:
            raise DataError(f"the matrix has {edges.n:,} vertices, but the solver has {old.edges.n:,}")
        solver = type(self).__new__(type(self))
        solver._threads, solver._rows = self._threads, self._rows
        with using_threads(self._threads):
            if np.array_equal(edges.a, old.edges.a) and np.array_equal(edges.b, old.edges.b):
                solver._system = old.reweighted(conductance, old.shift)
            else:
                solver._system = System(Topology(edges), conductance, old.shift, old.preconditioner)
        return solver

    def as_operator(self) -> "LinearOperator":
        """The matrix L + diag(shift).

        Returns
        -------
        scipy.sparse.linalg.LinearOperator
        """
        system = self._system

        def multiply(x: Array) -> Array:
            out = x * system.shift if len(system.shift) else np.zeros(len(x))
            return add_net_flow(out, system.edges, system.conductance, x=-x)

        return self._symmetric_operator(multiply)

    def as_preconditioner(self) -> "LinearOperator":
        """A fixed, symmetric approximation of the (pseudo-)inverse, for SciPy's `cg` and `minres`.

        Returns
        -------
        scipy.sparse.linalg.LinearOperator
        """
        with using_threads(self._threads):
            return self._symmetric_operator(linear_inverse(self._system))

    def _symmetric_operator(self, function: Callable[[Array], Array]) -> "LinearOperator":
        from scipy.sparse.linalg import LinearOperator

        def apply(x: Array) -> Array:
            with using_threads(self._threads):
                return function(real_array(x, "the vector").flatten())

        n = self._system.edges.n
        return LinearOperator((n, n), matvec=apply, rmatvec=apply, dtype=np.float64)

    def __repr__(self) -> str:
        return f"<LaplacianSolver: {self._system.edges.n:,} vertices, {len(self._system.edges.a):,} edges>"


def _conducting(rows: Edges, conductances: ArrayLike | None) -> tuple[Edges, Array]:
    """The rows that are real edges."""
    conductance = NO_VALUES if conductances is None else checked_vector(conductances, len(rows.a), "the conductance")
    used = (rows.a != rows.b) & (conductance > 0 if len(conductance) else True)
    if used.all():
        return rows, conductance
    return Edges(rows.a[used], rows.b[used], rows.n), conductance[used] if len(conductance) else conductance


def linear_inverse(system: System) -> Callable[[Array], Array]:
    """A linear, symmetric preconditioner from the stage that a trial solve settles on. It overwrites its argument."""
    system.settle()
    stage = system.stage
    idle: list[Preconditioner] = []  # a cycle owns scratch space, so concurrent calls each take their own

    def apply(residual: Array) -> Array:
        try:
            preconditioner = idle.pop()
        except IndexError:
            preconditioner = stage.preconditioner(residual, linear=True)
        x = system.precondition(residual, stage, preconditioner)
        idle.append(preconditioner)
        return x

    return apply
