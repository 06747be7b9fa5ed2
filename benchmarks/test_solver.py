"""The solver against the fastest peer, and the gains from threads and blocks."""

from functools import partial
from statistics import geometric_mean
from unittest.mock import patch

import numpy as np
import pytest

import fastbtl
from benchmarks import peers
from benchmarks.families import MORE_FAMILIES
from benchmarks.measure import MILLION, best_time, problem, real_graphs, time_and_settle
from benchmarks.targets import at_least, at_most
from fastbtl.laplacian import system
from fastbtl.laplacian.escalation import plan
from fastbtl.laplacian.stages.clusters import Clusters
from fastbtl.laplacian.stages.jacobi import Jacobi
from fastbtl.laplacian.stages.multigrid import Multigrid
from fastbtl.simulate import FAMILIES


def race(played, method, in_turns, report):
    job = partial(fastbtl.fit, *played.counts, method=method)
    result, exact = job(), peers.fit("approx-chol", played, method, rtol=1e-11)
    peer = peers.fastest(played, method)
    seconds, peer_seconds = in_turns(job, partial(peers.fit, peer, played, method))
    laplacian, rhs = peers.assemble(played, method)
    report(
        seconds=seconds,
        products=round(seconds / best_time(lambda: laplacian @ rhs, 10)),
        iterations=result.info.iterations,
        peer=peer,
        peer_seconds=peer_seconds,
        speedup=peer_seconds / seconds,
    )
    assert np.linalg.norm(result.scores - exact) <= 1e-5 * np.linalg.norm(exact)
    return peer_seconds / seconds


def best_times(job, yardstick):
    """Run the two in turns, so that both meet the same noise."""
    return np.min([(best_time(job, 1), time_and_settle(yardstick)) for _ in range(7)], axis=0)


def run_without(stage, job):
    with patch.object(system, "plan", lambda *asked: [each for each in plan(*asked) if each is not stage]):
        job()


@pytest.mark.parametrize(("method", "mean", "worst"), [("lsq", 3.5, 2.2), ("wls", 3.5, 2)])
def test_race_on_real_graphs(method, mean, worst, data_folder, report):
    speedups = {}
    for name, played in real_graphs(data_folder, method):
        ours = partial(fastbtl.fit, *played.counts, method=method)
        theirs = partial(peers.fit, peers.fastest(played, method), played, method)
        exact = peers.fit("approx-chol", played, method, rtol=1e-11)
        assert np.linalg.norm(ours().scores - exact) <= 1e-5 * np.linalg.norm(exact)
        seconds, peer_seconds = best_times(ours, theirs)
        speedups[name] = peer_seconds / seconds
        report(**{name: f"{1000 * seconds:.0f}ms,{speedups[name]:.2f}x"})
    report(mean=(overall := geometric_mean(speedups.values())))
    at_least(worst, min(speedups.values()))
    at_least(mean, overall)


@pytest.mark.long
@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize(("method", "wanted"), [("lsq", 3), ("wls", 2.5)])
def test_race(family, method, wanted, in_turns, report):
    at_least(wanted, race(problem(family, MILLION, method), method, in_turns, report))


@pytest.mark.long
@pytest.mark.parametrize("family", MORE_FAMILIES)
@pytest.mark.parametrize("method", ["lsq", "wls"])
def test_race_on_more_families(family, method, in_turns, report):
    at_least(3, race(problem(family, MILLION, method), method, in_turns, report))


@pytest.mark.long
@pytest.mark.parametrize(("stage", "family"), [(Jacobi, "random"), (Multigrid, "grid2d")])
def test_each_stage_repays_its_code(stage, family, in_turns, report):
    """On a graph that it is there for, a fit must be clearly slower with the stage left out."""
    job = partial(fastbtl.fit, *problem(family, MILLION, "lsq").counts, method="lsq")
    seconds, without = in_turns(job, partial(run_without, stage, job), 3)
    report(seconds=seconds, without=without, ratio=without / seconds)
    at_least(1.15, without / seconds)


@pytest.mark.long
@pytest.mark.parametrize("method", ["lsq", "wls"])
def test_clusters_repay_their_code(method, data_folder, report):
    """This stage is there for the communities and fringes of real graphs, so it is judged on all of those."""
    gains = {}
    for name, played in real_graphs(data_folder, method):
        job = partial(fastbtl.fit, *played.counts, method=method)
        seconds, without = best_times(job, partial(run_without, Clusters, job))
        gains[name] = without / seconds
    report(**gains, mean=(overall := geometric_mean(gains.values())))
    at_least(1.15, overall)


@pytest.mark.long
@pytest.mark.parametrize("seed", range(8))
def test_race_on_composed_graphs(seed, in_turns, report):
    at_least(1, race(problem(f"composed{seed}"), "lsq", in_turns, report))


@pytest.mark.long
def test_two_threads(in_turns, report):
    job = partial(fastbtl.fit, *problem("random", 10 * MILLION).counts, method="lsq")
    two, one = in_turns(partial(job, threads=2), partial(job, threads=1))
    report(one=one, two=two, speedup=one / two)
    at_least(1.4, one / two)


@pytest.mark.long
@pytest.mark.parametrize("family", FAMILIES)
def test_sixteen_right_hand_sides(family, in_turns, report):
    played = problem(family)
    solver = fastbtl.LaplacianSolver.from_edges(played.a, played.b)
    rhs = np.random.default_rng(0).standard_normal((len(played.scores), 16))
    block, single = in_turns(partial(solver.solve, rhs), partial(solver.solve, rhs[:, 0].copy()))
    report(single=single, solves=block / single)
    at_most(6, block / single)
