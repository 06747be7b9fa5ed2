"""Pairwise results, checked and merged into distinct pairs."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Self, cast

import numpy as np
from numpy.typing import ArrayLike

from fastbtl.choices import Choices
from fastbtl.compute.arrays import INDEX, NO_VALUES, Floats, Labels
from fastbtl.compute.threads import using_threads
from fastbtl.data.assembly import assemble
from fastbtl.data.coded import factor
from fastbtl.data.columns import columns_of
from fastbtl.data.labels import Index, encode_sides, same_length
from fastbtl.data.lineups import Lineups
from fastbtl.data.log_ratios import equations
from fastbtl.data.numbers import counts_column, number_column
from fastbtl.data.outcomes import read_outcomes, read_winners
from fastbtl.data.pairs import Counts, from_counts, from_shares, is_uneven
from fastbtl.data.pooling import pooled
from fastbtl.data.rows import Data, Rows, rows_of, wrapped
from fastbtl.data.teams import encode_teams, holds_teams
from fastbtl.errors import DataError, RowError
from fastbtl.laplacian.graph.edges import Edges, incidence_matrix
from fastbtl.laplacian.intake.sparse import canonical, require_valid_entries, square_rows
from fastbtl.support.checks import require_valid

if TYPE_CHECKING:
    from scipy.sparse import csr_array


class Comparisons(Data):
    """Results between items or teams. Build one with a `from_` method or `fastbtl.read`; pool two with ``+``.

    Repeated and reversed pairs are summed, a draw is half a win each, and self-comparisons are dropped with a warning.
    Bad input raises `DataError`, which counts rows from 0.

    Attributes
    ----------
    items : numpy.ndarray
        The distinct labels, sorted, or the `items` given.
    """

    _BUILDERS = "from_games, from_counts, from_pairs, from_matrix or from_frame"

    @classmethod
    def from_counts(
        cls,
        a: ArrayLike,
        b: ArrayLike,
        wins_a: ArrayLike,
        wins_b: ArrayLike,
        *,
        ties: ArrayLike | None = None,
        members: str | None = None,
        covariates: Mapping[str, ArrayLike] | None = None,
        items: ArrayLike | None = None,
        date: ArrayLike | None = None,
        half_life: float | None = None,
        group: ArrayLike | None = None,
        judge: ArrayLike | None = None,
        cluster: ArrayLike | None = None,
        sampling_weights: ArrayLike | None = None,
    ) -> Self:
        """Build comparisons from rows of win counts.

        Parameters
        ----------
        a, b : array_like
            Integer or text labels. For teams, each row is a sequence of members, in which None or a blank is no member.
        wins_a, wins_b, ties : array_like
            How often each side won, and how often they drew.
        members : str, optional
            The mark between the members of a team in one piece of text, such as "&".
        covariates : mapping, optional
            Names with one number a row, which enters the log-odds in a's favour.
        items : array_like, optional
            Every label, in the order wanted, including any that never play.
        date : array_like, optional
            Each row's day, as dates or as text.
        half_life : float, optional
            Halve a row's weight for every so many days by which its date precedes the latest.
        group, judge, cluster : array_like, optional
            Each row's category, who decided it, and a value shared by rows that are not independent.
        sampling_weights : array_like, optional
            Each row's importance, not its frequency.

        Returns
        -------
        Comparisons
        """
        with using_threads():
            labels, sides, teams = _encoded(a, b, items, members)
            size = len(sides.a)
            won = number_column(wins_a, "wins_a", size)
            lost = number_column(wins_b, "wins_b", size)
            drawn = None if ties is None else counts_column(ties, "ties", size)
            counts, whole = from_counts(won, lost, drawn)
            columns = columns_of(
                size,
                covariates,
                date=date,
                half_life=half_life,
                group=group,
                judge=judge,
                cluster=cluster,
                sampling_weights=sampling_weights,
            )
            rows = assemble(labels, sides, counts, columns, teams)
            rows = replace(rows, whole=whole, unequal_weights=columns.decays_unevenly)
            return cls._of(_read_with(rows, members))

    @classmethod
    def from_games(
        cls,
        a: ArrayLike,
        b: ArrayLike,
        outcome: ArrayLike | None = None,
        *,
        winner: ArrayLike | None = None,
        points_a: ArrayLike | None = None,
        points_b: ArrayLike | None = None,
        weights: ArrayLike | None = None,
        members: str | None = None,
        covariates: Mapping[str, ArrayLike] | None = None,
        items: ArrayLike | None = None,
        date: ArrayLike | None = None,
        half_life: float | None = None,
        group: ArrayLike | None = None,
        judge: ArrayLike | None = None,
        cluster: ArrayLike | None = None,
        sampling_weights: ArrayLike | None = None,
    ) -> Self:
        """Build comparisons from one row a game. With no `outcome`, `winner` or points, a won.

        Parameters
        ----------
        a, b : array_like
            Integer or text labels, or teams as for `from_counts`.
        outcome : array_like, optional
            a's share of the win (1, 0.5, 0), or words from one vocabulary, such as win, draw and loss.
        winner : array_like, optional
            The winner's label, or "tie" or "draw".
        points_a, points_b : array_like, optional
            Each side's points. The higher wins, and ``model="margin"`` fits their difference.
        weights : array_like, optional
            How much each game counts; 2 means two games.
        members, covariates, items, date, half_life, group, judge, cluster, sampling_weights
            As for `from_counts`.

        Returns
        -------
        Comparisons
        """
        _require_one_result(outcome=outcome, winner=winner, points_a=points_a)
        with using_threads():
            labels, sides, teams = _encoded(a, b, items, members)
            size = len(sides.a)
            if teams is not None and winner is not None:
                raise DataError("winner names one item, and cannot be combined with teams; give outcome")
            margin = _margins(points_a, points_b, size)
            shares = _shares(outcome, winner, labels, sides) if margin is None else (1 + np.sign(margin)) / 2
            counts, whole = from_shares(shares)
            columns = columns_of(
                size,
                covariates,
                date=date,
                half_life=half_life,
                group=group,
                judge=judge,
                cluster=cluster,
                sampling_weights=sampling_weights,
            )
            if margin is not None:
                columns = columns.with_numbers(margin=margin)
            weight = NO_VALUES if weights is None else counts_column(weights, "weights", size)
            rows = assemble(labels, sides, counts.times(weight), columns, teams)
            unequal_weights = is_uneven(weight) or columns.decays_unevenly
            return cls._of(_read_with(replace(rows, whole=whole, unequal_weights=unequal_weights), members))

    @classmethod
    def from_pairs(cls, pairs: Iterable[ArrayLike], *, items: ArrayLike | None = None) -> Self:
        """Build comparisons from one (winner, loser) a game.

        Parameters
        ----------
        pairs : iterable of pairs, or array of shape (games, 2)
            The winner's label and then the loser's.
        items : array_like, optional
            As for `from_counts`.

        Returns
        -------
        Comparisons
        """
        table = np.asarray(pairs) if hasattr(pairs, "__array__") else np.array(list(pairs), object)
        if len(table) and table.shape[1:] != (2,):
            row = next((row for row, pair in enumerate(table) if np.shape(pair) != (2,)), 0)
            raise RowError(row, f"expected (winner, loser), not {table[row]!r}")
        winners, losers = table.reshape(-1, 2).T
        return cls.from_games(winners, losers, items=items)

    @classmethod
    def from_matrix(cls, W: object, *, items: ArrayLike | None = None) -> Self:
        """Build comparisons from a square matrix of wins.

        Parameters
        ----------
        W : array_like or sparse matrix
            W[i, j] is how often i beat j.
        items : array_like, optional
            The label of each row; by default 0 to n - 1.

        Returns
        -------
        Comparisons
        """
        if _has_mismatched_labels(W):
            raise DataError(
                "the win matrix's row and column labels differ, so its cells cannot be taken by position; use "
                "fit(frame, matrix=True) to match them by label"
            )
        entries = canonical(square_rows(W, "the win matrix")).tocoo()
        require_valid_entries(entries, entries.data, "the win matrix")
        n = entries.shape[0]
        labels = np.arange(n) if items is None else Index.of(items).items
        if len(labels) != n:
            raise DataError(f"the matrix has {n:,} rows, but items has {len(labels):,} labels")
        sides = Edges(entries.row.astype(INDEX), entries.col.astype(INDEX), n)
        counts = Counts(entries.data, np.zeros(entries.nnz), NO_VALUES)
        with using_threads():
            return cls._of(assemble(labels, sides, counts))

    @classmethod
    def from_frame(cls, frame: object, **columns: object) -> Self:
        """Build comparisons from a table. Common layouts need no column names.

        Parameters
        ----------
        frame : data frame
            A pandas, Polars or Arrow table.
        **columns
            As for `fastbtl.read`.

        Returns
        -------
        Comparisons
            Or `Choices`, for a table of finishers or of choices.
        """
        from fastbtl.reading.reader import read_source  # which loads Polars

        return cast(Self, data_of(read_source(frame, columns)))

    def incidence(self) -> tuple[csr_array, Floats]:
        """Return the system of least squares: `method="lsq"` minimises the norm of `B @ scores - log_ratios`.

        Returns
        -------
        B : scipy.sparse.csr_array
            A row for each compared pair, with +1 at the item that comes first in `items` and -1 at the other.
            The columns follow `items`.
        log_ratios : numpy.ndarray
            The log of the first item's wins over the other's, counted as in a fit: a draw is half a win each, games
            have their weights, and a side with no wins is given half of one, or half of the other's if that is less.
        """
        with using_threads():
            pairs = self._rows.pairs
            return incidence_matrix(pairs.edges), equations(pairs.tally, weighted=False).log_ratio

    def __add__(self, other: Comparisons) -> Self:
        if not isinstance(other, Comparisons):
            return NotImplemented
        with using_threads():
            return self._of(pooled(self._rows, rows_of(other)))

    def __repr__(self) -> str:
        games = self._rows.game_count
        if self._rows.teams is not None:
            return f"<Comparisons: {len(self.items):,} items in teams, {games:,.10g} games>"
        pairs = len(self._rows.pairs.tally)
        return f"<Comparisons: {len(self.items):,} items, {pairs:,} pairs, {games:,.10g} games>"


def _encoded(a: object, b: object, items: object, members: str | None) -> tuple[Labels, Edges, Lineups | None]:
    """Return the items, the two sides of each row, and any teams. A team stands among the sides as its first member."""
    if members is None and not holds_teams(a) and not holds_teams(b):
        return *encode_sides(a, b, items), None
    labels, teams = encode_teams(a, b, items, members)
    return labels, teams.facing(len(labels)), teams


def _read_with(rows: Rows, members: str | None) -> Rows:
    """Remember any mark between members, for predictions and updates."""
    return rows if members is None else replace(rows, keywords={"members": members})


def _require_one_result(**results: ArrayLike | None) -> None:
    given = [name for name, values in results.items() if values is not None]
    if len(given) > 1:
        raise DataError(f"give {given[0]} or {given[1]}, not both")


def _margins(points_a: ArrayLike | None, points_b: ArrayLike | None, size: int) -> Floats | None:
    """Read a's points less b's, if there are points."""
    if points_a is None and points_b is None:
        return None
    if points_a is None or points_b is None:
        raise DataError("points_a and points_b go together; give both")
    of_a = number_column(points_a, "points_a", size)
    of_b = number_column(points_b, "points_b", size)
    require_valid(np.abs(of_a), "points_a")
    require_valid(np.abs(of_b), "points_b")
    return of_a - of_b


def _shares(outcome: ArrayLike | None, winner: ArrayLike | None, items: Labels, sides: Edges) -> Floats:
    """Read a's share of each win from whichever column was given. With neither, a won and there are no values."""
    size = len(sides.a)
    if outcome is not None:
        return read_outcomes(same_length(outcome, "outcome", size))
    if winner is not None:
        column = factor(same_length(winner, "winner", size))
        return read_winners(column, items, sides.a, sides.b).checked()
    return NO_VALUES


def _has_mismatched_labels(matrix: object) -> bool:
    """Tell whether this is a pandas frame whose rows have labels, and not the same ones as its columns."""
    if not (hasattr(matrix, "index") and hasattr(matrix, "columns")):
        return False
    has_default_numbers = type(matrix.index).__name__ == "RangeIndex"
    return not has_default_numbers and list(matrix.index) != list(matrix.columns)


def data_of(rows: Rows) -> Comparisons | Choices:
    """Wrap rows as `Choices` if they were broken from choice sets, and otherwise as `Comparisons`."""
    return wrapped(Comparisons, rows) if rows.sets is None else wrapped(Choices, rows)
