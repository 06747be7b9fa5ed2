"""A batch of pairs as it is chosen, and the limits on it."""

from collections import Counter
from itertools import product

import numpy as np

from fastbtl.compute.arrays import Floats, Ints, Mask
from fastbtl.errors import DataError
from fastbtl.laplacian.graph.edges import Edges, degrees, pair_keys
from fastbtl.support.wording import option


class Limits:
    """A batch of `count` pairs as it is chosen. `room` has the number of pairs that each item may still join.

    With `most`, no item is in more pairs than that. With `distinct`, no pair is chosen twice. With `unplayed`, none is
    among those that have `met`.
    """

    def __init__(self, met: Edges, count: int, most: int | None, *, distinct: bool, unplayed: bool) -> None:
        self.n = met.n
        self.count = count
        self.room = np.full(met.n, count if most is None else most)
        self.pairs: list[tuple[int, int]] = []
        self._distinct = distinct
        self._barred_keys = np.sort(pair_keys(met)) if unplayed else np.empty(0, np.int64)
        self._times_taken: Counter[int] = Counter()  # by the key of the pair
        asked = {
            option("max_per_item", most): most is not None,
            option("distinct", True): distinct,
            option("unplayed", True): unplayed,
        }
        self._options_text = " and ".join(name for name, is_set in asked.items() if is_set)
        barred_opponents = degrees(met) if unplayed else np.zeros(met.n)
        self._require_enough_pairs(opponents=met.n - 1 - barred_opponents)

    def _require_enough_pairs(self, opponents: Floats) -> None:
        """Refuse a batch that is too large for the room and the `opponents` that each item has."""
        most_games = opponents if self._distinct else self.count * (opponents > 0)
        possible = int(np.minimum(self.room, most_games).sum() // 2)
        if self.count > possible:
            raise DataError(
                f"with {self._options_text}, these items allow at most {possible:,} pairs, not {self.count:,}"
            )

    @property
    def left(self) -> int:
        """The number of pairs that are still to be chosen."""
        return self.count - len(self.pairs)

    def may_meet(self, a: Ints, b: Ints) -> Mask:
        """Flag the pairs that would be allowed if both items had room."""
        keys = pair_keys(Edges(a, b, self.n))
        allowed = a != b
        if len(self._barred_keys):
            nearest = np.searchsorted(self._barred_keys, keys).clip(max=len(self._barred_keys) - 1)
            allowed &= self._barred_keys[nearest] != keys
        if self._distinct:
            taken = [key for key, times in self._times_taken.items() if times > 0]
            allowed &= ~np.isin(keys, taken)
        return allowed

    def allows(self, a: Ints, b: Ints) -> Mask:
        """Flag the pairs that could be taken next."""
        return (self.room[a] > 0) & (self.room[b] > 0) & self.may_meet(a, b)

    def take(self, a: int, b: int) -> None:
        """Add a pair to the batch."""
        self.pairs.append((a, b))
        self._count_pair(a, b, 1)

    def _give_back(self, a: int, b: int) -> None:
        self.pairs.remove((a, b))
        self._count_pair(a, b, -1)

    def _count_pair(self, a: int, b: int, change: int) -> None:
        self.room[[a, b]] -= change
        self._times_taken[min(a, b) * self.n + max(a, b)] += change

    def closed_by(self, taken: tuple[int, int], a: Ints, b: Ints) -> Mask:
        """Flag those of these pairs, all allowed until that one was `taken`, that no longer are."""
        if self._distinct:
            one, other = taken
            closed = ((a == one) & (b == other)) | ((a == other) & (b == one))
        else:
            closed = np.zeros(len(a), bool)
        for item in taken:
            if not self.room[item]:
                closed |= (a == item) | (b == item)
        return closed

    def force_one(self) -> None:
        """Add any pair that is allowed; failing that, swap one already chosen for two."""
        with_room = np.flatnonzero(self.room > 0)
        if self._take_any(with_room) or self._swap_one_for_two(with_room):
            return
        raise DataError(
            f"with {self._options_text}, only {len(self.pairs):,} of the {self.count:,} pairs could be found"
        )

    def _take_any(self, items: Ints) -> bool:
        """Take the first pair of these items that is allowed, and return whether there was one."""
        for item in items.tolist():
            opponents = items[self.allows(np.full(len(items), item), items)]
            if len(opponents):
                self.take(item, int(opponents[0]))
                return True
        return False

    def _swap_one_for_two(self, items: Ints) -> bool:
        """Break up a chosen pair to give two of these items an opponent each, and return whether that was possible."""
        latest_first = np.array(self.pairs, np.int64).reshape(-1, 2)[::-1]
        a, b = latest_first.T
        for one, other in product(items.tolist(), repeat=2):
            if one == other and self.room[one] < 2:
                continue
            fits = self.may_meet(np.full(len(a), one), a) & self.may_meet(np.full(len(b), other), b)
            fits &= (a != other) | (b != one)  # or the two new pairs would be the same
            if fits.any():
                first, second = latest_first[fits.argmax()].tolist()
                self._give_back(first, second)
                self.take(one, first)
                self.take(other, second)
                return True
        return False
