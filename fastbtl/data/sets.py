"""Break rankings and choices into the sets that each pick was made from, and those into wins."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fastbtl.compute.arrays import INDEX, NO_VALUES, Floats, Ints, Labels, Mask
from fastbtl.compute.grouping import sum_by
from fastbtl.compute.jit import kernel
from fastbtl.data.assembly import assemble
from fastbtl.data.ledger import Ledger
from fastbtl.data.pairs import Counts, is_uneven
from fastbtl.data.rows import Rows, Sets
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


class _Entries(NamedTuple):
    """The entries of all the rankings, one ranking after another and best first. Each field has a value an entry."""

    item: Ints
    ranking: Ints
    ranking_stop: Ints  # the entry after the last of its ranking
    place_start: Ints  # the first of the entries that share its place
    place_size: Ints  # how many share its place, which is 1 unless they are tied
    is_picked: Mask


def ranked_rows(items: Labels, sizes: Ints, member: Ints, position: np.ndarray, weight: Floats) -> Rows:
    """Make Rows from rankings of `sizes` members each, one after another and best first. Equal positions are a tie.

    Each of the tied is a pick from all who were left, themselves included (Breslow). A tie for last is no pick.
    """
    require_within(MAX_SET_SIZE, int(sizes.max(initial=0)), "items in one ranking")
    entries = _entries(sizes, member, position, weight)
    if not entries.is_picked.any():
        raise DataError("there are no choices among two or more items")
    sets = _choice_sets(entries, weight)
    edges, wins = cliques(sets, len(items))
    ledger = _ledger(entries, sizes, weight, len(items))
    rows = assemble(items, edges, Counts(wins, np.zeros(len(wins)), NO_VALUES))
    return replace(rows, sets=sets, unequal_weights=is_uneven(sets.weight), counted=ledger)


def _entries(sizes: Ints, member: Ints, position: np.ndarray, weight: Floats) -> _Entries:
    ranking = np.repeat(np.arange(len(sizes)), sizes)
    ranking_stop = np.repeat(np.cumsum(sizes), sizes)
    starts_a_place = np.r_[True, (np.diff(ranking) != 0) | (np.diff(position) != 0)]
    place_start = np.flatnonzero(starts_a_place)[np.cumsum(starts_a_place) - 1]
    place_size = np.bincount(place_start)[place_start]
    is_above_last = place_start + place_size < ranking_stop
    is_picked = is_above_last & (weight[ranking] > 0)
    return _Entries(member, ranking, ranking_stop, place_start, place_size, is_picked)


def _choice_sets(entries: _Entries, weight: Floats) -> Sets:
    """Give each pick the set of all who were left. Untied picks in a row share one set."""
    is_untied = entries.place_size == 1
    follows_untied_pick = np.r_[False, (entries.is_picked & is_untied)[:-1]]
    opens_a_set = entries.is_picked & ~(is_untied & follows_untied_pick)
    set_of_entry = np.cumsum(opens_a_set) - 1
    picks = np.bincount(set_of_entry[entries.is_picked])

    # A set holds the entries from its first pick's place to the end of the ranking.
    first_pick = np.flatnonzero(opens_a_set)
    first_entry = entries.place_start[first_pick]
    sizes = entries.ranking_stop[first_pick] - first_entry
    require_within(MAX_SET_PAIRS, pair_count(sizes), "pairs within sets")
    start = np.r_[0, np.cumsum(sizes)]
    front = start[:-1]
    member = entries.item[np.repeat(first_entry - front, sizes) + np.arange(start[-1])]

    # A tied pick may not be the first of its place, so it changes places with the member at the front.
    member[front + first_pick - first_entry] = entries.item[first_entry]
    member[front] = entries.item[first_pick]
    return Sets(start, member, picks, weight[entries.ranking[first_pick]])


def _ledger(entries: _Entries, sizes: Ints, weight: Floats, n: int) -> Ledger:
    """Count each ranking that has a pick as one game, which is won or shared by those in first place."""
    has_a_pick = np.bincount(entries.ranking, entries.is_picked) > 0
    games = weight[entries.ranking] * has_a_pick[entries.ranking]
    is_first = entries.place_start == entries.ranking_stop - sizes[entries.ranking]
    is_tied = entries.place_size > 1
    wins = sum_by(entries.item, games * (is_first & ~is_tied), n)
    draws = sum_by(entries.item, games * (is_first & is_tied), n)
    losses = sum_by(entries.item, games * ~is_first, n)
    return Ledger(wins, draws, losses)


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
