"""The vectorised exponential and logarithm, beside decimal arithmetic."""

import math
from decimal import Decimal, localcontext

import numba
import numpy as np

from fastbtl.compute.elementary import exp_below_zero, exp_minus_abs, log1p_of_fraction


def of_each(function, values):
    @numba.njit
    def apply(values, out):
        for i in range(len(values)):
            out[i] = function(values[i])

    out = np.empty(len(values))
    apply(np.array(values, float), out)
    return out


def units_in_the_last_place(found, values, exact):
    with localcontext(prec=400):
        errors = [float(abs(Decimal(y) - exact(Decimal(x)))) for x, y in zip(values, found, strict=True)]
    return np.max(errors / np.spacing(found))


def test_the_exponential_is_right_down_to_where_it_vanishes():
    rng = np.random.default_rng(0)
    halfway_between_doublings = -(np.arange(0, 1075, 25) + 0.5) * np.log(2)
    x = np.r_[0, -1e-300, -rng.random(200), -rng.uniform(0, 700, 200), -rng.uniform(700, 760, 100)]
    x = np.r_[x, halfway_between_doublings]
    assert units_in_the_last_place(of_each(exp_below_zero, x), x, Decimal.exp) <= 2


def test_the_exponential_of_what_is_out_of_range():
    np.testing.assert_array_equal(of_each(exp_below_zero, [-1e300, -np.inf, np.nan]), [0, 0, np.nan])


def test_the_logarithm_is_right_however_small_the_fraction():
    rng = np.random.default_rng(0)
    x = np.r_[0, 1, rng.random(300), 10 ** -rng.uniform(0, 300, 100)]
    assert units_in_the_last_place(of_each(log1p_of_fraction, x), x, lambda each: (1 + each).ln()) <= 4


def test_a_small_fit_gets_the_bits_of_the_c_library_whatever_the_processor():
    x = np.random.default_rng(0).normal(0, 5, 2_000)
    expected = [math.exp(-abs(each)) for each in x]
    np.testing.assert_array_equal(exp_minus_abs(x[:999]), expected[:999])
    np.testing.assert_allclose(exp_minus_abs(x), expected, rtol=1e-15)
