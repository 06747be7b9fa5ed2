"""Choices of one item from several, and rankings."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import chain
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from fastbtl.compute.arrays import Floats, Ints, Labels
from fastbtl.data.coded import objects
from fastbtl.data.columns import columns_of
from fastbtl.data.labels import Index, encode, label_of, same_length
from fastbtl.data.numbers import counts_column
from fastbtl.data.rankings import ranked_rows
from fastbtl.data.rows import Data
from fastbtl.data.sets import MAX_SET_PAIRS, MAX_SET_SIZE, is_repeat, pair_count
from fastbtl.errors import DataError, RowError, renumbered
from fastbtl.support.checks import require_within


class Choices(Data):
    """Picks from sets of items. Build one with `from_choices` or `from_rankings`.

    ``method="mle"`` fits the exact Luce or Plackett-Luce likelihood. The other methods break each pick into wins
    over the items passed over, and then give no intervals.

    Attributes
    ----------
    items : numpy.ndarray
        The distinct labels, sorted.
    """

    _BUILDERS = "from_choices or from_rankings"

    @classmethod
    def from_choices(
        cls,
        chosen: ArrayLike,
        shown: Iterable[ArrayLike],
        *,
        weights: ArrayLike | None = None,
        date: ArrayLike | None = None,
        group: ArrayLike | None = None,
        cluster: ArrayLike | None = None,
    ) -> Self:
        """Build choices in which one item was picked from each set.

        Parameters
        ----------
        chosen : array_like
            The label picked in each row.
        shown : sequence of sequences, or 2-D array
            The labels on offer in each row, the chosen one among them; at most 1,000 a row.
        weights : array_like, optional
            How much each row counts.
        date, group, cluster : array_like, optional
            Each row's day, its category, and a value shared by rows that are not independent.

        Returns
        -------
        Choices
        """
        items, start, member = _encode_sets(shown, "shown")
        sizes = np.diff(start)
        pick = _locate_picks(chosen, items, sizes, member)
        # A choice is a ranking with the pick in front, and all the others tied behind it.
        front = start[:-1]
        member[pick], member[front] = member[front], member[pick]
        position = np.ones(len(member))
        position[front] = 0
        columns = columns_of(len(sizes), date=date, group=group, cluster=cluster)
        return cls._of(ranked_rows(items, sizes, member, position, _weights(weights, len(sizes)), columns))

    @classmethod
    def from_rankings(
        cls,
        rankings: Iterable[ArrayLike],
        *,
        unranked: Iterable[ArrayLike] | None = None,
        weights: ArrayLike | None = None,
        date: ArrayLike | None = None,
        group: ArrayLike | None = None,
        cluster: ArrayLike | None = None,
    ) -> Self:
        """Build choices from orderings of some items, best first.

        Parameters
        ----------
        rankings : sequence of sequences, or 2-D array
            At most 1,000 labels a row. A set of labels inside a row is a tie.
        unranked : sequence of sequences, optional
            For each ranking, those who took part and came behind all the ranked, in no order.
        weights, date, group, cluster : array_like, optional
            As for `from_choices`.

        Returns
        -------
        Choices
        """
        rows, places = _flattened(rankings if unranked is None else _with_unranked(rankings, unranked))
        items, start, member = _encode_sets(rows, "rankings", ordered=True)
        sizes = np.diff(start)
        position = np.arange(len(member)) if places is None else np.array(places)
        columns = columns_of(len(sizes), date=date, group=group, cluster=cluster)
        return cls._of(ranked_rows(items, sizes, member, position, _weights(weights, len(sizes)), columns))

    def __repr__(self) -> str:
        return f"<Choices: {len(self.items):,} items, {self._rows.size:,} sets>"


def _locate_picks(chosen: ArrayLike, items: Labels, sizes: Ints, member: Ints) -> Ints:
    """Return the position in `member` of each row's chosen item."""
    labels, (codes,) = encode({"chosen": same_length(chosen, "chosen", len(sizes))})
    chosen_item = Index(items).find(labels)[codes]
    row_of_member = np.repeat(np.arange(len(sizes)), sizes)
    pick = np.flatnonzero(member == chosen_item[row_of_member])
    if len(pick) < len(sizes):
        picks_by_row = np.bincount(row_of_member[pick], minlength=len(sizes))
        row = int(picks_by_row.argmin())
        raise RowError(row, f"the chosen item {label_of(labels, codes[row])} is not among those shown")
    return pick


