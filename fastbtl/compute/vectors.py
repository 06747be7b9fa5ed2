"""Threaded passes over vectors and blocks. They keep BLAS, whose threads spin, out of the solver."""

from typing import Any

import numpy as np

from fastbtl.compute.jit import Array, kernel
from fastbtl.compute.lanes import WIDTH, as_row, load, numbers, prefetch, store, zero
from fastbtl.compute.threads import Blocks, even_blocks, run, run_sum

AHEAD = 16  # rows to prefetch ahead of a shuffled access


def row_blocks(x: Array) -> Blocks:
    """Blocks for a streaming pass over `x`."""
    return even_blocks(len(x), width=1 if x.ndim == 1 else WIDTH)


@kernel
def dot_rows(first: int, stop: int, x: Array, y: Array) -> Any:
    """x . y over a range, in two chains so that the additions overlap."""
    even, odd = zero(x), zero(x)
    for i in range(first, stop - 1, 2):
        even += load(x, i) * load(y, i)
        odd += load(x, i + 1) * load(y, i + 1)
    if (stop - first) % 2:
        even += load(x, stop - 1) * load(y, stop - 1)
    return numbers(even + odd)


def dot(x: Array, y: Array) -> Any:
    """x . y for each column."""
    return run_sum(dot_rows, row_blocks(x), x, y)


def norm(x: Array) -> Any:
    """The Euclidean norm of each column, also where its square would overflow or vanish."""
    with np.errstate(over="ignore"):
        size = np.sqrt(dot(x, x))
    if np.all((size < 1e140) & ((size > 1e-140) | (size == 0))) and (np.all(size) or not x[..., size == 0].any()):
        return size
    scale = np.maximum(np.abs(x).max(axis=0), 1e-300)
    return scale * np.sqrt(dot(x / scale, x / scale))


@kernel
def _take_rows(first: int, stop: int, source: Array, rows: Array, factor: Array, out: Array) -> None:
    scale = load(factor, 0)
    for i in range(first, stop):
        prefetch(source, rows[min(i + AHEAD, stop - 1)])
        store(out, i, scale * load(source, rows[i]))


def take(source: Array, rows: Array, out: Array, factor: Any = 1.0) -> Array:
    """out = factor * source[rows]."""
    run(_take_rows, row_blocks(out), source, rows, as_row(factor), out)
    return out


@kernel
def _put_rows(first: int, stop: int, source: Array, rows: Array, factor: Array, out: Array) -> None:
    scale = load(factor, 0)
    for i in range(first, stop):
        prefetch(out, rows[min(i + AHEAD, stop - 1)])
        store(out, rows[i], scale * load(source, i))


def put(source: Array, rows: Array, out: Array, factor: Any) -> None:
    """out[rows] = factor * source, for distinct rows."""
    run(_put_rows, row_blocks(source), source, rows, as_row(factor), out)


@kernel
def _add_rows(first: int, stop: int, x: Array, y: Array) -> None:
    for i in range(first, stop):
        store(x, i, load(x, i) + load(y, i))


def add(x: Array, y: Array) -> None:
    """x += y."""
    run(_add_rows, row_blocks(x), x, y)
