"""Threaded passes over vectors and blocks. They keep BLAS, whose threads spin, out of the solver."""

from typing import Any

import numpy as np

from fastbtl.compute.jit import Array, inlined, kernel, summing_kernel
from fastbtl.compute.lanes import WIDTH, as_row, load, numbers, prefetch_row, store, zero
from fastbtl.compute.threads import Blocks, even_blocks, run, run_sum

AHEAD = 16  # rows to prefetch ahead of a shuffled access
CACHED = 250_000  # rows of a vector that stay in the cache, where prefetching only costs time


@inlined
def later(row: Any, steps: int, stop: Any) -> np.uint64:
    """The row to prefetch for."""
    return min(np.uint64(row) + np.uint64(steps), np.uint64(stop) - np.uint64(1))


def row_blocks(x: Array) -> Blocks:
    """Blocks for a streaming pass over `x`."""
    return even_blocks(len(x), width=1 if x.ndim == 1 else WIDTH)


@summing_kernel
def _dot_rows(first: int, stop: int, x: Array, y: Array) -> Any:
    total = zero(x)
    for i in range(np.uint64(first), np.uint64(stop)):
        total += load(x, i) * load(y, i)
    return numbers(total)


def dot(x: Array, y: Array) -> Any:
    """x . y for each column."""
    return run_sum(_dot_rows, row_blocks(x), x, y)


def norm(x: Array) -> Any:
    """The Euclidean norm of each column, also where its square would overflow or vanish."""
    with np.errstate(over="ignore"):
        size = np.sqrt(dot(x, x))
    if np.all((size < 1e140) & ((size > 1e-140) | (size == 0))) and (np.all(size) or not x[..., size == 0].any()):
        return size
    scale = np.maximum(np.abs(x).max(axis=0), 1e-300)
    return scale * np.sqrt(dot(x / scale, x / scale))


@summing_kernel
def _weighted_squares(first: int, stop: int, x: Array, weight: Array, factor: Array) -> Any:
    total, scale = zero(x), load(factor, 0)
    for i in range(np.uint64(first), np.uint64(stop)):
        term = weight[i] * load(x, i) * scale
        total += term * term
    return numbers(total)


def weighted_norm(x: Array, weight: Array) -> Any:
    """The norm of each column of diag(weight) x, without forming it."""
    size = np.maximum(norm(x) * weight.max(), 1e-300)
    return size * np.sqrt(run_sum(_weighted_squares, row_blocks(x), x, weight, as_row(1 / size)))


@kernel
def _take_rows(first: int, stop: int, source: Array, rows: Array, factor: Array, out: Array) -> None:
    scale = load(factor, 0)
    for i in range(np.uint64(first), np.uint64(stop)):
        prefetch_row(source, rows[later(i, AHEAD, stop)])
        store(out, i, scale * load(source, rows[i]))


def take(source: Array, rows: Array, out: Array, factor: Any = 1.0) -> Array:
    """out = factor * source[rows]."""
    run(_take_rows, row_blocks(out), source, rows, as_row(factor), out)
    return out


@kernel
def _put_rows(first: int, stop: int, source: Array, rows: Array, factor: Array, out: Array) -> None:
    scale = load(factor, 0)
    for i in range(np.uint64(first), np.uint64(stop)):
        prefetch_row(out, rows[later(i, AHEAD, stop)])
        store(out, rows[i], scale * load(source, i))


def put(source: Array, rows: Array, out: Array, factor: Any) -> None:
    """out[rows] = factor * source, for distinct rows."""
    run(_put_rows, row_blocks(source), source, rows, as_row(factor), out)


@kernel
def _add_rows(first: int, stop: int, x: Array, y: Array) -> None:
    for i in range(np.uint64(first), np.uint64(stop)):
        store(x, i, load(x, i) + load(y, i))


def add(x: Array, y: Array) -> None:
    """x += y."""
    run(_add_rows, row_blocks(x), x, y)
