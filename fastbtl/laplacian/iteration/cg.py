"""Conjugate gradients for one right-hand side or a block of independent ones: how long to go on."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from fastbtl.compute.arrays import Floats, Mask, PerColumn, some
from fastbtl.compute.spares import Spares
from fastbtl.compute.tiles import tiled_zeros
from fastbtl.compute.vectors import dot, half_range, largest
from fastbtl.laplacian import tuning
from fastbtl.laplacian.iteration.steps import Preconditioner, Product, Steps
from fastbtl.laplacian.iteration.watching import Run
from fastbtl.laplacian.tuning import Patience


class StoppingRule(NamedTuple):
    """When to stop: each column's residual norm is within `target`, and its energy norm has been `cut` to this share.

    `budget` limits the iterations, and `patience` says when a slow run is given up. With `measured`, an estimate of
    the error is wanted too. To spare a restart, CG then goes on until that is within `share` of the size of x, or
    within `error`; an infinite share asks for nothing.
    """

    target: PerColumn
    budget: int | None = None
    cut: float = 1.0
    patience: Patience | None = None
    measured: bool = False
    share: float = np.inf
    error: PerColumn = 0.0


class Iterate(NamedTuple):
    """`to_go` is about the size of the error that remains, entry by entry, if that was measured."""

    x: Floats
    iterations: int
    reached: bool
    to_go: Floats | None = None


class PreconditionedMatrix(NamedTuple):
    """What CG runs on. Search directions are stored in `precision`.

    If `matrix` is A rounded to single precision, `rounded_off` gives the rest of A x. If the preconditioner may miss a
    weak cut, so that its steps say nothing of the error, `overstate` turns a residual into an error that is no smaller.
    """

    matrix: Product
    precondition: Preconditioner
    precision: DTypeLike = np.float64
    rounded_off: Callable[[Floats], Floats] | None = None
    overstate: Callable[[Floats], Floats] | None = None


def conjugate_gradients(method: PreconditionedMatrix, r: Floats, rule: StoppingRule) -> Iterate:
    """Solve A x = r from x = 0, and leave the residual in the tiled `r`. Only a column of 0 takes no step."""
    if not method.matrix.size:  # elimination has left nothing
        return Iterate(r[:0], 0, True, r[:0])
    return _complete(_new_run(method, r), method, rule)


def conjugate_gradients_again(
    method: PreconditionedMatrix, r: Floats, rule: StoppingRule, runs: Spares[Run]
) -> Iterate:
    """Do the same to the last bit, on the vectors and the recorded passes of one of this method's earlier `runs`."""
    with runs.borrowed(lambda: _new_run(method, tiled_zeros(method.matrix.size, r))) as run:
        run.start_again(r)
        x, iterations, reached, to_go = _complete(run, method, rule)
        r[:] = run.vectors.r
        found = Iterate(x.copy(), iterations, reached, None if to_go is None else to_go.copy())
    if not reached:
        runs.clear()  # a breakdown may have left NaN in the spare rows
    return found


def _new_run(method: PreconditionedMatrix, r: Floats) -> Run:
    return Run(Steps(method.matrix, method.precondition, r, method.precision))


@np.errstate(all="ignore")  # finished columns divide 0 by 0
def _complete(run: Run, method: PreconditionedMatrix, rule: StoppingRule) -> Iterate:
    """Iterate until each part of the rule is met, or the run is given up."""
    n = method.matrix.size
    r = run.vectors.r
    to_go = None
    if _make_up_for_rounding(run, rule, method):
        run.set_going(dot(r, r) != 0, rule.target)
        _iterate(run, rule)
        _cut_energy(run, rule)
        to_go = _measure_error(run, rule, method) if rule.measured else None
    return Iterate(run.vectors.x[:n], len(run.energies), run.has_arrived, to_go)


def _make_up_for_rounding(run: Run, rule: StoppingRule, method: PreconditionedMatrix) -> bool:
    """If single precision cannot meet the rule, let x nearly settle and then put what was rounded off in the residual.

    The steps can then go on with no restart. Returns False if they were given up first.
    """
    n = method.matrix.size
    r = run.vectors.r
    first_norm = np.sqrt(dot(r, r))
    is_exacting = some(rule.target < tuning.SINGLE_CUT * first_norm) or 0 < rule.share < tuning.SINGLE_SHARE
    if method.rounded_off is None or not is_exacting:
        return True
    run.set_going(first_norm != 0, np.maximum(rule.target, tuning.SETTLED_CUT * first_norm))
    _iterate(run, rule)
    r[:n] -= method.rounded_off(run.vectors.x[:n])
    return run.has_arrived


