"""A half-life discounts arrays just as it does a table."""

import polars as pl
import pytest
from numpy.testing import assert_allclose

from fastbtl import Comparisons, DataError, fit

WINNERS = ["Oak", "Yew", "Oak"]
LOSERS = ["Yew", "Oak", "Yew"]
DATES = ["2024-01-01", "2024-01-31", "2024-03-01"]


@pytest.mark.parametrize("counts", [(), ([1, 1, 1], [0, 0, 0])], ids=["games", "counts"])
def test_a_half_life_discounts_arrays(counts):
    result = fit(WINNERS, LOSERS, *counts, date=DATES, half_life=30)
    assert result.predict("Oak", "Yew") == pytest.approx((0.25 + 1) / (0.25 + 0.5 + 1))
    from_table = fit(pl.DataFrame({"winner": WINNERS, "loser": LOSERS, "date": DATES}), date="date", half_life=30)
    assert_allclose(result.stderr(), from_table.stderr())


@pytest.mark.parametrize(
    ("options", "message"),
    [({"half_life": 30}, "half_life needs date"), ({"date": DATES, "half_life": 0}, "half_life must be")],
)
def test_a_half_life_is_checked(options, message):
    with pytest.raises(DataError, match=message):
        Comparisons.from_games(WINNERS, LOSERS, **options)
