"""Compile ahead of use."""

import numpy as np

from fastbtl import resistance, simulate
from fastbtl.api import fit
from fastbtl.choices import Choices
from fastbtl.comparisons import Comparisons
from fastbtl.compute.arrays import INDEX, Floats
from fastbtl.compute.interpreting import Tiered
from fastbtl.compute.lanes import WIDTH, pack
from fastbtl.compute.tiles import tiled_zeros
from fastbtl.errors import collected_warnings
from fastbtl.laplacian.core import Core
from fastbtl.laplacian.differences import least_squares
from fastbtl.laplacian.equations import Load
from fastbtl.laplacian.exact import solve_exactly
from fastbtl.laplacian.graph.edges import Edges
from fastbtl.laplacian.graph.topology import Topology
from fastbtl.laplacian.iteration.cg import StoppingRule
from fastbtl.laplacian.solver import LaplacianSolver
from fastbtl.laplacian.stages.chains import Chains
from fastbtl.laplacian.stages.clusters import Clusters
from fastbtl.laplacian.stages.jacobi import Jacobi
from fastbtl.laplacian.stages.multigrid import Multigrid
from fastbtl.laplacian.stages.randomized import Randomized
from fastbtl.laplacian.stages.stage import Stage
from fastbtl.laplacian.system import System
from fastbtl.results.view import view_of


def warm_up() -> None:
    """Compile every kernel now, and cache it on disk where possible, so that no later call waits for the compiler.

    Call it when a service starts or a container image is built. Set NUMBA_CACHE_DIR to choose the folder.
    """
    Tiered.allowed = False
    rng = np.random.default_rng(0)
    for family in ("ladder", "near_tree"):
        a, b = simulate.graph(family, 4000)
        wins = rng.integers(1, 9, (2, len(a)))
        for method in ("lsq", "mle", "asr"):
            result = fit(a * 10**9, b * 10**9, *wins, method=method, preconditioner="amg")
    fit(a, b, *wins, method="mle", prior=1).stderr(0, "sandwich")
    for family in ("grid2d", "line"):
        fit(*simulate.comparisons(family, 7000).counts, method="wls").stderr()
    result.suggest_pairs(1)
    with collected_warnings():  # that items are unbeaten, which is what the automatic prior needs
        fit(a, b)
    fit([0, 2], [2, 3], [2, 2], [1, 1], items=range(5))
    fit(Choices.from_rankings([[0, 1, 2], [2, 1, 0]]), method="mle")
    resistance.of_edges(Comparisons.from_games(*simulate.lattice(3100)))
    _warm_models(rng)
    _warm_teams(rng)
    _warm_solver(rng)
    _warm_special_graphs(rng)
    _warm_large_fits(rng)
    _warm_updates(rng)


def _warm_large_fits(rng: np.random.Generator) -> None:
    """Helper threads join only these, and only these are probed one column at a time."""
    a, b = simulate.graph("random", 120_000)
    days = rng.integers(9000, size=len(a)).astype("datetime64[D]")
    fit(a, b, *rng.integers(1, 5, (2, len(a))), date=days, drift=0.3, threads=2).stderr()


def _warm_updates(rng: np.random.Generator) -> None:
    """Only a large fit's update starts with a patch."""
    a, b = simulate.graph("random", 40_000)
    wins = rng.integers(1, 5, (2, len(a)))
    days = rng.integers(9000, size=len(a)).astype("datetime64[D]")
    newcomer = a.max() + 1
    new_game = [newcomer], [0], [1], [1]
    fit(a, b, *wins, method="mle").update(*new_game)
    fit(a, b, *wins, date=days, drift=0.3).update(*new_game, date=days[:1])


