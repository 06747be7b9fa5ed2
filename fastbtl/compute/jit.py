"""Decorators for Numba kernels, and the array conventions they share."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Function = TypeVar("Function", bound=Callable[..., Any])

# Unsigned indices spare Numba's check for negative ones.
INDEX = np.uint32

# An empty array stands for an absent one, so that one compiled kernel serves both cases.
NO_VALUES: Array = np.empty(0)
NO_INDICES: Array = np.empty(0, INDEX)

# Multiply-adds may fuse; nothing is reordered, and NaN checks stay.
_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "fastmath": {"contract"}, "no_cfunc_wrapper": True}


def _compile(function: Function, **options: Any) -> Function:
    try:
        return cast(Function, numba.njit(cache=True, **_OPTIONS | options)(function))
    except RuntimeError:  # no writable cache folder
        return cast(Function, numba.njit(**_OPTIONS | options)(function))


def kernel(function: Function) -> Function:
    """Compile on first use, without reference counts. Callers allocate, since NumPy gets huge pages."""
    return _compile(function, _nrt=False)


def summing_kernel(function: Function) -> Function:
    """A kernel whose sums may be reordered, so that they vectorise. The order is fixed when it is compiled."""
    return _compile(function, _nrt=False, fastmath={"contract", "reassoc"})


def allocating_kernel(function: Function) -> Function:
    """A kernel that may create arrays."""
    return _compile(function)


def inlined(function: Function) -> Function:
    """A helper that is compiled into the kernels that call it."""
    return cast(Function, numba.njit(forceinline=True, _nrt=False, no_cpython_wrapper=True, **_OPTIONS)(function))


def read_only(values: Any, dtype: Any = None) -> Array:
    """A contiguous read-only view, so that any array from a user meets the same compiled kernel."""
    view = np.ascontiguousarray(values, dtype).view()
    view.flags.writeable = False
    return view
