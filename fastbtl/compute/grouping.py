"""Counting sort, and other passes over arrays of indices."""

import numpy as np

from fastbtl.compute.arrays import INDEX, NO_INDICES, Floats, Ints, read_only
from fastbtl.compute.jit import plain_kernel
from fastbtl.compute.threads import Blocks, even_blocks, team_size

_MOST_CHUNKS = 8  # each chunk needs a counter for every group


def sorting_chunks(rows: int) -> Blocks:
    """Give each thread one range of rows. A stable sort has the same result however it is split."""
    return even_blocks(rows, most=min(team_size(), _MOST_CHUNKS))


@plain_kernel
def _counts_to_cursors(counts: Ints, order: Ints, start: Ints) -> None:
    total = 0
    for place in range(counts.shape[1]):
        start[place] = total
        group = np.int64(order[place]) if len(order) else place
        for chunk in range(counts.shape[0]):
            count = counts[chunk, group]
            counts[chunk, group] = total
            total += int(count)
    start[counts.shape[1]] = total


def lay_out(counts: Ints, order: Ints = NO_INDICES) -> Ints:
    """Return where each group starts, when they are stored in any given `order`.

    `counts` (chunks, groups) becomes the slot at which each chunk writes next.
    """
    start = np.empty(counts.shape[1] + 1, INDEX)
    _counts_to_cursors(counts, order, start)
    return start


@plain_kernel
def _count_keys(keys: Ints, counts: Ints) -> None:
    for key in keys:
        counts[key] += 1


@plain_kernel
def _place_rows(keys: Ints, cursor: Ints, rows: Ints) -> None:
    for row in range(len(keys)):
        rows[cursor[keys[row]]] = row
        cursor[keys[row]] += 1


def group(keys: Ints, groups: int) -> tuple[Ints, Ints]:
    """Sort rows by key, and return (start, rows). Those whose key is g are rows[start[g]:start[g + 1]]."""
    counts = np.zeros((1, groups), INDEX)
    _count_keys(keys, counts[0])
    start = lay_out(counts)
    rows = np.empty(len(keys), INDEX)
    _place_rows(keys, counts[0], rows)
    return start, rows


@plain_kernel
def _invert(order: Ints, place: Ints) -> None:
    for i in range(len(order)):
        place[order[i]] = i


def places_in(order: Ints) -> Ints:
    """Invert a permutation: return the place at which `order` lists each row."""
    place = np.empty_like(order)
    _invert(order, place)
    return place


@plain_kernel
def _look_up(table: Ints, keys: Ints, found: Ints) -> None:
    for i in range(len(keys)):
        found[i] = table[keys[i]]


def looked_up(table: Ints, keys: Ints) -> Ints:
    """Return table[keys], for keys that are known to be in range. NumPy would first widen and check them.

    It is for a table of integers. `vectors.take` does the same for vectors and blocks of floats.
    """
    found = np.empty(len(keys), table.dtype)
    _look_up(read_only(table), read_only(keys), found)
    return found


def sum_by(keys: Ints, values: Floats, groups: int = 0) -> Floats:
    """Add up the values under each key. The totals are floats even with no values, where NumPy's are integers."""
    return np.asarray(np.bincount(keys, values, groups), float)
