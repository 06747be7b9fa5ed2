"""Turn labels, integers or text, into item numbers, and look them up again."""

import re
from collections.abc import Collection, Iterable, Mapping, Sized
from functools import cached_property
from itertools import chain, filterfalse, repeat
from typing import Any, cast

import numpy as np
from numpy.typing import ArrayLike

from fastbtl.compute.arrays import INDEX, Ints, Labels, Mask
from fastbtl.compute.grouping import places_in
from fastbtl.data.coded import FEW_ROWS, Coded, Column, factor, is_missing, length, objects, text_labels
from fastbtl.data.integers import encode_integers
from fastbtl.errors import DataError, RowError
from fastbtl.laplacian.graph.edges import Edges
from fastbtl.support.checks import MAX_EDGES, MAX_VERTICES, require_within

_NUMBER = re.compile(r"[-+]?[0-9]*\.?[0-9]+")


def as_column(values: Any, name: str) -> Column:
    """Make a one-dimensional column. A list keeps its values' types, which NumPy would merge into text or floats."""
    if isinstance(values, Coded):
        return values
    if isinstance(values, str | bytes | Mapping | set | frozenset) or not isinstance(values, Sized):
        raise DataError(f"{name} must be a sequence with one value a row, not {type(values).__name__}")
    if getattr(values, "ndim", 1) != 1:
        raise DataError(f"{name} must be one-dimensional, but its shape is {np.asarray(values).shape}")
    require_within(MAX_EDGES, len(values), f"rows of {name}")
    holds_text = str(getattr(values, "dtype", "")).lower().startswith(("str", "categor", "enum"))
    if holds_text and len(values) > FEW_ROWS and not isinstance(values, np.ndarray):
        from fastbtl.data.series import distinct, series_of  # which loads Polars

        return distinct(series_of(values, name))  # NumPy would make an object of every cell
    if np.ma.is_masked(values):
        return objects(values.tolist())  # type: ignore[attr-defined]
    return np.asarray(values) if hasattr(values, "__array__") else objects(cast(Collection[object], values))


def same_length(values: object, name: str, rows: int) -> Column:
    """Make a column, and refuse it unless it has as many rows as the labels."""
    column = as_column(values, name)
    if length(column) != rows:
        raise RowError(min(rows, length(column)), f"unequal lengths: {name} has {length(column):,} rows, not {rows:,}")
    return column


def plain_label(value: object) -> int | str | None:
    """Return a label as a Python int or str, or None if it is neither. A float counts if it is an exact integer."""
    if isinstance(value, str):
        return str(value) or None
    if isinstance(value, float | np.floating):
        exact_below = 2 ** (np.finfo(type(value)).nmant + 1)
        is_exact = float(value).is_integer() and abs(float(value)) < exact_below
        return int(value) if is_exact else None
    if isinstance(value, int | np.integer) and not isinstance(value, bool):
        return int(value)
    return None


def checked_labels(column: Coded, name: str) -> list[Any]:
    """Return the column's values as Python integers or text, and refuse any other."""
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


def sorted_labels(labels: Iterable[Any]) -> list[Any]:
    """Sort the distinct labels. Text that spells a number sorts as that number, ahead of other text."""
    ordered = sorted(dict.fromkeys(labels))
    if not ordered or not isinstance(ordered[0], str):
        return ordered
    numbers = sorted(filter(_NUMBER.fullmatch, ordered), key=float)
    return [*numbers, *filterfalse(_NUMBER.fullmatch, ordered)] if numbers else ordered


def _fits_int64(column: Column) -> bool:
    if isinstance(column, Coded) or not len(column):
        return False
    return column.dtype.kind == "i" or (column.dtype.kind == "u" and int(column.max()) < 2**63)


