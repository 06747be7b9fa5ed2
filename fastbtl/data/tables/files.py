"""Open files of any supported format, and restate faults with the file's name."""

import bz2
import gzip
import io
import lzma
import os
import re
import sys
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import polars as pl

from fastbtl.data.tables.formats.delimited import csv_grid, read_csv
from fastbtl.data.tables.formats.frames import matrix_in, read_parquet
from fastbtl.data.tables.formats.pgn import read_pgn
from fastbtl.data.tables.formats.preflib import read_preflib
from fastbtl.data.tables.formats.records import read_json
from fastbtl.data.tables.formats.sheet import Sheet, read_sheet
from fastbtl.data.tables.formats.workbooks import read_workbook, workbook_grid
from fastbtl.data.tables.games import Finishers, Games
from fastbtl.data.tables.request import Layout
from fastbtl.errors import DataError, warn
from fastbtl.text import Paths, printable
from fastbtl.wording import option

_UNPACKERS: dict[bytes, Callable[[bytes], bytes]] = {
    b"\x1f\x8b": gzip.decompress,
    b"BZh": bz2.decompress,
    b"\xfd7zXZ": lzma.decompress,
}
_ZIP, _ZSTANDARD = b"PK\x03\x04", b"\x28\xb5\x2f\xfd"


class Format(NamedTuple):
    """Known by its `magic` first bytes or its name's `endings`; failing those, by its `opening`, as on standard input.

    `options` are those of `_OF_FORMATS` that apply to it.
    """

    name: str
    endings: tuple[str, ...]
    read: Callable[[bytes, Layout], Sheet | Finishers]
    options: tuple[str, ...] = ()
    grid: Callable[[bytes, Layout], Games] | None = None
    magic: bytes | None = None
    opening: bytes | None = None


_OF_FORMATS = ("header", "separator", "records")
_CSV = Format("CSV", (".csv", ".tsv"), read_csv, ("header", "separator"), csv_grid)
FORMATS = [
    Format("Parquet", (".parquet", ".pq"), read_parquet, magic=b"PAR1"),
    Format("xlsx", (".xlsx", ".xls"), read_workbook, ("header",), workbook_grid, magic=_ZIP),
    Format("PGN", (".pgn",), read_pgn, opening=rb'\[[A-Za-z]+ "'),
    Format(
        "PrefLib",
        (".soc", ".soi", ".toc", ".toi"),
        read_preflib,
        opening=rb"# ?(FILE NAME|TITLE|DATA TYPE|ALTERNATIVE NAME 1):",
    ),
    Format("JSON", (".json", ".jsonl", ".ndjson"), read_json, ("records", "header"), opening=rb"[\[{]"),
    _CSV,
]


def as_paths(path_or_paths: Paths) -> list[str]:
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
    except (
        OSError,
        EOFError,
        zlib.error,
        lzma.LZMAError,
        zipfile.BadZipFile,
        pl.exceptions.PolarsError,
        pl.exceptions.PanicException,
    ) as error:
        cause = getattr(error, "strerror", None) or str(error).partition("\n")[0]
        raise DataError(f"{source}: cannot be read: {printable(cause)}") from None


def unpacked(path: str) -> tuple[str, bytes]:
    """The name, in lower case, and the content of what a file holds."""
    name, content = path.lower(), sys.stdin.buffer.read() if path == "-" else Path(path).read_bytes()
    try:
        for magic, unpack in _UNPACKERS.items():
            if content.startswith(magic) and (magic != b"BZh" or content[4:10] == b"1AY&SY"):
                return re.sub(r"\.(gz|bz2|xz)$", "", name), unpack(content)
        if content.startswith(_ZIP) and not name.endswith((".xlsx", ".xls")):
            archive = zipfile.ZipFile(io.BytesIO(content))
            members = [
                each for each in archive.namelist() if not each.endswith("/") and not each.startswith("__MACOSX")
            ]
            if len(members) == 1:
                return members[0].lower(), archive.read(members[0])
            if "[Content_Types].xml" not in members:
                raise DataError(f"the archive holds {len(members)} files; unpack it, and name those to read")
    except DataError:
        raise
    except (ValueError, RuntimeError) as error:  # cut short, or locked
        raise DataError(f"cannot be read: {error}") from None
    if content.startswith(_ZSTANDARD):
        raise DataError("this is compressed with Zstandard; unpack it first, as with zstd -d")
    return name, content


def _format_of(name: str, content: bytes) -> Format:
    opening = content[:200].lstrip(b"\xef\xbb\xbf \r\n")
    by_magic = (each for each in FORMATS if each.magic and content.startswith(each.magic))
    by_name = (each for each in FORMATS if name.endswith(each.endings))
    by_opening = (each for each in FORMATS if each.opening and re.match(each.opening, opening))
    return next(chain(by_magic, by_name, by_opening), _CSV)


def open_file(path: str, request: Layout) -> Sheet | Games | Finishers:
    name, content = unpacked(path)
    form = _format_of(name, content)
    if extra := request.given.intersection(_OF_FORMATS).difference(form.options):
        raise DataError(f"{option(min(extra))} does not apply to {form.name} files")
    if request.matrix and form.grid:
        return form.grid(content, request)
    found = form.read(content, request)
    return matrix_in(found, request) if request.matrix and isinstance(found, Sheet) else found


def read_file(path: str, request: Layout) -> Games | Finishers:
    with faults_in(path):
        found = open_file(path, request)
        return read_sheet(found, request, path) if isinstance(found, Sheet) else found


def read_files(path_or_paths: Paths, request: Layout) -> list[Games | Finishers]:
    return [read_file(path, request) for path in as_paths(path_or_paths)]
