"""Merge rows of results into distinct pairs, by a counting sort on each row's lower item."""

from collections.abc import Callable
from typing import NamedTuple, Protocol, cast

import numpy as np

from fastbtl.compute.arrays import INDEX, NO_VALUES, Array, Floats, Ints, Mask, read_only
from fastbtl.compute.grouping import lay_out, sorting_chunks
from fastbtl.compute.hints import AHEAD, CACHED, SCATTER_AHEAD, later, prefetch
from fastbtl.compute.jit import plain_kernel
from fastbtl.compute.threads import balanced_blocks, run_each, team_size
from fastbtl.data.wins import Wins
from fastbtl.laplacian.graph.edges import Edges
from fastbtl.support.checks import LARGEST, SMALLEST, require_valid


class Pairs(NamedTuple):
    """Pairs of items or nodes, each with a row of results. Kernels read the `tally`, and Python its `wins`."""

    edges: Edges
    tally: Floats

    @property
    def wins(self) -> Wins:
        return Wins(self.tally)

    @property
    def one_sided(self) -> int:
        """The number of rows in which one side has no wins."""
        return int(np.count_nonzero((self.wins.of_a == 0) | (self.wins.of_b == 0)))

    def select(self, which: Mask | Ints) -> "Pairs":
        return Pairs(self.edges.select(which), self.tally[which])

    def total(self, function: Callable[..., Floats], *arguments: object) -> Floats:
        """Serve as the `Total` for pairs that are all on this machine."""
        return function(self, *arguments)


class Total(Protocol):
    """A way to add up `function(pairs, *arguments)` over all the pairs, wherever they are kept."""

    def __call__(self, function: Callable[..., Floats], *arguments: object) -> Floats: ...


class Counts(NamedTuple):
    """Results as read-only columns, before they are merged. With no wins given, a won one game in each row."""

    wins_a: Floats
    wins_b: Floats
    draw_mass: Floats

    def times(self, weights: Floats) -> "Counts":
        """Multiply each row by its weight. Empty weights are 1."""
        if not len(weights):
            return self
        if not len(self.wins_a):
            return Counts(weights, np.zeros(len(weights)), NO_VALUES)
        return Counts(*(require_valid(each * weights, "the weighted count") if len(each) else each for each in self))


def from_shares(share: Floats) -> tuple[Counts, bool]:
    """Count one game a row, and tell whether each was a win, a draw or a loss."""
    mass = share * (1 - share)
    return Counts(share, 1 - share, mass), bool(np.all((mass == 0) | (share == 0.5)))


def from_counts(won: Floats, lost: Floats, ties: Floats | None) -> tuple[Counts, bool | None]:
    """Take counts, and tell the same, with None for "if they are whole". Rows that all add up to 1 are single games."""
    if ties is not None and ties.any():
        wins_a = require_valid(won, "wins_a") + ties / 2
        wins_b = require_valid(lost, "wins_b") + ties / 2
        return Counts(wins_a, wins_b, draw_mass=ties / 4), True
    if len(won) and won[0] + lost[0] == 1 and np.all((won + lost == 1) & (won >= 0) & (lost >= 0)):
        counts, whole = from_shares(won)
        return counts._replace(wins_b=lost), whole
    return Counts(won, lost, NO_VALUES), None


def is_uneven(weights: Floats) -> bool:
    counted = weights[weights > 0]
    return len(counted) > 0 and bool(counted.min() != counted.max())


@plain_kernel
def _count_rows(first: int, stop: int, rows: Edges, counts: Counts, per_item: Ints) -> bool:
    """Count the rows of each lower item, and tell whether every count of wins is valid."""
    valid = True
    for row in range(np.uint64(first), np.uint64(min(stop, len(counts.wins_a)))):  # apart, this loop is vectorised
        won, lost = counts.wins_a[row], counts.wins_b[row]
        valid &= (won >= 0) & (lost >= 0) & (won <= LARGEST) & (lost <= LARGEST)
        valid &= (won + lost >= SMALLEST) | (won + lost == 0)
    for row in range(np.uint64(first), np.uint64(stop)):
        if len(per_item) > CACHED:
            far = later(row, 2 * AHEAD, stop)
            prefetch(per_item, min(rows.a[far], rows.b[far]))
        per_item[min(rows.a[row], rows.b[row])] += 1
    return valid


