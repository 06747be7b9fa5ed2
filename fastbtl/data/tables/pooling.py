"""Join the games of several tables into Rows, and say what deserves a second look."""

import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import chain

import numpy as np

from fastbtl.compute.arrays import NO_VALUES, Floats, Labels, read_only
from fastbtl.compute.threads import using_threads
from fastbtl.data.choices import ranked_rows
from fastbtl.data.columns import joined_columns
from fastbtl.data.labels import encode, encode_sides, joined_labels, length
from fastbtl.data.pairs import Counts, is_uneven
from fastbtl.data.rows import Rows, all_whole, assemble
from fastbtl.data.tables import cells
from fastbtl.data.tables.games import Finishers, Games
from fastbtl.errors import DataError, warn
from fastbtl.laplacian.graph.edges import Edges


def pool(tables: Sequence[Games], latest: float = -np.inf) -> Games:
    """One table whose counts include the weights. Any decay is up to its own last day, or `latest`."""
    first, sizes = tables[0], [length(games.a) for games in tables]

    def joined(columns: Sequence[Floats], default: float) -> Floats:
        if len(columns) == 1 or not any(map(len, columns)):
            return columns[0]
        return np.concatenate([c if len(c) else np.full(size, default) for c, size in zip(columns, sizes, strict=True)])

    counts = Counts(*map(joined, zip(*(games.counts for games in tables), strict=True), (1.0, 0.0, 0.0)))
    weights, spelled = joined([games.weights for games in tables], 1.0), list(first.columns.covariates)
    # Each file spells its covariates in its own way.
    parts = [
        g.columns._replace(covariates=dict(zip(spelled, g.columns.covariates.values(), strict=True))) for g in tables
    ]
    columns = joined_columns(parts, sizes)
    if first.layout.half_life is not None:
        half_life = np.full(sum(sizes), float(first.layout.half_life))
        columns = columns._replace(numbers={**columns.numbers, "half_life": half_life}).decayed(latest)
    a, b = joined_labels([games.a for games in tables], [games.b for games in tables])
    return Games(
        a, b, counts.times(weights), first.layout, weights, all_whole(games.whole for games in tables), columns
    )


def rows_in(tables: Sequence[Games | Finishers], *, keep_rows: bool = False) -> Rows:
    """With `keep_rows`, games are not merged even where nothing else tells them apart."""
    races, games = (
        [each for each in tables if isinstance(each, Finishers)],
        [each for each in tables if isinstance(each, Games)],
    )
    if races and games:
        raise DataError("rankings and games between two items cannot be read together")
    report(chain.from_iterable(table.notes for table in tables), sum(table.skipped for table in tables))
    with using_threads():
        rows = _ranked(races) if races else _paired(games, keep_rows)
    warn_of_lookalikes(rows.items)
    return rows


def _paired(tables: Sequence[Games], keep_rows: bool) -> Rows:
    games = pool(tables)
    items, sides = encode_sides(games.a, games.b)
    rows = assemble(items, sides, games.counts, games.columns.numbered(len(sides.a)) if keep_rows else games.columns)
    unequal = is_uneven(games.weights) or is_uneven(games.columns.numbers.get("decay", NO_VALUES))
    return replace(rows, whole=games.whole, unequal_weights=unequal, names=_names(tables, sides))


def _names(tables: Sequence[Games], sides: Edges) -> Labels | None:
    """Each item's, from the last row that gives one."""
    if not any(table.names for table in tables):
        return None
    names, first = np.full(sides.n, None, object), 0
    for table in tables:
        stop = first + length(table.a)
        for codes, series in zip(sides[:2], table.names, strict=False):
            text, row = cells.as_text(series), np.full(sides.n, -1)
            named = np.flatnonzero((text != "").to_numpy())
            row[codes[first:stop][named]] = named
            names[row >= 0] = text.gather(row[row >= 0]).str.strip_chars().to_list()
        first = stop
    return read_only(names)


def _ranked(tables: Sequence[Finishers]) -> Rows:
    offsets = np.cumsum([0, *(len(table.weights) for table in tables)])
    event = np.concatenate([table.event + offset for table, offset in zip(tables, offsets, strict=False)])
    if not len(event):
        raise DataError("there are no rankings")
    items, (member,) = encode({"entrant": joined_labels([table.entrant for table in tables])[0]})
    position, weights = (np.concatenate([getattr(table, name) for table in tables]) for name in ("position", "weights"))
    order = np.lexsort((position, event))
    return ranked_rows(items, np.bincount(event, minlength=len(weights)), member[order], position[order], weights)


def report(notes: Iterable[str], skipped: int) -> None:
    for note in dict.fromkeys(notes):
        warn(note)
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
