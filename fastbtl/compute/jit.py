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
_INLINED_OPTIONS = _OPTIONS | {"forceinline": True, "no_cpython_wrapper": True}
_FUSED = {"contract"}  # multiply-adds may fuse; nothing is reordered, and NaN checks stay


@contextmanager
def _garbage_collection_paused() -> Iterator[None]:
    """Pause the collector. Compiling makes millions of objects, and searching them takes a tenth of its time."""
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
    dispatcher.compile = _garbage_collection_paused()(dispatcher.compile)
    return cast(Function, dispatcher)


def kernel(function: Function) -> Function:
    """Compile on first use, without reference counts. Callers allocate, since NumPy gets huge pages."""
    return _compile(function, fastmath=_FUSED)


def pass_kernel(function: Function) -> Function:
    """Compile a kernel for a `Call`. Its first argument is the number of a block, and only compiled code can run it."""
    return _compile(function, fastmath=_FUSED, no_cpython_wrapper=True)


def plain_kernel(function: Function) -> Function:
    """Make a kernel that rounds exactly as Python does, so that small jobs need not wait for the compiler."""
    compiled = _compile(function, fastmath=False)  # unless told, it would round like whichever kernel calls it first
    return cast(Function, Tiered(cast(Dispatcher, compiled)))


def summing_kernel(function: Function) -> Function:
    """Compile a kernel whose sums may be reordered, so that they vectorise. Once compiled, the order is fixed."""
    return _compile(function, fastmath={*_FUSED, "reassoc"})


def allocating_kernel(function: Function) -> Function:
    """Compile a kernel that may create arrays."""
    return _compile(function, fastmath=_FUSED, _nrt=True)


def inlined(function: Function) -> Function:
    """Compile a helper into the kernels that call it."""
    return cast(Function, numba.njit(fastmath=_FUSED, **_INLINED_OPTIONS)(function))


def plain_inlined(function: Function) -> Function:
    """Compile a helper into a `plain_kernel`, with the same exact rounding."""
    return cast(Function, numba.njit(fastmath=False, **_INLINED_OPTIONS)(function))
