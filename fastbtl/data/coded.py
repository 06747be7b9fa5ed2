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
        """Keep some of the rows, and only the values that they use."""
        if which.all():
            return self
        codes = self.codes[which]
        is_used = np.bincount(codes, minlength=len(self.values)) > 0
        new_code = (np.cumsum(is_used) - 1).astype(INDEX)
        return Coded(self.values[is_used], new_code[codes])

    def first_row(self, flagged: ArrayLike) -> int:
        """Find the first row whose value is flagged. `flagged` has an entry for each of the `values`."""
        return int(np.argmax(np.asarray(flagged)[self.codes]))


Column = Labels | Coded

FEW_ROWS = 20_000  # for which a dictionary beats hashing in a kernel, which may have to be compiled
_HASH_ATTEMPTS = 3
_EXACT_BELOW = 2**53  # past this, a double cannot hold every integer


def objects(values: Collection[object]) -> Labels:
    """Make a one-dimensional array of the very objects given."""
    return np.fromiter(values, object, len(values))


def length(column: Column) -> int:
    """Count a column's rows."""
    return len(column.codes if isinstance(column, Coded) else column)


def factor(column: Column) -> Coded:
    """Find a column's distinct values, in any order, and each row's position among them."""
    if isinstance(column, Coded):
        return column
    if column.dtype.kind not in "Uiu" or len(column) <= FEW_ROWS:
        return _factor_by_dictionary(column)

    def gives_column_back(examples: Ints, codes: Ints) -> bool:
        return np.array_equal(column[examples][codes], column)

    examples, codes = factor_by_hash(len(column), partial(_hashes, column), gives_column_back)
    return Coded(column[examples], codes)


def _factor_by_dictionary(column: Labels) -> Coded:
    # Narrow floats keep their type, which says up to where they are exact, and dates theirs.
    keeps_type = column.dtype in (np.float16, np.float32) or column.dtype.kind == "M"
    values = list(column) if keeps_type else column.tolist()
    code_of: dict[object, int] = defaultdict(count().__next__)  # a new value takes the next code
    try:
        codes = np.fromiter(map(code_of.__getitem__, values), INDEX, len(values))
    except TypeError:
        row = next(row for row, value in enumerate(values) if type(value).__hash__ is None or isinstance(value, tuple))
        raise RowError(row, f"{values[row]!r} is neither an integer nor text") from None
    may_hold_booleans = column.dtype == object and (0 in code_of or 1 in code_of)
    if may_hold_booleans and {bool} < set(map(type, values)):
        return _factor_with_booleans_apart(values)
    return Coded(objects(code_of), codes)


def _factor_with_booleans_apart(values: list[object]) -> Coded:
    """Wrap each boolean in a tuple meanwhile, since a dictionary takes True for 1 and False for 0."""
    keys, codes = factor(objects([(value,) if isinstance(value, bool) else value for value in values]))
    return Coded(objects([key[0] if isinstance(key, tuple) else key for key in keys]), codes)


def _hashes(column: Labels, seed: int) -> Ints:
    """Hash text as a random combination of its letters. An integer is its own hash."""
    if column.dtype.kind != "U":
        return column.astype(np.uint64)
    letters = np.ascontiguousarray(column).view(np.uint32).reshape(len(column), -1)
    multipliers = np.random.default_rng(seed).integers(2**64, size=letters.shape[1], dtype=np.uint64)
    return np.einsum("ij,j->i", letters, multipliers)


def factor_by_hash(
    rows: int, hashes: Callable[[int], Ints], gives_column_back: Callable[[Ints, Ints], bool]
) -> tuple[Ints, Ints]:
    """Return the first row of each distinct value, and every row's code.

    `hashes` hashes the column under a seed. Two values may share a hash, so `gives_column_back` checks the answer. If
    every seed fails, each row is taken as a value of its own.
    """
    for seed in range(_HASH_ATTEMPTS):
        keys = hashes(seed).view(np.int64)
        distinct, codes = np.unique(keys, return_inverse=True) if rows <= FEW_ROWS else encode_integers([keys])
        codes = np.reshape(codes, -1).astype(INDEX, copy=False)
        examples = np.empty(len(distinct), INDEX)
        examples[codes[::-1]] = np.arange(rows, dtype=INDEX)[::-1]  # backwards, so that the first row is written last
        if gives_column_back(examples, codes):
            return examples, codes
    return np.arange(rows), np.arange(rows, dtype=INDEX)


def concatenated(columns: Sequence[Coded]) -> Coded:
    """Put columns one after another. A value that is in several of them is listed once for each."""
    values: list[object] = []
    codes = []
    for column in columns:
        codes.append(column.codes + INDEX(len(values)))
        values += column.values.tolist()
    return Coded(objects(values), np.concatenate(codes))


def plain_text(value: object) -> str:
    """Spell a value as text, with no ".0" on a whole number."""
    if isinstance(value, float) and value.is_integer() and abs(value) < _EXACT_BELOW:
        return str(int(value))
    return str(value)


def text_labels(labels: Labels) -> Labels:
    """Spell each label as a CSV file would."""
    return objects(list(map(plain_text, labels.tolist())))


def is_none(values: Labels) -> Mask:
    """Flag the entries that are None, such as the names or roles that no row gave."""
    return np.equal(values, None)  # type: ignore[call-overload]


def is_missing(value: object) -> bool:
    """Tell whether a value is None, NaN, pandas' NA or empty text."""
    return value is None or type(value).__name__ in ("NAType", "NaTType") or value != value or value == ""
