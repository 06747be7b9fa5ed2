"""Turn a user's graph, given as a matrix or as edges, into an edge list."""

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from fastbtl.checks import (
    MAX_EDGES,
    MAX_VERTICES,
    SMALLEST,
    require_count,
    require_valid,
    require_valid_entries,
    require_within,
    square_matrix,
)
from fastbtl.compute.arrays import EPSILON, INDEX, NO_INDICES, Floats, Ints
from fastbtl.errors import DataError, RowError
from fastbtl.laplacian.graph.edges import Edges

if TYPE_CHECKING:
    from scipy.sparse import coo_array

_ROUNDING = 1e-12  # relative; what rounding leaves in a matrix such as X @ X.T
_ROW_ROUNDING = 4 * EPSILON  # of a row's sum relative to its diagonal, for each of its entries


def _off_diagonal(entries: "coo_array") -> "coo_array":
    kept = entries.row != entries.col
    return type(entries)((entries.data[kept], (entries.row[kept], entries.col[kept])), entries.shape)


def _upper_edges(entries: "coo_array", name: str) -> tuple[Edges, Floats]:
    rows = entries.tocsr()
    mirrored = rows.T.tocsr()
    if (rows != mirrored).nnz:
        excess = (abs(rows - mirrored) - _ROUNDING * abs(rows)).tocoo()
        if excess.data.max() > 0:
            i, j = excess.row[excess.data.argmax()], excess.col[excess.data.argmax()]
            raise DataError(f"{name} is not symmetric: [{i}, {j}] is {rows[i, j]:g} but [{j}, {i}] is {rows[j, i]:g}")
    upper = entries.row < entries.col
    return Edges(entries.row[upper].astype(INDEX), entries.col[upper].astype(INDEX), rows.shape[0]), entries.data[upper]


def from_adjacency(adjacency: object) -> tuple[Edges, Floats]:
    """The edges above the diagonal of a symmetric matrix, and their conductances. The diagonal is ignored."""
    name = "the adjacency matrix"
    entries = _off_diagonal(square_matrix(adjacency, name))
    looks_like_laplacian = entries.nnz > 0 and entries.data.max() < 0
    remedy = "; for a Laplacian, use LaplacianSolver.from_laplacian" * bool(looks_like_laplacian)
    require_valid_entries(entries, entries.data, name, remedy)
    return _upper_edges(entries, name)


def from_laplacian(matrix: object) -> tuple[Edges, Floats, Floats]:
    """The edges, conductances and shift of a symmetric, diagonally dominant matrix with no positive link."""
    name = "the Laplacian"
    whole = square_matrix(matrix, name)
    require_valid_entries(whole, np.where(np.abs(whole.data) < SMALLEST, 0, np.abs(whole.data)), name)
    links = _off_diagonal(whole)
    diagonal = whole.diagonal()
    n = len(diagonal)
    scale = np.minimum(diagonal[links.row], diagonal[links.col])
    if (positive := links.data > _ROUNDING * scale).any():
        i, j, value = (each[positive.argmax()] for each in (links.row, links.col, links.data))
        raise DataError(
            f"{name}: the entry in row {i}, column {j} is positive ({value:g}); "
            "an adjacency matrix goes to LaplacianSolver itself"
        )
    shift = diagonal + np.bincount(links.row, links.data, n)
    rounding = _ROW_ROUNDING * (4 + np.bincount(links.row, minlength=n)) * np.abs(diagonal)
    if (negative := shift < -np.maximum(rounding, _ROUNDING * diagonal)).any():
        raise DataError(f"{name}: row {negative.argmax()} has a negative sum ({shift[negative.argmax()]:g})")
    # An entry that should cancel to 0 is often left as a speck, on one side of the diagonal only.
    speck = np.abs(links.data) <= _ROUNDING * scale
    rows = links.tocsr()
    mirror = np.asarray(rows[links.col, links.row]).ravel() if links.nnz else links.data
    links.data[speck] = np.minimum(np.maximum(links.data, mirror), 0)[speck]
    links.eliminate_zeros()
    edges, values = _upper_edges(links, name)
    return edges, require_valid(-values, "a link", SMALLEST), np.where(shift > rounding, shift, 0.0)


def vertex_numbers(values: ArrayLike, name: str) -> Ints:
    numbers = np.asarray(values)
    if numbers.ndim != 1 or (len(numbers) and numbers.dtype.kind not in "iu"):
        raise DataError(f"{name} must be a one-dimensional array of whole vertex numbers")
    return numbers if len(numbers) else NO_INDICES


def require_vertices(numbers: Ints, n: int) -> None:
    if len(numbers) and (numbers.min() < 0 or numbers.max() >= n):
        row = int(np.argmax((numbers < 0) | (numbers >= n)))
        raise RowError(row, f"vertex {numbers[row]} is outside 0 to {n - 1}")


def from_ends(a: ArrayLike, b: ArrayLike, n: int | None) -> Edges:
    """Edges from two arrays of vertex numbers; loops are still among them."""
    require_count(n=n)
    first, second = vertex_numbers(a, "a"), vertex_numbers(b, "b")
    if len(first) != len(second):
        raise DataError(f"a and b must be equally long, but their shapes are {first.shape} and {second.shape}")
    require_within(MAX_EDGES, len(first), "edges")
    if n is None:
        n = max(int(first.max()), int(second.max())) + 1 if len(first) else 0
    require_within(MAX_VERTICES, n, "vertices")
    require_vertices(first, n)
    require_vertices(second, n)
    return Edges(first.astype(INDEX), second.astype(INDEX), int(n))
