"""Which item of a pair comes first. Judges favour one side, so no item should get it more often than another."""

import numpy as np

from fastbtl.compute.arrays import Ints
from fastbtl.data.rows import Rows


def balanced_sides(a: Ints, b: Ints, played: Rows) -> tuple[Ints, Ints]:
    """Return the pairs, each led by the item that has been first less often. A coin settles ties."""
    firsts = played.firsts.tolist()
    # A seed that changes as games are played keeps one side from winning every tie in batches of one pair.
    seed = int(played.game_count % 2**32)
    coins = np.random.default_rng(seed).random(len(a)) < 0.5
    is_swapped = np.zeros(len(a), bool)
    for at, (one, other) in enumerate(zip(a.tolist(), b.tolist(), strict=True)):
        is_swapped[at] = coins[at] if firsts[one] == firsts[other] else firsts[one] > firsts[other]
        leader, follower = (other, one) if is_swapped[at] else (one, other)
        firsts[leader] += 1
        firsts[follower] -= 1
    return np.where(is_swapped, b, a), np.where(is_swapped, a, b)
