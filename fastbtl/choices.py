"""Choices of one item from several, and rankings."""

from collections.abc import Iterable
from itertools import chain
from typing import Any, Self, cast

import numpy as np
from numpy.typing import ArrayLike

from fastbtl.compute.arrays import Floats, Ints, Labels
from fastbtl.data.coded import objects
from fastbtl.data.labels import Index, encode, label_of, same_length
from fastbtl.data.numbers import counts_column
from fastbtl.data.rows import Data, Sets
from fastbtl.data.sets import MAX_SET_PAIRS, MAX_SET_SIZE, is_repeat, pair_count, ranked_rows
from fastbtl.errors import DataError, RowError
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
    def from_choices(cls, chosen: ArrayLike, shown: Iterable[ArrayLike], *, weights: ArrayLike | None = None) -> Self:
        """One item picked from each set.

        Parameters
        ----------
        chosen : array_like
            The label picked in each row.
        shown : sequence of sequences, or 2-D array
            The labels on offer in each row, the chosen one among them; at most 1,000 a row.
        weights : array_like, optional
            How much each row counts.

        Returns
        -------
        Choices
        """
        items, start, member = _encode_sets(shown, "shown")
        sizes = np.diff(start)
        labels, (codes,) = encode({"chosen": same_length(chosen, "chosen", len(sizes))})
        picked, owner = Index(items).find(labels)[codes], np.repeat(np.arange(len(sizes)), sizes)
        place = np.flatnonzero(member == picked[owner])
        if len(place) < len(sizes):
            row = int(np.bincount(owner[place], minlength=len(sizes)).argmin())
            raise RowError(row, f"the chosen item {label_of(labels, codes[row])} is not among those shown")
        member[place], member[start[:-1]] = member[start[:-1]], member[place]
        passed_over = np.ones(len(member))
        passed_over[start[:-1]] = 0
        return cls._of(ranked_rows(items, sizes, member, passed_over, _weights(weights, len(sizes))))

    @classmethod
    def from_rankings(cls, rankings: Iterable[ArrayLike], *, weights: ArrayLike | None = None) -> Self:
        """Orderings of some items, best first.

        Parameters
        ----------
        rankings : sequence of sequences, or 2-D array
            At most 1,000 labels a row. A set of labels inside a row is a tie.
        weights : array_like, optional
            How much each row counts.

        Returns
        -------
        Choices
        """
        rows, places = _flattened(rankings)
        items, start, member = _encode_sets(rows, "rankings", ordered=True)
        position = np.arange(len(member)) if places is None else np.array(places)
        return cls._of(ranked_rows(items, np.diff(start), member, position, _weights(weights, len(start) - 1)))

    def __repr__(self) -> str:
        return f"<Choices: {len(self.items):,} items, {len(cast(Sets, self._rows.sets).picks):,} sets>"


def _weights(weights: ArrayLike | None, rows: int) -> Floats:
    return np.ones(rows) if weights is None else counts_column(weights, "weights", rows)


def _flattened(rankings: Iterable[Any]) -> tuple[Iterable[Any], list[int] | None]:
    """The rows without their inner sets, and then each label's place."""
    if getattr(rankings, "ndim", 1) == 2 and np.asarray(rankings).dtype != object:
        return rankings, None
    rows = np.asarray(rankings).tolist() if hasattr(rankings, "__array__") else list(rankings)
    listed = [row for row in rows if isinstance(row, list | tuple)]
    if len(listed) < len(rows) or not {set, frozenset} & set(map(type, chain.from_iterable(listed))):
        return rows, None
    tied = [[sorted(each, key=repr) if isinstance(each, set | frozenset) else [each] for each in row] for row in rows]
    places = [place for row in tied for place, labels in enumerate(row) for _ in labels]
    return [list(chain.from_iterable(row)) for row in tied], places


def _encode_sets(sets: Iterable[Any], name: str, *, ordered: bool = False) -> tuple[Labels, Ints, Ints]:
    """(items, start, member) for rows of labels."""
    rows = np.asarray(sets) if hasattr(sets, "__array__") else list(sets)
    table = rows if isinstance(rows, np.ndarray) and rows.ndim == 2 else None
    if table is None:
        refused = (str, bytes, set, frozenset) if ordered else (str, bytes)
        for kind in set(map(type, rows)):
            if issubclass(kind, refused) or not hasattr(kind, "__len__"):
                raise RowError(list(map(type, rows)).index(kind), f"{name} needs a list of labels, not {kind.__name__}")
    if not len(rows):
        raise DataError("there are no choices")
    sizes = np.fromiter(map(len, rows), np.int64) if table is None else np.broadcast_to(table.shape[1], len(table))
    if sizes.max() > MAX_SET_SIZE:
        raise RowError(int(sizes.argmax()), f"a set of {sizes.max():,} items is past the limit of {MAX_SET_SIZE:,}")
    require_within(MAX_SET_PAIRS, pair_count(sizes), "pairs within sets")
    owner = np.repeat(np.arange(len(sizes)), sizes)
    try:
        items, (member,) = encode({name: objects(list(chain.from_iterable(rows))) if table is None else table.ravel()})
    except RowError as error:
        raise RowError(owner[error.row], error.cause) from None
    if (repeats := is_repeat(owner, member)).any():
        at = repeats.argmax()
        raise RowError(owner[at], f"{label_of(items, member[at])} appears twice")
    return items, np.r_[0, np.cumsum(sizes)], member
