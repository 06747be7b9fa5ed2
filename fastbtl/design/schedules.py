"""A first schedule, before any game is played."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike

from fastbtl.compute.arrays import Ints, Labels
from fastbtl.data.labels import Index
from fastbtl.errors import DataError
from fastbtl.laplacian.graph.edges import Edges, pair_keys
from fastbtl.support.checks import MAX_EDGES, require_count, require_within
from fastbtl.support.wording import option

_SHUFFLES = 12  # rounds, in each of which most pairs swap an opponent


def first_pairs(items: ArrayLike, per_item: int, *, seed: int = 0) -> tuple[Labels, Labels]:
    """Draw a connected schedule of low resistance: a ring through all the items, and random pairs on top.

    No pair repeats until every item has met every other, and each item is a about as often as b.

    Parameters
    ----------
    items : array_like
        The labels.
    per_item : int
        The pairs that each item is in. If that and the number of items are both odd, one item gets one more.
    seed : int, optional
        The same seed gives the same schedule.

    Returns
    -------
    a, b : numpy.ndarray
        Labels, in random order.

    Raises
    ------
    DataError
        If so few pairs cannot connect the items.
    """
    labels = Index.of(items).items
    rng = np.random.default_rng(seed)
    require_count(1, per_item=0 if per_item is None else per_item)
    n = len(labels)
    if n < 2:
        raise DataError("a schedule needs at least two items")
    if per_item == 1 and n > 2:
        raise DataError(f"one pair an item cannot connect {n:,} items; {option('per_item')} must be at least 2")
    require_within(MAX_EDGES, n * per_item // 2, "pairs")
    round_robins, rest = divmod(per_item, n - 1)
    pairs = np.hstack([_round_robins(n, round_robins), _shuffled(*_ring(n, rest), n, rng)])
    item_at = rng.permutation(n)
    in_random_order = rng.permutation(pairs, axis=1)
    a, b = labels[item_at[in_random_order]]
    return a, b


def _round_robins(n: int, count: int) -> Ints:
    """Pair every item with every other so many times, with the sides swapped each time. The two rows are a and b."""
    if not count:
        return np.empty((2, 0), int)
    everyone = np.array(_ring(n, n - 1))
    both_ways = np.hstack([everyone, everyone[::-1]])
    repeated = np.tile(both_ways, (count + 1) // 2)
    return repeated[:, : count * everyone.shape[1]]


def _ring(n: int, degree: int) -> tuple[Ints, Ints]:
    """Pair each item with the next few round a ring, and for an odd degree with the one opposite (Harary)."""
    reach = degree // 2
    near_a = np.tile(np.arange(n), reach)
    near_b = near_a + np.arange(1, reach + 1).repeat(n)
    half_way = (n + 1) // 2
    opposite_a = np.arange(half_way if degree % 2 else 0)
    opposite_b = opposite_a + half_way
    return np.r_[near_a, opposite_a], np.r_[near_b, opposite_b] % n


def _shuffled(a: Ints, b: Ints, n: int, rng: np.random.Generator) -> tuple[Ints, Ints]:
    """Swap opponents between pairs wherever that repeats none. The first n, the ring itself, stay."""
    movable = len(a) - n
    if movable < 2:
        return a, b
    for _ in range(_SHUFFLES):
        shuffled = n + rng.permutation(movable)
        one, other = shuffled[: movable // 2 * 2].reshape(2, -1)
        proposed = Edges(np.r_[a[one], a[other]], np.r_[b[other], b[one]], n)
        keys = np.r_[pair_keys(proposed), pair_keys(Edges(a, b, n))]
        _, which, counts = np.unique(keys, return_inverse=True, return_counts=True)
        is_new = (counts[which[: len(proposed.a)]] == 1) & (proposed.a != proposed.b)
        are_both_new = is_new.reshape(2, -1).all(axis=0)
        one = one[are_both_new]
        other = other[are_both_new]
        b[one], b[other] = b[other], b[one]
    return a, b
