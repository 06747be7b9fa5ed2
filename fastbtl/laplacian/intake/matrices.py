"""A graph given as an adjacency matrix or as a Laplacian.

A sound CSR matrix is read where it lies. Any other is first tidied, and if need be mended of what rounding did to it.
Mending is also where a fault is found and named.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from fastbtl.checks import SMALLEST, first_invalid, require_valid_entries, square_rows, tidied
from fastbtl.compute.arrays import EPSILON, Floats, Ints
from fastbtl.errors import DataError
from fastbtl.laplacian.graph.edges import Edges
from fastbtl.laplacian.intake.mirrors import Reading, read_symmetric

if TYPE_CHECKING:
    from scipy.sparse import coo_array, csr_array

_ADJACENCY, _LAPLACIAN = "the adjacency matrix", "the Laplacian"

_ROUNDING = 1e-12  # relative; what rounding leaves in a matrix such as X @ X.T
_SINGLE_ROUNDING = 1e-6  # likewise, in single precision
_ROW_ROUNDING = 4 * EPSILON  # of a row's sum relative to its diagonal, for each of its entries
_SINGLE_ROW_ROUNDING = 2.0**-24  # likewise; it has no margin, as a real shift may not be much larger


def from_adjacency(adjacency: object) -> tuple[Edges, Floats]:
    """The edges above the diagonal of a symmetric matrix, and their conductances. The diagonal is ignored."""
    rows = square_rows(adjacency, _ADJACENCY)
    found = _read(rows, 1.0, _rounding_of(adjacency), _mended_adjacency)
    return found.edges, found.conductance


def from_laplacian(matrix: object) -> tuple[Edges, Floats, Floats]:
    """The edges, conductances and shift of a symmetric, diagonally dominant matrix with no positive link."""
    rows = square_rows(matrix, _LAPLACIAN)
    found = _read(rows, -1.0, _rounding_of(matrix), _mended_laplacian)
    if fault := first_invalid(np.abs(found.diagonal)):
        raise DataError(f"{_LAPLACIAN}: the entry in row {fault[0]}, column {fault[0]} {fault[1]}")
    sums = found.diagonal + found.off_diagonal_sum
    lengths = np.diff(rows.indptr)
    if _is_single(matrix):
        sums = _without_single_rounding(sums, found.diagonal, lengths)
    return found.edges, found.conductance, _shift_from(sums, found.diagonal, lengths)


def _is_single(matrix: object) -> bool:
    return getattr(matrix, "dtype", None) == np.dtype(np.float32)


def _rounding_of(matrix: object) -> float:
    return _SINGLE_ROUNDING if _is_single(matrix) else _ROUNDING


def _read(
    rows: "csr_array", sign: float, rounding: float, mended: Callable[["csr_array", float], "csr_array"]
) -> Reading:
    if found := read_symmetric(rows, sign, rounding):
        return found
    rows = tidied(rows)
    found = read_symmetric(rows, sign, rounding) or read_symmetric(mended(rows, rounding), sign, rounding)
    assert found, "mending names every fault that it leaves"
    return found


def _shift_from(sums: Floats, diagonal: Floats, lengths: Ints) -> Floats:
    """The row sums, with 0 for those that are only rounding."""
    rounding = _ROW_ROUNDING * (3 + lengths) * np.abs(diagonal)
    is_negative = sums < -np.maximum(rounding, _ROUNDING * diagonal)
    if is_negative.any():
        row = is_negative.argmax()
        raise DataError(f"{_LAPLACIAN}: row {row} has a negative sum ({sums[row]:g})")
    return np.where(sums > rounding, sums, 0.0)


def _without_single_rounding(sums: Floats, diagonal: Floats, lengths: Ints) -> Floats:
    """The row sums of a single-precision matrix, with 0 for those that its rounding could explain.

    A hub's row may round by more than a real shift. So if some rows show a shift and none is negative, all are kept.
    """
    is_rounding = np.abs(sums) <= _SINGLE_ROW_ROUNDING * lengths * diagonal
    is_shifted = (sums >= 0).all() and not is_rounding.all()
    return sums if is_shifted else np.where(is_rounding, 0.0, sums)


def _off_diagonal(rows: "csr_array") -> "coo_array":
    entries = rows.tocoo()
    kept = entries.row != entries.col
    return type(entries)((entries.data[kept], (entries.row[kept], entries.col[kept])), entries.shape)


def _require_symmetry(links: "csr_array", rounding: float, name: str) -> None:
    excess = (abs(links - links.T) - rounding * abs(links)).tocoo()
    if excess.data.max(initial=0) > 0:
        i, j = excess.row[excess.data.argmax()], excess.col[excess.data.argmax()]
        values = f"[{i}, {j}] is {links[i, j]:.15g} but [{j}, {i}] is {links[j, i]:.15g}"
        raise DataError(f"{name} is not symmetric: {values}")


def _mended_adjacency(rows: "csr_array", rounding: float) -> "csr_array":
    """Nothing in an adjacency matrix cancels, so there is only the fault to name."""
    links = _off_diagonal(rows)
    looks_like_laplacian = links.nnz > 0 and links.data.max() < 0
    remedy = "; for a Laplacian, use LaplacianSolver.from_laplacian" if looks_like_laplacian else ""
    require_valid_entries(links, links.data, _ADJACENCY, remedy)
    _require_symmetry(links.tocsr(), rounding, _ADJACENCY)
    return rows


def _mended_laplacian(rows: "csr_array", rounding: float) -> "csr_array":
    """An entry that should cancel to 0 is often left as a speck, of either sign or on one side of the diagonal only.

    It gives way to its image if that is nearer to 0, and the diagonal takes up the change, so that no row's sum moves.
    """
    import scipy.sparse as sp

    sizes = np.abs(rows.data)
    require_valid_entries(rows.tocoo(), np.where(sizes < SMALLEST, 0, sizes), _LAPLACIAN)
    links, diagonal = _off_diagonal(rows), rows.diagonal()
    largest_speck = rounding * np.minimum(diagonal[links.row], diagonal[links.col])
    is_positive = links.data > np.maximum(largest_speck, 0)
    if is_positive.any():
        k = is_positive.argmax()
        raise DataError(
            f"{_LAPLACIAN}: the entry in row {links.row[k]}, column {links.col[k]} is positive ({links.data[k]:g}); "
            "an adjacency matrix goes to LaplacianSolver itself"
        )
    given = links.data
    images = rows[links.col, links.row]
    links.data = np.where(np.abs(given) <= largest_speck, np.minimum(np.maximum(given, images), 0), given)
    require_valid_entries(links, -links.data, _LAPLACIAN)
    _require_symmetry(links.tocsr(), rounding, _LAPLACIAN)
    change = np.bincount(links.row, given - links.data, len(diagonal))
    return tidied(links.tocsr() + sp.diags_array(diagonal + change))
