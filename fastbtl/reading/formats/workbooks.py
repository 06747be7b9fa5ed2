"""Excel workbooks."""

import io
import re
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING

import polars as pl

from fastbtl.errors import DataError, missing_extra
from fastbtl.reading.formats.source import Source
from fastbtl.reading.formats.table import HEADER_SEARCH, Loaded, Table, is_filler, numbered
from fastbtl.reading.request import Request
from fastbtl.support.checks import require_within

if TYPE_CHECKING:
    from fastexcel import ExcelReader

# Empty cells up to a sheet's last row and column take memory too, so a small sheet may span only so many.
ALWAYS_CELLS = 20_000_000
BYTES_FOR_A_CELL = 8

_LAST_CELL = re.compile(rb'<dimension ref="\w+:([A-Z]{1,3})(\d{1,9})"')
_SHEET_HEAD_BYTES = 4096  # in which a sheet states its last cell


@contextmanager
def _faults() -> Iterator[None]:
    from fastexcel import FastExcelError

    try:
        yield
    except FastExcelError as error:
        raise DataError(f"cannot be read as a workbook: {str(error).splitlines()[0]}") from None


def tables(source: Source, request: Request) -> Iterator[Table]:
    """Give a table for each early row of each sheet as the header."""
    try:
        import fastexcel
    except ImportError:
        raise missing_extra("reading xlsx", "xlsx") from None
    content = source.binary()
    if content.startswith(b"PK"):
        _require_within_limits(zipfile.ZipFile(io.BytesIO(content)), source)
    with _faults():
        book = fastexcel.read_excel(content)
        sheets = len(book.sheet_names)
        for title in book.sheet_names:
            text = book.load_sheet(title, header_row=None, skip_rows=0, dtypes="string").to_polars()
            text = text.select(pl.all().str.strip_chars().fill_null(""))
            notes = (f"the workbook has {sheets} sheets, and only {title!r} is read",) if sheets > 1 else ()
            for row, names in enumerate(map(list, text.head(HEADER_SEARCH).iter_rows())):
                if request.header:
                    yield Table(names, partial(_load, book, title, text, row + 1, names), notes=notes)
                elif any(names):
                    load = partial(_load, book, title, text, row, [""] * len(names))
                    yield Table(numbered(len(names)), load, has_header=False, notes=notes)


def _require_within_limits(archive: zipfile.ZipFile, source: Source) -> None:
    """Refuse a workbook that unpacks to too many bytes, or has a sheet that spans too many cells."""
    source.require_size(sum(member.file_size for member in archive.infolist()))
    for member in archive.infolist():
        last_cell = _LAST_CELL.search(archive.open(member).read(_SHEET_HEAD_BYTES))
        if last_cell:
            letters, digits = last_cell.groups()
            most = max(ALWAYS_CELLS, member.file_size // BYTES_FOR_A_CELL)
            require_within(most, _column_number(letters) * int(digits), f"cells up to {(letters + digits).decode()}")


def _column_number(letters: bytes) -> int:
    """Convert a column's name, so that A is 1 and AA is 27."""
    return sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(reversed(letters)))


def _load(book: "ExcelReader", title: str, text: pl.DataFrame, first: int, names: list[str], at: list[int]) -> Loaded:
    """Load the columns again, with the types of their cells. The types in other columns then do no harm."""
    wanted = [text.columns[position] for position in at]
    with _faults():
        sheet = book.load_sheet(title, header_row=None, skip_rows=first, use_columns=wanted, schema_sample_rows=None)
        columns = sheet.to_polars().select(wanted).get_columns()
    filler = text[first:].select(is_filler(names)).to_series().to_numpy()
    return Loaded(columns, lambda row: f"sheet {title!r}, row {first + row + 1}", filler, is_padded=True)
