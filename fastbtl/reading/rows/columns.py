"""Make a column plain: of text, numbers or dates, with null for a blank."""

import uuid
from contextlib import suppress
from decimal import Decimal

import numpy as np
import polars as pl

from fastbtl.data.coded import is_missing, plain_text
from fastbtl.data.labels import plain_label
from fastbtl.data.series import distinct, series_of
from fastbtl.errors import DataError


def part_of(series: pl.Series, steps: list[str]) -> pl.Series:
    """Follow a dotted path into a column of objects or lists."""
    for step in steps:
        series = series_of([_parts(value).get(step) for value in series.to_list()], series.name)
        if len(series) and series.null_count() == len(series):
            raise DataError(f"there is no column {series.name!r}")
    return series


def _parts(value: object) -> dict[str, object]:
    if isinstance(value, list | np.ndarray):
        return {str(position): each for position, each in enumerate(value)}
    return value if isinstance(value, dict) else {}


def as_scores(series: pl.Series) -> pl.Series:
    """Spell a list of both sides' points as it would be typed in one cell."""
    if series.dtype == pl.String:
        return series
    listed = list | np.ndarray
    scores = ["-".join(map(plain_text, each)) if isinstance(each, listed) else each for each in series.to_list()]
    return series_of(scores, series.name)


def nested_part(series: pl.Series) -> str | None:
    """Name a part of the column's lists or objects, if it holds any."""
    values = series if series.dtype == pl.Object else series.drop_nulls()[:1].to_list()
    return next((next(iter(_parts(each)), "0") for each in values if isinstance(each, list | dict | np.ndarray)), None)


def plain(series: pl.Series, *, strip: bool = True) -> pl.Series:
    """Whole numbers become integers, and values of mixed types become text."""
    if part := nested_part(series):
        raise DataError(f"column {series.name!r} holds lists or objects; name a part, as in '{series.name}.{part}'")
    if series.dtype.is_float():
        series = series.fill_nan(None)
        exact_below = 2**53 if series.dtype == pl.Float64 else 2**24
        is_whole = (series.abs() < exact_below) & (series == series.round())
        return series.cast(pl.Int64) if is_whole.all() else series
    if series.dtype in (pl.Object, pl.Binary, pl.Decimal, pl.Categorical, pl.Enum, pl.Int128, pl.UInt128):
        values, codes = distinct(series)
        found = series_of(list(map(_label, values)), series.name)
        series = found.gather(codes) if found.dtype != pl.Object else _as_text(found).gather(codes)
    if series.dtype == pl.String:
        return (series.str.strip_chars() if strip else series).replace("", None)
    return series


def _as_text(labels: pl.Series) -> pl.Series:
    texts = [None if label is None else str(label).encode(errors="replace").decode() for label in labels]
    return pl.Series(labels.name, texts, pl.String)


def _label(value: object) -> int | str | None:
    """The ids of databases may be decimals, UUIDs, or text that is stored as bytes."""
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
    return str(value) if label is None else label
