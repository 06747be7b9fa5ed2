"""A column of Unix times is in seconds or in milliseconds, and never in both."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_array_equal

from fastbtl import DataError
from fastbtl.data.dates import days


def unix(unit, *dates):
    return np.array(dates, f"datetime64[{unit}]").astype(np.int64).tolist()


@pytest.mark.parametrize("unit", ["s", "ms"])
@pytest.mark.parametrize(
    "dates",
    [
        ["2024-03-02", "2024-03-09"],
        ["1872-11-30", "1970-01-01", "1970-01-20", "1999-05-05", "2024-03-09"],
        ["1970-01-20", "1971-06-01", "1980-01-01", "1999-05-05", "2024-03-09"],
    ],
)
def test_either_unit_gives_the_day_even_in_1970(dates, unit):
    assert_array_equal(days(pl.Series("t", unix(unit, *dates)), "%s"), unix("D", *dates))


@pytest.mark.parametrize(
    ("unit", "dates", "odd"),
    [
        ("ms", ["2024-03-02", "2024-03-09"], unix("s", "2024-03-16")),
        ("ms", ["2024-03-02", "2024-03-09"], [0]),
        ("ms", ["1950-03-02", "1950-03-09"], unix("s", "1950-03-16")),
        ("ms", ["1872-11-30", "2024-03-09"], unix("s", "2024-03-16")),
        ("s", ["2024-03-02", "2024-03-09"], unix("ms", "2024-03-16")),
        ("s", ["1975-03-02", "1975-03-09"], unix("ms", "1975-03-16")),
    ],
)
def test_a_time_in_the_other_unit_is_refused(unit, dates, odd):
    with pytest.raises(DataError, match=r"row 2: .*seems to be in another unit"):
        days(pl.Series("t", unix(unit, *dates) + odd), "%s")
