"""Connected components, which span a Laplacian's null space."""

from functools import cached_property
from typing import cast

import numpy as np

from fastbtl.compute.arrays import INDEX, Array, Floats, Ints
from fastbtl.compute.jit import plain_kernel
from fastbtl.compute.lanes import load, store, zeros
from fastbtl.compute.threads import run
from fastbtl.compute.vectors import add_by_label, largest, row_blocks, take, two_sum
from fastbtl.laplacian.graph.edges import Edges, spanning_forest


@plain_kernel
def _add_exactly(label: Ints, x: Floats, offset: Floats, totals: Floats, lost: Floats) -> None:
    for i in range(len(x)):
        if x.ndim == 2 or x[i] != 0:  # a prior may pull on only a few
            two_sum(totals, lost, label[i], load(x, i))
        if len(offset):
            two_sum(totals, lost, label[i], load(offset, label[i]))


@plain_kernel
def _subtract_by_label(first: int, stop: int, label: Ints, values: Floats, x: Floats) -> None:
    for i in range(np.uint64(first), np.uint64(stop)):
        store(x, i, load(x, i) - load(values, label[i]))


@plain_kernel
def _largest_by_label(label: Ints, x: Floats, top: Floats) -> None:
    for i in range(len(x)):
        for column in range(x.shape[1]):
            if abs(x[i, column]) > top[label[i], column]:
                top[label[i], column] = abs(x[i, column])


class Components:
    """A label from 0 to count - 1 for each vertex. Each method takes a vector or a block."""

    def __init__(self, label: Ints, count: int) -> None:
        self.label = label
        self.count = count

    @cached_property
    def sizes(self) -> Ints:
        """The number of vertices in each component."""
        return np.array([len(self.label)]) if self.count == 1 else np.bincount(self.label, minlength=self.count)

    def spread(self, values: Array) -> Array:
        """Give each vertex its component's value, in a shape that broadcasts against one value a vertex."""
        if self.count == 1:
            return values
        if values.dtype == np.float64 and values.ndim == 1:  # several times as fast as NumPy, which widens the labels
            return cast(Array, take(np.array(values), self.label, np.empty(len(self.label))))
        return cast(Array, values.take(self.label, axis=0))

    def subtract(self, x: Floats, values: Floats) -> Floats:
        """Take each component's value from x, in place."""
        if self.count == 1:
            return np.subtract(x, values, out=x)
        run(_subtract_by_label, row_blocks(x), self.label, np.ascontiguousarray(values), x)
        return x

    def totals(self, x: Floats) -> Floats:
        """Return the sum of x over each component."""
        if self.count == 1:
            return np.einsum("i...->...", x)[None]
        totals = zeros(self.count, x)
        add_by_label(self.label, x, totals)
        return totals

    def exact_totals(self, x: Floats, offset: Floats | None = None) -> Floats:
        """Return each component's sum of x plus its `offset`, as if in twice the precision."""
        totals = zeros(self.count, x)
        lost = zeros(self.count, x)
        _add_exactly(self.label, x, totals[:0] if offset is None else offset, totals, lost)
        return totals + lost

    def largest(self, x: Floats) -> Floats:
        """Return the largest absolute value of x in each component."""
        if self.count == 1:
            return largest(x)[None]
        top = zeros(self.count, x)
        _largest_by_label(self.label, x.reshape(len(x), -1), top.reshape(self.count, -1))
        return top

    def leaders(self, merit: Floats) -> Ints:
        """Return the vertex of most merit, which is never negative, in each component."""
        if self.count == 1:
            return np.array([merit.argmax()])
        found = np.zeros(self.count, np.int64)
        best = np.flatnonzero(merit == self.spread(self.largest(merit)))
        found[self.label[best]] = best
        return found


def connected(edges: Edges) -> Components:
    """Find the connected components, numbered in the order of their lowest vertices."""
    root, _ = spanning_forest(edges)
    is_root = root == np.arange(edges.n)
    number = np.cumsum(is_root, dtype=INDEX) - INDEX(1)
    return Components(number[root], int(number[-1]) + 1)
