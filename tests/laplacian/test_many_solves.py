"""What one solve leaves for the next: scratch space, a faster stage, and the set-up under new conductances."""

import copy
import pickle
import threading

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal

from fastbtl import ConvergenceError, LaplacianSolver, simulate
from fastbtl.laplacian.graph import topology
from fastbtl.laplacian.stages import multigrid
from tests import oracles
from tests.laplacian.test_solver import problem


def stage_of(solver):
    return solver._matrix.system.escalation.stage.name


def assert_solves(solver, laplacian, rhs):
    left = laplacian @ solver.solve(rhs).x - (rhs - rhs.mean(axis=0))
    assert np.linalg.norm(left) <= 1e-8 * np.linalg.norm(rhs)


@pytest.mark.parametrize("family", ["grid2d", "random", "leagues"])
def test_a_later_solve_has_the_bits_of_a_first_and_leaves_earlier_answers_alone(family):
    a, b, conductance, rhs = problem(family, 20_000, (4,))
    solver = LaplacianSolver.from_edges(a, b, conductance)
    solver.solve(rhs[:, 0])  # so that it has found its stage
    unused = copy.deepcopy(solver)
    answers = [solver.solve(column).x for column in rhs.T]
    with pytest.raises(ConvergenceError):
        solver.solve(1e100 * rhs[:, 0], max_iter=2)
    assert_array_equal(solver.solve(rhs[:, 1]).x, answers[1])
    for column, answer in zip(rhs.T, answers, strict=True):
        assert_array_equal(copy.deepcopy(unused).solve(column).x, answer)


def test_a_copy_of_a_used_solver_shares_no_scratch_space():
    a, b, conductance, rhs = problem(pairs=20_000)
    solver = LaplacianSolver.from_edges(a, b, conductance)
    answers = [solver.solve(rhs).x for _ in range(3)]
    stored = pickle.dumps(solver)
    del solver
    assert_array_equal(pickle.loads(stored).solve(rhs).x, answers[0])


@pytest.mark.parametrize("columns", [(), (160,)])
def test_many_solves_move_to_a_stage_that_is_faster(columns):
    """Clusters are cheap to set up, but multigrid takes a fifth of their steps on leagues."""
    a, b, _, rhs = problem("leagues", 100_000, columns)
    solver = LaplacianSolver.from_edges(a, b)
    first = solver.solve(rhs.reshape(len(rhs), -1)[:, 0])
    assert stage_of(solver) == "clusters"
    for _ in range(0 if columns else 50):
        solver.solve(rhs, rtol=0.1)
    assert solver.solve(rhs).iterations < first.iterations / 3
    assert stage_of(solver) == stage_of(solver.reweighted(shift=1e-3)) == "amg"
    assert_solves(solver, oracles.laplacian(a, b), rhs)


def test_many_solves_keep_a_stage_that_is_the_fastest():
    a, b, conductance, rhs = problem("random", 30_000, (160,))
    solver = LaplacianSolver.from_edges(a, b, conductance)
    assert_solves(solver, oracles.laplacian(a, b, conductance), rhs)
    assert stage_of(solver) == "jacobi"


@pytest.mark.parametrize("has_solved", [False, True])
@pytest.mark.parametrize("shape", [(60, 60), (5, 3000)])
def test_a_solver_built_without_conductances_is_reused(shape, has_solved, monkeypatch):
    a, b = simulate.lattice(*shape)
    rng = np.random.default_rng(0)
    rhs, (first, second) = rng.normal(size=b.max() + 1), rng.uniform(1, 3, (2, len(a)))
    solver = LaplacianSolver.from_edges(a, b, preconditioner="amg")
    if has_solved:
        solver.solve(rhs)
        monkeypatch.delattr(multigrid, "aggregate")
    monkeypatch.delattr(topology, "breadth_first")
    assert_solves(solver.reweighted(first), oracles.laplacian(a, b, first), rhs)
    monkeypatch.delattr(multigrid, "aggregate", raising=False)
    monkeypatch.delattr(topology, "build_pattern")
    assert_solves(solver.reweighted(second), oracles.laplacian(a, b, second), rhs)
    assert_solves(solver, oracles.laplacian(a, b), rhs)


def test_aggregates_are_made_again_for_very_different_conductances():
    a, b, _, rhs = problem(pairs=20_000)
    conductance = 300 ** np.random.default_rng(0).random(len(a))
    solver = LaplacianSolver.from_edges(a, b)
    solver.solve(rhs)
    fresh = LaplacianSolver.from_edges(a, b, conductance).solve(rhs)
    assert solver.reweighted(conductance).solve(rhs).iterations == fresh.iterations


@pytest.mark.parametrize("columns", [(), (1,), (3,), (5,), (35,)])
@pytest.mark.parametrize(
    ("family", "pairs"), [("line", 10), ("complete", 3000), ("power_law", 60_000), ("grid2d", 40_000)]
)
def test_the_operator_is_the_matrix_and_starts_no_thread(family, pairs, columns, monkeypatch):
    a, b, conductance, x = problem(family, pairs, columns)
    shift = np.arange(len(x)) % 2
    operator = LaplacianSolver.from_edges(a, b, conductance, shift=shift, threads=2).as_operator()
    expected = (oracles.laplacian(a, b, conductance) + sp.diags_array(1.0 * shift)) @ x
    monkeypatch.delattr(threading.Thread, "start")
    assert np.isnan(operator @ np.full(x.shape, np.nan)).all()
    for given in (x, np.asfortranarray(x), x.repeat(2, axis=0)[::2]):
        assert_allclose(operator @ given, expected, atol=1e-10)
    assert_allclose(operator.T @ x, expected, atol=1e-10)


def test_a_column_that_finishes_early_does_not_make_its_stage_look_slow():
    """Scaling solves a load along the degrees of a bipartite graph, with opposite signs on its sides, in one step."""
    rng = np.random.default_rng(0)
    a, b = rng.integers(1500, size=20_000), rng.integers(1500, 3000, size=20_000)
    conductance = rng.uniform(1, 2, len(a))
    laplacian = oracles.laplacian(a, b, conductance)
    rhs = rng.normal(size=(3000, 4))
    rhs[:, 0] = laplacian.diagonal() * np.repeat([1, -1], 1500)
    solver = LaplacianSolver.from_edges(a, b, conductance)
    assert_solves(solver, laplacian, rhs)
    assert stage_of(solver) == "jacobi"
