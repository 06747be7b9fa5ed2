"""The exceptions and the warning that fastbtl raises."""

import inspect
import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from types import FrameType

import numpy as np

_collected: ContextVar[list[str] | None] = ContextVar("fastbtl_warnings", default=None)
_PACKAGE = os.path.dirname(__file__) + os.sep


class DataError(ValueError):
    """The input cannot be used; the message names the place and the cause."""


class ConvergenceError(RuntimeError):
    """An iteration missed its tolerance, so no answer is returned."""


class DataWarning(UserWarning):
    """The result is valid, but something about the data affects how to read it."""


class RowError(DataError):
    """A fault in one row, which a file reader can restate with its line."""

    def __init__(self, row: int, cause: str) -> None:
        super().__init__(int(row), cause)
        self.row = int(row)
        self.cause = cause

    def __str__(self) -> str:
        return f"row {self.row}: {self.cause}"


@contextmanager
def renumbered(original: np.ndarray) -> Iterator[None]:
    """Restate a fault in a selection of rows with the row's `original` number."""
    try:
        yield
    except RowError as error:
        raise RowError(original[error.row], error.cause) from None


@contextmanager
def collected_warnings() -> Iterator[list[str]]:
    """Gather messages in place of issuing them. Unlike `warnings.catch_warnings`, this is safe across threads."""
    messages: list[str] = []
    token = _collected.set(messages)
    try:
        yield messages
    finally:
        _collected.reset(token)


def warn(message: str) -> None:
    """Issue a DataWarning that points at the caller's own code."""
    messages = _collected.get()
    if messages is not None:
        messages.append(message)
        return
    frame: FrameType | None = inspect.currentframe()
    level = 1
    while frame is not None and frame.f_code.co_filename.startswith(_PACKAGE):
        frame = frame.f_back
        level = level + 1
    warnings.warn(message, DataWarning, stacklevel=level)


def missing_extra(feature: str, extra: str) -> ImportError:
    """Make the error for an optional dependency that is not installed."""
    return ImportError(f'{feature} needs the "{extra}" extra: run pip install ".[{extra}]" in the fastbtl checkout')
