"""Read a column of dates as whole days since 1970."""

from datetime import date, datetime

import numpy as np
import polars as pl

from fastbtl.compute.arrays import Floats, Mask
from fastbtl.data.series import as_text, distinct
from fastbtl.errors import RowError
from fastbtl.support.wording import advice, option

_EPOCH = date(1970, 1, 1).toordinal()
_EXCEL_EPOCH = date(1899, 12, 30).toordinal() - _EPOCH
_FIRST_DAY = date.min.toordinal() - _EPOCH
_LAST_DAY = date.max.toordinal() - _EPOCH
_SECONDS_A_DAY = 86_400
_TOO_MANY_SECONDS = 1e11  # past the year 5000, so Unix time is then in milliseconds; as those, it is March 1973
_LIKELY_SECONDS = 1e10  # up to the year 2286; as milliseconds, within four months of the start of 1970

# Each pattern is replaced in turn, which leaves a date's three parts between hyphens.
_TIDYING = {
    r"\s+": " ",
    r"[T, ]+\d{1,2}:\d\d.*": "",  # the time of day
    r"(?i)^(mon|tue|wed|thu|fri|sat|sun)[a-z]*[., ]+": "",
    r"(\d)(st|nd|rd|th)\b": "$1",
    r"\b(\d{4})\.\?\?\.": "$1.01.",  # a partial date of PGN is the first day that it allows
    r"\.\?\?$": ".01",
    r"^(\d{4})(\d\d)(\d\d)$": "$1-$2-$3",
    "[-/., ]+": "-",
}
_UNAMBIGUOUS = ("%Y-%m-%d", "%d-%B-%Y", "%B-%d-%Y", "%d-%B-%y")


def days(series: pl.Series, date_format: str | None = None) -> Floats:
    """Give each row's day, which for a time is that of its own time zone."""
    if series.dtype in (pl.Date, pl.Datetime):
        day = _local(series).dt.date().to_physical().to_numpy().astype(float)
    elif date_format == "%s":
        day = _days_of_unix_times(series)
    elif date_format == "excel":
        day = np.floor(_as_numbers(series) + _EXCEL_EPOCH)
    elif date_format is not None:
        day = _parsed(as_text(series).str.strip_chars(), date_format.replace(".%f", "%.f"))  # as Polars spells it
    else:
        day = _days_in_any_format(series)
    is_valid = (day >= _FIRST_DAY) & (day <= _LAST_DAY)
    if not is_valid.all():
        raise _unreadable(series, int(is_valid.argmin()), date_format)
    return day


def _as_numbers(series: pl.Series) -> Floats:
    text = as_text(series).str.strip_chars().str.replace(",", ".")
    return text.cast(float, strict=False).to_numpy()


def _days_of_unix_times(series: pl.Series) -> Floats:
    """Read seconds or milliseconds, whichever most of the column is in, and refuse a value in the other unit."""
    times = _as_numbers(series)
    in_milliseconds = 2 * np.count_nonzero(np.abs(times) > _TOO_MANY_SECONDS) > len(times)
    is_odd = _seconds_among_milliseconds(times) if in_milliseconds else times > _LIKELY_SECONDS
    if is_odd.any():
        row = int(is_odd.argmax())
        unit = "milliseconds" if in_milliseconds else "seconds"
        cause = f"the column is read as Unix time in {unit}, and this seems to be in another unit"
        raise RowError(row, f"cannot read the date {series[row]!r}: {cause}")
    per_day = 1000 * _SECONDS_A_DAY if in_milliseconds else _SECONDS_A_DAY
    return np.floor(times / per_day)


def _seconds_among_milliseconds(times: Floats) -> Mask:
    """Flag the times that are small enough to be seconds, unless they fit into a history that passes through 1970."""
    is_small = np.abs(times) <= _LIKELY_SECONDS
    others = times[np.isfinite(times) & ~is_small]
    reaches_1970 = (others < _TOO_MANY_SECONDS).any() and (others > -_TOO_MANY_SECONDS).any()
    if not reaches_1970:
        return is_small
    if (others % 1000).any():
        return np.zeros(len(times), bool)
    return is_small & (np.where(is_small, times, 0) % 1000 != 0)  # no other time has a fraction of a second


def _local(times: pl.Series) -> pl.Series:
    """Apply a time zone that is an offset, such as +05:30, since Polars knows zones only by name."""
    zone = getattr(times.dtype, "time_zone", None) or ""
    if not zone.startswith(("+", "-")):
        return times
    offset = datetime.strptime(zone, "%z").utcoffset()
    return times.to_physical().cast(pl.Datetime(times.dtype.time_unit)) + offset  # type: ignore[attr-defined]


def _days_in_any_format(series: pl.Series) -> Floats:
    """Read dates with no format given. The whole column must settle whether the day or the month comes first."""
    values, codes = distinct(as_text(series))
    text = pl.Series(values.tolist(), dtype=pl.String).str.strip_chars()
    for pattern, replacement in _TIDYING.items():
        text = text.str.replace_all(pattern, replacement)
    day_first = _parsed(text, "%d-%m-%Y", "%d-%m-%y", *_UNAMBIGUOUS)[codes]
    month_first = _parsed(text, "%m-%d-%Y", "%m-%d-%y", *_UNAMBIGUOUS)[codes]
    both_fit = not np.isnan(day_first + month_first).any()
    if both_fit and (day_first != month_first).any():
        row = int(np.argmax(day_first != month_first))
        remedy = advice("write it as 2024-03-01", date_format="pass {}, such as %d/%m/%Y or %m/%d/%Y")
        raise RowError(row, f"in {series[row]!r} the day or the month may come first{remedy}")
    best = min(day_first, month_first, key=lambda day: np.isnan(day).sum())
    year_first = _parsed(text, "%y-%m-%d")[codes]
    if len(best) and np.ptp(year_first) < np.ptp(best):  # read in the wrong order, days become decades
        remedy = advice("write it in full", date_format="pass {}")
        raise RowError(0, f"in {series[0]!r} the year may come first{remedy}")
    return best


def _parsed(text: pl.Series, *formats: str) -> Floats:
    """Give the day in the first format that fits, or NaN."""
    readings = []
    for date_format in formats:
        day = pl.lit(text).str.to_date(date_format, strict=False)
        if "%y" in date_format:
            is_future = day.dt.year() > date.today().year + 1
            readings.append(pl.when(is_future).then(day.dt.offset_by("-100y")).otherwise(day))
        else:
            readings.append(pl.when(pl.lit(text).str.contains(r"\d{4}")).then(day))  # %Y would take "24" too
    return pl.select(pl.coalesce(readings)).to_series().to_physical().to_numpy().astype(float)


def _unreadable(series: pl.Series, row: int, date_format: str | None) -> RowError:
    if not as_text(series)[row].strip():
        where = "" if series.name == "date" else f" in {series.name}"
        return RowError(row, f"the date{where} is missing")
    if date_format is not None:
        return RowError(row, f"cannot read the date {series[row]!r} under {option('date_format', date_format)}")
    formats = "pass {} with strptime codes, %s for Unix time, or excel for a spreadsheet's serial numbers"
    remedy = advice("write it as 2024-03-01", date_format=formats)
    return RowError(row, f"cannot read the date {series[row]!r}{remedy}")
