"""The passes that read a Laplacian: its product, a residual, and a step of damped Jacobi."""

import numpy as np

from fastbtl.compute.arrays import NO_VALUES, Floats, Ints
from fastbtl.compute.calls import Call
from fastbtl.compute.jit import inlined, pass_kernel
from fastbtl.compute.tiles import put_tile, row_values, tile, tiled, zero_tile
from fastbtl.laplacian.graph.weighted import Graph
from fastbtl.laplacian.iteration.sharing import share_rows, tiles_of
from fastbtl.laplacian.iteration.slices import Slices, outflows, slice_rows


@inlined
def image_tile(graph: Graph, slices: Slices, x: Floats, t: int) -> Floats:
    """Return tile t of A x."""
    flows = outflows(graph, slices, x, t)
    return flows + row_values(graph.shift, t, x) * tile(x, t) if len(graph.shift) else flows


@pass_kernel
def _multiply(block: int, bounds: Ints, graph: Graph, slices: Slices, x: Floats, out: Floats, energy: Floats) -> None:
    total = zero_tile()
    for t in tiles_of(block, bounds, x):
        image = image_tile(graph, slices, x, t)
        put_tile(out, t, image)
        total += tile(x, t) * image
    put_tile(energy, block, total)


@pass_kernel
def _smooth(
    block: int, bounds: Ints, graph: Graph, slices: Slices, scaling: Floats, x: Floats, rhs: Floats, out: Floats
) -> None:
    """Take a step of damped Jacobi. With no `scaling`, write the residual, which spares compiling another product."""
    for t in tiles_of(block, bounds, x):
        residual = tile(rhs, t) - image_tile(graph, slices, x, t)
        put_tile(out, t, tile(x, t) + row_values(scaling, t, x) * residual if len(scaling) else residual)


class Operator:
    """The matrix A = L + diag(shift) of a graph, laid out for passes over tiled vectors or blocks.

    Rows of about `short_row` entries or fewer are copied into slices.
    """

    def __init__(self, graph: Graph, short_row: int) -> None:
        self.graph = graph
        self.size = len(graph.start) - 1
        self.bounds = share_rows(graph.start)
        self._blocks = len(self.bounds) - 1
        shift = tiled(graph.shift, np.float64) if len(graph.shift) else NO_VALUES
        self._layout = self.bounds, graph._replace(shift=shift), slice_rows(graph, short_row)

    def product_pass(self, x: Floats, out: Floats, energy: Floats) -> Call:
        """Make the pass that sets out = A x, with x . A x as `partial_sums` in `energy`."""
        return Call(_multiply, self._blocks, *self._layout, x, out, energy)

    def residual_pass(self, x: Floats, rhs: Floats, out: Floats) -> Call:
        """Make the pass that sets out = rhs - A x."""
        no_scaling = np.empty(0, self.graph.conductance.dtype)
        return Call(_smooth, self._blocks, *self._layout, no_scaling, x, rhs, out)

    def smoothing_pass(self, scaling: Floats, x: Floats, rhs: Floats, out: Floats) -> Call:
        """Make the pass that sets out = x + scaling (rhs - A x)."""
        return Call(_smooth, self._blocks, *self._layout, scaling, x, rhs, out)
