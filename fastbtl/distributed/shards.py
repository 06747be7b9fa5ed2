"""From partitions of rows to shards of distinct pairs: one pass finds the items, and a second feeds Dask's shuffle."""

import math
from typing import NamedTuple

import dask.dataframe as dd
import numpy as np
import pandas as pd
from dask import delayed
from distributed import Client, Future

from fastbtl.compute.arrays import INDEX, NO_VALUES, Floats, Labels, read_only
from fastbtl.data.assembly import unmerged, warn_of_forgotten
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
from fastbtl.reading.rows.checked import CheckedTable
from fastbtl.reading.rows.joining import Games, games_in
from fastbtl.support.checks import SMALLEST
from fastbtl.support.wording import Flags, current_flags, option, using_flags

SHARD_ROWS = 2_000_000
_LARGEST_SHARD = 4_000_000  # pairs
_TALLY = ("wins_a", "wins_b", "draw_mass")


class Survey(NamedTuple):
    """What the driver must know of the rows.

    `selves` counts the self-comparisons. Each range holds the least and the greatest value, or is empty.
    """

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

    @property
    def last_day(self) -> float:
        """The day that ages are counted from; minus infinity if there are no dates."""
        return self.day_range.max(initial=-np.inf)


def _extent(*values: Floats) -> Floats:
    """Return the least and the greatest of all the values, or nothing if there are none."""
    joined = np.concatenate(values)
    return np.array([joined.min(), joined.max()]) if len(joined) else joined


def _read_games(read: Reader) -> CheckedTable:
    """Read a partition, and refuse it unless it holds games between two items."""
    table = read()
    if "event" in table.frame:
        raise refusal(f"a ranking or a choice, as in PrefLib or with {option('event')} or {option('chosen')},")
    if table.frame["a"].dtype.is_nested():
        raise refusal("a table of teams")
    return table._replace(frame=table.frame.drop("row", "margin", strict=False))


def _survey(read: Reader, flags: Flags) -> Survey | DataError:
    """Survey one partition. A fault is returned, since a worker would log one that is raised."""
    try:
        with using_flags(flags):
            table = _read_games(read)
            items, sides, counts, weights, columns, _ = games_in(table.frame, table.request)
    except DataError as error:
        return error
    is_self_comparison = sides.a == sides.b
    if len(counts.wins_a):
        is_self_comparison &= counts.wins_a + counts.wins_b > 0
    return Survey(
        items=items,
        rows=len(sides.a),
        selves=int(np.count_nonzero(is_self_comparison)),
        skipped=table.skipped,
        weight_range=_extent(weights[weights > 0]),
        day_range=_extent(columns.numbers.get("date", NO_VALUES)),
        has_draws=bool(counts.draw_mass.any()),
        layouts=(table.request,),
        notes=table.notes,
        whole=table.whole,
    )


def _is_text(items: Labels) -> bool:
    return len(items) > 0 and isinstance(items[0], str)


def _as_text(items: Labels) -> Labels:
    return items if _is_text(items) else objects(list(map(str, items.tolist())))


def _union(one: Labels, other: Labels) -> Labels:
    """Return the sorted labels of both. Where integers meet text, all become text."""
    parts = [items for items in (one, other) if len(items)] or [one]
    if any(map(_is_text, parts)):
        parts = [_as_text(items) for items in parts]
    if len({items.dtype for items in parts}) > 1:
        parts = [objects(items.tolist()) for items in parts]
    union, _ = encode({"items": np.concatenate(parts)})
    return union


def _join_surveys(one: Survey | DataError, other: Survey | DataError) -> Survey | DataError:
    """Join the surveys of two parts of the rows, or pass on the earlier fault."""
    if isinstance(one, DataError):
        return one
    if isinstance(other, DataError):
        return other
    return Survey(
        items=_union(one.items, other.items),
        rows=one.rows + other.rows,
        selves=one.selves + other.selves,
        skipped=one.skipped + other.skipped,
        weight_range=_extent(one.weight_range, other.weight_range),
        day_range=_extent(one.day_range, other.day_range),
        has_draws=one.has_draws or other.has_draws,
        layouts=tuple(dict.fromkeys(one.layouts + other.layouts)),
        notes=tuple(dict.fromkeys(one.notes + other.notes)),
        whole=all_whole([one.whole, other.whole]),
    )


def survey(rounds: Rounds, readers: list[Reader | Future]) -> Survey:
    """Read every partition once, to find the items and to check the rows."""
    parts = rounds.map(_survey, readers, shared=[current_flags()])
    outcome = rounds.reduce(_join_surveys, parts)
    if isinstance(outcome, DataError):
        raise outcome
    return outcome


def _as_frame(pairs: Pairs, source: int, width: int) -> pd.DataFrame:
    """Put pairs in a frame for Dask, with the number of their partition and `width` columns of their tally."""
    columns = {"a": pairs.edges.a, "b": pairs.edges.b, "source": np.full(len(pairs.tally), source, INDEX)}
    tally = pairs.wins.of_a, pairs.wins.of_b, pairs.wins.draw_mass
    return pd.DataFrame(columns | dict(zip(_TALLY[:width], tally, strict=False)))


