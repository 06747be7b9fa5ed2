"""The product with a whole matrix, in double precision, for callers who run an iteration of their own.

It runs on the calling thread, since one product is over before another thread could start.
"""

import numpy as np

from fastbtl.compute.arrays import INDEX, Floats, Ints, read_only
from fastbtl.compute.grouping import group
from fastbtl.compute.hints import successor
from fastbtl.compute.jit import kernel
from fastbtl.compute.lanes import WIDTH, column_groups, load, pack, store
from fastbtl.compute.spares import Spares
from fastbtl.compute.tiles import put_tile, tiled_zeros
from fastbtl.laplacian import tuning
from fastbtl.laplacian.equations import Matrix
from fastbtl.laplacian.graph.pattern import build_pattern, count_ends
from fastbtl.laplacian.graph.weighted import Graph, weigh
from fastbtl.laplacian.iteration.operator import Operator, image_tile
from fastbtl.laplacian.iteration.slices import Slices


@kernel
def _multiply(
    order: Ints, graph: Graph, slices: Slices, x: Floats, arranged: Floats, tile: Floats, out: Floats
) -> None:
    """Row i of the graph is vertex order[i]. `arranged` takes x in that order, and `tile` one tile of the product."""
    for i in range(len(order)):
        store(arranged, i, load(x, order[i]))
    rows_a_tile = len(tile)
    for t in range(len(arranged) // rows_a_tile):
        put_tile(tile, 0, image_tile(graph, slices, arranged, t))
        first = i = t * rows_a_tile
        while i < min(first + rows_a_tile, len(order)):
            store(out, order[np.uint64(i)], load(tile, i - first))
            i = successor(i)


def _by_degree_in_windows(degree: Ints) -> Ints:
    """Rows that share a slice are then about equally long, and vertices that were near in memory stay near."""
    window = np.arange(len(degree), dtype=INDEX) // tuning.SORTED_WINDOW
    keys = window * tuning.DEGREE_CLASSES + np.minimum(degree, tuning.DEGREE_CLASSES - 1)
    return group(keys, (int(window[-1]) + 1) * tuning.DEGREE_CLASSES)[1]


class WholeProduct:
    """Called with a vector or with columns. It keeps a copy of the graph, with nothing eliminated or rounded."""

    def __init__(self, matrix: Matrix) -> None:
        counts = count_ends(matrix.edges)
        self._order = _by_degree_in_windows(counts.sum(axis=0, dtype=INDEX))
        pattern = build_pattern(matrix.edges, counts, self._order, with_edges=len(matrix.conductance) > 0)
        shift = matrix.shift[self._order] if len(matrix.shift) else matrix.shift
        self._operator = Operator(weigh(pattern, matrix.conductance, shift), tuning.SHORT_ROW)
        self._vectors: Spares[Floats] = Spares()

    def __call__(self, x: Floats) -> Floats:
        if x.ndim == 1:
            with self._vectors.borrowed(lambda: tiled_zeros(len(x), x)) as arranged:
                return self._times(x, arranged, np.empty(WIDTH))
        out = np.empty(x.shape)
        for columns in column_groups(x.shape[1]):
            block = pack(x[:, columns])
            image = self(block) if block.ndim == 1 else self._times(block, tiled_zeros(len(x), x), np.empty((1, WIDTH)))
            out[:, columns] = image.reshape(len(x), -1)[:, : columns.stop - columns.start]
        return out

    def _times(self, x: Floats, arranged: Floats, tile: Floats) -> Floats:
        out = np.empty(x.shape)
        _multiply(self._order, *self._operator.layout, read_only(x), arranged, tile, out)
        return out
