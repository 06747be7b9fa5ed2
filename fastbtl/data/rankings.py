"""Break rankings and choices into the sets that each pick was made from."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fastbtl.compute.arrays import Floats, Ints, Labels, Mask, read_only
from fastbtl.data.columns import Columns
from fastbtl.data.lineups import Lineups
from fastbtl.data.pairs import is_uneven
from fastbtl.data.rows import Rows, rows_of_sets
from fastbtl.data.sets import MAX_SET_PAIRS, MAX_SET_SIZE, Sets, pair_count
from fastbtl.errors import DataError
from fastbtl.support.checks import SMALLEST, require_valid, require_within


class _Entries(NamedTuple):
    """The entries of all the rankings, one ranking after another and best first. Each field has a value an entry."""

    ranking: Ints
    ranking_stop: Ints  # the entry after the last of its ranking
    place_start: Ints  # the first of the entries that share its place
    place_size: Ints  # how many share its place, which is 1 unless they are tied
    is_picked: Mask


def ranked_rows(
    items: Labels, sizes: Ints, entrants: Ints | Lineups, position: np.ndarray, weight: Floats, columns: Columns
) -> Rows:
    """Make Rows from rankings of `sizes` entrants each, one after another and best first. Equal positions are a tie.

    An entrant is an item or a team. `weight` and `columns` have a value for each ranking. Each of the tied is a pick
    from all who were left, themselves included (Breslow). A tie for last is no pick.
    """
    require_within(MAX_SET_SIZE, int(sizes.max(initial=0)), "items in one ranking")
    entries = _entries(sizes, position, require_valid(weight, "weights", SMALLEST))
    if not entries.is_picked.any():
        raise DataError("there are no choices among two or more items")
    sets = _choice_sets(entries, weight)
    teams = None
    if isinstance(entrants, Lineups):
        pairs = pair_count(np.diff(sets.start)) * len(entrants.member) // len(entrants)
        require_within(MAX_SET_PAIRS, pairs, "pairs of members within sets")
        teams = entrants.select(sets.member)
        entrants = entrants.leads
    sets = sets._replace(member=entrants[sets.member])
    rows = rows_of_sets(read_only(items), sets, columns.select(sets.ranking), teams)
    return replace(rows, unequal_weights=is_uneven(sets.weight))


def _entries(sizes: Ints, position: np.ndarray, weight: Floats) -> _Entries:
    ranking = np.repeat(np.arange(len(sizes)), sizes)
    ranking_stop = np.repeat(np.cumsum(sizes), sizes)
    starts_a_place = np.r_[True, (np.diff(ranking) != 0) | (np.diff(position) != 0)]
    place_start = np.flatnonzero(starts_a_place)[np.cumsum(starts_a_place) - 1]
    place_size = np.bincount(place_start)[place_start]
    is_above_last = place_start + place_size < ranking_stop
    is_picked = is_above_last & (weight[ranking] > 0)
    return _Entries(ranking, ranking_stop, place_start, place_size, is_picked)


def _choice_sets(entries: _Entries, weight: Floats) -> Sets:
    """Give each pick the set of all who were left. Untied picks in a row share one set. Its members are entries."""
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
    member = np.repeat(first_entry - front, sizes) + np.arange(start[-1])

    # A tied pick may not be the first of its place, so it changes places with the member at the front.
    member[front + first_pick - first_entry] = first_entry
    member[front] = first_pick
    ranking = entries.ranking[first_pick]
    return Sets(start, member, picks, weight[ranking], ranking)
