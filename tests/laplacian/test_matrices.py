"""A graph given as a matrix, in every form that SciPy allows, against the dense matrix itself."""

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal

from fastbtl import DataError, LaplacianSolver, simulate
from fastbtl.laplacian.intake import matrices
from tests import oracles
from tests.laplacian.test_solver import problem


def dense(solver):
    operator = solver.as_operator()
    return operator @ np.eye(operator.shape[0])


def unsorted(matrix):
    order = np.concatenate([np.arange(*matrix.indptr[i : i + 2])[::-1] for i in range(matrix.shape[0])])
    return sp.csr_array((matrix.data[order], matrix.indices[order], matrix.indptr), matrix.shape)


def repeated(matrix):
    """Every entry in two parts, one of them of the wrong sign."""
    parts = np.column_stack([2 * matrix.data, -matrix.data]).ravel()
    return sp.csr_array((parts, matrix.indices.repeat(2), 2 * matrix.indptr), matrix.shape)


def with_stored_zeros(matrix):
    entries = matrix.tocoo()
    rows, columns = np.r_[entries.row, 0, 5, 40], np.r_[entries.col, 30, 40, 5]
    return sp.csr_array((np.r_[entries.data, 0, 0, 0], (rows, columns)), matrix.shape)


def with_long_indices(matrix):
    return sp.csr_array((matrix.data, matrix.indices.astype(np.int64), matrix.indptr.astype(np.int64)), matrix.shape)


def read_only(matrix):
    matrix = matrix.copy()
    for part in (matrix.data, matrix.indices, matrix.indptr):
        part.flags.writeable = False
    return matrix


def rounded_unevenly(matrix):
    return matrix + 2e-16 * sp.triu(matrix, 1)


FORMS = [
    *(sp.csr_array, sp.csr_matrix, sp.csc_array, sp.coo_array, sp.lil_array, sp.csr_array.toarray),
    *(unsorted, repeated, with_stored_zeros, with_long_indices, read_only, rounded_unevenly),
]


@pytest.mark.parametrize("form", FORMS, ids=lambda form: form.__name__)
def test_every_form_gives_the_same_matrix(form):
    a, b, conductance, _ = problem("power_law", 400)
    n = max(a.max(), b.max()) + 3  # the last rows are empty
    laplacian = oracles.laplacian(a, b, conductance, n)
    shift = 0.5 * (np.arange(n) % 3 == 0)
    expected = laplacian.toarray() + np.diag(shift)
    given = form(laplacian + sp.diags_array(shift))
    stored = [getattr(given, part).copy() for part in ("data", "indices") if hasattr(given, "indices")]
    assert_allclose(dense(LaplacianSolver.from_laplacian(given)), expected, atol=1e-12)
    assert_allclose(dense(LaplacianSolver(form(-laplacian), shift=shift)), expected, atol=1e-12)
    for before, part in zip(stored, ("data", "indices"), strict=False):
        assert_array_equal(getattr(given, part), before)


def test_a_sorted_matrix_is_read_where_it_lies_and_not_kept(monkeypatch):
    a, b = simulate.graph("random", 400_000)  # large enough for the reads to be prefetched
    laplacian = oracles.laplacian(a, b, np.random.default_rng(0).uniform(1, 2, len(a)))
    x = np.cos(np.arange(laplacian.shape[0]))
    expected = laplacian @ x
    monkeypatch.delattr(matrices, "canonical")
    solver = LaplacianSolver.from_laplacian(laplacian)
    laplacian.data[:] = np.nan
    laplacian.indices[:] = 0
    assert_allclose(solver.as_operator() @ x, expected, atol=1e-10)


@pytest.mark.parametrize("seed", range(30))
def test_one_wrong_entry_anywhere_is_found(seed):
    rng = np.random.default_rng(seed)
    links = np.triu(rng.random((8, 8)) < 0.4, 1) * rng.uniform(1, 2, (8, 8))
    adjacency = links + links.T
    i, j = rng.choice(8, 2, replace=False)
    adjacency[i, j] = rng.choice([0, 1.000001 * adjacency[i, j]]) if adjacency[i, j] else 1
    with pytest.raises(DataError, match=rf"not symmetric: .*\[{i}, {j}\]"):
        LaplacianSolver(sp.csr_array(adjacency))
    with pytest.raises(DataError, match=rf"not symmetric: .*\[{i}, {j}\]"):
        LaplacianSolver.from_laplacian(sp.csr_array(20 * np.eye(8) - adjacency))


@pytest.mark.parametrize("value", [np.nan, np.inf, 1e200])
@pytest.mark.parametrize("place", [(0, 0), (0, 1), (1, 0)])
def test_a_value_that_is_no_conductance_is_named(value, place):
    matrix = np.array([[2.0, -1.0], [-1.0, 2.0]])
    matrix[place] *= value
    with pytest.raises(DataError, match=f"row {place[0]}, column {place[1]} is (missing|infinite|past)"):
        LaplacianSolver.from_laplacian(sp.csr_array(matrix))


