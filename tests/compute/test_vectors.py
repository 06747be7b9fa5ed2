"""Passes over vectors, beside NumPy's plain forms."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from fastbtl.compute.threads import balanced_blocks
from fastbtl.compute.vectors import extent, half_range, largest, norm


@pytest.mark.parametrize("length", [1, 99_999, 100_000, 300_001])
@pytest.mark.parametrize("scale", [1e-200, 1.0, 1e200])
def test_an_extent_is_that_of_all_its_blocks(length, scale):
    rng = np.random.default_rng(length)
    values = scale * rng.normal(size=length)
    weights = rng.random(length)
    found = extent(values, weights)
    assert (found.least_size, found.greatest_size) == (np.abs(values).min(), np.abs(values).max())
    assert_allclose(found.norm, math.hypot(*values * weights), rtol=1e-12)


@pytest.mark.parametrize("shape", [(5,), (1, 16), (64, 16), (65, 16), (128, 3), (1000, 16)])
def test_the_extremes_of_columns(shape):
    x = np.random.default_rng(0).normal(3, 2, shape)
    for columns in (x, -x, x[::-1]):
        assert_array_equal(largest(columns), np.abs(columns).max(axis=0))
        assert_array_equal(half_range(columns), np.ptp(columns, axis=0) / 2)


def test_a_norm_survives_squares_that_overflow_or_vanish():
    columns = np.outer([3.0, 4.0], [0, 1e-200, 1, 1e200])
    assert_allclose(norm(columns), [0, 5e-200, 5, 5e200], rtol=1e-15)
    assert_allclose([norm(column) for column in columns.T], [0, 5e-200, 5, 5e200], rtol=1e-15)


def test_threads_share_the_work_where_a_few_rows_hold_most_of_it():
    start = np.r_[0, np.cumsum(np.r_[np.ones(5_000, int), np.full(20, 15_000)])]
    (first, middle), (again, stop) = balanced_blocks(start)
    assert (first, again, stop) == (0, middle, 5_020)
    assert 0.4 < start[middle] / start[-1] < 0.6
