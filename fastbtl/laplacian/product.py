"""The product with a whole matrix, in double precision, for callers who run an iteration of their own.

It runs on the calling thread, since one product is over before another thread could start.
"""

import numpy as np

from fastbtl.compute.arrays import INDEX, NO_INDICES, Floats, Ints, read_only
from fastbtl.compute.grouping import group, places_in
from fastbtl.compute.jit import kernel
from fastbtl.compute.lanes import WIDTH, column_groups, load, pack, store
from fastbtl.compute.tiles import put_tile
from fastbtl.laplacian import tuning
from fastbtl.laplacian.equations import Matrix
from fastbtl.laplacian.graph.pattern import build_pattern, count_ends
from fastbtl.laplacian.graph.weighted import Graph, conductance_at, shift_at, weigh
from fastbtl.laplacian.iteration.operator import image_tile
from fastbtl.laplacian.iteration.slices import Slices, slice_rows


@kernel
def _multiply(graph: Graph, slices: Slices, x: Floats, out: Floats) -> None:
    """Set out = A x. The caller's x is not padded to whole tiles, so its last few rows are taken one by one."""
    rows_per_tile = WIDTH if x.ndim == 1 else 1
    tiles = len(x) // rows_per_tile
    for t in range(tiles):
        put_tile(out, t, image_tile(graph, slices, x, t))
    for i in range(tiles * rows_per_tile, len(x)):
        total = shift_at(graph, i) * load(x, i)
        for k in range(graph.start[i], graph.start[i + 1]):
            total += conductance_at(graph, k) * (load(x, i) - load(x, graph.neighbour[k]))
        store(out, i, total)


@kernel
def _take_nearby(x: Floats, rows: Ints, out: Floats) -> None:
    """Set out = x[rows], for rows so near their places that prefetching would only cost time."""
    for i in range(len(rows)):
        store(out, i, load(x, rows[i]))


def _order_of_rows(degree: Ints) -> Ints:
    """Sort the rows by degree within each window, so that slices need little padding and near vertices stay near.

    The order is empty if moving a vector into it and back would cost more than the padding does.
    """
    longest = np.maximum.reduceat(degree, np.arange(0, len(degree), WIDTH))
    padding = WIDTH * int(longest.sum()) - int(degree.sum())
    if padding <= tuning.REORDERING_WORK * len(degree):
        return NO_INDICES
    window = np.arange(len(degree), dtype=INDEX) // tuning.SORTED_WINDOW
    keys = window * tuning.DEGREE_CLASSES + np.minimum(degree, tuning.DEGREE_CLASSES - 1)
    windows = int(window[-1]) + 1
    _, order = group(keys, windows * tuning.DEGREE_CLASSES)
    return order


class WholeProduct:
    """Multiplies a vector or columns by the matrix, from a copy of the graph with nothing eliminated or rounded."""

    def __init__(self, matrix: Matrix) -> None:
        counts = count_ends(matrix.edges)
        order = _order_of_rows(counts.sum(axis=0, dtype=INDEX))
        self._order = order
        self._position = places_in(order)
        pattern = build_pattern(matrix.edges, counts, order, with_edges=len(matrix.conductance) > 0)
        shift = matrix.shift[order] if len(matrix.shift) and len(order) else matrix.shift
        self._graph = weigh(pattern, matrix.conductance, shift)
        self._slices = slice_rows(self._graph)

    def __call__(self, x: Floats) -> Floats:
        if x.ndim == 1 or x.shape[1] == WIDTH:
            return self._times(x)
        out = np.empty(x.shape)
        for columns in column_groups(x.shape[1]):
            image = self._times(pack(x[:, columns]))
            out[:, columns] = image.reshape(len(x), -1)[:, : columns.stop - columns.start]
        return out

    def _times(self, x: Floats) -> Floats:
        """Multiply a vector or one block."""
        out = np.empty(x.shape)
        if not len(self._order):
            _multiply(self._graph, self._slices, read_only(x), out)
            return out
        image = np.empty(x.shape)
        _take_nearby(read_only(x), self._order, out)  # `out` holds the reordered x meanwhile
        _multiply(self._graph, self._slices, read_only(out), image)
        _take_nearby(read_only(image), self._position, out)
        return out
