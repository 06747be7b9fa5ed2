"""Run a kernel as ordinary Python until it has had enough work to repay compiling it.

Compiling takes about 0.2 s a kernel, and a season of games takes a few milliseconds in Python. Both give the same bits.
"""

from collections.abc import Callable
from functools import cached_property
from types import FunctionType
from typing import Any

import numpy as np
from numba.core.dispatcher import Dispatcher

_PATIENCE = 30_000  # array entries that a kernel is given in Python before it is compiled
_CALL_WORK = 100  # what a call counts for, in entries, however small its arrays

# What stands for the intrinsics that a plain kernel may use.
_INTRINSICS: dict[str, Callable[..., object]] = {
    "load": lambda array, index: array[index].astype(np.float64),
    "store": np.ndarray.__setitem__,
    "zero": lambda array: np.zeros(array.shape[1:])[()],
    "successor": lambda index: index + 1,
    "later": lambda row, steps, stop: min(int(row) + steps, int(stop) - 1),
    "earlier": lambda row, steps: max(int(row) - steps, 0),
    "prefetch": lambda array, index: None,
    "prefetch_entries": lambda entries, start, row: None,
    "prefetch_row": lambda array, index: None,
}


def _in_python(dispatcher: Dispatcher) -> Callable[..., object]:
    """Return the Python source of a kernel as a function that calls the Python sources of its helpers."""
    source = dispatcher.py_func
    scope: dict[str, Any] = source.__globals__ | _INTRINSICS
    scope |= {
        name: _in_python(scope[name]) for name in source.__code__.co_names if isinstance(scope.get(name), Dispatcher)
    }
    return FunctionType(source.__code__, scope)


def _entries(argument: object) -> int:
    """Estimate the work that an argument brings, in array entries."""
    if isinstance(argument, tuple):
        return sum(map(_entries, argument))
    if not isinstance(argument, np.ndarray):
        return 0
    if argument.ndim <= 1:
        return argument.size
    return argument.size * (1 + min(argument.shape) // 8)  # the work on a square matrix is cubic


class Tiered:
    """A kernel that starts interpreted."""

    allowed = True

    def __init__(self, compiled: Dispatcher) -> None:
        self.compiled = compiled
        self._work = 0

    @cached_property
    def interpreted(self) -> Callable[..., object]:
        return _in_python(self.compiled)

    def __call__(self, *arguments: object) -> object:
        if self._work <= _PATIENCE and Tiered.allowed:
            self._work += _entries(arguments) + _CALL_WORK
            if self._work <= _PATIENCE:
                with np.errstate(all="ignore"):
                    return self.interpreted(*arguments)
        return self.compiled(*arguments)
