"""Run a list of passes over and over, in compiled code and on several threads.

An iteration has dozens of passes of a few microseconds each, and waking a thread from Python takes a hundred. So
helpers stay in compiled code and watch a board, on which the calling thread posts the blocks of each pass. Whoever
takes a block runs it. The caller waits only for blocks that were taken, so a helper that gets no core delays nothing.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial

import numpy as np

from fastbtl.compute import atomics
from fastbtl.compute.arrays import Ints
from fastbtl.compute.calls import Call, block_count, run_block
from fastbtl.compute.jit import inlined, kernel
from fastbtl.compute.threads import start_on_helpers, team_size

Pass = Call | Callable[[], object]  # a Python function serves where no kernel can, as for SuperLU

# The board's words. Those that different threads write are on different cache lines, which they would fight over.
_LINE = 8  # words in a cache line
_POSTED = 0 * _LINE  # counts the passes, or is _CLOSED
_BLOCKS = _POSTED + 1  # of the latest pass
_UNFINISHED = 1 * _LINE
_FIRST_SLOT = 2 * _LINE  # a slot for each block: the address of its call, or 0 once taken
_CLOSED = -1
_BLOCKS_PER_THREAD = 4  # that repay starting a helper
_WIDE_BLOCKS_PER_THREAD = 2  # likewise, where each row has many columns
_LOOKS = 200  # at the board, between offers of the core to other threads


@inlined
def _wait_while(board: Ints, word: int, value: int) -> int:
    """Wait until a word no longer holds `value`, and return what it holds."""
    while True:
        for _ in range(_LOOKS):
            now = atomics.read(board, word)
            if now != value:
                return now
        atomics.give_way()


@inlined
def _take_blocks(board: Ints, rank: int, threads: int) -> None:
    """Run every posted block that no other thread has taken.

    Each thread starts at its own share, which keeps a block in the same core's cache from pass to pass.
    """
    blocks = atomics.read(board, _BLOCKS)
    finished = 0
    for turn in range(blocks):
        block = (rank * blocks // threads + turn) % blocks
        slot = _FIRST_SLOT + block * _LINE
        address = atomics.read(board, slot) and atomics.exchange(board, slot, 0)
        if address:
            run_block(address, block)
            finished += 1
    if finished:
        atomics.add(board, _UNFINISHED, -finished)


@kernel
def _assist(board: Ints, threads: int, rank: int) -> None:
    """Help with each pass that is posted, until the board is closed."""
    posted = _wait_while(board, _POSTED, 0)
    while posted != _CLOSED:
        _take_blocks(board, rank, threads)
        posted = _wait_while(board, _POSTED, posted)


@inlined
def _share(board: Ints, threads: int, address: int) -> None:
    """Post a pass, help with it, and wait for its end.

    A helper that is still looking for the last pass's blocks may take one of these. That is safe, because the slot
    itself says what to run, and the block has been counted as unfinished before it appears.
    """
    blocks = block_count(address)
    atomics.exchange(board, _UNFINISHED, blocks)
    for block in range(blocks):
        atomics.exchange(board, _FIRST_SLOT + block * _LINE, address)
    atomics.exchange(board, _BLOCKS, blocks)
    atomics.add(board, _POSTED, 1)
    _take_blocks(board, 0, threads)
    unfinished = atomics.read(board, _UNFINISHED)
    while unfinished:
        unfinished = _wait_while(board, _UNFINISHED, unfinished)


@kernel
def _lead(board: Ints, threads: int, addresses: Ints, rounds: int, halted: Ints) -> None:
    """Run the recorded passes for so many rounds, and share those that have several blocks."""
    for _ in range(rounds):
        for address in addresses:
            if threads > 1 and block_count(address) > 1:
                _share(board, threads, address)
            else:
                for block in range(block_count(address)):
                    run_block(address, block)
        if atomics.read(halted, 0):
            return


class Schedule:
    """Passes that run in order. One of them may set `halted[0]`, which makes that round the last."""

    def __init__(self, passes: Sequence[Pass], halted: Ints | None = None) -> None:
        self._passes = passes
        self._halted = np.zeros(1, np.int64) if halted is None else halted
        calls = [each for each in passes if isinstance(each, Call)]
        self._is_compiled = len(calls) == len(passes)
        self._addresses = np.array([each.address for each in calls], np.int64)
        self._most_blocks = max((each.blocks for each in calls), default=1)
        self._board = np.empty(0, np.int64)
        self._threads = 1

    @contextmanager
    def with_helpers(self, *, is_wide: bool = False) -> Iterator[None]:
        """Keep helper threads at the board meanwhile, if there are passes to share and none that waits in Python.

        Each needs a few blocks to repay starting it, and fewer if a row `is_wide` with many columns.
        """
        blocks_per_thread = _WIDE_BLOCKS_PER_THREAD if is_wide else _BLOCKS_PER_THREAD
        threads = min(team_size(), self._most_blocks // blocks_per_thread)
        if threads <= 1 or not self._is_compiled:
            yield
            return
        self._board = np.zeros(_FIRST_SLOT + self._most_blocks * _LINE, np.int64)
        self._threads = threads
        try:
            start_on_helpers([partial(_assist, self._board, threads, rank) for rank in range(1, threads)])
            yield
        finally:
            self._board[_POSTED] = _CLOSED
            self._threads = 1

    def run(self, rounds: int = 1) -> None:
        """Run all the passes so many times, or until one of them halts the schedule."""
        if self._is_compiled:
            _lead(self._board, self._threads, self._addresses, rounds, self._halted)
            return
        for _ in range(rounds):
            for each in self._passes:
                if isinstance(each, Call):
                    _lead(self._board, 1, np.array([each.address]), 1, self._halted)
                else:
                    each()
            if self._halted[0]:
                return
