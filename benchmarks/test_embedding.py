"""The solver as another program's backend, beside the fastest peer. All are given the same CSR Laplacian."""

from functools import lru_cache, partial

import numpy as np
import pytest

from benchmarks import peers
from benchmarks.leads import Leads
from benchmarks.measure import MILLION, REAL_GRAPHS, best_time, problem, real_problem
from fastbtl import LaplacianSolver

SOLVES = 32
GRIDS = ["grid2d", "grid3d"]
SMALL_GRIDS = [f"small_{grid}" for grid in GRIDS]  # of 100,000 edges, since a peer's solves on a million take a minute
TASKS = ["one_solve", "one_by_one", "as_a_block"]
ROUNDS = {"one_solve": 5, "one_by_one": 3, "as_a_block": 3}
LEAST_MEANS = {
    "even": {"one_solve": 2.5, "one_by_one": 2.5, "as_a_block": 5},
    "uneven": {"one_solve": 2.2, "one_by_one": 1.5, "as_a_block": 3.5},  # they cost the Cholesky peers nothing
}

LEADS = Leads()

# Cases that share a graph run together, and so share the search for its fastest peer.
on_every_graph = pytest.mark.parametrize(
    "graph",
    [*REAL_GRAPHS, *SMALL_GRIDS, *(pytest.param(grid, marks=pytest.mark.long) for grid in GRIDS)],
    scope="module",
)
with_both_weights = pytest.mark.parametrize(
    "weights", ["even", pytest.param("uneven", marks=pytest.mark.long)], scope="module"
)


@lru_cache(maxsize=1)
def system(graph, weights):
    """The Laplacian, and random right-hand sides with mean 0. Uneven weights are those of wls."""
    method = "lsq" if weights == "even" else "wls"
    if graph in REAL_GRAPHS:
        played = real_problem(graph, method)
    else:
        played = problem(graph.removeprefix("small_"), MILLION // 10 if graph in SMALL_GRIDS else MILLION, method)
    laplacian, _ = peers.assemble(played, method)
    rhs = np.random.default_rng(0).standard_normal((laplacian.shape[0], SOLVES))
    return laplacian, rhs - rhs.mean(axis=0)


@lru_cache(maxsize=1)
def peer_costs(graph, weights):
    laplacian, rhs = system(graph, weights)
    return peers.costs(laplacian, rhs[:, 0].copy())


def set_up_and_solve(laplacian, loads):
    """Returns the last solution."""
    solver = LaplacianSolver.from_laplacian(laplacian)
    return [solver.solve(load) for load in loads][-1]


def peer_set_up_and_solve(peer, laplacian, loads):
    solve = peers.solver(peer, laplacian)
    return [solve(load) for load in loads][-1]


@on_every_graph
@with_both_weights
@pytest.mark.parametrize("task", TASKS)
def test_backend(task, graph, weights, benchmark, in_turns, report):
    """Each time includes the set-up. No peer solves a block, so they take its columns one by one."""
    benchmark.group = f"backend: {task.replace('_', ' ')}"
    laplacian, rhs = system(graph, weights)
    columns = [column.copy() for column in rhs.T[: 1 if task == "one_solve" else SOLVES]]
    loads = [rhs] if task == "as_a_block" else columns
    ours = partial(set_up_and_solve, laplacian, loads)
    left = laplacian @ ours().x - loads[-1]
    assert np.all(np.linalg.norm(left, axis=0) <= 1e-8 * np.linalg.norm(loads[-1], axis=0))

    costs = peer_costs(graph, weights)
    peer = min(costs, key=lambda each: costs[each].set_up + len(columns) * costs[each].solve)
    rounds = ROUNDS[task] // 2 if graph in GRIDS else ROUNDS[task]
    seconds, peer_seconds = in_turns(ours, partial(peer_set_up_and_solve, peer, laplacian, columns), rounds, 0)
    speedup = peer_seconds / seconds
    report(edges=(laplacian.nnz - len(rhs)) // 2, seconds=seconds, peer=peer, speedup=speedup)
    LEADS.note((task, weights), graph, speedup)
    assert speedup >= 1


@on_every_graph
@with_both_weights
def test_operator(graph, weights, benchmark, report):
    laplacian, rhs = system(graph, weights)
    operator, x = LaplacianSolver.from_laplacian(laplacian).as_operator(), rhs[:, 0].copy()
    assert np.abs(operator @ x - laplacian @ x).max() <= 1e-13 * laplacian.diagonal().max()
    jobs = [lambda: operator @ x, lambda: laplacian @ x]
    # In short turns, since an iteration would repeat one product with the matrix in the cache.
    seconds, scipy_seconds = np.min([[best_time(job, 5) for job in jobs] for _ in range(20)], axis=0)
    benchmark.group = "backend: one product"
    benchmark.pedantic(jobs[0], rounds=50)
    report(vertices=len(x), edges=(laplacian.nnz - len(x)) // 2, seconds=seconds, speedup=scipy_seconds / seconds)
    assert seconds <= scipy_seconds


@pytest.mark.parametrize("grids", [SMALL_GRIDS, pytest.param(GRIDS, marks=pytest.mark.long)], ids=["small", "large"])
@pytest.mark.parametrize("kind", ["even", pytest.param("uneven", marks=pytest.mark.long)])
@pytest.mark.parametrize("task", TASKS)
def test_backend_mean(task, kind, grids, record_property):
    """Over the real graphs and the two grids."""
    if not REAL_GRAPHS:
        pytest.skip("the real graphs are absent; set FASTBTL_DATA to their folder")
    mean = LEADS.mean((task, kind), [*REAL_GRAPHS, *grids])
    record_property("speedup", mean)
    assert mean >= LEAST_MEANS[kind][task]
