"""Whether the likelihood has a maximum: in each component, every item must beat every other through some chain."""

from typing import NamedTuple

import numpy as np

from fastbtl.compute import grouping
from fastbtl.compute.arrays import NO_INDICES, Ints, Labels
from fastbtl.compute.jit import plain_kernel
from fastbtl.data.labels import name_some
from fastbtl.data.pairs import Pairs
from fastbtl.laplacian.graph.edges import Edges, crossing, spanning_forest, with_ring

# The bits of an item's mark.
_HAS_WON = 1
_HAS_LOST = 2


class Extremes(NamedTuple):
    """Positions of items that never lose and that never win; failing those, of groups that never do so to others."""

    unbeaten: Ints
    winless: Ints
    in_groups: bool = False

    @property
    def is_empty(self) -> bool:
        return not len(self.unbeaten) and not len(self.winless)

    def without(self, fixed: Ints) -> "Extremes":
        """Leave out the fixed items, unless no others would remain."""
        free = self._replace(unbeaten=np.setdiff1d(self.unbeaten, fixed), winless=np.setdiff1d(self.winless, fixed))
        return self if free.is_empty else free

    def describe(self, items: Labels) -> str:
        """Name a few of each kind, for a message."""
        prefix = "in a group that is " if self.in_groups else ""
        kinds = {"unbeaten": self.unbeaten, "winless": self.winless}
        parts = [f"{prefix}{kind}: {name_some(items, members)}" for kind, members in kinds.items() if len(members)]
        return "; ".join(parts)


@plain_kernel
def _mark_results(pairs: Pairs, marks: Ints) -> None:
    for e in range(len(pairs.tally)):
        a_won = pairs.tally[e, 0] > 0
        b_won = pairs.tally[e, 1] > 0
        marks[pairs.edges.a[e]] |= _HAS_WON * int(a_won) + _HAS_LOST * int(b_won)
        marks[pairs.edges.b[e]] |= _HAS_WON * int(b_won) + _HAS_LOST * int(a_won)


def result_marks(pairs: Pairs) -> Ints:
    """Mark each item with one bit if it has won, and another if it has lost."""
    marks = np.zeros(pairs.edges.n, np.uint8)
    _mark_results(pairs, marks)
    return marks


def lone_extremes(marks: Ints, fixed: Ints) -> Extremes | None:
    """Find the items, other than fixed ones, that never lose or never win; None if there are none."""
    of_free = marks.copy()
    of_free[fixed] = 0
    extremes = Extremes(unbeaten=np.flatnonzero(of_free == _HAS_WON), winless=np.flatnonzero(of_free == _HAS_LOST))
    return None if extremes.is_empty else extremes


def strong_groups(winner: Ints, loser: Ints, n: int) -> Ints:
    """Number the strongly connected components of a graph with an arc from each winner to its loser."""
    import scipy.sparse as sp
    from scipy.sparse.csgraph import connected_components

    _, by_loser = grouping.group(loser, n)  # which spares SciPy a slower sort of each winner's arcs
    arcs = sp.csr_array((np.ones(len(winner), bool), (winner.take(by_loser), loser.take(by_loser))), (n, n))
    _, group = connected_components(arcs, connection="strong")
    return group


def _group_extremes(group: Ints, winner: Ints, loser: Ints) -> Extremes:
    """Find the items whose groups never lose, or never win, in these wins of one group over another."""
    is_unbeaten = np.isin(group, np.setdiff1d(winner, loser))
    is_winless = np.isin(group, np.setdiff1d(loser, winner))
    return Extremes(np.flatnonzero(is_unbeaten), np.flatnonzero(is_winless), in_groups=True)


def _wins_between(pairs: Pairs, group: Ints) -> tuple[Ints, Ints]:
    """Return the winner's and the loser's group for each pair that spans two. Such pairs must all be one-sided."""
    between = np.flatnonzero(crossing(pairs.edges, group))
    a = group.take(pairs.edges.a.take(between))
    b = group.take(pairs.edges.b.take(between))
    a_won = pairs.wins.of_a[between] > 0
    return np.where(a_won, a, b), np.where(a_won, b, a)


def strong_components(pairs: Pairs, fixed: Ints = NO_INDICES) -> Ints:
    """Find each item's strongly connected component, in which the fixed items count as one."""
    a, b, n = pairs.edges
    one_sided = (pairs.wins.of_a > 0) != (pairs.wins.of_b > 0)
    # Items that have beaten each other are strongly connected, and that usually leaves little to search.
    mutual = Edges(a, np.where(one_sided, a, b), n)  # a one-sided pair becomes a loop, which joins nothing
    root, _ = spanning_forest(with_ring(mutual, fixed))
    winner, loser = _wins_between(pairs, root)
    return strong_groups(winner, loser, n)[root] if len(winner) else root


def find_extremes(pairs: Pairs, fixed: Ints = NO_INDICES) -> Extremes | None:
    """Find the items that keep the maximum from existing, or None if it exists."""
    if lone := lone_extremes(result_marks(pairs), fixed):
        return lone
    if not pairs.one_sided:
        return None
    group = strong_components(pairs, fixed)
    winner, loser = _wins_between(pairs, group)
    if not len(winner):
        return None
    return _group_extremes(group, winner, loser).without(fixed)
