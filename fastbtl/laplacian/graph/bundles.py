"""Bundles: trees of stiff springs within a graph, and the exact solve of each as if the others stood still."""

from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from fastbtl.compute.arrays import Floats, Ints
from fastbtl.compute.hints import BAND_AHEAD, earlier, prefetch, prefetch_row
from fastbtl.compute.jit import kernel
from fastbtl.compute.lanes import load, store
from fastbtl.laplacian.graph.edges import Edges, degrees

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
    """Number each vertex's panel 0 or 1. They split a large graph's bundles, by odd and even owners, for two threads.

    More panels would leave too few vertices at each position to sort by degree.
    """
    is_large = len(bundles.owner) > _LARGEST_PANEL
    return bundles.owner & 1 if is_large else np.zeros_like(bundles.owner)


def panel_bounds(bundles: Bundles) -> Ints:
    """Return where each panel begins and the last ends, if the vertices are sorted by panel."""
    vertices = len(bundles.owner)
    in_second = np.count_nonzero(panels(bundles))
    return np.array([0, vertices - in_second, vertices] if in_second else [0, vertices])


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
    springs_left = len(springs)
    for i in range(len(leak) - 1, -1, -1):
        prefetch(leak, earlier(i, BAND_AHEAD))
        parent = factor.parent[np.uint64(i)]
        springs_left -= parent != i
        spring = springs[np.uint64(springs_left)] if parent != i else 0.0
        vertex_leak = leak[np.uint64(i)]
        inverse = 1 / (spring + vertex_leak) if spring + vertex_leak > 0 else 0.0
        leak[parent] += vertex_leak * spring * inverse
        factor.share[np.uint64(i)] = spring * inverse
        factor.inverse_pivot[np.uint64(i)] = inverse


def factor_bundles(
    bundles: Bundles, edges: Edges, conductance: Floats, shift: Floats, precision: DTypeLike = np.float64
) -> BundleFactor:
    """Factor each bundle, with every edge that leaves it as a leak to the ground."""
    spring_count = edges.n - len(bundles.roots)
    first_spring = len(edges.a) - spring_count
    conductance = conductance if len(conductance) else np.ones(len(edges.a))
    leak = degrees(edges.select(slice(first_spring)), conductance[:first_spring])
    if len(shift):
        leak += shift
    share, inverse_pivot = np.empty((2, edges.n), precision)
    factor = BundleFactor(bundles.parent, share, inverse_pivot)
    _fold(conductance[first_spring:], leak, factor)
    return factor


@kernel
def solve_bundles(block: int, bounds: Ints, factor: BundleFactor, x: Floats) -> None:
    """Replace a right-hand side by its solution, from row bounds[block] to the next bound. No bundle may cross one."""
    parent, share, inverse_pivot = factor
    first = bounds[block]
    stop = bounds[block + 1]
    for back in range(stop - first):
        i = np.uint64(stop - 1 - back)
        prefetch_row(x, earlier(i, BAND_AHEAD))
        store(x, parent[i], load(x, parent[i]) + share[i] * load(x, i))
    for j in range(np.uint64(first), np.uint64(stop)):
        store(x, j, inverse_pivot[j] * load(x, j) + share[j] * load(x, parent[j]))


@kernel
def _variances(factor: BundleFactor, variance: Floats, spring_variance: Floats) -> None:
    parent, share, inverse_pivot = factor
    for i in range(len(parent)):
        parent_variance = variance[parent[i]] if parent[i] != i else 0.0
        variance[i] = inverse_pivot[i] + share[i] * share[i] * parent_variance
        unshared = 1 - share[i]
        spring_variance[i] = inverse_pivot[i] + unshared * unshared * parent_variance if parent[i] != i else 0.0


def bundle_variances(factor: BundleFactor) -> tuple[Floats, Floats]:
    """Return the diagonal of the factored matrix's inverse, and the variance of each vertex minus its parent."""
    variance, spring_variance = np.empty((2, len(factor.parent)))
    _variances(factor, variance, spring_variance)
    return variance, spring_variance
