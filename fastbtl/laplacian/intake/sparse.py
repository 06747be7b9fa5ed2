"""Any square matrix as SciPy's compressed rows."""

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from fastbtl.errors import DataError
from fastbtl.support.checks import MAX_EDGES, MAX_VERTICES, SMALLEST, first_invalid, real_array, require_within

if TYPE_CHECKING:
    from scipy.sparse import coo_array, csr_array


def square_rows(matrix: object, name: str) -> "csr_array":
    """Return a dense or sparse square matrix of real numbers as CSR. It may be unsorted, and share its arrays."""
    import scipy.sparse as sp

    source: Any = matrix if sp.issparse(matrix) else real_array(matrix, name)
    shape = source.shape
    if len(shape) != 2 or shape[0] != shape[1]:
        raise DataError(f"{name} must be a square matrix, but its shape is {shape}")
    require_within(MAX_VERTICES, shape[0], "items")
    if getattr(source, "format", None) not in ("csr", "csc"):
        entries = sp.coo_array(source)
        require_within(2 * MAX_EDGES, entries.nnz, "matrix entries")
        return sp.csr_array((real_array(entries.data, name), (entries.row, entries.col)), shape)
    require_within(2 * MAX_EDGES, source.nnz, "matrix entries")
    layout = sp.csr_array if source.format == "csr" else sp.csc_array
    values = real_array(source.data, name)
    try:
        compressed = layout((values, source.indices, source.indptr), shape)
        compressed.check_format()  # SciPy builds one from any indices, and no kernel checks them
    except ValueError as error:
        raise DataError(f"{name} is malformed: {error}") from error
    return compressed.tocsr()


def canonical(rows: "csr_array") -> "csr_array":
    """Return a copy with sorted rows, repeated entries summed and no stored zeros."""
    copy = rows.copy()
    copy.sum_duplicates()
    copy.eliminate_zeros()
    return copy


def require_valid_entries(entries: "coo_array", values: NDArray[np.float64], name: str, remedy: str = "") -> None:
    """Refuse the first invalid one of the `values`, and name the place of the entry that it stands for."""
    if fault := first_invalid(values, SMALLEST):
        k, cause = fault
        place = f"row {entries.row[k]}, column {entries.col[k]}"
        raise DataError(f"{name}: the entry in {place} {cause}{remedy}")
