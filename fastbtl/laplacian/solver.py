"""The public face of the solver."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple, Self, get_args

import numpy as np
from numpy.typing import ArrayLike

from fastbtl.compute.arrays import Floats, compact
from fastbtl.compute.threads import thread_count, using_threads
from fastbtl.errors import DataError
from fastbtl.laplacian import tuning
from fastbtl.laplacian.escalation import PreconditionerName
from fastbtl.laplacian.graph.edges import Edges
from fastbtl.laplacian.graph.grounding import Grounding
from fastbtl.laplacian.graph.topology import Topology
from fastbtl.laplacian.grounded import GroundedSystem
from fastbtl.laplacian.intake.ends import conducting, fixed_vertices, from_ends
from fastbtl.laplacian.intake.matrices import from_adjacency, from_laplacian, has_signs_of_laplacian
from fastbtl.laplacian.product import WholeProduct
from fastbtl.laplacian.solution import Solution
from fastbtl.support.checks import (
    checked_vector,
    finite_columns,
    real_array,
    require_choice,
    require_count,
    require_fraction,
)
from fastbtl.support.wording import offering

if TYPE_CHECKING:
    from scipy.sparse.linalg import LinearOperator


class _Given(NamedTuple):
    """A user's graph, once checked.

    Only a Laplacian has `row_sums`. Only a list of edges has `listed`, which keeps its loops and its zeros.
    """

    edges: Edges
    conductance: Floats
    row_sums: Floats | None = None
    listed: Edges | None = None


class LaplacianSolver:
    """Solves (L + diag(shift)) x = rhs for the Laplacian L of a graph, in near-linear time.

    One solver may be used from several threads at once.

    Parameters
    ----------
    adjacency : sparse matrix or array
        Symmetric, non-negative conductances. The diagonal is ignored.
    fixed : array_like of int, optional
        Vertices whose values `solve` is given.
    shift : float or array_like, optional
        Non-negative, added to the diagonal.
    preconditioner : {"auto", "amg", "jacobi", "direct"}, optional
        By default it is chosen from the graph's shape, and changed if it proves slow.
    threads : int, optional
        By default, the cores available. Results do not depend on it.

    Raises
    ------
    DataError
        If the graph is asymmetric, or a value is negative or not finite.
    """

    def __init__(
        self,
        adjacency: object,
        *,
        fixed: ArrayLike | None = None,
        shift: ArrayLike = 0.0,
        preconditioner: PreconditionerName = "auto",
        threads: int | None = None,
    ) -> None:
        self._set_up(_Given(*from_adjacency(adjacency)), shift, fixed, preconditioner, threads)

    @classmethod
    def from_laplacian(
        cls,
        matrix: object,
        *,
        fixed: ArrayLike | None = None,
        shift: ArrayLike = 0.0,
        preconditioner: PreconditionerName = "auto",
        threads: int | None = None,
    ) -> Self:
        """Build a solver from the matrix of the system itself.

        Parameters
        ----------
        matrix : sparse matrix or array
            Symmetric, with no positive entry off the diagonal and no negative row sum, to rounding. The row sums
            become the shift; one within rounding of its diagonal entry counts as 0.
        shift : float or array_like, optional
            Added to the row sums.
        fixed, preconditioner, threads
            As for `LaplacianSolver`.

        Returns
        -------
        LaplacianSolver
        """
        solver = cls.__new__(cls)
        cls._set_up(solver, _Given(*from_laplacian(matrix)), shift, fixed, preconditioner, threads)
        return solver

    @classmethod
    def from_edges(
        cls,
        a: ArrayLike,
        b: ArrayLike,
        conductances: ArrayLike | None = None,
        *,
        n: int | None = None,
        fixed: ArrayLike | None = None,
        shift: ArrayLike = 0.0,
        preconditioner: PreconditionerName = "auto",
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
        fixed, shift, preconditioner, threads
            As for `LaplacianSolver`.

        Returns
        -------
        LaplacianSolver
        """
        listed = from_ends(a, b, n)
        edges, conductance, _ = conducting(listed, conductances, "the conductance")
        given = _Given(edges, conductance, listed=listed)
        solver = cls.__new__(cls)
        cls._set_up(solver, given, shift, fixed, preconditioner, threads)
        return solver

    def _set_up(
        self,
        given: _Given,
        shift: ArrayLike,
        fixed: ArrayLike | None,
        preconditioner: PreconditionerName,
        threads: int | None,
        earlier: GroundedSystem | None = None,
    ) -> None:
        """Check the options and build the matrix. An `earlier` one lends its set-up, if it has the same edges."""
        edges = given.edges
        if not edges.n:
            raise DataError("the graph has no vertices")
        require_choice(get_args(PreconditionerName), preconditioner=preconditioner)
        self._threads = thread_count(threads)
        added_shift = checked_vector(shift, edges.n, "shift")
        whole_shift = added_shift if given.row_sums is None else added_shift + given.row_sums
        whole_shift = compact(whole_shift, 0)
        conductance = compact(given.conductance, 1)
        self._given = given._replace(conductance=conductance)
        self._added_shift = added_shift
        with using_threads(self._threads):
            if earlier and np.array_equal(edges.a, earlier.edges.a) and np.array_equal(edges.b, earlier.edges.b):
                self._matrix = earlier.reweighted(conductance, whole_shift, tuning.REUSE_PAYS_WITHIN)
            else:
                grounding = Grounding(edges, fixed_vertices(fixed, edges.n))
                topology = Topology(grounding.edges, weighted=len(conductance) > 0)
                self._matrix = GroundedSystem.on(topology, grounding, conductance, whole_shift, preconditioner)

    def solve(
        self,
        rhs: ArrayLike,
        *,
        values: ArrayLike | None = None,
        rtol: float = 1e-8,
        x0: ArrayLike | None = None,
        max_iter: int | None = None,
    ) -> Solution:
        """Solve for one right-hand side or several.

        On a component with no shift and no fixed vertex, `rhs` is centred first and `x` has mean 0: it is the
        pseudo-inverse times `rhs`. Columns that are given together share each pass over the graph, and later solves
        reuse what earlier ones set up.

        Parameters
        ----------
        rhs : array_like or sparse matrix, shape (n,) or (n, k)
            Ignored at the fixed vertices.
        values : array_like, shape (f,) or (f, k), optional
            The values of the fixed vertices, in their order; by default 0.
        rtol : float, optional
            Bound on each column's true residual, relative to the centred `rhs`; the rounding floor also counts. The
            estimated error at each vertex is also within 50 `rtol` of its component's largest value.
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
        shape = np.shape(rhs)
        matrix = self._matrix
        fixed = matrix.grounding.fixed
        columns, guess, fixed_values = self._checked_columns(rhs, x0, values)
        if values is not None and np.ndim(values) == 2:  # then x has columns too, even if rhs is a vector
            shape = columns.shape
        if len(fixed):
            columns = columns + matrix.grounding.pull(matrix.conductance, fixed_values)
            columns[fixed] = 0
        with using_threads(self._threads), offering("max_iter", "rtol", "preconditioner"):
            matrix.system.tune_for(columns.shape[1])
            solution = matrix.system.solve_columns(columns, x0=guess, rtol=rtol, max_iter=max_iter)
        solution.x[fixed] = fixed_values
        return solution._replace(x=solution.x.reshape(shape))

    def _checked_columns(
        self, rhs: ArrayLike, x0: ArrayLike | None, values: ArrayLike | None
    ) -> tuple[Floats, Floats | None, Floats]:
        """Return the three arguments of a solve as 2-D arrays, once checked against the graph and each other."""
        n = self._matrix.edges.n
        fixed_count = len(self._matrix.grounding.fixed)
        columns = finite_columns(rhs, "rhs", n)
        guess = None if x0 is None else finite_columns(x0, "x0", n)
        fixed_values = np.zeros((fixed_count, 1)) if values is None else finite_columns(values, "values", fixed_count)
        has_columns_of_values = values is not None and np.ndim(values) == 2
        if has_columns_of_values and np.ndim(rhs) == 1:  # one rhs serves them all
            columns = columns.repeat(fixed_values.shape[1], axis=1)
        if guess is not None:
            _require_same_columns(guess, "x0", columns)
        if has_columns_of_values:
            _require_same_columns(fixed_values, "values", columns)
        return columns, guess, fixed_values

    def reweighted(self, conductances: ArrayLike | None = None, *, shift: ArrayLike | None = None) -> Self:
        """Make a solver for the same graph with other conductances, another shift, or both. This one is unchanged.

        While the same edges conduct, it keeps this one's ordering, elimination and stage. It keeps the stage's clusters
        or aggregates too, until some conductance has changed tenfold against another.

        Parameters
        ----------
        conductances : array_like or matrix, optional
            One for each row given to `from_edges`, an adjacency matrix, or a Laplacian, which its signs tell apart.
            A Laplacian's row sums replace the earlier one's, and any `shift` is added to them.
        shift : float or array_like, optional
            By default it stays. Unless a new Laplacian is given, it replaces the whole shift, including any that came
            from row sums.

        Returns
        -------
        LaplacianSolver
        """
        old = self._matrix
        given = self._given_with(conductances, keeps_row_sums=shift is None)
        if given.edges.n != old.edges.n:
            raise DataError(f"the matrix has {given.edges.n:,} vertices, but the solver has {old.edges.n:,}")
        shift = self._added_shift if shift is None else shift
        cls = type(self)
        solver = cls.__new__(cls)
        cls._set_up(solver, given, shift, old.grounding.fixed, old.system.preconditioner, self._threads, old)
        return solver

    def _given_with(self, conductances: ArrayLike | None, *, keeps_row_sums: bool) -> _Given:
        """Return this solver's graph, with these conductances."""
        given = self._given if keeps_row_sums else self._given._replace(row_sums=None)
        if conductances is None:
            return given
        if np.ndim(conductances) != 2:
            if given.listed is None:
                raise DataError("this solver was built from a matrix, so reweighted needs a matrix too")
            edges, conductance, _ = conducting(given.listed, conductances, "the conductance")
        elif has_signs_of_laplacian(conductances):
            return _Given(*from_laplacian(conductances), given.listed)
        else:
            edges, conductance = from_adjacency(conductances)
        return given._replace(edges=edges, conductance=conductance)

    def as_operator(self) -> LinearOperator:
        """Return the matrix L + diag(shift), with the rows and columns of an identity matrix at the fixed vertices.

        Make it once: it holds its own copy of the graph, laid out for the product. Applying it starts no threads.

        Returns
        -------
        scipy.sparse.linalg.LinearOperator
        """
        with using_threads(self._threads):
            product = WholeProduct(self._matrix.system)
        return _symmetric_operator(self._matrix.edges.n, product)

    def as_preconditioner(self) -> LinearOperator:
        """Return a fixed, symmetric approximation of the (pseudo-)inverse, for SciPy's `cg` and `minres`.

        Returns
        -------
        scipy.sparse.linalg.LinearOperator
        """
        with using_threads(self._threads):
            inverse = self._matrix.system.linear_inverse()

        def precondition(x: Floats) -> Floats:
            with using_threads(self._threads):
                if x.ndim == 1:
                    return inverse(x.copy())
                return np.column_stack([inverse(column.copy()) for column in x.T])

        return _symmetric_operator(self._matrix.edges.n, precondition)

    def __repr__(self) -> str:
        edges = self._matrix.edges
        system = self._matrix.system
        contents = [f"{edges.n:,} vertices", f"{len(edges.a):,} edges"]
        if fixed := len(self._matrix.grounding.fixed):
            contents.append(f"{fixed:,} fixed")
        lines = [f"<LaplacianSolver: {', '.join(contents)}>"]
        if eliminated := edges.n - len(system.topology.core_vertices):
            lines.append(f"eliminated exactly: {eliminated:,} vertices")
        stage = system.escalation.built
        names = (f"{each.name} (in use)" if isinstance(stage, each) else each.name for each in system.escalation.stages)
        pending = "; set up by the first solve" if stage is None else ""
        lines.append(f"stages: {', then '.join(names)}{pending}")
        if stage is not None:
            lines.append(f"{'level':>5} {'vertices':>13} {'edges':>13}")
            for depth, (vertices, edge_count) in enumerate(stage.levels):
                lines.append(f"{depth:>5} {vertices:>13,} {edge_count:>13,}")
        return "\n".join(lines)


def _require_same_columns(array: Floats, name: str, rhs: Floats) -> None:
    if array.shape[1] != rhs.shape[1]:
        raise DataError(f"{name} has {array.shape[1]} columns, but rhs has {rhs.shape[1]}")


def _symmetric_operator(n: int, function: Callable[[Floats], Floats]) -> LinearOperator:
    """Wrap a `function` that takes a vector or columns, and leaves them unchanged, as a SciPy operator."""
    from scipy.sparse.linalg import LinearOperator

    def apply(x: Floats) -> Floats:
        return function(real_array(x, "the vector"))

    return LinearOperator((n, n), matvec=apply, rmatvec=apply, matmat=apply, rmatmat=apply, dtype=np.float64)
