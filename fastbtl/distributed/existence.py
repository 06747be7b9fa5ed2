"""Find the strongly connected components exactly, with a few numbers an item on the driver.

Items known to be strongly connected form groups. Each round fetches one win and one loss for every group, against
other groups. A group with only one of the two is on no cycle, so it is a whole component and is set aside. The other
arcs hold cycles, whose groups merge.
"""

from collections import deque
from collections.abc import Iterator

import numpy as np
from distributed import Future

from fastbtl.compute.arrays import Ints, Mask
from fastbtl.data.pairs import Pairs
from fastbtl.distributed.cluster import Rounds
from fastbtl.estimators.existence import Extremes, lone_extremes, result_marks, strong_groups
from fastbtl.laplacian.graph.edges import Edges, join, spanning_forest

_GROUP_BITS = 31


def _random_arcs(pairs: Pairs, shard: int, group: Ints, is_open: Mask, attempt: int) -> Ints:
    """For each open group, an open one that it beat and one that beat it, under random high bits; -1 for none."""
    a, b = group[pairs.edges.a], group[pairs.edges.b]
    counts = (a != b) & is_open[pairs.edges.a] & is_open[pairs.edges.b]
    won, lost = counts & (pairs.wins_a > 0), counts & (pairs.wins_b > 0)
    winner, loser = np.r_[a[won], b[lost]], np.r_[b[won], a[lost]]
    luck = np.random.default_rng([shard, attempt]).integers(1 << 31, size=len(winner)) << _GROUP_BITS
    arcs = np.full((2, group.max() + 1), -1)
    np.maximum.at(arcs[0], winner, luck | loser)
    np.maximum.at(arcs[1], loser, luck | winner)
    return arcs


def _search(rounds: Rounds, shards: list[Future], n: int, fixed: Ints) -> Iterator[tuple[Ints, Extremes]]:
    """After each round, each item's group and the items that were set aside. The last groups are the components."""
    group = np.arange(n)
    group[fixed] = fixed[:1]
    is_open = np.ones(n, bool)
    kept = np.empty((2, 0), int)
    while is_open.any():
        found = rounds.map(_random_arcs, shards, range(len(shards)), shared=(group, is_open, rounds.count))
        arcs = rounds.reduce(np.maximum, found)
        wins, loses = arcs >= 0
        set_aside = Extremes(np.flatnonzero((wins & ~loses)[group]), np.flatnonzero((loses & ~wins)[group]), True)
        is_open = (wins & loses)[group]
        own = np.flatnonzero(wins & loses)
        beaten, beater = arcs[:, own] & ((1 << _GROUP_BITS) - 1)
        kept = np.hstack([[own, beaten], [beater, own], kept])
        merged = strong_groups(kept[0], kept[1], len(wins)).astype(int)
        group, kept = merged[group], merged[kept]
        kept = kept[:, kept[0] != kept[1]][:, : 4 * n]
        yield group, set_aside


def extremes_on_workers(rounds: Rounds, shards: list[Future], n: int, fixed: Ints) -> Extremes | None:
    marks = rounds.reduce(np.bitwise_or, rounds.map(result_marks, shards))
    if lone := lone_extremes(marks, fixed):
        return lone
    for _, set_aside in _search(rounds, shards, n, fixed):
        if len(set_aside.unbeaten) or len(set_aside.winless):
            return set_aside.without(fixed)
    return None


def strong_components_on_workers(rounds: Rounds, shards: list[Future], n: int, fixed: Ints) -> Ints:
    last_round = deque(_search(rounds, shards, n, fixed), maxlen=1)
    return last_round[0][0]


def forest_of(pairs: Pairs) -> Edges:
    return _forest(pairs.edges)


def joined_forests(one: Edges, other: Edges) -> Edges:
    return _forest(join(one, other))


def _forest(edges: Edges) -> Edges:
    joins = spanning_forest(edges)[1]
    return Edges(edges.a[joins], edges.b[joins], edges.n)
