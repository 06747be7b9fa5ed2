"""Take a file or a frame through the three steps, and restate each fault with its file and its line."""

import lzma
import os
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import polars as pl

from fastbtl.data.rows import Rows
from fastbtl.errors import DataError, warn
from fastbtl.reading.formats.files import tables_in
from fastbtl.reading.formats.frames import frame_table
from fastbtl.reading.formats.source import Source, opened
from fastbtl.reading.formats.table import Table
from fastbtl.reading.refusals import explained
from fastbtl.reading.request import Request, requested
from fastbtl.reading.roles.matching import chosen_table
from fastbtl.reading.rows.checked import CheckedTable
from fastbtl.reading.rows.joining import rows_in
from fastbtl.reading.rows.table import read_table
from fastbtl.support.text import Paths, is_paths, printable

_UNREADABLE = (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile)


def as_paths(path_or_paths: Paths) -> list[str]:
    """List one path or several, with ~ expanded."""
    given = [path_or_paths] if isinstance(path_or_paths, str | os.PathLike) else list(path_or_paths)
    paths = [os.path.expanduser(path) for path in given]
    if not paths:
        raise DataError("there are no files to read")
    if len(set(map(os.path.realpath, paths))) < len(paths):
        warn("a file is given more than once, so its games count more than once")
    return paths


@contextmanager
def faults_in(source: str) -> Iterator[None]:
    """Turn whatever reading can raise into a DataError that names its source."""
    source = "standard input" if source == "-" else printable(source)
    try:
        yield
    except DataError as error:
        raise DataError(f"{source}: {error}") from None
    except (*_UNREADABLE, pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        cause = getattr(error, "strerror", None) or str(error).partition("\n")[0]
        raise DataError(f"{source}: cannot be read: {printable(cause)}") from None


def open_table(path: str, request: Request) -> Table:
    with opened(path) as source:
        return table_in(source, request)


def table_in(source: Source, request: Request) -> Table:
    """Choose the table in a file whose header fits the request."""
    return chosen_table(tables_in(source, request), request)


def read_files(path_or_paths: Paths, request: Request, *, advise: bool = True) -> list[CheckedTable]:
    """Read and check the table in each file. With `advise`, an error may offer the options that would read it."""
    paths = as_paths(path_or_paths)
    advise = advise and len(paths) == 1  # options apply to every file, so those that suit one are no advice for several
    tables = []
    for path in paths:
        with faults_in(path):
            tables.append(read_or_explain(open_table(path, request), request, advise=advise))
    return tables


def read_or_explain(table: Table, request: Request, *, advise: bool = False) -> CheckedTable:
    """Read a table. If its header fits no layout, the error lists its columns."""
    with explained(table, request, advise=advise):
        return read_table(table, request)


def read_source(source: object, keywords: Mapping[str, object], *, keep_rows: bool = False) -> Rows:
    """Read paths or a frame, under the keywords of `fastbtl.read`."""
    request = requested(keywords)
    if is_paths(source):
        tables = read_files(source, request)
    else:
        tables = [read_or_explain(frame_table(source, request), request, advise=True)]
    return rows_in(tables, request, keep_rows=keep_rows)
