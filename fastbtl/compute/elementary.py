"""The exponential and the logarithm, for likelihoods.

Numba's own are one library call a number. So are NumPy's on a processor without AVX-512, and they then take most of
a likelihood's time. The two for kernels are plain arithmetic, so that a loop that calls them is vectorised. They are
right to within a few units in the last place.
"""

import math

import numpy as np
from llvmlite import ir
from numba import types
from numba.core.typing import Context
from numba.extending import intrinsic

from fastbtl.compute.arrays import Floats
from fastbtl.compute.intrinsics import INT64, Intrinsic, instruction
from fastbtl.compute.jit import inlined, plain_kernel

_FEW_VALUES = 1_000  # below which one library call each costs next to nothing

_FRACTION_BITS = 52  # of a double
_EXPONENT_BIAS = 1023
_ROUNDER = 1.5 * 2**_FRACTION_BITS  # a sum with it has no bits left for a fraction, and so is rounded to a whole number
_VANISHING = -750.0  # its exponential rounds to 0
_HEADROOM = 64  # doublings, which keep a power of two normal where the result is not

_LOG_TWO = math.log(2)
_LOG_TWO_HEAD = math.floor(_LOG_TWO * 2**32) / 2**32  # so short that its multiples are exact
_LOG_TWO_TAIL = 1.9082149292705877e-10  # what the head lacks of log 2

# Taylor coefficients, from the constant term up.
_EXP_SERIES = tuple(1 / math.factorial(k) for k in range(14))  # enough for |x| <= log(2) / 2
_ARTANH_SERIES = tuple(1 / (2 * k + 1) for k in range(16))  # of artanh(s) / s in s^2, enough for |s| <= 1 / 3


@intrinsic
def _polynomial(typing: Context, x: types.Float, coefficients: types.UniTuple) -> Intrinsic:
    """Evaluate by Horner's rule, written out. A loop here would keep the caller's from being vectorised."""

    def emit(builder: ir.IRBuilder, x: ir.Value, values: ir.Value) -> ir.Value:
        terms = [builder.extract_value(values, k) for k in range(len(coefficients))]
        total = terms[-1]
        for coefficient in reversed(terms[:-1]):
            total = builder.fadd(builder.fmul(total, x, flags=["contract"]), coefficient, flags=["contract"])
        return total

    return instruction(types.float64, (types.float64, coefficients), emit)


@intrinsic
def _power_of_two(typing: Context, exponent: types.Float) -> Intrinsic:
    """Return 2 ** exponent, for a whole exponent from -1022 to 1023."""

    def emit(builder: ir.IRBuilder, exponent: ir.Value) -> ir.Value:
        # Added to 2^52, a whole number lies in the lowest bits, from where it is shifted into the exponent's.
        biased = builder.fadd(exponent, exponent.type(2.0**_FRACTION_BITS + _EXPONENT_BIAS))
        bits = builder.shl(builder.bitcast(biased, INT64), INT64(_FRACTION_BITS))
        return builder.bitcast(bits, exponent.type)

    return instruction(types.float64, (types.float64,), emit)


@inlined
def exp_below_zero(x: float) -> float:
    """Return exp(x) for any x up to 0, as a whole power of two times the exponential of a small rest."""
    x = _VANISHING if x < _VANISHING else x
    doublings = (x * (1 / _LOG_TWO) + _ROUNDER) - _ROUNDER
    rest = (x - doublings * _LOG_TWO_HEAD) - doublings * _LOG_TWO_TAIL
    return _polynomial(rest, _EXP_SERIES) * _power_of_two(doublings + _HEADROOM) * 0.5**_HEADROOM


@inlined
def log1p_of_fraction(x: float) -> float:
    """Return log(1 + x) for x from 0 to 1, as 2 artanh(x / (2 + x))."""
    s = x / (2 + x)
    return 2 * s * _polynomial(s * s, _ARTANH_SERIES)


@plain_kernel
def _exponentiate(x: Floats) -> None:
    for i in range(len(x)):
        x[i] = math.exp(x[i])


@np.errstate(under="ignore")
def exp_minus_abs(x: Floats) -> Floats:
    """Return exp(-|x|) for a vector.

    NumPy's last bit depends on AVX-512, and the order of exactly tied items on a board can depend on that bit. Such
    ties are common in small fits, so a few values go to the C library.
    """
    exponent = np.abs(x)
    np.negative(exponent, out=exponent)
    if len(x) < _FEW_VALUES:
        _exponentiate(exponent)
        return exponent
    return np.exp(exponent, out=exponent)
