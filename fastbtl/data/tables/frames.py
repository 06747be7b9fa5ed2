"""The one column logic: from a pandas, Polars or Arrow table to rows of games."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import narwhals as nw
import numpy as np

from fastbtl.checks import MAX_EDGES, require_within
from fastbtl.compute.arrays import NO_VALUES, Floats, Ints
from fastbtl.data.labels import Coded, Column, checked_labels, is_missing, objects
from fastbtl.data.numbers import counts_column, covariate_column
from fastbtl.data.outcomes import Reading, check_shares, read_winners, read_words
from fastbtl.data.pairs import Counts, from_counts, from_shares
from fastbtl.data.rows import Columns
from fastbtl.data.tables import cells
from fastbtl.data.tables.dates import days
from fastbtl.data.tables.layouts import Layout, resolve
from fastbtl.errors import DataError, RowError

Frame = nw.DataFrame[Any]


class Games(NamedTuple):
    """The rows that have a result, before weighting. Empty counts are one win for a; empty weights are 1."""

    a: Column
    b: Column
    counts: Counts
    weights: Floats
    whole: bool | None
    columns: Columns
    layout: Layout
    skipped: int


def games_in_frame(native: Any, request: Layout) -> Games:
    frame = nw.from_native(native, pass_through=True)
    if not isinstance(frame, nw.DataFrame | nw.LazyFrame):
        raise DataError(
            f"cannot read a {type(native).__name__}: give arrays, a matrix, a path, or a pandas, Polars or Arrow table"
        )
    layout = resolve(frame.collect_schema().names(), request)
    frame = frame.select(*(nw.col(name) for name in layout.names)) if isinstance(frame, nw.LazyFrame) else frame
    return Table(frame.collect() if isinstance(frame, nw.LazyFrame) else frame, layout).games()


@contextmanager
def renumbered(original: Ints) -> Iterator[None]:
    """Restate a fault in a selection of rows with the row's `original` number."""
    try:
        yield
    except RowError as error:
        raise RowError(original[error.row], error.cause) from None