@pytest.mark.parametrize("column", [-1, 2, 2**32 + 1])
def test_a_column_outside_the_matrix_is_refused(column):
    matrix = sp.csr_array((np.ones(2), np.array([column, 0]), np.array([0, 1, 2])), (2, 2))
    with pytest.raises(DataError, match="malformed"):
        LaplacianSolver(matrix)


def test_specks_left_by_cancellation_change_nothing():
    laplacian = oracles.laplacian(*simulate.lattice(6, 6))
    specks = sp.coo_array(([1e-17, -1e-17, 2e-17], ([0, 8, 20], [7, 15, 30])), laplacian.shape)
    rhs = np.arange(36.0)
    assert_allclose(LaplacianSolver.from_laplacian(laplacian + specks).solve(rhs).x, oracles.pinv(laplacian) @ rhs)


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("pairs", [3, 600])
def test_rounding_in_single_precision_is_no_shift(seed, pairs):
    rng = np.random.default_rng(seed)
    a, b = simulate.graph("power_law", pairs) if pairs > 3 else ([0, 1, 2], [1, 2, 0])
    adjacency = oracles.adjacency(a, b, rng.uniform(0.1, 1, len(a))).astype(np.float32)
    summed_in_single = sp.diags_array(adjacency.sum(axis=1)) - adjacency
    exact = sp.diags_array(adjacency.astype(float).sum(axis=1)) - adjacency.astype(float)
    rhs = rng.normal(size=exact.shape[0])
    for matrix in (summed_in_single, exact.astype(np.float32)):
        assert_allclose(LaplacianSolver.from_laplacian(matrix).solve(rhs).x, oracles.pinv(exact) @ rhs, atol=1e-5)


def test_a_small_shift_in_single_precision_is_kept_at_a_hub():
    star = oracles.laplacian(np.zeros(1000, int), np.arange(1, 1001))
    matrix = (star + 0.01 * sp.eye_array(1001)).astype(np.float32)
    assert_allclose(dense(LaplacianSolver.from_laplacian(matrix)), matrix.toarray(), atol=1e-10)


def test_single_precision_keeps_the_total_of_a_shift_that_long_rows_round_away():
    """Beside it lies a component with no shift, which must not be given one."""
    a, b, conductance, rhs = problem("power_law", 3000)
    laplacian = oracles.laplacian(a, b, conductance)
    shifted = (laplacian + 2e-5 * sp.eye_array(len(rhs))).astype(np.float32)
    solver = LaplacianSolver.from_laplacian(sp.block_diag([shifted, laplacian.astype(np.float32)]))
    x, floating = solver.solve(np.r_[rhs + 1, rhs + 1]).x.reshape(2, -1)
    assert_allclose(x, np.linalg.solve(shifted.toarray().astype(float), rhs + 1), rtol=1e-4)
    assert_allclose(floating, oracles.pinv(laplacian) @ rhs, atol=1e-4)


def test_a_shift_that_single_precision_cannot_tell_from_rounding_is_refused():
    matrix = ((1000 + 2**-10) * np.eye(1000) - 1).astype(np.float32)
    with pytest.raises(DataError, match="could be a shift or only rounding"):
        LaplacianSolver.from_laplacian(matrix)
    assert_allclose(LaplacianSolver.from_laplacian(matrix.astype(float)).solve(np.ones(1000)).x, 1024)


@pytest.mark.parametrize("form", [sp.csr_array, sp.csr_array.toarray, repeated], ids=lambda form: form.__name__)
def test_what_each_kind_of_matrix_replaces_in_a_reweighted_solver(form):
    a, b, conductance, rhs = problem(pairs=100)
    old, new = oracles.laplacian(a, b), oracles.laplacian(a, b, conductance)
    identity = sp.eye_array(len(rhs), format="csr")
    solver = LaplacianSolver.from_laplacian(old + identity, shift=10)
    for changed, shift in [
        (solver.reweighted(form(new)), 10),
        (solver.reweighted(form(new + 2 * identity)), 12),
        (solver.reweighted(form(new + 2 * identity), shift=3), 5),
        (solver.reweighted(form(-new)), 11),
        (solver.reweighted(form(-new), shift=3), 3),
        (solver.reweighted(form(-new - 2 * identity)).reweighted(shift=0), 0),
    ]:
        assert_allclose(dense(changed), (new + shift * identity).toarray(), atol=1e-12)
    assert_allclose(solver.reweighted(form(new), shift=0).solve(rhs).x, oracles.pinv(new) @ rhs, atol=1e-9)
    assert_allclose(dense(solver), (old + 11 * identity).toarray())
