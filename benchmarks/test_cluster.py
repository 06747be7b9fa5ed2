"""Fits on two Dask workers of 2 GB each."""

import os
import time
from functools import partial

import numpy as np
import polars as pl
import pytest
from distributed import Client
from scipy.special import expit

import fastbtl
import fastbtl.distributed
from benchmarks.measure import MILLION, peak_memory, problem, python
from fastbtl.distributed.cluster import local_cluster

pytestmark = pytest.mark.long

FILES, ROWS_PER_FILE, PAIRS, ITEMS = 50, 4 * MILLION, 40 * MILLION, MILLION
LOCAL_FIT = "import sys, numpy, fastbtl; numpy.save(sys.argv[1], fastbtl.fit(sys.argv[2:], method='lsq').scores)"


@pytest.fixture
def client():
    with local_cluster(n_workers=2, memory_limit="2GB") as cluster, Client(cluster) as client:
        yield client


@pytest.mark.parametrize("family", ["random", "ladder", "leagues"])
@pytest.mark.parametrize("method", ["lsq", "mle"])
def test_rounds(client, family, method, tmp_path, once, report):
    pl.DataFrame(problem(family).counts, ["a", "b", "wins_a", "wins_b"]).write_parquet(tmp_path / "games.parquet")
    info, seconds = once(
        lambda: fastbtl.distributed.fit(tmp_path, client=client, method=method, max_local_pairs=0).info
    )
    report(pairs=len(problem(family).a), iterations=info.iterations, rounds=info.rounds, seconds=seconds)
    assert method == "mle" or info.rounds <= 60


def write_games(folder):
    """Single games, drawn at random from a fixed list of pairs."""
    rng = np.random.default_rng(0)
    pairs, scores = rng.integers(ITEMS, size=(2, PAIRS), dtype=np.int32), rng.uniform(0, np.log(10), ITEMS)
    for number in range(FILES):
        a, b = pairs[:, rng.integers(PAIRS, size=ROWS_PER_FILE)]
        winner, loser = np.where(rng.random(ROWS_PER_FILE) < expit(scores[a] - scores[b]), [a, b], [b, a])
        pl.DataFrame({"winner": winner, "loser": loser}).write_parquet(folder / f"{number}.parquet")


def test_two_hundred_million_rows(client, tmp_path, once, report):
    write_games(tmp_path)
    workers = client.run(os.getpid).values()
    with peak_memory() as peaks:
        result, _ = once(partial(fastbtl.distributed.fit, tmp_path, client=client, method="lsq"))
    seconds = result.info.seconds
    report(seconds=round(sum(seconds.values())), **{stage: round(each) for stage, each in seconds.items()})
    report(pairs=PAIRS, rounds=result.info.rounds, iterations=result.info.iterations)
    report(driver_gb=peaks[os.getpid()] / 1e9, worker_gb=max(peaks[pid] for pid in workers) / 1e9)
    assert set(client.run(os.getpid).values()) == set(workers), "a worker ran out of memory"

    start = time.perf_counter()
    with peak_memory() as local:
        python("-c", LOCAL_FIT, tmp_path / "scores.npy", *tmp_path.glob("*.parquet"))
    gap = np.abs(result.scores - np.load(tmp_path / "scores.npy")).max()
    report(local_seconds=round(time.perf_counter() - start), local_gb=max(local.values()) / 1e9, largest_gap=gap)
    assert gap <= 1e-6
