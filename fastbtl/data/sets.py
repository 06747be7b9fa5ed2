"""The sets from which picks were made, which are the response of choices and rankings."""

from typing import NamedTuple

import numpy as np

from fastbtl.compute.arrays import INDEX, NO_VALUES, Floats, Ints, Mask, read_only
from fastbtl.compute.jit import kernel
from fastbtl.data.lineups import Lineups
from fastbtl.data.pairs import Counts, Pairs, merge
from fastbtl.laplacian.graph.edges import Edges

MAX_SET_SIZE = 1_000
MAX_SET_PAIRS = 10**8  # over all sets: the likelihood's Hessian joins every two members of a set


class Sets(NamedTuple):
    """Choice sets. Set s is member[start[s]:start[s + 1]]; its first picks[s] members were picked, in that order.

    `ranking` numbers the ranking that each came from. One with ties gives several sets in a row.
    """

    start: Ints
    member: Ints
    picks: Ints
    weight: Floats
    ranking: Ints

    @property
    def fields(self) -> Lineups:
        return Lineups(self.start, self.member)

    @property
    def games(self) -> Floats:
        """How many games each set stands for. The several sets of a ranking with ties are one game, in their first."""
        opens_a_ranking, _ = self.winners()
        return self.weight * opens_a_ranking

    def select(self, which: Mask | Ints) -> "Sets":
        fields = self.fields.select(which)
        return Sets(fields.start, fields.member, self.picks[which], self.weight[which], self.ranking[which])

    def followed_by(self, other: "Sets") -> "Sets":
        fields = self.fields.followed_by(other.fields)
        ranking = np.r_[self.ranking, other.ranking + self.ranking.max() + 1]
        return Sets(
            fields.start, fields.member, np.r_[self.picks, other.picks], np.r_[self.weight, other.weight], ranking
        )

    def winners(self) -> tuple[Mask, Floats]:
        """Tell which sets open a ranking, and what share of a first place the first pick of each set took.

        Each of those who tied for first is picked from a set of its own, which holds the whole field.
        """
        opens = np.diff(self.ranking, prepend=-1) != 0
        ranking = np.cumsum(opens) - 1
        sizes = np.diff(self.start)
        is_whole_field = sizes == sizes[opens][ranking]
        return opens, is_whole_field / np.bincount(ranking, is_whole_field)[ranking]


@kernel
def _join_members(sets: Sets, edges: Edges, wins: Floats) -> None:
    e = 0
    for s in range(len(sets.picks)):
        for i in range(sets.start[s], sets.start[s + 1]):
            for j in range(i + 1, sets.start[s + 1]):
                edges.a[e] = sets.member[i]
                edges.b[e] = sets.member[j]
                wins[e] = sets.weight[s] if i - sets.start[s] < sets.picks[s] else 0.0
                e += 1


def cliques(sets: Sets, n: int) -> tuple[Edges, Floats]:
    """Return every two members of each set, set by set, and the wins of the first over the second."""
    count = pair_count(np.diff(sets.start))
    edges = Edges(np.empty(count, INDEX), np.empty(count, INDEX), n)
    wins = np.empty(count)
    _join_members(sets, edges, wins)
    return edges, wins


def broken_into_pairs(sets: Sets, n: int) -> Pairs:
    """Count each pick as a win over every member that was passed over, and sum those for each pair."""
    edges, wins = cliques(sets, n)
    pairs, _ = merge(edges, Counts(read_only(wins), read_only(np.zeros(len(wins))), read_only(NO_VALUES)))
    return pairs


def is_repeat(owner: Ints, member: Ints) -> Mask:
    """Tell whether each member is already listed in its set, whose number is in `owner`."""
    n = int(member.max(initial=0)) + 1
    _, first_listings = np.unique(owner.astype(np.int64) * n + member, return_index=True)
    repeats = np.ones(len(member), bool)
    repeats[first_listings] = False
    return repeats


def pair_count(sizes: Ints) -> int:
    """Count the pairs within sets of these sizes."""
    return int((sizes * (sizes - 1) // 2).sum())
