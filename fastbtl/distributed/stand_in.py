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
_SCALING_PASSES = 2


class WeightedGraph(NamedTuple):
    """Edges with a conductance each."""

    edges: Edges
    conductance: Floats

    def select(self, which: Mask | Ints) -> "WeightedGraph":
        """Keep some of the edges."""
        a, b, n = self.edges
        return WeightedGraph(Edges(a[which], b[which], n), self.conductance[which])

    def plus(self, other: "WeightedGraph") -> "WeightedGraph":
        """Add the edges of another graph on the same items."""
        edges = Edges(np.r_[self.edges.a, other.edges.a], np.r_[self.edges.b, other.edges.b], self.edges.n)
        return WeightedGraph(edges, np.r_[self.conductance, other.conductance])

    def heaviest_forest(self) -> "WeightedGraph":
        """Run Kruskal's method, with conductances rounded to powers of two so that a radix sort orders them."""
        _, exponent = np.frexp(self.conductance)
        heaviest_first = self.select(np.argsort(-exponent.astype(np.int16), kind="stable"))
        _, joins = spanning_forest(heaviest_first.edges)
        return heaviest_first.select(joins)


class StandIn(NamedTuple):
    """A heaviest spanning forest of some pairs, and a sample of them."""

    forest: WeightedGraph
    sample: WeightedGraph

    def join(self, other: "StandIn") -> "StandIn":
        """Combine the stand-ins of two sets of shards."""
        return StandIn(self.forest.plus(other.forest).heaviest_forest(), self.sample.plus(other.sample))

    def scaled(self, degree: Floats) -> WeightedGraph:
        """Return all the edges, scaled towards each item's true `degree`, which halves the iterations."""
        edges, conductance = self.forest.plus(self.sample)
        for _ in range(_SCALING_PASSES):
            scale = np.sqrt(degree / _nonzero(degrees(edges, conductance)))
            conductance = conductance * scale[edges.a] * scale[edges.b]
        return WeightedGraph(edges, conductance)


def _nonzero(degree: Floats) -> Floats:
    """Give an item with no edges the degree 1, so that it can be divided by."""
    return np.where(degree == 0, 1.0, degree)


def resistance_sketch(system: System) -> Floats:
    """Give each item coordinates, whose mean squared difference estimates the resistance that degrees do not explain.

    There are none if the system is so ill-conditioned that rough solves would tell nothing.
    """
    if system.is_ill_conditioned:
        return NO_VALUES
    currents = next(noise(edge_factor(system.edges, system.conductance), np.random.default_rng(0)))
    potentials = Inverse(system, exact_size=0).probe(currents)
    explained_by_degree = currents / _nonzero(system.diagonal)[:, None]
    return (potentials - explained_by_degree).astype(np.float32)


def stand_in_for(pairs: Pairs, conductance: Floats, seed: int, degree: Floats, sketch: Floats) -> StandIn:
    """Make one shard's part. Over all shards the chances sum to about SAMPLES_PER_ITEM times the items."""
    m = len(pairs.edges.a)
    graph = WeightedGraph(pairs.edges, conductance if len(conductance) else np.ones(m))
    resistance = _estimated_resistance(pairs.edges, degree, sketch)
    chance = np.minimum(1, SAMPLES_PER_ITEM * graph.conductance * resistance)
    rng = np.random.default_rng(seed)
    is_drawn = rng.random(m) < chance
    sample = graph.select(is_drawn)
    sample = sample._replace(conductance=sample.conductance / chance[is_drawn])
    shuffled = graph.select(rng.permutation(m))  # so that ties between equal edges are broken by lot
    return StandIn(shuffled.heaviest_forest(), sample)


def _estimated_resistance(edges: Edges, degree: Floats, sketch: Floats) -> Floats:
    """Estimate each edge's effective resistance from the degrees of its ends, and from the sketch if there is one."""
    a, b, _ = edges
    resistance = 1 / degree[a] + 1 / degree[b]
    if not len(sketch):
        return resistance
    for first in range(0, len(a), _CHUNK):
        part = slice(first, first + _CHUNK)
        differences = sketch.take(a[part], axis=0) - sketch.take(b[part], axis=0)
        resistance[part] += np.einsum("ij,ij->i", differences, differences) / sketch.shape[1]
    return resistance
