"""Whether the likelihood has a maximum: in each component, every item must beat every other through some chain."""

from typing import NamedTuple

import numpy as np

from fastbtl.compute.arrays import NO_INDICES, Ints, Labels
from fastbtl.compute.jit import plain_kernel
from fastbtl.data.labels import name_some
from fastbtl.data.pairs import Pairs
from fastbtl.laplacian.graph.edges import Edges, crossing, spanning_forest, with_ring


class Extremes(NamedTuple):
    """Positions of items that never lose and that never win; failing those, of groups that never do so to others."""

    unbeaten: Ints
    winless: Ints
    in_groups: bool = False

    def without(self, fixed: Ints) -> "Extremes":
        free = self._replace(unbeaten=np.setdiff1d(self.unbeaten, fixed), winless=np.setdiff1d(self.winless, fixed))
        return free if len(free.unbeaten) or len(free.winless) else self

    def describe(self, items: Labels) -> str:
        prefix = "in a group that is " if self.in_groups else ""
        kinds = {"unbeaten": self.unbeaten, "winless": self.winless}
        return "; ".join(f"{prefix}{kind}: {name_some(items, found)}" for kind, found in kinds.items() if len(found))


@plain_kernel
def _mark_results(pairs: Pairs, marks: Ints) -> None:
    for e in range(len(pairs.tally)):
        won, lost = pairs.tally[e, 0] > 0, pairs.tally[e, 1] > 0
        marks[pairs.edges.a[e]] |= int(won) + 2 * int(lost)
        marks[pairs.edges.b[e]] |= int(lost) + 2 * int(won)


def result_marks(pairs: Pairs) -> Ints:
    """For each item, 1 if it has won plus 2 if it has lost."""
    marks = np.zeros(pairs.edges.n, np.uint8)
    _mark_results(pairs, marks)
    return marks


def lone_extremes(marks: Ints, fixed: Ints) -> Extremes | None:
    """The items, other than fixed ones, that never lose or never win; None if there are none."""
    unbeaten, winless = (np.setdiff1d(np.flatnonzero(marks == mark), fixed) for mark in (1, 2))
    return Extremes(unbeaten, winless) if len(unbeaten) or len(winless) else None


def strong_groups(winner: Ints, loser: Ints, n: int) -> Ints:
    """Each item's strongly connected component."""
    import scipy.sparse as sp
    from scipy.sparse.csgraph import connected_components

    return connected_components(
        sp.csr_array((np.ones(len(winner), bool), (winner, loser)), (n, n)), connection="strong"
    )[1]


def group_extremes(group: Ints, above: Ints, below: Ints) -> Extremes | None:
    """From the wins between strongly connected groups; None if there are none."""
    if not len(above):
        return None
    tops, bottoms = np.setdiff1d(above, below), np.setdiff1d(below, above)
    return Extremes(np.flatnonzero(np.isin(group, tops)), np.flatnonzero(np.isin(group, bottoms)), in_groups=True)


def _wins_between(pairs: Pairs, group: Ints) -> tuple[Ints, Ints]:
    """The winner's and the loser's group in each pair of two groups. Such pairs must all be one-sided."""
    between = np.flatnonzero(crossing(pairs.edges, group))
    a, b = group.take(pairs.edges.a.take(between)), group.take(pairs.edges.b.take(between))
    won = pairs.wins_a[between] > 0
    return np.where(won, a, b), np.where(won, b, a)


def strong_components(pairs: Pairs, fixed: Ints = NO_INDICES) -> Ints:
    """Each item's strongly connected component, in which the fixed items count as one."""
    a, b, n = pairs.edges
    one_sided = (pairs.wins_a > 0) != (pairs.wins_b > 0)
    # Items that have beaten each other are strongly connected, and that usually leaves little to search.
    mutual = Edges(a, np.where(one_sided, a, b), n)
    root, _ = spanning_forest(with_ring(mutual, fixed))
    winner, loser = _wins_between(pairs, root)
    return strong_groups(winner, loser, n)[root] if len(winner) else root


def find_extremes(pairs: Pairs, fixed: Ints = NO_INDICES) -> Extremes | None:
    """The items that keep the maximum from existing, or None if it exists."""
    if lone := lone_extremes(result_marks(pairs), fixed):
        return lone
    if not pairs.one_sided:
        return None
    group = strong_components(pairs, fixed)
    found = group_extremes(group, *_wins_between(pairs, group))
    return found and found.without(fixed)
