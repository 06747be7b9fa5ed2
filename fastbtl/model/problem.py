"""A predictor and its observations: the loss that a fit minimises. It alone knows which scores are centred."""

from copy import copy

import numpy as np

from fastbtl.compute.arrays import Floats, Mask
from fastbtl.data.pairs import Pairs
from fastbtl.data.wins import Wins
from fastbtl.laplacian.escalation import PreconditionerName
from fastbtl.laplacian.graph.components import Components
from fastbtl.laplacian.graph.edges import Edges, add_net_flow, join
from fastbtl.laplacian.grounded import GroundedSystem
from fastbtl.model.border_prior import BorderPrior
from fastbtl.model.curvature.curvature import Curvature
from fastbtl.model.curvature.general import GeneralCurvature
from fastbtl.model.curvature.laplacian import LaplacianCurvature
from fastbtl.model.curvature.preconditioner import Preconditioner
from fastbtl.model.curvature.structure import Structure
from fastbtl.model.graph import ScoreGraph
from fastbtl.model.observations import Observations, PairObservations
from fastbtl.model.predictor import Predictor
from fastbtl.model.priors.gaussian import Gaussian
from fastbtl.model.priors.pseudo_games import with_pseudo_games
from fastbtl.model.slopes import Point, Slopes

_INFORMATION_RTOL = 1e-10  # of the border's solves, from which errors are computed


