"""A lower bound on how firmly every set of vertices is tied to the rest.

Moving a set S by d leaves a residual of about d cut(S) / sqrt(|S|), so the least such ratio limits the error that a
small residual can hide.
"""

import numpy as np

from fastbtl.compute.jit import Array, kernel
from fastbtl.laplacian.edges import Edges, spanning_forest


@kernel
def _pull_towards(edges: Edges, conductance: Array, inside: Array, pull: Array) -> None:
    for e in range(len(conductance)):
        if inside[edges.a[e]] != inside[edges.b[e]]:
            pull[edges.a[e]] += conductance[e]
            pull[edges.b[e]] += conductance[e]


def least_cut_share(edges: Edges, conductance: Array) -> float:
    """A share c of all conductance with cut(S) >= c sqrt(|S| / n) for every cut within a component. O(edges).

    A cut either splits the largest cluster of heavy edges, or parts some outsiders from it.
    """
    heavy_from, lightest = conductance.mean(), conductance.min()
    heavy = np.flatnonzero(conductance >= heavy_from)
    root, _ = spanning_forest(Edges(edges.a.take(heavy), edges.b.take(heavy), edges.n))
    inside, pull = root == np.bincount(root).argmax(), np.zeros(edges.n)
    _pull_towards(edges, conductance, inside, pull)
    cuts = np.maximum(np.cumsum(np.sort(pull[~inside])), lightest)
    return float(
        np.min(cuts * np.sqrt(edges.n / np.arange(1, len(cuts) + 1)), initial=heavy_from)
        / (heavy_from * len(conductance))
    )
