"""A graph with a few edges an item that resembles the whole one, so that the driver can precondition with it.

It is a heaviest spanning forest, which also gives the exact components, plus edges sampled in proportion to a local
estimate of their leverage and reweighted to keep their expected conductance.
"""

from typing import NamedTuple

import numpy as np

from fastbtl.compute.jit import Array
from fastbtl.data.pairs import Pairs
from fastbtl.laplacian.edges import Edges, spanning_forest
from fastbtl.laplacian.system import System
from fastbtl.laplacian.topology import Topology

SAMPLES_PER_ITEM = 4


class Weighted(NamedTuple):
    edges: Edges
    conductance: Array

    def select(self, which: Array) -> "Weighted":
        return Weighted(Edges(self.edges.a[which], self.edges.b[which], self.edges.n), self.conductance[which])

    def beside(self, other: "Weighted") -> "Weighted":
        edges = Edges(np.r_[self.edges.a, other.edges.a], np.r_[self.edges.b, other.edges.b], self.edges.n)
        return Weighted(edges, np.r_[self.conductance, other.conductance])

    def forest(self) -> "Weighted":
        """Kruskal's method, with conductances rounded to powers of two so that a radix sort orders them."""
        ranked = self.select(np.argsort(-np.frexp(self.conductance)[1].astype(np.int16), kind="stable"))
        return ranked.select(spanning_forest(ranked.edges)[1])


class StandIn(NamedTuple):
    forest: Weighted
    sample: Weighted

    def join(self, other: "StandIn") -> "StandIn":
        return StandIn(self.forest.beside(other.forest).forest(), self.sample.beside(other.sample))

    def system(self, shift: Array, preconditioner: str) -> System:
        edges, conductance = self.forest.beside(self.sample)
        return System(Topology(edges), conductance, shift, preconditioner)


def stand_in_for(pairs: Pairs, conductance: Array, seed: int, degree: Array) -> StandIn:
    """One shard's part. Over all shards the chances sum to at most SAMPLES_PER_ITEM times the items."""
    (a, b, _), rng = pairs.edges, np.random.default_rng(seed)
    graph = Weighted(pairs.edges, conductance if len(conductance) else np.ones(len(a)))
    chance = np.minimum(1, SAMPLES_PER_ITEM * (graph.conductance / degree[a] + graph.conductance / degree[b]))
    drawn = rng.random(len(a)) < chance
    sample = graph.select(drawn)
    sample = sample._replace(conductance=sample.conductance / chance[drawn])
    return StandIn(graph.select(rng.permutation(len(a))).forest(), sample)
