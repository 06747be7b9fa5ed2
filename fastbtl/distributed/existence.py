"""Decide exactly whether the likelihood has a maximum, with a few numbers an item on the driver.

Items known to be strongly connected form groups. Each round fetches one win and one loss for every group, against
other groups. A group with only one of the two proves that there is no maximum; otherwise the arcs hold a cycle, and
groups merge.
"""

import numpy as np
from distributed import Future

from fastbtl.compute.arrays import Floats, Ints
from fastbtl.data.pairs import Pairs
from fastbtl.distributed.cluster import Rounds
from fastbtl.estimators.existence import Extremes, as_one, lone_extremes, result_marks, strong_groups
from fastbtl.laplacian.graph.edges import Edges, join, spanning_forest

_GROUP_BITS = 31


def _random_arcs(pairs: Pairs, shard: int, group: Ints, attempt: int) -> Floats:
    """For each group, one that it beat and one that beat it, under random high bits; -1 for none."""
    a, b = group[pairs.edges.a], group[pairs.edges.b]
    won, lost = (a != b) & (pairs.wins_a > 0), (a != b) & (pairs.wins_b > 0)
    winner, loser = np.r_[a[won], b[lost]], np.r_[b[won], a[lost]]
    luck = np.random.default_rng([shard, attempt]).integers(1 << 31, size=len(winner)) << _GROUP_BITS
    arcs = np.full((2, group.max() + 1), -1)
    np.maximum.at(arcs[0], winner, luck | loser)
    np.maximum.at(arcs[1], loser, luck | winner)
    return arcs


def extremes_on_workers(rounds: Rounds, shards: list[Future], n: int, fixed: Ints) -> Extremes | None:
    marks = rounds.reduce(np.bitwise_or, rounds.map(result_marks, shards))
    marks[fixed] = 0
    lone = lone_extremes(marks)
    if len(lone.unbeaten) or len(lone.winless):
        return lone
    group, kept = as_one(fixed, n).astype(int), np.empty((2, 0), int)
    while True:
        arcs = rounds.reduce(
            np.maximum, rounds.map(_random_arcs, shards, range(len(shards)), shared=(group, rounds.count))
        )
        wins, loses = arcs >= 0
        if (wins != loses).any():
            return Extremes(
                np.flatnonzero((wins & ~loses)[group]), np.flatnonzero((loses & ~wins)[group]), True
            ).without(fixed)
        if not wins.any():
            return None
        own = np.flatnonzero(wins)
        beaten, beater = arcs[:, own] & ((1 << _GROUP_BITS) - 1)
        kept = np.hstack([[own, beaten], [beater, own], kept])
        merged = strong_groups(kept[0], kept[1], len(wins)).astype(int)
        group, kept = merged[group], merged[kept]
        kept = kept[:, kept[0] != kept[1]][:, : 4 * n]


def forest_of(pairs: Pairs) -> Edges:
    return _forest(pairs.edges)


def joined_forests(one: Edges, other: Edges) -> Edges:
    return _forest(join(one, other))


def _forest(edges: Edges) -> Edges:
    joins = spanning_forest(edges)[1]
    return Edges(edges.a[joins], edges.b[joins], edges.n)
