"""Choices of one item from several, and rankings."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import chain
from typing import Any, Self, cast

import numpy as np
from numpy.typing import ArrayLike

from fastbtl.checks import require_within
from fastbtl.compute.arrays import INDEX, NO_VALUES, Floats, Ints, Labels
from fastbtl.compute.jit import kernel
from fastbtl.data.labels import Index, encode, label_of, objects, same_length
from fastbtl.data.numbers import counts_column
from fastbtl.data.pairs import Counts
from fastbtl.data.rows import Data, Sets, assemble
from fastbtl.errors import DataError, RowError
from fastbtl.laplacian.graph.edges import Edges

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
    count = _pair_count(np.diff(sets.start))
    edges, wins = Edges(np.empty(count, INDEX), np.empty(count, INDEX), n), np.empty(count)
    _join_members(sets, edges, wins)
    return edges, wins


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
        return cls._build(items, start, member, np.minimum(sizes - 1, 1), weights)

    @classmethod
    def from_rankings(cls, rankings: Iterable[ArrayLike], *, weights: ArrayLike | None = None) -> Self:
        """Orderings of some items, best first.

        Parameters
        ----------
        rankings : sequence of sequences, or 2-D array
            At most 1,000 labels a row.
        weights : array_like, optional
            How much each row counts.

        Returns
        -------
        Choices
        """
        items, start, member = _encode_sets(rankings, "rankings", ordered=True)
        return cls._build(items, start, member, np.maximum(np.diff(start) - 1, 0), weights)

    @classmethod
    def _build(cls, items: Labels, start: Ints, member: Ints, picks: Ints, weights: ArrayLike | None) -> Self:
        weight = np.ones(len(picks)) if weights is None else counts_column(weights, "weights", len(picks))
        kept, sizes = (weight > 0) & (picks > 0), np.diff(start)
        if not kept.any():
            raise DataError("there are no choices among two or more items")
        sets = Sets(np.r_[0, np.cumsum(sizes[kept])], member[np.repeat(kept, sizes)], picks[kept], weight[kept])
        edges, wins = cliques(sets, len(items))
        rows = assemble(items, edges, Counts(wins, np.zeros(len(wins)), NO_VALUES))
        return cls._of(replace(rows, sets=sets, unequal_weights=bool(np.ptp(weight[kept]))))

    def __repr__(self) -> str:
        return f"<Choices: {len(self.items):,} items, {len(cast(Sets, self._rows.sets).picks):,} sets>"


def _pair_count(sizes: Ints) -> int:
    return int((sizes * (sizes - 1) // 2).sum())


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
    require_within(MAX_SET_PAIRS, _pair_count(sizes), "pairs within sets")
    owner = np.repeat(np.arange(len(sizes)), sizes)
    try:
        items, (member,) = encode({name: objects(list(chain.from_iterable(rows))) if table is None else table.ravel()})
    except RowError as error:
        raise RowError(owner[error.row], error.cause) from None
    keys = np.sort(owner * len(items) + member)
    if (repeated := keys[1:][keys[1:] == keys[:-1]]).size:
        row, item = divmod(int(repeated[0]), len(items))
        raise RowError(row, f"{label_of(items, item)} appears twice")
    return items, np.r_[0, np.cumsum(sizes)], member
