"""A ledger that was counted in advance, as on a cluster, agrees with one that is counted from the rows."""

from dataclasses import replace

import numpy as np
from numpy.testing import assert_array_equal

from fastbtl import Comparisons
from fastbtl.data.columns import as_dates
from fastbtl.data.pooling import with_items
from fastbtl.data.rows import rows_of


def test_an_added_item_has_no_last_day():
    rows = rows_of(Comparisons.from_games(["Oak"], ["Yew"], date=["2024-03-01"]))
    counted = with_items(replace(rows, counted=rows.ledger), np.array(["Elm"], object)).ledger
    assert_array_equal(as_dates(counted.last_day), np.array(["2024-03-01", "2024-03-01", "NaT"], "datetime64[D]"))
    assert_array_equal(counted, with_items(rows, np.array(["Elm"], object)).ledger)
