"""Run serial nogil kernels on Python threads, over blocks that do not depend on the thread count.

Numba's own thread pools are not safe under fork or concurrent calls. Threads here live for one call into fastbtl.
"""

import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from contextvars import ContextVar
from numbers import Integral
from queue import SimpleQueue
from threading import Thread
from typing import Any

import numpy as np

from fastbtl.compute.jit import Array
from fastbtl.errors import DataError

Blocks = Sequence[tuple[int, int]]

_LEAST_WORK = 100_000  # array entries that repay waking a thread
_MOST_BLOCKS = 256


class _Team:
    """Helper threads, started when first needed. A ThreadPoolExecutor takes half as long again to hand work over."""

    def __init__(self, size: int) -> None:
        self.size = size
        self._jobs: SimpleQueue[Callable[[], None] | None] = SimpleQueue()
        self._helpers: list[Thread] = []

    def _serve(self) -> None:
        while job := self._jobs.get():
            job()
            del job  # and with it the arrays that it holds

    def start(self, job: Callable[[], None], helpers: int) -> None:
        while len(self._helpers) < helpers:
            self._helpers.append(Thread(target=self._serve, name="fastbtl", daemon=True))
            self._helpers[-1].start()
        for _ in range(helpers):
            self._jobs.put(job)

    def close(self) -> None:
        for _ in self._helpers:
            self._jobs.put(None)
        for helper in filter(Thread.is_alive, self._helpers):
            helper.join()


_team: ContextVar[_Team | None] = ContextVar("fastbtl_team", default=None)


def thread_count(threads: int | None) -> int:
    """`threads` once checked, or the cores that this process may use."""
    if threads is None:
        return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    if not isinstance(threads, Integral) or threads < 1:
        raise DataError(f"threads must be a positive whole number, not {threads!r}")
    return int(threads)


@contextmanager
def using_threads(threads: int | None = None) -> Iterator[None]:
    """Let `run` use this many threads. With None, an enclosing choice stands."""
    if threads is None and _team.get() is not None:
        yield
        return
    with closing(_Team(thread_count(threads))) as team:
        token = _team.set(team)
        try:
            yield
        finally:
            _team.reset(token)


def team_size() -> int:
    """Threads in use. Only work whose result does not depend on its split may ask."""
    team = _team.get()
    return team.size if team else 1


def _block_count(work: int, most: int) -> int:
    """A power of two that grows as the root of the work: few hand-overs when small, many cores when large."""
    if work < 2 * _LEAST_WORK:
        return 1
    return max(1, min(most, max(2, 1 << int(np.log2(work / _LEAST_WORK) / 2))))


def even_blocks(length: int, *, width: int = 1, most: int = _MOST_BLOCKS) -> Blocks:
    """Ranges of equal length covering `length` rows of `width` entries."""
    count = _block_count(length * width, most)
    return [(length * block // count, length * (block + 1) // count) for block in range(count)]


def balanced_blocks(start: Array, *, most: int = _MOST_BLOCKS) -> Blocks:
    """Ranges of rows with about equal work, where row i holds entries start[i] to start[i + 1]."""
    rows = len(start) - 1
    work = int(start[-1]) + 4 * rows
    count = _block_count(work, most)
    if count == 1:
        return [(0, rows)]
    marks = np.linspace(0, rows, 64 * count + 1).astype(np.int64)
    cuts = [0, *marks[np.searchsorted(start[marks] + 4 * marks, np.arange(1, count) * work // count)].tolist(), rows]
    return [(cuts[block], cuts[block + 1]) for block in range(count)]


def run_each(function: Callable[..., Any], calls: Sequence[tuple[Any, ...]], *, share: bool = True) -> list[Any]:
    """`function(*call)` for every call, in order; on this thread alone unless `share`."""
    team = _team.get()
    if team is None or team.size == 1 or not share or len(calls) == 1:
        return [function(*call) for call in calls]
    results: dict[int, Any] = {}
    waiting = deque(range(len(calls)))
    finished: SimpleQueue[tuple[int, Any]] = SimpleQueue()

    def assist() -> None:
        # Working from opposite ends keeps each block in the same core's cache from one pass to the next.
        for index in _claimed(waiting.pop):
            try:
                finished.put((index, function(*calls[index])))
            except BaseException as error:
                finished.put((index, error))

    team.start(assist, min(team.size, len(calls)) - 1)
    try:
        for index in _claimed(waiting.popleft):
            results[index] = function(*calls[index])
    finally:
        waiting.clear()  # after Ctrl-C, helpers stop at the end of their block
    while len(results) < len(calls):
        index, results[index] = finished.get()
        if isinstance(results[index], BaseException):
            raise results[index]
    return [results[index] for index in range(len(calls))]


def _claimed(take: Callable[[], int]) -> Iterator[int]:
    try:
        while True:
            yield take()
    except IndexError:
        return


def run(function: Callable[..., Any], blocks: Blocks, *arguments: Any) -> list[Any]:
    """`function(first, stop, *arguments)` for every block, in order."""
    if len(blocks) == 1:
        return [function(*blocks[0], *arguments)]
    return run_each(function, [(*block, *arguments) for block in blocks])


def run_sum(function: Callable[..., Any], blocks: Blocks, *arguments: Any) -> Any:
    """The results of `run`, added in block order."""
    return np.add.reduce(run(function, blocks, *arguments), axis=0)
