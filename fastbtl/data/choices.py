"""Choices of one item from several, and rankings."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import chain
from typing import Any, Self, cast

import numpy as np
from numpy.typing import ArrayLike

from fastbtl.checks import require_within
from fastbtl.compute.arrays import INDEX, NO_VALUES, Floats, Ints, Labels
from fastbtl.compute.grouping import sum_by
from fastbtl.compute.jit import kernel
from fastbtl.data.labels import Index, encode, label_of, objects, same_length
from fastbtl.data.numbers import counts_column
from fastbtl.data.pairs import Counts, is_uneven
from fastbtl.data.rows import Data, Ledger, Rows, Sets, assemble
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
    require_within(MAX_SET_PAIRS, _pair_count(lengths), "pairs within sets")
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


def require_once_each(owner: Ints, items: Labels, members: list[Ints]) -> None:
    """Refuse a member that is in one set twice, by its place in the list."""
    keys = owner.astype(np.int64) * len(items) + members[0]
    order = np.argsort(keys, kind="stable")
    if (repeated := order[1:][np.diff(keys[order]) == 0]).size:
        raise RowError(int(repeated.min()), f"{label_of(items, members[0][repeated.min()])} appears twice")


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
        require_once_each(owner, items, [member])
    except RowError as error:
        raise RowError(owner[error.row], error.cause) from None
    return items, np.r_[0, np.cumsum(sizes)], member
