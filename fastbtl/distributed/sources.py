"""Split the input into partitions, each of which a worker reads with the local column logic."""

import glob
import os
from collections.abc import Callable
from functools import partial
from itertools import islice

import dask.dataframe as dd
import polars as pl
from distributed import Client, Future

from fastbtl.api import is_paths
from fastbtl.data.tables.files import as_paths, faults_in, read_file
from fastbtl.data.tables.formats.delimited import locate_header, read_delimited
from fastbtl.data.tables.formats.frames import frame_sheet, lazy_sheet, read_frame
from fastbtl.data.tables.formats.sheet import layout_of, read_sheet
from fastbtl.data.tables.formats.text import as_utf8
from fastbtl.data.tables.games import Finishers, Games
from fastbtl.data.tables.request import Layout
from fastbtl.errors import DataError

# Dask's shuffle holds several copies of a partition; these sizes suit a worker of 2 GB.
PARQUET_ROWS = 1_000_000
CSV_BYTES = 32 << 20
_HEAD_LINES = 100
_IN_FOLDERS = (".parquet", ".pq", ".csv", ".tsv", ".csv.gz", ".tsv.gz")

Reader = Callable[[], Games | Finishers]


def readers(client: Client, source: object, request: Layout) -> list[Reader | Future]:
    """For each partition, a Reader or the future of one."""
    if isinstance(source, dd.DataFrame):
        names = list(map(str, source.columns))
        used = [source.columns[names.index(name)] for name in layout_of(frame_sheet(source.head(0)), request).names]
        frames = client.compute(source[used].to_delayed())
        return client.map(_frame_reader, frames, range(len(frames)), request=request, pure=False)
    if not is_paths(source):
        raise DataError(f"expected a Dask frame or paths, not {type(source).__name__}; use fastbtl.fit for local data")
    return [reader for path in as_paths(source) for file in _expand(path) for reader in _split(file, request)]


def _frame_reader(frame: object, number: int, request: Layout) -> Reader:
    return partial(_read_frame, frame, number, request)


def _read_frame(frame: object, number: int, request: Layout) -> Games | Finishers:
    with faults_in(f"partition {number}"):
        return read_frame(frame, request)


def _expand(path: str) -> list[str]:
    if path == "-":
        raise DataError("workers cannot read standard input; give files")
    if os.path.isdir(path):
        found = [name for name in glob.glob(f"{glob.escape(path)}/**", recursive=True) if name.endswith(_IN_FOLDERS)]
    else:
        found = [path] if os.path.exists(path) else glob.glob(path)
    if not (files := sorted(os.path.abspath(name) for name in found if os.path.isfile(name))):
        raise DataError(f"{path}: there is no such Parquet or CSV file")
    return files


def _split(path: str, request: Layout) -> list[Reader]:
    with faults_in(path):
        if path.lower().endswith((".parquet", ".pq")):
            rows = pl.scan_parquet(path, glob=False).select(pl.len()).collect().item()
            starts = range(0, max(rows, 1), PARQUET_ROWS)
            return [partial(_read_parquet_rows, path, request, first, PARQUET_ROWS) for first in starts]
        size = os.path.getsize(path)
        if size <= CSV_BYTES or not path.lower().endswith((".csv", ".tsv")) or request.encoding:
            return [partial(read_file, path, request)]
        with open(path, "rb") as file:
            top = list(islice(file, _HEAD_LINES))
        header = b"".join(top[: locate_header(as_utf8(b"".join(top), None), request).last_line])
        starts = range(len(header), size, CSV_BYTES)
        return [partial(_read_csv_bytes, path, request, header, first, first + CSV_BYTES) for first in starts]


def _read_parquet_rows(path: str, request: Layout, first: int, rows: int) -> Games | Finishers:
    with faults_in(path):
        frame = pl.scan_parquet(path, glob=False).slice(first, rows)
        return read_sheet(lazy_sheet(frame, lambda row: f"record {first + row + 1}"), request, path)


def _read_csv_bytes(path: str, request: Layout, header: bytes, first: int, stop: int) -> Games | Finishers:
    """The lines that start within a range of bytes. A split inside quotes leaves one open, which is refused."""
    with faults_in(path), open(path, "rb") as file:
        file.seek(max(first - 1, 0))
        begin = first and first - 1 + len(file.readline())
        block = file.read(stop - begin - 1) + file.readline() if begin < stop else b""
        try:
            return read_sheet(read_delimited(as_utf8(header + block, None), request), request, path)
        except DataError:
            # Only a fault pays for counting the earlier lines, which its message needs.
            file.seek(len(header))
            sizes = (min(CSV_BYTES, begin - at) for at in range(len(header), begin, CSV_BYTES))
            earlier = sum(file.read(size).count(b"\n") for size in sizes)
            return read_sheet(read_delimited(as_utf8(header + block, None, earlier), request, earlier), request, path)
