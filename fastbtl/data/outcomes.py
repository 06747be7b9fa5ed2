"""Read a column of results as the first item's share of each win."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from fastbtl.compute.arrays import Floats, Ints, Labels
from fastbtl.data.coded import Coded, Column, factor, is_missing, objects, plain_text
from fastbtl.data.labels import Index
from fastbtl.errors import RowError

DRAW_WORDS = ("tie", "draw", "tie (bothbad)", "tie (both bad)", "both_bad", "bothbad", "tied", "drawn")


def _vocabulary(first: str, second: str, *draws: str) -> dict[str, float]:
    return {first: 1.0, second: 0.0} | dict.fromkeys(draws, 0.5)


A_AND_B = _vocabulary("a", "b", *DRAW_WORDS)
CHESS = _vocabulary("1-0", "0-1", "1/2-1/2", "\N{VULGAR FRACTION ONE HALF}-\N{VULGAR FRACTION ONE HALF}", "0.5-0.5")
# Words that name the side that won, where the first is the home side, the left one or White.
NAMING_A_SIDE = (
    _vocabulary("model_a", "model_b", *DRAW_WORDS),
    _vocabulary("left", "right", *DRAW_WORDS),
    A_AND_B,
    _vocabulary("h", "a", "d"),
    _vocabulary("home", "away", "draw", "tie"),
    _vocabulary("white", "black", "draw", "jigo"),
    _vocabulary("home team win", "away team win", "draw", "tie"),
    _vocabulary("home win", "away win", "draw", "tie"),
)
# Words that say how the game went for a.
FOR_ONE_SIDE = (
    _vocabulary("win", "loss", "draw", "tie") | {"won": 1.0, "lost": 0.0, "lose": 0.0},
    _vocabulary("w", "l", "d", "t"),
    _vocabulary("true", "false"),
)


def _word(value: object) -> str:
    text = str(value).strip().lower().replace("\N{EN DASH}", "-")
    return {"b+": "black", "w+": "white"}.get(text[:2], text)  # Go adds the margin


class Reading(NamedTuple):
    """Each row's share under one interpretation, NaN where it fails, and what that interpretation expects."""

    shares: Floats
    column: Coded
    expected: str

    @property
    def failures(self) -> int:
        return int(np.isnan(self.shares).sum())

    def checked(self) -> Floats:
        if self.failures:
            row = int(np.isnan(self.shares).argmax())
            value = self.column.values.tolist()[self.column.codes[row]]
            found = "the result is missing" if is_missing(value) else f"unknown outcome {value!r}"
            raise RowError(row, f"{found}; expected {self.expected}")
        return self.shares


def read_words(column: Coded, vocabularies: Sequence[Mapping[str, float]]) -> Reading:
    """Use the one vocabulary that explains the most rows."""
    words = list(map(_word, column.values))
    if set(words) == {"a"} and A_AND_B in vocabularies:
        return Reading(np.full(len(column.codes), np.nan), column, "1 or 0, as 'a' alone may mean first or away")
    rows = np.bincount(column.codes, minlength=len(words))
    tables = [np.array([vocabulary.get(word, np.nan) for word in words]) for vocabulary in vocabularies]
    explained = [rows[~np.isnan(table)].sum() for table in tables]
    best = int(np.argmax(explained))
    known = ", ".join(vocabularies[best]) if explained[best] else "words such as win, loss, draw or H, D, A"
    return Reading(tables[best][column.codes], column, known)


def read_winners(winner: Coded, items: Labels, a: Ints, b: Ints) -> Reading:
    """`winner` holds the label of item a[r] or b[r], or a word for a draw."""
    position = Index(items).find(objects(winner.values.tolist()))[winner.codes]
    drawn = np.array([_word(value) in DRAW_WORDS for value in winner.values], bool)[winner.codes]
    shares = np.select([position == a, position == b, drawn], [1.0, 0.0, 0.5], np.nan)
    return Reading(shares, winner, "the label of one of the row's two items, or tie or draw")


def check_shares(shares: Floats) -> Floats:
    valid = (shares >= 0) & (shares <= 1)
    if not valid.all():
        row = int(valid.argmin())
        if np.isnan(shares[row]):
            raise RowError(row, "the outcome is missing")
        raise RowError(
            row,
            f"outcome {plain_text(float(shares[row]))} makes the coding ambiguous: "
            "a number must be the first item's share of the win, from 0 to 1, with 0.5 for a draw",
        )
    return shares


def read_outcomes(outcome: Column) -> Floats:
    """Shares from numbers or from words."""
    if not isinstance(outcome, Coded) and outcome.dtype.kind in "biuf":
        return check_shares(outcome.astype(np.float64))
    column = factor(outcome)
    try:
        numbers = np.array([np.nan if is_missing(value) else float(value) for value in column.values])
    except (TypeError, ValueError):
        return read_words(column, (*NAMING_A_SIDE, CHESS, *FOR_ONE_SIDE)).checked()
    return check_shares(numbers[column.codes])
