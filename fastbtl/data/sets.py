"""Break rankings and choices into the sets that each pick was made from, and those into wins."""

from dataclasses import replace

import numpy as np

from fastbtl.compute.arrays import INDEX, NO_VALUES, Floats, Ints, Labels, Mask
from fastbtl.compute.grouping import sum_by
from fastbtl.compute.jit import kernel
from fastbtl.data.pairs import Counts, is_uneven
from fastbtl.data.rows import Ledger, Rows, Sets, assemble
from fastbtl.errors import DataError
from fastbtl.laplacian.graph.edges import Edges
from fastbtl.support.checks import require_within

MAX_SET_SIZE = 1_000
MAX_SET_PAIRS = 10**8  # over all sets: the likelihood's Hessian joins every two members of a set


@kernel
def _join_members(sets: Sets, edges: Edges, wins: Floats) -> None:
    e = 0
    for s in range(len(sets.picks)):
        for i in range(sets.start[s], sets.start[s + 1]):
            for j in range(i + 1, sets.start[s + 1]):
                edges.a[e], edges.b[e] = sets.member[i], sets.member[j]
                wins[e] = sets.weight[s] if i - sets.start[s] < sets.picks[s] else 0.0
                e += 1


def cliques(sets: Sets, n: int) -> tuple[Edges, Floats]:
    """Every two members of each set, set by set, and the wins of the first over the second."""
    count = pair_count(np.diff(sets.start))
    edges, wins = Edges(np.empty(count, INDEX), np.empty(count, INDEX), n), np.empty(count)
    _join_members(sets, edges, wins)
    return edges, wins


def ranked_rows(items: Labels, sizes: Ints, member: Ints, position: np.ndarray, weight: Floats) -> Rows:
    """From rankings of `sizes` members each, one after another and best first. Equal positions are a tie.

    Each of the tied is a pick from all who were left, themselves included (Breslow). A tie for last is no pick.
    """
    require_within(MAX_SET_SIZE, int(sizes.max(initial=0)), "items in one ranking")
    owner, stop = np.repeat(np.arange(len(sizes)), sizes), np.repeat(np.cumsum(sizes), sizes)
    new_place = np.r_[True, (np.diff(owner) != 0) | (np.diff(position) != 0)]
    first = np.flatnonzero(new_place)[np.cumsum(new_place) - 1]  # of each member's place
    tied = np.bincount(first)[first]
    picked = (first + tied < stop) & (weight[owner] > 0)
    if not picked.any():
        raise DataError("there are no choices among two or more items")
    # Untied picks in a row share one set.
    opens = picked & ~np.r_[False, (picked & (tied == 1))[:-1] & (tied[1:] == 1)]
    lead, picks = np.flatnonzero(opens), np.bincount((np.cumsum(opens) - 1)[picked])
    lengths = stop[lead] - first[lead]
    require_within(MAX_SET_PAIRS, pair_count(lengths), "pairs within sets")
    start = np.r_[0, np.cumsum(lengths)]
    members = member[np.repeat(first[lead] - start[:-1], lengths) + np.arange(start[-1])]
    members[start[:-1] + lead - first[lead]], members[start[:-1]] = member[first[lead]], member[lead]
    sets = Sets(start, members, picks, weight[owner[lead]])
    edges, wins = cliques(sets, len(items))
    # In the ledger a ranking is one game, won or shared by those in first place.
    counted, leads = weight[owner] * (np.bincount(owner, picked) > 0)[owner], first == stop - sizes[owner]
    won, drawn, lost = (
        sum_by(member, counted * kind, len(items)) for kind in (leads & (tied == 1), leads & (tied > 1), ~leads)
    )
    rows = assemble(items, edges, Counts(wins, np.zeros(len(wins)), NO_VALUES))
    return replace(rows, sets=sets, unequal_weights=is_uneven(sets.weight), counted=Ledger(won, drawn, lost, NO_VALUES))


def is_repeat(owner: Ints, member: Ints) -> Mask:
    """Whether each member is already listed in its owner's set."""
    keys = owner.astype(np.int64) * (int(member.max(initial=0)) + 1) + member
    repeats = np.ones(len(keys), bool)
    repeats[np.unique(keys, return_index=True)[1]] = False
    return repeats


def pair_count(sizes: Ints) -> int:
    return int((sizes * (sizes - 1) // 2).sum())
