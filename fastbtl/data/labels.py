"""Turn labels, integers or text, into item numbers, and look them up again."""

from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence, Sized
from functools import cached_property, partial
from itertools import chain, count, repeat
from typing import Any, NamedTuple, cast

import numpy as np
from numpy.typing import ArrayLike

from fastbtl.checks import MAX_EDGES, MAX_VERTICES, require_within
from fastbtl.compute.arrays import INDEX, Ints, Labels, Mask
from fastbtl.data.integers import encode_integers
from fastbtl.errors import DataError, RowError
from fastbtl.laplacian.graph.edges import Edges


class Coded(NamedTuple):
    """A column that is already factored: row r holds values[codes[r]]."""

    values: Labels
    codes: Ints

    def rows(self, which: Mask | Ints) -> "Coded":
        """Some rows, with only the values that they use."""
        codes = self.codes[which]
        used = np.bincount(codes, minlength=len(self.values)) > 0
        return Coded(self.values[used], (np.cumsum(used) - 1).astype(INDEX)[codes])

    def first_row(self, flagged: ArrayLike) -> int:
        """The first row whose value is flagged."""
        return int(np.argmax(np.asarray(flagged)[self.codes]))


Column = Labels | Coded

_FEW_ROWS = 20_000  # for which a dictionary beats hashing in a kernel, which may have to be compiled


def objects(values: Collection[object]) -> Labels:
    """A one-dimensional array of the very objects given."""
    return np.fromiter(values, object, len(values))


def as_column(values: Any, name: str) -> Column:
    """A one-dimensional array. Lists keep their own types, which NumPy would merge into text or floats."""
    if isinstance(values, Coded):
        return values
    if isinstance(values, str | bytes | Mapping | set | frozenset) or not isinstance(values, Sized):
        raise DataError(f"{name} must be a sequence with one value a row, not {type(values).__name__}")
    if getattr(values, "ndim", 1) != 1:
        raise DataError(f"{name} must be one-dimensional, but its shape is {np.asarray(values).shape}")
    require_within(MAX_EDGES, len(values), f"rows of {name}")
    if (
        len(values) > _FEW_ROWS
        and not isinstance(values, np.ndarray)
        and str(getattr(values, "dtype", "")).lower().startswith(("str", "categor", "enum"))
    ):
        from fastbtl.data.tables.cells import distinct
        from fastbtl.data.tables.formats.frames import column_of

        return distinct(column_of(values, name))  # NumPy would make an object of every cell
    if np.ma.is_masked(values):
        return objects(values.tolist())  # type: ignore[attr-defined]
    return np.asarray(values) if hasattr(values, "__array__") else objects(cast(Collection[object], values))


def length(column: Column) -> int:
    return len(column.codes if isinstance(column, Coded) else column)


def same_length(values: object, name: str, rows: int) -> Column:
    """A column that must have as many rows as the labels."""
    column = as_column(values, name)
    if length(column) != rows:
        raise RowError(min(rows, length(column)), f"unequal lengths: {name} has {length(column):,} rows, not {rows:,}")
    return column


def factor(column: Column) -> Coded:
    """A column's distinct values, in any order, and its rows as positions among them."""
    if isinstance(column, Coded):
        return column
    if column.dtype.kind in "Uiu" and len(column) > _FEW_ROWS:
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
        distinct, codes = np.unique(keys, return_inverse=True) if rows <= _FEW_ROWS else encode_integers([keys])
        codes = np.reshape(codes, -1).astype(INDEX, copy=False)
        example = np.empty(len(distinct), INDEX)
        example[codes[::-1]] = np.arange(rows, dtype=INDEX)[::-1]
        if agree(example, codes):
            return example, codes
    return np.arange(rows), np.arange(rows, dtype=INDEX)


def some_rows(column: Column, which: Ints) -> Column:
    return column.rows(which) if isinstance(column, Coded) else column[which]


def concatenated(columns: Sequence[Coded]) -> Coded:
    if len(columns) == 1:
        return columns[0]
    offsets = np.cumsum([0, *(len(column.values) for column in columns)], dtype=INDEX)
    values = objects([value for column in columns for value in column.values.tolist()])
    return Coded(
        values, np.concatenate([column.codes + offset for column, offset in zip(columns, offsets, strict=False)])
    )


