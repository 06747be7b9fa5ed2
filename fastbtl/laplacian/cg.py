"""Flexible preconditioned conjugate gradients, for one right-hand side or a block of independent ones."""

from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import DTypeLike

from fastbtl.compute.arrays import NO_INDICES, NO_VALUES, Floats, Ints, Mask, PerColumn, inverted
from fastbtl.compute.jit import kernel, summing_kernel
from fastbtl.compute.lanes import as_row, load, numbers, store, zero, zeros
from fastbtl.compute.threads import run, run_sum
from fastbtl.compute.vectors import add_by_label, largest, row_blocks
from fastbtl.laplacian import tuning
from fastbtl.laplacian.tuning import Patience


class Product(Protocol):
    def multiply(self, x: Floats, out: Floats) -> Floats:
        """out = A x; returns x . A x."""


class Preconditioner(Protocol):
    def apply(self, residual: Floats, out: Floats) -> None:
        """Write an estimate of the solution to `out`."""


class Coarse(Protocol):
    sums: Floats
    values: Floats

    def solve(self) -> Floats:
        """Turn `sums` of the residual into `values`, and clear them. Returns their product."""


class Scaling(NamedTuple):
    """Diagonal scaling, plus any `coarse` value for each vertex's `label`. CG folds it into its own passes."""

    inverse_diagonal: Floats
    label: Ints = NO_INDICES
    coarse: Coarse | None = None

    def apply(self, residual: Floats, out: Floats) -> None:
        np.multiply(residual.T, self.inverse_diagonal, out=out.T)
        if self.coarse is not None:
            np.add.at(self.coarse.sums, self.label, residual)
            self.coarse.solve()
            out += self.coarse.values[self.label]


class Aim(NamedTuple):
    """When to stop: each column's residual norm is within `target`, and its energy norm has been `cut` to this share.

    `budget` limits the iterations. With `measured`, the last step is wanted as an estimate of the error. To spare a
    restart, CG also goes on until its error seems within `share` of x: by that step, or by a `resistance` times the
    residual.
    """

    target: PerColumn
    budget: int | None = None
    cut: float = 1.0
    patience: Patience | None = None
    measured: bool = False
    share: float = np.inf
    resistance: float = 0.0


class Outcome(NamedTuple):
    """`to_go` is about the size of the error that remains, entry by entry."""

    x: Floats
    iterations: int
    reached: bool
    to_go: Floats | None = None


@summing_kernel
def _overlaps(first: int, stop: int, z: Floats, r: Floats, q: Floats) -> tuple[Floats, Floats]:
    with_r, with_q = zero(z), zero(z)
    for i in range(np.uint64(first), np.uint64(stop)):
        with_r += load(z, i) * load(r, i)
        with_q += load(z, i) * load(q, i)
    return numbers(with_r), numbers(with_q)


@kernel
def _turn(
    first: int,
    stop: int,
    scalars: Floats,
    scaling: Floats,
    label: Ints,
    coarse: Floats,
    z: Floats,
    p: Floats,
    x: Floats,
) -> None:
    """x += step p, left over from the last iteration, then p = gate (scaling z + coarse[label]) + keep p."""
    step, keep, gate = load(scalars, 0), load(scalars, 1), load(scalars, 2)
    for i in range(np.uint64(first), np.uint64(stop)):
        before, fresh = load(p, i), scaling[i] * load(z, i) if len(scaling) else load(z, i)
        if len(label):
            fresh += load(coarse, label[i])
        store(x, i, load(x, i) + step * before)
        store(p, i, gate * fresh + keep * before)


@summing_kernel
def _descend(first: int, stop: int, scalars: Floats, scaling: Floats, q: Floats, r: Floats) -> tuple[Floats, Floats]:
    """r -= step q; returns r . r and r . scaling r."""
    step, squares, with_r = load(scalars, 0), zero(r), zero(r)
    for i in range(np.uint64(first), np.uint64(stop)):
        left = load(r, i) - step * load(q, i)
        store(r, i, left)
        squares += left * left
        if len(scaling):
            with_r += scaling[i] * left * left
    return numbers(squares), numbers(with_r)


