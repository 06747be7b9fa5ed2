"""pandas, Polars and Arrow tables, and Parquet files. Only the columns in use are converted."""

from collections.abc import Callable, Iterator, Mapping
from functools import reduce
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from fastbtl.data.comparisons import is_unlabelled
from fastbtl.data.tables import cells
from fastbtl.data.tables.formats.sheet import Loaded, Sheet, read_sheet
from fastbtl.data.tables.games import Finishers, Games
from fastbtl.data.tables.matrices import read_wins
from fastbtl.data.tables.request import Layout
from fastbtl.errors import DataError

if TYPE_CHECKING:
    import pandas as pd


def _paths(schema: Mapping[str, object], above: tuple[str, ...] = ()) -> Iterator[tuple[str, ...]]:
    for name, dtype in schema.items():
        yield (*above, name)
        if isinstance(dtype, pl.Struct):
            yield from _paths(dtype.to_schema(), (*above, name))


def lazy_sheet(frame: pl.LazyFrame, place: Callable[[int], str] | None = None) -> Sheet:
    """The fields of a struct are columns too, by dotted path."""
    paths = list(_paths(frame.collect_schema()))

    def load(positions: list[int]) -> Loaded:
        columns = [
            reduce(
                lambda outer, name: outer.struct.field(name),
                paths[at][1:],
                pl.nth(frame.collect_schema().names().index(paths[at][0])),
            ).alias(str(at))
            for at in positions
        ]
        return Loaded(frame.select(columns).collect().get_columns(), place)

    return Sheet([".".join(path) for path in paths], load, is_typed=place is not None)


def read_parquet(content: bytes, request: Layout) -> Sheet:
    return lazy_sheet(pl.scan_parquet(content), lambda row: f"record {row + 1}")


def from_pandas(series: "pd.Series") -> pl.Series:
    """Without pyarrow, which pandas does not need."""
    name = str(series.name)
    if series.dtype.kind == "M" and not str(series.dtype).endswith("[pyarrow]"):
        return pl.Series(name, series.dt.tz_localize(None).to_numpy().astype("datetime64[D]"))
    if isinstance(series.dtype, np.dtype):
        return (
            pl.Series(name, series.to_numpy())
            if series.dtype.kind in "biuf"
            else cells.series_of(name, series.tolist())
        )
    codes, values = series.factorize()
    narrow = str(series.dtype).lower().startswith(("float32", "float["))
    distinct = cells.series_of(name, [*(np.float32(each) if narrow else each for each in values.tolist()), None])
    return distinct.gather(codes % len(distinct))


def column_of(values: Any, name: str) -> pl.Series:
    """Any one-dimensional collection."""
    if isinstance(values, pl.Series):
        return values.alias(name)
    if hasattr(values, "iloc"):
        return from_pandas(values).alias(name)
    if type(values).__module__.startswith("pyarrow"):
        return pl.Series(name, values)
    if isinstance(values, np.ndarray) and values.dtype.kind in "biufM":
        return pl.Series(name, values.astype("datetime64[D]") if values.dtype.kind == "M" else values)
    return cells.series_of(name, values.tolist() if hasattr(values, "tolist") else list(values))


def frame_sheet(frame: Any) -> Sheet:
    if isinstance(frame, pl.DataFrame | pl.LazyFrame):
        return lazy_sheet(frame.lazy())
    if hasattr(frame, "iloc") and hasattr(frame, "columns") and not hasattr(frame, "compute"):
        names, column = list(map(str, frame.columns)), lambda at: frame.iloc[:, at]
    elif hasattr(frame, "column_names") and hasattr(frame, "column"):
        names, column = list(frame.column_names), frame.column
    elif hasattr(frame, "compute"):
        return frame_sheet(frame.compute())
    elif hasattr(frame, "__arrow_c_stream__"):
        return frame_sheet(pl.DataFrame(frame))
    else:
        raise DataError(
            f"cannot read a {type(frame).__name__}: give arrays, a matrix, a path, or a pandas, Polars or Arrow table"
        )
    return Sheet(
        names, lambda positions: Loaded([column_of(column(at), names[at]) for at in positions]), is_typed=False
    )


def read_frame(frame: Any, request: Layout) -> Games | Finishers:
    if extra := request.given & {"encoding", "header", "separator", "records"}:
        raise DataError(f"{min(extra)} applies to files, not to frames")
    sheet = frame_sheet(frame)
    return (
        matrix_in(sheet, request, frame if hasattr(frame, "iloc") else None)
        if request.matrix
        else read_sheet(sheet, request)
    )


def matrix_in(sheet: Sheet, request: Layout, pandas: "pd.DataFrame | None" = None) -> Games:
    """The rows' labels are pandas' index, or else the first column, unless the table is square and numeric."""
    columns, losers = (
        sheet.load(list(range(len(sheet.names)))).columns,
        sheet.names if pandas is None else pandas.columns.tolist(),
    )
    if not columns:
        raise DataError("there is no data")
    if pandas is not None and not (is_unlabelled(pandas) and pandas.index.name is None):
        winners = pandas.index.tolist()
    elif len(columns) == len(columns[0]) and columns[0].dtype.is_numeric():
        winners = losers = None
    else:
        winners, columns, losers = columns[0].to_list(), columns[1:], losers[1:]
    wins = np.array([cells.numbers(each, request.decimal) for each in columns]).T
    return read_wins(
        winners, losers, wins.reshape(-1, len(columns)) if columns else np.empty((len(winners or ()), 0)), request
    )
