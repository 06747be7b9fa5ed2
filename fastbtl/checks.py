"""Checks on what users pass in: single numbers, choices, arrays and matrices."""

import math
from collections.abc import Collection
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from fastbtl.errors import DataError, RowError
from fastbtl.wording import option

if TYPE_CHECKING:
    from scipy.sparse import coo_array, csr_array

LARGEST = 1e100  # of any count or conductance, so that sums of their squares stay finite
SMALLEST = 1e-280  # of a row's count or a conductance that is not 0, so that sums of their inverses stay finite
LIGHTEST = 1e-305  # floor on the conductances that a fit works out, whose inverses must stay finite

# Twice the edges, and the vertices, must fit the signed 32-bit indices of pyamg and SciPy.
MAX_VERTICES = 10**9
MAX_EDGES = 10**9


def require_positive(**numbers: object) -> None:
    """Refuse any argument that is not a finite number above 0."""
    for name, value in numbers.items():
        if not (isinstance(value, Real) and 0 < float(value) < math.inf):
            raise DataError(f"{option(name)} must be a finite number above 0, not {value!r}")


def require_fraction(**numbers: object) -> None:
    """Refuse any argument that is not strictly between 0 and 1."""
    for name, value in numbers.items():
        if not (isinstance(value, Real) and 0 < float(value) < 1):
            raise DataError(f"{option(name)} must lie strictly between 0 and 1, not {value!r}")


def require_count(least: int = 0, /, **numbers: object) -> None:
    """Refuse any argument that is neither None nor a whole number from `least` up."""
    for name, value in numbers.items():
        if value is not None and not (isinstance(value, Integral) and int(value) >= least):
            raise DataError(f"{option(name)} must be a whole number from {least} up, not {value!r}")


def require_choice(choices: Collection[str], /, **given: object) -> None:
    for name, value in given.items():
        if not isinstance(value, str) or value not in choices:
            raise DataError(f"unknown {option(name)} {value!r}; choose from {', '.join(choices)}")


def require_within(limit: int, count: int, things: str) -> None:
    if count > limit:
        raise DataError(f"{count:,} {things} is past the limit of {limit:,}")


def real_array(values: object, name: str) -> NDArray[np.float64]:
    """`values` in double precision, refusing what a cast would silently change."""
    try:
        array = np.asarray(values)
        if array.dtype.kind in "biufO" and not np.ma.is_masked(values):
            return array.astype(np.float64, copy=False)
    except (TypeError, ValueError, OverflowError):
        pass
    raise DataError(f"{name} must hold real numbers")


def first_invalid(values: NDArray[np.float64], smallest: float = 0.0) -> tuple[int, str] | None:
    """The position and the fault of the first value that is neither 0 nor a number from `smallest` to LARGEST."""
    if not len(values) or (values.min() >= smallest and values.max() <= LARGEST):
        return None
    valid = (values == 0) | ((values >= smallest) & (values <= LARGEST))
    position = int(np.argmin(valid))
    value = values[position]
    if valid[position]:
        return None
    if not np.isfinite(value):
        return position, "is missing (NaN)" if np.isnan(value) else "is infinite"
    if value < 0:
        return position, f"is negative ({value:g})"
    return position, f"is past the limit of {LARGEST if value > 1 else smallest:g} ({float(value)!r})"


def require_valid(values: NDArray[np.float64], name: str, smallest: float = 0.0) -> NDArray[np.float64]:
    if fault := first_invalid(values, smallest):
        raise RowError(fault[0], f"{name} {fault[1]}")
    return values


def checked_vector(values: object, length: int, name: str) -> NDArray[np.float64]:
    """A private copy of `length` non-negative numbers; one number stands for all."""
    array = real_array(values, name)
    if array.shape not in ((), (length,)):
        raise DataError(f"{name} must have length {length:,}, but its shape is {array.shape}")
    return require_valid(np.array(np.broadcast_to(array, length)), name, SMALLEST)


def finite_columns(values: object, name: str, rows: int) -> NDArray[np.float64]:
    """One column or several, dense or sparse, as an array with two dimensions."""
    array = real_array(values.toarray() if hasattr(values, "toarray") else values, name)
    if array.ndim not in (1, 2) or len(array) != rows:
        raise DataError(f"{name} must have shape ({rows},) or ({rows}, k), not {array.shape}")
    if not np.isfinite(array).all():
        raise DataError(f"{name} is not finite in row {np.argwhere(~np.isfinite(array))[0, 0]}")
    return array[:, None] if array.ndim == 1 else array


def square_rows(matrix: object, name: str) -> "csr_array":
    """A dense or sparse square matrix of real numbers as CSR. It may share the caller's arrays, and not be `tidied`."""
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


def tidied(rows: "csr_array") -> "csr_array":
    """A copy with sorted rows, repeated entries summed and no stored zeros."""
    copy = rows.copy()
    copy.sum_duplicates()
    copy.eliminate_zeros()
    return copy


def require_valid_entries(entries: "coo_array", values: NDArray[np.float64], name: str, remedy: str = "") -> None:
    """`values` stand beside the entries of a matrix."""
    if fault := first_invalid(values, SMALLEST):
        place = f"row {entries.row[fault[0]]}, column {entries.col[fault[0]]}"
        raise DataError(f"{name}: the entry in {place} {fault[1]}{remedy}")
