"""What every format gives."""

from collections.abc import Callable
from typing import NamedTuple

import polars as pl

from fastbtl.compute.arrays import Mask
from fastbtl.errors import DataError, RowError

HEADER_SEARCH = 50  # the rows in which a header is looked for
MAX_COLUMNS = 10_000


class Loaded(NamedTuple):
    """Some of a table's columns."""

    columns: list[pl.Series]
    place: Callable[[int], str] | None = None  # names a row, such as "line 7"; a frame's rows go by their number
    is_filler: Mask | None = None  # the rows that are blank, or repeat the header
    is_padded: bool = False  # its text may have spaces around it, which mean nothing

    def placed(self, error: RowError) -> DataError:
        """Restate a fault so that it names its row as the file does."""
        return error if self.place is None else DataError(f"{self.place(error.row)}: {error.cause}")


class Table(NamedTuple):
    """A header, and a way to load the columns under it by their positions.

    A format that cannot tell where its header is gives a table for each row that could be.
    """

    names: list[str]
    load: Callable[[list[int]], Loaded]
    has_header: bool = True  # or else the names are numbers
    notes: tuple[str, ...] = ()  # warnings, should this table be the one that is read
    header_end: int = 0  # the last line of the header, in delimited text
    has_decimal_commas: bool = False  # as is usual beside semicolons


def numbered(width: int) -> list[str]:
    """Name the columns of a table that has no header."""
    return [str(number) for number in range(1, width + 1)]


def by_record(row: int) -> str:
    """Name a row for a message, in a format that has no lines."""
    return f"record {row + 1}"


def is_filler(names: list[str]) -> pl.Expr:
    """Select the rows of stripped text that are blank, or that repeat the header, as joining files leaves them."""
    cells = [pl.nth(at).fill_null("") for at in range(len(names))]
    return pl.all_horizontal((cell == "") | (cell == name) for cell, name in zip(cells, names, strict=True))
