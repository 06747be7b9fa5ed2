"""The arrays of a saved result. Kernels do not check their indices, so everything is checked as it is read."""

import io
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from fastbtl.compute.arrays import INDEX, Floats, Ints

Description = dict[str, Any]  # the content of the JSON file
Arrays = dict[str, np.ndarray]

LARGEST_FLOAT = float(np.finfo(float).max)


def require(is_sound: object, name: str) -> None:
    if not is_sound:
        raise ValueError(f"its {name} is not valid")


def in_folder(folder: str, arrays: Mapping[str, np.ndarray]) -> Arrays:
    return {f"{folder}/{name}": values for name, values in arrays.items()}


def encoded(values: np.ndarray) -> bytes:
    buffer = io.BytesIO()
    np.save(buffer, np.ascontiguousarray(values), allow_pickle=False)
    return buffer.getvalue()


def decoded(content: bytes, name: str) -> np.ndarray:
    """Read an array of plain numbers. Unlike `np.load`, this allocates nothing for the size that a header claims."""
    stream = io.BytesIO(content)
    require(np.lib.format.read_magic(stream) == (1, 0), name)
    shape, is_by_column, dtype = np.lib.format.read_array_header_1_0(stream)
    require(dtype.kind in "iuf" and not is_by_column, name)
    return np.frombuffer(content, dtype, offset=stream.tell()).reshape(shape)


class Folder:
    """The arrays whose names start with a `prefix`. Each is taken out of `unread` as it is read."""

    def __init__(self, unread: Arrays, prefix: str = "") -> None:
        self._unread = unread
        self._prefix = prefix

    def __truediv__(self, name: str) -> "Folder":
        return Folder(self._unread, f"{self._prefix}{name}/")

    def __contains__(self, name: str) -> bool:
        return self._prefix + name in self._unread

    def _take(self, name: str, kinds: str, length: int | None, dimensions: int = 1) -> np.ndarray:
        values = self._unread.pop(self._prefix + name)
        is_sound = values.dtype.kind in kinds and values.ndim == dimensions and length in (None, len(values))
        require(is_sound, self._prefix + name)
        return values

    def indices(self, name: str, below: int, length: int | None = None, dtype: DTypeLike = INDEX) -> Ints:
        """Read whole numbers from 0 to `below` - 1."""
        values = self._take(name, "iu", length)
        require(not len(values) or (values.min() >= 0 and values.max() < below), self._prefix + name)
        return values.astype(dtype)

    def numbers(self, name: str, length: int | None = None) -> Floats:
        """Read numbers that may be NaN or infinite."""
        return self._take(name, "f", length).astype(np.float64)

    def finite(
        self,
        name: str,
        length: int | None = None,
        least: float = -LARGEST_FLOAT,
        most: float = LARGEST_FLOAT,
        dimensions: int = 1,
    ) -> Floats:
        """Read numbers from `least` to `most`."""
        values = self._take(name, "f", length, dimensions).astype(np.float64)
        require(np.all((values >= least) & (values <= most)), self._prefix + name)
        return values
