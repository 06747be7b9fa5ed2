"""The kinds of array that the package passes around."""

from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.integer]
Mask = NDArray[np.bool_]
Labels = NDArray[Any]  # integers, text or Python objects, in the type that the user gave
Label = int | str
PerColumn = Floats | float  # one number for a vector, or one for each column of a block
Array = TypeVar("Array", bound=np.ndarray)

# Unsigned indices spare Numba's check for negative ones.
INDEX = np.uint32
EPSILON = float(np.finfo(float).eps)
LIGHTEST = 1e-305  # floor on the conductances that a fit works out, whose inverses must stay finite

# An empty array stands for an absent one, so that one compiled kernel serves both cases.
NO_VALUES: Floats = np.empty(0)
NO_INDICES: Ints = np.empty(0, INDEX)


def read_only(values: ArrayLike, dtype: DTypeLike | None = None) -> np.ndarray:
    """Return a contiguous read-only view, so that any array from a user meets the same compiled kernel."""
    view = np.ascontiguousarray(values, dtype).view()
    view.flags.writeable = False
    return view


def compact(values: Floats, default: float) -> Floats:
    """Return the values, or an empty array if every one is the default."""
    return NO_VALUES if np.all(values == default) else values


def inverted(values: Floats) -> Floats:
    """Return 1 / values, and 0 where they are 0."""
    return np.divide(1, values, out=np.zeros(values.shape), where=values != 0)


def by_row(factors: Floats, x: Floats) -> Floats:
    """Multiply each row of a vector or a block by its factor."""
    return (factors * x.T).T


def some(flags: Mask) -> bool:
    """Tell whether any flag is true. NumPy's own `any` is slow on a scalar."""
    return bool(flags.any() if flags.ndim else flags)


def every(flags: Mask) -> bool:
    """Tell whether all flags are true. NumPy's own `all` is slow on a scalar."""
    return bool(flags.all() if flags.ndim else flags)
