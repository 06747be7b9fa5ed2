"""All that the page shows of one board: the overall one, or a category's."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from fastbtl.data.columns import as_dates, days_of
from fastbtl.results.board import Board
from fastbtl.results.page.categories import ANY_GAME
from fastbtl.results.page.grid import Grid, grid_of
from fastbtl.results.page.listings import ROWS_AT_FIRST, Listings, listings_of
from fastbtl.results.page.movement import what_moved
from fastbtl.results.page.notes import games_in
from fastbtl.results.page.unit import Unit
from fastbtl.results.view import View
from fastbtl.support.text import how_many, is_or_are, isolated


class Section(NamedTuple):
    """The `remarks` are the paragraphs above the listings. `grid` sets the leaders head to head."""

    heading: str
    remarks: list[str]
    listings: Listings
    grid: Grid | None


def section_of(board: Board, unit: Unit, earlier: View | None, mates: Mapping[int, str]) -> Section:
    """`earlier` is what the page is compared with, even if it lacks this category."""
    listings = listings_of(board, unit, _captions(board.view, mates))
    remarks = [" ".join(_on_who_is_listed(board, listings))]
    if board.options.versus is not None:
        remarks.append(what_moved(board, board.options.versus))
    elif earlier is not None:
        remarks.append("This category is new since the earlier board.")
    return Section(_heading(board.view), remarks, listings, grid_of(board, listings.main[0].role))


def _heading(view: View) -> str:
    """Name the category, after the column that it came from if that says more than "group"."""
    fit = view.whole_fit
    if view.group is None:
        return "Overall" if fit.has_groups else ""
    name = isolated(view.group_name)
    column = fit.rows.keywords.get("group", "group")
    return name if column == "group" else f"{isolated(column)}: {name}"


def _captions(view: View, mates: Mapping[int, str]) -> dict[int, str]:
    captions = {position: f"most often with {names}" for position, names in mates.items()}
    if view.group is None:  # in a category, a fitted offset is added to a given score
        captions |= dict.fromkeys(view.fit.spec.fixed.positions.tolist(), "given, and not fitted")
    return captions


def _on_who_is_listed(board: Board, listings: Listings) -> Iterator[str]:
    view = board.view
    if view.group is not None:
        yield f"This category has {games_in(view.rows_so_far)}."
    if hidden := view.whole_fit.has_score.sum() - view.whole_fit.has_score[board.positions].sum():
        yield f"{how_many(hidden, 'item')} with {_what_hides(board)} {is_or_are(hidden)} hidden."
    if apart := len(listings.apart.rows):
        yield f"{how_many(apart, 'item')} {is_or_are(apart)} not linked to the rest, and set apart below."
    # A category that was fitted by itself may fall into components that the whole fit does not have.
    if any(np.ptp(view.fit.component[board.positions[rows]]) for rows in board.main_components().values()):
        yield "Its games fall into parts that never met, so the order between those parts rests on no games."
    if board.options.intervals and len(board.positions) > ROWS_AT_FIRST:  # the notes at the foot are then far away
        yield "Rank ranges hold for all items at once, and so are wide on a long board."


def _what_hides(board: Board) -> str:
    options = board.options
    reasons = []
    if options.min_games:
        reasons.append("no games" if options.min_games == ANY_GAME else f"fewer than {options.min_games:,g} games")
    if options.active_since is not None:
        reasons.append(f"no game since {as_dates(days_of(options.active_since))}")
    where = "" if board.view.group is None else " in this category"
    return " or ".join(reasons) + where
