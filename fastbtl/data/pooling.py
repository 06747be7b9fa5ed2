"""Add items to rows, and join two sets of rows. Items are matched by label."""

from dataclasses import replace
from typing import Any

import numpy as np

from fastbtl.compute.arrays import INDEX, NO_VALUES, Ints, Labels, read_only
from fastbtl.compute.grouping import looked_up
from fastbtl.data.assembly import assemble
from fastbtl.data.coded import is_none, objects
from fastbtl.data.columns import Columns, joined_columns
from fastbtl.data.labels import Index, label_of, of_one_type, united
from fastbtl.data.ledger import Ledger
from fastbtl.data.lineups import Lineups
from fastbtl.data.pairs import Counts, is_uneven
from fastbtl.data.rows import Rows, all_whole, rows_of_sets
from fastbtl.errors import DataError
from fastbtl.laplacian.graph.edges import Edges, join


def placed(values: np.ndarray, position: Ints, items: int, for_others: object) -> np.ndarray:
    """Put each item's value at its `position` among so many `items`."""
    spread = np.full(items, for_others, values.dtype)
    spread[position] = values
    return spread


def restated(rows: Rows, items: Labels, position: Ints) -> Rows:
    """Restate rows among more items. `position` has the place there of each of their own."""
    if items is rows.items:
        return rows
    n = len(items)

    def moved(values: np.ndarray | None, for_others: object) -> Any:
        return None if values is None else placed(values, position, n, for_others)

    edges = rows.games.edges
    counted = rows.counted
    if counted is not None:
        counts = (moved(each, 0) for each in (counted.wins, counted.draws, counted.losses))
        counted = Ledger(*counts, last_day=moved(counted.last_day, -np.inf))  # type: ignore[misc]
    return replace(
        rows,
        items=read_only(items),
        games=rows.games._replace(edges=Edges(looked_up(position, edges.a), looked_up(position, edges.b), n)),
        sets=None if rows.sets is None else rows.sets._replace(member=position[rows.sets.member]),
        teams=None if rows.teams is None else rows.teams.with_members(position[rows.teams.member]),
        names=moved(rows.names, None),
        roles=moved(rows.roles, None),
        merged_firsts=moved(rows.firsts, 0) if rows.merged_firsts is not None else None,
        counted=counted,
    )


def with_items(rows: Rows, labels: Labels) -> Rows:
    """Add, after the others, those of these items that the rows lack. Where ids meet text, all become text."""
    known, labels = of_one_type(rows.items, labels)
    added = labels[Index(known).find(labels) < 0]
    return restated(rows, objects([*known.tolist(), *added.tolist()]), np.arange(len(known), dtype=INDEX))


def pooled(first: Rows, second: Rows) -> Rows:
    """Put the rows of the second after those of the first."""
    if (first.sets is None) != (second.sets is None):
        raise DataError("rankings and games between two sides cannot be pooled")
    items, (of_first, of_second) = united(first.items, second.items)
    first = restated(first, items, of_first)
    second = restated(second, items, of_second)
    columns = joined_columns([first.columns, second.columns], [first.size, second.size])
    has_teams = first.teams is not None or second.teams is not None  # beside teams, an item is a team of one
    teams = first.sides.followed_by(second.sides) if has_teams else None
    pool = _pooled_games if first.sets is None else _pooled_sets
    return replace(
        pool(first, second, columns, teams),
        names=latest_given(first.names, second.names),
        roles=pooled_roles(items, first.roles, second.roles),
        keywords=first.keywords,
    )


def _pooled_games(first: Rows, second: Rows, columns: Columns, teams: Lineups | None) -> Rows:
    one, other = first.games.wins, second.games.wins
    counts = Counts(
        np.concatenate([one.of_a, other.of_a]),
        np.concatenate([one.of_b, other.of_b]),
        np.concatenate([one.draw_mass, other.draw_mass]) if one.has_draws or other.has_draws else NO_VALUES,
    )
    rows = assemble(first.items, join(first.games.edges, second.games.edges), counts, columns, teams)
    return replace(
        rows,
        whole=all_whole([first.whole, second.whole]),
        unequal_weights=first.unequal_weights or second.unequal_weights or columns.decays_unevenly,
        merged_firsts=first.firsts + second.firsts if rows.is_merged else None,
    )


def _pooled_sets(first: Rows, second: Rows, columns: Columns, teams: Lineups | None) -> Rows:
    sets = first.choice_sets.followed_by(second.choice_sets)
    # The sets of an older saved result do not say which ranking each came from, and so cannot give the ledger.
    counted = None if first.counted is None else first.ledger.plus(second.ledger)
    rows = rows_of_sets(first.items, sets, columns, teams)
    return replace(rows, unequal_weights=is_uneven(sets.weight), counted=counted)


def latest_given(earlier: Labels | None, later: Labels | None) -> Labels | None:
    """Take each item's name or role from the later rows if they give one."""
    if earlier is None or later is None:
        return later if earlier is None else earlier
    return np.where(is_none(later), earlier, later)


def pooled_roles(items: Labels, earlier: Labels | None, later: Labels | None) -> Labels | None:
    """Take each item's role from the rows that give one. Where both do, they must agree."""
    roles = latest_given(earlier, later)
    if earlier is None or roles is None:
        return roles
    has_changed = ~is_none(earlier) & (earlier != roles)
    if has_changed.any():
        at = has_changed.argmax()
        raise DataError(
            f"{label_of(items, at)} is in the column {earlier[at]!r} of the earlier events and in {roles[at]!r} of the "
            "new ones; give the new columns the same names as before"
        )
    return roles
