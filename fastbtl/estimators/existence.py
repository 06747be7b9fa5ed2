"""Whether the likelihood has a maximum: in each component, every item must beat every other through some chain."""

from typing import NamedTuple

import numpy as np

from fastbtl.compute.arrays import INDEX, NO_INDICES, Ints, Labels
from fastbtl.compute.jit import plain_kernel
from fastbtl.data.labels import name_some
from fastbtl.data.pairs import Pairs, merged
from fastbtl.errors import DataError, warn
from fastbtl.laplacian.graph.edges import Edges, spanning_forest
from fastbtl.wording import option

WEAK_PRIOR = 0.25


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


def lone_extremes(marks: Ints) -> Extremes:
    return Extremes(np.flatnonzero(marks == 1), np.flatnonzero(marks == 2))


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


def as_one(fixed: Ints, n: int) -> Ints:
    """Each item's number once the fixed ones, which are as good as strongly connected, are the same."""
    number = np.arange(n, dtype=INDEX)
    number[fixed] = fixed[:1]
    return number


def find_extremes(pairs: Pairs, fixed: Ints = NO_INDICES) -> Extremes | None:
    """The items that keep the maximum from existing, or None if it exists."""
    if len(fixed):
        number = as_one(fixed, pairs.edges.n)
        found = find_extremes(
            merged(pairs._replace(edges=Edges(number[pairs.edges.a], number[pairs.edges.b], pairs.edges.n)))
        )
        return found and found.without(fixed)
    lone = lone_extremes(result_marks(pairs))
    if len(lone.unbeaten) or len(lone.winless):
        return lone
    (a, b, n), won = pairs.edges, pairs.wins_a > 0
    one_sided = won != (pairs.wins_b > 0)
    if not one_sided.any():
        return None
    # Items that have beaten each other are strongly connected, and that usually leaves little to search.
    root, _ = spanning_forest(Edges(a, np.where(one_sided, a, b), n))
    a, b, won = root[a[one_sided]], root[b[one_sided]], won[one_sided]
    winner, loser = np.where(won, a, b)[a != b], np.where(won, b, a)[a != b]
    if not len(winner):
        return None
    group = strong_groups(winner, loser, n)
    between = group[winner] != group[loser]
    return group_extremes(group[root], group[winner[between]], group[loser[between]])


def prior_for(extremes: Extremes | None, items: Labels, *, automatic: bool, has_firth: bool) -> float:
    """The prior to use when the user asked for "auto" or for 0."""
    if extremes is None:
        return 0.0
    problem = f"the maximum-likelihood estimate does not exist ({extremes.describe(items)})"
    if not automatic:
        raise DataError(f"{problem}; use a positive {option('prior')}, or {option('prior', 'auto')}")
    warn(
        f"{problem}, so {option('prior', WEAK_PRIOR)} is used: every score shrinks towards 0, most on chain-like graphs"
        + f"; {option('prior', 'firth')} does not" * has_firth
    )
    return WEAK_PRIOR
