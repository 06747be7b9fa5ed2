"""Read a column of dates as whole days since 1970."""

from collections.abc import Sequence
from datetime import date, datetime

import narwhals as nw
import numpy as np

from fastbtl.compute.arrays import Floats, Ints
from fastbtl.data.labels import Coded, is_missing
from fastbtl.data.tables.cells import Series, distinct, is_text, numbers
from fastbtl.errors import RowError
from fastbtl.wording import option

_EPOCH = date(1970, 1, 1).toordinal()
_TIME_OF_DAY = r"[T, ]+[0-9]{1,2}:[0-9]{2}.*$"
_CLEAR = ("%Y-%m-%d", "%Y%m%d", "%d-%b-%Y", "%d-%B-%Y", "%b-%d-%Y", "%B-%d-%Y", "%d-%b-%y")
_DAY_FIRST, _MONTH_FIRST = ("%d-%m-%Y", "%d-%m-%y", *_CLEAR), ("%m-%d-%Y", "%m-%d-%y", *_CLEAR)


def days(series: Series, date_format: str | None) -> Floats:
    """Without a format, the whole column must settle whether the day or the month comes first."""
    if series.dtype in (nw.Date, nw.Datetime):
        series, date_format = series.cast(nw.Datetime("us")).dt.to_string("%Y-%m-%d"), None
    elif date_format == "%s":
        return _complete(series, np.floor(numbers(series, ".") / 86400))
    if not is_text(series):
        cells = ["" if is_missing(value) else str(value).removesuffix(".0") for value in series.to_list()]
        series = nw.new_series(str(series.name), cells, nw.String, backend="polars")
    if date_format is not None:
        return _complete(series, _parse(distinct(series, strip=True), [date_format]))
    column = distinct(series.str.strip_chars().str.replace(_TIME_OF_DAY, "").str.replace_all("[-/., ]+", "-"))
    day_first, month_first = _parse(column, _DAY_FIRST), _parse(column, _MONTH_FIRST)
    if not np.isnan(day_first + month_first).any() and (day_first != month_first).any():
        row = int(np.argmax(day_first != month_first))
        raise RowError(
            row,
            f"in {series[row]!r} the day or the month may come first; "
            f"pass {option('date_format')}, such as %d/%m/%Y or %m/%d/%Y",
        )
    return _complete(series, min(day_first, month_first, key=lambda found: np.isnan(found).sum()))


def _parse(column: Coded, formats: Sequence[str]) -> Floats:
    return np.array([_day(text, formats) for text in column.values], float)[column.codes]


def _day(text: str, formats: Sequence[str]) -> float:
    for each in formats:
        try:
            day = datetime.strptime(text, each).date()
        except ValueError:
            continue
        if each == "%Y%m%d" and len(text) != 8:  # strptime would take a shorter number too
            continue
        if "%y" in each and day.year > date.today().year + 1:  # results come from the past
            day = day.replace(year=day.year - 100)
        return day.toordinal() - _EPOCH
    return np.nan


def _complete(series: Series, found: Ints) -> Floats:
    if not np.isfinite(found).all():
        row = int(np.isfinite(found).argmin())
        if is_missing(series[row]):
            raise RowError(row, f"the date in {series.name} is missing")
        raise RowError(row, f"cannot read the date {series[row]!r}; correct it or pass {option('date_format')}")
    return found
