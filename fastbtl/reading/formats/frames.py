"""pandas, Polars and Arrow tables. Only the columns in use are converted."""

from typing import Any

import polars as pl

from fastbtl.data.series import series_of
from fastbtl.errors import DataError
from fastbtl.reading.formats.table import Loaded, Table
from fastbtl.reading.request import OF_TEXT_FILES, Request


def frame_table(frame: Any, request: Request) -> Table:
    """Make a table of a frame from any of the libraries, none of which is imported for that."""
    if extra := request.given & OF_TEXT_FILES:
        raise DataError(f"{min(extra)} applies to files, not to frames")
    if hasattr(frame, "compute"):
        frame = frame.compute()
    if hasattr(frame, "iloc") and hasattr(frame, "columns"):
        if request.matrix and _has_row_labels(frame):
            frame = frame.reset_index(names="")
        return _table_of(list(map(str, frame.columns)), [column for _, column in frame.items()])
    if hasattr(frame, "column_names") and hasattr(frame, "columns"):
        return _table_of(frame.column_names, frame.columns)
    if isinstance(frame, pl.LazyFrame):
        return _lazy_table(frame)
    if hasattr(frame, "__arrow_c_stream__"):
        frame = pl.DataFrame(frame)
        return _table_of(frame.columns, frame.get_columns())
    kind = type(frame).__name__
    raise DataError(f"cannot read a {kind}: give arrays, a matrix, a path, or a pandas, Polars or Arrow table")


def _lazy_table(frame: pl.LazyFrame) -> Table:
    def load(positions: list[int]) -> Loaded:
        return Loaded(frame.select(pl.nth(positions)).collect().get_columns())

    return Table(frame.collect_schema().names(), load)


def _has_row_labels(frame: Any) -> bool:
    """pandas' default row numbers are labels only if they are named, or the columns have the same."""
    is_default = type(frame.index).__name__ == "RangeIndex" and frame.index.name is None
    return not is_default or set(frame.columns) == set(frame.index)


def _table_of(names: list[str], columns: list[object]) -> Table:
    return Table(names, lambda positions: Loaded([series_of(columns[at], names[at]) for at in positions]))
