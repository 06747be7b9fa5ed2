"""The exceptions and the warning that fastbtl raises."""

import math
import os
import sys
import warnings
from numbers import Integral, Real
from types import FrameType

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
        self.row, self.cause = int(row), cause

    def __str__(self) -> str:
        return f"row {self.row}: {self.cause}"


def warn(message: str) -> None:
    """Issue a DataWarning that points at the caller's own code."""
    frame: FrameType | None = sys._getframe()
    level = 1
    while frame is not None and frame.f_code.co_filename.startswith(_PACKAGE):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, DataWarning, stacklevel=level)


def require_positive(**numbers: object) -> None:
    """Refuse any argument that is not a finite number above 0."""
    for name, value in numbers.items():
        if not (isinstance(value, Real) and 0 < float(value) < math.inf):
            raise DataError(f"{name} must be a finite number above 0, not {value!r}")


def require_fraction(**numbers: object) -> None:
    """Refuse any argument that is not strictly between 0 and 1."""
    for name, value in numbers.items():
        if not (isinstance(value, Real) and 0 < float(value) < 1):
            raise DataError(f"{name} must lie strictly between 0 and 1, not {value!r}")


def require_count(**numbers: object) -> None:
    """Refuse any argument that is neither None nor a whole number from 0 up."""
    for name, value in numbers.items():
        if value is not None and not (isinstance(value, Integral) and int(value) >= 0):
            raise DataError(f"{name} must be a whole number from 0 up, not {value!r}")


def require_within(limit: int, count: int, things: str) -> None:
    if count > limit:
        raise DataError(f"{count:,} {things} is past the limit of {limit:,}")


def missing_extra(feature: str, extra: str) -> ImportError:
    """The error for an optional dependency that is not installed."""
    return ImportError(f'{feature} needs the "{extra}" extra: run pip install ".[{extra}]" in the fastbtl checkout')
