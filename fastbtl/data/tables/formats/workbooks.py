"""Excel workbooks: the first sheet whose header fits."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import polars as pl

from fastbtl.data.tables.formats.sheet import HEADER_SEARCH, Loaded, Sheet, find_header, numbered
from fastbtl.data.tables.games import Games
from fastbtl.data.tables.matrices import read_grid
from fastbtl.data.tables.request import Layout
from fastbtl.errors import DataError, missing_extra, warn

if TYPE_CHECKING:
    from fastexcel import ExcelReader


@contextmanager
def _opened(content: bytes) -> Iterator["ExcelReader"]:
    try:
        import fastexcel
    except ImportError:
        raise missing_extra("reading xlsx", "xlsx") from None
    try:
        yield fastexcel.read_excel(content)
    except fastexcel.FastExcelError as error:
        raise DataError(f"cannot be read as an xlsx workbook: {str(error).partition(chr(10))[0]}") from None


def _text_rows(book: "ExcelReader", title: str, most: int | None = None) -> list[list[str]]:
    frame = book.load_sheet(title, header_row=None, skip_rows=0, dtypes="string").to_polars()
    return [[(cell or "").strip() for cell in row] for row in frame[:most].iter_rows()]


def _warn_of_other_sheets(book: "ExcelReader", title: str) -> None:
    if len(book.sheet_names) > 1:
        warn(f"the workbook has {len(book.sheet_names)} sheets, and only {title!r} is read")


def workbook_grid(content: bytes, request: Layout) -> Games:
    with _opened(content) as book:
        _warn_of_other_sheets(book, book.sheet_names[0])
        return read_grid(_text_rows(book, book.sheet_names[0]), request)


def read_workbook(content: bytes, request: Layout) -> Sheet:
    with _opened(content) as book:
        rows = [
            (title, *each) for title in book.sheet_names for each in enumerate(_text_rows(book, title, HEADER_SEARCH))
        ]
        if not request.header:
            rows = [(title, index - 1, numbered(len(row))) for title, index, row in rows if any(row)]
        title, index, names = rows[find_header((row for _, _, row in rows), request)]
        _warn_of_other_sheets(book, title)
        body = book.load_sheet(title, header_row=None, skip_rows=index + 1, schema_sample_rows=None).to_polars()

    def load(positions: list[int]) -> Loaded:
        blank = body.select(pl.all_horizontal(pl.all().is_null())).to_series().to_numpy()
        return Loaded(
            [body.to_series(at) for at in positions], lambda row: f"sheet {title!r}, row {index + row + 2}", blank
        )

    return Sheet(names, load)
