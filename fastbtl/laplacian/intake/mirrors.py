"""Read a symmetric CSR matrix in one pass, which pairs each entry above the diagonal with its mirror below.

In sorted rows the mirrors are met in the order in which they are stored, so a cursor for each row finds them all.
"""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from fastbtl.compute.arrays import INDEX, Floats, Ints, read_only
from fastbtl.compute.hints import AHEAD, CACHED, later, prefetch, successor
from fastbtl.compute.jit import plain_inlined, plain_kernel
from fastbtl.laplacian.graph.edges import Edges
from fastbtl.support.checks import LARGEST, SMALLEST

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_FAULT = -1
_CACHED_ROWS = CACHED // 8  # fewer than of a vector, since each row has several entries of twelve bytes


class Symmetric(NamedTuple):
    """A symmetric matrix: an edge for each entry above the diagonal that is not 0, and two figures for each row."""

    edges: Edges
    conductance: Floats
    diagonal: Floats
    off_diagonal_sum: Floats


class _Rows(NamedTuple):
    start: Ints
    column: Ints
    value: Floats


@plain_inlined
def _prefetch_mirrors(rows: _Rows, cursor: Ints, sums: Floats, k: np.uint64) -> None:
    far = rows.column[later(k, 4 * AHEAD, len(rows.column))]
    prefetch(cursor, far)
    prefetch(rows.start, far)
    prefetch(sums, far)
    near = cursor[rows.column[later(k, 2 * AHEAD, len(rows.column))]]
    prefetch(rows.column, near)
    prefetch(rows.value, near)


@plain_kernel
def _pair_entries(rows: _Rows, sign: float, rounding: float, cursor: Ints, found: Symmetric) -> int:
    """Fill in `found`, and return its number of edges or _FAULT. cursor[i] is row i's first unpaired entry."""
    count = np.uint64(0)
    for i in range(len(cursor)):
        k = np.uint64(cursor[i])
        end = rows.start[i + 1]
        if k < end and rows.column[k] == i:
            found.diagonal[i] = rows.value[k]
            k = successor(k)
        previous = np.uint32(i)
        total = 0.0
        while k < end:
            if len(cursor) > _CACHED_ROWS:
                _prefetch_mirrors(rows, cursor, found.off_diagonal_sum, k)
            j = rows.column[k]
            mirror = cursor[j]
            if j <= previous or mirror == rows.start[j + 1] or rows.column[mirror] != i:
                return _FAULT
            conductance = sign * rows.value[k]
            is_valid = SMALLEST <= conductance <= LARGEST or conductance == 0
            if not (is_valid and abs(rows.value[k] - rows.value[mirror]) <= rounding * conductance):
                return _FAULT
            cursor[j] = mirror + 1
            total += rows.value[k]
            found.off_diagonal_sum[j] += rows.value[mirror]
            found.edges.a[count] = i
            found.edges.b[count] = j
            found.conductance[count] = conductance
            count += np.uint64(conductance != 0)
            previous = j
            k = successor(k)
        found.off_diagonal_sum[i] += total
    return int(np.int64(count))


def _unsigned(indices: Ints) -> Ints:
    return read_only(indices.view(INDEX) if indices.dtype == np.int32 else indices, INDEX)


def read_symmetric(matrix: "csr_array", sign: float, rounding: float) -> Symmetric | None:
    """Read a matrix whose conductances are `sign` times its entries off the diagonal.

    An entry may differ from its mirror by a relative `rounding`. Returns None if any is invalid or has no such mirror,
    or if a row is out of order or repeats a column.
    """
    n = matrix.shape[0]
    room = matrix.nnz // 2  # every edge takes two entries
    rows = _Rows(_unsigned(matrix.indptr), _unsigned(matrix.indices), read_only(matrix.data))
    edges = Edges(np.empty(room, INDEX), np.empty(room, INDEX), n)
    found = Symmetric(edges, np.empty(room), np.zeros(n), np.zeros(n))
    count = _pair_entries(rows, sign, rounding, rows.start[:-1].copy(), found)
    if count == _FAULT:
        return None
    return found._replace(edges=Edges(edges.a[:count], edges.b[:count], n), conductance=found.conductance[:count])
