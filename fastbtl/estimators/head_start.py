"""Improve a guess that is good nearly everywhere, as an earlier fit is after a few more games.

Newton's first steps would be spent on the few scores that move far. They cost far less on a patch of those alone.
"""

from collections.abc import Callable

import numpy as np

from fastbtl.compute.arrays import Floats, Ints, Mask
from fastbtl.compute.threads import side_by_side
from fastbtl.compute.vectors import norm
from fastbtl.estimators.newton import Objective, Start, approach
from fastbtl.laplacian.graph.edges import Edges, degrees, touching
from fastbtl.model.observations import PairObservations
from fastbtl.model.patch import patch_of
from fastbtl.model.problem import Problem
from fastbtl.model.slopes import Point
from fastbtl.model.terms.varying import VaryingScores

_FEWEST_ROWS = 20_000  # below which a whole step costs hardly more than setting a patch up
_LARGEST_PATCH = 0.25  # of the rows
_FAR = 0.03  # of a score; over a shorter move, the loss is nearly quadratic
_ANCESTORS = 30  # of a node that moves far, after which the springs have taken up most of the move
_STRONG_TIE = 0.2  # of a node's conductance; with so much on edges to nodes that move, it follows them
_ROUNDS_OF_FOLLOWERS = 3
_NONLINEARITY_AFTER_PATCH = 0.004  # of the gradient; about what an exact step leaves once no score has far to go

ObjectiveOf = Callable[[Problem], Objective[Point]]


def suits_head_start(problem: Problem) -> bool:
    """Tell whether the problem is large, nonlinear, and of a kind that has patches."""
    games = problem.observations
    has_patches = problem.predictor.is_laplacian and isinstance(games, PairObservations)
    return has_patches and games.design.rows >= _FEWEST_ROWS and not games.likelihood.is_quadratic


def head_start(problem: Problem, guess: Floats, objective_of: ObjectiveOf) -> Start[Point]:
    """Start from the guess, with the scores that have far to go moved to about their best values if they are few."""

    def measure_and_patch() -> tuple[float, Floats | None]:
        at_origin = float(norm(problem.at(problem.origin()).descent))
        return at_origin, _patched(problem, guess, objective_of)

    # Either job would leave a second core mostly idle.
    found, _ = side_by_side(measure_and_patch, problem.graph.topology)
    at_origin, patched = found
    if patched is None:
        return Start(problem.at(problem.admissible(guess)), at_origin)
    return Start(problem.at(problem.admissible(patched)), at_origin, _NONLINEARITY_AFTER_PATCH)


def _patched(problem: Problem, guess: Floats, objective_of: ObjectiveOf) -> Floats | None:
    """Return the guess with its patch solved, or None if the patch is too large to save time."""
    theta = problem.with_fixed_values(guess.copy())
    is_free = _moving_far(problem, problem.at(theta))
    rows = touching(problem.edges, is_free)
    if len(rows) > _LARGEST_PATCH * len(problem.edges.a):
        return None
    if len(rows):
        patch, unknowns = patch_of(problem, rows, theta, is_free)
        theta[unknowns] = approach(objective_of(patch), theta[unknowns])
    return theta


def _moving_far(problem: Problem, point: Point) -> Mask:
    """Flag the nodes that their own games would move far, and those that they would drag along."""
    nodes = problem.predictor.nodes
    design = problem.observations.design
    conductance = point.slopes.conductance
    of_own_games = design.at_nodes(conductance[: design.rows])
    is_moving = np.abs(point.descent[: nodes.size]) > _FAR * of_own_games
    if isinstance(nodes, VaryingScores):
        _add_ancestors(is_moving, nodes.parent)
    else:
        _add_followers(is_moving, design.edges, conductance, of_own_games)
    is_moving[problem.prior.fixed.positions] = False
    return is_moving


def _add_ancestors(is_moving: Mask, parent: Ints) -> None:
    generation: Ints = np.flatnonzero(is_moving)
    for _ in range(_ANCESTORS):
        generation = parent[generation]
        generation = generation[~is_moving[generation]]
        is_moving[generation] = True


def _add_followers(is_moving: Mask, edges: Edges, conductance: Floats, degree: Floats) -> None:
    for _ in range(_ROUNDS_OF_FOLLOWERS):
        near = touching(edges, is_moving)
        tie = degrees(edges.select(near), conductance[near])
        is_moving |= tie > _STRONG_TIE * degree
