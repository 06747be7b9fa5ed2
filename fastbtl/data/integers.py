"""Number integer labels from 0 in sorted order, in time and memory that follow the rows and not the largest id."""

import numpy as np

from fastbtl.compute.arrays import INDEX, Ints, Labels, Mask, read_only
from fastbtl.compute.jit import kernel, plain_kernel
from fastbtl.compute.threads import even_blocks, run, run_each

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)  # 2^64 over the golden ratio, the multiplier of Fibonacci hashing
_LOW_BITS = 2**32 - 1
_FIRST_ROOM = 1 << 12  # the distinct labels that the hash table holds at first
_GROWTH = 4
_MOST_RANGE_PER_ROW = 4  # up to which a table over the labels' whole range beats hashing


@plain_kernel
def _narrow(labels: Labels, codes: Ints) -> tuple[int, int]:
    """Keep each label's low 32 bits, which tell close ones apart. Returns the least label and the greatest."""
    low = high = labels[0]
    for row in range(len(labels)):
        low = min(low, labels[row])
        high = max(high, labels[row])
        codes[row] = labels[row] & _LOW_BITS
    return low, high


@plain_kernel
def _offset(codes: Ints, low: int, present: Mask) -> None:
    """Count the narrowed labels from `low`, and mark those that occur."""
    for row in range(len(codes) if low else 0):
        codes[row] = (np.int64(codes[row]) - low) & _LOW_BITS
    for row in range(len(codes)):
        present[codes[row]] = True


@plain_kernel
def _recode(first: int, stop: int, codes: Ints, new_code: Ints) -> None:
    for row in range(np.uint64(first), np.uint64(stop)):
        codes[row] = new_code[codes[row]]


@kernel
def _hash(labels: Labels, row: int, table: Ints, distinct: Ints, count: int, codes: Ints) -> tuple[int, int]:
    """Code rows in order of first appearance, by linear probing, until `distinct` is full.

    `table` holds code + 1. Returns the next row to code, and the number of distinct labels so far.
    """
    mask = np.uint64(len(table) - 1)
    while row < len(labels) and count < len(distinct):
        label = labels[row]
        mixed = np.uint64(label) * _GOLDEN
        slot = (((mixed ^ (mixed >> np.uint64(32))) * _GOLDEN) >> np.uint64(32)) & mask
        while table[slot] and distinct[table[slot] - 1] != label:
            slot = (slot + np.uint64(1)) & mask
        if not table[slot]:
            distinct[count] = label
            count += 1
            table[slot] = count
        codes[row] = table[slot] - 1
        row += 1
    return row, count


def _by_hashing(columns: list[Ints], codes: list[Ints]) -> tuple[Ints, Ints]:
    """Write codes in order of first appearance. Returns the sorted labels, and each such code's position among them."""
    room = _FIRST_ROOM
    count = 0
    table = np.zeros(2 * room, INDEX)
    distinct = np.empty(room, np.int64)
    for column, out in zip(columns, codes, strict=True):
        row, count = _hash(column, 0, table, distinct, count, out)
        while row < len(column):  # the table is full, so its labels move to a larger one
            known = read_only(distinct)
            room *= _GROWTH
            table = np.zeros(2 * room, INDEX)
            distinct = np.empty(room, np.int64)
            _hash(known, 0, table, distinct, 0, np.empty(count, INDEX))
            row, count = _hash(column, row, table, distinct, count, out)
    order = np.argsort(distinct[:count])
    new_code = np.empty(count, INDEX)
    new_code[order] = np.arange(count)
    return distinct[order], new_code


def _by_offset(codes: list[Ints], low: int, high: int, *, share: bool) -> Mask:
    """Turn narrowed labels into their distances from `low`. Returns which labels from `low` to `high` occur."""
    present = [np.zeros(high - low + 1, np.bool_) for _ in codes]
    calls = [(out, low & _LOW_BITS, marks) for out, marks in zip(codes, present, strict=True)]
    run_each(_offset, calls, share=share)
    return np.logical_or.reduce(present)


def encode_integers(columns: list[Ints]) -> tuple[Ints, list[Ints]]:
    """Return the sorted distinct values of equally long columns that fit int64, and each column's positions in them."""
    columns = [read_only(column, np.int64) for column in columns]
    rows = len(columns[0])
    blocks = even_blocks(rows)
    codes: list[Ints] = [np.empty(rows, INDEX) for _ in columns]
    # A thread for each column: threads that shared a table would fight over its cache lines.
    extents = run_each(_narrow, list(zip(columns, codes, strict=True)), share=len(blocks) > 1)
    low = int(min(least for least, _ in extents))
    high = int(max(greatest for _, greatest in extents))
    distinct: Ints
    new_code: Ints
    if high - low < min(_MOST_RANGE_PER_ROW * rows, _LOW_BITS):
        is_used = _by_offset(codes, low, high, share=len(blocks) > 1)
        if is_used.all():
            return np.arange(len(is_used)) + low, codes
        distinct = np.flatnonzero(is_used) + low
        new_code = np.cumsum(is_used, dtype=INDEX) - INDEX(1)
    else:
        distinct, new_code = _by_hashing(columns, codes)
    for out in codes:
        run(_recode, blocks, out, new_code)
    return distinct, codes
