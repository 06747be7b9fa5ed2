"""Laplacians as input, fixed vertices, new shifts and sparse right-hand sides, against dense algebra."""

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse.linalg import cg

from fastbtl import DataError, LaplacianSolver, simulate
from tests import oracles
from tests.laplacian.test_solver import problem


@pytest.mark.parametrize("family", ["grid2d", "near_tree", "random"])
@pytest.mark.parametrize("shift", [0, 0.1])
def test_fixed_vertices(family, shift):
    a, b, conductance, rhs = problem(family, 900, (5,))
    n, rng = len(rhs), np.random.default_rng(0)
    fixed, values = np.r_[b[0], a[0], np.setdiff1d([7, 3], [a[0], b[0]])], rng.normal(size=(4, 5))
    matrix, free = oracles.laplacian(a, b, conductance).toarray() + shift * np.eye(n), np.setdiff1d(np.arange(n), fixed)
    expected = np.linalg.solve(matrix[np.ix_(free, free)], rhs[free] - matrix[np.ix_(free, fixed)] @ values)
    adjacency = oracles.adjacency(a, b, conductance) - 3 * sp.eye_array(n)
    for solver in (
        LaplacianSolver.from_laplacian(matrix, fixed=fixed),
        LaplacianSolver(adjacency, fixed=fixed, shift=shift),
        LaplacianSolver.from_edges(a, b, fixed=fixed, shift=5).reweighted(conductance).reweighted(shift=shift),
    ):
        x = solver.solve(sp.csr_array(rhs), values=values, rtol=1e-11).x
        assert_array_equal(x[fixed], values)
        assert_allclose(x[free], expected, atol=1e-7)
    assert_allclose(solver.solve(sp.coo_array(rhs[:, 0]), values=values[:, 0]).x, x[:, 0], atol=1e-4)
    assert_allclose((solver.as_operator() @ rhs[:, 0])[fixed], rhs[fixed, 0])
    by_scipy, _ = cg(solver.as_operator(), rhs[:, 0], M=solver.as_preconditioner(), rtol=1e-10, maxiter=100)
    assert_allclose(by_scipy[free], solver.solve(rhs[:, 0], rtol=1e-11).x[free], atol=1e-6)


def test_rounding_in_the_row_sums_is_no_shift():
    a, b, conductance, rhs = problem()
    expected = LaplacianSolver.from_edges(a, b, conductance).solve(rhs).x
    assert_allclose(
        LaplacianSolver.from_laplacian(oracles.laplacian(a, b, conductance)).solve(rhs).x, expected, atol=1e-5
    )


def test_printing_shows_the_stages_and_levels():
    a, b, _, rhs = problem(pairs=20_000)
    solver = LaplacianSolver.from_edges(a, b)
    assert "set up by the first solve" in repr(solver)
    solver.solve(rhs)
    assert "amg (in use)" in repr(solver)
    assert repr(solver).splitlines()[3].split() == ["0", f"{len(rhs):,}", f"{len(a):,}"]


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: LaplacianSolver([[1, -1], [-1, 1]]), "from_laplacian"),
        (lambda: LaplacianSolver.from_laplacian([[1, 1], [1, 1]]), "row 0, column 1 is positive"),
        (lambda: LaplacianSolver.from_laplacian([[1, -2], [-2, 3]]), "row 0 has a negative sum"),
        (lambda: LaplacianSolver.from_laplacian([[2, -2], [-1, 3]]), "not symmetric"),
        (lambda: LaplacianSolver.from_laplacian([[np.nan, -1], [-1, 3]]), "missing"),
        (lambda: LaplacianSolver.from_edges([0], [1], fixed=[2]), "vertex 2 is outside"),
        (lambda: LaplacianSolver.from_edges([0], [1], fixed={0: 1.5}), "as values="),
        (lambda: LaplacianSolver.from_edges([0], [1], fixed=[1, 1]), "more than once"),
        (lambda: LaplacianSolver.from_edges([0], [1], fixed=[True, False]), "whole vertex numbers"),
        (lambda: LaplacianSolver.from_edges([0], [1]).solve([0, 0], values=[1]), "values must have shape"),
    ],
)
def test_bad_input(attempt, message):
    with pytest.raises(DataError, match=message):
        attempt()


def test_a_preconditioner_forgets_a_vector_that_was_no_number():
    preconditioner = LaplacianSolver.from_edges(*simulate.lattice(100, 100)).as_preconditioner()
    vector = np.cos(np.arange(10_000))
    before = preconditioner @ vector
    assert np.isnan(preconditioner @ np.full(10_000, np.nan)).all()
    assert np.array_equal(preconditioner @ vector, before)


def test_a_set_up_made_for_a_large_shift_is_not_kept_for_none():
    """On a strip, a unit current from end to end drops the same voltage at each step."""
    column = np.arange(6000) % 600
    solver = LaplacianSolver.from_edges(*simulate.lattice(10, 600), shift=100.0, preconditioner="amg")
    rhs = 1.0 * (column == 599) - (column == 0)
    solver.solve(rhs)
    x, iterations, _ = solver.reweighted(shift=0.0).solve(rhs)
    assert_allclose(x, column - column.mean(), atol=1e-4)
    assert iterations <= 25