class Problem:
    """Theta holds the predictor's unknowns, and then any parameter of the likelihood.

    The loss is a sum over rows, which are the observations' and then the prior's springs, plus the prior's shift.
    `edges` is the graph on the scores' nodes. Where the Hessian is a Laplacian, it has an edge for each row.
    Any `pseudo_games` lie on the observations' rows.
    """

    def __init__(self, predictor: Predictor, observations: Observations, pseudo_games: Wins | None = None) -> None:
        self.predictor = predictor
        self.observations = observations
        self.pseudo_games = pseudo_games
        self.games_loss = with_pseudo_games(observations, pseudo_games)
        games = observations.design.edges
        springs = predictor.prior.springs
        of_nodes = np.searchsorted(springs.a, springs.a.dtype.type(games.n))  # the scores' own springs come first
        self.edges = join(games, springs.select(slice(of_nodes)))
        self.graph = ScoreGraph(predictor.nodes, self.edges)
        self.border_prior = BorderPrior(predictor, observations.likelihood)

    @property
    def prior(self) -> Gaussian:
        return self.predictor.prior

    @property
    def has_proper_prior(self) -> bool:
        """Whether the prior keeps every gap between scores finite, whatever the results."""
        return len(self.prior.shift) > 0 or self.pseudo_games is not None

    def with_observations(self, observations: Observations) -> "Problem":
        """Return the problem for other results of the same games. The set-up is shared."""
        other = copy(self)
        other.observations = observations
        other.games_loss = with_pseudo_games(observations, self.pseudo_games)
        return other

    def with_prior(self, predictor: Predictor, pseudo_games: Wins | None) -> "Problem":
        """Return the problem for other precisions and pseudo-games on the same rows. The set-up is shared."""
        other = copy(self)
        other.predictor = predictor
        other.pseudo_games = pseudo_games
        return other.with_observations(self.observations)

    def on_edges(self, edges: Edges) -> "Problem":
        """Return the same predictor on a graph that stands in for the observations'."""
        no_games = Pairs(edges, np.zeros((len(edges.a), 2)))
        return Problem(self.predictor, PairObservations.of_pairs(self.observations.likelihood, no_games))

    def centred(self, components: Components) -> Mask:
        """Tell which of these components have scores of mean 0, whose errors are those of the centred scores.

        They are those in which nothing sets the level: no fixed score, and no prior that tells one node from another.
        """
        if self.predictor.prior_sets_level:
            return np.zeros(components.count, bool)
        is_centred = self.prior.is_even_on(components)
        if len(self.graph.fixed):
            label = self.graph.components.label
            is_anchored = label == label[self.graph.fixed[0]]
            is_centred[components.label[is_anchored]] = False
        return is_centred

    def origin(self) -> Floats:
        """Return the theta at which a fit starts with no better guess."""
        theta = np.concatenate([np.zeros(self.predictor.size), self.observations.likelihood.start])
        if self.prior.mean is not None:
            theta[: self.prior.size] = self.prior.mean
        return self.with_fixed_values(theta)

    def with_fixed_values(self, theta: Floats) -> Floats:
        """Put the fixed values into theta, in place."""
        theta[self.prior.fixed.positions] = self.prior.fixed.values
        theta[self.prior.size :][self.border_prior.fixed.positions] = self.border_prior.fixed.values
        return theta

    def admissible(self, guess: Floats) -> Floats:
        """Return a guess at theta with the fixed scores put in and the centring done."""
        theta = self.with_fixed_values(guess.copy())
        if self.predictor.prior_sets_level:  # nothing is centred, so the topology need not be waited for
            return theta
        scores = theta[: self.predictor.nodes.size]
        components = self.graph.topology().components
        components.subtract(scores, self.centred(components) * components.totals(scores) / components.sizes)
        return theta

    def slopes(self, theta: Floats, *, expected: bool = False) -> Slopes:
        """Evaluate the loss of all the rows, and its derivatives."""
        of_games = self.border_prior.added_to(self.games_loss.slopes(theta, expected=expected), theta)
        stiffness = self.prior.stiffness
        if not len(stiffness):
            return of_games
        games = len(of_games.flow)
        flow = np.empty(games + len(stiffness))
        flow[:games] = of_games.flow
        energy = self.prior.stretch(theta, tension=flow[games:])
        return of_games._replace(
            loss=of_games.loss + energy,
            flow=flow,
            conductance=np.concatenate([of_games.conductance, stiffness]),
            border=np.pad(of_games.border, ((0, 0), (0, len(stiffness)))),
        )

    def at(self, theta: Floats) -> Point:
        """Evaluate the whole loss and its gradient."""
        slopes = self.slopes(theta)
        penalty, pull = self.prior.pull(theta)
        descent = np.concatenate([pull, slopes.border_descent])
        self._add_net_flow(descent[: len(pull)], slopes.flow)
        descent[self.prior.fixed.positions] = 0
        return Point(theta, slopes.loss + penalty, descent, pull, slopes)

    def _add_net_flow(self, descent: Floats, flow: Floats) -> None:
        games = self.observations.design.inner
        if games is None:
            add_net_flow(descent, self.edges, drop=flow)
            return
        descent += games.weighted_sum(flow)
        add_net_flow(descent, self.prior.springs._replace(n=len(descent)), drop=flow[len(games) :])

    def information(self, theta: Floats, preconditioner: PreconditionerName = "auto") -> Curvature:
        """Return the Fisher information plus the prior's precision."""
        slopes = self.slopes(theta, expected=True)
        curvature = self.curvature(slopes.conductance, preconditioner)
        curvature.add_border(slopes.border, slopes.corner, _INFORMATION_RTOL)
        return curvature

    def curvature(self, conductance: Floats, preconditioner: PreconditionerName = "auto") -> Curvature:
        """Return the Hessian of the inner unknowns, for these conductances on the rows. It has no border yet."""
        if self.predictor.is_laplacian:
            return self.laplacian(conductance, preconditioner)
        shift = self.prior.shift
        structure = Structure(self.observations.design, self.prior, self.predictor.owners())
        laplacian = self._on_graph(*structure.on_graph(conductance, shift), preconditioner)
        return GeneralCurvature(structure, conductance, shift, Preconditioner(structure, conductance, shift, laplacian))

    def laplacian(self, conductance: Floats, preconditioner: PreconditionerName = "auto") -> LaplacianCurvature:
        """Return that Hessian where it is a Laplacian. Empty conductances are all 1."""
        return self._on_graph(conductance, self.prior.shift, preconditioner)

    def _on_graph(self, conductance: Floats, shift: Floats, preconditioner: PreconditionerName) -> LaplacianCurvature:
        topology = self.graph.topology(weighted=len(conductance) > 0)
        centred = self.centred(topology.components) if len(shift) else None
        matrix = GroundedSystem.on(topology, self.graph.grounding, conductance, shift, preconditioner, centred)
        return LaplacianCurvature(matrix)
