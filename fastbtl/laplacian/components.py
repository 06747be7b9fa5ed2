"""Connected components, which span a Laplacian's null space."""

from functools import cached_property
from typing import Any

import numpy as np

from fastbtl.compute.jit import Array, kernel, summing_kernel
from fastbtl.compute.lanes import load, numbers, store, zero, zeros
from fastbtl.compute.threads import run, run_sum
from fastbtl.compute.vectors import row_blocks


@summing_kernel
def _total(first: int, stop: int, x: Array) -> Any:
    total = zero(x)
    for i in range(first, stop):
        total += load(x, i)
    return numbers(total)


@kernel
def _total_by_label(label: Array, x: Array, totals: Array) -> None:
    for i in range(len(x)):
        store(totals, label[i], load(totals, label[i]) + load(x, i))


@kernel
def _subtract(first: int, stop: int, label: Array, means: Array, x: Array) -> None:
    for i in range(np.uint64(first), np.uint64(stop)):
        store(x, i, load(x, i) - load(means, label[i]))


class Components:
    """A label from 0 to count - 1 for each vertex."""

    def __init__(self, label: Array, count: int) -> None:
        self.label, self.count = label, count

    @cached_property
    def sizes(self) -> Array:
        return np.array([len(self.label)]) if self.count == 1 else np.bincount(self.label, minlength=self.count)

    def centre(self, x: Array, which: Array | bool = True) -> Array:
        """Give `x` mean 0, in place, on the components flagged in `which`."""
        if not np.any(which):
            return x
        totals, blocks = zeros(self.count, x), row_blocks(x)
        if self.count == 1:
            totals[0] = run_sum(_total, blocks, x)
        else:
            _total_by_label(self.label, x, totals)
        # A true division, so that centring twice leaves exactly nothing of a constant.
        np.divide(totals.T, np.where(which, self.sizes, np.inf), out=totals.T)
        run(_subtract, blocks, self.label, totals, x)
        return x
