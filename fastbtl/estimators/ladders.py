"""The signs that tell a ladder, where opponents are matched by skill, from a schedule that was drawn by lot."""

import math

import numpy as np

from fastbtl.compute.arrays import Floats, Mask, read_only
from fastbtl.compute.jit import plain_kernel
from fastbtl.data.pairs import Pairs, Total
from fastbtl.laplacian.graph.edges import Edges, add_net_flow, degrees

_FEW_OPPONENTS = 3.5  # a grid has 4, which is enough to measure a slope across it
_FEW_GAMES = 5
_BEYOND_CHANCE = 3  # standard deviations


@plain_kernel
def _mark_opponents(pairs: Edges, items: Mask, marks: Floats) -> None:
    for e in range(len(pairs.a)):
        if items[pairs.a[e]]:
            marks[pairs.b[e]] = 1.0
        if items[pairs.b[e]]:
            marks[pairs.a[e]] = 1.0


def _opponents_of(pairs: Pairs, items: Mask) -> Floats:
    marks = np.zeros(len(items))
    _mark_opponents(pairs.edges, read_only(items), marks)
    return marks


def _farthest(total: Total, start: int, n: int, most_steps: int) -> int | None:
    """An item as many steps from `start` as any, where a step is to an opponent; None if that is past `most_steps`."""
    reached = np.arange(n) == start
    newest = reached.copy()
    for _ in range(most_steps + 1):
        beyond = (total(_opponents_of, newest) > 0) & ~reached
        if not beyond.any():
            return int(newest.argmax())
        reached |= beyond
        newest = beyond
    return None


def is_deep(opponents: Floats, total: Total) -> bool:
    """Whether the busiest item's component has a larger diameter than a random schedule would.

    `opponents` is each item's number of them. With k each, a random schedule of n items has a diameter of about
    2 log n / log k. The search goes out from the busiest item, and then back from the farthest that it found.
    """
    counts = opponents[opponents > 0]
    most_steps = math.ceil(2 * math.log(len(counts), max(counts.mean(), 2)))
    edge = _farthest(total, int(opponents.argmax()), len(opponents), most_steps)
    return edge is None or _farthest(total, edge, len(opponents), most_steps) is None


def is_sparse_and_unordered(opponents: Floats, total: Total) -> bool:
    """Whether items have only a few games and opponents, so that any schedule is deep, and the results show no ladder.

    On a ladder, an item beats those below it and loses to those above, so its margins cancel. By lot they do not, and
    the square of their sum is on average at least the sum of their squares.
    """
    if opponents[opponents > 0].mean() >= _FEW_OPPONENTS:
        return False
    games, sums, squares = total(_games_and_margins)
    # Weighted, so that a crowd of newcomers cannot hide a well-measured ladder.
    if np.average(games, weights=games) >= _FEW_GAMES:
        return False
    by_chance = _BEYOND_CHANCE / math.sqrt(opponents.sum() / 2)
    return bool(np.sum(sums**2) >= (1 - by_chance) * squares.sum())


def _games_and_margins(pairs: Pairs) -> Floats:
    """For each item: its games, the sum of its margins of wins over its opponents, and the sum of their squares."""
    margins = pairs.wins_a - pairs.wins_b
    sums = add_net_flow(np.zeros(pairs.edges.n), pairs.edges, drop=margins)
    return np.array([degrees(pairs.edges, pairs.games), sums, degrees(pairs.edges, margins**2)])
