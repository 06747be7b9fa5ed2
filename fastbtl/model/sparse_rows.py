"""Linear combinations of the unknowns with any number of entries each, as the gaps between teams have."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from fastbtl.compute.arrays import INDEX, Floats, Ints, Mask, PerColumn, read_only
from fastbtl.compute.jit import inlined, kernel
from fastbtl.compute.lanes import load, store, zero, zeros
from fastbtl.compute.threads import balanced_blocks, in_chunks, run_each

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_MOST_COPIES = 4  # of a vector that threads add to, since each must be zeroed and then added up
_ENTRIES_PER_COPY = 4  # for each unknown; with fewer, a further copy costs more than its thread saves

Entries = tuple[Ints, Ints, Floats]  # where each row starts, and the unknown and the weight of each entry


@inlined
def _row_times(entries: Entries, row: int | np.uint64, x: Floats) -> PerColumn:
    start, index, weight = entries
    product = zero(x)
    for k in range(start[row], start[row + np.uint64(1)]):
        product += weight[k] * load(x, index[k])
    return product


@inlined
def _add_row(entries: Entries, row: int | np.uint64, factor: PerColumn, out: Floats) -> None:
    start, index, weight = entries
    for k in range(start[row], start[row + np.uint64(1)]):
        store(out, index[k], load(out, index[k]) + weight[k] * factor)


@kernel
def _fill_products(first: int, entries: Entries, x: Floats, out: Floats) -> None:
    for row in range(len(out)):
        out[row] = _row_times(entries, np.uint64(first + row), x)


@kernel
def _add_rows(first: int, stop: int, entries: Entries, factors: Floats, out: Floats) -> None:
    for row in range(np.uint64(first), np.uint64(stop)):
        _add_row(entries, row, factors[row], out)


@kernel
def _add_flows(first: int, stop: int, entries: Entries, conductance: Floats, x: Floats, out: Floats) -> None:
    for row in range(np.uint64(first), np.uint64(stop)):
        _add_row(entries, row, conductance[row] * _row_times(entries, row, x), out)


@kernel
def _fill_quadratic_forms(entries: Entries, matrix: Floats, forms: Floats, of_diagonal: Floats) -> None:
    start, index, weight = entries
    for row in range(len(forms)):
        for k in range(start[row], start[row + 1]):
            forms[row] += weight[k] * _row_times(entries, np.uint64(row), matrix[index[k]])
            of_diagonal[row] += weight[k] * matrix[index[k], index[k]] * weight[k]


class SparseRows:
    """The rows of a matrix Z, in which no entry is repeated. Weights that are all whole may be 8-bit integers.

    A vector that it multiplies may run on past its columns.
    """

    def __init__(self, matrix: "csr_array") -> None:
        self.matrix = matrix
        self.width = matrix.shape[1]
        start = read_only(matrix.indptr, np.int64).view(np.uint64)
        index = read_only(matrix.indices, np.int32).view(INDEX)
        self._entries = start, index, read_only(matrix.data)

    def __reduce__(self) -> tuple[object, ...]:
        return SparseRows, (self.matrix,)

    def __len__(self) -> int:
        return self.matrix.shape[0]

    def __getitem__(self, rows: slice | Mask | Ints) -> "SparseRows":
        return SparseRows(self.matrix[rows])

    def times(self, x: Floats, rows: slice = slice(None)) -> Floats:
        """Return Z x, or a run of its rows."""
        first, stop, _ = rows.indices(len(self))
        products = np.empty(stop - first)
        _fill_products(first, self._entries, read_only(x), products)
        return products

    def weighted_sum(self, factors: Floats) -> Floats:
        """Return Z' factors. Any factors past the last row are ignored."""
        return self._scattered(_add_rows, factors, read_only(factors))

    def gram_times(self, conductance: Floats, x: Floats) -> Floats:
        """Return Z' diag(conductance) Z x, for a vector or one block, in one pass over Z."""
        return self._scattered(_add_flows, x, read_only(conductance), read_only(x))

    def gram_diagonal(self, conductance: Floats) -> Floats:
        """Return the diagonal of Z' diag(conductance) Z."""
        return SparseRows(self._with_weights(np.square(self.matrix.data))).weighted_sum(conductance)

    def magnitudes(self) -> "SparseRows":
        """Return the rows with every weight made positive."""
        return SparseRows(self._with_weights(np.abs(self.matrix.data)))

    def scaled(self, factors: Floats) -> "csr_array":
        """Return the matrix with each row times its factor."""
        matrix = self.matrix
        weights = matrix.data * factors.repeat(np.diff(matrix.indptr))
        return self._with_weights(weights).copy()  # SciPy may sort a matrix's indices in place

    def _with_weights(self, weights: np.ndarray) -> "csr_array":
        matrix = self.matrix
        return type(matrix)((weights, matrix.indices, matrix.indptr), matrix.shape)

    def _scattered(self, add: Callable[..., None], like: Floats, *arguments: object) -> Floats:
        """Run a kernel over all the rows, with each thread adding to its own vector, or block if `like` is one."""
        affordable_copies = self.matrix.nnz // (_ENTRIES_PER_COPY * self.width)
        blocks = balanced_blocks(self.matrix.indptr, most=min(_MOST_COPIES, affordable_copies))
        parts = [zeros(self.width, like) for _ in blocks]
        run_each(add, [(*block, self._entries, *arguments, part) for block, part in zip(blocks, parts, strict=True)])
        for part in parts[1:]:
            parts[0] += part
        return parts[0]

    def sums_of_squares(self, columns: Floats) -> Floats:
        """Multiply the rows by several columns, and add up the squares of each row's products."""
        own = columns[: self.width]
        sums = in_chunks(lambda rows: np.square(self.matrix[rows] @ own).sum(axis=1), len(self))
        return np.concatenate(sums)

    def as_columns(self, size: int) -> Floats:
        """Write a few rows out as the columns of a dense array."""
        columns = np.zeros((size, len(self)))
        columns[: self.width] = self.matrix.toarray().T
        return columns

    def quadratic_forms(self, matrix: Floats) -> tuple[Floats, Floats]:
        """Return z' matrix z for each row z, and the part of it that comes from the matrix's diagonal."""
        forms, of_diagonal = np.zeros((2, len(self)))
        _fill_quadratic_forms(self._entries, read_only(matrix), forms, of_diagonal)
        return forms, of_diagonal
