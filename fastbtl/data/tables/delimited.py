"""CSV and its relatives: find the header and the separator, and load the columns in use as text."""

import csv
import io
from collections.abc import Callable, Iterable, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np
import polars as pl

from fastbtl.data.tables.layouts import Layout, resolve
from fastbtl.errors import DataError

HEADER_SEARCH = 50  # rows
_SEPARATORS = ",\t;|"
_QUOTE, _NEWLINE = b'"\n'


class Sheet(NamedTuple):
    """The columns in use and `blank`, which flags rows that are empty throughout. `place` names where a row is."""

    frame: pl.DataFrame
    layout: Layout
    blank: pl.Series | None
    place: Callable[[int], str]
    commas_likely: bool = False


def find_header(candidates: Iterable[Sequence[str]], request: Layout) -> tuple[int, Layout]:
    """The first candidate that fits the request. Failing that, the error is about the widest."""
    widest, failure = 0, DataError("there is no data")
    for position, names in enumerate(candidates):
        try:
            return position, resolve(names, request)
        except DataError as error:
            if (width := sum(map(bool, names))) > widest:
                widest, failure = width, error
    raise failure


class Header(NamedTuple):
    names: list[str]
    separator: str
    last_line: int


def _possible_headers(text: bytes) -> list[Header]:
    lines = [line.decode() for line in islice(io.BytesIO(text), 2 * HEADER_SEARCH)]
    headers = []
    for first in range(min(len(lines), HEADER_SEARCH)):
        for separator in _SEPARATORS:
            reader = csv.reader(lines[first:], delimiter=separator, skipinitialspace=True)
            try:
                headers.append(Header([name.strip() for name in next(reader)], separator, first + reader.line_num))
            except csv.Error:  # a field this long is no header
                continue
    return headers


def locate_header(text: bytes, request: Layout) -> tuple[Header, Layout]:
    headers = _possible_headers(text)
    position, layout = find_header((header.names for header in headers), request)
    return headers[position], layout


def read_delimited(text: bytes, request: Layout, lines_left_out: int = 0) -> Sheet:
    """`text` comes from `as_utf8`. Where it is the header and a later part of a file, messages allow for the gap."""
    if text[-1:] != b"\n" or text[-2:] == b"\n\n":
        text = text.rstrip(b"\n") + b"\n"
    header, layout = locate_header(text, request)
    data, lines = text.split(b"\n", header.last_line)[-1], None
    names, separator, last_line = header = header._replace(last_line=header.last_line + lines_left_out)
    if not _is_regular(data, header):
        data, lines = _regularise(data.decode(), header)

    def place(row: int) -> str:
        return f"line {last_line + (_record_lines(data) if lines is None else lines)[row]}"

    schema = {f"{column}": pl.String for column in range(len(names))}
    rows = (
        pl.scan_csv(data, has_header=False, separator=separator, schema=schema) if data else pl.LazyFrame(None, schema)
    )
    used = [pl.nth(names.index(name)) for name in layout.names]
    *columns, blank = rows.select(*used, pl.all_horizontal(pl.all().is_null()).alias("blank")).collect(
        engine="streaming"
    )
    frame = pl.DataFrame(dict(zip(layout.names, columns, strict=True)))
    return Sheet(frame, layout, blank, place, commas_likely=separator == ";")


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
