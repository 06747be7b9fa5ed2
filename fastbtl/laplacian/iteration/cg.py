"""Conjugate gradients for one right-hand side or a block of independent ones: how long to go on."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from fastbtl.compute.arrays import Floats, Ints, PerColumn, inverted
from fastbtl.compute.calls import Call
from fastbtl.compute.jit import pass_kernel
from fastbtl.compute.lanes import WIDTH
from fastbtl.compute.schedules import Schedule
from fastbtl.compute.tiles import put_tile, tiled_zeros
from fastbtl.compute.vectors import dot, largest
from fastbtl.laplacian import tuning
from fastbtl.laplacian.iteration.sharing import whole_sum
from fastbtl.laplacian.iteration.steps import Preconditioner, Product, Steps, Sums, step_length
from fastbtl.laplacian.tuning import Patience


class Aim(NamedTuple):
    """When to stop: each column's residual norm is within `target`, and its energy norm has been `cut` to this share.

    `budget` limits the iterations. With `measured`, the last step is wanted as an estimate of the error. To spare a
    restart, CG also goes on until its error seems within `share` of x: by that step, or by a `resistance` times the
    residual. Where x only completes an earlier stage's work, the `known_range` of that counts as its own.
    """

    target: PerColumn
    budget: int | None = None
    cut: float = 1.0
    patience: Patience | None = None
    measured: bool = False
    share: float = np.inf
    resistance: float = 0.0
    known_range: PerColumn = 0.0


class Outcome(NamedTuple):
    """`to_go` is about the size of the error that remains, entry by entry."""

    x: Floats
    iterations: int
    reached: bool
    to_go: Floats | None = None


# The rows of the table in which compiled steps and Python tell each other how things stand. It has a column a lane.
_GOAL = 0  # for the residual's squared norm
_SQUARES = 1  # that squared norm
_FIRST_ENERGY = 2  # z . r at the first step
_LENGTH = 3  # of the latest step, or 0 if the column had finished
_LAST_LENGTH = 4  # of the last step that moved the column
_ENERGIES = 5  # from here on, z . r at each step since Python last looked

_HALTED, _BROKE_DOWN, _TAKEN = range(3)  # the flags, and the count of those steps


@pass_kernel
def _watch(block: int, sums: Sums, r: Floats, cut: float, table: Floats, flags: Ints) -> None:
    """Note a step, retire the columns that have arrived, and halt when none is left or one can go no further."""
    energy = _ENERGIES + flags[_TAKEN]
    put_tile(table, _SQUARES, whole_sum(sums.rr, r))
    put_tile(table, _LENGTH, step_length(sums, r))
    put_tile(table, energy, whole_sum(sums.zr, r))
    flags[_TAKEN] += 1
    flags[_HALTED] = True
    for lane in range(WIDTH):
        if not sums.active[0, lane]:
            continue
        if not 0 < table[_LENGTH, lane] < np.inf:
            flags[_BROKE_DOWN] = True
            continue
        table[_LAST_LENGTH, lane] = table[_LENGTH, lane]
        if not table[_FIRST_ENERGY, lane]:
            table[_FIRST_ENERGY, lane] = table[energy, lane]
        is_small = table[_SQUARES, lane] <= table[_GOAL, lane]
        is_cut = cut >= 1 or table[energy, lane] <= cut * cut * table[_FIRST_ENERGY, lane]
        if table[_SQUARES, lane] == 0 or (is_small and is_cut):
            sums.active[0, lane] = 0
        else:
            flags[_HALTED] = False
    flags[_HALTED] |= flags[_BROKE_DOWN]


class _Run:
    """Steps that go on in compiled code until they halt or are interrupted, and what they have shown."""

    def __init__(self, steps: Steps, aim: Aim) -> None:
        self._steps, self._aim = steps, aim
        self._table = np.zeros((_ENERGIES + tuning.STEPS_BETWEEN_LOOKS, WIDTH))
        self._flags = np.zeros(3, np.int64)
        # Each lane of a vector holds the same number. Taking one gives scalars, whose arithmetic is far quicker.
        self._by_column = self._table[:, 0] if steps.r.ndim == 1 else self._table
        self.energies: list[Floats] = []
        self._table[_GOAL] = np.square(aim.target)
        self.wake()
        watch = Call(_watch, 1, steps.sums, steps.r, float(aim.cut), self._table, self._flags)
        self.schedule = Schedule([*steps.passes(), watch], halted=self._flags)

    def wake(self) -> None:
        """Make every column active that has any residual."""
        self._steps.sums.active[:] = dot(self._steps.r, self._steps.r) != 0

    def advance(self, most: int) -> None:
        self._flags[_TAKEN] = 0
        self.schedule.run(most)
        self.energies.extend(self._by_column[_ENERGIES : _ENERGIES + self._flags[_TAKEN]].copy())

    @property
    def residual_norm(self) -> Floats:
        return np.sqrt(self._by_column[_SQUARES])

    @property
    def has_arrived(self) -> bool:
        return not self._steps.sums.active.any()

    @property
    def is_hopeless(self) -> bool:
        """Whether it broke down, or at its recent rate would cost more than the next stage."""
        patience, energies = self._aim.patience, self.energies
        if self._flags[_BROKE_DOWN] or patience is None or len(energies) <= patience.window:
            return bool(self._flags[_BROKE_DOWN])
        decades_gained = np.log10(energies[-1 - patience.window] / energies[-1]) / 2
        decades_left = np.log10(self.residual_norm / self._aim.target)
        next_stage_costs = patience.set_up + patience.per_decade * decades_left
        is_slow = patience.window * decades_left > decades_gained * next_stage_costs
        return bool((is_slow & (decades_left > 0)).any())

    def directions_to_go(self) -> PerColumn:
        """How many of the last direction the later steps would add up to, at the recent rate, with a margin."""
        window = min(len(self.energies) - 1, tuning.RATE_WINDOW)
        rate = tuning.SLOWEST_RATE
        if window > 0:
            rate = np.fmin((self.energies[-1] / self.energies[-1 - window]) ** (0.5 / window), rate)
        return self._by_column[_LAST_LENGTH] * tuning.STEP_MARGIN * np.maximum(rate, tuning.FASTEST_RATE) / (1 - rate)

    def aim_further_if_inaccurate(self) -> None:
        """Set going again the columns whose error does not yet seem within the aim's share of x."""
        aim, x, squares = self._aim, self._steps.x, self._by_column[_SQUARES]
        if aim.resistance:
            error = aim.resistance * np.sqrt(squares)
        else:
            error = self.directions_to_go() * largest(self._steps.p)
        allowed = aim.share * np.maximum(np.ptp(x, axis=0), aim.known_range) / 2
        goes_on = (error > allowed) & (allowed > 0) & (squares > tuning.DEEPEST_CUT**2)
        if goes_on.any():
            goal = np.maximum(squares * (allowed * inverted(np.asarray(error))) ** 2, tuning.DEEPEST_CUT**2)
            self._table[_GOAL] = np.where(goes_on, goal, self._table[_GOAL])
            self._steps.sums.active[:] = goes_on


