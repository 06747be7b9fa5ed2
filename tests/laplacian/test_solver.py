import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse.linalg import cg

from fastbtl import ConvergenceError, DataError, LaplacianSolver, fit, simulate
from fastbtl.compute.arrays import INDEX
from fastbtl.compute.threads import using_threads
from fastbtl.laplacian.graph.weighted import Graph
from fastbtl.laplacian.iteration.transfer import Aggregates, Transfer
from fastbtl.laplacian.stages.contraction import contract
from tests import oracles
from tests.composed import composed


def problem(family="grid2d", pairs=1500, columns=()):
    rng = np.random.default_rng(0)
    a, b = simulate.graph(family, pairs)
    return a, b, rng.uniform(0.1, 10, len(a)), rng.normal(size=(max(a.max(), b.max()) + 1, *columns))


@pytest.mark.parametrize("preconditioner", ["auto", "amg", "jacobi", "direct"])
@pytest.mark.parametrize("shifted", ["none", "all", "some"])
def test_several_components_with_and_without_a_shift(preconditioner, shifted):
    a, b, conductance, _ = problem(pairs=500)
    size = a.max() + 2
    a, b, conductance, n = np.r_[a, a + size], np.r_[b, b + size], np.r_[conductance, conductance], 2 * size + 3
    shift = {"none": 0.0, "all": 0.1, "some": np.eye(n)[a[0]] + np.eye(n)[-1]}[shifted]
    rhs = np.random.default_rng(1).normal(size=(n, 19))
    expected = oracles.pinv(oracles.laplacian(a, b, conductance, n) + sp.diags_array(np.ones(n) * shift)) @ rhs
    solver = LaplacianSolver(oracles.adjacency(a, b, conductance, n), shift=shift, preconditioner=preconditioner)
    solution = solver.solve(rhs, rtol=1e-11)
    assert_allclose(solution.x, expected, atol=1e-7)
    assert solution.residual <= 1e-11
    assert_allclose(solver.solve(rhs[:, 0], rtol=1e-11).x, expected[:, 0], atol=1e-7)


@pytest.mark.parametrize("seed", range(40))
def test_composed_graphs_match_extended_precision(seed):
    a, b, conductance = composed(400, seed)
    rhs = np.random.default_rng(seed).normal(size=max(a.max(), b.max()) + 1)
    expected = oracles.solve_without_subtraction(a, b, conductance, rhs)
    for preconditioner in ("auto", "amg"):
        x = LaplacianSolver.from_edges(a, b, conductance, preconditioner=preconditioner).solve(rhs).x
        assert np.abs(x - expected).max() <= 1e-5 * np.abs(expected).max()


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("preconditioner", ["auto", "amg"])
def test_a_large_mean_in_the_right_hand_side_is_ignored(seed, preconditioner):
    a, b, conductance = composed(60, seed, orders=9)
    rhs = np.random.default_rng(seed).normal(1e4, 1, max(a.max(), b.max()) + 1)
    expected = oracles.solve_without_subtraction(a, b, conductance, rhs)
    solver = LaplacianSolver.from_edges(a, b, conductance, preconditioner=preconditioner)
    assert np.abs(solver.solve(rhs).x - expected).max() <= 1e-5 * np.abs(expected).max()
    assert not solver.solve(np.full(len(rhs), 0.1)).x.any()


@pytest.mark.parametrize("seed", range(30))
def test_large_composed_graphs_converge_quickly(seed):
    a, b, conductance = composed(20_000, seed)
    truth = np.random.default_rng(seed).integers(-1000, 1000, max(a.max(), b.max()) + 1)
    conductance = conductance.round()  # whole numbers keep the right-hand side exact
    flow = conductance.astype(np.int64) * (truth[a] - truth[b])
    rhs = np.zeros(len(truth), np.int64)
    np.add.at(rhs, a, flow)
    np.subtract.at(rhs, b, flow)
    # What converting to doubles drops is solved for too, so that the check holds however large the numbers are.
    solver = LaplacianSolver.from_edges(a, b, conductance)
    solution, dropped = solver.solve(rhs), solver.solve(rhs - rhs.astype(float).astype(np.int64))
    assert solution.iterations <= 250
    assert np.abs(solution.x + dropped.x - (truth - truth.mean())).max() <= 1e-3 * 1000


