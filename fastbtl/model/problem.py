"""Nodes, observations and a prior: a loss whose Hessian is a Laplacian. It alone knows what is centred."""

from copy import copy
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fastbtl.compute.arrays import INDEX, Floats, Mask
from fastbtl.data.pairs import Pairs
from fastbtl.laplacian.bordered import Bordered
from fastbtl.laplacian.escalation import PreconditionerName
from fastbtl.laplacian.graph.components import Components, connected
from fastbtl.laplacian.graph.edges import Edges, add_net_flow, join, with_ring
from fastbtl.laplacian.graph.grounding import Grounding
from fastbtl.laplacian.graph.topology import Topology
from fastbtl.model.nodes import Nodes
from fastbtl.model.observations import Observations, PairObservations, Slopes
from fastbtl.model.priors.prior import Prior
from fastbtl.model.priors.pseudo_games import with_pseudo_games


class Point(NamedTuple):
    """The loss at `theta`, minus its gradient, and the prior's `pull` on the nodes, which is part of that."""

    theta: Floats
    loss: float
    descent: Floats
    pull: Floats
    slopes: Slopes


class Problem:
    """`theta` is a score for each node, and then the observations' extra parameters."""

    def __init__(self, nodes: Nodes, observations: Observations, prior: Prior) -> None:
        self.nodes, self.observations, self.prior = nodes, observations, prior
        self.edges = join(observations.edges, prior.springs)
        self.grounding = Grounding(self.edges, nodes.fixed)
        self.augmented = with_pseudo_games(observations, prior.pseudo_games)
        self._topology: Topology | None = None

    def with_values(self, observations: Observations | None = None, prior: Prior | None = None) -> "Problem":
        """Other counts or other precisions on the same edges, whose set-up is shared."""
        self.topology()
        other = copy(self)
        other.observations, other.prior = observations or self.observations, prior or self.prior
        other.augmented = with_pseudo_games(other.observations, other.prior.pseudo_games)
        return other

    def on_edges(self, edges: Edges) -> "Problem":
        """The same nodes and prior, with a graph that stands in for the observations'."""
        return Problem(
            self.nodes,
            PairObservations(self.observations.likelihood, Pairs(edges, np.zeros((len(edges.a), 2)))),
            self.prior._replace(pseudo_games=None),  # they belong to the observations' edges
        )

    def __getstate__(self) -> dict[str, object]:
        return self.__dict__ | {"_topology": None}

    def topology(self, *, weighted: bool = True) -> Topology:
        if (known := self._topology) is None or (weighted and not known.weighted):
            self._topology = known = Topology(self.grounding.edges, weighted=weighted, bundles=self.nodes.bundles())
        return known

    @cached_property
    def components(self) -> Components:
        """Sets of nodes whose scores are comparable. Fixed scores are all on one scale."""
        if not len(fixed := self.nodes.fixed):
            return (self._topology or self.topology()).components
        return connected(with_ring(self.edges, fixed))

    @property
    def item_components(self) -> Components:
        components, nodes = self.components, self.nodes
        if not len(nodes.parent):
            return components
        label = np.empty(int(nodes.item.max()) + 1, INDEX)
        label[nodes.item] = components.label
        return Components(label, components.count)

    def centred(self, components: Components) -> Mask:
        """Which of these components have scores of mean 0, whose errors are those of the centred scores.

        They are those in which nothing sets the level: no fixed score, and no prior that tells one node from another.
        """
        if self.nodes.sets_level:
            return np.zeros(components.count, bool)
        free = self.prior.even_on(components)
        if len(self.nodes.fixed):
            anchored = self.components.label == self.components.label[self.nodes.fixed[0]]
            free[components.label[anchored]] = False
        return free

    def origin(self) -> Floats:
        """Where a fit starts with no better guess."""
        scores = self.prior.mean.copy() if len(self.prior.mean) else np.zeros(self.nodes.count)
        scores[self.nodes.fixed] = self.nodes.values
        return np.r_[scores, self.observations.start]

    def admissible(self, guess: Floats) -> Floats:
        """A guess at theta, with the fixed scores put in and the centring done."""
        components = self.topology().components
        theta = guess.copy()
        scores = theta[: self.nodes.count]
        scores[self.nodes.fixed] = self.nodes.values
        components.subtract(scores, self.centred(components) * components.totals(scores) / components.sizes)
        return theta

    def slopes(self, theta: Floats, *, expected: bool = False) -> Slopes:
        """Of the observations, the pseudo-games and the springs, on `edges`."""
        found = self.augmented.slopes(theta, expected=expected)
        stiffness = self.prior.stiffness
        if not len(stiffness):
            return found
        flow = np.empty(len(self.edges.a))
        flow[: len(found.flow)] = found.flow
        energy = self.prior.stretch(theta, tension=flow[len(found.flow) :])
        return found._replace(
            loss=found.loss + energy,
            flow=flow,
            conductance=np.concatenate([found.conductance, stiffness]),
            columns=np.pad(found.columns, ((0, 0), (0, len(stiffness)))),
        )

    def at(self, theta: Floats) -> Point:
        slopes = self.slopes(theta)
        penalty, pull = self.prior.pull(theta[: self.nodes.count])
        descent = np.concatenate([pull, slopes.descent])
        add_net_flow(descent[: len(pull)], self.edges, drop=slopes.flow)
        descent[self.nodes.fixed] = 0
        return Point(theta, slopes.loss + penalty, descent, pull, slopes)

    def information(self, theta: Floats, preconditioner: PreconditionerName = "auto") -> Bordered:
        """The Fisher information, plus the prior."""
        slopes = self.slopes(theta, expected=True)
        hessian = self.matrix(slopes.conductance, preconditioner)
        hessian.add_border(slopes.columns, slopes.extra, 1e-10)
        return hessian

    def matrix(self, conductance: Floats, preconditioner: PreconditionerName = "auto") -> Bordered:
        """The Laplacian of these conductances on `edges`, plus the prior's shift."""
        topology = self.topology(weighted=len(conductance) > 0)
        centred = self.centred(topology.components) if len(self.prior.shift) else None
        return Bordered.on(topology, self.grounding, conductance, self.prior.shift, preconditioner, centred)
