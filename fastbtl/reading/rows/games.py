"""Tables with two sides in each row."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from fastbtl.compute.arrays import NO_VALUES, Floats, Mask
from fastbtl.data.columns import CATEGORIES
from fastbtl.data.dates import days
from fastbtl.data.numbers import covariate_column
from fastbtl.data.pairs import Counts, from_counts, from_shares
from fastbtl.data.series import as_text
from fastbtl.errors import RowError
from fastbtl.reading.roles.layouts import order_of
from fastbtl.reading.rows.cells import Cells, require_none
from fastbtl.reading.rows.doubts import doubts, with_counts, without_wrong_guesses
from fastbtl.reading.rows.pooling import Found
from fastbtl.reading.rows.verdicts import require_clear_side, shares_in_one_cell
from fastbtl.support.checks import require_valid
from fastbtl.support.wording import offering


def read_games(cells: Cells) -> Found:
    cells = without_wrong_guesses(cells)
    request = cells.request
    if request.is_fixtures:
        return Found(pl.DataFrame(dict(_columns(cells))), request)
    for pair in ((request.score_a, request.score_b), (request.wins_a, request.wins_b)):
        # Such as home_goals, or FTHG, which was found by its order; but not score_a.
        is_tied = order_of(*pair) == request.order or (order_of(*pair).kind is None and "score_a" in request.guessed)
        if pair[0] and not is_tied:
            require_clear_side(request, pair[0])
    if request.order.kind == "winner" and (winners := cells.series(request.a)).dtype == pl.String:
        require_none((winners == request.b).fill_null(False), winners, ", as if a header in another order began here")
    with cells.only(cells.is_filled(request.a) & cells.is_filled(request.b)) as paired:
        is_played, counts, whole = _by_counts(paired) if request.wins_a else _by_shares(paired)
        with paired.only(is_played) as played:
            played = with_counts(played)
            columns = dict(_columns(played))
    frame = pl.DataFrame(columns | {name: each for name, each in counts._asdict().items() if len(each)})
    skipped = len(cells.frame) - len(frame)
    return Found(frame, played.request, whole, skipped, notes=tuple(doubts(played, frame)))


def _by_counts(cells: Cells) -> tuple[Mask, Counts, bool | None]:
    """Tell which rows have a result. For those, give the counts and whether each game is a win, a draw or a loss."""
    names = [cells.request.wins_a, cells.request.wins_b, *(cells.request.ties or ())]
    counts = list(map(cells.numbers, names))
    is_played: Mask = np.any(~np.isnan(counts), axis=0)
    with cells.only(is_played):
        won, lost, *ties = (require_valid(each[is_played], str(name)) for each, name in zip(counts, names, strict=True))
    return is_played, *from_counts(won, lost, np.sum(ties, axis=0) if ties else None)


def _by_shares(cells: Cells) -> tuple[Mask, Counts, bool | None]:
    request = cells.request
    if not request.has_result and request.draw is None:
        return np.ones(len(cells.frame), bool), *from_shares(NO_VALUES)
    is_drawn = cells.flags("draw")
    shares = np.where(is_drawn, 0.5, 1.0)
    if request.has_result:
        with cells.only(~is_drawn) as decided:
            shares[~is_drawn] = _by_points(decided) if request.score_a else shares_in_one_cell(decided)
    is_played = ~np.isnan(shares)
    return is_played, *from_shares(shares[is_played])


def _by_points(cells: Cells) -> Floats:
    names = cells.request.score_a, cells.request.score_b
    points = np.array(list(map(cells.numbers, names)))
    is_played = ~np.isnan(points).all(axis=0)
    for name, is_finite in zip(names, np.isfinite(points), strict=True):
        require_none(is_played & ~is_finite, cells.series(name), "; a game needs both sides' points")
    return (1 + np.sign(points[0] - points[1])) / 2


def _columns(cells: Cells) -> Iterator[tuple[str, pl.Series | Floats]]:
    """Give all that the rows hold beside their results, under the names of `Found`."""
    request = cells.request
    for role, (name, *_) in request.roles.items():
        if role in ("a", "b"):
            yield role, cells.labels(name)
        elif role in ("weights", "sampling_weights"):
            yield role, cells.counts(name)
        elif role in ("name_a", "name_b"):
            yield role, as_text(cells.series(name)).replace("", None)
        elif role in CATEGORIES:
            yield role, cells.series(name)
    if request.cluster is not None:
        require_none(~cells.is_filled(request.cluster), cells.series(request.cluster), "; each row needs its cluster")
    if request.date is not None:
        with offering("date_format"):
            dates = days(cells.series(request.date), request.date_format)
        yield "date", dates
    for at, name in enumerate(request.covariates):
        yield f"covariate {at}", _covariate(cells, name)
    if request.home_advantage:
        side = -1.0 if request.order.is_reversed else 1.0
        at_home = side if request.home is None else _covariate(cells, request.home)
        yield f"covariate {len(request.covariates)}", np.where(cells.flags("neutral"), 0.0, at_home)


def _covariate(cells: Cells, name: str) -> Floats:
    try:
        numbers = cells.numbers(name)
    except RowError as error:
        raise RowError(error.row, f"{error.cause}; covariates are numbers, each in a's favour") from None
    return covariate_column(numbers, name, len(cells.frame))
