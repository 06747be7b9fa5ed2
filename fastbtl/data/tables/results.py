"""Read the result of each row, in whichever way the layout gives it."""

import re
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import polars as pl

from fastbtl.checks import require_valid
from fastbtl.compute.arrays import NO_VALUES, Floats, Ints, Mask
from fastbtl.data.labels import Coded, Column, factor, is_missing, objects, plain_text, some_rows
from fastbtl.data.outcomes import DRAW_WORDS, Reading, check_shares, read_winners, read_words
from fastbtl.data.pairs import Counts, from_counts, from_shares
from fastbtl.data.tables import cells
from fastbtl.data.tables.hints import code_options, few
from fastbtl.data.tables.layouts import order_of
from fastbtl.data.tables.request import Layout
from fastbtl.errors import RowError, renumbered

_SKIP = -1.0  # among shares
_MEANING = {"a": 1.0, "b": 0.0, "draw": 0.5, "skip": _SKIP}
_VALUES_LISTED = 8


class Table(NamedTuple):
    """Columns whose layout is known. Labels from a file are stripped; a semicolon file may have decimal commas."""

    columns: Mapping[str, pl.Series]
    layout: Layout
    strip: bool = False
    commas_likely: bool = False

    @property
    def size(self) -> int:
        return len(next(iter(self.columns.values())))

    def rows(self, which: Ints) -> "Table":
        return self._replace(columns={name: series.gather(which) for name, series in self.columns.items()})

    def series(self, name: str | None) -> pl.Series:
        return self.columns[str(name)]

    def distinct(self, name: str | None) -> Coded:
        return cells.distinct(self.series(name), strip=self.strip)

    def numbers(self, name: str | None) -> Floats:
        return cells.numbers(self.series(name), self.layout.decimal, commas_likely=self.commas_likely)

    def counts(self, name: str | None) -> Floats:
        return require_valid(self.numbers(name), str(name))

    def labels(self, name: str | None) -> Column:
        series = self.series(name)
        if series.dtype.is_integer() and not series.null_count() and series.dtype not in (pl.Int128, pl.UInt128):
            return series.to_numpy()
        return self.distinct(name)


def drawn(table: Table) -> Mask:
    return (
        np.zeros(table.size, bool)
        if table.layout.draw is None
        else cells.flags(table.series(table.layout.draw), "x", *DRAW_WORDS)
    )


def _blank(column: Column) -> Mask:
    if not isinstance(column, Coded):
        return np.zeros(len(column), bool)
    missing = np.array(list(map(is_missing, column.values)), bool)
    return missing[column.codes] if missing.any() else np.zeros(len(column.codes), bool)


def pending(table: Table, a: Column, b: Column) -> Mask:
    """The rows with no result yet, or with one to skip."""
    layout = table.layout
    if not layout.has_result:
        return _blank(a) & _blank(b)
    if layout.codes:
        column = table.distinct(layout.outcome or layout.winner)
        shares = _by_code(column, layout).shares
        waiting = (shares == _SKIP) | (np.isnan(shares) & cells.not_yet(column))
    elif layout.winner is not None:
        waiting = cells.not_yet(winner := table.distinct(layout.winner))
        if waiting.any():
            waiting &= np.isnan(_by_label(winner, a, b).shares) | _blank(winner)
    else:
        names = (
            layout.outcome,
            layout.score,
            layout.score_a,
            layout.score_b,
            layout.wins_a,
            layout.wins_b,
            *(layout.ties or ()),
        )
        waiting = np.logical_and.reduce([cells.not_yet(table.series(name)) for name in names if name is not None])
    return waiting & ~drawn(table)


def results(table: Table, a: Column, b: Column) -> tuple[Counts, bool | None]:
    layout = table.layout
    if layout.wins_a is not None:
        ties = sum(map(table.counts, layout.ties or ()), np.zeros(table.size))
        return from_counts(table.counts(layout.wins_a), table.counts(layout.wins_b), ties)
    if not (flagged := drawn(table)).any():
        return from_shares(_shares(table, a, b) if layout.has_result and table.size else NO_VALUES)
    share, decided = np.where(flagged, 0.5, 1.0), np.flatnonzero(~flagged)
    if layout.has_result and len(decided):
        with renumbered(decided):
            share[decided] = _shares(table.rows(decided), some_rows(a, decided), some_rows(b, decided))
    return from_shares(share)


