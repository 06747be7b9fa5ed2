"""Tell a file's format, and give the tables that it may hold."""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from fastbtl.errors import DataError
from fastbtl.reading.formats import delimited, parquet, pgn, preflib, records, workbooks
from fastbtl.reading.formats.source import Source
from fastbtl.reading.formats.table import Table
from fastbtl.reading.request import OF_TEXT_FILES, Request
from fastbtl.support.wording import option


class Format(NamedTuple):
    """A format is known by the `endings` of a name or, as on standard input, by the `opening` of the content."""

    name: str
    endings: tuple[str, ...]
    opening: bytes
    tables: Callable[[Source, Request], Iterator[Table]]
    options: tuple[str, ...] = ()


FORMATS = [
    Format("Parquet", (".parquet", ".pq"), b"PAR1", parquet.tables),
    Format("xlsx", (".xlsx", ".xls"), b"PK\x03\x04", workbooks.tables, ("header",)),
    Format("PGN", (".pgn",), rb'\[[A-Za-z]+ "', pgn.tables),
    Format("PrefLib", (".soc", ".soi", ".toc", ".toi"), rb"# ?(FILE NAME|TITLE|DATA TYPE|ALTERNATIVE)", preflib.tables),
    Format("JSON", (".json", ".jsonl", ".ndjson"), rb"[\[{]", records.tables, ("records",)),
    Format("CSV", (".csv", ".tsv"), b"", delimited.tables, ("header", "separator")),
]


def _format_of(source: Source) -> Format:
    """Go by the name's ending, unless it is unknown or the content is in a binary format."""
    opening = source.stream.peek().lstrip(b"\xef\xbb\xbf \r\n")
    by_opening = next(form for form in FORMATS if re.match(form.opening, opening))
    if by_opening.name in ("Parquet", "xlsx"):
        return by_opening
    return next((form for form in FORMATS if source.name.endswith(form.endings)), by_opening)


def tables_in(source: Source, request: Request) -> Iterator[Table]:
    """Give the tables that a file may hold, and refuse options that do not apply to its format."""
    form = _format_of(source)
    # One encoding may be given for several files, of which only some are text.
    if extra := request.given.intersection(OF_TEXT_FILES).difference(form.options, {"encoding"}):
        raise DataError(f"{option(min(extra))} does not apply to {form.name} files")
    if request.matrix and "header" in form.options:  # whether its first row holds labels is for `matrices` to tell
        request = request._replace(header=False)
    return form.tables(source, request)