def joined_labels(*sides: Sequence[Column]) -> list[Column]:
    """Each side's parts in one column. Where integers meet text, as when CSV joins Parquet, all become text."""
    if len({getattr(column, "dtype", None) for column in chain(*sides)}) == 1 and not isinstance(sides[0][0], Coded):
        return [side[0] if len(side) == 1 else np.concatenate(side) for side in sides]
    coded = [concatenated(list(map(factor, side))) for side in sides]
    if {int, str} <= {kind for side in coded for kind in set(map(type, side.values.tolist()))}:
        return [side._replace(values=objects(list(map(str, side.values.tolist())))) for side in coded]
    return list(coded)


def plain_text(value: object) -> str:
    """With no ".0" on a whole number."""
    return str(int(value) if isinstance(value, float) and value.is_integer() and abs(value) < 2**53 else value)


def is_missing(value: object) -> bool:
    """None, NaN, pandas' NA or empty text."""
    return value is None or type(value).__name__ in ("NAType", "NaTType") or value != value or value == ""


def plain_label(value: object) -> int | str | None:
    """A label as a Python int or str; None if it is neither. Floats count only while they are exact integers."""
    if isinstance(value, str):
        return str(value) or None
    if isinstance(value, float | np.floating):
        exact_below = 2 ** (np.finfo(type(value)).nmant + 1)
        return int(value) if float(value).is_integer() and abs(float(value)) < exact_below else None
    return int(value) if isinstance(value, int | np.integer) and not isinstance(value, bool) else None


def checked_labels(column: Coded, name: str) -> list[Any]:
    """The column's values as Python integers or text."""
    labels = column.values.tolist()
    if set(map(type, labels)) in ({str}, {int}) and "" not in labels:
        return labels
    plain = list(map(plain_label, labels))
    if None in plain:
        row = column.first_row([label is None for label in plain])
        value = labels[column.codes[row]]
        cause = "is missing" if is_missing(value) else f"is {value!r}, which is neither an exact integer nor text"
        raise RowError(row, f"the label in {name} {cause}")
    return plain


def _fits_int64(column: Column) -> bool:
    if isinstance(column, Coded) or not len(column):
        return False
    return column.dtype.kind == "i" or (column.dtype.kind == "u" and int(column.max()) < 2**63)


def _label_array(labels: list[Any], columns: list[Column]) -> Labels:
    """The labels in the type given, where all columns agree on one."""
    given = [(column.values if isinstance(column, Coded) else column).dtype for column in columns]
    if {dtype.kind for dtype in given} in ({"U"}, {"i"}, {"u"}, {"f"}):
        return np.array(labels, np.result_type(*given))
    if labels and isinstance(labels[0], int) and min(labels) >= -(2**63) and max(labels) < 2**63:
        return np.array(labels, np.int64)
    return objects(labels)


def encode(columns: Mapping[str, Column]) -> tuple[Labels, list[Ints]]:
    """The sorted distinct labels of the named columns, and each column as positions among them."""
    given = list(columns.values())
    if all(map(_fits_int64, given)) and len(set(map(len, given))) == 1:
        arrays = [np.asarray(column) for column in given]
        items, codes = encode_integers(arrays)
        common = np.result_type(*arrays)
        return items.astype(common if common.kind in "iu" else np.int64, copy=False), codes
    factored = [factor(column) for column in given]
    labels = [checked_labels(column, name) for name, column in zip(columns, factored, strict=True)]
    try:
        distinct = sorted(set(chain(*labels)))
    except TypeError:
        number, text = (next(label for label in chain(*labels) if isinstance(label, kind)) for kind in (int, str))
        raise DataError(f"the labels mix integers, such as {number}, with text, such as {text!r}") from None
    code = dict(zip(distinct, range(len(distinct)), strict=True))
    recodings = [np.fromiter(map(code.__getitem__, each), INDEX, len(each)) for each in labels]
    return _label_array(distinct, given), [new[old.codes] for new, old in zip(recodings, factored, strict=True)]


