"""A graph with a few edges an item that resembles the whole one, so that the driver can precondition with it.

It is a heaviest spanning forest, which also gives the exact components, plus edges sampled in proportion to their
conductance times their resistance (Spielman and Srivastava). An earlier, rougher stand-in supplies the resistances.
"""

from typing import NamedTuple

import numpy as np

from fastbtl.compute.arrays import NO_VALUES, Floats, Ints, Mask
from fastbtl.data.pairs import Pairs
from fastbtl.laplacian.graph.edges import Edges, degrees, spanning_forest
from fastbtl.laplacian.inverse.inverse import Inverse
from fastbtl.laplacian.inverse.probes import edge_factor, noise
from fastbtl.laplacian.system import System

SAMPLES_PER_ITEM = 4
_CHUNK = 1 << 15  # edges whose coordinates stay in the cache


class Weighted(NamedTuple):
    edges: Edges
    conductance: Floats

    def select(self, which: Mask | Ints) -> "Weighted":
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

    def scaled(self, degree: Floats) -> Weighted:
        """Scaled towards each item's true `degree`, which halves the iterations."""
        edges, conductance = self.forest.beside(self.sample)
        for _ in range(2):
            sampled = degrees(edges, conductance)
            scale = np.sqrt(degree / (sampled + (sampled == 0)))
            conductance = conductance * scale[edges.a] * scale[edges.b]
        return Weighted(edges, conductance)


def resistance_sketch(system: System) -> Floats:
    """Coordinates whose mean squared difference estimates the resistance that two items' degrees do not explain."""
    if system.is_ill_conditioned:  # rough solves would tell nothing
        return NO_VALUES
    currents = next(noise(edge_factor(system.edges, system.conductance), np.random.default_rng(0)))
    diagonal = system.diagonal[:, None]
    return (Inverse(system, exact_size=0).probe(currents) - currents / (diagonal + (diagonal == 0))).astype(np.float32)


def stand_in_for(pairs: Pairs, conductance: Floats, seed: int, degree: Floats, sketch: Floats) -> StandIn:
    """One shard's part. Over all shards the chances sum to about SAMPLES_PER_ITEM times the items."""
    (a, b, _), rng = pairs.edges, np.random.default_rng(seed)
    graph = Weighted(pairs.edges, conductance if len(conductance) else np.ones(len(a)))
    resistance = 1 / degree[a] + 1 / degree[b]
    for first in range(0, len(a) if len(sketch) else 0, _CHUNK):
        part = slice(first, first + _CHUNK)
        gaps = sketch.take(a[part], axis=0) - sketch.take(b[part], axis=0)
        resistance[part] += np.einsum("ij,ij->i", gaps, gaps) / sketch.shape[1]
    chance = np.minimum(1, SAMPLES_PER_ITEM * graph.conductance * resistance)
    drawn = rng.random(len(a)) < chance
    sample = graph.select(drawn)
    sample = sample._replace(conductance=sample.conductance / chance[drawn])
    return StandIn(graph.select(rng.permutation(len(a))).forest(), sample)