class Table(NamedTuple):
    """A frame whose layout is known. Labels from a file are stripped; a semicolon file may have decimal commas."""

    frame: Frame
    layout: Layout
    strip: bool = False
    commas_likely: bool = False

    def games(self) -> Games:
        layout = self.layout
        require_within(MAX_EDGES, len(self.frame), "rows")
        a, b = self._labels(layout.a), self._labels(layout.b)
        pending = self._pending(a, b)
        if not pending.any():
            return self.played(a, b)
        kept = np.flatnonzero(~pending)
        a, b = (side.rows(kept) if isinstance(side, Coded) else side[kept] for side in (a, b))
        with renumbered(kept):
            return self._replace(frame=self.frame[kept]).played(a, b)._replace(skipped=int(pending.sum()))

    def _series(self, name: Any) -> cells.Series:
        return self.frame.get_column(name)

    def _numbers(self, name: Any) -> Floats:
        return cells.numbers(self._series(name), self.layout.decimal, commas_likely=self.commas_likely)

    def _counts(self, name: Any) -> Floats:
        return counts_column(self._numbers(name), name, len(self.frame))

    def _labels(self, name: Any) -> Column:
        series = self._series(name)
        if series.dtype.is_integer() and not series.null_count() and series.dtype not in (nw.Int128, nw.UInt128):
            return series.to_numpy()
        return cells.distinct(series, strip=self.strip)

    def _pending(self, a: Column, b: Column) -> Floats:
        """The rows with no result yet."""
        layout = self.layout
        if not layout.has_result:
            return _blank(a) & _blank(b)
        if layout.winner is not None:
            winner = cells.distinct(self._series(layout.winner), strip=self.strip)
            pending = cells.not_yet(winner)
            return pending & (np.isnan(_by_label(winner, a, b).shares) | _blank(winner)) if pending.any() else pending
        names = (layout.outcome, layout.score_a, layout.score_b, layout.wins_a, layout.wins_b, *(layout.ties or ()))
        return np.logical_and.reduce([cells.not_yet(self._series(name)) for name in names if name is not None])

    def played(self, a: Column, b: Column) -> Games:
        layout, size = self.layout, len(self.frame)
        a, b = _checked(a, layout.a), _checked(b, layout.b)
        weights = NO_VALUES if layout.weights is None else self._counts(layout.weights)
        covariates = {name: covariate_column(self._numbers(name), name, size) for name in layout.covariates}
        if layout.home_advantage:
            covariates["home"] = self._home()
        numbers = {} if layout.date is None else {"date": days(self._series(layout.date), layout.date_format)}
        counts, whole = self._results(a, b)
        return Games(a, b, counts, weights, whole, Columns(covariates, numbers), layout, 0)

    def _results(self, a: Column, b: Column) -> tuple[Counts, bool | None]:
        layout = self.layout
        if layout.wins_a is not None:
            ties = sum(map(self._counts, layout.ties or ()), np.zeros(len(self.frame)))
            return from_counts(self._counts(layout.wins_a), self._counts(layout.wins_b), ties)
        if not layout.has_result or not len(self.frame):
            return from_shares(NO_VALUES)
        return from_shares(self._by_score() if layout.score_a is not None else self._by_word(a, b))

    def _by_score(self) -> Floats:
        scores = {name: self._numbers(name) for name in (self.layout.score_a, self.layout.score_b)}
        for name, values in scores.items():
            if not np.isfinite(values).all():
                raise RowError(int(np.isfinite(values).argmin()), f"the score in {name} is missing or not finite")
        return (1 + np.sign(scores[self.layout.score_a] - scores[self.layout.score_b])) / 2

    def _by_word(self, a: Column, b: Column) -> Floats:
        """Take the reading that explains the most rows, so that the error names the odd one out."""
        layout = self.layout
        series = self._series(layout.outcome if layout.winner is None else layout.winner)
        if layout.winner is None and series.dtype.is_numeric():
            return check_shares(self._numbers(layout.outcome))
        column = cells.distinct(series, strip=self.strip)
        words = read_words(column, home_and_away=layout.is_home_and_away, reversed_sides=layout.is_reversed)
        if layout.winner is not None:
            return min(_by_label(column, a, b), words, key=lambda reading: reading.failures).checked()
        if words.failures > np.count_nonzero(~np.array(list(map(cells.is_number, column.values)))[column.codes]):
            return check_shares(self._numbers(layout.outcome))
        return words.checked()

    def _home(self) -> Floats:
        layout, size = self.layout, len(self.frame)
        if layout.home is None:
            home = np.full(size, -1.0 if layout.is_reversed else 1.0)
        else:
            home = covariate_column(self._numbers(layout.home), layout.home, size)
        return home if layout.neutral is None else home * ~cells.flags(self._series(layout.neutral))


def _blank(column: Column) -> Floats:
    if not isinstance(column, Coded):
        return np.zeros(len(column), bool)
    return np.array(list(map(is_missing, column.values)), bool)[column.codes]


def _checked(column: Column, name: Any) -> Column:
    return column._replace(values=objects(checked_labels(column, name))) if isinstance(column, Coded) else column


def _by_label(winner: Coded, a: Column, b: Column) -> Reading:
    """Match as text, since a column of integer ids becomes text once it holds the word for a draw."""
    code: dict[str, int] = {}

    def numbered(column: Column) -> Floats:
        values, codes = column if isinstance(column, Coded) else np.unique(column, return_inverse=True)
        return np.array([code.setdefault(_text(value), len(code)) for value in values.tolist()], int)[codes]

    first, second = numbered(a), numbered(b)
    return read_winners(winner._replace(values=objects(list(map(_text, winner.values)))), objects(code), first, second)


def _text(label: Any) -> str:
    return str(int(label) if isinstance(label, float) and label.is_integer() else label)
