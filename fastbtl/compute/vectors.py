"""Threaded passes over vectors and blocks. They keep BLAS, whose threads spin, out of the solver."""

import math
from typing import NamedTuple

import numpy as np

from fastbtl.compute.arrays import NO_VALUES, Floats, Ints, PerColumn, every, read_only
from fastbtl.compute.hints import AHEAD, later, prefetch_row
from fastbtl.compute.jit import plain_inlined, plain_kernel, summing_kernel
from fastbtl.compute.lanes import WIDTH, as_row, load, store, zero
from fastbtl.compute.threads import Blocks, even_blocks, run

_ROWS_AS_ONE = 64  # of a block, which then fill a few pages
_LARGEST_NORM = 1e140  # whose square, or its inverse's, keeps all its digits
_LEAST_SCALE = 1e-300  # so that a column of zeros is not divided by 0
_MANY_VALUES = 100_000  # from which one pass in place of NumPy's four repays compiling it
_ALL_BUT_SIGN = 2**63 - 1  # of a double's bits


def row_blocks(x: Floats) -> Blocks:
    """Split the rows of x into blocks for a streaming pass."""
    return even_blocks(len(x), width=1 if x.ndim == 1 else WIDTH)


def dot(x: Floats, y: Floats) -> Floats:
    """Return x . y for each column."""
    return np.einsum("i...,i...->...", x, y)


def _by_column(extreme: np.ufunc, x: Floats, initial: float) -> Floats:
    """Reduce each column to its maximum or its minimum.

    NumPy is slow down the columns of a narrow array, so many rows at a time are first taken as one.
    """
    if x.ndim == 2 and len(x) > _ROWS_AS_ONE and x.flags.c_contiguous and x.size:
        whole = len(x) - len(x) % _ROWS_AS_ONE
        wide = x[:whole].reshape(-1, _ROWS_AS_ONE * x.shape[1])
        x = np.vstack([extreme.reduce(wide).reshape(_ROWS_AS_ONE, -1), x[whole:]])
    return extreme.reduce(x, axis=0, initial=initial)


def largest(x: Floats) -> Floats:
    """Return the largest absolute value in each column."""
    return np.maximum(_by_column(np.maximum, x, 0), -_by_column(np.minimum, x, 0))


def half_range(x: Floats) -> Floats:
    """Return half the range of each column. That is the least that `largest` can be, whatever is added to x."""
    return (_by_column(np.maximum, x, -np.inf) - _by_column(np.minimum, x, np.inf)) / 2


def norm(x: Floats) -> Floats:
    """Return the Euclidean norm of each column, also where its square would overflow or vanish."""
    size = np.sqrt(dot(x, x))
    is_in_range = (size > 1 / _LARGEST_NORM) & (size < _LARGEST_NORM)
    if every(is_in_range) or not x[..., ~is_in_range].any():
        return size
    scale = np.maximum(np.abs(x).max(axis=0), _LEAST_SCALE)
    return scale * np.sqrt(dot(x / scale, x / scale))


class Extent(NamedTuple):
    """The least and the greatest of some absolute values, and their norm."""

    least_size: float
    greatest_size: float
    norm: float


@summing_kernel
def _measure(first: int, stop: int, values: Floats, bits: Ints, weights: Floats) -> tuple[int, int, float]:
    """Return the bits of the least and the greatest absolute value, and the weighted sum of squares.

    Without its sign, a double sorts as its `bits` do. Unlike doubles, those are compared in SIMD lanes.
    """
    least = _ALL_BUT_SIGN
    greatest = 0
    squares = 0.0
    for i in range(np.uint64(first), np.uint64(stop)):
        least = min(least, bits[i] & _ALL_BUT_SIGN)
        greatest = max(greatest, bits[i] & _ALL_BUT_SIGN)
        weighted = values[i] * weights[i] if len(weights) else values[i]
        squares += weighted * weighted
    return least, greatest, squares


def extent(values: Floats, weights: Floats = NO_VALUES) -> Extent:
    """Measure at least one value. Any `weights` multiply the values in the norm alone."""
    if len(values) >= _MANY_VALUES:
        values = read_only(values, np.float64)
        weights = read_only(weights, np.float64)
        parts = run(_measure, even_blocks(len(values)), values, values.view(np.int64), weights)
        least, greatest, squares = zip(*parts, strict=True)
        size = math.sqrt(sum(squares))
        if 1 / _LARGEST_NORM < size < _LARGEST_NORM:
            return Extent(_from_bits(min(least)), _from_bits(max(greatest)), size)
    sizes = np.abs(values)
    weighted = sizes * weights if len(weights) else sizes
    return Extent(float(sizes.min()), float(sizes.max()), float(norm(weighted)))


def _from_bits(bits: int) -> float:
    return float(np.int64(bits).view(np.float64))


@plain_kernel
def _take_rows(first: int, stop: int, source: Floats, rows: Ints, factor: Floats, out: Floats) -> None:
    scale = load(factor, 0)
    for i in range(np.uint64(first), np.uint64(stop)):
        prefetch_row(source, rows[later(i, AHEAD, stop)])
        store(out, i, scale * load(source, rows[i]))


def take(source: Floats, rows: Ints, out: Floats, factor: PerColumn | None = None) -> Floats:
    """Set out = factor * source[rows], and return it."""
    if factor is None:
        factor = np.ones(out.shape[1:])
    run(_take_rows, row_blocks(out), source, rows, as_row(factor), out)
    return out


@plain_kernel
def _put_rows(first: int, stop: int, source: Floats, rows: Ints, factor: Floats, out: Floats) -> None:
    scale = load(factor, 0)
    for i in range(np.uint64(first), np.uint64(stop)):
        prefetch_row(out, rows[later(i, AHEAD, stop)])
        store(out, rows[i], scale * load(source, i))


def put(source: Floats, rows: Ints, out: Floats, factor: PerColumn) -> None:
    """Set out[rows] = factor * source, for distinct rows."""
    run(_put_rows, row_blocks(source), source, rows, as_row(factor), out)


@plain_inlined
def two_sum(total: Floats, lost: Floats, i: int, term: Floats) -> None:
    """Add `term` to total[i], and what rounding dropped to lost[i]."""
    before = load(total, i)
    after = before + term
    taken = after - before
    store(total, i, after)
    store(lost, i, load(lost, i) + ((before - (after - taken)) + (term - taken)))


@plain_kernel
def add_exactly(total: Floats, lost: Floats, terms: Floats) -> None:
    """Add `terms` to `total`, and what rounding drops to `lost`."""
    for i in range(len(total)):
        two_sum(total, lost, i, load(terms, i))


@plain_kernel
def add_by_label(label: Ints, x: Floats, totals: Floats) -> None:
    """Add each row of x to its label's total. It is fastest where the label seldom changes."""
    total = zero(x)
    for i in range(len(x)):
        total = total + load(x, i)
        if i + 1 == len(x) or label[i + 1] != label[i]:
            store(totals, label[i], load(totals, label[i]) + total)
            total = zero(x)
