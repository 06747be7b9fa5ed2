"""The passes that read a Laplacian: its product, a residual, and a step of damped Jacobi."""

from functools import cached_property

import numpy as np

from fastbtl.compute.arrays import NO_VALUES, Floats, Ints, inverted
from fastbtl.compute.calls import Call
from fastbtl.compute.jit import inlined, pass_kernel
from fastbtl.compute.tiles import put_tile, row_values, tile, tiled, zero_tile
from fastbtl.laplacian.graph.weighted import Graph, weighted_degrees
from fastbtl.laplacian.iteration.sharing import partial_sums, share_rows, tiles_of
from fastbtl.laplacian.iteration.slices import Slices, outflows, slice_rows


@inlined
def _image(graph: Graph, slices: Slices, x: Floats, t: int) -> Floats:
    """Tile t of A x."""
    flows = outflows(graph, slices, x, t)
    return flows + row_values(graph.shift, t, x) * tile(x, t) if len(graph.shift) else flows


@pass_kernel
def _multiply(
    block: int, bounds: Ints, graph: Graph, slices: Slices, x: Floats, rhs: Floats, out: Floats, energy: Floats
) -> None:
    """One kernel serves the product and, given a `rhs`, the residual, since it is slow to compile."""
    total = zero_tile()
    for t in tiles_of(block, bounds, x):
        image = _image(graph, slices, x, t)
        put_tile(out, t, tile(rhs, t) - image if len(rhs) else image)
        total += tile(x, t) * image
    put_tile(energy, block, total)


@pass_kernel
def _smooth(
    block: int, bounds: Ints, graph: Graph, slices: Slices, scaling: Floats, x: Floats, rhs: Floats, out: Floats
) -> None:
    for t in tiles_of(block, bounds, x):
        residual = tile(rhs, t) - _image(graph, slices, x, t)
        put_tile(out, t, tile(x, t) + row_values(scaling, t, x) * residual)


class Operator:
    """The matrix A = L + diag(shift) of a graph, laid out for passes over tiled vectors or blocks."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.size = len(graph.start) - 1
        self.bounds = share_rows(graph.start)
        self._blocks = len(self.bounds) - 1
        shift = tiled(graph.shift, np.float64) if len(graph.shift) else NO_VALUES
        self._layout = self.bounds, graph._replace(shift=shift), slice_rows(graph)

    @cached_property
    def degree(self) -> Floats:
        """The total conductance at each vertex."""
        return weighted_degrees(self.graph)

    def inverse_diagonal(self) -> Floats:
        """1 / A_ii, or 0 for a vertex with no edges and no shift."""
        return inverted(self.degree + self.graph.shift if len(self.graph.shift) else self.degree)

    def product_pass(self, x: Floats, out: Floats, energy: Floats) -> Call:
        """out = A x, with x . A x as `partial_sums` in `energy`."""
        return Call(_multiply, self._blocks, *self._layout, x, out[:0], out, energy)

    def residual_pass(self, x: Floats, rhs: Floats, out: Floats) -> Call:
        """out = rhs - A x."""
        return Call(_multiply, self._blocks, *self._layout, x, rhs, out, partial_sums(self.bounds, 1)[0])

    def smoothing_pass(self, scaling: Floats, x: Floats, rhs: Floats, out: Floats) -> Call:
        """out = x + scaling (rhs - A x)."""
        return Call(_smooth, self._blocks, *self._layout, scaling, x, rhs, out)
