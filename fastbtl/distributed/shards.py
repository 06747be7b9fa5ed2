"""From partitions of rows to shards of distinct pairs: one pass finds the items, and a second feeds Dask's shuffle."""

from typing import NamedTuple

import dask.dataframe as dd
import numpy as np
import pandas as pd
from dask import delayed
from distributed import Client, Future

from fastbtl.compute.arrays import INDEX, NO_VALUES, Floats, Labels, read_only
from fastbtl.data.assembly import warn_of_forgotten
from fastbtl.data.coded import objects
from fastbtl.data.labels import Index, encode
from fastbtl.data.ledger import Ledger, ledger_of
from fastbtl.data.pairs import Counts, Pairs, merge
from fastbtl.data.rows import all_whole
from fastbtl.distributed.cluster import Rounds, refusal
from fastbtl.distributed.sources import Reader
from fastbtl.errors import DataError
from fastbtl.laplacian.graph.edges import Edges, degrees
from fastbtl.reading.request import Request
from fastbtl.reading.rows.pooling import Found, Games, games_in
from fastbtl.support.checks import SMALLEST
from fastbtl.support.wording import Flags, current_flags, option, using_flags

SHARD_ROWS = 2_000_000
_LARGEST_SHARD = 4_000_000  # pairs
_TALLY = ("wins_a", "wins_b", "draw_mass")


class Survey(NamedTuple):
    """What the driver must know of the rows. The ranges hold the least and the greatest value, if there are any."""

    items: Labels
    rows: int
    selves: int
    skipped: int
    weight_range: Floats
    day_range: Floats
    has_draws: bool
    layouts: tuple[Request, ...]
    notes: tuple[str, ...]
    whole: bool | None


def _extent(*values: Floats) -> Floats:
    joined = np.concatenate(values)
    return np.array([joined.min(), joined.max()]) if len(joined) else joined


def _found(read: Reader) -> Found:
    if "event" in (found := read()).frame:
        raise refusal(f"a ranking or a choice, as in PrefLib or with {option('event')} or {option('chosen')},")
    return found


def _survey(read: Reader, flags: Flags) -> Survey | DataError:
    """A fault is returned, since a worker would log one that is raised."""
    try:
        with using_flags(flags):
            found = _found(read)
            items, sides, counts, weights, columns = games_in(found.frame, found.request)
    except DataError as error:
        return error
    played = (counts.wins_a + counts.wins_b > 0) if len(counts.wins_a) else True
    return Survey(
        items,
        len(sides.a),
        int(np.count_nonzero((sides.a == sides.b) & played)),
        found.skipped,
        _extent(weights[weights > 0]),
        _extent(columns.numbers.get("date", NO_VALUES)),
        bool(counts.draw_mass.any()),
        (found.request,),
        found.notes,
        found.whole,
    )


def _is_text(items: Labels) -> bool:
    return len(items) > 0 and isinstance(items[0], str)


def _as_text(items: Labels) -> Floats:
    return items if _is_text(items) else objects(list(map(str, items.tolist())))


def _join_surveys(one: Survey | DataError, other: Survey | DataError) -> Survey | DataError:
    if isinstance(one, DataError) or isinstance(other, DataError):
        return one if isinstance(one, DataError) else other
    known = [items for items in (one.items, other.items) if len(items)] or [one.items]
    if any(map(_is_text, known)):
        known = list(map(_as_text, known))
    if len({items.dtype for items in known}) > 1:
        known = [objects(items.tolist()) for items in known]
    return Survey(
        encode({"items": np.concatenate(known)})[0],
        one.rows + other.rows,
        one.selves + other.selves,
        one.skipped + other.skipped,
        _extent(one.weight_range, other.weight_range),
        _extent(one.day_range, other.day_range),
        one.has_draws or other.has_draws,
        tuple(dict.fromkeys(one.layouts + other.layouts)),
        tuple(dict.fromkeys(one.notes + other.notes)),
        all_whole([one.whole, other.whole]),
    )


def survey(rounds: Rounds, readers: list[Reader | Future]) -> Survey:
    found = rounds.reduce(_join_surveys, rounds.map(_survey, readers, shared=[current_flags()]))
    if isinstance(found, DataError):
        raise found
    return found


def _as_frame(pairs: Pairs, source: int, width: int) -> pd.DataFrame:
    columns = {"a": pairs.edges.a, "b": pairs.edges.b, "source": np.full(len(pairs.tally), source, INDEX)}
    return pd.DataFrame(columns | {name: getattr(pairs, name) for name in _TALLY[:width]})


