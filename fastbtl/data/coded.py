"""Columns as their distinct values and a code for each row, so that later work follows the values and not the rows."""

from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from functools import partial
from itertools import count
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from fastbtl.compute.arrays import INDEX, Ints, Labels, Mask
from fastbtl.data.integers import encode_integers
from fastbtl.errors import RowError


class Coded(NamedTuple):
    """A column that is already factored: row r holds values[codes[r]]."""

    values: Labels
    codes: Ints

    def rows(self, which: Mask) -> "Coded":
        """Some rows, with only the values that they use."""
        if which.all():
            return self
        codes = self.codes[which]
        used = np.bincount(codes, minlength=len(self.values)) > 0
        return Coded(self.values[used], (np.cumsum(used) - 1).astype(INDEX)[codes])

    def first_row(self, flagged: ArrayLike) -> int:
        """The first row whose value is flagged."""
        return int(np.argmax(np.asarray(flagged)[self.codes]))


Column = Labels | Coded

FEW_ROWS = 20_000  # for which a dictionary beats hashing in a kernel, which may have to be compiled


def objects(values: Collection[object]) -> Labels:
    """A one-dimensional array of the very objects given."""
    return np.fromiter(values, object, len(values))


def length(column: Column) -> int:
    return len(column.codes if isinstance(column, Coded) else column)


def factor(column: Column) -> Coded:
    """A column's distinct values, in any order, and its rows as positions among them."""
    if isinstance(column, Coded):
        return column
    if column.dtype.kind in "Uiu" and len(column) > FEW_ROWS:
        first, codes = factor_by_hash(
            len(column), partial(_hashes, column), lambda first, codes: np.array_equal(column[first][codes], column)
        )
        return Coded(column[first], codes)
    # Narrow floats keep their type, which says up to where they are exact, and dates theirs.
    values = list(column) if column.dtype in (np.float16, np.float32) or column.dtype.kind == "M" else column.tolist()
    code: dict[object, int] = defaultdict(count().__next__)
    try:
        codes = np.fromiter(map(code.__getitem__, values), INDEX, len(values))
    except TypeError:
        row = next(row for row, value in enumerate(values) if type(value).__hash__ is None or isinstance(value, tuple))
        raise RowError(row, f"{values[row]!r} is neither an integer nor text") from None
    if (0 in code or 1 in code) and column.dtype == object and {bool} < set(map(type, values)):  # True equals 1
        keys = factor(objects([(value,) if isinstance(value, bool) else value for value in values]))
        return keys._replace(values=objects([key[0] if isinstance(key, tuple) else key for key in keys.values]))
    return Coded(objects(code), codes)


def _hashes(column: Labels, seed: int) -> Ints:
    if column.dtype.kind != "U":
        return column.astype(np.uint64)
    letters = np.ascontiguousarray(column).view(np.uint32).reshape(len(column), -1)
    return np.einsum(
        "ij,j->i", letters, np.random.default_rng(seed).integers(2**64, size=letters.shape[1], dtype=np.uint64)
    )


def factor_by_hash(rows: int, hashes: Callable[[int], Ints], agree: Callable[[Ints, Ints], bool]) -> tuple[Ints, Ints]:
    """A row for each distinct value, and every row's code. `agree` checks that those give the column back."""
    for seed in range(3):
        keys = hashes(seed).view(np.int64)
        distinct, codes = np.unique(keys, return_inverse=True) if rows <= FEW_ROWS else encode_integers([keys])
        codes = np.reshape(codes, -1).astype(INDEX, copy=False)
        example = np.empty(len(distinct), INDEX)
        example[codes[::-1]] = np.arange(rows, dtype=INDEX)[::-1]
        if agree(example, codes):
            return example, codes
    return np.arange(rows), np.arange(rows, dtype=INDEX)


def concatenated(columns: Sequence[Coded]) -> Coded:
    offsets = np.cumsum([0, *(len(column.values) for column in columns)], dtype=INDEX)
    values = objects([value for column in columns for value in column.values.tolist()])
    return Coded(
        values, np.concatenate([column.codes + offset for column, offset in zip(columns, offsets, strict=False)])
    )


def plain_text(value: object) -> str:
    """With no ".0" on a whole number."""
    return str(int(value) if isinstance(value, float) and value.is_integer() and abs(value) < 2**53 else value)


def is_missing(value: object) -> bool:
    """None, NaN, pandas' NA or empty text."""
    return value is None or type(value).__name__ in ("NAType", "NaTType") or value != value or value == ""
