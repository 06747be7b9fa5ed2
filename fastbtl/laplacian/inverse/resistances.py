"""The resistance across every edge, from random currents."""

from collections.abc import Iterable

import numpy as np

from fastbtl.compute.arrays import Floats, PerColumn
from fastbtl.compute.hints import AHEAD, later, prefetch_row
from fastbtl.compute.jit import kernel
from fastbtl.compute.lanes import WIDTH, load
from fastbtl.compute.threads import even_blocks, run
from fastbtl.compute.tiles import lane_sum
from fastbtl.laplacian.graph.edges import Edges


@kernel
def _add_far_drops(
    first: int, stop: int, edges: Edges, near: Floats, currents: Floats, x: Floats, squares: Floats
) -> None:
    """Add the squared voltage across each edge, less the part that the currents at its own two ends cause."""
    for e in range(first, stop):
        a, b = edges.a[e], edges.b[e]
        ahead = edges.b[later(e, AHEAD, stop)]
        prefetch_row(x, ahead)
        prefetch_row(currents, ahead)
        drop = load(x, a) - load(x, b) - (near[0, e] * load(currents, a) - near[1, e] * load(currents, b))
        squares[e] += lane_sum(drop * drop)


@np.errstate(divide="ignore", invalid="ignore")
def edge_resistances(
    edges: Edges, between: PerColumn, diagonal: Floats, probes: Iterable[tuple[Floats, Floats]]
) -> Floats:
    """Estimate the resistance across every edge.

    `probes` are blocks of currents with the matrix as their covariance, each with its voltages. `between` is all the
    conductance between each edge's ends. A vertex that is held at 0 has an infinite `diagonal`.
    """
    rest_a = (diagonal[edges.a] - between).clip(min=0)
    rest_b = (diagonal[edges.b] - between).clip(min=0)
    # With all other vertices grounded, these are the voltages across the edge for a unit current at each end.
    near = np.array([rest_a + between * (1 + rest_a / rest_b), rest_b + between * (1 + rest_b / rest_a)])
    near = np.nan_to_num(1 / near)
    squares = np.zeros(len(edges.a))
    count = 0
    for currents, x in probes:
        run(_add_far_drops, even_blocks(len(squares)), edges, near, currents, x, squares)
        count += WIDTH
    is_leaf = (rest_a == 0) | (rest_b == 0)
    alone = 1 / between  # the resistance if there were no other path
    return np.where(is_leaf, alone, np.minimum(near[0] + near[1] + squares / count, alone))
