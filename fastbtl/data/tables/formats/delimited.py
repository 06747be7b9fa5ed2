"""CSV and its relatives: find the header and the separator, and load the columns in use as text."""

import csv
import io
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from itertools import islice
from typing import NamedTuple

import numpy as np
import polars as pl

from fastbtl.data.tables.formats.sheet import HEADER_SEARCH, Loaded, Sheet, find_header, numbered
from fastbtl.data.tables.formats.text import as_utf8, decoded
from fastbtl.data.tables.games import Games
from fastbtl.data.tables.matrices import read_grid
from fastbtl.data.tables.request import Layout
from fastbtl.errors import DataError
from fastbtl.wording import option

_SEPARATORS = ",\t;|"
_QUOTE, _NEWLINE = b'"\n'


class Header(NamedTuple):
    names: list[str]
    separator: str
    last_line: int


def _possible_headers(text: bytes, request: Layout) -> list[Header]:
    """Each early line, split in the way that gives the most fields and then in the others."""
    lines = [line.decode() for line in islice(io.BytesIO(text), 2 * HEADER_SEARCH)]
    headers = []
    for first in range(min(len(lines), HEADER_SEARCH)):
        ways = []
        for separator in request.separator or _SEPARATORS:
            reader = csv.reader(lines[first:], delimiter=separator, skipinitialspace=True)
            with suppress(csv.Error):  # a field this long is no header
                ways.append(Header([name.strip() for name in next(reader)], separator, first + reader.line_num))
        ways.sort(key=lambda header: -len(header.names))
        if not request.header:
            ways = [Header(numbered(len(names)), separator, first) for names, separator, _ in ways[:1] if any(names)]
        headers += ways
    return headers


def locate_header(text: bytes, request: Layout) -> Header:
    headers = _possible_headers(text, request)
    return headers[find_header((header.names for header in headers), request)]


def read_csv(content: bytes, request: Layout) -> Sheet:
    return read_delimited(as_utf8(content, request.encoding), request)


def csv_grid(content: bytes, request: Layout) -> Games:
    text = decoded(content, request.encoding)
    try:
        ways = {
            each: list(csv.reader(io.StringIO(text), delimiter=each, skipinitialspace=True))
            for each in request.separator or _SEPARATORS[::-1]
            if each in text
        }
    except csv.Error as error:
        raise DataError(f"{error}; is a quote left open?") from None
    separator = max(ways, key=lambda each: sum(len(row) > 1 for row in ways[each]), default=None)
    if separator is None:
        raise DataError(f"no line holds a separator; pass {option('separator')}")
    return read_grid(
        [[cell.strip() for cell in row] for row in ways[separator]], request, commas_likely=separator == ";"
    )


def read_delimited(text: bytes, request: Layout, lines_left_out: int = 0) -> Sheet:
    """`text` comes from `as_utf8`. Where it is the header and a later part of a file, messages allow for the gap."""
    if text[-1:] != b"\n" or text[-2:] == b"\n\n":
        text = text.rstrip(b"\n") + b"\n"
    header = locate_header(text, request)
    body = sum(map(len, islice(io.BytesIO(text), header.last_line)))
    header = header._replace(last_line=header.last_line + lines_left_out)
    # Our own header goes first, since Polars takes some first rows for compressed data.
    top = header.separator.join(numbered(len(header.names))).encode() + b"\n"
    return Sheet(
        header.names,
        partial(_load, b"".join([top, memoryview(text)[body:]]), header),
        commas_likely=header.separator == ";",
    )


def _load(data: bytes, header: Header, positions: list[int]) -> Loaded:
    lines = None
    if not _is_regular(data, header):
        top, _, body = data.partition(b"\n")
        body, lines = _regularise(body.decode(), header)
        data = top + b"\n" + body

    def place(row: int) -> str:
        return f"line {header.last_line + (_record_lines(data)[row + 1] - 1 if lines is None else lines[row])}"

    rows = pl.scan_csv(data, separator=header.separator, infer_schema=False)
    columns = (
        rows.select(pl.nth(at).alias(str(turn)) for turn, at in enumerate(positions))
        .collect(engine="streaming")
        .get_columns()
    )
    if not all(column.null_count() for column in columns):
        return Loaded(columns, place)
    return Loaded(columns, place, rows.select(pl.all_horizontal(pl.all().is_null())).collect().to_series().to_numpy())


def _is_regular(data: bytes, header: Header) -> bool:
    """Whether each record has the header's width and plain quoting. Polars misreads some other files silently."""
    codes, separator, width = np.frombuffer(data, np.uint8), ord(header.separator), len(header.names)
    marks = np.frombuffer(data.translate(None, bytes(set(range(256)) - {separator, _QUOTE, _NEWLINE})), np.uint8)
    if b'"' in data:
        quotes = np.flatnonzero(codes == _QUOTE)
        beside = np.r_[codes[quotes[::2] - 1], codes[quotes[1::2] + 1]]  # before an opening one, after a closing one
        if len(quotes) % 2 or not np.isin(beside, [separator, _QUOTE, _NEWLINE]).all():
            return False
        marks = marks[~np.logical_xor.accumulate(marks == _QUOTE) & (marks != _QUOTE)]
    record = np.array([separator] * (width - 1) + [_NEWLINE], np.uint8)
    return len(marks) % width == 0 and bool((marks.reshape(-1, width) == record).all())


def _record_lines(data: bytes) -> Sequence[int]:
    """The line on which each record of regular text starts."""
    codes = np.frombuffer(data, np.uint8)
    quotes_before = np.searchsorted(np.flatnonzero(codes == _QUOTE), np.flatnonzero(codes == _NEWLINE))
    return [1, *(2 + np.flatnonzero(quotes_before % 2 == 0)).tolist()]


def _regularise(body: str, header: Header) -> tuple[bytes, list[int]]:
    """Rewrite loose quoting and short rows, and refuse rows whose fields may have slipped. Gives each row's line."""
    width, out = len(header.names), io.StringIO()
    reader = csv.reader(io.StringIO(body + "\n"), delimiter=header.separator, skipinitialspace=True)
    writer = csv.writer(out, delimiter=header.separator, lineterminator="\n")
    lines: list[int] = []
    line, overflowing, last_may_be_empty, fields = 1, None, False, [""]

    def fault(line: int, cause: str) -> DataError:
        return DataError(f"line {header.last_line + line}: {cause}")

    too_wide = f"there are more fields than the header's {width}; put quotes around a value that holds the separator"
    try:
        for fields in reader:
            cells = [field.strip() for field in fields]
            if any(cells[width:]):
                raise fault(line, too_wide)
            if any(cells):
                # An empty extra field is harmless, unless it could be an empty last field pushed along.
                overflowing = overflowing or (line if len(cells) > width else None)
                last_may_be_empty |= len(cells) == width and not cells[-1]
                writer.writerow(cells[:width] + [""] * (width - len(cells)))
                lines.append(line)
            line = reader.line_num + 1
    except csv.Error as error:
        raise fault(line, f"{error}; is a quote left open?") from None
    if fields:  # the empty line added above was swallowed
        raise fault(lines[-1] if lines else 1, "a quote is never closed")
    if overflowing and last_may_be_empty:
        raise fault(overflowing, too_wide)
    return out.getvalue().encode(), lines