def _label_array(labels: list[Any], columns: list[Column]) -> Labels:
    """Make an array of the labels, in the type of the columns if they all agree on one."""
    given = [(column.values if isinstance(column, Coded) else column).dtype for column in columns]
    if {dtype.kind for dtype in given} in ({"U"}, {"i"}, {"u"}, {"f"}):
        return np.array(labels, np.result_type(*given))
    if labels and isinstance(labels[0], int) and min(labels) >= -(2**63) and max(labels) < 2**63:
        return np.array(labels, np.int64)
    return objects(labels)


def encode(columns: Mapping[str, Column]) -> tuple[Labels, list[Ints]]:
    """Return the sorted distinct labels of the named columns, and each column as positions among them."""
    given = list(columns.values())
    if all(map(_fits_int64, given)) and len(set(map(len, given))) == 1:
        arrays = [np.asarray(column) for column in given]
        items, codes = encode_integers(arrays)
        common = np.result_type(*arrays)
        return items.astype(common if common.kind in "iu" else np.int64, copy=False), codes
    factored = [factor(column) for column in given]
    labels_by_column = [checked_labels(column, name) for name, column in zip(columns, factored, strict=True)]
    distinct = _sorted_if_alike(labels_by_column)
    position = dict(zip(distinct, range(len(distinct)), strict=True))
    codes = []
    for labels, column in zip(labels_by_column, factored, strict=True):
        new_code = np.fromiter(map(position.__getitem__, labels), INDEX, len(labels))
        codes.append(new_code[column.codes])
    return _label_array(distinct, given), codes


def _sorted_if_alike(labels_by_column: list[list[Any]]) -> list[Any]:
    """Sort the distinct labels of all the columns, and refuse a mixture of integers and text."""
    try:
        return sorted_labels(chain(*labels_by_column))
    except TypeError:
        number = next(label for label in chain(*labels_by_column) if isinstance(label, int))
        text = next(label for label in chain(*labels_by_column) if isinstance(label, str))
        raise DataError(f"the labels mix integers, such as {number}, with text, such as {text!r}") from None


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
        """Return the position of each label, or -1."""
        if labels.dtype.kind == self.items.dtype.kind == "i" and len(self.items):
            rank = np.searchsorted(self.items, labels, sorter=self._order)
            nearest = self._order[rank.clip(max=len(self.items) - 1)]
            return np.where(self.items[nearest] == labels, nearest, -1)
        return np.fromiter(map(self._position.get, labels.tolist(), repeat(-1)), np.int64, len(labels))

    def find_alike(self, labels: Labels) -> Ints:
        """Return the position of each label, or -1. An id matches its own text, since a CSV file has only text."""
        position = self.find(labels)
        if not len(labels) or not len(self.items) or (position >= 0).any():
            return position
        if isinstance(labels[0], str) == isinstance(self.items[0], str):
            return position
        return Index(text_labels(self.items)).find(text_labels(labels))

    def locate(self, labels: ArrayLike, *, strict: bool = True) -> Ints:
        """Return the position of one label, or of each in an array of any shape.

        An unknown label is an error if `strict`, and otherwise has the position -1.
        """
        array = np.asarray(labels) if hasattr(labels, "__array__") else np.array(labels, object)
        positions = self.find_alike(array.ravel())
        if strict and (positions < 0).any():
            unknown = array.ravel()[positions < 0][:1]
            raise DataError(f"unknown item {label_of(unknown, 0)}{self._hint(unknown[0])}")
        return positions.reshape(array.shape)

    def _hint(self, label: object) -> str:
        """Suggest an item that differs from the label only in case and spaces, if there is one."""
        wanted = _folded(label)
        for item in self.items.tolist():
            if _folded(item) == wanted:
                return f"; did you mean {item!r}?"
        return ""

    def locate_pairs(self, a: ArrayLike, b: ArrayLike) -> tuple[Ints, Ints]:
        """Return the positions of two sets of labels, broadcast against each other."""
        return paired(self.locate(a), self.locate(b))


