"""Pairwise results, checked and merged into distinct pairs."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike

from fastbtl.compute.jit import INDEX, NO_VALUES, Array, read_only
from fastbtl.compute.threads import using_threads
from fastbtl.data.labels import Index, as_column, encode, factor, label_of, length, same_length
from fastbtl.data.numbers import counts_column, covariate_column, number_column
from fastbtl.data.outcomes import read_outcomes, read_winners
from fastbtl.data.pairs import Counts, Pairs, merge
from fastbtl.errors import DataError, RowError, warn
from fastbtl.laplacian.adjacency import matrix_entries
from fastbtl.laplacian.edges import Edges

if TYPE_CHECKING:
    from fastbtl.data.tables.frames import Games

Covariates = Mapping[str, ArrayLike]


class Comparisons:
    """Results between pairs of items. Build one with a `from_` method or `fastbtl.read`; pool two with ``+``.

    Repeated and reversed pairs are summed, a draw is half a win each, and self-comparisons are dropped with a warning.
    Bad input raises `DataError`, which counts rows from 0.

    Attributes
    ----------
    items : numpy.ndarray
        The distinct labels, sorted, or the `items` given.
    """

    items: Array
    _pairs: Pairs
    _rows: Pairs  # unmerged where covariates tell the rows apart; otherwise the pairs
    _covariates: dict[str, Array]
    _unequal_weights: bool

    def __init__(self) -> None:
        raise TypeError("build Comparisons with from_games, from_counts, from_pairs, from_matrix or from_frame")

    @classmethod
    def from_counts(
        cls,
        a: ArrayLike,
        b: ArrayLike,
        wins_a: ArrayLike,
        wins_b: ArrayLike,
        *,
        ties: ArrayLike | None = None,
        covariates: Covariates | None = None,
        items: ArrayLike | None = None,
    ) -> Self:
        """Rows of win counts.

        Parameters
        ----------
        a, b : array_like
            Integer or text labels.
        wins_a, wins_b, ties : array_like
            How often each side won, and how often they drew.
        covariates : mapping, optional
            Names with one number a row, which enters the log-odds in a's favour.
        items : array_like, optional
            Every label, in the order wanted, including any that never play.

        Returns
        -------
        Comparisons
        """
        with using_threads():
            labels, rows = _encode_sides(a, b, items)
            size, mass = len(rows.a), NO_VALUES
            won, lost = number_column(wins_a, "wins_a", size), number_column(wins_b, "wins_b", size)
            if ties is not None:
                half = counts_column(ties, "ties", size) / 2
                won, lost = counts_column(won, "wins_a", size) + half, counts_column(lost, "wins_b", size) + half
                mass = half / 2
            return cls._build(labels, rows, Counts(won, lost, mass), covariates)

    @classmethod
    def from_games(
        cls,
        a: ArrayLike,
        b: ArrayLike,
        outcome: ArrayLike | None = None,
        *,
        winner: ArrayLike | None = None,
        weights: ArrayLike | None = None,
        covariates: Covariates | None = None,
        items: ArrayLike | None = None,
    ) -> Self:
        """One row a game. With neither `outcome` nor `winner`, a won.

        Parameters
        ----------
        a, b : array_like
            Integer or text labels.
        outcome : array_like, optional
            a's share of the win (1, 0.5, 0), or words from one vocabulary, such as win, draw and loss.
        winner : array_like, optional
            The winner's label, or "tie" or "draw".
        weights : array_like, optional
            How much each game counts; 2 means two games.
        covariates, items
            As for `from_counts`.

        Returns
        -------
        Comparisons
        """
        if outcome is not None and winner is not None:
            raise DataError("give outcome or winner, not both")
        with using_threads():
            labels, rows = _encode_sides(a, b, items)
            size = len(rows.a)
            if outcome is not None:
                share = read_outcomes(same_length(outcome, "outcome", size))
            elif winner is not None:
                share = read_winners(factor(same_length(winner, "winner", size)), labels, rows.a, rows.b).checked()
            elif weights is None and not covariates:
                return cls._build(labels, rows, Counts(NO_VALUES, NO_VALUES, NO_VALUES), None)
            else:
                share = np.ones(size)
            weight = np.ones(size) if weights is None else counts_column(weights, "weights", size)
            counts = Counts(weight * share, weight * (1 - share), weight * share * (1 - share))
            return cls._build(labels, rows, counts, covariates, _unequal(weight))

    @classmethod
    def from_pairs(cls, pairs: Iterable[Any], *, items: ArrayLike | None = None) -> Self:
        """One (winner, loser) a game.

        Parameters
        ----------
        pairs : iterable of pairs, or array of shape (games, 2)
        items : array_like, optional
            As for `from_counts`.

        Returns
        -------
        Comparisons
        """
        table: Any = np.asarray(pairs) if hasattr(pairs, "__array__") else np.array(list(pairs), object)
        if len(table) and table.shape[1:] != (2,):
            row = next((row for row, pair in enumerate(table) if np.shape(pair) != (2,)), 0)
            raise RowError(row, f"expected (winner, loser), not {table[row]!r}")
        return cls.from_games(*table.reshape(-1, 2).T, items=items)

    @classmethod
    def from_matrix(cls, W: Any, *, items: ArrayLike | None = None) -> Self:
        """A square matrix in which W[i, j] is how often i beat j.

        Parameters
        ----------
        W : array_like or sparse matrix
        items : array_like, optional
            The label of each row; by default 0 to n - 1.

        Returns
        -------
        Comparisons
        """
        entries = matrix_entries(W, "the win matrix")
        n = entries.shape[0]
        labels = np.arange(n) if items is None else Index.of(items).items
        if len(labels) != n:
            raise DataError(f"the matrix has {n:,} rows, but items has {len(labels):,} labels")
        rows = Edges(entries.row.astype(INDEX), entries.col.astype(INDEX), n)
        with using_threads():
            return cls._build(labels, rows, Counts(entries.data, np.zeros(entries.nnz), NO_VALUES), None)

    @classmethod
    def from_frame(cls, frame: Any, **columns: Any) -> Self:
        """A pandas, Polars or Arrow table. Common layouts need no column names.

        Parameters
        ----------
        frame : data frame
        **columns
            As for `fastbtl.read`.

        Returns
        -------
        Comparisons
        """
        from fastbtl.data.tables.frames import games_in_frame
        from fastbtl.data.tables.layouts import requested

        return cls._from_tables([games_in_frame(frame, requested(columns))])

    @classmethod
    def _from_tables(cls, tables: Sequence["Games"]) -> Self:
        from fastbtl.data.tables import pooling

        games = pooling.pool(tables)
        pooling.warn_of_missing_results([table.layout for table in tables], games.skipped)
        with using_threads():
            labels, rows = _encode_sides(games.a, games.b, None)
            pooling.warn_of_lookalikes(labels)
            return cls._build(labels, rows, games.counts, games.covariates, _unequal(games.weights))

    @classmethod
    def _build(
        cls, items: Array, rows: Edges, counts: Counts, covariates: Covariates | None, unequal_weights: bool = False
    ) -> Self:
        if not counts.draw_mass.any():
            counts = counts._replace(draw_mass=NO_VALUES)
        if covariates is not None and not isinstance(covariates, Mapping):
            raise DataError("covariates must map each name to one number a row")
        columns = {name: covariate_column(values, name, len(rows.a)) for name, values in (covariates or {}).items()}
        pairs, selves = merge(rows, Counts(*map(read_only, counts)))
        report_pairs(len(pairs.tally), selves)
        data = cls.__new__(cls)
        data.items, data._unequal_weights = read_only(items), unequal_weights
        data._pairs = data._rows = pairs
        data._covariates = {}
        if columns:
            kept = (rows.a != rows.b) & (counts.wins_a + counts.wins_b > 0)
            tally = np.column_stack([column[kept] for column in counts if len(column)])
            data._rows = Pairs(Edges(rows.a[kept], rows.b[kept], rows.n), tally)
            data._covariates = {name: column[kept] for name, column in columns.items()}
        return data

    def __add__(self, other: "Comparisons") -> Self:
        if not isinstance(other, Comparisons):
            return NotImplemented
        if self._covariates.keys() != other._covariates.keys():
            raise DataError(f"cannot pool covariates {list(self._covariates)} with {list(other._covariates)}")
        if np.array_equal(self.items, other.items):
            items, codes = self.items, [np.arange(len(self.items), dtype=INDEX)] * 2
        else:
            items, codes = encode({"the first": self.items, "the second": other.items})
        parts = self._rows, other._rows
        a, b = (
            np.concatenate([new[part.edges[end]] for new, part in zip(codes, parts, strict=True)]) for end in (0, 1)
        )
        counts = Counts(*(np.concatenate([getattr(part, field) for part in parts]) for field in Counts._fields))
        covariates = {name: np.r_[values, other._covariates[name]] for name, values in self._covariates.items()}
        with using_threads():
            unequal = self._unequal_weights or other._unequal_weights
            return self._build(items, Edges(a, b, len(items)), counts, covariates, unequal)

    def __repr__(self) -> str:
        pairs = self._pairs
        return f"<Comparisons: {len(self.items):,} items, {len(pairs.tally):,} pairs, {pairs.games.sum():,.10g} games>"


def report_pairs(pairs: int, selves: int) -> None:
    if not pairs:
        raise DataError("there are no games between different items")
    if selves:
        warn(f"dropped {selves:,} self-comparison{'s' * (selves > 1)} (the same item on both sides)")


def _unequal(weights: Array) -> bool:
    counted = weights[weights > 0]
    return len(counted) > 0 and bool(counted.min() != counted.max())


def _encode_sides(a: Any, b: Any, items: Any) -> tuple[Array, Edges]:
    index = None if items is None else Index.of(items)
    first = as_column(a, "a")
    second = same_length(b, "b", length(first))
    if not length(first):
        raise DataError("there are no games")
    labels, (code_a, code_b) = encode({"a": first, "b": second})
    if index is None:
        return labels, Edges(code_a, code_b, len(labels))
    position = index.find(labels)
    if (position < 0).any():
        row = int(np.argmax((position[code_a] < 0) | (position[code_b] < 0)))
        unknown = code_a[row] if position[code_a[row]] < 0 else code_b[row]
        raise RowError(row, f"{label_of(labels, unknown)} is not in items")
    position = position.astype(INDEX)
    return index.items, Edges(position[code_a], position[code_b], len(index.items))
