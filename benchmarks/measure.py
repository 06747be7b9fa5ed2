"""Problems, timers and memory gauges that the benchmarks share."""

import multiprocessing
import os
import subprocess
import sys
import threading
import time
import timeit
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path

import numpy as np
import psutil

from benchmarks.families import MORE_FAMILIES
from fastbtl import Result, simulate
from fastbtl.compute.arrays import INDEX
from fastbtl.laplacian.graph.components import connected
from fastbtl.laplacian.graph.edges import Edges
from fastbtl.laplacian.solution import Solution
from fastbtl.results.view import view_of
from tests.composed import composed

MILLION = 10**6
_SETTLING = 0.2  # seconds; after a peer has returned, its BLAS threads keep a core busy for about 0.05

# Each graphs/*.npz in the data folder holds edges in `a` and `b`.
_DATA = os.environ.get("FASTBTL_DATA")
REAL_GRAPHS = {path.stem: path for path in sorted(Path(_DATA).glob("graphs/*.npz"))} if _DATA else {}


@lru_cache(maxsize=1)
def problem(family: str, pairs: int = MILLION, method: str = "lsq") -> simulate.Simulation:
    """20 games a pair for lsq, and 1 to 10,000 for the methods that weight them.

    Besides the named families, "composed3" is the randomly composed graph with seed 3.
    """
    if family in simulate.FAMILIES:
        return simulate.comparisons(family, pairs, games=20 if method == "lsq" else (1, 10_000))
    if family in MORE_FAMILIES:
        rng = np.random.default_rng(0)
        ends = np.array(MORE_FAMILIES[family](pairs, rng))
    else:
        rng = np.random.default_rng(seed := int(family.removeprefix("composed")))
        ends = np.array(composed(pairs // 5, seed)[:2])
    return _shuffled_games(ends, method, rng)


def real_problem(graph: str, method: str) -> simulate.Simulation:
    """Such games on the largest component of one of the REAL_GRAPHS."""
    ends = np.array([np.load(REAL_GRAPHS[graph])[end] for end in "ab"], INDEX)
    return _shuffled_games(_largest_component(ends), method, np.random.default_rng(0))


def _largest_component(ends: np.ndarray) -> np.ndarray:
    """Its edges, with its vertices numbered from 0."""
    components = connected(Edges(*ends, int(ends.max()) + 1))
    is_kept = components.label == components.sizes.argmax()
    number = np.cumsum(is_kept) - 1
    return number[ends[:, is_kept[ends[0]]]]


def _shuffled_games(ends: np.ndarray, method: str, rng: np.random.Generator) -> simulate.Simulation:
    distinct = np.unique(np.sort(ends[:, ends[0] != ends[1]], axis=0), axis=1)
    a, b = rng.permutation(ends.max() + 1)[rng.permutation(distinct, axis=1)]
    games = 20 if method == "lsq" else (10 ** rng.uniform(0, 4, len(a))).round().astype(int)
    return simulate.play(a, b, rng.uniform(0, np.log(10), ends.max() + 1), games, seed=rng)


def sizes_of(outcome: object) -> dict[str, int]:
    """What a fit or a solve says of its size and its steps."""
    if isinstance(outcome, Solution):
        return {"vertices": len(outcome.x), "iterations": outcome.iterations}
    if not isinstance(outcome, Result):
        return {}
    steps = {"iterations": outcome.info.iterations, "newton_steps": outcome.info.newton_steps}
    rows = view_of(outcome).fit.rows
    size = {"pairs": len(rows.pairs.tally)} if rows.teams is None else {"rows": rows.size}
    return {"items": len(outcome.items), **size, **steps}


def best_time(job: Callable[[], object], rounds: int = 3) -> float:
    return min(timeit.repeat(job, number=1, repeat=rounds))


def time_and_settle(job: Callable[[], object]) -> float:
    """Time one run, and wait until it has left the cores free for whatever is timed next."""
    seconds = best_time(job, 1)
    time.sleep(_SETTLING)
    return seconds


def succeeds_within(seconds: float, job: Callable[[], object]) -> bool:
    """Try a job in a child process, since some peers take minutes on some graphs."""
    trial = multiprocessing.get_context("fork").Process(target=job)
    trial.start()
    trial.join(seconds)
    trial.kill()
    trial.join()
    return trial.exitcode == 0


def python(*arguments: object) -> str:
    """The output of a new interpreter."""
    return subprocess.run([sys.executable, *map(str, arguments)], check=True, capture_output=True, text=True).stdout


@contextmanager
def peak_memory() -> Iterator[dict[int, int]]:
    """The most resident bytes of this process and of each descendant, by process id, sampled every 5 ms."""
    peaks: dict[int, int] = {}
    done, own = threading.Event(), psutil.Process()

    def watch() -> None:
        while True:
            family = [own, *own.children(recursive=True)]
            for _ in range(20):
                for process in family:
                    with suppress(psutil.NoSuchProcess):
                        peaks[process.pid] = max(peaks.get(process.pid, 0), process.memory_info().rss)
                if done.wait(0.005):
                    return

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield peaks
    finally:
        done.set()
        watcher.join()
