"""A column of counts that the user did not name."""

import numpy as np
import polars as pl
import pytest

from fastbtl import DataError, fit


def games(**columns):
    return pl.DataFrame({"winner": ["A", "B", "A"], "loser": ["B", "A", "B"], **columns})


@pytest.mark.parametrize("name", ["count", "Counts", "n", "freq", "num_votes", "voteCount"])
@pytest.mark.parametrize("counts", [[1, 9, 0], ["1", " 9", "0"], [1.0, 9.0, 0.0]], ids=str)
def test_plain_counts_are_used(name, counts):
    assert fit(games(**{name: counts})).predict("A", "B") == pytest.approx(0.1)


@pytest.mark.parametrize(
    "columns",
    [
        {"weight": [70, 64, 81]},
        {"games": [12, 9, 10]},
        {"n": [1, 2, 3]},
        {"count": [0.5, 2, 1]},
        {"count": [2, None, 1]},
        {"count": [2, -1, 1]},
        {"count": [2, 5, 1], "freq": [3, 1, 1]},
    ],
    ids=str,
)
def test_a_doubtful_column_is_refused_until_the_user_settles_it(columns):
    name = next(iter(columns))
    with pytest.raises(DataError, match=f"'{name}' may say how many games.*weights=\"{name}\".*weights=False"):
        fit(games(**columns))
    assert fit(games(**columns), weights=False).predict("A", "B") == pytest.approx(2 / 3)


@pytest.mark.parametrize("columns", [{"weight": ["fly", "heavy", "fly"]}, {"games": [1, 1, 1]}], ids=str)
def test_a_column_that_could_change_nothing_is_passed_over(columns):
    assert fit(games(**columns)).predict("A", "B") == pytest.approx(2 / 3)


def test_counts_with_spaces_between_thousands():
    counts = [f"{thousands}\N{NO-BREAK SPACE}000" for thousands in (1, 8, 1)]
    assert fit(games(count=counts)).predict("A", "B") == pytest.approx(0.2)


def test_named_weights_settle_the_matter():
    assert fit(games(count=[5, 5, 5], w=[1, 3, 0]), weights="w").predict("A", "B") == pytest.approx(0.25)


@pytest.mark.parametrize("keep", [slice(None, None, -1), np.random.default_rng(0).permutation(1_000)[:200]])
def test_row_numbers_are_not_counts_in_any_order(keep):
    numbered = pl.DataFrame({"n": np.arange(1_000), "winner": ["A", "B"] * 500, "loser": ["B", "A"] * 500})
    with pytest.raises(DataError, match="'n' may say how many games"):
        fit(numbered[keep])