def _numbered(read: Reader, index: Index, latest: float) -> tuple[Games, Edges]:
    """Read a partition's games, and number their sides among the items of all partitions."""
    table = _read_games(read)
    games = games_in(table.frame, table.request, latest)
    labels = _as_text(games.items) if _is_text(index.items) else games.items
    position = index.find(labels).astype(INDEX)
    return games, Edges(position[games.sides.a], position[games.sides.b], len(index.items))


def _merged_partition(read: Reader, source: int, index: Index, latest: float, width: int) -> pd.DataFrame:
    """Merge one partition's rows, which spares the network every repeat within it."""
    games, sides = _numbered(read, index, latest)
    counts = games.counts
    if "decay" in games.columns:
        counts = counts.times(games.columns.numbers["decay"])
        is_remembered = counts.wins_a + counts.wins_b >= SMALLEST
        counts = counts.times(is_remembered.astype(float))
    pairs, _ = merge(sides, Counts(*map(read_only, counts)))
    return _as_frame(pairs, source, width)


class _DatedLedger(NamedTuple):
    """The ledger of the rows that count, and how many rows a half-life has erased: in all, and for each item."""

    ledger: Ledger
    forgotten: int
    forgotten_by_item: Floats

    def plus(self, other: "_DatedLedger") -> "_DatedLedger":
        return _DatedLedger(
            self.ledger.plus(other.ledger),
            self.forgotten + other.forgotten,
            self.forgotten_by_item + other.forgotten_by_item,
        )


def _ledger_of_partition(read: Reader, index: Index, latest: float) -> _DatedLedger:
    games, sides = _numbered(read, index, latest)
    numbers = games.columns.numbers
    counts = games.counts.times(np.ones(len(sides.a)))  # which fills in the wins if a won every game
    rows = unmerged(sides, counts)
    is_played = (rows.wins.games > 0) & (sides.a != sides.b)
    is_forgotten = is_played & (rows.wins.games * numbers.get("decay", 1.0) < SMALLEST)
    is_kept = is_played & ~is_forgotten
    ledger = ledger_of(rows.select(is_kept), numbers["date"][is_kept])
    return _DatedLedger(ledger, int(is_forgotten.sum()), degrees(sides, is_forgotten.astype(float)))


def dated_ledger(rounds: Rounds, readers: list[Reader | Future], surveyed: Survey) -> Ledger:
    """Count the ledger in a pass of its own, since merged pairs have no dates and their counts have decayed."""
    parts = rounds.map(_ledger_of_partition, readers, shared=(Index(surveyed.items), surveyed.last_day))
    ledger, forgotten, forgotten_by_item = rounds.reduce(_DatedLedger.plus, parts)
    if forgotten:
        is_left_out = (forgotten_by_item > 0) & (ledger.games == 0)
        warn_of_forgotten(forgotten, surveyed.items, is_left_out)
    return ledger


def _merged_shard(frame: pd.DataFrame, n: int) -> Pairs:
    """Merge the rows that the shuffle brought together.

    They arrive in any order. Sorting them by source makes a recomputed shard equal the lost one, bit for bit.
    """
    order = np.argsort(frame["source"].to_numpy(), kind="stable")

    def column(name: str) -> np.ndarray:
        return frame[name].to_numpy()[order] if name in frame else NO_VALUES

    counts = Counts._make(read_only(column(name)) for name in _TALLY)
    pairs, _ = merge(Edges(column("a"), column("b"), n), counts)
    return pairs


def shuffle(rounds: Rounds, readers: list[Reader | Future], surveyed: Survey) -> list[Future]:
    """Deal the rows into shards. Returns futures of Pairs, with every pair in exactly one."""
    client = rounds.client
    n = len(surveyed.items)
    width = 3 if surveyed.has_draws else 2
    index = rounds.share(Index(surveyed.items))
    partitions = [
        delayed(_merged_partition)(read, source, index, surveyed.last_day, width) for source, read in enumerate(readers)
    ]
    no_pairs = Pairs(Edges(np.empty(0, INDEX), np.empty(0, INDEX), n), np.empty((0, width)))
    rows = dd.from_delayed(partitions, meta=_as_frame(no_pairs, 0, width), verify_meta=False)
    count = max(math.ceil(surveyed.rows / SHARD_ROWS), _count_workers(client))
    with client.as_current():
        shuffled = rows.shuffle(["a", "b"], npartitions=count, ignore_index=True, shuffle_method="p2p").to_delayed()
    return client.compute([delayed(_merged_shard)(part, n) for part in shuffled])


def _count_workers(client: Client) -> int:
    return max(len(client.nthreads()), 1)


def joined(*shards: Pairs) -> Pairs:
    """Put the pairs of several shards one after another."""
    a = np.concatenate([shard.edges.a for shard in shards])
    b = np.concatenate([shard.edges.b for shard in shards])
    tally = np.concatenate([shard.tally for shard in shards])
    return Pairs(Edges(a, b, shards[0].edges.n), tally)


def coalesce(client: Client, shards: list[Future], pairs: int) -> list[Future]:
    """Join shards into fewer and larger ones, since in every round each returns a number for every item."""
    workers = _count_workers(client)
    shards_a_worker = math.ceil(pairs / (workers * _LARGEST_SHARD))
    count = min(len(shards), workers * shards_a_worker)
    if count == len(shards):
        return shards
    return [client.submit(joined, *shards[first::count], pure=False) for first in range(count)]
