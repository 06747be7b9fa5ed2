"""Exact variances in the small components of a large graph. One solve serves a vertex of every component at once."""

from typing import TYPE_CHECKING

import numpy as np

from fastbtl.compute.arrays import Floats, Mask
from fastbtl.compute.grouping import group
from fastbtl.compute.lanes import WIDTH
from fastbtl.laplacian.inverse.inverse import Inverse

if TYPE_CHECKING:
    from scipy.sparse import csc_array


def variances_in_small_components(inverse: Inverse, is_small: Mask, factor: "csc_array | None") -> Floats:
    """The diagonal of the inverse X, or given a `factor` F that of X F F' X, where `is_small`; elsewhere 0."""
    import scipy.sparse as sp

    components, n = inverse.system.components, inverse.n
    start, members = group(components.label, components.count)
    seat = np.empty(n, np.int64)  # each vertex's position in its component
    seat[members] = np.arange(n) - start[components.label[members]]
    vertices = np.flatnonzero(is_small)
    variance = np.zeros(n)
    for first in range(0, int(seat[vertices].max()) + 1, WIDTH):
        seated = vertices[(seat[vertices] >= first) & (seat[vertices] < first + WIDTH)]
        units = np.zeros((n, seat[seated].max() - first + 1))
        units[seated, seat[seated] - first] = 1
        columns = inverse.solve(units)
        if factor is None:
            variance[seated] = columns[seated, seat[seated] - first]
            continue
        # Each component's part of a column is the row of X for the vertex in that seat.
        label = components.label[vertices]
        at, column = np.nonzero(first + np.arange(units.shape[1]) < components.sizes[label, None])
        owner = members[start[label[at]] + first + column]
        rows = sp.csr_array((columns[vertices[at], column], (owner, vertices[at])), (n, n))
        variance += (rows @ factor).power(2).sum(axis=1)
    return variance.clip(min=0)
