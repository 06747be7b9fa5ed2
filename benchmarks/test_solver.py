"""The solver against the fastest peer, and the gains from threads and blocks."""

from functools import partial

import numpy as np
import pytest

import fastbtl
from benchmarks import peers
from benchmarks.measure import MILLION, best_time, problem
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


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize(("method", "wanted"), [("lsq", 2), ("wls", 1.5)])
def test_race(family, method, wanted, in_turns, report):
    assert race(problem(family, MILLION, method), method, in_turns, report) >= wanted


@pytest.mark.parametrize("seed", range(8))
def test_race_on_composed_graphs(seed, in_turns, report):
    assert race(problem(f"composed{seed}"), "lsq", in_turns, report) >= 1


def test_two_threads(in_turns, report):
    job = partial(fastbtl.fit, *problem("random", 10 * MILLION).counts)
    two, one = in_turns(partial(job, threads=2), partial(job, threads=1))
    report(one=one, two=two, speedup=one / two)
    assert one / two >= 1.4


@pytest.mark.parametrize("family", FAMILIES)
def test_sixteen_right_hand_sides(family, in_turns, report):
    played = problem(family)
    solver = fastbtl.LaplacianSolver.from_edges(played.a, played.b)
    rhs = np.random.default_rng(0).standard_normal((len(played.scores), 16))
    block, single = in_turns(partial(solver.solve, rhs), partial(solver.solve, rhs[:, 0].copy()))
    report(single=single, solves=block / single)
    assert block / single <= 6
