"""Read one column of a frame as labels, numbers or flags, however it was typed."""

import re
from typing import Any

import narwhals as nw
import numpy as np

from fastbtl.compute.arrays import INDEX, Floats
from fastbtl.data.labels import Coded, factor, is_missing, objects
from fastbtl.errors import DataError, RowError
from fastbtl.wording import option

Series = nw.Series[Any]

_NOT_YET = ("", "na", "n/a", "#n/a", "nan", "null", "*", "-", "tbd")
_YES, _NO = ("true", "t", "yes", "y", "1", "1.0"), ("false", "f", "no", "n", "0", "0.0")
_SPACERS = " '\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}"


def is_text(series: Series) -> bool:
    """Not pandas' object columns, whose type Narwhals guesses from the first rows."""
    return series.dtype == nw.String and str(getattr(series.to_native(), "dtype", "")) != "object"


def distinct(series: Series, *, strip: bool = False) -> Coded:
    """The column as its distinct values, so that later work follows them and not the rows."""
    if series.dtype.is_nested():
        raise DataError(f"column {series.name!r} holds lists or objects, not single values")
    if is_text(series):
        filled = series.fill_null("")
        values = filled.unique().to_list()
        codes = filled.replace_strict(values, list(range(len(values))), return_dtype=nw.UInt32)
        column = Coded(objects(values), codes.to_numpy().astype(INDEX, copy=False))
    else:
        column = factor(objects(series.to_list()))
    if strip:
        return column._replace(values=objects([v.strip() if isinstance(v, str) else v for v in column.values]))
    return column


def not_yet(column: Series | Coded) -> Floats:
    """The rows that hold a blank or a placeholder."""
    if not isinstance(column, Coded):
        if column.dtype.is_numeric():
            return np.isnan(numbers(column, None))
        column = distinct(column)
    flagged = [is_missing(value) or str(value).strip().lower() in _NOT_YET for value in column.values]
    return np.array(flagged, bool)[column.codes]


def flags(series: Series) -> Floats:
    column = distinct(series)
    words = [str(value).strip().lower() for value in column.values]
    if any(unknown := [word not in _YES + _NO for word in words]):
        row = column.first_row(unknown)
        raise RowError(row, f"{series.name} is {series[row]!r}; expected true or false")
    return np.array([word in _YES for word in words], bool)[column.codes]


def _number_pattern(point: str, group: str) -> str:
    whole = f"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:[{group}{_SPACERS}][0-9]{{3}})+)"
    return f"^[+-]?(?:{whole}(?:[{point}][0-9]*)?|[{point}][0-9]+)(?:e[+-]?[0-9]+)?$"


_PATTERNS = {".": _number_pattern(".", ","), ",": _number_pattern(",", ".")}


def is_number(value: object) -> bool:
    return any(re.match(pattern, str(value).strip().lower()) for pattern in _PATTERNS.values())


def numbers(series: Series, decimal: str | None, *, commas_likely: bool = False) -> Floats:
    """Doubles, NaN for a blank or a placeholder."""
    if series.dtype.is_numeric() or series.dtype == nw.Boolean:
        return np.asarray(series.cast(nw.Float64).to_numpy(), np.float64)
    if not is_text(series):
        cells = [None if is_missing(value) else str(value) for value in series.to_list()]
        series = nw.new_series(str(series.name), cells, nw.String, backend="polars")
    series = series.fill_null("")
    if decimal != "," and not commas_likely and series.str.contains(r"^-?[0-9]+(?:\.[0-9]+)?$").all():
        return np.asarray(series.cast(nw.Float64).to_numpy(), np.float64)
    text = series.str.strip_chars().str.to_lowercase()
    blank = text.is_in(_NOT_YET)
    text = text.zip_with(~blank, text.str.replace("^.*$", "0"))
    for spelled, plain in (("\N{MINUS SIGN}", "-"), ("^true$", "1"), ("^false$", "0")):
        text = text.str.replace(spelled, plain)
    mark = _decimal_mark(series, text, decimal, commas_likely)
    digits = text.str.replace_all(f"[^-+0-9e{mark}]", "").str.replace(",", ".", literal=True)
    return np.where(blank.to_numpy(), np.nan, digits.cast(nw.Float64).to_numpy())


def _decimal_mark(typed: Series, text: Series, decimal: str | None, commas_likely: bool) -> str:
    """The whole column must settle what its commas and points mean."""
    doubtful = text.str.contains("[.,]" if commas_likely else ",").to_numpy()
    fits = {mark: _matches(text, mark) for mark in decimal or (".," if doubtful.any() else ".")}
    if len(fits) > 1 and all(fit.all() for fit in fits.values()):
        row = int(doubtful.argmax())
        raise RowError(
            row, f"{typed.name} is {typed[row]!r}, which may be thousands or a decimal; pass {option('decimal')}"
        )
    mark = max(fits, key=lambda mark: fits[mark].sum())
    if not fits[mark].all():
        row = int(fits[mark].argmin())
        raise RowError(row, f"{typed.name} is {typed[row]!r}, which is not a number like the rest of its column")
    return mark


def _matches(text: Series, decimal: str) -> Floats:
    return np.asarray(text.str.contains(_PATTERNS[decimal]).to_numpy(), bool)
