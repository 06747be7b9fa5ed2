"""Items' ratings over time, thinned and packed small for the page's script to draw."""

from typing import NamedTuple

import numpy as np

from fastbtl.compute.arrays import Floats, Ints, Mask
from fastbtl.model.context import Context
from fastbtl.results.board import Board, shown_items
from fastbtl.results.history import days_played
from fastbtl.results.page.unit import Unit
from fastbtl.results.variances import past_variances_among
from fastbtl.support.text import printable

_POINTS_IN_PAGE = 400_000  # of about 8 bytes each; with more, the longest histories are thinned further
_MOST_POINTS = 400  # of one history: about one for every other pixel
_FEWEST_POINTS = 25  # to which a history is ever thinned
_TOP_ROWS = 500  # whose histories are opened most, and so keep the most points in any page
_LARGEST_WHOLE = 2**52  # that a script holds exactly


class Histories(NamedTuple):
    """Some items' ratings on days that they played, one item after another.

    Attributes
    ----------
    items
        The position of each item.
    spans
        The part of `days` and `ratings` that is each item's.
    days_in_all
        How many days each item played on, of which only some may be here.
    """

    items: Ints
    spans: list[slice]
    days_in_all: Ints
    days: Floats
    ratings: Floats


def has_histories(board: Board) -> bool:
    """Tell whether scores drift, and any item on the board has a game. One with a given score may have none."""
    return board.view.fit.has_drift and bool(board.view.ledger.games[board.ranked].any())


def histories_of(board: Board, unit: Unit, positions: Ints) -> Histories:
    """Trace those of these items that have games, up to the view's day and on the board's scale.

    The best of the `positions` must come first.
    """
    view = board.view
    item, days = days_played(view.fit, positions)
    if view.day is not None:
        item, days = item[days <= view.day], days[days <= view.day]
    items, days_in_all = np.unique(item, return_counts=True)
    shift_of_board = np.zeros(len(view.scores))
    shift_of_board[board.positions] = board.columns["score"] - view.scores[board.positions]
    ratings = unit.ratings(view.scores_of(item, Context(days)) + shift_of_board[item])
    most_points = np.where(np.isin(items, positions[:_TOP_ROWS]), _MOST_POINTS, _points_that_fit(days_in_all))
    is_kept = _thinning(ratings, days_in_all, most_points)
    starts = np.searchsorted(item[is_kept], items, "left").tolist()
    stops = np.searchsorted(item[is_kept], items, "right").tolist()
    return Histories(items, list(map(slice, starts, stops)), days_in_all, days[is_kept], ratings[is_kept])


def _points_that_fit(lengths: Ints) -> int:
    """Find how many points each history may keep, for all of them to fit in the page."""
    most = _MOST_POINTS
    while most > _FEWEST_POINTS and np.minimum(lengths, most).sum() > _POINTS_IN_PAGE:
        most -= 1
    return most


def _thinning(ratings: Floats, lengths: Ints, most_points: Ints) -> Mask:
    """Keep evenly spaced points of each history that is too long, and its highest and lowest."""
    is_too_long = lengths > most_points
    is_kept = np.repeat(~is_too_long, lengths)
    starts = np.cumsum(lengths) - lengths
    for start, length, most in np.column_stack([starts, lengths, most_points])[is_too_long]:
        own = ratings[start : start + length]
        evenly_spaced = np.linspace(0, length - 1, most).round().astype(int)
        is_kept[start + np.r_[evenly_spaced, own.argmax(), own.argmin()]] = True
    return is_kept


class Packed(NamedTuple):
    """Each of the `entries` lists an item's label, its days in all, and then three series.

    Those are its days, its ratings and, on a board with intervals, how far its band reaches to each side. Each is in
    whole units of its last digit, and holds the change from one point to the next.
    """

    entries: list[list[object]]
    is_probed: bool = False


def packed_histories(board: Board, unit: Unit) -> Packed:
    if not has_histories(board):
        return Packed([])
    histories = histories_of(board, unit, board.ranked)
    last_digit = 10.0**-unit.decimals
    series = [histories.days, histories.ratings / last_digit]
    is_probed = False
    if board.options.intervals:
        reaches, is_probed = _reaches_of_bands(board, histories)
        series.append(unit.per_score * reaches / last_digit)
    whole = np.clip(series, -_LARGEST_WHOLE, _LARGEST_WHOLE).round().astype(np.int64)
    labels = board.view.fit.rows.items[histories.items].tolist()
    entries = [
        [printable(label), days_in_all, *np.diff(whole[:, span], prepend=0).tolist()]
        for label, days_in_all, span in zip(labels, histories.days_in_all.tolist(), histories.spans, strict=True)
    ]
    return Packed(entries, is_probed)


def _reaches_of_bands(board: Board, histories: Histories) -> tuple[Floats, bool]:
    """Measure the errors as the board does, so that a band ends at its item's interval. Tell if they were probed.

    Quasi-errors are only for the present scores, so beside those a band has the default kind.
    """
    view, options = board.view, board.options
    kind = view.uncertainty.checked(options.kind)
    item = np.repeat(histories.items, [span.stop - span.start for span in histories.spans])
    variances, are_probed = past_variances_among(view, shown_items(view, options), kind, item, histories.days)
    return view.uncertainty.stderrs_to_each_side(options.level, kind) * np.sqrt(variances), are_probed
