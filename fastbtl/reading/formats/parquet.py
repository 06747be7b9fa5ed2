"""Parquet files."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import polars as pl

from fastbtl.reading.formats.source import Source
from fastbtl.reading.formats.table import Loaded, Table, by_record
from fastbtl.reading.request import Request
from fastbtl.support.checks import MAX_EDGES, require_within

_ANY_ZONE = "POLARS_IGNORE_TIMEZONE_PARSE_ERROR"
_ENVIRONMENT = threading.Lock()


@contextmanager
def _any_time_zone() -> Iterator[None]:
    """Without this setting, Polars panics at a zone such as +05:30, even in a column that is not read."""
    with _ENVIRONMENT:
        was_set = _ANY_ZONE in os.environ
        os.environ.setdefault(_ANY_ZONE, "1")
        try:
            yield
        finally:
            if not was_set:
                del os.environ[_ANY_ZONE]


def tables(source: Source, request: Request) -> Iterator[Table]:
    """Give the one table of a file."""
    frame = pl.scan_parquet(source.binary())
    require_within(MAX_EDGES, count_rows(frame), "rows")
    yield parquet_table(frame)


def count_rows(frame: pl.LazyFrame) -> int:
    """Count the rows of a scan, without loading them."""
    with _any_time_zone():
        return frame.select(pl.len()).collect().item()


def parquet_table(frame: pl.LazyFrame, first_row: int = 0) -> Table:
    """Make a table of a scan, which may be the part of a file from `first_row` on."""

    def load(positions: list[int]) -> Loaded:
        with _any_time_zone():
            columns = frame.select(pl.nth(positions)).collect().get_columns()
        return Loaded(columns, lambda row: by_record(first_row + row), is_padded=True)

    with _any_time_zone():
        return Table(frame.collect_schema().names(), load)