def _weights(weights: ArrayLike | None, rows: int) -> Floats:
    return np.ones(rows) if weights is None else counts_column(weights, "weights", rows)


def _with_unranked(rankings: Iterable[Any], unranked: Iterable[Any]) -> list[list[Any]]:
    """End each ranking with a tie of those who were not ranked. None stands for nobody."""
    ranked = _as_lists(rankings)
    behind = [() if row is None else row for row in _as_lists(unranked)]
    if len(behind) != len(ranked):
        raise DataError(f"unequal lengths: unranked has {len(behind):,} rows, not {len(ranked):,}")
    _require_lists(ranked, "rankings", ordered=True)
    _require_lists(behind, "unranked", ordered=False)
    return [[*ahead, frozenset(last)] for ahead, last in zip(ranked, behind, strict=True)]


def _as_lists(rows: Iterable[Any]) -> list[Any]:
    return np.asarray(rows).tolist() if hasattr(rows, "__array__") else list(rows)


def _flattened(rankings: Iterable[Any]) -> tuple[Iterable[Any], list[int] | None]:
    """Open up the sets that mark ties. Returns the rows, and each label's place in its row, or None with no ties."""
    if getattr(rankings, "ndim", 1) == 2 and np.asarray(rankings).dtype != object:
        return rankings, None
    rows = _as_lists(rankings)
    if not _has_ties(rows):
        return rows, None
    flat_rows = []
    places: list[int] = []
    for row in rows:
        labels = []
        for place, entry in enumerate(row):
            tied = sorted(entry, key=repr) if isinstance(entry, set | frozenset) else [entry]
            labels += tied
            places += [place] * len(tied)
        flat_rows.append(labels)
    return flat_rows, places


def _has_ties(rows: list[Any]) -> bool:
    """Tell whether the rows are all lists, and any of them holds a set."""
    if not all(isinstance(row, list | tuple) for row in rows):
        return False
    kinds = set(map(type, chain.from_iterable(rows)))
    return set in kinds or frozenset in kinds


def _encode_sets(sets: Iterable[Any], name: str, *, ordered: bool = False) -> tuple[Labels, Ints, Ints]:
    """Number the labels in some rows. Returns (items, start, member), where row r is member[start[r]:start[r + 1]]."""
    rows = np.asarray(sets) if hasattr(sets, "__array__") else list(sets)
    table = rows if isinstance(rows, np.ndarray) and rows.ndim == 2 else None
    if table is None:
        _require_lists(rows, name, ordered=ordered)
        sizes = np.fromiter(map(len, rows), np.int64)
    else:
        sizes = np.broadcast_to(table.shape[1], len(table))
    _require_sizes_within_limits(sizes)
    labels = objects(list(chain.from_iterable(rows))) if table is None else table.ravel()
    row_of_member = np.repeat(np.arange(len(sizes)), sizes)
    with renumbered(row_of_member):
        items, (member,) = encode({name: labels})
    repeats = is_repeat(row_of_member, member)
    if repeats.any():
        at = repeats.argmax()
        raise RowError(row_of_member[at], f"{label_of(items, member[at])} appears twice")
    return items, np.r_[0, np.cumsum(sizes)], member


def _require_lists(rows: Iterable[object], name: str, *, ordered: bool) -> None:
    """Refuse a row that is a single label, or a set where the order matters."""
    refused = (str, bytes, set, frozenset) if ordered else (str, bytes)
    for kind in set(map(type, rows)):
        if issubclass(kind, refused) or not hasattr(kind, "__len__"):
            row = list(map(type, rows)).index(kind)
            raise RowError(row, f"{name} needs a list of labels, not {kind.__name__}")


def _require_sizes_within_limits(sizes: Ints) -> None:
    if not len(sizes):
        raise DataError("there are no choices")
    if sizes.max() > MAX_SET_SIZE:
        raise RowError(int(sizes.argmax()), f"a set of {sizes.max():,} items is past the limit of {MAX_SET_SIZE:,}")
    require_within(MAX_SET_PAIRS, pair_count(sizes), "pairs within sets")
