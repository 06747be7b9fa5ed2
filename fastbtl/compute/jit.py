"""Decorators for Numba kernels."""

import gc
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar, cast

import numba
from numba.core.compiler_lock import global_compiler_lock
from numba.core.dispatcher import Dispatcher

from fastbtl.compute.cache import KernelCache
from fastbtl.compute.interpreting import Tiered

Function = TypeVar("Function", bound=Callable[..., Any])

if numba.config.DISABLE_JIT:
    raise ImportError("fastbtl's kernels must be compiled, and NUMBA_DISABLE_JIT forbids that; unset it")

_OPTIONS: dict[str, object] = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": False}
_FUSED = {"contract"}  # multiply-adds may fuse; nothing is reordered, and NaN checks stay


@contextmanager
def _garbage_left() -> Iterator[None]:
    """Compiling makes millions of objects, and searching them for cycles meanwhile takes a tenth of its time."""
    with global_compiler_lock:  # so that one thread never mistakes another's pause for the user's choice
        was_collecting = gc.isenabled()
        gc.disable()
        try:
            yield
        finally:
            if was_collecting:
                gc.enable()


def _compile(function: Function, **options: object) -> Function:
    dispatcher = numba.njit(**_OPTIONS | options)(function)
    dispatcher._cache = KernelCache(function)  # noqa: SLF001  # Numba offers no public way to choose the cache
    dispatcher.compile = _garbage_left()(dispatcher.compile)
    return cast(Function, dispatcher)


def kernel(function: Function) -> Function:
    """Compile on first use, without reference counts. Callers allocate, since NumPy gets huge pages."""
    return _compile(function, fastmath=_FUSED)


def pass_kernel(function: Function) -> Function:
    """A kernel for a `Call`, whose first argument is the number of a block. Only compiled code can run it."""
    return _compile(function, fastmath=_FUSED, no_cpython_wrapper=True)


def plain_kernel(function: Function) -> Function:
    """A kernel that rounds exactly as Python does, so that small jobs can run it without waiting for the compiler."""
    compiled = _compile(function, fastmath=False)  # unless told, it would round like whichever kernel calls it first
    return cast(Function, Tiered(cast(Dispatcher, compiled)))


def summing_kernel(function: Function) -> Function:
    """A kernel whose sums may be reordered, so that they vectorise. The order is fixed when it is compiled."""
    return _compile(function, fastmath={*_FUSED, "reassoc"})


def allocating_kernel(function: Function) -> Function:
    """A kernel that may create arrays."""
    return _compile(function, fastmath=_FUSED, _nrt=True)


def inlined(function: Function) -> Function:
    """A helper that is compiled into the kernels that call it."""
    options = _OPTIONS | {"forceinline": True, "no_cpython_wrapper": True}
    return cast(Function, numba.njit(fastmath=_FUSED, **options)(function))


def plain_inlined(function: Function) -> Function:
    """A helper that does arithmetic for a `plain_kernel`."""
    options = _OPTIONS | {"forceinline": True, "no_cpython_wrapper": True}
    return cast(Function, numba.njit(fastmath=False, **options)(function))
