"""Run serial nogil kernels on Python threads, over blocks that do not depend on the thread count.

Numba's own thread pools are not safe under fork or concurrent calls. Threads here live for one call into fastbtl.
"""

import math
import os
from bisect import bisect_left
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from contextvars import ContextVar
from functools import cache
from pathlib import Path
from queue import SimpleQueue
from threading import Thread
from typing import TypeVar, cast

from fastbtl.compute.arrays import Ints
from fastbtl.support.checks import require_count

Value = TypeVar("Value")
Other = TypeVar("Other")
Blocks = Sequence[tuple[int, int]]

_LEAST_WORK = 50_000  # array entries that repay waking a thread
_MOST_BLOCKS = 256
_ROW_WORK = 4  # what starting a row costs, in entries
_CHUNK = 1 << 16  # array entries that stay in the cache; with fewer, threads wait for Python
_CONTROL_GROUPS = Path("/sys/fs/cgroup")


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

    def start(self, jobs: Sequence[Callable[[], None]]) -> None:
        while len(self._helpers) < len(jobs):
            self._helpers.append(Thread(target=self._serve, name="fastbtl", daemon=True))
            self._helpers[-1].start()
        for job in jobs:
            self._jobs.put(job)

    def close(self) -> None:
        for _ in self._helpers:
            self._jobs.put(None)
        for helper in filter(Thread.is_alive, self._helpers):
            helper.join()


_team: ContextVar[_Team | None] = ContextVar("fastbtl_team", default=None)


@cache
def _cpu_quota() -> float:
    """Return the cores that a container may use, under either version of Linux's control groups."""
    for names in (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]):
        with suppress(OSError, ValueError):
            text = " ".join((_CONTROL_GROUPS / name).read_text() for name in names)
            quota, period = map(int, text.split())
            return math.ceil(quota / period) if quota > 0 else math.inf
    return math.inf


def thread_count(threads: int | None) -> int:
    """Check and return `threads`. With None, count the cores that this process may use."""
    require_count(1, threads=threads)
    if threads is not None:
        return int(threads)
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return int(min(cores, _cpu_quota()))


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
    """Count the threads in use. Only work whose result does not depend on its split may ask."""
    team = _team.get()
    return team.size if team else 1


def start_on_helpers(jobs: Sequence[Callable[[], None]]) -> None:
    """Hand fewer jobs than `team_size` to as many helpers, without waiting. A busy helper starts its job late."""
    if team := _team.get():
        team.start(jobs)


def start_early(job: Callable[[], object]) -> None:
    """Let a helper, if there is one, work out a cached value that the caller will ask for later."""

    def quietly() -> None:
        with suppress(Exception):  # the caller meets the same fault when it asks
            job()

    if team_size() > 1:
        start_on_helpers([quietly])


def _block_count(work: int, most: int) -> int:
    """Choose a power of two that grows as the root of the work: few hand-overs when small, many cores when large."""
    if work < 2 * _LEAST_WORK:
        return 1
    doublings = int(math.log2(work / (2 * _LEAST_WORK)) / 2)
    return max(1, min(most, max(2, 1 << doublings)))


def even_blocks(length: int, *, width: int = 1, most: int = _MOST_BLOCKS) -> Blocks:
    """Split `length` rows of `width` entries into ranges of equal length."""
    count = _block_count(length * width, most)
    return [(length * block // count, length * (block + 1) // count) for block in range(count)]


def balanced_blocks(start: Ints, *, width: int = 1, most: int = _MOST_BLOCKS) -> Blocks:
    """Split rows into ranges of about equal work. Row i has entries start[i] to start[i + 1], each `width` wide."""
    rows = len(start) - 1
    work = int(start[-1]) + _ROW_WORK * rows
    count = _block_count(work * width, most)
    if count == 1:
        return [(0, rows)]

    def work_before(row: int) -> int:
        return int(start[row]) + _ROW_WORK * row

    cuts = [bisect_left(range(rows), block * work // count, key=work_before) for block in range(count)] + [rows]
    return [(cuts[block], cuts[block + 1]) for block in range(count)]


def run_each(function: Callable[..., Value], calls: Sequence[tuple[object, ...]], *, share: bool = True) -> list[Value]:
    """Return `function(*call)` for every call, in order. Without `share`, they all run on this thread."""
    team = _team.get()
    if team is None or team.size == 1 or not share or len(calls) == 1:
        return [function(*call) for call in calls]
    results: dict[int, Value] = {}
    waiting = deque(range(len(calls)))
    finished: SimpleQueue[tuple[int, Value | BaseException]] = SimpleQueue()

    def assist() -> None:
        # Working from opposite ends keeps each block in the same core's cache from one pass to the next.
        for index in _claimed(waiting.pop):
            try:
                finished.put((index, function(*calls[index])))
            except BaseException as error:
                finished.put((index, error))

    team.start([assist] * (min(team.size, len(calls)) - 1))
    try:
        for index in _claimed(waiting.popleft):
            results[index] = function(*calls[index])
    finally:
        waiting.clear()  # after Ctrl-C, helpers stop at the end of their block
    while len(results) < len(calls):
        index, result = finished.get()
        if isinstance(result, BaseException):
            raise result
        results[index] = result
    return [results[index] for index in range(len(calls))]


def _claimed(take: Callable[[], int]) -> Iterator[int]:
    """Yield the indices that this thread takes from a shared queue, until that is empty."""
    try:
        while True:
            yield take()
    except IndexError:
        return


def run(function: Callable[..., Value], blocks: Blocks, *arguments: object) -> list[Value]:
    """Return `function(first, stop, *arguments)` for every block, in order."""
    if len(blocks) == 1:
        return [function(*blocks[0], *arguments)]
    return run_each(function, [(*block, *arguments) for block in blocks])


def run_both(first: Callable[[], Value], second: Callable[[], Other]) -> tuple[Value, Other]:
    """Return the results of two jobs, which run at once if a helper is free. Neither may write what the other reads."""
    of_first, of_second = run_each(lambda job: job(), [(first,), (second,)])
    return cast(Value, of_first), cast(Other, of_second)


def in_chunks(function: Callable[[slice], Value], length: int) -> list[Value]:
    """Return `function(chunk)`, in order, for slices so short that several passes over one read memory once."""

    def run_chunks(first: int, stop: int) -> list[Value]:
        return [function(slice(begin, min(begin + _CHUNK, stop))) for begin in range(first, stop, _CHUNK)]

    return [value for values in run(run_chunks, even_blocks(length)) for value in values]