def _warm_models(rng: np.random.Generator) -> None:
    for pairs in (300, 40_000):  # either side of the size where errors are exact
        a, b = simulate.graph("random", pairs)
        won, lost, ties, label = rng.integers(1, 5, (4, len(a)))
        for model in ("probit", "davidson", "rao_kupper"):
            fit(a, b, won, lost, ties=ties, model=model)
        fit(a, b, won, lost, prior="firth").rank_interval(by="differences")
        fit(a, b, won, lost, cluster=rng.integers(100, size=len(a))).stderr()
        fit(a, b, won, lost, group=label, group_sd=0.3).stderr()
        days = rng.integers(9000, size=len(a)).astype("datetime64[D]")
        fit(a, b, won, lost, date=days, drift=0.3).stderr()
        fit(a, b, won, lost, date=days, drift=0.3, group=label, group_sd=0.3).stderr()


def _warm_teams(rng: np.random.Generator) -> None:
    for items, games in ((30, 3000), (3100, 20_000)):  # either side of the size where errors are exact
        members = (rng.integers(items, size=(games, 1)) + np.arange(4)) % items
        columns = {"date": rng.integers(9, size=games).astype("datetime64[D]"), "group": rng.integers(2, size=games)}
        for terms in ({}, {"drift": 0.3, "group_sd": 0.3, **columns}):
            result = fit(members[:, :2], members[:, 2:], outcome=rng.integers(2, size=games), **terms)
            result.predict(members[:, :2], members[:, 2:], shrink=True)


def _warm_solver(rng: np.random.Generator) -> None:
    a, b = simulate.graph("power_law", 4000)
    solver = LaplacianSolver.from_edges(a, b, 10 ** rng.uniform(0, 5, len(a)), preconditioner="jacobi")
    solver.solve(rng.standard_normal((max(a.max(), b.max()) + 1, WIDTH + 1)), rtol=0.1)
    for weights in (None, 10 ** rng.uniform(0, 12, len(a))):  # the wide ones make sums compensated
        least_squares(a, b, rng.standard_normal((len(a), WIDTH)), weights)
    solver.as_operator().matmat(np.ones((max(a.max(), b.max()) + 1, WIDTH + 1)))
    LaplacianSolver.from_laplacian([[1, -1], [-1, 1]])

    # Large enough for several blocks and levels; one more vertex makes a second component.
    ends = [each.astype(INDEX) for each in simulate.lattice(200, 200)]
    system = System(Topology(Edges(ends[0], ends[1], 200 * 200 + 1)), rng.uniform(1, 2, len(ends[0])))
    for columns in (1, WIDTH):
        rhs = pack(rng.standard_normal((system.edges.n, columns)))
        load = Load(system, rhs)
        load.throughput(load.residual(system.solve(rhs).x, exact=True))
        solve_exactly(load, np.zeros(system.edges.n), np.arange(system.edges.n) == 200 * 200)
        _iterate_once(Randomized(Core(system.topology, system.conductance, system.shift)), rhs)
    for kind in (Jacobi, Clusters, Multigrid):
        _warm_stage(kind, system)


def _warm_special_graphs(rng: np.random.Generator) -> None:
    """Only a dense graph's aggregates are put to the vote, and only a graph with springs has chains."""
    a, b = simulate.graph("random", 3000)
    days = rng.integers(9000, size=len(a)).astype("datetime64[D]")
    wins = rng.integers(1, 5, (2, len(a)))
    for kind, result in ((Multigrid, fit(a, b, *wins, method="mle")), (Chains, fit(a, b, *wins, date=days, drift=0.3))):
        record = view_of(result).fit
        _warm_stage(kind, record.problem.information(record.theta).system)


def _warm_stage(kind: type[Stage], system: System) -> None:
    """In both precisions, for a vector and for a block."""
    for precision in (np.float64, np.float32):
        stage = kind(Core(system.topology, system.conductance, system.shift, precision))
        _iterate_once(stage, like=np.empty(0))
        _iterate_once(stage, like=np.empty((0, WIDTH)))


def _iterate_once(stage: Stage, like: Floats) -> None:
    r = tiled_zeros(len(stage.core.vertices), like)
    r[:2] = 1
    stage.iterate(r, StoppingRule(0.0, 1))
    stage.core.forest_voltages(r[: len(stage.core.vertices)])
