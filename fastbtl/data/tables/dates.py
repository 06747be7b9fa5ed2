"""Read a column of dates as whole days since 1970."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import date, datetime

import numpy as np
import polars as pl

from fastbtl.compute.arrays import Floats
from fastbtl.data.labels import Coded, objects
from fastbtl.data.tables import cells
from fastbtl.errors import RowError
from fastbtl.wording import advice, option

_EPOCH = date(1970, 1, 1).toordinal()
_EXCEL_EPOCH = date(1899, 12, 30).toordinal() - _EPOCH
_FIRST_DAY, _LAST_DAY = date.min.toordinal() - _EPOCH, date.max.toordinal() - _EPOCH
_TIME_OF_DAY = r"[T, ]+[0-9]{1,2}:[0-9]{2}.*$"
_WEEKDAY = r"(?i)^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*[., ]+"
_CLEAR = ("%Y-%m-%d", "%Y%m%d", "%d-%b-%Y", "%d-%B-%Y", "%b-%d-%Y", "%B-%d-%Y", "%d-%b-%y")
_DAY_FIRST, _MONTH_FIRST = ("%d-%m-%Y", "%d-%m-%y", *_CLEAR), ("%m-%d-%Y", "%m-%d-%y", *_CLEAR)


def days(series: pl.Series, date_format: str | None) -> Floats:
    """Without a format, the whole column must settle whether the day or the month comes first.

    A time keeps the day of its own time zone.
    """
    if series.dtype in (pl.Date, pl.Datetime):
        return _complete(series, series.dt.date().to_physical().to_numpy().astype(float))
    if date_format in ("%s", "excel"):
        count = cells.numbers(series, None if date_format == "excel" else ".")
        return _complete(series, np.floor(count / 86400 if date_format == "%s" else count + _EXCEL_EPOCH))
    text = cells.as_text(series)
    if date_format is not None:
        return _complete(series, _parse(cells.distinct(text, strip=True), [date_format]))
    values, codes = cells.distinct(
        text.str.replace(_TIME_OF_DAY, "") if text.str.contains(":", literal=True).any() else text
    )
    cleaned = [
        re.sub("[-/., ]+", "-", re.sub(r"(?<=[0-9])(st|nd|rd|th)\b", "", re.sub(_WEEKDAY, "", value.strip())))
        for value in values
    ]
    column = Coded(objects(cleaned), codes)
    day_first, month_first = _parse(column, _DAY_FIRST), _parse(column, _MONTH_FIRST)
    if not np.isnan(day_first + month_first).any() and (day_first != month_first).any():
        row = int(np.argmax(day_first != month_first))
        remedy = advice("write it as 2024-03-01", date_format="pass {}, such as %d/%m/%Y or %m/%d/%Y")
        raise RowError(row, f"in {series[row]!r} the day or the month may come first{remedy}")
    return _complete(series, min(day_first, month_first, key=lambda found: np.isnan(found).sum()))


def _parse(column: Coded, formats: Sequence[str]) -> Floats:
    return cells.by_value(column, lambda text: _day(str(text), formats))


def _day(text: str, formats: Sequence[str]) -> float:
    if formats[-1] == _CLEAR[-1] and re.fullmatch("[0-9]{4}-[0-9]{2}-[0-9]{2}|[0-9]{8}", text):
        with suppress(ValueError):  # twenty times as fast
            return date.fromisoformat(text).toordinal() - _EPOCH
    for each in formats:
        try:
            day = datetime.strptime(text, each).date()
        except (ValueError, re.error):
            continue
        if each == "%Y%m%d" and len(text) != 8:  # strptime would take a shorter number too
            continue
        if "%y" in each and day.year > date.today().year + 1:  # results come from the past
            day = day.replace(year=day.year - 100)
        return day.toordinal() - _EPOCH
    return np.nan


def _complete(series: pl.Series, found: Floats) -> Floats:
    if (valid := (found >= _FIRST_DAY) & (found <= _LAST_DAY)).all():
        return found
    row = int(valid.argmin())
    if not (text := cells.word(series[row])):
        where = "" if series.name == "date" else f" in {series.name}"
        raise RowError(row, f"the date{where} is missing")
    guess = (
        "excel"
        if re.fullmatch(r"[0-9]{5}([.,][0-9]*)?", text)
        else "%s"
        if re.fullmatch(r"[0-9]{9,10}(\.[0-9]*)?", text)
        else None
    )
    counted = {"excel": " if it is a spreadsheet's serial number", "%s": " if it is Unix time", None: ""}[guess]
    remedy = advice("write it as 2024-03-01", date_format=f"pass {option('date_format', guess)}{counted}")
    raise RowError(row, f"cannot read the date {series[row]!r}{remedy}")