@plain_kernel
def _place_rows(first: int, stop: int, rows: Edges, counts: Counts, cursor: Ints, higher: Ints, tally: Floats) -> None:
    for row in range(np.uint64(first), np.uint64(stop)):
        if len(cursor) > CACHED:
            far = later(row, 2 * SCATTER_AHEAD, stop)
            prefetch(cursor, min(rows.a[far], rows.b[far]))
        near = later(row, SCATTER_AHEAD, stop)
        coming = cursor[min(rows.a[near], rows.b[near])]
        prefetch(higher, coming)
        prefetch(tally, coming)
        a, b = rows.a[row], rows.b[row]
        won, lost = (counts.wins_a[row], counts.wins_b[row]) if len(counts.wins_a) else (1.0, 0.0)
        slot = cursor[min(a, b)]
        cursor[min(a, b)] = slot + 1
        higher[slot] = max(a, b)
        tally[slot, np.uint32(a > b)], tally[slot, np.uint32(a <= b)] = won, lost
        if len(counts.draw_mass):
            tally[slot, 2] = counts.draw_mass[row]


@plain_kernel
def _sum_repeats(first: int, stop: int, start: Ints, pairs: Pairs, latest: Ints) -> tuple[int, int]:
    """Pack the items' distinct pairs to the front of their range. Return their end, and the self-comparisons dropped.

    `latest` holds, for each opponent, one more than the slot of its last pair.
    """
    (lower, higher, _), tally = pairs
    has_draws = tally.shape[1] > 2
    end = np.uint64(start[first])
    selves = 0
    for item in range(first, stop):
        begin = end
        for k in range(np.uint64(start[item]), np.uint64(start[item + 1])):
            if len(latest) > CACHED:
                prefetch(latest, higher[later(k, AHEAD, start[stop])])
            other = higher[k]
            played = tally[k, 0] + tally[k, 1] > 0
            if other == item or not played:
                selves += played
                continue
            if latest[other] > begin:
                slot = np.uint64(latest[other] - 1)
                tally[slot, 0] += tally[k, 0]
                tally[slot, 1] += tally[k, 1]
                if has_draws:
                    tally[slot, 2] += tally[k, 2]
                continue
            lower[end] = item
            if end != k:
                higher[end] = other
                tally[end, 0], tally[end, 1] = tally[k, 0], tally[k, 1]
                if has_draws:
                    tally[end, 2] = tally[k, 2]
            end += np.uint64(1)
            latest[other] = end
    return int(np.int64(end)), selves


def require_valid_counts(counts: Counts) -> None:
    total = require_valid(counts.wins_a, "wins_a") + require_valid(counts.wins_b, "wins_b")
    require_valid(total.clip(max=1), "the count of games", SMALLEST)


def merged(games: Pairs) -> Pairs:
    """Sum the rows of each distinct pair. The lower item goes first, so it is lost which side was which."""
    wins = games.wins
    draw_mass = wins.draw_mass if wins.has_draws else NO_VALUES
    pairs, _ = merge(games.edges, Counts(read_only(wins.of_a), read_only(wins.of_b), read_only(draw_mass)))
    return pairs


def merge(rows: Edges, counts: Counts) -> tuple[Pairs, int]:
    """Return distinct pairs with a < b, ordered by a, and the number of self-comparisons dropped. O(rows + items)."""
    n = rows.n
    chunks = sorting_chunks(len(rows.a))
    cursors = np.zeros((len(chunks), n), INDEX)
    calls = [(*chunk, rows, counts, cursor) for chunk, cursor in zip(chunks, cursors, strict=True)]
    if not all(run_each(_count_rows, calls)):
        require_valid_counts(counts)
    start = lay_out(cursors)
    m = len(rows.a)
    lower, higher = np.empty(m, INDEX), np.empty(m, INDEX)
    tally = np.empty((m, 3 if len(counts.draw_mass) else 2))
    run_each(_place_rows, [(*call, higher, tally) for call in calls])

    pairs = Pairs(Edges(lower, higher, n), tally)
    blocks = balanced_blocks(start, most=min(team_size(), 8))
    packed = run_each(_sum_repeats, [(*block, start, pairs, np.zeros(n, INDEX)) for block in blocks])
    ends, selves = zip(*packed, strict=True)
    kept = [slice(int(start[first]), end) for (first, _), end in zip(blocks, ends, strict=True)]
    a, b, sums = _close_gaps(lower, kept), _close_gaps(higher, kept), _close_gaps(tally, kept)
    return Pairs(Edges(a, b, n), sums), int(sum(selves))


def _close_gaps(array: Array, parts: list[slice]) -> Array:
    """Join the parts: in place, unless a copy would let much memory go."""
    if 8 * sum(part.stop - part.start for part in parts) < 7 * len(array):
        return cast(Array, np.concatenate([array[part] for part in parts]))
    flat = array.reshape(-1)
    end = 0
    for part in parts:
        rows = array[part].reshape(-1)
        flat[end : end + len(rows)] = rows
        end += len(rows)
    return cast(Array, flat[:end].reshape(-1, *array.shape[1:]))
