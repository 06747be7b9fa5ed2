"""What checking a table's cells gives: its rows, and the warnings about them."""

from collections.abc import Iterable
from typing import NamedTuple

import polars as pl

from fastbtl.errors import warn
from fastbtl.reading.request import Request
from fastbtl.support.text import how_many


class CheckedTable(NamedTuple):
    """The checked rows of one table, in a frame whose columns are named after their roles.

    Games have `a` and `b` and, unless a always won, the fields of `Counts`. A column `covariate 0` holds the first
    covariate. Finishers have `event`, numbered from 0, `entrant` and `position`. A side that is a team is a list.
    """

    frame: pl.DataFrame
    request: Request
    whole: bool | None = None  # as in Rows
    skipped: int = 0
    notes: tuple[str, ...] = ()  # warnings
    remedy_for_skipped: str = ""
    length: int = 0  # of the whole table, in which the column `row` has each row's number
    names: pl.DataFrame | None = None  # of the members of teams, beside each `label` as text
    roles: pl.DataFrame | None = None  # likewise


def report(notes: Iterable[str], skipped: int, remedy_for_skipped: str = "") -> None:
    """Issue each distinct warning once, and say how many rows were skipped."""
    for note in dict.fromkeys(notes):
        warn(note)
    if skipped:
        warn(f"skipped {how_many(skipped, 'row')} with no result yet, or with a blank side{remedy_for_skipped}")
