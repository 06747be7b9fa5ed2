"""A table with one row an item, and a column for each of its features."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl

from fastbtl.compute.arrays import Floats
from fastbtl.data.features import FeatureTable
from fastbtl.data.labels import encode
from fastbtl.data.series import distinct, series_of
from fastbtl.errors import DataError, RowError, renumbered
from fastbtl.reading.formats.files import tables_in
from fastbtl.reading.formats.frames import frame_table
from fastbtl.reading.formats.source import opened
from fastbtl.reading.formats.table import Table
from fastbtl.reading.reader import as_paths, faults_in
from fastbtl.reading.request import Request
from fastbtl.reading.roles.header import Header
from fastbtl.reading.rows.cells import require_none
from fastbtl.reading.rows.columns import tidied
from fastbtl.reading.rows.matrices import TOTALS
from fastbtl.reading.rows.numbers import numbers
from fastbtl.support.checks import require_valid
from fastbtl.support.text import is_paths
from fastbtl.support.wording import option

_ITEM = "item"


def read_features(source: Any, keywords: Mapping[str, Any]) -> FeatureTable:
    """Read a frame, a mapping of columns or a file. The games' `keywords` give a file's encoding and decimal mark."""
    decimal = keywords.get("decimal")
    if not is_paths(source):
        with faults_in(option("features")):
            return _read(_table_of(source), decimal)
    path, *others = as_paths(source)
    if others:
        raise DataError(f"{option('features')} takes one file")
    with faults_in(path):
        with opened(path) as file:
            tables = tables_in(file, Request(encoding=keywords.get("encoding")))
            table = next((table for table in tables if Header(table.names).has(_ITEM)), None)
        return _read(table, decimal)


def _table_of(frame: Any) -> Table:
    if isinstance(frame, Mapping):
        frame = pl.DataFrame([series_of(values, str(name)) for name, values in frame.items()]).lazy()
    return frame_table(frame, Request())


def _read(table: Table | None, decimal: str | None) -> FeatureTable:
    if table is None or not Header(table.names).has(_ITEM):
        raise DataError(f"{option('features')} needs a column called {_ITEM}")
    header = Header(table.names)
    item = header.find(_ITEM)
    # pandas and R write the row numbers in a column with no name.
    names = [name for name, given in zip(header.names, table.names, strict=True) if name != item and given]
    if not names:
        raise DataError(f"there is no column of numbers beside {_ITEM}")
    loaded = table.load([header.names.index(name) for name in (item, *names)])
    kept = np.arange(len(loaded.columns[0])) if loaded.is_filler is None else np.flatnonzero(~loaded.is_filler)
    if not len(kept):
        raise DataError("there are no items")
    labels, *columns = (
        tidied(column.gather(kept).alias(name)) for column, name in zip(loaded.columns, (item, *names), strict=True)
    )
    try:
        with renumbered(kept):
            require_none(~labels.is_first_distinct() & labels.is_not_null(), labels, ", which has a row already")
            items, (position,) = encode({_ITEM: distinct(labels)})
            values = [_feature(column, decimal, has_decimal_commas=table.has_decimal_commas) for column in columns]
    except RowError as error:
        raise loaded.placed(error) from None
    return _without_totals(FeatureTable(items[position], names, np.column_stack(values)))


def _without_totals(table: FeatureTable) -> FeatureTable:
    """Leave out a last row of totals, which would move the means. One that does not add up is an item."""
    others = table.values[:-1]
    if str(table.items[-1]).lower() in TOTALS and np.allclose(table.values[-1], np.nansum(others, axis=0)):
        return FeatureTable(table.items[:-1], table.names, others)
    return table


def _feature(column: pl.Series, decimal: str | None, *, has_decimal_commas: bool) -> Floats:
    try:
        values = numbers(column, decimal, has_decimal_commas=has_decimal_commas)
    except RowError as error:
        raise RowError(error.row, f"{error.cause}; leave the column out, or give a category as 0 and 1") from None
    if np.isnan(values).all():
        raise DataError(f"{column.name} is blank in every row; leave it out")
    require_valid(np.abs(np.where(np.isnan(values), 0.0, values)), column.name)
    return values
