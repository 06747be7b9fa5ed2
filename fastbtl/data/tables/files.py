"""Open files of any supported format, and restate faults with the file and the line."""

import gzip
import os
import sys
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import narwhals as nw
import numpy as np
import polars as pl

from fastbtl.data.tables.delimited import HEADER_SEARCH, Sheet, find_header, read_delimited
from fastbtl.data.tables.frames import Games, Table, renumbered
from fastbtl.data.tables.layouts import Layout, resolve
from fastbtl.errors import DataError, RowError, missing_extra, warn
from fastbtl.text import printable
from fastbtl.wording import option


def read_games(path_or_paths: Any, request: Layout) -> list[Games]:
    return [read_file(path, request) for path in as_paths(path_or_paths)]


def as_paths(path_or_paths: Any) -> list[str]:
    given = [path_or_paths] if isinstance(path_or_paths, str | os.PathLike) else list(path_or_paths)
    paths = [os.path.expanduser(path) for path in given]
    if not paths:
        raise DataError("there are no files to read")
    if len(set(map(os.path.realpath, paths))) < len(paths):
        warn("a file is given more than once, so its games count more than once")
    return paths


def read_file(path: str, request: Layout) -> Games:
    with faults_in("standard input" if path == "-" else path):
        content = sys.stdin.buffer.read() if path == "-" else Path(path).read_bytes()
        name = path.lower().removesuffix(".gz")
        content = gzip.decompress(content) if content.startswith(b"\x1f\x8b") else content
        sheet = _reader_for(name, content)(content, request)
        del content
        return games_in_sheet(sheet)


@contextmanager
def faults_in(source: str) -> Iterator[None]:
    """Turn whatever reading can raise into a DataError that names its source."""
    try:
        yield
    except DataError as error:
        raise DataError(f"{printable(source)}: {error}") from None
    except (OSError, EOFError, zlib.error, pl.exceptions.PolarsError) as error:
        cause = getattr(error, "strerror", None) or str(error).partition("\n")[0]
        raise DataError(f"{printable(source)}: cannot be read: {printable(cause)}") from None


def _reader_for(name: str, content: bytes) -> Callable[[bytes, Layout], Sheet]:
    """By the name's ending, or by the first bytes where that says nothing, as on standard input."""
    if content.startswith(b"PAR1") or name.endswith((".parquet", ".pq")):
        return _read_parquet
    if content.startswith(b"PK\x03\x04") or name.endswith((".xlsx", ".xls")):
        return _read_xlsx
    opening = content[:100].lstrip(b"\xef\xbb\xbf \r\n")
    unnamed_json = opening.startswith((b"[", b"{")) and not name.endswith((".csv", ".tsv"))
    return _read_json if name.endswith((".json", ".jsonl", ".ndjson")) or unnamed_json else _read_csv


def games_in_sheet(sheet: Sheet) -> Games:
    """Blank rows are dropped, and so are repeated headers, which joining files leaves."""
    frame, layout = sheet.frame, sheet.layout
    ignored = np.zeros(len(frame), bool) if sheet.blank is None else sheet.blank.to_numpy()
    sides = [frame.get_column(str(name)) for name in (layout.a, layout.b)]
    if all(side.dtype == pl.String for side in sides):
        repeated = sides[0].str.contains(sides[0].name, literal=True).fill_null(False)
        if repeated.any():
            first, second = (side.str.strip_chars().eq_missing(side.name) for side in sides)
            ignored = ignored | (first & second).to_numpy()
    try:
        with renumbered(np.flatnonzero(~ignored)):
            frame = frame.filter(~ignored) if ignored.any() else frame
            return Table(nw.from_native(frame), layout, strip=True, commas_likely=sheet.commas_likely).games()
    except RowError as error:
        raise DataError(f"{sheet.place(error.row)}: {error.cause}") from None


def as_utf8(content: bytes, encoding: str | None, lines_left_out: int = 0) -> bytes:
    """Checked UTF-8 with Unix line ends and no byte-order marks. Clean text is not copied."""
    remedy = f"pass {option('encoding')}, such as cp1252 or utf-16"
    try:
        text = content.decode(encoding or "utf-8")
    except LookupError:
        raise DataError(f"unknown encoding {encoding!r}; {remedy}") from None
    except UnicodeError as error:
        line = content.count(b"\n", 0, getattr(error, "start", 0)) + 1 + lines_left_out
        raise DataError(f"line {line}: the text is not {encoding or 'UTF-8'}; {remedy}") from None
    if "\0" in text:
        raise DataError(f"this is not {encoding or 'UTF-8'} text, as it holds zero bytes; {remedy}")
    if encoding is None and "\r" not in text and "\N{BYTE ORDER MARK}" not in text:
        return content
    return text.replace("\N{BYTE ORDER MARK}", "").replace("\r\n", "\n").replace("\r", "\n").encode()


def _read_csv(content: bytes, request: Layout) -> Sheet:
    return read_delimited(as_utf8(content, request.encoding), request)


def _select(frame: pl.DataFrame, request: Layout, place: Callable[[int], str]) -> Sheet:
    layout = resolve(frame.columns, request)
    return Sheet(pl.DataFrame([frame.get_column(name) for name in layout.names]), layout, None, place)


def _read_parquet(content: bytes, request: Layout) -> Sheet:
    used = resolve(list(pl.read_parquet_schema(content)), request).names
    return _select(pl.read_parquet(content, columns=used), request, lambda row: f"record {row + 1}")


def _read_json(content: bytes, request: Layout) -> Sheet:
    data = as_utf8(content, request.encoding)
    if not data.strip():
        raise DataError("there is no data")
    is_list = data.lstrip().startswith(b"[")
    try:
        frame = (pl.read_json if is_list else pl.read_ndjson)(data, infer_schema_length=None)
    except pl.exceptions.PolarsError as error:
        cause = str(error).partition("\n")[0]
        raise DataError(f"this is not a valid JSON list of objects, nor one object a line: {cause}") from None

    def place(row: int) -> str:
        if is_list:
            return f"record {row + 1}"
        return f"line {[number for number, line in enumerate(data.splitlines(), 1) if line.strip()][row]}"

    return _select(frame, request, place)


def _read_xlsx(content: bytes, request: Layout) -> Sheet:
    try:
        import fastexcel
    except ImportError:
        raise missing_extra("reading xlsx", "xlsx") from None
    try:
        book = fastexcel.read_excel(content)
        tops = {
            name: book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string").to_polars().head(HEADER_SEARCH)
            for name in book.sheet_names
        }
        rows = [(name, index, row) for name, top in tops.items() for index, row in enumerate(top.iter_rows())]
        headers = [[(cell or "").strip() for cell in row] for _, _, row in rows]
        position, layout = find_header(headers, request)
        title, index, _ = rows[position]
        if len(tops) > 1:
            warn(f"the workbook has {len(tops)} sheets, and only {title!r} is read")
        columns = [headers[position].index(name) for name in layout.names]
        body = book.load_sheet(title, header_row=None, skip_rows=index + 1, schema_sample_rows=None).to_polars()
    except fastexcel.FastExcelError as error:
        raise DataError(f"cannot be read as an xlsx workbook: {str(error).partition(chr(10))[0]}") from None
    frame = pl.DataFrame(
        [body.to_series(column).alias(name) for name, column in zip(layout.names, columns, strict=True)]
    )
    blank = body.select(pl.all_horizontal(pl.all().is_null())).to_series()
    return Sheet(frame, layout, blank, lambda row: f"sheet {title!r}, row {index + row + 2}")