def _cut_energy(run: Run, rule: StoppingRule) -> None:
    """Go on until the residual's energy norm, which sees light vertices too, has fallen as far as the rule asks."""
    while run.has_arrived and rule.cut < 1 and run.energies:
        is_uncut = (run.energies[-1] > rule.cut**2 * run.energies[0]) & (run.residual_norm > 0)
        if not some(is_uncut):
            return
        run.set_going(is_uncut, rule.target)
        _iterate(run, rule)


def _measure_error(run: Run, rule: StoppingRule, method: PreconditionedMatrix) -> Floats | None:
    """Go on until the error seems as small as the rule asks, and return it; None if the run is given up."""
    n = method.matrix.size
    x = run.vectors.x[:n]
    r = run.vectors.r[:n]
    p = run.vectors.p[:n]
    while run.has_arrived:
        factor: PerColumn
        if method.overstate:
            estimate = method.overstate(r)
            factor = 1.0
        else:
            estimate = p
            factor = _directions_to_go(run)
        error = factor * largest(estimate)
        allowed = np.maximum(rule.share * half_range(x), rule.error)
        # A constant x has no range to take a share of, and the caller judges it.
        is_inaccurate = (error > allowed) & (allowed > 0) & (run.residual_norm > tuning.DEEPEST_CUT)
        if not some(is_inaccurate):
            estimate *= factor
            return estimate
        del estimate  # its memory is free for the next
        run.set_going(is_inaccurate, np.maximum(run.residual_norm * allowed / error, tuning.DEEPEST_CUT))
        _iterate(run, rule)
    return None


def _iterate(run: Run, rule: StoppingRule) -> None:
    """Take steps until every column has arrived, or the run must be given up."""
    budget = np.inf if rule.budget is None else rule.budget
    with run.schedule.with_helpers(is_wide=run.vectors.r.ndim == 2):
        while not (run.has_arrived or run.has_broken_down or len(run.energies) >= budget or _is_too_slow(run, rule)):
            run.advance(budget - len(run.energies))


def _is_too_slow(run: Run, rule: StoppingRule) -> bool:
    """Tell whether finishing at the recent rate would cost more than the next stage."""
    if rule.patience is None or len(run.energies) <= rule.patience.window:
        return False
    window, set_up, per_decade = rule.patience
    decades_gained = np.log10(run.energies[-1 - window] / run.energies[-1]) / 2
    decades_left = _decades_left(run, rule)
    # Staying takes window * decades_left / decades_gained steps. It is multiplied out, as the gain may be 0.
    is_slow = window * decades_left > decades_gained * (set_up + per_decade * decades_left)
    is_slow &= decades_left > 0
    if not some(is_slow):  # as is usual, which spares the look back
        return False
    return some(is_slow & ~_has_rested(run, window))


def _has_rested(run: Run, window: int) -> Mask:
    """Flag the columns that stood still in any of the last steps, waiting for others. Their pace is unknown."""
    return np.any(np.diff(run.energies[-1 - window :], axis=0) == 0, axis=0)


def _decades_left(run: Run, rule: StoppingRule) -> Floats:
    """Count the tenfold cuts still wanted. A run that has met its target may go on for its error or its energy."""
    of_residual = np.log10(run.residual_norm / np.minimum(rule.target, run.target))
    if rule.cut == 1:
        return of_residual
    of_energy = np.log10(run.energies[-1] / run.energies[0]) / 2 - np.log10(rule.cut)
    return np.fmax(of_residual, of_energy)


def _directions_to_go(run: Run) -> PerColumn:
    """Estimate how many of the last direction the later steps would add up to at the recent rate, with a margin."""
    window = min(len(run.energies) - 1, tuning.RATE_WINDOW)
    rate: PerColumn = tuning.SLOWEST_RATE
    if window > 0:
        slowest = tuning.SLOWEST_MEASURED_RATE if window == tuning.RATE_WINDOW else tuning.SLOWEST_RATE
        rate = np.fmin((run.energies[-1] / run.energies[-1 - window]) ** (0.5 / window), slowest)
    return run.last_length * tuning.STEP_MARGIN * np.maximum(rate, tuning.FASTEST_RATE) / (1 - rate)
