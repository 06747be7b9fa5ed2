"""Exact variances in the small components of a large graph. One solve serves a vertex of every component at once."""

from typing import TYPE_CHECKING

import numpy as np

from fastbtl.compute.arrays import INDEX, NO_VALUES, Floats, Mask
from fastbtl.compute.grouping import group
from fastbtl.compute.lanes import WIDTH
from fastbtl.laplacian.graph.edges import Edges
from fastbtl.laplacian.graph.topology import Topology
from fastbtl.laplacian.inverse.inverse import Inverse
from fastbtl.laplacian.system import System

if TYPE_CHECKING:
    from scipy.sparse import csc_array, csr_array


def variances_in_small_components(system: System, is_small: Mask, factor: "csc_array | None") -> Floats:
    """Return the diagonal of the inverse X, or given a `factor` F of X F F' X, where `is_small`; elsewhere 0."""
    variance = np.zeros(system.edges.n)
    small_rows = None if factor is None else factor.tocsr()[np.flatnonzero(is_small)]
    variance[is_small] = _variances(_part(system, is_small), small_rows)
    return variance


def _part(system: System, kept: Mask) -> System:
    """Return the system of some whole components, whose solves then cost nothing for the others."""
    number = np.cumsum(kept, dtype=INDEX) - INDEX(1)
    inside = kept[system.edges.a]
    a, b = number[system.edges.a[inside]], number[system.edges.b[inside]]
    topology = Topology(Edges(a, b, int(np.count_nonzero(kept))))
    centred = np.empty(topology.components.count, bool)
    centred[topology.components.label] = system.levels.centred[system.components.label[kept]]
    conductance = system.conductance[inside] if len(system.conductance) else NO_VALUES
    shift = system.shift[kept] if len(system.shift) else NO_VALUES
    return System(topology, conductance, shift, centred=centred)


def _variances(system: System, factor: "csr_array | None") -> Floats:
    import scipy.sparse as sp

    components = system.components
    n = system.edges.n
    start, members = group(components.label, components.count)
    seat = np.empty(n, np.int64)  # each vertex's position in its component
    seat[members] = np.arange(n) - start[components.label[members]]
    inverse = Inverse(system)
    variance = np.zeros(n)
    for first in range(0, int(seat.max()) + 1, WIDTH):
        seated = np.flatnonzero((seat >= first) & (seat < first + WIDTH))
        units = np.zeros((n, seat[seated].max() - first + 1))
        units[seated, seat[seated] - first] = 1
        columns = inverse.solve(units)
        if factor is None:
            variance[seated] = columns[seated, seat[seated] - first]
            continue
        # Each component's part of a column is the row of X for the vertex in that seat.
        label = components.label
        at, column = np.nonzero(first + np.arange(units.shape[1]) < components.sizes[label, None])
        owner = members[start[label[at]] + first + column]
        rows = sp.csr_array((columns[at, column], (owner, at)), (n, n))
        variance += (rows @ factor).power(2).sum(axis=1)
    return variance.clip(min=0)
