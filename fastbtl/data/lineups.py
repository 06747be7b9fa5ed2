"""Lists of items, of any lengths, that are stored one after another. Each is a side of a game, or a field."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fastbtl.compute.arrays import Floats, Ints, Mask
from fastbtl.compute.grouping import sum_by
from fastbtl.compute.jit import plain_kernel
from fastbtl.laplacian.graph.edges import Edges


@plain_kernel
def _copy_lineups(start: Ints, member: Ints, chosen: Ints, copy: Ints) -> None:
    end = 0
    for lineup in chosen:
        for k in range(start[lineup], start[lineup + 1]):
            copy[end] = member[k]
            end += 1


@plain_kernel
def _place_lineups(start: Ints, member: Ints, places: Ints, copy: Ints) -> None:
    for lineup in range(len(places)):
        for k in range(start[lineup], start[lineup + 1]):
            copy[places[lineup] + k - start[lineup]] = member[k]


@plain_kernel
def _mark_repeats(start: Ints, member: Ints, last_seen_in: Ints, has_repeat: Mask) -> None:
    for lineup in range(len(has_repeat)):
        for k in range(start[lineup], start[lineup + 1]):
            has_repeat[lineup] |= last_seen_in[member[k]] == lineup
            last_seen_in[member[k]] = lineup


@dataclass(frozen=True)
class Lineups:
    """Line-up i is member[start[i]:start[i + 1]]. Each has at least one member."""

    start: Ints
    member: Ints

    @classmethod
    def of_sizes(cls, sizes: Ints, member: Ints) -> "Lineups":
        return cls(np.r_[0, np.cumsum(sizes, dtype=np.int64)], member)

    @classmethod
    def singles(cls, items: Ints) -> "Lineups":
        """Put each item in a line-up by itself."""
        return cls(np.arange(len(items) + 1), items)

    def __len__(self) -> int:
        return len(self.start) - 1

    @cached_property
    def sizes(self) -> Ints:
        return np.diff(self.start)

    @property
    def leads(self) -> Ints:
        """The first member of each."""
        return self.member[self.start[:-1]]

    @property
    def lineup_of_member(self) -> Ints:
        return self.spread(np.arange(len(self)))

    def spread(self, values: np.ndarray) -> np.ndarray:
        """Give each member the value of its line-up."""
        return values.repeat(self.sizes)

    def totals(self, values: np.ndarray) -> np.ndarray:
        """Add up one value a member, within each line-up."""
        return np.add.reduceat(values, self.start[:-1], dtype=values.dtype) if len(self) else values

    def by_item(self, values: Floats, items: int) -> Floats:
        """Add up one value a line-up, for each item over the line-ups that it is in."""
        return sum_by(self.member, self.spread(values), items)

    def with_members(self, member: Ints) -> "Lineups":
        return Lineups(self.start, member)

    def select(self, which: Mask | Ints) -> "Lineups":
        chosen = np.arange(len(self))[which]
        sizes = self.sizes[chosen]
        member = np.empty(sizes.sum(), self.member.dtype)
        _copy_lineups(self.start, self.member, chosen, member)
        return Lineups.of_sizes(sizes, member)

    def followed_by(self, other: "Lineups") -> "Lineups":
        return Lineups.of_sizes(np.r_[self.sizes, other.sizes], np.r_[self.member, other.member])

    def alternating_with(self, other: "Lineups") -> "Lineups":
        """Put each of the other's line-ups right after the one of the same number here."""
        start = np.empty(2 * len(self) + 1, np.int64)
        start[::2] = self.start + other.start
        start[1::2] = self.start[1:] + other.start[:-1]
        member = np.empty(start[-1], self.member.dtype)
        _place_lineups(self.start, self.member, start[:-1:2], member)
        _place_lineups(other.start, other.member, start[1::2], member)
        return Lineups(start, member)

    def facing(self, n: int) -> Edges:
        """Join the leads of line-ups that alternate between a's and b's, among n items."""
        a, b = np.ascontiguousarray(self.leads.reshape(-1, 2).T)
        return Edges(a, b, n)

    def united(self, bounds: Ints) -> "Lineups":
        """Make one line-up of all those from each of the `bounds` to the next."""
        return Lineups(self.start[bounds], self.member)

    def is_also_in(self, other: "Lineups") -> Mask:
        """Tell for each member whether the other's line-up of the same number has it too."""
        count = len(self)
        return np.isin(self.member * count + self.lineup_of_member, other.member * count + other.lineup_of_member)

    def has_repeat(self) -> Mask:
        """Tell which line-ups list a member twice."""
        has_repeat = np.zeros(len(self), bool)
        last_seen_in = np.full(int(self.member.max(initial=0)) + 1, -1)
        _mark_repeats(self.start, self.member, last_seen_in, has_repeat)
        return has_repeat
