"""Right at every vertex, at any spread of conductances, shifts and weights."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose

from fastbtl import ConvergenceError, LaplacianSolver, fit, simulate
from tests import extremes


def expander(n):
    rng = np.random.default_rng(1)
    return np.tile(np.arange(n), 3), np.concatenate([rng.permutation(n) for _ in range(3)])


@pytest.mark.filterwarnings("ignore:.*disconnected:fastbtl.DataWarning")
@pytest.mark.parametrize(("size", "count"), [("small", 150), ("large", 8)])
def test_a_slice_of_the_sweep(size, count):
    assert max(extremes.outcome(size, seed)[1] for seed in range(count)) <= 1e-6


@pytest.mark.parametrize("leak", [1e-3, 1e-7, 1e-14, 1e-30])
def test_one_small_shift_sets_the_level(leak):
    """Summing the equations gives leak * x[0] = sum(rhs) = 0."""
    rhs, shift = np.zeros((2, 7000))
    rhs[0], rhs[-1], shift[0] = 1, -1, leak
    x, free = (LaplacianSolver.from_edges(*expander(7000), shift=each).solve(rhs).x for each in (shift, 0))
    assert_allclose(x, free - free[0], atol=1e-6)


@pytest.mark.parametrize("penalty", [1e4, 1e9, 1e16, 1e30])
def test_boundary_values_imposed_by_a_penalty(penalty):
    row, shift = np.arange(6400) // 80, np.zeros(6400)
    shift[:80] = shift[-80:] = penalty
    x = LaplacianSolver.from_edges(*simulate.lattice(80, 80), shift=shift).solve(shift * (row > 0)).x
    assert_allclose(x, (row + 1 / penalty) / (79 + 2 / penalty), atol=1e-6)


@pytest.mark.parametrize("ratio", [1e-3, 1e-5, 1e-12, 1e-40])
def test_a_light_component_is_as_right_as_alone(ratio):
    (a, b), (c, d) = expander(6000), simulate.lattice(100, 8)
    rhs = np.random.default_rng(0).normal(size=6800)
    scale = np.r_[np.ones(6000), np.full(800, ratio)]
    both = (
        LaplacianSolver.from_edges(np.r_[a, c + 6000], np.r_[b, d + 6000], scale[np.r_[a, c + 6000]])
        .solve(rhs * scale)
        .x
    )
    alone = LaplacianSolver.from_edges(c, d).solve(rhs[6000:], rtol=1e-11).x
    assert_allclose(both[6000:], alone, atol=1e-6 * np.abs(alone).max())


def test_a_heavy_edge_carries_the_whole_current():
    x = LaplacianSolver.from_edges([0, 1], [1, 2], [1e9, 1], shift=1e-3).solve([1, -1, 0]).x
    assert_allclose(x, np.array([2, -1, -1]) * 1e-9 / 3, rtol=2e-3)


def test_what_cannot_be_resolved_is_refused_with_advice():
    a, b = simulate.lattice(80, 80)
    rng = np.random.default_rng(4)
    solver = LaplacianSolver.from_edges(a, b, 10 ** rng.uniform(-90, 90, len(a)))
    with pytest.raises(ConvergenceError, match=r"double precision cannot resolve.*narrow") as failure:
        solver.solve(rng.normal(size=6400))
    assert "prior" not in str(failure.value)


@pytest.mark.filterwarnings("ignore:.*(disconnected|compresses):fastbtl.DataWarning")
def test_probed_errors_do_not_depend_on_a_noisier_component():
    rng, (a, b), (c, d) = np.random.default_rng(0), expander(3000), np.add(simulate.lattice(25, 25), 3000)
    few, many = rng.binomial(4, 0.5, len(a))[a != b], rng.binomial(10**5, 0.5, len(c))
    both = fit(np.r_[a[a != b], c], np.r_[b[a != b], d], np.r_[few, many], np.r_[4 - few, 10**5 - many])
    assert_allclose(both.stderr()[3000:], fit(c, d, many, 10**5 - many).stderr(), rtol=0.1)


def test_a_used_solver_pickles():
    solver, rhs = LaplacianSolver.from_edges(*simulate.lattice(30, 30), preconditioner="direct"), np.arange(900.0)
    x = solver.solve(rhs).x
    assert_allclose(pickle.loads(pickle.dumps(solver)).solve(rhs).x, x)


@pytest.mark.filterwarnings("ignore:.*disconnected:fastbtl.DataWarning")
@pytest.mark.parametrize("seed", [600, 916, 1706])
def test_a_wild_first_step_leaves_no_trace_in_the_level(seed):
    assert extremes.outcome("small", seed)[1] <= 1e-6
