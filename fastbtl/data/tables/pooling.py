"""Join the games of several tables, weight them, and say what deserves a second look."""

import unicodedata
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fastbtl.compute.arrays import INDEX, NO_VALUES, Floats, Labels
from fastbtl.compute.threads import using_threads
from fastbtl.data.labels import Coded, Column, encode_sides, length, objects
from fastbtl.data.pairs import Counts, is_uneven
from fastbtl.data.rows import Rows, assemble, joined_columns
from fastbtl.data.tables.frames import Games
from fastbtl.data.tables.layouts import Layout
from fastbtl.errors import warn


def pool(tables: Sequence[Games], latest: float = -np.inf) -> Games:
    """One table whose counts include the weights. Any decay is up to its own last day, or `latest`."""
    first, sizes = tables[0], [length(games.a) for games in tables]

    def joined(columns: Sequence[Floats], default: float) -> Floats:
        if len(columns) == 1 or not any(map(len, columns)):
            return columns[0]
        return np.concatenate([c if len(c) else np.full(size, default) for c, size in zip(columns, sizes, strict=True)])

    counts = Counts(*map(joined, zip(*(games.counts for games in tables), strict=True), (1.0, 0.0, 0.0)))
    weights, names = joined([games.weights for games in tables], 1.0), list(first.columns.covariates)
    # Each file spells its covariates in its own way.
    renamed = [
        g.columns._replace(covariates=dict(zip(names, g.columns.covariates.values(), strict=True))) for g in tables
    ]
    columns = joined_columns(renamed, sizes)
    if first.layout.half_life is not None:
        days = columns.numbers["date"]
        decay = 0.5 ** ((days.max(initial=latest) - days) / first.layout.half_life)
        columns = columns._replace(numbers={**columns.numbers, "decay": decay})
    wholes = {games.whole for games in tables}
    whole = False if False in wholes else None if None in wholes else True
    a, b = _join_labels([games.a for games in tables], [games.b for games in tables])
    return Games(a, b, counts.times(weights), weights, whole, columns, first.layout, sum(g.skipped for g in tables))


def rows_in(tables: Sequence[Games]) -> Rows:
    games = pool(tables)
    warn_of_missing_results([table.layout for table in tables], games.skipped)
    with using_threads():
        items, sides = encode_sides(games.a, games.b)
        warn_of_lookalikes(items)
        rows = assemble(items, sides, games.counts, games.columns)
    unequal = is_uneven(games.weights) or is_uneven(games.columns.numbers.get("decay", NO_VALUES))
    return replace(rows, whole=games.whole, unequal_weights=unequal)


def _join_labels(firsts: list[Column], seconds: list[Column]) -> tuple[Column, Column]:
    """Where integers meet text, as when a CSV file joins a Parquet file, all become text."""
    sides = firsts, seconds
    if len({getattr(column, "dtype", None) for column in firsts + seconds} - {None}) == 1 and not any(
        isinstance(column, Coded) for column in firsts + seconds
    ):
        a, b = (side[0] if len(side) == 1 else np.concatenate(side) for side in sides)
        return a, b
    coded = [[c if isinstance(c, Coded) else Coded(*np.unique(c, return_inverse=True)) for c in side] for side in sides]
    values = [[value for column in side for value in column.values.tolist()] for side in coded]
    if {int, str} <= {*map(type, values[0]), *map(type, values[1])}:
        values = [list(map(str, side)) for side in values]
    a, b = (Coded(objects(labels), _join_codes(side)) for labels, side in zip(values, coded, strict=True))
    return a, b


def _join_codes(columns: list[Coded]) -> Floats:
    offsets = np.cumsum([0, *(len(column.values) for column in columns)], dtype=INDEX)
    return np.concatenate([column.codes + offset for column, offset in zip(columns, offsets, strict=False)])


def warn_of_missing_results(layouts: Sequence[Layout], skipped: int) -> None:
    for name in dict.fromkeys(layout.a for layout in layouts if layout.lacks_result):
        warn(f"no result column was named or found, so {name!r} is taken to have won every game")
    if skipped:
        warn(f"skipped {skipped:,} row{'s' * (skipped > 1)} with no result yet")


def warn_of_lookalikes(items: Labels) -> None:
    if items.dtype.kind not in "OU" or not len(items) or not isinstance(items[0], str):
        return
    first: dict[str, str] = {}
    keys = (unicodedata.normalize("NFKC", " ".join(label.split())).casefold() for label in items)
    keys = (key.removesuffix(".0").removesuffix(".") for key in keys)
    twins = [
        (twin, label) for label, key in zip(items, keys, strict=True) if (twin := first.setdefault(key, label)) != label
    ]
    if twins:
        shown = "; ".join(f"{one!a} and {other!a}" for one, other in twins[:3])
        more = f"; and {len(twins) - 3:,} more" * (len(twins) > 3)
        warn(
            "some labels differ only in case, spacing, Unicode form or a final '.' or '.0', "
            f"and count as different items: {shown}{more}"
        )
