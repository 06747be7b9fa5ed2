"""Read a column of results as the first item's share of each win."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from fastbtl.compute.arrays import Floats, Ints, Labels, Mask
from fastbtl.data.coded import Coded, Column, factor, is_missing, objects, plain_text
from fastbtl.data.labels import Index
from fastbtl.errors import RowError

DRAW_WORDS = ("tie", "draw", "tie (bothbad)", "tie (both bad)", "both_bad", "bothbad", "tied", "drawn")


def _vocabulary(first: str, second: str, *draws: str) -> dict[str, float]:
    """Map the words for a's win, for b's win and for a draw to a's share."""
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


class Interpretation(NamedTuple):
    """One way to read a column: each row's share, or NaN where it fails, and in words what it expects."""

    shares: Floats
    column: Coded
    expected: str

    @property
    def failures(self) -> int:
        return int(np.isnan(self.shares).sum())

    def checked(self) -> Floats:
        """Return the shares, or refuse the first row that has none."""
        if self.failures:
            row = int(np.isnan(self.shares).argmax())
            value = self.column.values.tolist()[self.column.codes[row]]
            fault = "the result is missing" if is_missing(value) else f"unknown outcome {value!r}"
            raise RowError(row, f"{fault}; expected {self.expected}")
        return self.shares


def read_words(column: Coded, vocabularies: Sequence[Mapping[str, float]]) -> Interpretation:
    """Use the one vocabulary that explains the most rows."""
    words = list(map(_word, column.values))
    if set(words) == {"a"} and A_AND_B in vocabularies:
        return Interpretation(np.full(len(column.codes), np.nan), column, "1 or 0, as 'a' alone may mean first or away")
    frequency = np.bincount(column.codes, minlength=len(words))
    translations = [np.array([vocabulary.get(word, np.nan) for word in words]) for vocabulary in vocabularies]
    rows_explained = [frequency[~np.isnan(shares)].sum() for shares in translations]
    best = int(np.argmax(rows_explained))
    expected = ", ".join(vocabularies[best]) if rows_explained[best] else "words such as win, loss, draw or H, D, A"
    return Interpretation(translations[best][column.codes], column, expected)


def read_winners(winner: Coded, items: Labels, a: Ints, b: Ints) -> Interpretation:
    """Read a column whose row r holds the label of item a[r] or b[r], or a word for a draw."""
    position = Index(items).find(objects(winner.values.tolist()))[winner.codes]
    is_drawn = np.array([_word(value) in DRAW_WORDS for value in winner.values], bool)[winner.codes]
    return by_winner(winner, position == a, position == b, is_drawn)


def by_winner(column: Coded, names_a: Mask, names_b: Mask, is_drawn: Mask) -> Interpretation:
    """Read a column of winners, given what each row names. An item that is called "tie" still wins."""
    shares = np.select([names_a, names_b, is_drawn], [1.0, 0.0, 0.5], np.nan)
    return Interpretation(shares, column, "the label of one of the row's two items, or tie or draw")


def check_shares(shares: Floats) -> Floats:
    """Return the shares, or refuse the first that is missing or not from 0 to 1."""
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
    """Read a's share of each win from numbers or from words."""
    if not isinstance(outcome, Coded) and outcome.dtype.kind in "biuf":
        return check_shares(outcome.astype(np.float64))
    column = factor(outcome)
    try:
        numbers = np.array([np.nan if is_missing(value) else float(value) for value in column.values])
    except (TypeError, ValueError):
        return read_words(column, (*NAMING_A_SIDE, CHESS, *FOR_ONE_SIDE)).checked()
    return check_shares(numbers[column.codes])
