"""All that the page shows of one board: the overall one, or a category's."""

from collections.abc import Mapping
from typing import NamedTuple

from fastbtl.results.board import Board
from fastbtl.results.page.grid import Grid, grid_of
from fastbtl.results.page.movement import what_moved
from fastbtl.results.page.notes import hidden_items
from fastbtl.results.page.tables import Tables, tables_of
from fastbtl.results.page.unit import Unit
from fastbtl.results.view import View
from fastbtl.support.text import how_many, is_or_are, isolated


class Section(NamedTuple):
    """The `remarks` are the sentences above the tables. `grid` sets the leaders head to head."""

    heading: str
    remarks: list[str]
    tables: Tables
    grid: Grid | None


def section_of(board: Board, unit: Unit, mates: Mapping[int, str]) -> Section:
    tables = tables_of(board, unit, mates)
    remarks = [remark for remark in (hidden_items(board), _set_apart(tables), what_moved(board)) if remark]
    return Section(_heading(board.view), remarks, tables, grid_of(board))


def _set_apart(tables: Tables) -> str | None:
    count = len(tables.apart.rows)
    return (
        f"{how_many(count, 'item')} {is_or_are(count)} not linked to the rest, and set apart below." if count else None
    )


def _heading(view: View) -> str:
    """Name the category, after the column that it came from if that says more than "group"."""
    fit = view.whole_fit
    if view.group is None:
        return "Overall" if fit.has_groups else ""
    name = isolated(view.group_name)
    column = fit.rows.keywords.get("group", "group")
    return name if column == "group" else f"{isolated(column)}: {name}"