def paired(a: Ints, b: Ints) -> tuple[Ints, Ints]:
    """Broadcast the two sides against each other."""
    try:
        first, second = np.broadcast_arrays(a, b)
    except ValueError:
        raise DataError(f"a and b have unequal shapes, {a.shape} and {b.shape}") from None
    return first, second


def _folded(label: object) -> str:
    return str(label).casefold().replace(" ", "")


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
        """Return the position of each id or name, or -1. A name that several items share is refused."""
        position = super().find_alike(labels)
        for at in np.flatnonzero(position < 0):
            bearers = self._bearers.get(labels[at], [-1])
            if len(bearers) > 1:
                ids = name_some(self.items, np.array(bearers))
                raise DataError(f"{label_of(labels, at)} is the name of {ids}; give the id")
            position[at] = bearers[0]
        return position


def label_of(items: Labels, position: int | np.integer) -> str:
    """Quote one label for a message."""
    return repr(items[position : position + 1].tolist()[0])


def name_some(items: Labels, positions: Ints, most: int = 3) -> str:
    """Quote a few labels for a message, and say how many more there are."""
    named = ", ".join(label_of(items, position) for position in positions[:most])
    return f"{named} and {len(positions) - most:,} more" if len(positions) > most else named


def encode_sides(a: object, b: object, items: object = None) -> tuple[Labels, Edges]:
    """Return the items, and each row's two sides as positions among them."""
    first = as_column(a, "a")
    second = same_length(b, "b", length(first))
    if not length(first):
        raise DataError("there are no games")
    labels, (code_a, code_b) = encode({"a": first, "b": second})
    if items is not None:
        labels, (code_a, code_b) = positions_among(items, labels, [code_a, code_b])
    return labels, Edges(code_a, code_b, len(labels))


def positions_among(items: object, labels: Labels, columns: list[Ints]) -> tuple[Labels, list[Ints]]:
    """Check the `items` that a user gave, and restate columns of positions among `labels` as positions among those."""
    index = Index.of(items)
    position = index.find(labels)
    if (position < 0).any():
        is_unknown = np.array([position[codes] < 0 for codes in columns])
        row = int(is_unknown.any(axis=0).argmax())
        unknown = columns[is_unknown[:, row].argmax()][row]
        raise RowError(row, f"{label_of(labels, unknown)} is not in items")
    return index.items, [position.astype(INDEX)[codes] for codes in columns]


def of_one_type(first: Labels, second: Labels) -> tuple[Labels, Labels]:
    """Make both lists text, where ids meet text."""
    if isinstance(first[0], str) == isinstance(second[0], str):
        return first, second
    return text_labels(first), text_labels(second)


def united(first: Labels, second: Labels) -> tuple[Labels, list[Ints]]:
    """Return the labels of two lists, and the positions of each list's among them. Ids that meet text become text.

    If the first list is sorted, so are they. Otherwise a user chose its order, so the others come after it.
    """
    first, second = of_one_type(first, second)
    in_place = np.arange(len(first), dtype=INDEX)
    position = Index(first).find(second)
    if (position >= 0).all():
        return first, [in_place, position.astype(INDEX)]
    labels, (of_first, of_second) = _sorted_together(first, second, is_new=position < 0)
    first_is_sorted = (of_first[:-1] < of_first[1:]).all()
    if first_is_sorted:
        return labels, [of_first, of_second]
    order = np.r_[of_first, np.sort(of_second[position < 0])]
    return labels[order], [in_place, places_in(order)[of_second]]


def _sorted_together(first: Labels, second: Labels, is_new: Mask) -> tuple[Labels, list[Ints]]:
    if first.dtype == second.dtype and first.dtype.kind == "i":
        labels = np.sort(np.concatenate([first, second[is_new]]))
        return labels, [np.searchsorted(labels, each).astype(INDEX) for each in (first, second)]
    return encode({"the first": first, "the second": second})
