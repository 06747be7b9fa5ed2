"""Tables with two sides in each row."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from fastbtl.compute.arrays import NO_VALUES, Floats, Mask
from fastbtl.data.numbers import covariate_column
from fastbtl.data.pairs import Counts, from_counts, from_shares
from fastbtl.data.series import as_text, distinct
from fastbtl.errors import DataError, RowError
from fastbtl.reading.request import Request
from fastbtl.reading.roles.layouts import order_of
from fastbtl.reading.rows.cells import Cells, derived, require_none
from fastbtl.reading.rows.checked import CheckedTable
from fastbtl.reading.rows.circumstances import circumstances
from fastbtl.reading.rows.doubts import doubts, with_counts, without_wrong_guesses
from fastbtl.reading.rows.teams import names_of_members, with_teams
from fastbtl.reading.rows.verdicts import margins_in, require_clear_side, shares_in_one_cell
from fastbtl.support.checks import LARGEST, require_valid
from fastbtl.support.wording import option


def read_games(cells: Cells) -> CheckedTable:
    """Read and check the games. A row with a blank side or no result is skipped."""
    cells, of_teams = with_teams(without_wrong_guesses(cells), "a", "b")
    request = cells.request
    if request.is_fixtures:
        return CheckedTable(pl.DataFrame(dict(_columns(cells))), request, notes=tuple(of_teams))
    _require_clear_pair(request, request.score_a, request.score_b)
    _require_clear_pair(request, request.wins_a, request.wins_b)
    _refuse_reversed_header(cells)
    with cells.only(cells.has_side("a") & cells.has_side("b")) as paired:
        is_played, counts, whole = _by_counts(paired) if request.wins_a else _by_shares(paired)
        with paired.only(is_played) as played:
            played = with_counts(played)
            columns = dict(_columns(played))
            columns |= _margins(played, counts)
    results = {name: column for name, column in counts._asdict().items() if len(column)}
    frame = pl.DataFrame(columns | results)
    skipped = len(cells.frame) - len(frame)
    names = names_of_members(played) if frame["a"].dtype == pl.List else None
    return CheckedTable(frame, played.request, whole, skipped, (*of_teams, *doubts(played, frame)), names=names)


def _require_clear_pair(request: Request, for_a: str | None, for_b: str | None) -> None:
    """Check two columns of points or of wins whose names do not tie them to the sides, such as score_a and score_b."""
    if not for_a:
        return
    order = order_of(for_a, for_b)
    is_named_like_sides = order == request.order  # as home_goals is
    is_tied_by_layout = order.kind is None and "score_a" in request.guessed  # as FTHG is
    if not is_named_like_sides and not is_tied_by_layout:
        require_clear_side(request, for_a)


def _refuse_reversed_header(cells: Cells) -> None:
    """Refuse a winner that is named like the column of losers, as where two files were joined."""
    request = cells.request
    winners = cells.series(request.a)
    if request.order.kind == "winner" and winners.dtype == pl.String:
        require_none((winners == request.b).fill_null(False), winners, ", as if a header in another order began here")


def _by_counts(cells: Cells) -> tuple[Mask, Counts, bool | None]:
    """Tell which rows have a result. For those, give the counts and whether each game is a win, a draw or a loss."""
    names = [cells.request.wins_a, cells.request.wins_b, *(cells.request.ties or ())]
    columns = [cells.numbers(name) for name in names]
    is_played: Mask = np.any(~np.isnan(columns), axis=0)
    with cells.only(is_played):
        checked = [require_valid(column[is_played], str(name)) for column, name in zip(columns, names, strict=True)]
    won, lost, *ties = checked
    counts, whole = from_counts(won, lost, np.sum(ties, axis=0) if ties else None)
    return is_played, counts, whole


def _by_shares(cells: Cells) -> tuple[Mask, Counts, bool | None]:
    """Read one game a row, and return what `_by_counts` does."""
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
    """Give a's share of each win from both sides' points, or NaN where both are blank."""
    names = cells.request.score_a, cells.request.score_b
    points = np.array(list(map(cells.numbers, names)))
    is_played = ~np.isnan(points).all(axis=0)
    for name, is_finite in zip(names, np.isfinite(points), strict=True):
        require_none(is_played & ~is_finite, cells.series(name), "; a game needs both sides' points")
    return (1 + np.sign(points[0] - points[1])) / 2


def _margins(cells: Cells, counts: Counts) -> dict[str, Floats]:
    """Give a's points less b's as the column "margin", if the points are what decided every game."""
    request = cells.request
    if request.score_a:
        with cells.only(is_decided := ~cells.flags("draw")) as decided:
            margins = np.zeros(len(cells.frame))
            margins[is_decided] = decided.numbers(request.score_a) - decided.numbers(request.score_b)
    elif request.score:
        margins = np.where(cells.flags("draw"), 0.0, margins_in(distinct(cells.series(request.score)), request))
    else:
        return {}
    is_usable = (np.sign(margins) == np.sign(counts.wins_a - counts.wins_b)) & (np.abs(margins) <= LARGEST)
    return {"margin": margins} if is_usable.all() else {}


def _columns(cells: Cells) -> Iterator[tuple[str, pl.Series | Floats]]:
    """Give all that the rows hold beside their results, under the names of `CheckedTable`."""
    request = cells.request
    yield "a", cells.side("a")
    yield "b", cells.side("b")
    if request.name_a is not None and derived("a") not in cells.frame:
        if len(request.roles["name_a"]) + len(request.roles["name_b"]) > 2:
            raise DataError(f"{option('name_a')} and {option('name_b')} need one column each, as a and b have")
        for role in ("name_a", "name_b"):
            yield role, as_text(cells.series(getattr(request, role))).replace("", None)
    yield from circumstances(cells)
    for at, name in enumerate(request.covariates):
        yield f"covariate {at}", _covariate(cells, name)
    if request.home_advantage:
        yield f"covariate {len(request.covariates)}", _home_covariate(cells)


def _home_covariate(cells: Cells) -> Floats:
    """Give 1 where a is at home, -1 where b is, and 0 on neutral ground."""
    request = cells.request
    by_custom = -1.0 if request.order.is_reversed else 1.0
    at_home = by_custom if request.home is None else _covariate(cells, request.home)
    return np.where(cells.flags("neutral"), 0.0, at_home)


def _covariate(cells: Cells, name: str) -> Floats:
    try:
        numbers = cells.numbers(name)
    except RowError as error:
        raise RowError(error.row, f"{error.cause}; covariates are numbers, each in a's favour") from None
    return covariate_column(numbers, name, len(cells.frame))
