"""How a pass is split into blocks of tiles, and how sums over the blocks are put together.

The split depends on the graph alone, and sums are added in block order, so no result depends on the threads.
"""

import numpy as np

from fastbtl.compute.arrays import Floats, Ints
from fastbtl.compute.hints import successor
from fastbtl.compute.jit import inlined
from fastbtl.compute.lanes import WIDTH, aligned_zeros
from fastbtl.compute.tiles import column_sums, tile, tile_count, zero_tile

_LEAST_WORK = 7_000  # entries, or about 3 microseconds, that repay handing a block to a waiting thread
_MOST_BLOCKS = 64
_ROW_WORK = 2  # what a row adds to the product, in entries. That is the dearest pass, so it is the one to balance


def share_rows(start: Ints) -> Ints:
    """Return the bounds of blocks of about equal work. Block b has the slices from bounds[b] to bounds[b + 1].

    These are smaller than `balanced_blocks`, since a thread that waits in compiled code is far quicker to start.
    """
    rows = len(start) - 1
    work = int(start[-1]) + _ROW_WORK * rows
    if work < 2 * _LEAST_WORK:
        return np.array([0, tile_count(rows)])
    # As the root of the work: few hand-overs when small, many cores when large.
    doublings = int(np.log2(work / (2 * _LEAST_WORK)) / 2)
    count = min(_MOST_BLOCKS, 2 << doublings)
    work_before = start[::WIDTH] + np.arange(0, rows + 1, WIDTH) * _ROW_WORK
    return np.searchsorted(work_before, np.arange(count + 1) * (work + 1) // count)


@inlined
def tiles_of(block: int, bounds: Ints, x: Floats) -> range:
    """Return the tiles of x that a block covers."""
    per_slice = 1 if x.ndim == 1 else WIDTH
    return range(bounds[block] * per_slice, bounds[block + 1] * per_slice)


def partial_sums(bounds: Ints, count: int) -> Floats:
    """Make room for so many sums, each as one tile for each block."""
    return aligned_zeros(count * (len(bounds) - 1) * WIDTH, np.float64).reshape(count, -1, WIDTH)


@inlined
def whole_sum(partial: Floats, like: Floats) -> Floats:
    """Give each lane its column's sum, from the `partial_sums` of a pass over arrays shaped `like` this one."""
    total = zero_tile()
    block = np.int64(0)
    while block < len(partial):
        total += tile(partial, block)
        block = successor(block)
    return column_sums(total, like)
