"""Bundles: trees of stiff springs within a graph, and the exact solve of each as if the others stood still."""

from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from fastbtl.compute.arrays import INDEX, Floats, Ints
from fastbtl.compute.hints import BAND_AHEAD, earlier, prefetch, prefetch_row
from fastbtl.compute.jit import kernel
from fastbtl.compute.lanes import load, store
from fastbtl.laplacian.graph.edges import Edges, degrees

_PANELS = 2  # more would leave too few vertices at each position to sort by degree
_LARGEST_PANEL = 50_000  # vertices that one thread solves as fast as two


class Bundles(NamedTuple):
    """Each vertex's earlier `parent`, or itself for the `roots`. The vertices of a bundle share one `owner`.

    The springs to the parents are the graph's last edges, in order. The other edges join vertices of about the same
    `position`, a number from 0 to a few hundred. A child's position is greater than its parent's.
    """

    parent: Ints
    roots: Ints
    owner: Ints
    position: Floats


def panels(bundles: Bundles) -> Ints:
    """A number from 0 for each vertex, which splits a large graph's bundles into parts for threads to solve."""
    return bundles.owner % INDEX(_PANELS if len(bundles.owner) > _LARGEST_PANEL else 1)


class BundleFactor(NamedTuple):
    """The factor of the matrix without the edges between bundles, but with its whole diagonal.

    A vertex's solution is its right-hand side times `inverse_pivot`, plus `share` of its parent's.
    """

    parent: Ints
    share: Floats
    inverse_pivot: Floats


@kernel
def _fold(springs: Floats, leak: Floats, factor: BundleFactor) -> None:
    """From the leaves up, each vertex hands its parent what leaks through it."""
    left = len(springs)
    for i in range(len(leak) - 1, -1, -1):
        prefetch(leak, earlier(i, BAND_AHEAD))
        parent = factor.parent[np.uint64(i)]
        left -= parent != i
        spring = springs[np.uint64(left)] if parent != i else 0.0
        own = leak[np.uint64(i)]
        inverse = 1 / (spring + own) if spring + own > 0 else 0.0
        leak[parent] += own * spring * inverse
        factor.share[np.uint64(i)] = spring * inverse
        factor.inverse_pivot[np.uint64(i)] = inverse


def factor_bundles(
    bundles: Bundles, edges: Edges, conductance: Floats, shift: Floats, precision: DTypeLike = np.float64
) -> BundleFactor:
    springs = edges.n - len(bundles.roots)
    others = len(edges.a) - springs
    conductance = conductance if len(conductance) else np.ones(len(edges.a))
    leak = degrees(Edges(edges.a[:others], edges.b[:others], edges.n), conductance[:others])
    if len(shift):
        leak += shift
    factor = BundleFactor(bundles.parent, *np.empty((2, edges.n), precision))
    _fold(conductance[others:], leak, factor)
    return factor


@kernel
def solve_bundles(block: int, bounds: Ints, factor: BundleFactor, x: Floats) -> None:
    """Replace a right-hand side by its solution, from row bounds[block] to the next bound. No bundle may cross one."""
    parent, share, inverse_pivot = factor
    first, stop = bounds[block], bounds[block + 1]
    for back in range(stop - first):
        i = np.uint64(stop - 1 - back)
        prefetch_row(x, earlier(i, BAND_AHEAD))
        store(x, parent[i], load(x, parent[i]) + share[i] * load(x, i))
    for j in range(np.uint64(first), np.uint64(stop)):
        store(x, j, inverse_pivot[j] * load(x, j) + share[j] * load(x, parent[j]))


@kernel
def _variances(factor: BundleFactor, own: Floats, stretch: Floats) -> None:
    parent, share, inverse_pivot = factor
    for i in range(len(parent)):
        above = own[parent[i]] if parent[i] != i else 0.0
        own[i] = inverse_pivot[i] + share[i] * share[i] * above
        stretch[i] = inverse_pivot[i] + (1 - share[i]) * (1 - share[i]) * above if parent[i] != i else 0.0


def bundle_variances(factor: BundleFactor) -> tuple[Floats, Floats]:
    """The diagonal of the factored matrix's inverse, and the variance of each vertex minus its parent."""
    own, stretch = np.empty((2, len(factor.parent)))
    _variances(factor, own, stretch)
    return own, stretch
