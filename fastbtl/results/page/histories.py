"""Items' ratings over time, thinned and packed small for the page's script to draw."""

from typing import NamedTuple

import numpy as np

from fastbtl.compute.arrays import Floats, Ints, Mask
from fastbtl.model.context import Context
from fastbtl.results.board import Board
from fastbtl.results.history import days_played
from fastbtl.results.page.unit import Unit
from fastbtl.results.variances import past_variances_among
from fastbtl.support.text import printable

_POINTS_IN_PAGE = 400_000  # of about 8 bytes each; with more, the longest histories are thinned further
_MOST_POINTS = 400  # of one history: about one for every other pixel
_FEWEST_POINTS = 25  # to which a history is ever thinned
_LEADERS = 500  # whose histories are opened most, and so keep the most points in any page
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


def histories_of(board: Board, unit: Unit, positions: Ints) -> Histories:
    """Trace these items, best first, or those of them that have games, on the scale that the board shows."""
    view = board.view
    item, days = days_played(view.fit, positions)
    items, days_in_all = np.unique(item, return_counts=True)
    shift_of_board = np.zeros(len(view.scores))
    shift_of_board[board.positions] = board.columns["score"] - view.scores[board.positions]
    ratings = unit.ratings(view.scores_of(item, Context(days)) + shift_of_board[item])
    most_points = np.where(np.isin(items, positions[:_LEADERS]), _MOST_POINTS, _points_that_fit(days_in_all))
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


def packed_histories(board: Board, unit: Unit) -> list[list[object]]:
    """List each item's label, its days in all, and then its days, its ratings and any margins of error.

    Each of those series is in whole units of its last digit, and holds the change from one point to the next.
    """
    if not board.view.fit.has_drift or not board.columns["rank"].any():
        return []
    histories = histories_of(board, unit, board.positions[board.columns["rank"] > 0])
    last_digit = 10.0**-unit.decimals
    series = [histories.days, histories.ratings / last_digit]
    if board.options.intervals:
        series.append(unit.per_score * _margins(board, histories) / last_digit)
    whole = np.nan_to_num(series).clip(-_LARGEST_WHOLE, _LARGEST_WHOLE).round().astype(np.int64)
    labels = board.view.fit.rows.items[histories.items].tolist()
    return [
        [printable(label), days_in_all, *np.diff(whole[:, span], prepend=0).tolist()]
        for label, days_in_all, span in zip(labels, histories.days_in_all.tolist(), histories.spans, strict=True)
    ]


def _margins(board: Board, histories: Histories) -> Floats:
    """Measure the errors as the board does, so that a band ends at its item's interval."""
    view, options = board.view, board.options
    kind = view.uncertainty.checked(options.kind)
    shown = np.isin(view.everyone, board.positions)
    item = np.repeat(histories.items, [span.stop - span.start for span in histories.spans])
    variances = past_variances_among(view, shown, kind, item, histories.days)
    return view.uncertainty.errors_in_margin(options.level, kind) * np.sqrt(variances)