def conjugate_gradients(
    matrix: Product, preconditioner: Preconditioner, r: Floats, aim: Aim, dtype: DTypeLike = np.float64
) -> Outcome:
    """Solve A x = r from x = 0, taking at least one step, and leave the residual in `r`.

    Directions are stored as `dtype`. Their images are formed from the rounded values, so x and r stay consistent.
    """
    n, blocks, goal = len(r), row_blocks(r), aim.target * aim.target
    scaling, label, coarse = preconditioner if isinstance(preconditioner, Scaling) else Scaling(NO_VALUES)
    x, p, q = zeros(n, r), zeros(n, r, dtype), zeros(n, r)
    z = r if len(scaling) else zeros(n, r, dtype)
    turning = scaling, label, r[:0] if coarse is None else coarse.values, z, p, x
    # For a single column these are NumPy scalars, whose arithmetic is far quicker than an array's.
    step = curvature = latest = np.zeros(r.shape[1:])[()]
    energies: list[Floats] = []
    while True:
        squares, with_r = run_sum(_descend, blocks, as_row(step), scaling, q, r)
        active = ~(squares <= (goal if energies else 0))
        if aim.cut < 1 and energies:
            active |= (energies[-1] > aim.cut**2 * energies[0]) & (squares > 0)
        if energies and aim.share < 1 and not _some(active):
            error = (
                aim.resistance * np.sqrt(squares) if aim.resistance else _steps_to_go(energies) * latest * largest(p)
            )
            spread = aim.share * (x.max(axis=0) - x.min(axis=0)) / 2
            active = (error > spread) & (spread > 0) & (squares > tuning.DEEPEST_CUT**2)
            goal = np.where(active, squares * (spread * inverted(np.asarray(error))) ** 2, goal).clip(
                min=tuning.DEEPEST_CUT**2
            )[()]
        if not _some(active) or len(energies) == aim.budget or _stalled(energies, squares, aim):
            break
        if len(scaling):
            if coarse is not None:
                add_by_label(label, r, coarse.sums)
                with_r = with_r + coarse.solve()
            keep = _quotient(with_r, energies[-1] if energies else curvature, active)
        else:
            preconditioner.apply(r, z)
            with_r, with_q = run_sum(_overlaps, blocks, z, r, q)
            keep = _quotient(-with_q, curvature, active)
        if _some(active & ~((with_r > 0) & (with_r < np.inf))):
            break
        run(_turn, blocks, np.array([step, keep + ~active, active]), *turning)  # a finished column keeps its direction
        curvature = matrix.multiply(p, q)
        step = _quotient(with_r, curvature, active)
        latest = step + latest * ~active
        energies.append(with_r)
        if not _some(step > 0):
            break
    run(_turn, blocks, np.array([step, latest * _steps_to_go(energies), 0 * step]), *turning)
    return Outcome(x, len(energies), not _some(active), p)


def _some(flags: Mask) -> bool:
    return bool(flags.any() if flags.ndim else flags)


def _quotient(top: Floats, bottom: Floats, active: Mask) -> Floats:
    usable = active & (bottom > 0)
    return top * usable / (bottom * usable + ~usable)


def _steps_to_go(energies: list[Floats]) -> PerColumn:
    """How many of the last step the later ones would add up to, at the recent rate, with a margin."""
    window = min(len(energies) - 1, tuning.RATE_WINDOW)
    if window < 1:
        return tuning.STEP_MARGIN / (1 - tuning.SLOWEST_RATE)
    with np.errstate(all="ignore"):
        rate = np.fmin((energies[-1] / energies[-1 - window]) ** (0.5 / window), tuning.SLOWEST_RATE)
    return tuning.STEP_MARGIN * np.maximum(rate, 0.25) / (1 - rate)


def _stalled(energies: list[Floats], squares: Floats, aim: Aim) -> bool:
    if aim.patience is None or len(energies) <= aim.patience.window or len(energies) % 2:
        return False
    window, set_up, per_decade = aim.patience
    with np.errstate(all="ignore"):  # columns that are finished
        gained, to_go = np.log10(energies[-1 - window] / energies[-1]) / 2, np.log10(np.sqrt(squares) / aim.target)
        return _some((window * to_go > gained * (set_up + per_decade * to_go)) & (to_go > 0))
