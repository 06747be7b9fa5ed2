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

# An arc is coded as a random priority above the number of the group that it leads to, so a maximum picks one by lot.
_GROUP_BITS = 31
_GROUP_MASK = (1 << _GROUP_BITS) - 1
_PRIORITIES = 1 << 31
_MOST_ARCS_AN_ITEM = 4  # that the driver keeps from earlier rounds


def _random_arcs(pairs: Pairs, shard: int, group: Ints, is_open: Mask, attempt: int) -> Ints:
    """Draw, for each open group, an open one that it beat and one that beat it. Returns two rows, with -1 for none."""
    a = group[pairs.edges.a]
    b = group[pairs.edges.b]
    is_between_open_groups = (a != b) & is_open[pairs.edges.a] & is_open[pairs.edges.b]
    a_won = is_between_open_groups & (pairs.wins.of_a > 0)
    b_won = is_between_open_groups & (pairs.wins.of_b > 0)
    winner = np.concatenate([a[a_won], b[b_won]])
    loser = np.concatenate([b[a_won], a[b_won]])
    rng = np.random.default_rng([shard, attempt])
    priority = rng.integers(_PRIORITIES, size=len(winner)) << _GROUP_BITS
    arcs = np.full((2, group.max() + 1), -1)
    np.maximum.at(arcs[0], winner, priority | loser)
    np.maximum.at(arcs[1], loser, priority | winner)
    return arcs


def _search(rounds: Rounds, shards: list[Future], n: int, fixed: Ints) -> Iterator[tuple[Ints, Extremes]]:
    """After each round, give each item's group and the items that were set aside. The last groups are the components.

    An item is open until its group is set aside.
    """
    group = np.arange(n)
    group[fixed] = fixed[:1]
    is_open = np.ones(n, bool)
    known_arcs = np.empty((2, 0), int)  # a row of winning groups over a row of losing ones, with the newest first
    while is_open.any():
        parts = rounds.map(_random_arcs, shards, range(len(shards)), shared=(group, is_open, rounds.count))
        drawn = rounds.reduce(np.maximum, parts)
        has_won, has_lost = drawn >= 0
        unbeaten = np.flatnonzero((has_won & ~has_lost)[group])
        winless = np.flatnonzero((has_lost & ~has_won)[group])
        is_open = (has_won & has_lost)[group]

        open_groups = np.flatnonzero(has_won & has_lost)
        beaten, beaten_by = drawn[:, open_groups] & _GROUP_MASK
        known_arcs = np.hstack([[open_groups, beaten], [beaten_by, open_groups], known_arcs])
        new_group = strong_groups(known_arcs[0], known_arcs[1], len(has_won)).astype(int)
        group = new_group[group]
        known_arcs = new_group[known_arcs]
        known_arcs = known_arcs[:, known_arcs[0] != known_arcs[1]]
        known_arcs = known_arcs[:, : _MOST_ARCS_AN_ITEM * n]
        yield group, Extremes(unbeaten, winless, in_groups=True)


def extremes_on_workers(rounds: Rounds, shards: list[Future], n: int, fixed: Ints) -> Extremes | None:
    """Find the items that keep the likelihood from having a maximum, or None if it has one."""
    marks = rounds.reduce(np.bitwise_or, rounds.map(result_marks, shards))
    if lone := lone_extremes(marks, fixed):
        return lone
    for _, set_aside in _search(rounds, shards, n, fixed):
        if not set_aside.is_empty:
            return set_aside.without(fixed)
    return None


def strong_components_on_workers(rounds: Rounds, shards: list[Future], n: int, fixed: Ints) -> Ints:
    """Find each item's strongly connected component, in which the fixed items count as one."""
    last_round = deque(_search(rounds, shards, n, fixed), maxlen=1)
    group, _ = last_round.pop()
    return group


def forest_of(pairs: Pairs) -> Edges:
    """Find a spanning forest of one shard's pairs."""
    return _forest(pairs.edges)


def joined_forests(one: Edges, other: Edges) -> Edges:
    """Find a spanning forest of the edges of two forests."""
    return _forest(join(one, other))


def _forest(edges: Edges) -> Edges:
    _, joins = spanning_forest(edges)
    return edges.select(joins)