def _shares(table: Table, a: Column, b: Column) -> Floats:
    layout, (order, is_reversed) = table.layout, order_of(table.layout)
    if layout.score_a is not None:
        points = [table.numbers(name) for name in (layout.score_a, layout.score_b)]
        for name, values in zip((layout.score_a, layout.score_b), points, strict=True):
            if not np.isfinite(values).all():
                raise RowError(int(np.isfinite(values).argmin()), f"the score in {name} is missing or not finite")
        return (1 + np.sign(points[0] - points[1])) / 2
    if layout.score is not None:
        return _by_score(table.distinct(layout.score), is_reversed).checked()
    if layout.winner is None and not layout.codes and table.series(layout.outcome).dtype.is_numeric():
        return _by_number(table)
    column = table.distinct(layout.outcome or layout.winner)
    if layout.codes:
        return _explained(_by_code(column, layout))
    # Take the reading that explains the most rows, so that the error names the odd one out.
    words = read_words(column, home_and_away=order == "home first", reversed_sides=is_reversed)
    other = _by_score(column, is_reversed) if layout.winner is None else _by_label(column, a, b)
    if layout.winner is None and words.failures > np.count_nonzero(~cells.by_value(column, cells.is_number, bool)):
        return _by_number(table)
    return _explained(min([other, words] if layout.winner else [words, other], key=lambda reading: reading.failures))


def _with_codes(error: RowError, column: Coded) -> RowError:
    seen = [
        plain_text(value)
        for value in column.values[np.argsort(-np.bincount(column.codes), kind="stable")]
        if not is_missing(value)
    ]
    remedy = f"say what they mean, as in {code_options(seen[:_VALUES_LISTED])}"
    return RowError(error.row, f"{error.cause}. The values seen are {few(seen, _VALUES_LISTED)}; {remedy}")


def _explained(reading: Reading) -> Floats:
    try:
        return reading.checked()
    except RowError as error:
        raise _with_codes(error, reading.column) from None


def _by_number(table: Table) -> Floats:
    shares = table.numbers(table.layout.outcome)
    try:
        return check_shares(shares)
    except RowError as error:
        raise _with_codes(error, table.distinct(table.layout.outcome)) from None


def _by_score(column: Coded, is_reversed: bool) -> Reading:
    def share(value: object) -> float:
        if not (found := cells.SCORE.fullmatch(cells.word(value))):
            return np.nan
        first, second = (
            float(each.replace("1/2", ".5").replace("\N{VULGAR FRACTION ONE HALF}", ".5").replace(",", "."))
            for each in found.groups()
        )
        return (1 + np.sign(second - first if is_reversed else first - second)) / 2

    return Reading(cells.by_value(column, share), column, "both sides' points, such as 2-1")


def _code_key(value: object) -> float | str:
    text = cells.word(value)
    return float(text.replace(",", ".")) if re.fullmatch(r"[-+]?[0-9]*[.,]?[0-9]+", text) else text


def _by_code(column: Coded, layout: Layout) -> Reading:
    """Where one number means a and another b, those between them are shares."""
    known: dict[float | str, float] = dict.fromkeys(DRAW_WORDS, 0.5)
    known |= {_code_key(value): _MEANING[meaning] for value, meaning in layout.codes}
    firsts, seconds = (
        [code for code, share in known.items() if share == side and isinstance(code, float)] for side in (1, 0)
    )

    def share(value: object) -> float:
        code = _code_key(value)
        if code in known or isinstance(code, str) or not (firsts and seconds):
            return known.get(code, np.nan)
        first, second = (min(side, key=lambda each: abs(each - code)) for side in (firsts, seconds))
        return (code - second) / (first - second) if min(first, second) < code < max(first, second) else np.nan

    return Reading(
        cells.by_value(column, share),
        column,
        f"one of the codes given: {few([str(code) for code, _ in layout.codes], _VALUES_LISTED)}",
    )


def _by_label(winner: Coded, a: Column, b: Column) -> Reading:
    """Match as text, since a column of integer ids becomes text once it holds the word for a draw."""
    code: dict[str, int] = {}

    def numbered(column: Column) -> Ints:
        values, codes = factor(column)
        return np.array([code.setdefault(plain_text(value), len(code)) for value in values.tolist()], int)[codes]

    first, second = numbered(a), numbered(b)
    found = read_winners(
        winner._replace(values=objects(list(map(plain_text, winner.values)))), objects(code), first, second
    )
    return found._replace(column=winner)
