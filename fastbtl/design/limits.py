"""A batch of pairs as it is chosen, and the limits on it."""

from collections import Counter

import numpy as np

from fastbtl.compute.arrays import Ints, Mask
from fastbtl.errors import DataError
from fastbtl.laplacian.graph.edges import Edges, degrees, pair_keys
from fastbtl.support.wording import option


class Limits:
    """`met` holds the pairs that have played. With `most`, no item is in more pairs than that."""

    def __init__(self, met: Edges, count: int, most: int | None, *, distinct: bool, unplayed: bool) -> None:
        self.n, self.count, self._distinct = met.n, count, distinct
        self.room = np.full(met.n, count if most is None else most)
        self._met = np.sort(pair_keys(met)) if unplayed else np.empty(0, np.int64)
        self.pairs: list[tuple[int, int]] = []
        self._taken: Counter[int] = Counter()
        asked = {
            option("max_per_item", most): most is not None,
            option("distinct", True): distinct,
            option("unplayed", True): unplayed,
        }
        self._named = " and ".join(name for name, is_set in asked.items() if is_set)
        opponents = met.n - 1 - (degrees(met) if unplayed else np.zeros(met.n))
        possible = int(np.minimum(self.room, opponents if distinct else count * (opponents > 0)).sum() // 2)
        if count > possible:
            raise DataError(f"with {self._named}, these items allow at most {possible:,} pairs, not {count:,}")

    @property
    def left(self) -> int:
        return self.count - len(self.pairs)

    def _keys(self, a: Ints, b: Ints) -> Ints:
        return pair_keys(Edges(a, b, self.n))

    def may_meet(self, a: Ints, b: Ints) -> Mask:
        """Whatever room the two have left."""
        keys, allowed = self._keys(a, b), a != b
        if len(self._met):
            allowed &= self._met[np.searchsorted(self._met, keys).clip(max=len(self._met) - 1)] != keys
        return allowed & ~np.isin(keys, list(+self._taken)) if self._distinct else allowed

    def allows(self, a: Ints, b: Ints) -> Mask:
        return (self.room[a] > 0) & (self.room[b] > 0) & self.may_meet(a, b)

    def take(self, a: int, b: int, times: int = 1) -> None:
        self.room[[a, b]] -= times
        self._taken[min(a, b) * self.n + max(a, b)] += times
        if times > 0:
            self.pairs.append((a, b))
        else:
            self.pairs.remove((a, b))

    def closed_by(self, taken: tuple[int, int], a: Ints, b: Ints) -> Mask:
        """Which of these pairs, allowed until that one was taken, no longer are."""
        closed = (
            (a == taken[0]) & (b == taken[1]) | (a == taken[1]) & (b == taken[0])
            if self._distinct
            else np.zeros(len(a), bool)
        )
        for item in taken:
            if not self.room[item]:
                closed |= (a == item) | (b == item)
        return closed

    def force_one(self) -> None:
        """Add any pair that is allowed; failing that, swap one already chosen for two."""
        spare = np.flatnonzero(self.room > 0)
        for item in spare.tolist():
            if len(others := spare[self.allows(np.full(len(spare), item), spare)]):
                return self.take(item, int(others[0]))
        chosen = np.array(self.pairs, np.int64).reshape(-1, 2)[::-1]
        for one, other in ((x, y) for x in spare.tolist() for y in spare.tolist() if x != y or self.room[x] > 1):
            x, y = chosen.T
            fits = (
                self.may_meet(np.full(len(x), one), x)
                & self.may_meet(np.full(len(y), other), y)
                & ((x != other) | (y != one))
            )
            if fits.any():
                first, second = chosen[fits.argmax()].tolist()
                self.take(first, second, -1)
                self.take(one, first)
                return self.take(other, second)
        raise DataError(f"with {self._named}, only {len(self.pairs):,} of the {self.count:,} pairs could be found")
