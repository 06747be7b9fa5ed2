"""Split the input into partitions, each of which a worker reads with the local column logic."""

import glob
import io
import os
import re
from collections.abc import Callable
from functools import partial
from itertools import islice
from typing import BinaryIO

import dask.dataframe as dd
import polars as pl
from distributed import Client, Future

from fastbtl.errors import DataError
from fastbtl.reading.formats import delimited
from fastbtl.reading.formats.frames import frame_table
from fastbtl.reading.formats.parquet import count_rows, parquet_table
from fastbtl.reading.formats.source import Source
from fastbtl.reading.formats.table import Table
from fastbtl.reading.reader import as_paths, faults_in, read_files, read_or_explain
from fastbtl.reading.refusals import explained
from fastbtl.reading.request import Request
from fastbtl.reading.roles.matching import chosen_table, completed
from fastbtl.reading.rows.checked import CheckedTable
from fastbtl.reading.rows.table import columns_to_load
from fastbtl.support.text import is_paths

# Dask's shuffle holds several copies of a partition; these sizes suit a worker of 2 GB.
PARQUET_ROWS = 1_000_000
CSV_BYTES = 32 << 20
_HEAD_LINES = 100
_PARQUET_ENDINGS = (".parquet", ".pq")
_CSV_ENDINGS = (".csv", ".tsv")
_ENDINGS_IN_FOLDERS = (*_PARQUET_ENDINGS, *_CSV_ENDINGS, ".csv.gz", ".tsv.gz")

Reader = Callable[[], CheckedTable]


def readers(client: Client, source: object, request: Request) -> list[Reader | Future]:
    """Return a Reader, or the future of one, for each partition."""
    if isinstance(source, dd.DataFrame):
        return _frame_readers(client, source, request)
    if not is_paths(source):
        raise DataError(f"expected a Dask frame or paths, not {type(source).__name__}; use fastbtl.fit for local data")
    return [reader for path in as_paths(source) for file in _expand(path) for reader in _split(file, request)]


def _frame_readers(client: Client, frame: dd.DataFrame, request: Request) -> list[Reader | Future]:
    """Have the workers compute only the columns that are in use."""
    table = frame_table(frame.head(0), request)
    with explained(table, request):
        paths = columns_to_load(table, completed(request, table))
    positions = sorted({position for position, _ in paths.values()})
    partitions = client.compute(frame.iloc[:, positions].to_delayed())
    return client.map(_frame_reader, partitions, range(len(partitions)), request=request, pure=False)


def _frame_reader(frame: object, number: int, request: Request) -> Reader:
    return partial(_read_frame, frame, number, request)


def _read_frame(frame: object, number: int, request: Request) -> CheckedTable:
    with faults_in(f"partition {number}"):
        return read_or_explain(frame_table(frame, request), request)


def _expand(path: str) -> list[str]:
    """List the files that a path stands for: itself, those in a folder, or those that match a pattern."""
    if path == "-":
        raise DataError("workers cannot read standard input; give files")
    if os.path.isdir(path):
        inside = glob.glob(f"{glob.escape(path)}/**", recursive=True)
        names = [name for name in inside if name.endswith(_ENDINGS_IN_FOLDERS)]
    elif os.path.exists(path):
        names = [path]
    else:
        names = glob.glob(path)
    files = sorted(os.path.abspath(name) for name in names if os.path.isfile(name))
    if not files:
        raise DataError(f"{path}: there is no such Parquet or CSV file")
    return files


def _split(path: str, request: Request) -> list[Reader]:
    """Split a file into partitions. Only Parquet and plain CSV in UTF-8 can be read in parts."""
    with faults_in(path):
        if path.lower().endswith(_PARQUET_ENDINGS):
            return _split_parquet(path, request)
        if os.path.getsize(path) > CSV_BYTES and path.lower().endswith(_CSV_ENDINGS) and not request.encoding:
            return _split_csv(path, request)
        return [partial(_read_file, path, request)]


def _split_parquet(path: str, request: Request) -> list[Reader]:
    rows = count_rows(pl.scan_parquet(path, glob=False))
    starts = range(0, max(rows, 1), PARQUET_ROWS)
    return [partial(_read_parquet_rows, path, request, first, PARQUET_ROWS) for first in starts]


def _split_csv(path: str, request: Request) -> list[Reader]:
    with open(path, "rb") as file:
        first_lines = list(islice(file, _HEAD_LINES))
    header_end = _csv_table(b"".join(first_lines), request).header_end
    header = b"".join(first_lines[:header_end])
    starts = range(len(header), os.path.getsize(path), CSV_BYTES)
    return [partial(_read_csv_bytes, path, request, header, first, first + CSV_BYTES) for first in starts]


def _read_file(path: str, request: Request) -> CheckedTable:
    return read_files([path], request, advise=False)[0]


def _csv_table(content: bytes, request: Request) -> Table:
    source = Source("", io.BufferedReader(io.BytesIO(content)))
    return chosen_table(delimited.tables(source, request), request)


def _read_parquet_rows(path: str, request: Request, first: int, rows: int) -> CheckedTable:
    with faults_in(path):
        frame = pl.scan_parquet(path, glob=False).slice(first, rows)
        return read_or_explain(parquet_table(frame, first), request)


def _read_csv_bytes(path: str, request: Request, header: bytes, first: int, stop: int) -> CheckedTable:
    """Read the lines that start within a range of bytes. A split inside quotes leaves one open, which is refused."""
    with faults_in(path), open(path, "rb") as file:
        if first > 0:  # the line that holds the byte before belongs to the partition before
            file.seek(first - 1)
            file.readline()
        begin = file.tell()
        block = b""
        if begin < stop:
            block = file.read(stop - begin - 1) + file.readline()
        try:
            return read_or_explain(_csv_table(header + block, request), request)
        except DataError as error:
            # Only a fault pays for counting the earlier lines, which its message needs.
            earlier = _count_lines(file, len(header), begin)
            message = re.sub(r"(?<=^line )\d+", lambda number: str(int(number[0]) + earlier), str(error))
            raise DataError(message) from None


def _count_lines(file: BinaryIO, first: int, stop: int) -> int:
    """Count the line ends within a range of bytes, with only a partition's worth in memory at a time."""
    file.seek(first)
    sizes = (min(CSV_BYTES, stop - at) for at in range(first, stop, CSV_BYTES))
    return sum(file.read(size).count(b"\n") for size in sizes)
