"""CG's steps running in compiled code, and what Python learns of them when it looks in."""

import numpy as np

from fastbtl.compute.arrays import Floats, Ints, Mask, PerColumn
from fastbtl.compute.calls import Call
from fastbtl.compute.jit import pass_kernel
from fastbtl.compute.lanes import WIDTH, ratio
from fastbtl.compute.schedules import Schedule
from fastbtl.compute.tiles import put_tile
from fastbtl.laplacian import tuning
from fastbtl.laplacian.iteration.sharing import whole_sum
from fastbtl.laplacian.iteration.steps import P_Q, R_R, Z_R, Steps

# The rows of the table that both sides read. It has a column for each lane.
_GOAL = 0  # for the residual's squared norm
_SQUARES = 1  # that squared norm
_LENGTH = 2  # of the latest step
_LAST_LENGTH = 3  # of the last step that moved the column
_ENERGIES = 4  # from here on, z . r at each step since Python last looked

_HALTED, _BROKE_DOWN, _TAKEN = range(3)  # the flags, and the count of those steps


@pass_kernel
def _watch(block: int, sums: Floats, r: Floats, active: Floats, table: Floats, flags: Ints) -> None:
    """Note a step, retire the columns that have arrived, and halt when none is left or one can go no further."""
    energy = whole_sum(sums[Z_R], r)
    put_tile(table, _ENERGIES + flags[_TAKEN], energy)
    put_tile(table, _LENGTH, ratio(energy, whole_sum(sums[P_Q], r)))
    put_tile(table, _SQUARES, whole_sum(sums[R_R], r))
    flags[_TAKEN] += 1
    going = 0.0
    for lane in range(len(active)):
        if active[lane]:
            length = table[_LENGTH, lane]
            table[_LAST_LENGTH, lane] = length
            if 0 < length < np.inf:
                active[lane] = not table[_SQUARES, lane] <= table[_GOAL, lane]  # NaN has not arrived
            else:
                flags[_BROKE_DOWN] = 1
        going += active[lane]
    flags[_HALTED] = flags[_BROKE_DOWN] + (going == 0)


class Run:
    """One run of CG, in which each column goes on until its residual's norm is within its target.

    `energies` has z . r for every step so far. Each figure is a scalar for a vector, and an array for a block.
    """

    def __init__(self, steps: Steps) -> None:
        self.energies: list[Floats] = []
        vectors = steps.vectors
        self.vectors = vectors
        self._active = vectors.active
        self._table = np.zeros((_ENERGIES + tuning.STEPS_BETWEEN_LOOKS, WIDTH))
        self._flags = np.zeros(3, np.int64)
        # Each lane of a vector holds the same number. Taking one gives scalars, whose arithmetic is far quicker.
        self._by_column = self._table[:, 0] if vectors.r.ndim == 1 else self._table
        watch = Call(_watch, 1, vectors.sums, vectors.r, vectors.active, self._table, self._flags)
        self.schedule = Schedule([*steps.passes(), watch], halted=self._flags[_HALTED:])

    def start_again(self, r: Floats) -> None:
        """Forget every step, and take a copy of this residual."""
        vectors = self.vectors
        vectors.r[:] = r
        for array in (vectors.x, vectors.p, vectors.sums, self._table, self._flags):
            array.fill(0)
        self.energies.clear()

    def set_going(self, columns: Mask, target: PerColumn) -> None:
        """Make these columns take at least one more step, and the others no more."""
        self._active[:] = columns
        self._table[_GOAL] = np.square(target)

    def advance(self, most: float) -> None:
        """Take up to so many steps, and no more than may pass unseen."""
        self._flags[_TAKEN] = 0
        self.schedule.run(int(min(most, tuning.STEPS_BETWEEN_LOOKS)))
        self.energies.extend(self._by_column[_ENERGIES : _ENERGIES + self._flags[_TAKEN]].copy())

    @property
    def has_arrived(self) -> bool:
        return not np.count_nonzero(self._active)

    @property
    def has_broken_down(self) -> bool:
        return bool(self._flags[_BROKE_DOWN])

    @property
    def residual_norm(self) -> Floats:
        return np.sqrt(self._by_column[_SQUARES])

    @property
    def target(self) -> Floats:
        return np.sqrt(self._by_column[_GOAL])

    @property
    def last_length(self) -> Floats:
        return self._by_column[_LAST_LENGTH]
