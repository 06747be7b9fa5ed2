"""Check a user's graph, given as a matrix or as edges, and turn it into an edge list."""

from typing import Any

import numpy as np

from fastbtl.compute.jit import INDEX, NO_VALUES, Array
from fastbtl.errors import DataError, RowError, require_count, require_within
from fastbtl.laplacian.edges import MAX_EDGES, MAX_VERTICES, Edges

_ASYMMETRY = 1e-12  # relative; what rounding leaves in a matrix such as X @ X.T
LARGEST = 1e100  # of any count or conductance, so that sums of their squares stay finite


def real_array(values: Any, name: str) -> Array:
    """`values` in double precision, refusing what a cast would silently change."""
    try:
        array = np.asarray(values)
        if array.dtype.kind in "biufO" and not np.ma.is_masked(values):
            return array.astype(np.float64, copy=False)
    except (TypeError, ValueError, OverflowError):
        pass
    raise DataError(f"{name} must hold real numbers")


def first_invalid(values: Array) -> tuple[int, str] | None:
    """The position and the fault of the first value that is not a number from 0 to LARGEST."""
    if not len(values) or (values.min() >= 0 and values.max() <= LARGEST):
        return None
    position = int(np.argmin((values >= 0) & (values <= LARGEST)))
    value = values[position]
    if np.isnan(value):
        return position, "is missing (NaN)"
    if np.isinf(value):
        return position, "is infinite"
    return position, f"is negative ({value:g})" if value < 0 else f"is past the limit of {LARGEST:g} ({value:g})"


def require_valid(values: Array, name: str) -> Array:
    if fault := first_invalid(values):
        raise RowError(fault[0], f"{name} {fault[1]}")
    return values


def matrix_entries(matrix: Any, name: str) -> Any:
    """A square matrix of finite, non-negative numbers as canonical COO, without stored zeros."""
    import scipy.sparse as sp

    if not sp.issparse(matrix):
        matrix = real_array(matrix, name)
    if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1]:
        raise DataError(f"{name} must be a square matrix, but its shape is {matrix.shape}")
    require_within(MAX_VERTICES, matrix.shape[0], "items")
    given = sp.coo_array(matrix)
    require_within(2 * MAX_EDGES, given.nnz, "matrix entries")
    values = real_array(given.data, name)
    if fault := first_invalid(values):
        raise DataError(f"{name}: the entry in row {given.row[fault[0]]}, column {given.col[fault[0]]} {fault[1]}")
    rows = sp.csr_array((values, (given.row, given.col)), given.shape)
    rows.eliminate_zeros()
    return rows.tocoo()


def from_adjacency(adjacency: Any) -> tuple[Edges, Array]:
    """The edges above the diagonal of a symmetric matrix, and their conductances. Loops cancel, and are dropped."""
    entries = matrix_entries(adjacency, "the adjacency matrix")
    rows = entries.tocsr()
    mirrored = rows.T.tocsr()
    if (rows != mirrored).nnz:
        excess = (abs(rows - mirrored) - _ASYMMETRY * rows).tocoo()
        if excess.data.max() > 0:
            i, j = excess.row[excess.data.argmax()], excess.col[excess.data.argmax()]
            raise DataError(
                f"the adjacency matrix is not symmetric: [{i}, {j}] is {rows[i, j]:g} but [{j}, {i}] is {rows[j, i]:g}"
            )
    upper = entries.row < entries.col
    return Edges(entries.row[upper].astype(INDEX), entries.col[upper].astype(INDEX), rows.shape[0]), entries.data[upper]


def from_ends(a: Any, b: Any, n: int | None) -> Edges:
    """Edges from two arrays of vertex numbers; loops are still among them."""
    require_count(n=n)
    a, b = np.asarray(a), np.asarray(b)
    if a.ndim != 1 or a.shape != b.shape:
        raise DataError(
            f"a and b must be one-dimensional and equally long, but their shapes are {a.shape} and {b.shape}"
        )
    require_within(MAX_EDGES, len(a), "edges")
    if not len(a):
        return Edges(a.astype(INDEX), b.astype(INDEX), n or 0)
    if a.dtype.kind not in "iu" or b.dtype.kind not in "iu":
        raise DataError("a and b must hold whole vertex numbers")
    n = max(int(a.max()), int(b.max())) + 1 if n is None else int(n)
    require_within(MAX_VERTICES, n, "vertices")
    for ends in (a, b):
        if ends.min() < 0 or ends.max() >= n:
            row = int(np.argmax((ends < 0) | (ends >= n)))
            raise RowError(row, f"vertex {ends[row]} is outside 0 to {n - 1}")
    return Edges(a.astype(INDEX), b.astype(INDEX), n)


def checked_vector(values: Any, length: int, name: str) -> Array:
    """A private copy of `length` non-negative numbers; one number stands for all."""
    array = real_array(values, name)
    if array.shape not in ((), (length,)):
        raise DataError(f"{name} must have length {length:,}, but its shape is {array.shape}")
    return require_valid(np.array(np.broadcast_to(array, length)), name)


def compact(values: Array, default: float) -> Array:
    """No array at all when every value is the default."""
    return NO_VALUES if np.all(values == default) else values
