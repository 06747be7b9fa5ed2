"""Who played with whom: each member's usual team-mates, and the strongest line-ups."""

from typing import NamedTuple

import numpy as np

from fastbtl.compute.arrays import Floats, Ints
from fastbtl.compute.grouping import sum_by
from fastbtl.data.columns import days_of
from fastbtl.data.lineups import Lineups
from fastbtl.data.rows import Rows
from fastbtl.model.terms.covariates import SIZE
from fastbtl.results.board import Board
from fastbtl.results.display import count_text, labels_of
from fastbtl.results.page.unit import Unit
from fastbtl.results.view import View
from fastbtl.support.text import isolated

_STRONGEST = 10
_MOST_NAMED = 11  # members of one team
_LEAST_USUAL = 2  # games; a line-up that played only once is nobody's usual one


class Played(NamedTuple):
    """The distinct line-ups, and how many games each played."""

    lineups: Lineups
    games: Floats


class Lineup(NamedTuple):
    """`behind` is its rating less that of the strongest."""

    members: str
    behind: str
    games: str


class Teams(NamedTuple):
    """`usual_mates` is keyed by the items' positions. Both are empty for a fit of single items."""

    usual_mates: dict[int, str]
    strongest: list[Lineup]


def teams_of(board: Board, unit: Unit) -> Teams:
    if not board.view.fit.predictor.has_teams:
        return Teams({}, [])
    played = _played(board)
    return Teams(_usual_mates(board.view, played), _strongest(board, played, unit))


def _usual_mates(view: View, played: Played) -> dict[int, str]:
    """Name the others in the line-up that each item was in most often."""
    lineups, games = played
    lineup_of_member = lineups.lineup_of_member
    by_falling_games = np.argsort(-games[lineup_of_member], kind="stable")
    items, first = np.unique(lineups.member[by_falling_games], return_index=True)
    usual = lineup_of_member[by_falling_games[first]]
    is_told = (games[usual] >= _LEAST_USUAL) & (lineups.sizes[usual] > 1)
    mates = {}
    for item, lineup in zip(items[is_told].tolist(), usual[is_told].tolist(), strict=True):
        members = _members(lineups, lineup)
        mates[item] = _listed(view, members[members != item])
    return mates


def _strongest(board: Board, played: Played, unit: Unit) -> list[Lineup]:
    """List the strongest line-ups, among those whose members are all in a main component of the board."""
    view = board.view
    lineups, games = played
    on_board = [position for rows in board.main_components().values() for position in board.positions[rows]]
    is_on_board = np.isin(lineups.member, on_board)
    candidates = np.flatnonzero(lineups.totals(is_on_board.astype(int)) == lineups.sizes)
    worth_of_member = view.fit.coef[SIZE] if view.fit.predictor.covariates.has_size else 0.0
    scores = lineups.totals(view.scores[lineups.member] + worth_of_member)
    strongest = candidates[np.argsort(-scores[candidates], kind="stable")[:_STRONGEST]]
    return [
        Lineup(
            members=_listed(view, _members(lineups, lineup)),
            behind=unit.spell_signed(unit.per_score * (scores[lineup] - scores[strongest[0]])),
            games=count_text(games[lineup]),
        )
        for lineup in strongest
    ]


def _played(board: Board) -> Played:
    """Count the games of each line-up: up to the view's day, in its group, and since any `active_since`."""
    rows = board.view.rows_so_far
    if board.options.active_since is not None:
        rows = rows.select(rows.columns.numbers["date"] >= days_of(board.options.active_since))
    sides = rows.sides
    # A sum of random 64-bit numbers, one a member, tells line-ups apart whatever the order of their members.
    tag_of_item = np.random.default_rng(0).integers(2**64, size=len(rows.items), dtype=np.uint64)
    _, first_side, lineup = np.unique(sides.totals(tag_of_item[sides.member]), return_index=True, return_inverse=True)
    return Played(sides.select(first_side), sum_by(lineup, _games_of_sides(rows), len(first_side)))


def _games_of_sides(rows: Rows) -> Floats:
    if rows.sets is None:
        return rows.games.wins.games.repeat(2)
    return rows.sets.fields.spread(rows.sets.games)


def _members(lineups: Lineups, lineup: int) -> Ints:
    return lineups.member[lineups.start[lineup] : lineups.start[lineup + 1]]


def _listed(view: View, members: Ints) -> str:
    labels = list(map(isolated, labels_of(view.fit.rows, members[:_MOST_NAMED])))
    if len(members) > _MOST_NAMED:
        labels.append(f"{len(members) - _MOST_NAMED:,} more")
    return " & ".join(labels)
