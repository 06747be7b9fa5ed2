"""Make Rows from numbered sides and their counts."""

from dataclasses import replace

import numpy as np

from fastbtl.compute.arrays import NO_VALUES, Labels, Mask, read_only
from fastbtl.data.columns import Columns
from fastbtl.data.labels import name_some
from fastbtl.data.lineups import Lineups
from fastbtl.data.pairs import Counts, Pairs, merge, require_valid_counts
from fastbtl.data.rows import Rows, count_firsts, report_pairs
from fastbtl.errors import DataError, warn
from fastbtl.laplacian.graph.edges import Edges
from fastbtl.support.checks import SMALLEST
from fastbtl.support.text import how_many
from fastbtl.support.wording import option

_MOST_ROWS_FOR_SIDES = 250_000  # far more than a judging study has; past it, counting them would slow every fit


def assemble(
    items: Labels, sides: Edges, counts: Counts, columns: Columns | None = None, teams: Lineups | None = None
) -> Rows:
    """Check the counts, and drop rows that are no games. Rows that no column tells apart are merged into pairs.

    With `teams`, `sides` names the first member of each.
    """
    if not counts.draw_mass.any():
        counts = counts._replace(draw_mass=NO_VALUES)
    columns = Columns() if columns is None else columns
    if columns.is_empty and teams is None:
        return _merged_rows(items, sides, counts)
    return _separate_rows(items, sides, counts, columns, teams)


def _merged_rows(items: Labels, sides: Edges, counts: Counts) -> Rows:
    pairs, self_comparisons = merge(sides, Counts(*map(read_only, counts)))
    report_pairs(len(pairs.tally), self_comparisons)
    if len(sides.a) > _MOST_ROWS_FOR_SIDES:
        return Rows(read_only(items), pairs)
    return Rows(read_only(items), pairs, merged_firsts=count_firsts(sides, counts.wins_a, counts.wins_b))


def _separate_rows(items: Labels, sides: Edges, counts: Counts, columns: Columns, teams: Lineups | None) -> Rows:
    if not len(counts.wins_a):  # a won every game
        counts = Counts(np.ones(len(sides.a)), np.zeros(len(sides.a)), NO_VALUES)
    require_valid_counts(counts)
    rows = Rows(read_only(items), unmerged(sides, counts), columns, teams=teams)
    is_kept = _is_a_game(rows)
    if not is_kept.all():
        rows = replace(rows, columns=columns.numbered(rows.size)).select(np.flatnonzero(is_kept))
    if rows.importance is not None and rows.weighted(2).wins.games.min() < SMALLEST:
        raise DataError(f"{option('sampling_weights')} span so much that a square is past the limit of {SMALLEST:g}")
    return rows


def unmerged(sides: Edges, counts: Counts) -> Pairs:
    """Give each row a tally of its own. The counts must hold both sides' wins."""
    columns = counts if len(counts.draw_mass) else (counts.wins_a, counts.wins_b)
    return Pairs(sides, np.column_stack(columns))


def _is_a_game(rows: Rows) -> Mask:
    """Tell which rows count, and warn of those that were meant to and cannot."""
    is_kept = rows.games.wins.games > 0
    if "sampling_weights" in rows.columns:
        is_kept &= rows.columns.numbers["sampling_weights"] > 0
    a, b, _ = rows.games.edges
    has_repeat = a == b if rows.teams is None else rows.participants.has_repeat()
    repeats = int(np.count_nonzero(is_kept & has_repeat))
    is_kept &= ~has_repeat
    if "decay" in rows.columns:
        is_kept = _without_forgotten(rows, is_kept)
    report_pairs(int(np.count_nonzero(is_kept)), repeats, of_teams=rows.teams is not None)
    return is_kept


def _without_forgotten(rows: Rows, is_kept: Mask) -> Mask:
    """Drop, with a warning, the rows whose weight has decayed past what the solver can hold."""
    is_remembered = is_kept & (rows.games.wins.games * rows.columns.numbers["decay"] >= SMALLEST)
    forgotten = int(np.count_nonzero(is_kept & ~is_remembered))
    if forgotten:
        had_games = rows.by_item(is_kept.astype(float)) > 0
        has_games = rows.by_item(is_remembered.astype(float)) > 0
        warn_of_forgotten(forgotten, rows.items, had_games & ~has_games)
    return is_remembered


def warn_of_forgotten(rows: int, items: Labels, left_out: Mask) -> None:
    """Say how many rows a half-life has erased, and which items that leaves with no games."""
    message = f"dropped {how_many(rows, 'row')} too old for {option('half_life')} to give a weight above {SMALLEST:g}"
    if left_out.any():
        message += f"; that leaves no games for {name_some(items, np.flatnonzero(left_out))}"
    warn(message)
