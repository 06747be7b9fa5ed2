"""The part of a problem that concerns a few nodes, with all else held where it is."""

from typing import cast

import numpy as np

from fastbtl.compute.arrays import INDEX, Floats, Ints, Mask
from fastbtl.laplacian.graph.edges import Edges
from fastbtl.model.design import Design
from fastbtl.model.observations import PairObservations
from fastbtl.model.predictor import Predictor
from fastbtl.model.priors.gaussian import Fixed, Gaussian
from fastbtl.model.problem import Problem
from fastbtl.model.terms.scores import Scores


class _Nodes(Scores):
    """Some nodes of a larger problem, under their part of its prior."""

    def __init__(self, prior: Gaussian) -> None:
        super().__init__(prior.size)
        self._prior = prior

    def fixed_nodes(self) -> Fixed:
        return self._prior.fixed

    def prior(self) -> Gaussian:
        return self._prior


def patch_of(problem: Problem, near: Ints, theta: Floats, is_free: Mask) -> tuple[Problem, Ints]:
    """Return the problem of the free nodes and their neighbours, and the position in theta of each of its unknowns.

    The problem must be of games between two nodes. `near` has the positions of its `edges` that touch a free node.
    """
    observed = cast(PairObservations, problem.observations)
    whole = problem.prior
    a, b, _ = problem.edges.select(near)
    is_kept = is_free.copy()
    is_kept[a] = is_kept[b] = True
    kept = np.flatnonzero(is_kept)
    place = np.empty(whole.size, INDEX)
    place[kept] = np.arange(len(kept))
    edges = Edges(place[a], place[b], len(kept))

    is_game = near < observed.design.rows  # the springs come after the games
    games = near[is_game]
    springs = near[~is_game] - observed.design.rows

    held = np.flatnonzero(~is_free[kept]).astype(INDEX)
    prior = Gaussian(
        size=len(kept),
        shift=whole.shift[kept] if len(whole.shift) else whole.shift,
        mean=None if whole.mean is None else whole.mean[kept],
        springs=edges.select(~is_game),
        stiffness=whole.stiffness[springs],
        fixed=Fixed(held, theta[kept[held]]),
    )
    predictor = Predictor(_Nodes(prior), [], *problem.predictor.coefficients, has_teams=False)
    design = Design(edges.select(is_game), observed.design.border[:, games])
    pseudo_games = None if problem.pseudo_games is None else problem.pseudo_games[games]
    patch = Problem(predictor, PairObservations(observed.likelihood, observed.wins[games], design), pseudo_games)
    patch.border_prior = problem.border_prior.all_fixed_at(theta, start=len(kept))
    return patch, np.r_[kept, whole.size : len(theta)]
