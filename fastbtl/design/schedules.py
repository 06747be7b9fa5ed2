"""A first schedule, before any game is played."""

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
    """A connected schedule of low resistance: a ring through all the items, and random pairs on top.

    No pair repeats until every item has met every other, and each item is a about as often as b.

    Parameters
    ----------
    items : array_like
        The labels.
    per_item : int
        The pairs that each item is in. If that and the number of items are both odd, one item gets one more.
    seed : int, optional

    Returns
    -------
    a, b : numpy.ndarray
        Labels, in random order.

    Raises
    ------
    DataError
        If so few pairs cannot connect the items.
    """
    labels, rng = Index.of(items).items, np.random.default_rng(seed)
    require_count(1, per_item=0 if per_item is None else per_item)
    if (n := len(labels)) < 2:
        raise DataError("a schedule needs at least two items")
    if per_item == 1 and n > 2:
        raise DataError(f"one pair an item cannot connect {n:,} items; {option('per_item')} must be at least 2")
    require_within(MAX_EDGES, n * per_item // 2, "pairs")
    whole_rounds, rest = divmod(per_item, n - 1)
    everyone = np.array(_ring(n, n - 1)) if whole_rounds else np.empty((2, 0), int)
    both_ways = np.tile(np.hstack([everyone, everyone[::-1]]), (whole_rounds + 1) // 2)[
        :, : whole_rounds * everyone.shape[1]
    ]
    pairs = np.hstack([both_ways, _shuffled(*_ring(n, rest), n, rng)])
    a, b = labels[rng.permutation(n)[rng.permutation(pairs, axis=1)]]
    return a, b


def _ring(n: int, degree: int) -> tuple[Ints, Ints]:
    """Each item against the next few round a ring, and for an odd degree the one opposite (Harary)."""
    near, opposite = np.tile(np.arange(n), degree // 2), np.arange((n + 1) // 2 * (degree % 2))
    return np.r_[near, opposite], np.r_[near + np.arange(1, degree // 2 + 1).repeat(n), opposite + (n + 1) // 2] % n


def _shuffled(a: Ints, b: Ints, n: int, rng: np.random.Generator) -> tuple[Ints, Ints]:
    """Swap opponents between pairs wherever that repeats none. The first n, the ring itself, stay."""
    for _ in range(_SHUFFLES if len(a) > n + 1 else 0):
        one, other = n + rng.permutation(len(a) - n)[: (len(a) - n) // 2 * 2].reshape(2, -1)
        new = Edges(np.r_[a[one], a[other]], np.r_[b[other], b[one]], n)
        _, which, counts = np.unique(
            np.r_[pair_keys(new), pair_keys(Edges(a, b, n))], return_inverse=True, return_counts=True
        )
        is_new = ((counts[which[: len(new.a)]] == 1) & (new.a != new.b)).reshape(2, -1).all(axis=0)
        b[one[is_new]], b[other[is_new]] = b[other[is_new]], b[one[is_new]]
    return a, b
