"""Flexible preconditioned conjugate gradients, for one right-hand side or a block of independent ones."""

from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import DTypeLike

from fastbtl.compute.arrays import NO_VALUES, Floats, Mask, PerColumn
from fastbtl.compute.jit import kernel, summing_kernel
from fastbtl.compute.lanes import as_row, load, numbers, store, zero, zeros
from fastbtl.compute.threads import run, run_sum
from fastbtl.compute.vectors import row_blocks
from fastbtl.laplacian.tuning import Patience


class Product(Protocol):
    def multiply(self, x: Floats, out: Floats) -> Floats:
        """out = A x; returns x . A x."""


class Preconditioner(Protocol):
    def apply(self, residual: Floats, out: Floats) -> None:
        """Write an estimate of the solution to `out`."""


class Scaling(NamedTuple):
    """Diagonal scaling, which CG folds into its own passes."""

    inverse_diagonal: Floats

    def apply(self, residual: Floats, out: Floats) -> None:
        np.multiply(residual.T, self.inverse_diagonal, out=out.T)


class Aim(NamedTuple):
    """When to stop: each column's residual norm is within `target`, and its energy norm has been `cut` to this share.

    `budget` limits the iterations. With `measured`, the last step is wanted as an estimate of the error.
    """

    target: PerColumn
    budget: int | None = None
    cut: float = 1.0
    patience: Patience | None = None
    measured: bool = False


class Outcome(NamedTuple):
    x: Floats
    iterations: int
    reached: bool
    last_step: Floats | None = None


@summing_kernel
def _overlaps(first: int, stop: int, z: Floats, r: Floats, q: Floats) -> tuple[Floats, Floats]:
    with_r, with_q = zero(z), zero(z)
    for i in range(np.uint64(first), np.uint64(stop)):
        with_r += load(z, i) * load(r, i)
        with_q += load(z, i) * load(q, i)
    return numbers(with_r), numbers(with_q)


@kernel
def _turn(first: int, stop: int, scalars: Floats, scaling: Floats, z: Floats, p: Floats, x: Floats) -> None:
    """x += step p, left over from the last iteration, then p = gate scaling z + keep p."""
    step, keep, gate = load(scalars, 0), load(scalars, 1), load(scalars, 2)
    for i in range(first, stop):
        before, fresh = load(p, i), scaling[np.uint64(i)] * load(z, i) if len(scaling) else load(z, i)
        store(x, i, load(x, i) + step * before)
        store(p, i, gate * fresh + keep * before)


@summing_kernel
def _descend(
    first: int, stop: int, scalars: Floats, scaling: Floats, q: Floats, r: Floats
) -> tuple[Floats, Floats, Floats]:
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
    matrix: Product, preconditioner: Preconditioner, r: Floats, aim: Aim, dtype: DTypeLike = np.float64
) -> Outcome:
    """Solve A x = r from x = 0, taking at least one step, and leave the residual in `r`.

    Directions are stored as `dtype`. Their images are formed from the rounded values, so x and r stay consistent.
    """
    n, blocks, goal = len(r), row_blocks(r), aim.target * aim.target
    scaling = preconditioner.inverse_diagonal if isinstance(preconditioner, Scaling) else NO_VALUES
    x, p, q = zeros(n, r), zeros(n, r, dtype), zeros(n, r)
    z = r if len(scaling) else zeros(n, r, dtype)
    step = curvature = latest = np.zeros(r.shape[1:])
    energies: list[Floats] = []
    while True:
        squares, with_r, with_q = run_sum(_descend, blocks, as_row(step), scaling, q, r)
        active = ~(squares <= (goal if energies else 0))
        if aim.cut < 1 and energies:
            active |= (energies[-1] > aim.cut**2 * energies[0]) & (squares > 0)
        if not active.any() or len(energies) == aim.budget or _stalled(energies, squares, aim):
            break
        if not len(scaling):
            preconditioner.apply(r, z)
            with_r, with_q = run_sum(_overlaps, blocks, z, r, q)
        if not (np.isfinite(with_r) & ((with_r > 0) | ~active)).all():
            break
        # A finished column keeps its last direction.
        run(_turn, blocks, np.array([step, _quotient(-with_q, curvature, active) + ~active, active]), scaling, z, p, x)
        curvature = matrix.multiply(p, q)
        step = _quotient(with_r, curvature, active)
        latest = step + latest * ~active
        energies.append(with_r)
        if not step.any():
            break
    run(_turn, blocks, np.array([step, latest, 0 * step]), scaling, z, p, x)
    return Outcome(x, len(energies), not active.any(), p)


def _quotient(top: Floats, bottom: Floats, active: Mask) -> Floats:
    usable = active & (bottom > 0)
    return top * usable / (bottom * usable + ~usable)


def _stalled(energies: list[Floats], squares: Floats, aim: Aim) -> bool:
    if aim.patience is None or len(energies) <= aim.patience.window:
        return False
    window, set_up, per_decade = aim.patience
    with np.errstate(all="ignore"):  # columns that are finished
        gained, to_go = np.log10(energies[-1 - window] / energies[-1]) / 2, np.log10(np.sqrt(squares) / aim.target)
        return bool(((window * to_go > gained * (set_up + per_decade * to_go)) & (to_go > 0)).any())
