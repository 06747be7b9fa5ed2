"""The tidied columns of a table that are in use, read as labels, words, flags or numbers."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np
import polars as pl

from fastbtl.compute.arrays import Floats, Mask
from fastbtl.data.coded import Coded, plain_text
from fastbtl.data.labels import checked_labels
from fastbtl.data.outcomes import DRAW_WORDS
from fastbtl.data.series import as_text, distinct
from fastbtl.errors import RowError, renumbered
from fastbtl.reading.request import Request
from fastbtl.reading.rows.numbers import BLANKS, numbers
from fastbtl.support.checks import require_valid

YES = {"true", "t", "yes", "y", "1", "1.0"}
NO = {"false", "f", "no", "n", "0", "0.0"}
DRAWN = {*YES, "x", *DRAW_WORDS}
_AT_HOME = {"home", "h"}


def word(value: object) -> str:
    """Spell a value in lower case, the same whether a file or a frame held it."""
    return "" if value is None else plain_text(value).strip().lower()


def derived(name: str) -> str:
    """Name a column that reading adds, in a way that no table would. There is always one for each "row"'s number."""
    return "\N{INFORMATION SEPARATOR ONE}" + name


def is_among(column: Coded, words: Collection[str]) -> Mask:
    """Tell for each row whether its value is one of these words."""
    return np.array([word(value) in words for value in column.values], bool)[column.codes]


def require_none(is_faulty: Mask | pl.Series, series: pl.Series, fault: str) -> None:
    """Refuse the first faulty row, and quote its value."""
    if is_faulty.any():
        row = int(np.argmax(np.asarray(is_faulty)))
        value = "blank" if series[row] is None else repr(series[row])
        raise RowError(row, f"{series.name} is {value}{fault}")


class Cells(NamedTuple):
    """Columns, and the request that gives each its role."""

    frame: pl.DataFrame
    request: Request
    has_decimal_commas: bool = False

    @contextmanager
    def only(self, is_kept: Mask) -> Iterator["Cells"]:
        """Work on some of the rows. A fault in one of them keeps the number that its row has here."""
        if is_kept.all():
            yield self
            return
        with renumbered(np.flatnonzero(is_kept)):
            yield self._replace(frame=self.frame.filter(is_kept))

    def series(self, name: str | None) -> pl.Series:
        return self.frame[str(name)]

    def is_filled(self, name: str | None) -> Mask:
        return self.series(name).is_not_null().to_numpy()

    def side(self, role: str) -> pl.Series:
        """Give the label of each row's a, b or entrant, or the list of its members if sides are teams."""
        if derived(role) not in self.frame:
            return self.labels(getattr(self.request, role))
        teams = self.series(derived(role))
        require_none(teams.is_null(), self.series(getattr(self.request, role)), "; a team needs a member")
        return teams

    def has_side(self, role: str) -> Mask:
        return self.is_filled(derived(role) if derived(role) in self.frame else getattr(self.request, role))

    def labels(self, name: str | None) -> pl.Series:
        """Give a column of integers or text, and refuse any other."""
        series = self.series(name)
        if series.null_count() or not (series.dtype.is_integer() or series.dtype == pl.String):
            checked_labels(distinct(series), series.name)
        return series

    def agree(self, one: str | None, other: str | None) -> Mask:
        """Compare labels as text, since a column of integer ids becomes text once it holds a word."""
        if pl.List in (self.series(one).dtype, self.series(other).dtype):
            return np.zeros(len(self.frame), bool)
        return (as_text(self.series(one)) == as_text(self.series(other))).to_numpy() & self.is_filled(one)

    def words(self, name: str | None) -> set[str]:
        """Give the column's distinct values as words."""
        return set(map(word, self.series(name).unique()))

    def is_among(self, name: str | None, words: Collection[str]) -> Mask:
        return is_among(distinct(self.series(name)), words)

    def flags(self, role: str) -> Mask:
        """Tell where the column for "draw" or "neutral" says yes. A blank says no, and so does having no column."""
        name = getattr(self.request, role)
        if name is None:
            return np.zeros(len(self.frame), bool)
        yes = DRAWN if role == "draw" else YES | {"x", "neutral"}
        no = NO
        if role == "neutral" and self.words(name) & _AT_HOME:  # beside these, N is for neutral and not for no
            yes = {"neutral", "n"}
            no = _AT_HOME
        require_none(~self.is_among(name, yes | no | BLANKS), self.series(name), "; expected true or false")
        return self.is_among(name, yes)

    def numbers(self, name: str | None) -> Floats:
        """Read a column as doubles, with NaN for a blank."""
        return numbers(self.series(name), self.request.decimal, has_decimal_commas=self.has_decimal_commas)

    def counts(self, name: str | None) -> Floats:
        """Read a column of finite numbers from 0 up."""
        return require_valid(self.numbers(name), str(name))