@pytest.mark.parametrize("heavy", [1e2, 1e4, 9e5])
@pytest.mark.parametrize("preconditioner", ["auto", "amg", "jacobi"])
@pytest.mark.parametrize("method", ["wls", "mle"])
def test_one_light_edge_between_two_heavy_crowds_is_not_overlooked(heavy, preconditioner, method):
    a, b = simulate.graph("random", 50_000)
    rng, n = np.random.default_rng(0), max(a.max(), b.max()) + 1
    games = np.r_[heavy * 10 ** rng.uniform(-2, 0, 2 * len(a)), 1]
    a, b, noise = np.r_[a, a + n, 0], np.r_[b, b + n, n], rng.normal(0, 0.5, 2 * n)
    earlier = None
    for lead in (1, 0.5):  # the second fit starts with nothing wrong but the bridge
        truth = noise + np.repeat([0, lead], n)
        wins = games / (1 + np.exp(truth[b] - truth[a]))
        earlier = fit(a, b, wins, games - wins, method=method, preconditioner=preconditioner, init=earlier)
        assert_allclose(earlier.scores, truth - truth.mean(), atol=1e-3)


@pytest.mark.parametrize("threads", [1, 2, 4])
@pytest.mark.parametrize("crowded", [0, 1500, 2999])
def test_contraction_equals_the_triple_product(threads, crowded):
    a, b, conductance, x = problem("power_law", 900_000)
    n, total, rng = len(x), 3000, np.random.default_rng(2)
    label = np.where(rng.random(n) < 0.7, crowded, rng.integers(total + 1, size=n))  # `total` is in no aggregate
    links, shift = sp.csr_array(oracles.adjacency(a, b, conductance, n)), rng.random(n)
    fine = Graph(links.indptr.astype(INDEX), links.indices.astype(INDEX), links.data, shift)
    with using_threads(threads):
        coarse = contract(fine, Transfer(Aggregates(label.astype(INDEX), total)))
    found = sp.csr_array((coarse.conductance, coarse.neighbour, coarse.start), (total, total))
    membership = sp.eye_array(total + 1, total, format="csr")[label]
    expected = membership.T @ (sp.diags_array(links.sum(axis=1) + shift) - links) @ membership
    assert abs(sp.diags_array(found.sum(axis=1) + coarse.shift) - found - expected).max() <= 1e-10 * expected.max()


def test_a_steep_chain_closed_by_one_upset():
    """Each link passes on the upset's one win, so that 10-1 acts as 9-2."""
    result = fit([*range(399), 399], [*range(1, 400), 0], [10] * 399 + [1], [1] * 399 + [0], method="mle")
    assert_allclose(-np.diff(result.scores), np.log(9 / 2), atol=1e-6)


def test_the_reported_residual_is_the_true_one():
    a, b, conductance, rhs = problem(pairs=20_000)
    x, _, residual = LaplacianSolver.from_edges(a, b, conductance).solve(rhs, rtol=1e-5)
    rhs -= rhs.mean()
    assert residual == pytest.approx(
        np.linalg.norm(rhs - oracles.laplacian(a, b, conductance) @ x) / np.linalg.norm(rhs)
    )
    assert 1e-8 < residual <= 1e-5


def test_a_graph_too_large_for_the_cache():
    rng, n = np.random.default_rng(0), 700_000
    a, b = rng.integers(n, size=(2, 5 * n))
    conductance, rhs = rng.uniform(1, 2, len(a)), rng.normal(size=n)
    x = LaplacianSolver.from_edges(a, b, conductance, n=n, shift=1).solve(rhs).x
    assert_allclose(oracles.laplacian(a, b, conductance, n) @ x + x, rhs, atol=1e-6)


@pytest.mark.parametrize("scale", [1e12, 1e17, 1e100])
def test_a_wild_guess_does_no_harm(scale):
    a, b, conductance, rhs = problem()
    x = LaplacianSolver.from_edges(a, b, conductance).solve(rhs, x0=scale * np.cos(np.arange(len(rhs)))).x
    assert_allclose(oracles.laplacian(a, b, conductance, len(rhs)) @ x, rhs - rhs.mean(), atol=1e-6)


