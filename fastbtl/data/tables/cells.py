"""Read one column as labels, numbers or flags, however it was typed. Each distinct value is looked at once."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress

import numpy as np
import polars as pl
from numpy.typing import DTypeLike

from fastbtl.compute.arrays import Floats, Mask
from fastbtl.data.labels import Coded, factor, factor_by_hash, is_missing, objects, plain_text
from fastbtl.errors import DataError, RowError
from fastbtl.wording import option

NOT_YET = ("", "na", "n/a", "#n/a", "nan", "null", "*", "-", "tbd")
YES, NO = ("true", "t", "yes", "y", "1", "1.0"), ("false", "f", "no", "n", "0", "0.0")
_POINTS = r"\s*([0-9]+(?:[.,][0-9]+)?|1/2|[0-9]*\N{VULGAR FRACTION ONE HALF})\s*"
SCORE = re.compile(_POINTS + r"[-:\N{HYPHEN}-\N{HORIZONTAL BAR}\N{MINUS SIGN}\N{FULLWIDTH HYPHEN-MINUS}]" + _POINTS)
_SPACERS = " '\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}"
_PLAIN_TYPES = {str: pl.String, int: pl.Int64, float: pl.Float64, bool: pl.Boolean}


def series_of(name: str, values: Sequence[object]) -> pl.Series:
    """Python's values, typed where they agree and otherwise left as they are."""
    kinds = set(map(type, values)) - {type(None)}
    if len(kinds) <= 1 and (dtype := _PLAIN_TYPES.get(kinds.pop() if kinds else str)):
        with suppress(OverflowError, TypeError, UnicodeError):
            return pl.Series(name, values, dtype)
    return pl.Series(name, values, pl.Object)


def is_flat(series: pl.Series) -> bool:
    if series.dtype == pl.Object:
        return not set(map(type, series.to_list())) & {list, dict, np.ndarray}
    return not series.dtype.is_nested()


def word(value: object) -> str:
    """A value as lower-case text, the same whether a file or a frame held it."""
    return "" if is_missing(value) else plain_text(value).strip().lower()


def as_text(series: pl.Series) -> pl.Series:
    if series.dtype == pl.String:
        return series.fill_null("")
    values, codes = distinct(series)
    return pl.Series(
        series.name, ["" if is_missing(value) else plain_text(value) for value in values], pl.String
    ).gather(codes)


def distinct(series: pl.Series, *, strip: bool = False) -> Coded:
    """The column as its distinct values, so that later work follows them and not the rows."""
    if not is_flat(series):
        raise DataError(
            f"column {series.name!r} holds lists or objects, not single values; name a part of it, as in "
            f"'{series.name}.id'"
        )
    if series.dtype == pl.Object:
        column = factor(objects(series.to_list()))
    else:
        first, codes = factor_by_hash(
            len(series),
            lambda seed: series.hash(seed).to_numpy(),
            lambda first, codes: series.gather(first).gather(codes).equals(series),
        )
        values = series.gather(first)
        column = Coded(objects(list(values.to_numpy()) if series.dtype == pl.Float32 else values.to_list()), codes)
    if strip:
        return column._replace(values=objects([v.strip() if isinstance(v, str) else v for v in column.values]))
    return column


def by_value(column: Coded, read: Callable[[object], object], dtype: DTypeLike = float) -> np.ndarray:
    return np.array(list(map(read, column.values.tolist())), dtype)[column.codes]


def not_yet(column: pl.Series | Coded) -> Mask:
    """The rows that hold a blank or a placeholder."""
    if not isinstance(column, Coded):
        if column.dtype.is_numeric() or (column.dtype == pl.String and _plain_numbers(column) is not None):
            return np.isnan(numbers(column, None))
        column = distinct(column)
    return by_value(column, lambda value: word(value) in NOT_YET, bool)


def flags(series: pl.Series, *also_true: str) -> Mask:
    """A blank is false."""
    column = distinct(series)
    words = list(map(word, column.values))
    if any(unknown := [each not in YES + NO + NOT_YET + also_true for each in words]):
        row = column.first_row(np.array(unknown))
        raise RowError(row, f"{series.name} is {series[row]!r}; expected true or false")
    return np.array([each in YES + also_true for each in words], bool)[column.codes]


def _number_pattern(point: str, group: str) -> str:
    whole = f"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:[{group}{_SPACERS}][0-9]{{3}})+)"
    return f"^[+-]?(?:{whole}(?:[{point}][0-9]*)?|[{point}][0-9]+)(?:e[+-]?[0-9]+)?$"


_PATTERNS = {".": _number_pattern(".", ","), ",": _number_pattern(",", ".")}


def is_number(value: object) -> bool:
    return any(re.match(pattern, str(value).strip().lower()) for pattern in _PATTERNS.values())


def _plain_numbers(text: pl.Series) -> Floats | None:
    found = text.cast(pl.Float64, strict=False).to_numpy()
    return found if np.isfinite(found).all() else None


def numbers(series: pl.Series, decimal: str | None, *, commas_likely: bool = False) -> Floats:
    """Doubles, NaN for a blank or a placeholder."""
    if series.dtype.is_numeric() or series.dtype == pl.Boolean:
        return series.cast(pl.Float64).to_numpy()
    if series.dtype != pl.String:  # a number among text was written by a program, with a point
        series, commas_likely = as_text(series), False
    series = series.fill_null("")
    if decimal != "," and not commas_likely and (plain := _plain_numbers(series)) is not None:
        return plain
    text = series.str.strip_chars().str.to_lowercase()
    blank = text.is_in(NOT_YET)
    text = text.zip_with(~blank, text.str.replace("^.*$", "0"))
    for spelled, plain_form in (("\N{MINUS SIGN}", "-"), ("^true$", "1"), ("^false$", "0")):
        text = text.str.replace(spelled, plain_form)
    mark = _decimal_mark(series, text, decimal, commas_likely)
    digits = text.str.replace_all(f"[^-+0-9e{mark}]", "").str.replace(",", ".", literal=True)
    return np.where(blank.to_numpy(), np.nan, digits.cast(pl.Float64).to_numpy())


def _decimal_mark(typed: pl.Series, text: pl.Series, decimal: str | None, commas_likely: bool) -> str:
    """The whole column must settle what its commas and points mean."""
    doubtful = text.str.contains("[.,]" if commas_likely else ",").to_numpy()
    fits = {
        mark: text.str.contains(_PATTERNS[mark]).to_numpy() for mark in decimal or (".," if doubtful.any() else ".")
    }
    if len(fits) > 1 and all(fit.all() for fit in fits.values()):
        row = int(doubtful.argmax())
        raise RowError(
            row, f"{typed.name} is {typed[row]!r}, which may be thousands or a decimal; pass {option('decimal')}"
        )
    mark = max(fits, key=lambda mark: fits[mark].sum())
    if not fits[mark].all():
        row = int(fits[mark].argmin())
        raise RowError(
            row,
            f"{typed.name} is {typed[row]!r}, which is not a number"
            + " like the rest of its column" * bool(fits[mark].any()),
        )
    return mark
