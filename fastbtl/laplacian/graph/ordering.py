"""An order of the vertices that suits the cache, and begins with an independent set."""

import numpy as np

from fastbtl.compute.arrays import INDEX, Ints
from fastbtl.compute.grouping import group
from fastbtl.compute.jit import kernel
from fastbtl.compute.threads import even_blocks, run_each, team_size
from fastbtl.laplacian import tuning
from fastbtl.laplacian.graph.edges import Edges


@kernel
def _mark_heavier_ends(first: int, stop: int, edges: Edges, degree: Ints, marked: Ints) -> None:
    for e in range(np.uint64(first), np.uint64(stop)):
        a, b = edges.a[e], edges.b[e]
        marked[a if degree[a] > degree[b] else b] = 1


def order_by_degree(edges: Edges, degree: Ints) -> tuple[Ints, int]:
    """The order, and the size of its independent set.

    Within each part degrees rise, which makes the length of a row predictable and keeps hubs together in the cache.
    """
    classes, blocks = tuning.DEGREE_CLASSES, even_blocks(len(edges.a), most=team_size())
    capped, marked = np.minimum(degree, classes - 1).astype(np.uint8), np.zeros((len(blocks), edges.n), np.uint8)
    run_each(_mark_heavier_ends, [(*block, edges, capped, row) for block, row in zip(blocks, marked, strict=True)])
    start, order = group((capped + classes * marked.max(axis=0)).astype(INDEX), 2 * classes)
    return order, int(start[classes])
