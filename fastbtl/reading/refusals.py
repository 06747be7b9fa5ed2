"""Explain a table that fits no layout: list its columns, and offer options only once they are seen to read it."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

import polars as pl

from fastbtl.data.series import as_text
from fastbtl.errors import DataError, collected_warnings
from fastbtl.reading.formats.table import Table
from fastbtl.reading.request import Request
from fastbtl.reading.roles.advice import Keywords, Sample, only_reading
from fastbtl.reading.roles.header import Header, Unrecognised
from fastbtl.reading.rows.columns import nested_part, plain
from fastbtl.reading.rows.pooling import rows_in
from fastbtl.reading.rows.table import read_table
from fastbtl.text import few
from fastbtl.wording import by_interface, option, retried

_SAMPLE_ROWS = 200
_MOST_LISTED = 60
_WITH_VALUES = 12  # columns


@contextmanager
def explained(table: Table, request: Request, *, advise: bool = False) -> Iterator[None]:
    """Add the columns to the message for a header that does not fit and, with `advise`, the options that read it."""
    try:
        yield
    except Unrecognised as error:
        names = Header(table.names).names
        sample = _sample(table, names[:_MOST_LISTED])
        keywords = only_reading(sample) if advise and sample and len(names) <= _MOST_LISTED else None
        is_settled = keywords and _reads_cleanly(table, request, keywords)
        remedies = [f"Try: {retried(**keywords)}"] if keywords and is_settled else _remedies(names, sample)
        raise DataError(". ".join([str(error), _listing(names, sample), *remedies])) from None


def _sample(table: Table, names: list[str]) -> Sample:
    with suppress(DataError, pl.exceptions.PolarsError):
        tops = [series.head(_SAMPLE_ROWS) for series in table.load(list(range(len(names)))).columns]
        return {
            name: as_text(plain(top)).to_list() for name, top in zip(names, tops, strict=True) if not nested_part(top)
        }
    return {}


def _listing(names: list[str], sample: Sample) -> str:
    listed = []
    for position, name in enumerate(names[:_MOST_LISTED]):
        held = few(filter(None, sample.get(name, []))) if position < _WITH_VALUES else ""
        listed.append(f"{name[:60]!r} ({held})" if held else repr(name[:60]))
    return f"Columns found: {', '.join(listed)}{', ...' if len(names) > _MOST_LISTED else ''}"


def _remedies(names: list[str], sample: Sample) -> Iterator[str]:
    if twin := next((name for name in names if name.endswith("#2") and name != "#2"), None):
        yield f"A name that repeats is numbered, so the second {twin.removesuffix('#2')!r} is {twin!r}"
    if len(names) == 1:
        yield f"If something else parts the fields, pass {option('separator')}"
    if len(names) == 1 or any(name and name in sample.get(other, ()) for name in names[:2] for other in names[:2]):
        yield f"If the first row is no header, pass {by_interface('header=False', '--no-header')}"


def _reads_cleanly(table: Table, request: Request, keywords: Keywords) -> bool:
    """Tell whether the whole table then gives games, and leaves no column in doubt."""
    if request.has_result or request.given & {"a", "event", "chosen"}:  # the user has another reading in mind
        return False
    request = request._replace(**keywords)  # type: ignore[arg-type]
    with suppress(DataError), collected_warnings():
        request.require_one_shape()
        found = read_table(table, request)
        rows_in([found])
        return found.notes == table.notes and all(str(name).isprintable() for name in keywords.values())
    return False
