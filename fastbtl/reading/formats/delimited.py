"""CSV and its relatives. Every cell is loaded as text."""

import csv
import io
from collections.abc import Iterator
from contextlib import suppress
from functools import partial

import polars as pl

from fastbtl.errors import DataError
from fastbtl.reading.formats.source import Source
from fastbtl.reading.formats.table import HEADER_SEARCH, Loaded, Table, is_filler, numbered
from fastbtl.reading.request import Request

_SEPARATORS = "\t;|,"  # a comma comes last, as it is the likeliest to be part of a value
_HEAD_BYTES = 2**22


def tables(source: Source, request: Request) -> Iterator[Table]:
    """Give a table for each early line as the header, under each separator."""
    text = source.utf8(request.encoding)
    head = text[:_HEAD_BYTES].splitlines(keepends=True)[: 2 * HEADER_SEARCH]
    lines = [line.decode(errors="ignore") for line in head]
    separators = sorted(request.separator or _SEPARATORS, key=lambda mark: -sum(mark in line for line in lines))
    if not request.header:  # no names will tell which is right, so the commonest is taken
        separators = separators[:1]
    for first in range(min(len(lines), HEADER_SEARCH)):
        for separator in separators:
            reader = csv.reader(lines[first:], delimiter=separator, skipinitialspace=True)
            with suppress(csv.Error):  # a field this long is no header
                names = [name.strip() for name in next(reader)]
                header_end = first + reader.line_num
                if not request.header and len(names) > 1:
                    names = numbered(max(map(len, [names, *reader])))
                    header_end = first
                header_bytes = sum(map(len, head[:header_end]))
                body = memoryview(text)[header_bytes:]
                header_cells = names if request.header else [""] * len(names)
                load = partial(_load, body, separator, header_cells, header_end)
                yield Table(names, load, request.header, header_end=header_end, has_decimal_commas=separator == ";")


def _load(body: memoryview, separator: str, names: list[str], header_end: int, positions: list[int]) -> Loaded:
    """Load some columns. Polars takes only strict CSV, so a file that was typed more loosely is first rewritten."""
    # A header of our own goes first, since Polars takes some first rows for compressed data.
    header = separator.join(numbered(len(names))).encode() + b"\n"
    text = b"".join([header, body])
    try:
        frame = _parsed(text, separator, names, positions)
    except pl.exceptions.PolarsError:
        frame = None
    if frame is None or frame["is_loose"].any():
        text = header + _rewritten(str(body, "utf-8"), separator, len(names), header_end)
        frame = _parsed(text, separator, names, positions)

    def place(row: int) -> str:
        earlier = pl.read_csv(text, separator=separator, infer_schema=False, n_rows=row + 1).head(row)
        breaks_in_cells = sum(column.str.count_matches("\n", literal=True).sum() for column in earlier)
        return f"line {header_end + row + 1 + breaks_in_cells}"

    return Loaded(frame.get_columns()[: len(positions)], place, frame["is_filler"].to_numpy())


def _parsed(text: bytes, separator: str, names: list[str], positions: list[int]) -> pl.DataFrame:
    """Parse the wanted columns, followed by the flags `is_loose` and `is_filler`."""
    rows = pl.scan_csv(text, separator=separator, infer_schema=False)
    has_space_before_quote = pl.any_horizontal(pl.nth(positions).str.contains('^ +"')) if b'"' in text else False
    rows = rows.with_columns(pl.all().str.strip_chars(), is_loose=has_space_before_quote)
    # `is_filler` looks at every column, without which Polars would pass over a row with too many fields.
    return rows.select(pl.nth(positions), "is_loose", is_filler=is_filler(names)).collect(engine="streaming")


def _rewritten(body: str, separator: str, width: int, header_end: int) -> bytes:
    """Drop spaces before quotes and separators after the last field, and refuse rows whose fields may have slipped."""
    strict = io.StringIO()
    writer = csv.writer(strict, delimiter=separator, lineterminator="\n")
    too_wide = f"there are more fields than the header's {width}; put quotes around a value that holds the separator"
    first_padded = None  # the first line with an extra field that is empty
    last_may_be_empty = False
    for line, fields in _records(body, separator, header_end + 1):
        is_filled = [bool(field.strip()) for field in fields]
        if any(is_filled[width:]):
            raise DataError(f"line {line}: {too_wide}")
        if any(is_filled) and len(fields) > width:
            first_padded = first_padded or line
        last_may_be_empty |= any(is_filled) and len(fields) == width and not is_filled[-1]
        writer.writerow(fields[:width])
    if first_padded and last_may_be_empty:  # the extra field could be an empty last one, pushed along
        raise DataError(f"line {first_padded}: {too_wide}")
    return strict.getvalue().encode()


def _records(body: str, separator: str, first_line: int) -> Iterator[tuple[int, list[str]]]:
    """Give the line on which each record starts, and its fields."""
    lines = io.StringIO(body + "\n").readlines()
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    start = 0  # of the record in hand, among the lines
    try:
        for fields in reader:
            if any("\n" in field for field in fields):  # a quote that is left open swallows the lines after it
                next(csv.reader(lines[start : reader.line_num], reader.dialect, strict=True))
            yield first_line + start, fields
            start = reader.line_num
    except csv.Error as error:
        raise DataError(f"line {first_line + start}: a quote is never closed ({error})") from None
