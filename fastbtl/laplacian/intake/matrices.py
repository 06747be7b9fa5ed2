"""A graph given as an adjacency matrix or as a Laplacian.

A valid CSR matrix with sorted rows is read where it lies. Any other is first sorted. If it still cannot be read, a
slower look at every entry names the fault, or finds only rounding and removes it.
"""

from typing import TYPE_CHECKING

import numpy as np

from fastbtl.compute.arrays import Floats
from fastbtl.errors import DataError
from fastbtl.laplacian.graph.edges import Edges
from fastbtl.laplacian.intake.mirrors import read_symmetric
from fastbtl.laplacian.intake.row_sums import shift_of
from fastbtl.laplacian.intake.sparse import canonical, require_valid_entries, square_rows
from fastbtl.support.checks import SMALLEST, first_invalid

if TYPE_CHECKING:
    from scipy.sparse import coo_array, csr_array

_ADJACENCY = "the adjacency matrix"
_LAPLACIAN = "the Laplacian"

_ROUNDING = 1e-12  # relative; what rounding leaves in a matrix such as X @ X.T
_SINGLE_ROUNDING = 1e-6  # likewise, in single precision


def from_adjacency(adjacency: object) -> tuple[Edges, Floats]:
    """Return the edges above the diagonal of a symmetric matrix, and their conductances. The diagonal is ignored."""
    rows = square_rows(adjacency, _ADJACENCY)
    rounding = _rounding_of(adjacency)
    found = read_symmetric(rows, 1.0, rounding)
    if found is None:
        rows = canonical(rows)
        found = read_symmetric(rows, 1.0, rounding)
    if found is None:
        _require_adjacency(rows, rounding)
    assert found, "every fault has been named"
    return found.edges, found.conductance


def from_laplacian(matrix: object) -> tuple[Edges, Floats, Floats]:
    """Return the edges, conductances and shift of a symmetric matrix whose diagonal outweighs its negative rest."""
    rows = square_rows(matrix, _LAPLACIAN)
    rounding = _rounding_of(matrix)
    lengths = np.diff(rows.indptr)
    found = read_symmetric(rows, -1.0, rounding)
    if found is None:
        rows = canonical(rows)
        found = read_symmetric(rows, -1.0, rounding)
    if found is None:
        found = read_symmetric(_without_specks(rows, rounding), -1.0, rounding)
    assert found, "every fault has been named"
    if fault := first_invalid(np.abs(found.diagonal)):
        row, cause = fault
        raise DataError(f"{_LAPLACIAN}: the entry in row {row}, column {row} {cause}")
    return found.edges, found.conductance, shift_of(found, lengths, is_single=_is_single(matrix))


def has_signs_of_laplacian(matrix: object) -> bool:
    """Tell whether an entry on the diagonal is positive and one off it negative, as in no adjacency matrix."""
    rows = square_rows(matrix, "the matrix")
    if not rows.has_canonical_format:
        rows = canonical(rows)
    diagonal = rows.diagonal()
    return bool(np.any(diagonal > 0) and np.count_nonzero(rows.data < 0) > np.count_nonzero(diagonal < 0))


def _is_single(matrix: object) -> bool:
    return getattr(matrix, "dtype", None) == np.dtype(np.float32)


def _rounding_of(matrix: object) -> float:
    return _SINGLE_ROUNDING if _is_single(matrix) else _ROUNDING


def _off_diagonal(rows: "csr_array") -> "coo_array":
    entries = rows.tocoo()
    kept = entries.row != entries.col
    return type(entries)((entries.data[kept], (entries.row[kept], entries.col[kept])), entries.shape)


def _require_symmetry(entries: "csr_array", rounding: float, name: str) -> None:
    excess = (abs(entries - entries.T) - rounding * abs(entries)).tocoo()
    if excess.data.max(initial=0) > 0:
        worst = excess.data.argmax()
        i = excess.row[worst]
        j = excess.col[worst]
        values = f"[{i}, {j}] is {entries[i, j]:.15g} but [{j}, {i}] is {entries[j, i]:.15g}"
        raise DataError(f"{name} is not symmetric: {values}")


def _require_adjacency(rows: "csr_array", rounding: float) -> None:
    entries = _off_diagonal(rows)
    looks_like_laplacian = entries.nnz > 0 and entries.data.max() < 0
    remedy = "; for a Laplacian, use LaplacianSolver.from_laplacian" if looks_like_laplacian else ""
    require_valid_entries(entries, entries.data, _ADJACENCY, remedy)
    _require_symmetry(entries.tocsr(), rounding, _ADJACENCY)


def _without_specks(rows: "csr_array", rounding: float) -> "csr_array":
    """Return the Laplacian without its specks, or raise an error that names any other fault.

    An entry that should cancel to 0 is often left as a speck, of either sign or on one side of the diagonal only. A
    speck keeps only what conductance its mirror has too. The diagonal takes up the change, so no row sum moves.
    """
    import scipy.sparse as sp

    sizes = np.abs(rows.data)
    require_valid_entries(rows.tocoo(), np.where(sizes < SMALLEST, 0, sizes), _LAPLACIAN)
    entries = _off_diagonal(rows)
    diagonal = rows.diagonal()
    largest_speck = rounding * np.minimum(diagonal[entries.row], diagonal[entries.col])
    is_positive = entries.data > np.maximum(largest_speck, 0)
    if is_positive.any():
        k = is_positive.argmax()
        place = f"row {entries.row[k]}, column {entries.col[k]}"
        raise DataError(
            f"{_LAPLACIAN}: the entry in {place} is positive ({entries.data[k]:g}); "
            "an adjacency matrix goes to LaplacianSolver itself"
        )
    given = entries.data
    mirrors = rows[entries.col, entries.row]
    in_common = np.minimum(np.maximum(given, mirrors), 0)
    is_speck = np.abs(given) <= largest_speck
    entries.data = np.where(is_speck, in_common, given)
    require_valid_entries(entries, -entries.data, _LAPLACIAN)
    _require_symmetry(entries.tocsr(), rounding, _LAPLACIAN)
    change = np.bincount(entries.row, given - entries.data, len(diagonal))
    return canonical(entries.tocsr() + sp.diags_array(diagonal + change))
