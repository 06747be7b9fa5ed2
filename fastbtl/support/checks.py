"""Checks on what users pass in: single numbers, choices and arrays."""

import math
from collections.abc import Collection
from numbers import Integral, Real

import numpy as np
from numpy.typing import NDArray

from fastbtl.errors import DataError, RowError
from fastbtl.support.wording import option

LARGEST = 1e100  # of any count or conductance, so that sums of their squares stay finite
SMALLEST = 1e-280  # of a row's count or a conductance that is not 0, so that sums of their inverses stay finite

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
    """Refuse any argument that is not one of the `choices`."""
    for name, value in given.items():
        if not isinstance(value, str) or value not in choices:
            raise DataError(f"unknown {option(name)} {value!r}; choose from {', '.join(choices)}")


def require_within(limit: int, count: int, things: str) -> None:
    """Refuse a count of `things` that is past the limit."""
    if count > limit:
        raise DataError(f"{count:,} {things} is past the limit of {limit:,}")


def real_array(values: object, name: str) -> NDArray[np.float64]:
    """Return `values` in double precision, and refuse what a cast would silently change."""
    if np.ma.is_masked(values):
        raise DataError(f"{name} must hold real numbers, but some are masked; drop or fill those")
    try:
        array = np.asarray(values)
        if array.dtype.kind in "biufO":
            return array.astype(np.float64, copy=False)
    except (TypeError, ValueError, OverflowError):
        raise DataError(f"{name} must hold real numbers, which this {type(values).__name__} does not") from None
    raise DataError(f"{name} must hold real numbers, not {array.dtype.name}")


def first_invalid(values: NDArray[np.float64], smallest: float = 0.0) -> tuple[int, str] | None:
    """Find the first value that is neither 0 nor from `smallest` to LARGEST, and return its position and fault."""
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
    limit = LARGEST if value > 1 else smallest
    return position, f"is past the limit of {limit:g} ({float(value)!r})"


def require_valid(values: NDArray[np.float64], name: str, smallest: float = 0.0) -> NDArray[np.float64]:
    """Return the values, or raise a RowError for the one that `first_invalid` finds."""
    if fault := first_invalid(values, smallest):
        row, cause = fault
        raise RowError(row, f"{name} {cause}")
    return values


def checked_vector(values: object, length: int, name: str) -> NDArray[np.float64]:
    """Return a private copy of `length` non-negative numbers. One number stands for all."""
    array = real_array(values, name)
    if array.shape not in ((), (length,)):
        raise DataError(f"{name} must have length {length:,}, but its shape is {array.shape}")
    return require_valid(np.array(np.broadcast_to(array, length)), name, SMALLEST)


def finite_columns(values: object, name: str, rows: int, used: NDArray[np.bool_] | None = None) -> NDArray[np.float64]:
    """Return one column or several, dense or sparse, as a 2-D array. Rows not `used` are dropped unchecked."""
    array = real_array(values.toarray() if hasattr(values, "toarray") else values, name)
    if array.ndim not in (1, 2) or len(array) != rows:
        raise DataError(f"{name} must have shape ({rows},) or ({rows}, k), not {array.shape}")
    columns = array[:, None] if array.ndim == 1 else array
    kept = columns if used is None else columns[used]
    if not np.isfinite(kept).all():
        is_faulty = ~np.isfinite(columns).all(axis=1)
        if used is not None:
            is_faulty &= used
        raise DataError(f"{name} is not finite in row {np.argmax(is_faulty)}")
    return kept
