"""The passes between a level and the next coarser one, whose vertices are aggregates of its own."""

from typing import NamedTuple

import numpy as np

from fastbtl.compute.arrays import INDEX, NO_INDICES, NO_VALUES, Floats, Ints
from fastbtl.compute.calls import Call
from fastbtl.compute.grouping import group
from fastbtl.compute.hints import successor
from fastbtl.compute.jit import inlined, pass_kernel
from fastbtl.compute.lanes import WIDTH, load, zero
from fastbtl.compute.tiles import gathered_tile, put_tile, row_values, tile, tiled, with_lane, zero_tile
from fastbtl.laplacian.graph.weighted import Graph
from fastbtl.laplacian.iteration.sharing import share_rows, tiles_of
from fastbtl.laplacian.iteration.slices import entries_of, slice_rows


class Aggregates(NamedTuple):
    """Each vertex's aggregate, from 0 to total - 1. Those in none have the number `total`."""

    label: Ints
    total: int


@inlined
def _sum_of_members(start: Ints, member: Ints, fine: Floats, row: int) -> Floats:
    k, end = entries_of(start, row)
    total = zero(fine)
    while k < end:
        total += load(fine, member[np.uint64(k)])
        k = successor(k)
    return total


@pass_kernel
def _restrict(
    block: int, bounds: Ints, start: Ints, member: Ints, slice_start: Ints, sliced: Ints, fine: Floats, coarse: Floats
) -> None:
    for t in tiles_of(block, bounds, coarse):
        # With 16 columns a tile is one row, whose members are added one by one. With one, it is a slice of short rows.
        k, end = entries_of(start if fine.ndim == 2 else slice_start, t)
        total = zero_tile()
        if fine.ndim == 1:
            for lane in range(WIDTH if k == end else 0):
                total = with_lane(total, lane, _sum_of_members(start, member, fine, t * WIDTH + lane))
        while k < end:
            total += gathered_tile(fine, member if fine.ndim == 2 else sliced, k)
            k = successor(k)
        put_tile(coarse, t, total)


@pass_kernel
def _scale(block: int, bounds: Ints, scaling: Floats, rhs: Floats, label: Ints, coarse: Floats, out: Floats) -> None:
    for t in tiles_of(block, bounds, out):
        scaled = row_values(scaling, t, out) * tile(rhs, t)
        put_tile(out, t, scaled + gathered_tile(coarse, label, t) if len(label) else scaled)


def scaling_pass(bounds: Ints, scaling: Floats, rhs: Floats, out: Floats) -> Call:
    """Make the pass that sets out = scaling rhs."""
    no_coarse = out[:0]  # of the same type as a real coarse vector, so that one kernel serves both
    return Call(_scale, len(bounds) - 1, bounds, scaling, rhs, NO_INDICES, no_coarse, out)


class Transfer:
    """The 0/1 matrix P that says which aggregate each vertex is in.

    Row g of `members` lists aggregate g's vertices. Summing by rows lets threads share the work with no clashes.
    """

    def __init__(self, aggregates: Aggregates) -> None:
        self.label, self.total = aggregates
        start, vertices = group(self.label, self.total + 1)
        # It has no conductances, but with the type that most graphs give them, the same compiled kernel slices it.
        self.members = Graph(start[:-1], vertices, np.empty(0, np.float32), NO_VALUES)
        self.coarse_bounds = share_rows(self.members.start)
        # The first row past the end of a tiled vector holds 0.
        self._slices = slice_rows(self.members, spare=len(self.label))
        self._tiled_label = tiled(self.label, INDEX, filler=self.total)

    def restriction_pass(self, fine: Floats, coarse: Floats) -> Call:
        """Make the pass that sets coarse = P' fine."""
        rows = self.members.start, self.members.neighbour, self._slices.start, self._slices.neighbour
        return Call(_restrict, len(self.coarse_bounds) - 1, self.coarse_bounds, *rows, fine, coarse)

    def prolongation_pass(self, bounds: Ints, scaling: Floats, rhs: Floats, coarse: Floats, out: Floats) -> Call:
        """Make the pass that sets out = scaling rhs + P coarse."""
        return Call(_scale, len(bounds) - 1, bounds, scaling, rhs, self._tiled_label, coarse, out)
