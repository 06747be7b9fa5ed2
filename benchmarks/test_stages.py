"""Assembly, set-up, solve and the whole fit, by family and size, and with --full beside the peers."""

from functools import partial

import pytest

import fastbtl
from benchmarks import peers
from benchmarks.measure import MILLION, problem, succeeds_within
from fastbtl.simulate import FAMILIES

PEER_LIMIT = 5  # seconds for a whole fit


def our_jobs(played):
    def set_up():
        solver = fastbtl.LaplacianSolver.from_edges(played.a, played.b)
        solver.solve(rhs, rtol=1 - 1e-9)  # the hierarchy is built on first use
        return solver

    _, rhs = peers.assemble(played)
    return {
        "assembly": partial(fastbtl.Comparisons.from_counts, *played.counts),
        "setup": set_up,
        "solve": partial(set_up().solve, rhs),
        "fit": partial(fastbtl.fit, *played.counts, method="lsq"),
    }


def peer_jobs(played, peer):
    whole = partial(peers.fit, peer, played)
    if not succeeds_within(PEER_LIMIT * max(1, len(played.a) / MILLION), whole):
        pytest.skip(f"{peer} needs more than {PEER_LIMIT} s a million pairs")
    laplacian, rhs = peers.assemble(played)
    set_up = partial(peers.PRECONDITIONERS[peer], laplacian)
    return {
        "assembly": partial(peers.assemble, played),
        "setup": set_up,
        "solve": partial(peers.solve, laplacian, rhs, set_up()),
        "fit": whole,
    }


@pytest.fixture(
    scope="module", params=["fastbtl", *(pytest.param(peer, marks=pytest.mark.long) for peer in peers.PRECONDITIONERS)]
)
def jobs(request, family, size):
    played = problem(family, size)
    return our_jobs(played) if request.param == "fastbtl" else peer_jobs(played, request.param)


@pytest.mark.parametrize("family", FAMILIES, scope="module")
@pytest.mark.parametrize("stage", ["assembly", "setup", "solve", "fit"])
def test_stage(benchmark, timed, jobs, family, size, stage, pytestconfig):
    played = problem(family, size)
    has_peers = pytestconfig.getoption("full")
    benchmark.group = f"{stage}: {family if has_peers else 'every family'}, {size:,} pairs"
    benchmark.extra_info.update(items=len(played.scores), pairs=len(played.a))
    timed(jobs[stage], 10 if size < MILLION else 3)
