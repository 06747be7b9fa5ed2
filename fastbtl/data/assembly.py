"""Make Rows from numbered sides and their counts, or from two other Rows."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fastbtl.compute.arrays import INDEX, NO_VALUES, Floats, Ints, Labels, Mask, read_only
from fastbtl.compute.grouping import sum_by
from fastbtl.data.columns import Columns, joined_columns
from fastbtl.data.labels import encode, name_some
from fastbtl.data.pairs import Counts, Pairs, merge, require_valid_counts
from fastbtl.data.rows import Rows, all_whole, count_firsts, report_pairs
from fastbtl.errors import DataError, warn
from fastbtl.laplacian.graph.edges import Edges, degrees
from fastbtl.support.checks import SMALLEST
from fastbtl.support.text import how_many
from fastbtl.support.wording import option

_MOST_ROWS_FOR_SIDES = 250_000  # far more than a judging study has; past it, counting them would slow every fit


def assemble(items: Labels, sides: Edges, counts: Counts, columns: Columns | None = None) -> Rows:
    """Check the counts, and drop rows that are no games. Rows that no column tells apart are merged into pairs."""
    if not counts.draw_mass.any():
        counts = counts._replace(draw_mass=NO_VALUES)
    if columns is None or columns.is_empty:
        return _merged_rows(items, sides, counts)
    return _separate_rows(items, sides, counts, columns)


def _merged_rows(items: Labels, sides: Edges, counts: Counts) -> Rows:
    pairs, self_comparisons = merge(sides, Counts(*map(read_only, counts)))
    report_pairs(len(pairs.tally), self_comparisons)
    if len(sides.a) > _MOST_ROWS_FOR_SIDES:
        return Rows(read_only(items), pairs)
    return Rows(read_only(items), pairs, merged_firsts=count_firsts(sides, counts.wins_a, counts.wins_b))


def _separate_rows(items: Labels, sides: Edges, counts: Counts, columns: Columns) -> Rows:
    if not len(counts.wins_a):  # a won every game
        counts = Counts(np.ones(len(sides.a)), np.zeros(len(sides.a)), NO_VALUES)
    require_valid_counts(counts)
    games = unmerged(sides, counts)
    is_kept = games.wins.games > 0
    if "sampling_weights" in columns:
        is_kept &= columns.numbers["sampling_weights"] > 0
    self_comparisons = int(np.count_nonzero(is_kept & (sides.a == sides.b)))
    is_kept &= sides.a != sides.b
    if "decay" in columns:
        is_kept = _without_forgotten(items, games, columns.numbers["decay"], is_kept)
    report_pairs(int(np.count_nonzero(is_kept)), self_comparisons)

    rows = Rows(read_only(items), games, columns)
    if not is_kept.all():
        rows = rows.select(np.flatnonzero(is_kept))
    if rows.importance is not None and rows.weighted(2).wins.games.min() < SMALLEST:
        raise DataError(f"{option('sampling_weights')} span so much that a square is past the limit of {SMALLEST:g}")
    return rows


def unmerged(sides: Edges, counts: Counts) -> Pairs:
    """Give each row a tally of its own. The counts must hold both sides' wins."""
    columns = counts if len(counts.draw_mass) else (counts.wins_a, counts.wins_b)
    return Pairs(sides, np.column_stack(columns))


def _without_forgotten(items: Labels, games: Pairs, decay: Floats, is_kept: Mask) -> Mask:
    """Drop, with a warning, the rows whose weight has decayed past what the solver can hold."""
    is_remembered = is_kept & (games.wins.games * decay >= SMALLEST)
    forgotten = int(np.count_nonzero(is_kept & ~is_remembered))
    if forgotten:
        had_games = degrees(games.edges, is_kept.astype(float)) > 0
        has_games = degrees(games.edges, is_remembered.astype(float)) > 0
        warn_of_forgotten(forgotten, items, had_games & ~has_games)
    return is_remembered


def warn_of_forgotten(rows: int, items: Labels, left_out: Mask) -> None:
    """Say how many rows a half-life has erased, and which items that leaves with no games."""
    message = f"dropped {how_many(rows, 'row')} too old for {option('half_life')} to give a weight above {SMALLEST:g}"
    if left_out.any():
        message += f"; that leaves no games for {name_some(items, np.flatnonzero(left_out))}"
    warn(message)


def pooled(first: Rows, second: Rows) -> Rows:
    """Join two sets of games, whose items are matched by label."""
    _require_same_columns(first.columns, second.columns)
    items, positions = _common_items(first, second)
    in_first, in_second = positions
    one, other = first.games, second.games
    a = np.concatenate([in_first[one.edges.a], in_second[other.edges.a]])
    b = np.concatenate([in_first[one.edges.b], in_second[other.edges.b]])
    counts = Counts(
        np.concatenate([one.wins.of_a, other.wins.of_a]),
        np.concatenate([one.wins.of_b, other.wins.of_b]),
        np.concatenate([one.wins.draw_mass, other.wins.draw_mass]),
    )
    columns = joined_columns([first.columns, second.columns], [len(one.tally), len(other.tally)])
    return replace(
        assemble(items, Edges(a, b, len(items)), counts, columns),
        names=_pooled_names([first, second], positions, len(items)),
        whole=all_whole([first.whole, second.whole]),
        unequal_weights=first.unequal_weights or second.unequal_weights or columns.decays_unevenly,
        merged_firsts=sum_by(np.concatenate(positions), np.concatenate([first.firsts, second.firsts]), len(items)),
    )


def _require_same_columns(first: Columns, second: Columns) -> None:
    """Refuse columns that only one of the two has. A half-life is the exception."""
    optional = {"decay", "half_life"}
    for kind, of_first, of_second in zip(("covariates", "columns", "columns"), first, second, strict=True):
        one = sorted(of_first.keys() - optional)
        other = sorted(of_second.keys() - optional)
        if one != other:
            raise DataError(f"cannot pool {kind} {one} with {other}")


def _common_items(first: Rows, second: Rows) -> tuple[Labels, list[Ints]]:
    """Return the items of both, and the positions among them of the first's items and of the second's."""
    if np.array_equal(first.items, second.items):  # so that an order that the user gave is kept
        unchanged = np.arange(len(first.items), dtype=INDEX)
        return first.items, [unchanged, unchanged]
    return encode({"the first": first.items, "the second": second.items})


def _pooled_names(parts: Sequence[Rows], positions: Sequence[Ints], n: int) -> Labels | None:
    """Take each item's name from the last part that gives one."""
    if all(part.names is None for part in parts):
        return None
    names = np.full(n, None, object)
    for part, position in zip(parts, positions, strict=True):
        if part.names is not None:
            has_name = np.not_equal(part.names, None)  # type: ignore[call-overload]
            names[position[has_name]] = part.names[has_name]
    return names
