"""Files that hold no games: a list of items, or some columns of a board."""

import re
from collections.abc import Sequence

import polars as pl

from fastbtl.errors import DataError
from fastbtl.reading.formats.source import Source, opened
from fastbtl.reading.reader import table_in
from fastbtl.reading.request import Request
from fastbtl.reading.roles.header import Header
from fastbtl.reading.rows.columns import tidied

_ITEM_HEADERS = ("item", "items", "id", "label", "name")


def named_columns(path: str, *names: str) -> dict[str, pl.Series]:
    """Load those of the named columns that the file has, preferring a header that holds the first two."""
    with opened(path) as source:
        return _named_columns_in(source, names)


def _named_columns_in(source: Source, names: Sequence[str]) -> dict[str, pl.Series]:
    table = table_in(source, Request(a=names[0], b=names[1], is_fixtures=True))
    header = Header(table.names)
    present = list(filter(header.has, names))
    positions = [header.names.index(header.find(name)) for name in present]
    if not present:
        return {}
    loaded = table.load(positions)
    columns = loaded.columns
    if loaded.is_filler is not None:
        columns = [column.filter(~loaded.is_filler) for column in columns]
    return dict(zip(present, map(tidied, columns), strict=True))


def listed_items(path: str) -> list[object]:
    """Read one label a line, or a table with a column of them."""
    with opened(path) as source:
        content = source.binary()  # it may be needed twice, and a pipe can be read only once
    is_list = path == "-" or path.lower().endswith(".txt")
    if not is_list and (columns := _named_columns_in(source.holding(content), _ITEM_HEADERS)):
        return next(iter(columns.values())).drop_nulls().to_list()
    lines = source.holding(content).utf8(None).decode().split("\n")
    labels = [line.strip() for line in lines if line.strip()]
    if labels and labels[0].lower() in _ITEM_HEADERS:
        del labels[0]
    if not is_list and any(re.search("[,;\t{]", label) for label in labels):
        raise DataError("give one label a line in a .txt file, or a table with a column called item")
    has_digits = [bool(re.search("[0-9]", label)) for label in labels]
    if len(labels) > 2 and not has_digits[0] and all(has_digits[1:]):
        raise DataError(f"the first line, {labels[0]!r}, looks like a header; call it item, or remove it")
    return list(labels)
