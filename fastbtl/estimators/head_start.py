"""Improve a guess that is good nearly everywhere, as an earlier fit is after a few more games.

Newton's first steps would be spent on the few scores that move far. They cost far less on those alone.
"""

from collections.abc import Callable

import numpy as np

from fastbtl.estimators.newton import Objective, approach
from fastbtl.model.observations import PairObservations
from fastbtl.model.patch import patch_of
from fastbtl.model.problem import Problem
from fastbtl.model.slopes import Point

_FEWEST_ROWS = 20_000  # below which a whole step costs hardly more than setting a patch up
_DISTURBED = 0.01  # of the largest gradient
_MOST_DISTURBED = 0.25  # of the games


def with_head_start(problem: Problem, point: Point, objective_of: Callable[[Problem], Objective[Point]]) -> Point:
    """Move the items at which the gradient is large to about their best scores, if they are few."""
    games = problem.observations
    if not (problem.predictor.is_laplacian and isinstance(games, PairObservations)) or games.design.rows < _FEWEST_ROWS:
        return point
    item = problem.predictor.nodes.item
    pull = np.abs(point.descent[: len(item)])
    is_disturbed = np.zeros(item.max() + 1, bool)
    is_disturbed[item[pull > _DISTURBED * pull.max()]] = True
    is_free = is_disturbed[item]
    is_free[problem.prior.fixed.positions] = False
    rows = games.design.involving(is_free)
    if not 0 < len(rows) <= _MOST_DISTURBED * games.design.rows:
        return point
    patch, unknowns = patch_of(problem, games, rows, point.theta, is_free)
    theta = point.theta.copy()
    theta[unknowns] = approach(objective_of(patch), theta[unknowns])
    return problem.at(problem.admissible(theta))
