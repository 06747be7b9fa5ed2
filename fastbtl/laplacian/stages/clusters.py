"""Diagonal scaling at once on the vertices, on clusters of them, on clusters of those, and so on.

Where a dense core has a sparse fringe, what slows plain scaling is small communities that move as one. Adding their
own diagonals (as Bramble, Pasciak and Xu do for meshes) removes that, and an iteration still costs about one product.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from fastbtl.compute.arrays import INDEX, NO_VALUES, Floats, Ints, inverted
from fastbtl.compute.grouping import group, sum_by
from fastbtl.compute.hints import successor
from fastbtl.compute.jit import kernel
from fastbtl.compute.schedules import Pass
from fastbtl.compute.tiles import tiled, tiled_zeros
from fastbtl.laplacian import tuning
from fastbtl.laplacian.core import Core
from fastbtl.laplacian.graph.weighted import (
    Graph,
    conductance_at,
    heavy_entries,
    inverse_diagonal,
    size_of,
    weighted_degrees,
)
from fastbtl.laplacian.iteration.transfer import Aggregates, Transfer, scaling_pass
from fastbtl.laplacian.stages.contraction import contract
from fastbtl.laplacian.stages.stage import Stage


@kernel
def _join_clusters(
    graph: Graph, degree: Floats, total: float, label: Ints, volume: Floats, pull: Floats, met: Ints
) -> None:
    """Move each vertex to the cluster that holds it hardest, less what chance would give (Blondel et al.).

    A vertex with many edges is judged by an even sample of them. `total` is the sum of the degrees, and `pull` and
    `met` are scratch space.
    """
    for i in range(len(degree)):
        k = np.uint64(graph.start[i])
        end = np.uint64(graph.start[i + 1])
        skipped = (end - k) // np.uint64(tuning.SAMPLED_EDGES)
        chance = degree[i] / (total * (1 + skipped))
        best = label[i]
        hardest = 0.0
        count = np.uint64(0)
        volume[best] -= degree[i]
        while k < end:
            other = label[graph.neighbour[k]]
            pull[other] += conductance_at(graph, k)
            gain = pull[other] - chance * volume[other]
            best = other if gain > hardest else best
            hardest = max(gain, hardest)
            met[count] = other
            count += np.uint64(1)
            k = successor(k + skipped)
        while count:
            count -= np.uint64(1)
            pull[met[count]] = 0
        label[i] = best
        volume[best] += degree[i]


def _cluster(graph: Graph, degree: Floats) -> Aggregates:
    """Find clusters, and number them by size, so that the rows of members in one slice are about equally long."""
    n = len(degree)
    if len(graph.conductance):
        # A sample could miss the few edges that outweigh the rest, so a long row offers only its heavy ones.
        length = graph.start[1:] - graph.start[:-1]
        just_under_mean = degree / (length + 0.5)  # rounding must not cost an even row all its edges
        graph = heavy_entries(graph, np.where(length >= tuning.SAMPLED_EDGES, just_under_mean, 0.0))
    label = np.arange(n, dtype=INDEX)
    volume = degree.copy()
    pull = np.zeros(n)
    met = np.empty(tuning.SAMPLED_EDGES, INDEX)
    total = degree.sum()
    for _ in range(tuning.CLUSTER_SWEEPS):
        _join_clusters(graph, degree, total, label, volume, pull, met)
    sizes = np.bincount(label, minlength=n)
    start, by_size = group(np.minimum(sizes, tuning.DEGREE_CLASSES - 1).astype(INDEX), tuning.DEGREE_CLASSES)
    used = by_size[start[1] :]
    number = np.empty(n, INDEX)
    number[used] = np.arange(len(used), dtype=INDEX)
    return Aggregates(number.take(label), len(used))


class _Level(NamedTuple):
    """Clusters of the level below, the share of each one's conductance that leaves it, and the edges between them."""

    transfer: Transfer
    exposure: Floats
    edges: int


def _nest(graph: Graph, degree: Floats) -> list[_Level]:
    """Cluster the vertices, then those clusters, and so on while the graph still shrinks."""
    levels: list[_Level] = []
    graph = graph._replace(shift=NO_VALUES)
    volume = degree
    while len(degree) > tuning.FEWEST_TO_CLUSTER or not levels:
        found = _cluster(graph, degree)
        if levels and not 1 < found.total < tuning.LEAST_SHRINKING * len(degree):
            break
        transfer = Transfer(found)
        graph = contract(graph, transfer)
        degree = weighted_degrees(graph)
        volume = sum_by(found.label, volume)
        _, edge_count = size_of(graph)
        levels.append(_Level(transfer, degree * inverted(volume), edge_count))
    return levels


class Clusters(Stage):
    """Scales on every level of clusters. An earlier stage's clusters can be `reused`, each as exposed as it was."""

    name = "clusters"
    patience = tuning.CLUSTERS_PATIENCE
    tried_after = tuning.SOLVES_BEFORE_CLUSTERS

    def __init__(self, core: Core, reused: list[_Level] | None = None) -> None:
        super().__init__(core)
        volume = weighted_degrees(core.graph)
        shift = core.graph.shift
        self._levels = reused or _nest(core.graph, volume)
        self._scalings = [tiled(inverse_diagonal(core.graph, volume), core.precision)]
        for transfer, exposure, _ in self._levels:
            volume = sum_by(transfer.label, volume)
            diagonal = exposure * volume
            if len(shift):
                shift = sum_by(transfer.label, shift)
                diagonal += shift
            self._scalings.append(tiled(tuning.CLUSTER_WEIGHT * inverted(diagonal), core.precision))

    def passes(self, r: Floats, z: Floats) -> list[Pass]:
        return self._scale_from(0, self.core.operator.bounds, r, z)

    def _scale_from(self, depth: int, bounds: Ints, r: Floats, z: Floats) -> list[Pass]:
        """List the passes that set z to r scaled on this level, plus its sums scaled on all those above."""
        scaling = self._scalings[depth]
        if depth == len(self._levels):
            return [scaling_pass(bounds, scaling, r, z)]
        transfer = self._levels[depth].transfer
        sums = tiled_zeros(transfer.total, r)
        values = tiled_zeros(transfer.total, r, z.dtype)
        return [
            transfer.restriction_pass(r, sums),
            *self._scale_from(depth + 1, transfer.coarse_bounds, sums, values),
            transfer.prolongation_pass(bounds, scaling, r, values, z),
        ]

    def next_set_up(self) -> Callable[[Core], Stage]:
        return partial(Clusters, reused=self._levels)

    @property
    def step_work(self) -> int:
        transferred = sum(len(level.transfer.label) for level in self._levels)
        return super().step_work + tuning.VERTEX_WORK * transferred

    @property
    def levels(self) -> list[tuple[int, int]]:
        return [*super().levels, *((level.transfer.total, level.edges) for level in self._levels)]
