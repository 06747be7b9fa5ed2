"""Least squares on edge differences, against dense algebra and closed forms."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from fastbtl import DataError, least_squares, simulate
from tests import oracles


def dense_least_squares(a, b, differences, weights, fixed):
    """NumPy's solution is the shortest, which has mean 0 wherever nothing is fixed."""
    root = np.sqrt(weights)[:, None]
    design = oracles.incidence(a, b) * root
    x = np.zeros((design.shape[1], differences.shape[1]))
    for vertex, value in fixed.items():
        x[vertex] = value
    free = np.setdiff1d(np.arange(len(x)), list(fixed))
    x[free] = np.linalg.lstsq(design[:, free], root * differences - design @ x, rcond=1e-11)[0]
    return x


def tangled(family, rng):
    """Three components and a vertex on no edge, with loops, and with edges repeated either way round."""
    a, b = simulate.graph(family, 500, seed=rng.integers(100))
    size = max(a.max(), b.max()) + 1
    a, b = np.r_[a, a + size, 2 * size + 1], np.r_[b, b + size, 2 * size + 2]
    again, reversed_ = rng.integers(len(a), size=(2, 60))
    return np.r_[a, a[again], b[reversed_], 3], np.r_[b, b[again], a[reversed_], 3]


@pytest.mark.parametrize("family", ["grid2d", "near_tree", "random", "line"])
@pytest.mark.parametrize("is_weighted", [False, True])
@pytest.mark.parametrize("fixed_count", [0, 3])
def test_against_dense_algebra(family, is_weighted, fixed_count):
    rng = np.random.default_rng(fixed_count + is_weighted)
    a, b = tangled(family, rng)
    weights = 10 ** rng.uniform(-2, 2, len(a)) * (rng.random(len(a)) > 0.02) if is_weighted else None
    differences = rng.normal(size=(len(a), 22))
    fixed = {int(vertex): rng.normal(size=22) for vertex in [a[0], b[0], a.max() - 1][:fixed_count]}
    expected = dense_least_squares(a, b, differences, np.ones(len(a)) if weights is None else weights, fixed)
    assert_allclose(least_squares(a, b, differences, weights, fixed=fixed).x, expected, rtol=0, atol=1e-7)
    one = least_squares(a, b, differences[:, 0], weights, fixed={vertex: row[0] for vertex, row in fixed.items()})
    assert_allclose(one.x, expected[:, 0], rtol=0, atol=1e-7)
    assert one.residual <= 1e-8
    assert_array_equal(one.x[list(fixed)], [row[0] for row in fixed.values()])


def test_a_pure_cycle_explains_nothing():
    ring = np.arange(500)
    assert_allclose(least_squares(ring, np.roll(ring, 1), np.ones((500, 5))).x, 0, atol=1e-12)


@pytest.mark.parametrize("columns", [1, 6])
@pytest.mark.parametrize("spread", [12, 40])
def test_consistent_differences_are_recovered_at_any_spread_of_weights(columns, spread):
    rng = np.random.default_rng(0)
    a, b = simulate.lattice(20, 20)
    truth = rng.integers(100, size=(400, columns))
    x = least_squares(a, b, truth[a] - truth[b], 10 ** rng.uniform(0, spread, len(a)), fixed={7: truth[7]}).x
    assert_allclose(x, truth, rtol=0, atol=1e-6)


def test_small_differences_from_a_large_fixed_value():
    """Clocks that count seconds since 1970 are still set to within their last digits."""
    a, b = simulate.lattice(60, 60)
    offset = np.random.default_rng(0).normal(size=3600)
    x = least_squares(a, b, offset[a] - offset[b], fixed={0: 1.7e9}).x
    assert_allclose(x - 1.7e9, offset - offset[0], rtol=0, atol=1e-6)


def test_one_fixed_number_serves_every_column():
    assert_allclose(least_squares([1], [0], [[2, 3]], fixed={0: 10}).x, [[10, 10], [12, 13]])


def test_a_missing_reading_of_weight_zero_is_ignored():
    assert_allclose(least_squares([1, 2, 2], [0, 0, 1], [1, np.nan, 2], [1, 0, 1], fixed={0: 0}).x, [0, 1, 3])
    with pytest.raises(DataError, match="not finite in row 2"):
        least_squares([1, 2, 2], [0, 0, 1], [1, np.nan, np.nan], [1, 0, 1])


def test_nothing_left_to_solve():
    assert_array_equal(least_squares([0], [1], [5], fixed={0: 1, 1: 2}).x, [1, 2])
    assert_array_equal(least_squares([0, 2], [1, 2], [5, 1], [0, 1]).x, [0, 0, 0])


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        (([], [], []), {}, "no edges"),
        (([0], [1, 2], [1]), {}, "equally long"),
        (([0], [-1], [1]), {}, "vertex -1 is outside"),
        ((["x"], ["y"], [1]), {}, "whole vertex numbers"),
        (([0], [1], [1, 2]), {}, "differences must have shape"),
        (([0, 1], [1, 2], [1, np.nan]), {}, "differences is not finite in row 1"),
        (([0], [1], np.ones(1, "timedelta64[s]")), {}, "real numbers, not timedelta"),
        (([0], [1], np.ma.masked_all(1)), {}, "masked"),
        (([0], [1], [1], [-1]), {}, "weight is negative"),
        (([0], [1], [1]), {"fixed": [0]}, "must map each vertex"),
        (([0], [1], [1]), {"fixed": {2: 0}}, "fixed: vertex 2 is outside"),
        (([0], [1], [1]), {"fixed": {1: np.inf}}, "vertex 1 is not finite"),
        (([0], [1], [1]), {"fixed": {1: [1, 2]}}, "one for each column"),
        (([0], [1], [1]), {"rtol": 0}, "rtol"),
    ],
)
def test_bad_input(arguments, options, message):
    with pytest.raises(DataError, match=message):
        least_squares(*arguments, **options)
