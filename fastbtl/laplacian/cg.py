"""Flexible preconditioned conjugate gradients, for one right-hand side or a block of independent ones."""

from typing import Any, NamedTuple, Protocol

import numpy as np

from fastbtl.compute.jit import NO_VALUES, Array, kernel, summing_kernel
from fastbtl.compute.lanes import as_row, load, numbers, store, zero, zeros
from fastbtl.compute.threads import run, run_sum
from fastbtl.compute.vectors import row_blocks


class Matrix(Protocol):
    def multiply(self, x: Array, out: Array) -> Any:
        """out = A x; returns x . A x."""


class Preconditioner(Protocol):
    def apply(self, residual: Array, out: Array) -> None:
        """Write an estimate of the solution to `out`."""


class Jacobi(NamedTuple):
    """Diagonal scaling, which CG folds into its own passes."""

    inverse_diagonal: Array

    def apply(self, residual: Array, out: Array) -> None:
        np.multiply(residual.T, self.inverse_diagonal, out=out.T)


class Patience(NamedTuple):
    """Give up when, at the rate of the last `window` iterations, finishing would cost more than another method.

    That method's costs are in these iterations: to set it up, and for each tenfold cut of the residual.
    """

    window: int
    set_up: float
    per_decade: float


class Outcome(NamedTuple):
    x: Array
    iterations: int
    reached: bool


@summing_kernel
def _overlaps(first: int, stop: int, z: Array, r: Array, q: Array) -> Any:
    with_r, with_q = zero(z), zero(z)
    for i in range(np.uint64(first), np.uint64(stop)):
        with_r += load(z, i) * load(r, i)
        with_q += load(z, i) * load(q, i)
    return numbers(with_r), numbers(with_q)


@kernel
def _turn(first: int, stop: int, scalars: Array, scaling: Array, z: Array, p: Array, x: Array) -> None:
    """x += step p, left over from the last iteration, then p = scaling z + keep p."""
    step, keep = load(scalars, 0), load(scalars, 1)
    for i in range(first, stop):
        before, fresh = load(p, i), scaling[np.uint64(i)] * load(z, i) if len(scaling) else load(z, i)
        store(x, i, load(x, i) + step * before)
        store(p, i, fresh + keep * before)


@summing_kernel
def _descend(first: int, stop: int, scalars: Array, scaling: Array, q: Array, r: Array) -> Any:
    """r -= step q; returns r . r and, for z = scaling r, z . r and z . q."""
    step, squares, with_r, with_q = load(scalars, 0), zero(r), zero(r), zero(r)
    for i in range(np.uint64(first), np.uint64(stop)):
        left = load(r, i) - step * load(q, i)
        store(r, i, left)
        squares += left * left
        if len(scaling):
            with_r += scaling[i] * left * left
            with_q += scaling[i] * left * load(q, i)
    return numbers(squares), numbers(with_r), numbers(with_q)


def conjugate_gradients(
    matrix: Matrix,
    preconditioner: Preconditioner,
    r: Array,
    target: Any,
    max_iter: int,
    *,
    patience: Patience | None = None,
    dtype: Any = np.float64,
) -> Outcome:
    """Solve A x = r from x = 0 until each column's residual norm is at most `target`. Overwrites `r`.

    Directions are stored as `dtype`. Their images are formed from the rounded values, so x and r stay consistent.
    """
    n, blocks = len(r), row_blocks(r)
    scaling = preconditioner.inverse_diagonal if isinstance(preconditioner, Jacobi) else NO_VALUES
    x, p, q = zeros(n, r), zeros(n, r, dtype), zeros(n, r)
    z = r if len(scaling) else zeros(n, r, dtype)
    step = curvature = np.zeros(r.shape[1:])
    history: list[Any] = []
    while True:
        squares, with_r, with_q = run_sum(_descend, blocks, as_row(step), scaling, q, r)
        active = squares > target * target
        if not active.any() or len(history) >= max_iter or _stalled(history, squares, target, patience):
            break
        if not len(scaling):
            preconditioner.apply(r, z)
            with_r, with_q = run_sum(_overlaps, blocks, z, r, q)
        if not np.all(np.isfinite(with_r) & ((with_r > 0) | ~active)):
            break
        run(_turn, blocks, np.array([step, _quotient(-with_q, curvature, active)]), scaling, z, p, x)
        curvature = matrix.multiply(p, q)
        step = _quotient(with_r, curvature, active)
        history.append(with_r)
        if not np.any(step):
            break
    run(_turn, blocks, np.array([step, step]), scaling, z, p, x)
    return Outcome(x, len(history), bool(np.all(squares <= target * target)))


def _quotient(top: Any, bottom: Any, active: Any) -> Any:
    usable = active & (bottom > 0)
    return top * usable / (bottom * usable + ~usable)


def _stalled(energies: list[Any], squares: Any, target: Any, patience: Patience | None) -> bool:
    if patience is None or len(energies) <= patience.window:
        return False
    with np.errstate(all="ignore"):  # columns that are finished
        gained, to_go = np.log10(energies[-1 - patience.window] / energies[-1]) / 2, np.log10(np.sqrt(squares) / target)
        slow = patience.window * to_go > gained * (patience.set_up + patience.per_decade * to_go)
    return bool(np.any(slow & (to_go > 0)))
