"""The signs that tell a ladder, where opponents are matched by skill, from a schedule that was drawn by lot."""

import math
from typing import NamedTuple

import numpy as np

from fastbtl.compute.arrays import Floats, Mask, read_only
from fastbtl.compute.jit import plain_kernel
from fastbtl.data.pairs import Pairs, Total
from fastbtl.laplacian.graph.edges import Edges, add_net_flow, degrees, ends_among, scatter_from_edges

_FEW_OPPONENTS = 3.5  # a grid has 4, which is enough to measure a slope across it
_FEW_GAMES = 5
_BEYOND_CHANCE = 3  # standard deviations
_REGULAR = 0.25  # of the games of the item that plays a typical game
LONG_LADDER = 3  # times the diameter of a random schedule; Swiss rounds and tours such as tennis stay below it
# On a deep schedule, chance alone can tilt the scores. It seldom makes their variance this many times their errors'.
CLEAR_SPREAD = 4
_MOST_SEARCHES = 3  # each covers one connected component


@plain_kernel
def _mark_opponents(first: int, stop: int, pairs: Edges, items: Mask, marks: Floats) -> None:
    for e in range(np.uint64(first), np.uint64(stop)):
        if items[pairs.a[e]]:
            marks[pairs.b[e]] = 1.0
        if items[pairs.b[e]]:
            marks[pairs.a[e]] = 1.0


def opponents_of(pairs: Pairs, items: Mask) -> Floats:
    """Return a number for each item, which is positive if it has met one of these."""
    return scatter_from_edges(_mark_opponents, np.zeros(len(items)), pairs.edges, read_only(items))


def count_opponents(pairs: Pairs) -> Floats:
    """Count each item's distinct opponents."""
    return degrees(pairs.edges)


def count_games(pairs: Pairs) -> Floats:
    """Count each item's games."""
    return degrees(pairs.edges, pairs.wins.games)


def _opponents_among(pairs: Pairs, members: Mask) -> Floats:
    """Count each member's opponents that are members too. Other items have 0."""
    is_among = ends_among(pairs.edges, members) == 2
    return degrees(pairs.edges, is_among.astype(float))


class _Reach(NamedTuple):
    """What a search `reached`, and the item that it reached last, in so many `steps` from opponent to opponent."""

    reached: Mask
    farthest: int
    steps: int


def _search(total: Total, start: int, members: Mask, most_steps: int) -> _Reach:
    """Search breadth first among the members, and give up one step past `most_steps`."""
    reached = np.arange(len(members)) == start
    frontier = reached.copy()
    steps = 0
    while steps <= most_steps:
        beyond = (total(opponents_of, frontier) > 0) & members & ~reached
        if not beyond.any():
            break
        reached |= beyond
        frontier = beyond
        steps += 1
    return _Reach(reached, int(frontier.argmax()), steps)


def is_deep(opponents: Floats, total: Total, times: int = 1) -> bool:
    """Whether one of the busiest components has a diameter of more than `times` that of a random schedule.

    `opponents` is each item's number of them, and items with none are left out. With k each, a random schedule of n
    items has a diameter of about 2 log n / log k. A search goes out from the busiest item not yet reached, and then
    back from the farthest that it found.
    """
    unreached = opponents > 0
    if not unreached.any():
        return False
    mean_opponents = max(opponents[unreached].mean(), 2)
    random_diameter = math.ceil(2 * math.log(unreached.sum(), mean_opponents))
    most_steps = times * random_diameter
    for _ in range(_MOST_SEARCHES):
        if unreached.sum() <= most_steps:
            break
        busiest = int(np.argmax(opponents * unreached))
        outward = _search(total, busiest, unreached, most_steps)
        if outward.steps > most_steps:
            return True
        may_be_deep = 2 * outward.steps > most_steps  # any two items are linked through the start
        if may_be_deep and _search(total, outward.farthest, unreached, most_steps).steps > most_steps:
            return True
        unreached = unreached & ~outward.reached
    return False


def _regulars(games: Floats) -> Mask:
    """Flag the items that play often, beside the one that plays the median game."""
    ordered = np.sort(games)
    typical = ordered[np.searchsorted(ordered.cumsum(), ordered.sum() / 2)]
    return games >= _REGULAR * typical


def visitors_to_a_ladder(games: Floats, total: Total, times: int) -> Mask | None:
    """Flag the items that play seldom, and mostly against regulars; None unless the regulars' schedule `is_deep`.

    Visitors may have met opponents at any height, and such shortcuts make a ladder look like a random schedule.
    """
    is_regular = _regulars(games)
    plays_seldom = (games > 0) & ~is_regular
    if not plays_seldom.any() or not is_deep(total(_opponents_among, is_regular), total, times):
        return None
    mostly_meets_regulars = 2 * total(_opponents_among, plays_seldom) < total(count_opponents)
    return plays_seldom & mostly_meets_regulars


def is_long_ladder(total: Total) -> bool:
    """Whether the regulars' schedule is so deep that something other than these results must have matched them."""
    is_regular = _regulars(total(count_games))
    opponents = total(_opponents_among, is_regular)
    return is_deep(opponents, total, LONG_LADDER) and not is_sparse_and_unordered(opponents, total)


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
    pair_count = opponents.sum() / 2
    by_chance = _BEYOND_CHANCE / math.sqrt(pair_count)
    return bool(np.sum(sums**2) >= (1 - by_chance) * squares.sum())


def _games_and_margins(pairs: Pairs) -> Floats:
    """Return three rows: each item's games, the sum of its margins of wins, and the sum of their squares."""
    margins = pairs.wins.of_a - pairs.wins.of_b
    sums = add_net_flow(np.zeros(pairs.edges.n), pairs.edges, drop=margins)
    return np.array([count_games(pairs), sums, degrees(pairs.edges, margins**2)])