class Index:
    """Distinct labels in a fixed order."""

    def __init__(self, items: Labels) -> None:
        self.items = items

    @classmethod
    def of(cls, items: object) -> "Index":
        """Check the `items` that a user gave."""
        if isinstance(items, Sized):
            require_within(MAX_VERTICES, len(items), "items")
        distinct, (codes,) = encode({"items": as_column(items, "items")})
        if len(distinct) < len(codes):
            raise DataError(f"items lists {label_of(distinct, np.bincount(codes).argmax())} more than once")
        return cls(distinct[codes])

    @cached_property
    def _position(self) -> dict[object, int]:
        return dict(zip(self.items.tolist(), range(len(self.items)), strict=True))

    @cached_property
    def _order(self) -> Ints:
        return np.argsort(self.items, kind="stable")

    def find(self, labels: Labels) -> Ints:
        """The position of each label, or -1."""
        if labels.dtype.kind == self.items.dtype.kind == "i" and len(self.items):
            nearest = self._order[np.searchsorted(self.items, labels, sorter=self._order).clip(max=len(self.items) - 1)]
            return np.where(self.items[nearest] == labels, nearest, -1)
        return np.fromiter(map(self._position.get, labels.tolist(), repeat(-1)), np.int64, len(labels))

    def find_alike(self, labels: Labels) -> Ints:
        """Likewise, but an id matches its own text, since a CSV file has only text."""
        position = self.find(labels)
        if (
            len(labels)
            and len(self.items)
            and (position < 0).all()
            and isinstance(labels[0], str) != isinstance(self.items[0], str)
        ):
            return Index(objects(list(map(plain_text, self.items.tolist())))).find(
                objects(list(map(plain_text, labels.tolist())))
            )
        return position

    def locate(self, labels: ArrayLike, *, strict: bool = True) -> Ints:
        """The position of one label, or of each in an array of any shape. An unknown one is an error, or -1."""
        array = np.asarray(labels) if hasattr(labels, "__array__") else np.array(labels, object)
        positions = self.find_alike(array.ravel())
        if strict and (positions < 0).any():
            unknown = array.ravel()[positions < 0][:1]
            raise DataError(f"unknown item {label_of(unknown, 0)}{self._hint(unknown[0])}")
        return positions.reshape(array.shape)

    def _hint(self, label: object) -> str:
        """An item that differs from the label only in case and spaces."""
        wanted = str(label).casefold().replace(" ", "")
        alike = (item for item in self.items.tolist() if str(item).casefold().replace(" ", "") == wanted)
        return next((f"; did you mean {item!r}?" for item in alike), "")

    def locate_pairs(self, a: ArrayLike, b: ArrayLike, *, strict: bool = True) -> tuple[Ints, Ints]:
        """The positions of two sets of labels, broadcast against each other."""
        first, second = self.locate(a, strict=strict), self.locate(b, strict=strict)
        try:
            first, second = np.broadcast_arrays(first, second)
        except ValueError:
            raise DataError(f"a and b have unequal shapes, {first.shape} and {second.shape}") from None
        return first, second


class NamedIndex(Index):
    """Ids that each have a name, or None. A label that is no id may be a name."""

    def __init__(self, items: Labels, names: Labels) -> None:
        super().__init__(items)
        self._names = names

    @cached_property
    def _bearers(self) -> dict[object, list[int]]:
        """The positions of the items with each name."""
        bearers: dict[object, list[int]] = {}
        for position, name in enumerate(self._names.tolist()):
            if name is not None:
                bearers.setdefault(name, []).append(position)
        return bearers

    def find_alike(self, labels: Labels) -> Ints:
        position = super().find_alike(labels)
        for at in np.flatnonzero(position < 0):
            bearers = self._bearers.get(labels[at], [-1])
            if len(bearers) > 1:
                ids = name_some(self.items, np.array(bearers))
                raise DataError(f"{label_of(labels, at)} is the name of {ids}; give the id")
            position[at] = bearers[0]
        return position


def label_of(items: Labels, position: int | np.integer) -> str:
    """One label, quoted for a message."""
    return repr(items[position : position + 1].tolist()[0])


def name_some(items: Labels, positions: Ints, most: int = 3) -> str:
    """A few labels for a message, and how many more there are."""
    named = ", ".join(label_of(items, position) for position in positions[:most])
    return named + (f" and {len(positions) - most:,} more" if len(positions) > most else "")


def encode_sides(a: object, b: object, items: object = None) -> tuple[Labels, Edges]:
    """The items, and each row's two sides as positions among them."""
    index = None if items is None else Index.of(items)
    first = as_column(a, "a")
    second = same_length(b, "b", length(first))
    if not length(first):
        raise DataError("there are no games")
    labels, (code_a, code_b) = encode({"a": first, "b": second})
    if index is None:
        return labels, Edges(code_a, code_b, len(labels))
    position = index.find(labels)
    if (position < 0).any():
        row = int(np.argmax((position[code_a] < 0) | (position[code_b] < 0)))
        unknown = code_a[row] if position[code_a[row]] < 0 else code_b[row]
        raise RowError(row, f"{label_of(labels, unknown)} is not in items")
    position = position.astype(INDEX)
    return index.items, Edges(position[code_a], position[code_b], len(index.items))
