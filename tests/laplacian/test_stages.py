"""Each stage by itself, and the way from one to the next."""

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose
from scipy.sparse.csgraph import connected_components, dijkstra

from fastbtl import simulate
from fastbtl.compute.arrays import INDEX, NO_VALUES
from fastbtl.laplacian import escalation
from fastbtl.laplacian.graph.edges import Edges
from fastbtl.laplacian.graph.topology import Topology
from fastbtl.laplacian.graph.tree import heavy_forest
from fastbtl.laplacian.graph.weighted import weigh
from fastbtl.laplacian.iteration.cg import Iterate, StoppingRule
from fastbtl.laplacian.stages.clusters import Clusters
from fastbtl.laplacian.stages.jacobi import Jacobi
from fastbtl.laplacian.stages.multigrid import Multigrid
from fastbtl.laplacian.stages.randomized import Randomized
from fastbtl.laplacian.system import System
from fastbtl.laplacian.tuning import Patience
from tests import oracles
from tests.composed import composed


def system_of(a, b, conductance, shift=NO_VALUES, preconditioner="auto"):
    edges = Edges(a.astype(INDEX), b.astype(INDEX), int(max(a.max(), b.max())) + 1)
    return System(Topology(edges), conductance, shift, preconditioner)


@pytest.mark.parametrize("seed", range(8))
def test_randomised_elimination_alone(seed):
    a, b, conductance = composed(500, seed, orders=4)
    system = system_of(a, b, conductance)
    system.escalation.stages = [Randomized]
    system.escalation.move_to(Randomized)
    rhs = np.random.default_rng(seed).normal(size=system.edges.n)
    x, iterations, _ = system.solve(rhs)
    expected = oracles.solve_without_subtraction(a, b, conductance, rhs)
    assert np.abs(x - expected).max() <= 1e-6 * np.abs(expected).max()
    assert iterations <= 60


@pytest.mark.parametrize("stage", [Jacobi, Clusters, Multigrid])
@pytest.mark.parametrize("rtol", [1e-8, 1e-12])
@pytest.mark.parametrize("seed", range(3))
def test_single_precision_costs_no_accuracy(stage, rtol, seed, monkeypatch):
    monkeypatch.setattr(stage, "patience", None)
    a, b, conductance = composed(400, seed, orders=1)
    system = system_of(a, b, conductance)
    system.escalation.stages = [stage, Randomized]
    system.escalation.move_to(stage)
    rhs = np.random.default_rng(seed).normal(size=system.edges.n)
    x = system.solve(rhs, rtol=rtol).x
    expected = oracles.solve_without_subtraction(a, b, conductance, rhs)
    assert type(system.escalation.stage) is stage
    assert system.escalation.stage.core.graph.conductance.dtype == np.float32
    assert np.abs(x - expected).max() <= 50 * rtol * np.abs(expected).max()


@pytest.mark.parametrize(
    ("family", "games", "first"),
    [
        ("random", 20, Jacobi),
        ("random", (1, 10_000), Jacobi),
        ("power_law", 20, Jacobi),
        ("power_law", (1, 10_000), Clusters),
        ("leagues", 20, Clusters),
        ("grid2d", 20, Multigrid),
    ],
)
def test_the_first_stage_is_the_one_that_finishes(family, games, first):
    played = simulate.comparisons(family, 100_000, games=games)
    system = system_of(played.a, played.b, played.wins_a + played.wins_b)
    assert system.escalation.stages[0] is first
    system.solve(np.random.default_rng(0).normal(size=system.edges.n))
    assert type(system.escalation.stage) is first


@pytest.mark.parametrize("family", ["random", "power_law", "leagues", "complete", "grid2d"])
def test_the_search_is_breadth_first_from_either_side(family):
    a, b = simulate.graph(family, 20_000)
    topology = system_of(np.r_[a, a + a.max() + b.max() + 1], np.r_[b, b + a.max() + b.max() + 1], NO_VALUES).topology
    (start, neighbour, _), search = topology.pattern, topology.search
    links = sp.csr_array((np.ones(len(neighbour)), neighbour.astype(np.int32), start.astype(np.int32)))
    is_root = search.order == search.source
    level = dijkstra(links, indices=search.order[is_root], unweighted=True, min_only=True)
    assert np.count_nonzero(is_root) == connected_components(links)[0]
    assert sorted(search.order) == list(range(len(level)))
    assert np.all(level[search.order] == level[search.source] + ~is_root)
    assert links[search.order[~is_root], search.source[~is_root]].all()


def test_multigrid_that_stalls_hands_over_its_progress(monkeypatch):
    monkeypatch.setattr(Multigrid, "patience", Patience(2, 0, 0))
    a, b = np.array(simulate.lattice(25, 25))
    system, rhs = system_of(a, b, np.ones(len(a)), preconditioner="amg"), np.arange(625.0)
    assert_allclose(system.solve(rhs).x, oracles.pinv(oracles.laplacian(a, b)) @ rhs, atol=1e-2)
    assert system.escalation.stage.name == "randomized"
    assert escalation.stages_for("auto", system)[-1] is Randomized


@pytest.mark.parametrize("seed", range(20))
def test_each_edge_of_the_forest_is_nearly_the_heaviest_across_its_cut(seed):
    rng, n = np.random.default_rng(seed), 30
    a, b = np.triu_indices(n, 1)
    a, b = np.array([a, b])[:, (b == a + 1) | (rng.random(len(a)) < 0.2)]
    conductance = 10 ** rng.uniform(-30, 30, len(a))
    topology = system_of(a, b, conductance).topology
    graph = weigh(topology.pattern, conductance, NO_VALUES)
    forest = heavy_forest(graph, topology.components)
    below = np.eye(n, dtype=bool)
    for vertex, parent, own in list(zip(*forest, strict=True))[:-1]:
        below[parent] |= below[vertex]
        assert conductance[below[vertex, a] != below[vertex, b]].max() <= 4 * own
    assert below[forest.vertex[-1]].all()


@pytest.mark.parametrize("faulty", [Jacobi, Multigrid])
def test_a_stage_that_blows_up_leaves_no_trace_in_the_next(faulty, monkeypatch):
    def blow_up(stage, r, rule):
        r[:] = np.nan
        return Iterate(r[: len(stage.core.vertices)], 1, False)

    monkeypatch.setattr(Jacobi, "budget", 3)
    monkeypatch.setattr(faulty, "iterate", blow_up)
    a, b = simulate.graph("random", 4000)
    conductance = np.random.default_rng(0).uniform(1, 2, len(a))
    system = system_of(a, b, conductance)
    assert system.escalation.stages == [Jacobi, Multigrid, Randomized]
    rhs = np.cos(np.arange(system.edges.n))
    x = system.correction(rhs.copy(), StoppingRule(1e-9)).x
    assert_allclose(x, oracles.solve_without_subtraction(a, b, conductance, rhs), atol=1e-7)