@np.errstate(all="ignore")  # finished columns divide 0 by 0
def conjugate_gradients(
    matrix: Product,
    precondition: Preconditioner,
    r: Floats,
    aim: Aim,
    precision: DTypeLike = np.float64,
    rounded_off: Callable[[Floats], Floats] | None = None,
) -> Outcome:
    """Solve A x = r from x = 0, taking at least one step, and leave the residual in the tiled `r`.

    If `matrix` is A rounded to single precision, `rounded_off` gives the rest of A x. An aim that single precision
    cannot meet takes that from the residual once, when x has nearly settled, and the steps go on with no restart.
    """
    n, start = matrix.size, np.sqrt(dot(r, r))
    steps = Steps(matrix, precondition, r, tiled_zeros(n, r), precision)
    run = _Run(steps, aim)
    budget = np.inf if aim.budget is None else aim.budget
    if not (aim.target < tuning.SINGLE_CUT * start).any():
        rounded_off = None
    while True:
        with run.schedule.with_helpers():
            while not run.has_arrived and len(run.energies) < budget and not run.is_hopeless:
                run.advance(int(min(tuning.STEPS_BETWEEN_LOOKS, budget - len(run.energies))))
                if rounded_off and (run.residual_norm <= tuning.SETTLED_CUT * start).all():
                    break
                if run.has_arrived and aim.share < 1:
                    run.aim_further_if_inaccurate()
        if not rounded_off:
            break
        r[:n] -= rounded_off(steps.x[:n])
        rounded_off = None
        run.wake()
    to_go = steps.p[:n]
    to_go *= run.directions_to_go()
    return Outcome(steps.x[:n], len(run.energies), run.has_arrived, to_go)