def _numbered(read: Reader, index: Index, latest: float) -> tuple[Games, Edges]:
    found = _found(read)
    games = games_in(found.frame, found.request, latest)
    position = index.find(_as_text(games.items) if _is_text(index.items) else games.items).astype(INDEX)
    return games, Edges(position[games.sides.a], position[games.sides.b], len(index.items))


def _merged_partition(read: Reader, source: int, index: Index, latest: float, width: int) -> pd.DataFrame:
    """Merging before the shuffle spares the network every repeat within a partition."""
    games, sides = _numbered(read, index, latest)
    counts = games.counts.times(games.columns.numbers.get("decay", NO_VALUES))
    if "decay" in games.columns:
        counts = counts.times((counts.wins_a + counts.wins_b >= SMALLEST).astype(float))
    return _as_frame(merge(sides, Counts(*map(read_only, counts)))[0], source, width)


def _dated_ledger(read: Reader, index: Index, latest: float) -> tuple[Ledger, int, Floats]:
    """With the rows that a half-life forgets, and each item's games in them."""
    games, sides = _numbered(read, index, latest)
    counts, numbers = games.counts.times(np.ones(len(sides.a))), games.columns.numbers
    rows = Pairs(
        sides, np.column_stack([counts.wins_a, counts.wins_b, *[counts.draw_mass] * bool(len(counts.draw_mass))])
    )
    played = (rows.games > 0) & (sides.a != sides.b)
    forgotten = played & (rows.games * numbers.get("decay", 1.0) < SMALLEST)
    ledger = ledger_of(rows.select(played & ~forgotten), numbers["date"][played & ~forgotten])
    return ledger, int(forgotten.sum()), degrees(sides, 1.0 * forgotten)


def dated_ledger(rounds: Rounds, readers: list[Reader | Future], found: Survey) -> Ledger:
    """Merged pairs have no dates, and their counts have decayed, so this takes a pass of its own."""
    parts = rounds.map(_dated_ledger, readers, shared=(Index(found.items), found.day_range.max(initial=-np.inf)))
    ledger, forgotten, of_items = rounds.reduce(lambda x, y: (x[0].plus(y[0]), x[1] + y[1], x[2] + y[2]), parts)
    if forgotten:
        warn_of_forgotten(forgotten, found.items, (of_items > 0) & (ledger.games == 0))
    return ledger


def _merged_shard(frame: pd.DataFrame, n: int) -> Pairs:
    """Rows arrive in any order. Sorting them by source makes a recomputed shard equal the lost one, bit for bit."""
    order = np.argsort(frame["source"].to_numpy(), kind="stable")
    a, b = (frame[name].to_numpy()[order] for name in "ab")
    tally = (frame[name].to_numpy()[order] if name in frame else NO_VALUES for name in _TALLY)
    return merge(Edges(a, b, n), Counts(*map(read_only, tally)))[0]


def shuffle(rounds: Rounds, readers: list[Reader | Future], found: Survey) -> list[Future]:
    """Futures of Pairs, with every pair in exactly one."""
    client, n, width = rounds.client, len(found.items), 2 + bool(found.has_draws)
    shared = rounds.share(Index(found.items)), found.day_range.max(initial=-np.inf), width
    tasks = [delayed(_merged_partition)(read, source, *shared) for source, read in enumerate(readers)]
    nothing = Pairs(Edges(np.empty(0, INDEX), np.empty(0, INDEX), n), np.empty((0, width)))
    rows = dd.from_delayed(tasks, meta=_as_frame(nothing, 0, width), verify_meta=False)
    count = max(-(-found.rows // SHARD_ROWS), len(client.nthreads()), 1)
    with client.as_current():
        shuffled = rows.shuffle(["a", "b"], npartitions=count, ignore_index=True, shuffle_method="p2p").to_delayed()
    return client.compute([delayed(_merged_shard)(part, n) for part in shuffled])


def joined(*shards: Pairs) -> Pairs:
    a, b = (np.concatenate([shard.edges[end] for shard in shards]) for end in (0, 1))
    return Pairs(Edges(a, b, shards[0].edges.n), np.concatenate([shard.tally for shard in shards]))


def coalesce(client: Client, shards: list[Future], pairs: int) -> list[Future]:
    """Fewer, larger shards, since in every round each one returns a number for every item."""
    workers = max(len(client.nthreads()), 1)
    count = min(len(shards), workers * -(-pairs // (workers * _LARGEST_SHARD)))
    if count == len(shards):
        return shards
    return [client.submit(joined, *shards[first::count], pure=False) for first in range(count)]
