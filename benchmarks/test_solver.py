"""The solver against the fastest peer, and the gains from threads and blocks."""

from functools import partial
from unittest.mock import patch

import numpy as np
import pytest

import fastbtl
from benchmarks import peers
from benchmarks.families import MORE_FAMILIES
from benchmarks.leads import Leads
from benchmarks.measure import MILLION, REAL_GRAPHS, best_time, problem, real_problem
from fastbtl.laplacian import system
from fastbtl.laplacian.escalation import stages_for
from fastbtl.simulate import FAMILIES

LEADS = Leads()


def race(played, method, in_turns, report):
    job = partial(fastbtl.fit, *played.counts, method=method)
    result, exact = job(), peers.fit("approx-chol", played, method, rtol=1e-11)
    peer = peers.fastest(played, method)
    seconds, peer_seconds = in_turns(job, partial(peers.fit, peer, played, method), 7)
    laplacian, rhs = peers.assemble(played, method)
    report(
        seconds=seconds,
        products=round(seconds / best_time(lambda: laplacian @ rhs, 10)),
        peer=peer,
        peer_seconds=peer_seconds,
        speedup=peer_seconds / seconds,
    )
    assert np.linalg.norm(result.scores - exact) <= 1e-5 * np.linalg.norm(exact)
    return peer_seconds / seconds


def run_without(stage, job):
    with patch.object(system, "stages_for", lambda *asked: [each for each in stages_for(*asked) if each.name != stage]):
        job()


@pytest.mark.parametrize("graph", REAL_GRAPHS)
@pytest.mark.parametrize("method", ["lsq", "wls"])
def test_race_on_real_graphs(method, graph, in_turns, report):
    speedup = race(real_problem(graph, method), method, in_turns, report)
    LEADS.note(method, graph, speedup)
    assert speedup >= 1.5


@pytest.mark.parametrize("method", ["lsq", "wls"])
def test_race_on_real_graphs_mean(method, record_property):
    mean = LEADS.mean(method, REAL_GRAPHS)
    record_property("speedup", mean)
    assert mean >= 2.8


@pytest.mark.long
@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("method", ["lsq", "wls"])
def test_race(family, method, in_turns, report):
    """On a well-connected graph the peer takes the same steps, and does not check its error."""
    is_well_connected = family in ("random", "power_law")
    wanted = {"lsq": 2.4, "wls": 1.7} if is_well_connected else {"lsq": 3, "wls": 2.5}
    assert race(problem(family, MILLION, method), method, in_turns, report) >= wanted[method]


@pytest.mark.long
@pytest.mark.parametrize("family", MORE_FAMILIES)
@pytest.mark.parametrize("method", ["lsq", "wls"])
def test_race_on_more_families(family, method, in_turns, report):
    assert race(problem(family, MILLION, method), method, in_turns, report) >= 3


@pytest.mark.long
@pytest.mark.parametrize(("stage", "family"), [("jacobi", "random"), ("amg", "grid2d")])
def test_each_stage_repays_its_code(stage, family, in_turns, report):
    """On a graph that it is there for, a fit must be clearly slower with the stage left out."""
    job = partial(fastbtl.fit, *problem(family, MILLION, "lsq").counts, method="lsq")
    seconds, without = in_turns(job, partial(run_without, stage, job), 3)
    report(seconds=seconds, without=without, ratio=without / seconds)
    assert without / seconds >= 1.15


@pytest.mark.long
@pytest.mark.parametrize("graph", REAL_GRAPHS)
@pytest.mark.parametrize("method", ["lsq", "wls"])
def test_clusters(method, graph, in_turns, report):
    job = partial(fastbtl.fit, *real_problem(graph, method).counts, method=method)
    seconds, without = in_turns(job, partial(run_without, "clusters", job), 7)
    report(seconds=seconds, without=without, ratio=without / seconds)
    LEADS.note(("clusters", method), graph, without / seconds)
    assert without / seconds >= 0.6


@pytest.mark.long
@pytest.mark.parametrize("method", ["lsq", "wls"])
def test_clusters_repay_their_code(method, record_property):
    """This stage is there for the communities and fringes of real graphs, so it is judged on all of those."""
    mean = LEADS.mean(("clusters", method), REAL_GRAPHS)
    record_property("ratio", mean)
    assert mean >= 1.15


@pytest.mark.long
@pytest.mark.parametrize("seed", range(8))
def test_race_on_composed_graphs(seed, in_turns, report):
    assert race(problem(f"composed{seed}"), "lsq", in_turns, report) >= 1


@pytest.mark.long
def test_two_threads(in_turns, report):
    job = partial(fastbtl.fit, *problem("random", 10 * MILLION).counts, method="lsq")
    two, one = in_turns(partial(job, threads=2), partial(job, threads=1))
    report(one=one, two=two, speedup=one / two)
    assert one / two >= 1.25


@pytest.mark.long
@pytest.mark.parametrize("family", FAMILIES)
def test_sixteen_right_hand_sides(family, in_turns, report):
    played = problem(family)
    solver = fastbtl.LaplacianSolver.from_edges(played.a, played.b)
    rhs = np.random.default_rng(0).standard_normal((len(played.scores), 16))
    for _ in range(9):  # until it has tried every stage, so that both are timed on the same one
        solver.solve(rhs, rtol=0.5)
    block, single = in_turns(partial(solver.solve, rhs), partial(solver.solve, rhs[:, 0].copy()))
    report(single=single, solves=block / single)
    assert block / single <= 16