def test_a_guess_saves_steps_and_zero_gives_zero():
    a, b, conductance, rhs = problem()
    solver = LaplacianSolver.from_edges(a, b, conductance)
    first = solver.solve(rhs)
    assert solver.solve(rhs, x0=first.x + 5).iterations <= 1
    assert not solver.solve(np.zeros(len(rhs)), x0=first.x).x.any()
    with pytest.raises(ConvergenceError, match="after 1 iterations"):
        solver.solve(rhs, max_iter=1)


@pytest.mark.parametrize("scale", [1e-90, 1e90])
def test_any_scale(scale):
    a, b, conductance, rhs = problem()
    expected = LaplacianSolver.from_edges(a, b, conductance).solve(rhs).x
    assert_allclose(
        LaplacianSolver.from_edges(a, b, conductance * scale).solve(rhs / scale).x * scale**2, expected, atol=1e-6
    )


@pytest.mark.parametrize("family", ["grid2d", "near_tree", "random"])
def test_reweighted_equals_a_fresh_solver(family):
    a, b, conductance, rhs = problem(family, 4000)
    old = LaplacianSolver.from_edges(a, b)
    before = old.solve(rhs).x
    for new in (conductance, conductance**4, conductance * (conductance > 1)):
        expected = LaplacianSolver.from_edges(a, b, new).solve(rhs, rtol=1e-11).x
        assert_allclose(old.reweighted(new).solve(rhs, rtol=1e-11).x, expected, atol=1e-6)
        assert_allclose(old.reweighted(oracles.adjacency(a, b, new)).solve(rhs, rtol=1e-11).x, expected, atol=1e-6)
    assert_allclose(old.solve(rhs).x, before, atol=1e-5)


@pytest.mark.parametrize("family", ["grid2d", "near_tree", "random", "leagues"])
@pytest.mark.parametrize("shift", [0, 0.01])
def test_scipy_cg_works_with_the_operators(family, shift):
    a, b, conductance, vectors = problem(family, 100_000, (2,))
    u, v = (vectors - vectors.mean(axis=0)).T
    solver = LaplacianSolver.from_edges(a, b, conductance, shift=shift)
    matrix, inverse = solver.as_operator(), solver.as_preconditioner()
    assert_allclose(matrix @ u, oracles.laplacian(a, b, conductance) @ u + shift * u, atol=1e-10)
    assert_allclose(inverse @ (u + 2 * v), inverse @ u + 2 * (inverse @ v), atol=1e-9)
    assert u @ (inverse @ v) == pytest.approx(v @ (inverse @ u))
    x, unconverged = cg(matrix, u, M=inverse, rtol=1e-9, maxiter=100)
    assert not unconverged
    assert_allclose(x, solver.solve(u, rtol=1e-9).x, atol=1e-5)


@pytest.mark.parametrize("family", ["random", "grid3d"])
def test_bits_do_not_depend_on_the_thread_count(family):
    a, b, conductance, rhs = problem(family, 250_000, (5,))
    one, three = (LaplacianSolver.from_edges(a, b, conductance, threads=count).solve(rhs).x for count in (1, 3))
    assert_array_equal(one, three)


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: LaplacianSolver([[0, 1], [2, 0]]), "not symmetric"),
        (lambda: LaplacianSolver([[1, -1], [-1, 1]]), "row 0, column 1 is negative"),
        (lambda: LaplacianSolver([[0, np.inf], [np.inf, 0]]), "infinite"),
        (lambda: LaplacianSolver(np.ones((2, 3))), "square"),
        (lambda: LaplacianSolver(np.ones((2, 2)), shift=-1), "shift is negative"),
        (lambda: LaplacianSolver.from_edges([0, 1], [1, 5], n=3), "row 1: vertex 5"),
        (lambda: LaplacianSolver.from_edges([0], [1], [np.nan]), "row 0: the conductance is missing"),
        (lambda: LaplacianSolver.from_edges([0], [1]).solve([1, 2, 3]), "shape"),
        (lambda: LaplacianSolver.from_edges([0], [1]).solve([1, np.nan]), "not finite in row 1"),
        (lambda: LaplacianSolver.from_edges([0], [1]).solve([1j, 0]), "real"),
    ],
)
def test_bad_input(attempt, message):
    with pytest.raises(DataError, match=message):
        attempt()
