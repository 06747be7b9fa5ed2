"""Tidy a column into text, numbers or dates, with null for a blank."""

import uuid
from contextlib import suppress
from decimal import Decimal
from itertools import chain

import numpy as np
import polars as pl

from fastbtl.data.coded import is_missing, plain_text
from fastbtl.data.labels import plain_label
from fastbtl.data.series import as_text, distinct, series_of
from fastbtl.errors import DataError
from fastbtl.support.text import few

_LISTS = list | tuple | np.ndarray


def _parts(value: object) -> dict[str, object]:
    if isinstance(value, _LISTS):
        return {str(position): part for position, part in enumerate(value)}
    return value if isinstance(value, dict) else {}


def part_of(series: pl.Series, steps: list[str]) -> pl.Series:
    """Follow a dotted path into a column of objects or lists."""
    for step in steps:
        series = series_of([_parts(value).get(step) for value in series.to_list()], series.name)
        if len(series) and series.null_count() == len(series):
            raise DataError(f"there is no column {series.name!r}")
    return series


def parts_in(series: pl.Series) -> list[str]:
    """List the paths into the column's first list or object, if it holds any."""
    values = series if series.dtype == pl.Object else series.drop_nulls()[:1].to_list()
    first = next((value for value in values if isinstance(value, _LISTS | dict)), None)
    if first is None:
        return []
    steps = list(_parts(first)) or ["0"]  # an empty list must still show that the column holds lists
    return [f"{series.name}.{step}" for step in steps]


def holds_lists_of_labels(series: pl.Series) -> bool:
    """Tell whether a column holds lists, and no objects, within or beside them."""
    if isinstance(series.dtype, pl.List | pl.Array):
        return not series.dtype.inner.is_nested()
    if series.dtype != pl.Object or not any(isinstance(cell, _LISTS) for cell in series):
        return False
    return not any(isinstance(part, _LISTS | dict) for cell in series for part in _as_list(cell))


def _as_list(cell: object) -> list[object]:
    if isinstance(cell, np.ndarray):
        return cell.tolist()
    return list(cell) if isinstance(cell, _LISTS) else [cell]


def one_a_row(series: pl.Series) -> pl.DataFrame:
    """List each `member` of each cell, with its `row`. A cell that is no list is one member, and a blank is none."""
    if series.dtype == pl.Object:
        cells = list(map(_as_list, series))
        rows = np.arange(len(cells), dtype=np.uint32).repeat(list(map(len, cells)))
        members = pl.DataFrame({"row": rows, "member": series_of(list(chain.from_iterable(cells)), "member")})
    else:
        members = series.to_frame("member").with_row_index("row")
        members = members.explode("member") if series.dtype.is_nested() else members
    return members.with_columns(tidied(members["member"])).drop_nulls()


def as_lists(members: pl.DataFrame, rows: int) -> pl.Series:
    """Gather each `member` into the list of its `row`. A row with none is null."""
    lists = members.group_by("row").agg("member")
    all_rows = pl.DataFrame({"row": np.arange(rows, dtype=np.uint32)})
    return all_rows.join(lists, on="row", how="left", maintain_order="left")["member"]


def tidied_lists(series: pl.Series) -> pl.Series:
    """Tidy each member of a column of lists, and leave the blank ones out."""
    return as_lists(one_a_row(series), len(series)).alias(series.name)


def as_scores(series: pl.Series) -> pl.Series:
    """Spell a list of both sides' points as it would be typed in one cell."""
    scores = ["-".join(map(plain_text, cell)) if isinstance(cell, _LISTS) else cell for cell in series.to_list()]
    return series_of(scores, series.name)


def tidied(series: pl.Series, *, strip: bool = True) -> pl.Series:
    """Make blanks null, whole numbers integers, and values of mixed types text."""
    if parts := parts_in(series):
        raise DataError(f"column {series.name!r} holds lists or objects; name the part to use: {few(parts, 8)}")
    if series.dtype.is_float():
        series = series.fill_nan(None)
        exact_below = 2**53 if series.dtype == pl.Float64 else 2**24
        is_whole = (series.abs() < exact_below) & (series == series.round())
        return series.cast(pl.Int64) if is_whole.all() else series
    if series.dtype in (pl.Object, pl.Binary, pl.Decimal, pl.Categorical, pl.Enum, pl.Int128, pl.UInt128):
        values, codes = distinct(series)
        labels = series_of(list(map(_label, values)), series.name)
        series = (as_text(labels) if labels.dtype == pl.Object else labels).gather(codes)
    if series.dtype == pl.String:
        return (series.str.strip_chars() if strip else series).replace("", None)
    return series


def _label(value: object) -> int | str | None:
    """Convert a value to an integer or text. The ids of databases may be decimals, UUIDs, or text stored as bytes."""
    if is_missing(value):
        return None
    if isinstance(value, Decimal) and value.is_finite() and value == int(value):
        return int(value)
    if isinstance(value, bytes):
        with suppress(UnicodeError):
            if value.decode().isprintable():
                return value.decode()
        return str(uuid.UUID(bytes=value)) if len(value) == 16 else value.hex()
    label = plain_label(value)
    return label if isinstance(label, int) else str(value).encode(errors="backslashreplace").decode()
