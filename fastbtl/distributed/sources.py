"""Split the input into partitions, each of which a worker reads with the local column logic."""

import glob
import io
import os
import re
from collections.abc import Callable
from functools import partial
from itertools import islice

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
from fastbtl.reading.rows.pooling import Found
from fastbtl.reading.rows.table import columns_to_load
from fastbtl.support.text import is_paths

# Dask's shuffle holds several copies of a partition; these sizes suit a worker of 2 GB.
PARQUET_ROWS = 1_000_000
CSV_BYTES = 32 << 20
_HEAD_LINES = 100
_IN_FOLDERS = (".parquet", ".pq", ".csv", ".tsv", ".csv.gz", ".tsv.gz")

Reader = Callable[[], Found]


def readers(client: Client, source: object, request: Request) -> list[Reader | Future]:
    """For each partition, a Reader or the future of one."""
    if isinstance(source, dd.DataFrame):
        table = frame_table(source.head(0), request)
        with explained(table, request):
            used = sorted({at for at, _ in columns_to_load(table, completed(request, table)).values()})
        frames = client.compute(source.iloc[:, used].to_delayed())
        return client.map(_frame_reader, frames, range(len(frames)), request=request, pure=False)
    if not is_paths(source):
        raise DataError(f"expected a Dask frame or paths, not {type(source).__name__}; use fastbtl.fit for local data")
    return [reader for path in as_paths(source) for file in _expand(path) for reader in _split(file, request)]


def _frame_reader(frame: object, number: int, request: Request) -> Reader:
    return partial(_read_frame, frame, number, request)


def _read_frame(frame: object, number: int, request: Request) -> Found:
    with faults_in(f"partition {number}"):
        return read_or_explain(frame_table(frame, request), request)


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


def _split(path: str, request: Request) -> list[Reader]:
    with faults_in(path):
        if path.lower().endswith((".parquet", ".pq")):
            rows = count_rows(pl.scan_parquet(path, glob=False))
            starts = range(0, max(rows, 1), PARQUET_ROWS)
            return [partial(_read_parquet_rows, path, request, first, PARQUET_ROWS) for first in starts]
        size = os.path.getsize(path)
        if size <= CSV_BYTES or not path.lower().endswith((".csv", ".tsv")) or request.encoding:
            return [partial(_read_file, path, request)]
        with open(path, "rb") as file:
            top = list(islice(file, _HEAD_LINES))
        header = b"".join(top[: _csv_table(b"".join(top), request).header_end])
        starts = range(len(header), size, CSV_BYTES)
        return [partial(_read_csv_bytes, path, request, header, first, first + CSV_BYTES) for first in starts]


def _read_file(path: str, request: Request) -> Found:
    return read_files([path], request, advise=False)[0]


def _csv_table(content: bytes, request: Request) -> Table:
    return chosen_table(delimited.tables(Source("", io.BufferedReader(io.BytesIO(content))), request), request)


def _read_parquet_rows(path: str, request: Request, first: int, rows: int) -> Found:
    with faults_in(path):
        frame = pl.scan_parquet(path, glob=False).slice(first, rows)
        return read_or_explain(parquet_table(frame, first), request)


def _read_csv_bytes(path: str, request: Request, header: bytes, first: int, stop: int) -> Found:
    """The lines that start within a range of bytes. A split inside quotes leaves one open, which is refused."""
    with faults_in(path), open(path, "rb") as file:
        file.seek(max(first - 1, 0))
        begin = first and first - 1 + len(file.readline())
        block = file.read(stop - begin - 1) + file.readline() if begin < stop else b""
        try:
            return read_or_explain(_csv_table(header + block, request), request)
        except DataError as error:
            # Only a fault pays for counting the earlier lines, which its message needs.
            file.seek(len(header))
            sizes = (min(CSV_BYTES, begin - at) for at in range(len(header), begin, CSV_BYTES))
            earlier = sum(file.read(size).count(b"\n") for size in sizes)
            raise DataError(re.sub(r"(?<=^line )\d+", lambda line: str(int(line[0]) + earlier), str(error))) from None
