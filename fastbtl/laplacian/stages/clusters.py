"""Diagonal scaling at once on the vertices, on clusters of them, on clusters of those, and so on.

Where a dense core has a sparse fringe, what slows plain scaling is small communities that move as one. Adding their
own diagonals (as Bramble, Pasciak and Xu do for meshes) removes that, and an iteration still costs about one product.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from fastbtl.compute.arrays import INDEX, NO_INDICES, NO_VALUES, Floats, Ints, inverted
from fastbtl.compute.grouping import sum_by
from fastbtl.compute.jit import kernel
from fastbtl.compute.lanes import load, numbers, store, successor, zero, zeros
from fastbtl.laplacian import tuning
from fastbtl.laplacian.cg import Preconditioner, Scaling
from fastbtl.laplacian.graph.operator import Graph, Operator, conductance_at, size_of
from fastbtl.laplacian.stages.aggregation import Aggregates, contract
from fastbtl.laplacian.stages.stage import Core, Stage


@kernel
def _join_clusters(graph: Graph, degree: Floats, label: Ints, volume: Floats, pull: Floats) -> None:
    """Move each vertex to the cluster that holds it hardest, less what chance would give (Blondel et al.).

    A hub is judged by an even sample of its edges, unless one that the sample might miss could outweigh the rest.
    """
    total = 0.0
    for i in range(len(degree)):
        total += degree[i]
    for i in range(len(degree)):
        begin, end = np.uint64(graph.start[i]), np.uint64(graph.start[i + 1])
        stride = np.uint64(1) + (end - begin) // np.uint64(tuning.SAMPLED_EDGES)
        least = 0.0
        if stride > 1 and len(graph.conductance):
            stride, least = np.uint64(1), 2 * degree[i] / (end - begin)
        best, hardest, chance = label[i], 0.0, degree[i] / (total * stride)
        volume[best] -= degree[i]
        k, met = begin, 0
        while k < end:
            if conductance_at(graph, k) >= least:
                other = label[graph.neighbour[k]]
                pull[other] += conductance_at(graph, k)
                gain = pull[other] - chance * volume[other]
                best, hardest = other if gain > hardest else best, max(gain, hardest)
                pull[len(degree) + met], met = other, met + 1
            k = successor(k + stride - np.uint64(1))
        for j in range(met):
            pull[np.uint32(pull[len(degree) + j])] = 0
        label[i] = best
        volume[best] += degree[i]


def cluster(graph: Graph, degree: Floats) -> Aggregates:
    n = len(degree)
    label, volume = np.arange(n, dtype=INDEX), degree.copy()
    pull = np.zeros(n + int(np.diff(graph.start).max()))  # and after it, the clusters that a vertex has met
    for _ in range(tuning.CLUSTER_SWEEPS):
        _join_clusters(graph, degree, label, volume, pull)
    used = np.zeros(n, bool)
    used[label] = True
    number = np.cumsum(used, dtype=INDEX) - INDEX(1)
    return Aggregates(number.take(label), int(number[-1]) + 1)


@kernel
def _climb(parent: Ints, sums: Floats) -> None:
    for i in range(len(parent)):
        store(sums, parent[i], load(sums, parent[i]) + load(sums, i))


@kernel
def _descend(parent: Ints, inverse: Floats, sums: Floats, out: Floats) -> Floats:
    energy = zero(out)
    for back in range(len(inverse)):
        i = np.uint64(len(inverse) - 1 - back)
        own = inverse[i] * load(sums, i)
        energy += own * load(sums, i)
        store(out, i, own + load(out, parent[i]) if i < len(parent) else own)
    return numbers(energy)


class Tree:
    """All the clusters, level after level, each but the top ones with a parent."""

    def __init__(self, parent: Ints, inverse: Floats, like: Floats) -> None:
        self._parent, self._inverse = parent, inverse
        self.sums, self.values = zeros(len(inverse), like), zeros(len(inverse), like)

    def solve(self) -> Floats:
        _climb(self._parent, self.sums)
        energy = _descend(self._parent, self._inverse, self.sums, self.values)
        self.sums.fill(0)
        return np.asarray(energy)


class _Nesting(NamedTuple):
    """Each vertex's cluster and each cluster's parent; and the share of a cluster's conductance that leaves it."""

    label: Ints
    parent: Ints
    exposure: Floats
    sizes: list[tuple[int, int]]

    def totals(self, values: Floats) -> Floats:
        sums = sum_by(self.label, values, len(self.exposure))
        _climb(self.parent, sums)
        return sums


def _nest(graph: Graph, degree: Floats) -> _Nesting:
    labels: list[Ints] = []
    cuts: list[Floats] = []
    graph, finest, sizes = graph._replace(shift=NO_VALUES), degree, []
    while True:
        found = cluster(graph, degree)
        if labels and not 1 < found.total < tuning.LEAST_SHRINKING * len(degree):
            break
        labels.append(np.add(found.label, sum(len(cut) for cut in cuts), dtype=INDEX, casting="unsafe"))
        graph = contract(graph, found)
        cuts.append(degree := inverted(Operator(graph).inverse_diagonal()))
        sizes.append(size_of(graph))
    nesting = _Nesting(labels[0], np.concatenate([NO_INDICES, *labels[1:]]), np.concatenate(cuts), sizes)
    return nesting._replace(exposure=nesting.exposure * inverted(nesting.totals(finest)))


class Clusters(Stage):
    name, patience = "clusters", tuning.CLUSTERS_PATIENCE

    def __init__(self, core: Core, reused: _Nesting | None = None) -> None:
        super().__init__(core)
        graph = self.operator.graph
        shift = graph.shift if len(graph.shift) else np.zeros(self.operator.size)
        degree = (inverted(self.inverse_diagonal) - shift).clip(min=0)
        self._nesting = nesting = reused or _nest(graph, degree)
        self._inverse = tuning.CLUSTER_WEIGHT * inverted(
            nesting.exposure * nesting.totals(degree) + nesting.totals(shift)
        )

    def preconditioner(self, like: Floats, dtype: DTypeLike = np.float64, *, linear: bool = False) -> Preconditioner:
        return Scaling(self.inverse_diagonal, self._nesting.label, Tree(self._nesting.parent, self._inverse, like))

    def successor(self) -> Callable[[Core], Stage]:
        return partial(Clusters, reused=self._nesting)

    @property
    def levels(self) -> list[tuple[int, int]]:
        return [*super().levels, *self._nesting.sizes]
