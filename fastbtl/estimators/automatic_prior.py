"""The prior "auto", where the likelihood has no maximum: how many pseudo-games each item gets.

Every strongly connected component that is linked to another gets one helping, spread over those links. Every item
also gets part of a helping, in proportion to how many such components there are. So one unbeaten newcomer leaves
the other scores all but alone, while in thin data every score is steadied.
"""

from collections.abc import Callable
from typing import Protocol

import numpy as np

from fastbtl.compute.arrays import NO_VALUES, Floats, Ints, inverted
from fastbtl.compute.grouping import sum_by
from fastbtl.data.pairs import Pairs
from fastbtl.estimators.estimate import Fitted
from fastbtl.laplacian.graph.edges import degrees
from fastbtl.model.priors.pseudo_games import PseudoGames, link_weights

_THIN = 0.25  # linked components for each item, from which on every item gets a whole helping
_RARER_RESULT = 0.5  # games in a helping: half a win and half a loss, unless one of them is the more usual
_LEAST_SHARE = 0.2  # of a helping that is won, or lost; so it is at most 2.5 games


class Total(Protocol):
    """Sums `function(pairs, *arguments)` over all the pairs, wherever they are kept."""

    def __call__(self, function: Callable[..., Floats], *arguments: object) -> Floats: ...


def _wins_and_games(pairs: Pairs) -> Floats:
    a, b, n = pairs.edges
    wins = sum_by(a, pairs.wins_a, n) + sum_by(b, pairs.wins_b, n)
    return np.array([wins, degrees(pairs.edges, pairs.games)])


def _links_by_group(pairs: Pairs, group: Ints, scores: Floats) -> Floats:
    return sum_by(group, degrees(pairs.edges, link_weights(pairs, group, scores)))


def fit_with_pseudo_games(group: Ints, total: Total, solve: Callable[[PseudoGames, Floats | None], Fitted]) -> Fitted:
    """`group` is each item's strongly connected component. `solve` finds the mode, from a guess if there is one."""
    wins, games = total(_wins_and_games)
    has_played = games > 0
    # Where losers leave early, as in a knock-out, the usual item wins well under half of its games.
    usual_share = np.mean(wins[has_played] / games[has_played])
    share = float(np.clip(usual_share, _LEAST_SHARE, 1 - _LEAST_SHARE))
    helping = _RARER_RESULT / min(share, 1 - share)

    links = total(_links_by_group, group, NO_VALUES)
    part = min(1.0, np.count_nonzero(links) / np.count_nonzero(has_played) / _THIN)
    pseudo_games = PseudoGames(group, part * helping * inverted(games), helping * inverted(links)[group], share)
    first = solve(pseudo_games, None)
    if part == 1:
        return first

    # A newcomer who beat both ends of a ladder would draw them together. So the links' pseudo-games move to the
    # opponents that turned out close. In thin data the real games of so many newcomers outweigh that pull.
    scores = first.estimate.theta[: len(group)]
    links = total(_links_by_group, group, scores)
    moved = pseudo_games._replace(per_link=helping * inverted(links)[group], scores=scores)
    second = solve(moved, first.estimate.theta)
    return second._replace(estimate=second.estimate.after(first.estimate))
