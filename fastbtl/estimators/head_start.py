"""Improve on an earlier fit as the start for a few more games.

Newton's first steps would be spent on the few scores that move far. They cost far less on a patch of those alone.
Which nodes the patch takes decides only how long a fit takes, since Newton's method then solves the whole problem.
"""

from collections.abc import Callable

import numpy as np

from fastbtl.compute.arrays import Floats, Ints, Mask
from fastbtl.compute.grouping import sum_by
from fastbtl.compute.jit import plain_kernel
from fastbtl.compute.threads import start_early
from fastbtl.estimators.newton import Guess, Objective, approach
from fastbtl.laplacian.graph.edges import degrees, touching
from fastbtl.model.observations import PairObservations
from fastbtl.model.patch import patch_of
from fastbtl.model.problem import Problem
from fastbtl.model.slopes import Point

_FEWEST_ROWS = 20_000  # below which a whole step costs hardly more than setting a patch up
_LARGEST_PATCH = 0.25  # of the edges
_STEADYING_ROWS = 50  # with more behind it, one game moves a score so little that the loss is nearly quadratic
_DRAGGING_SHARE = 0.1  # of an item's rows; if more have an end that moves, the item is dragged along
_NONLINEARITY_NEARBY = 0.004  # of the gradient; about what an exact step leaves once no score has far to go

ObjectiveOf = Callable[[Problem], Objective[Point]]


def suits_head_start(problem: Problem) -> bool:
    """Tell whether the problem is large, nonlinear, and of a kind that has patches."""
    games = problem.observations
    has_patches = problem.predictor.is_laplacian and isinstance(games, PairObservations)
    return has_patches and games.design.rows >= _FEWEST_ROWS and not games.likelihood.is_quadratic


def head_start(problem: Problem, theta: Floats, new_games: Floats, objective_of: ObjectiveOf) -> Guess:
    """Put the scores that each item's `new_games` move far near their best values, unless they are too many."""
    start_early(problem.graph.topology)  # the solver will need it, and a patch leaves a second core idle
    is_free = _moving_far(problem, new_games)
    near = touching(problem.edges, is_free)
    if len(near) > _LARGEST_PATCH * len(problem.edges.a):
        return Guess(problem.admissible(theta))
    theta = problem.with_fixed_values(theta.copy())
    if len(near):  # otherwise no score had far to go in the first place
        patch, unknowns = patch_of(problem, near, theta, is_free)
        theta[unknowns] = approach(objective_of(patch), theta[unknowns])
    return Guess(problem.admissible(theta), _NONLINEARITY_NEARBY)


def _moving_far(problem: Problem, new_games: Floats) -> Mask:
    """Flag the nodes that the new games are likely to move far, and those that they would drag along.

    Each item has a budget of rows, which is spent on its nodes from the last one backwards. With one node an item,
    that takes the items with few rows and none of the busy ones. Under drift it takes a busy item's latest days, and
    with groups its last groups, which is only a guess. A game reported years late, or one in a rare group, is missed.
    """
    games = problem.observations.design.edges
    item = problem.predictor.nodes.item
    rows_of_node = degrees(games)  # a row may merge several games, which only makes the patch larger than it need be
    budget = _STEADYING_ROWS * np.sqrt(new_games)  # the surprise in some games grows as the root of their number
    is_moved_node = _last_nodes(item, rows_of_node, budget)

    a, b, _ = games.select(touching(games, is_moved_node))
    disturbed_rows = np.bincount(item[np.r_[a, b]], minlength=len(new_games))
    is_dragged_item = disturbed_rows > _DRAGGING_SHARE * sum_by(item, rows_of_node)
    wider_budget = np.maximum(budget, _STEADYING_ROWS * is_dragged_item)  # as if it had one new game itself
    is_free = _last_nodes(item, rows_of_node, wider_budget)
    is_free[problem.prior.fixed.positions] = False
    return is_free


@plain_kernel
def _count_back(item: Ints, rows_of_node: Floats, rows_left: Floats, is_within: Mask) -> None:
    for node in range(len(item) - 1, -1, -1):
        rows_left[item[node]] -= rows_of_node[node]
        is_within[node] = rows_left[item[node]] > 0


def _last_nodes(item: Ints, rows_of_node: Floats, budget: Floats) -> Mask:
    """Flag each item's last nodes, as far back as they have fewer rows than its `budget` between them."""
    is_within = np.empty(len(item), bool)
    _count_back(item, rows_of_node, budget.copy(), is_within)
    return is_within
