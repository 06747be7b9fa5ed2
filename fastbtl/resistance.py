"""Effective resistance, which sets the error of a ranking.

A `graph` is a `Comparisons`, with one ohm for each compared pair, or a symmetric matrix of conductances, whose items
are 0 to n - 1. Everything is exact up to 3,000 items.
"""

from __future__ import annotations

from itertools import islice
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from fastbtl.compute.arrays import Floats, Ints, Label, Labels
from fastbtl.compute.lanes import WIDTH
from fastbtl.compute.threads import using_threads
from fastbtl.data.labels import Index
from fastbtl.design.networks import as_network
from fastbtl.laplacian.inverse.inverse import Inverse, dipoles, gap_variances, trace
from fastbtl.laplacian.inverse.probes import edge_factor, matrix_factor, noise
from fastbtl.laplacian.inverse.resistances import edge_resistances
from fastbtl.support.checks import require_fraction

__all__ = ["Maximum", "average", "between", "maximum", "of_edges"]

_EDGE_PROBES = 256  # they give a standard error of at most sqrt(2 / 256), or 9%
_SEARCH_PROBES = 64  # for variances that only have to say where a search starts
_SWEEPS = 3  # steps of that search
_FINEST_PROBED_RTOL = 5e-3  # below it, the rough solves of probes would bias the average by too much


class Maximum(NamedTuple):
    """The resistance between items a and b."""

    resistance: float
    a: Label
    b: Label


def _between(inverse: Inverse, a: Ints, b: Ints) -> Floats:
    """Return the resistance of each pair, from the dense inverse where that keeps its digits, or by a solve."""
    label = inverse.system.components.label
    linked = label[a] == label[b]
    resistance = np.zeros(len(a))
    unsure = a != b
    if inverse.is_small and len(a) > WIDTH:
        resistance, unsure = gap_variances(inverse.dense, a, b)
    to_solve = np.flatnonzero(unsure & linked)
    for pairs, currents in dipoles(inverse.n, a[to_solve], b[to_solve]):
        resistance[to_solve[pairs]] = np.einsum("ij,ij->j", currents, inverse.solve(currents))
    return np.where(linked, resistance, np.inf)


def between(graph: object, a: ArrayLike, b: ArrayLike) -> Floats | float:
    """Compute the effective resistance between items, exactly at any size. A large graph costs one solve a pair.

    Parameters
    ----------
    graph : Comparisons or matrix
        The pairs that were compared, or their conductances.
    a, b : label or array_like of labels
        The two items of each pair.

    Returns
    -------
    float or numpy.ndarray
        Infinite across components.
    """
    network = as_network(graph)
    first, second = Index(network.items).locate_pairs(a, b)
    with using_threads():
        found = _between(Inverse(network.system()), first.ravel(), second.ravel())
    return found.reshape(first.shape)[()]  # the empty index turns one pair's array into a number


def average(graph: object, *, rtol: float = 0.02, seed: int = 0) -> float:
    """Compute R_avg = trace(pinv(L)) / n, which is half the mean resistance over all ordered pairs.

    Parameters
    ----------
    graph : Comparisons or matrix
        The pairs that were compared, or their conductances.
    rtol : float, optional
        Past 3,000 items, probing continues until two standard errors are within this relative error.
    seed : int, optional
        Seeds those probes.

    Returns
    -------
    float
        Infinite if the graph is disconnected.
    """
    require_fraction(rtol=rtol)
    with using_threads():
        inverse = Inverse(as_network(graph).system())
        if inverse.system.components.count > 1:
            return np.inf
        if inverse.is_small:
            return float(np.trace(inverse.dense)) / inverse.n
        apply = inverse.probe if rtol >= _FINEST_PROBED_RTOL else inverse.solve
        return trace(apply, inverse.n, rtol, np.random.default_rng(seed)) / inverse.n


def maximum(graph: object) -> Maximum:
    """Find the largest resistance between two items.

    Past 3,000 items this is only a lower bound on R_max: the true resistance of the farthest pair that a search found.

    Parameters
    ----------
    graph : Comparisons or matrix
        The pairs that were compared, or their conductances.

    Returns
    -------
    resistance, a, b
        If the graph is disconnected, infinity and items of two components.
    """
    network = as_network(graph)
    with using_threads():
        inverse = Inverse(network.system())
        label = inverse.system.components.label
        if inverse.system.components.count > 1:
            a = np.array([0])
            b = np.array([np.argmax(label != label[0])])
        elif inverse.is_small:
            variance = np.diag(inverse.dense)
            resistances = variance[:, None] + variance - 2 * inverse.dense
            a, b = np.divmod([np.argmax(resistances)], inverse.n)
        else:
            a, b = _far_pairs(inverse)
        found = _between(inverse, a, b)
    best = int(found.argmax())
    return Maximum(float(found[best]), *network.items[[a[best], b[best]]].tolist())


def _rough_variances(inverse: Inverse) -> Floats:
    """Estimate the diagonal of the inverse, which says how far each item is from the centre."""
    system = inverse.system
    probes = noise(edge_factor(system.edges, system.conductance), np.random.default_rng(0))
    variance = inverse.local_variance()
    for currents in islice(probes, _SEARCH_PROBES // WIDTH):
        beyond_local = inverse.probe(currents) - currents / system.diagonal[:, None]
        variance += np.square(beyond_local).sum(axis=1) / _SEARCH_PROBES
    return variance


def _far_pairs(inverse: Inverse) -> tuple[Ints, Ints]:
    """From the items farthest from the centre, step repeatedly to those that seem farthest from them."""
    variance = _rough_variances(inverse)
    ends = [np.argsort(-variance)[:WIDTH]]
    for _ in range(_SWEEPS):
        sources = np.zeros((inverse.n, WIDTH))
        sources[ends[-1], np.arange(WIDTH)] = 1
        distance = variance[:, None] - 2 * inverse.probe(sources)
        farthest = []
        for column in range(WIDTH):
            item = int(distance[:, column].argmax())
            farthest.append(item)
            distance[item] = -np.inf  # each column takes a different item, since the estimates are noisy
        ends.append(np.array(farthest))
    return np.concatenate(ends[:-1]), np.concatenate(ends[1:])


def of_edges(graph: object, *, seed: int = 0) -> tuple[Labels, Labels, Floats]:
    """Compute the effective resistance across every edge. It reaches 1 / conductance on a bridge.

    Past 3,000 items, 256 random projections estimate the part that the edge's two ends do not fix. An estimate's
    standard error is at most 9%, about 3% on a line, 2% on a grid and under 1% on a well-connected graph.

    Parameters
    ----------
    graph : Comparisons or matrix
        The pairs that were compared, or their conductances.
    seed : int, optional
        Seeds the projections.

    Returns
    -------
    a, b, resistance : numpy.ndarray
        The two items of each edge, and the resistance between them.
    """
    network = as_network(graph)
    a, b, _ = network.edges
    with using_threads():
        inverse = Inverse(network.system())
        found = _between(inverse, a, b) if inverse.is_small else _projected(inverse, np.random.default_rng(seed))
    return network.items[a], network.items[b], found


def _projected(inverse: Inverse, rng: np.random.Generator) -> Floats:
    """Estimate the resistance across every edge from random currents."""
    system = inverse.system
    blocks = islice(noise(matrix_factor(system), rng), _EDGE_PROBES // WIDTH)
    probes = ((currents, inverse.probe(currents)) for currents in blocks)
    conductance = system.conductance if len(system.conductance) else np.ones(len(system.edges.a))
    return edge_resistances(system.edges, conductance, system.diagonal, probes)
