"""The part of a problem that concerns a few nodes, with all else held where it is."""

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


def patch_of(
    problem: Problem, games: PairObservations, rows: Ints, theta: Floats, is_free: Mask
) -> tuple[Problem, Ints]:
    """Return the problem of the free nodes and their neighbours, and the position in theta of each of its unknowns.

    The Hessian must be a Laplacian, `games` are the problem's observations, and `rows` are those with a free node.
    """
    whole = problem.prior
    springs = np.flatnonzero(is_free[whole.springs.a] | is_free[whole.springs.b])
    ends = games.design.edges.a[rows], games.design.edges.b[rows], whole.springs.a[springs], whole.springs.b[springs]
    is_kept = is_free.copy()
    for nodes in ends:
        is_kept[nodes] = True
    kept = np.flatnonzero(is_kept)
    place = np.zeros(whole.size, INDEX)
    place[kept] = np.arange(len(kept))
    a, b, child, parent = (place[nodes] for nodes in ends)

    held = np.flatnonzero(~is_free[kept]).astype(INDEX)
    prior = Gaussian(
        size=len(kept),
        shift=whole.shift[kept] if len(whole.shift) else whole.shift,
        mean=None if whole.mean is None else whole.mean[kept],
        springs=Edges(child, parent, len(kept)),
        stiffness=whole.stiffness[springs],
        fixed=Fixed(held, theta[kept[held]]),
    )
    predictor = Predictor(_Nodes(prior), [], *problem.predictor.coefficients, has_teams=False)
    design = Design(Edges(a, b, len(kept)), games.design.border[:, rows])
    pseudo_games = None if problem.pseudo_games is None else problem.pseudo_games[rows]
    patch = Problem(predictor, PairObservations(games.likelihood, games.wins[rows], design), pseudo_games)
    patch.border_prior = problem.border_prior.all_fixed_at(theta, start=len(kept))
    return patch, np.r_[kept, whole.size : len(theta)]
