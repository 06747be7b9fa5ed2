"""The prior "auto": where pseudo-games are needed, and how many each item gets.

A helping is about one pseudo-game. Three things earn one:

- A strongly connected component, such as an unbeaten item, whose links to the rest all go one way.
- An item whose wins, or whose losses, a half-life has all but erased.
- Thin data, in which the first kind is common. Every item then gets a helping, or part of one.

So one unbeaten newcomer leaves the other scores all but alone.
"""

from collections.abc import Callable
from typing import Protocol

import numpy as np

from fastbtl.compute.arrays import NO_VALUES, Floats, Ints, inverted
from fastbtl.compute.grouping import sum_by
from fastbtl.data.pairs import Pairs
from fastbtl.data.rows import Rows
from fastbtl.estimators.estimate import Fitted
from fastbtl.laplacian.graph.edges import degrees
from fastbtl.model.priors.pseudo_games import PseudoGames, link_weights

_THIN = 0.25  # linked components for each item, from which on every item gets a whole helping
_RARER_RESULT = 0.5  # games in a helping: half a win and half a loss, unless one of them is the more usual
_LEAST_SHARE = 0.2  # of a helping that is won, or lost; so it is at most 2.5 games
_FADED = 0.1  # of a win or a loss; with less, a score's standard error is above 3

Solve = Callable[[PseudoGames, Floats | None], Fitted]  # finds the mode, from a guess if there is one


class Total(Protocol):
    """Sums `function(pairs, *arguments)` over all the pairs, wherever they are kept."""

    def __call__(self, function: Callable[..., Floats], *arguments: object) -> Floats: ...


def total_over(pairs: Pairs) -> Total:
    """For pairs that are all on this machine."""
    return lambda function, *arguments: function(pairs, *arguments)


def _wins_and_losses(pairs: Pairs) -> Floats:
    a, b, n = pairs.edges
    wins = sum_by(a, pairs.wins_a, n) + sum_by(b, pairs.wins_b, n)
    losses = sum_by(a, pairs.wins_b, n) + sum_by(b, pairs.wins_a, n)
    return np.array([wins, losses])


def _links_by_group(pairs: Pairs, group: Ints, scores: Floats) -> Floats:
    return sum_by(group, degrees(pairs.edges, link_weights(pairs, group, scores)))


def fading(rows: Rows, total: Total) -> Floats:
    """For each item, 0 until age has nearly erased its wins or its losses, and 1 once they are gone."""
    if not rows.has_dates:
        return np.zeros(len(rows.items))
    ledger = rows.ledger
    played = np.minimum(ledger.wins, ledger.losses) + ledger.draws / 2
    remembered = total(_wins_and_losses).min(axis=0)
    enough = _FADED * played.clip(max=1)
    return (enough - remembered).clip(min=0) * inverted(enough)


def fit_with_pseudo_games(rows: Rows, group: Ints, total: Total, solve: Solve) -> Fitted:
    """`group` is each item's strongly connected component."""
    wins, losses = total(_wins_and_losses)
    games = wins + losses
    has_played = games > 0
    # Where losers leave early, as in a knock-out, the usual item wins well under half of its games.
    usual_share = np.mean(wins[has_played] / games[has_played])
    share = float(np.clip(usual_share, _LEAST_SHARE, 1 - _LEAST_SHARE))
    helping = _RARER_RESULT / min(share, 1 - share)

    links = total(_links_by_group, group, NO_VALUES)
    thinness = min(1.0, np.count_nonzero(links) / np.count_nonzero(has_played) / _THIN)
    per_game = helping * np.maximum(thinness, fading(rows, total)) * inverted(games)
    pseudo_games = PseudoGames(group, per_game, helping * inverted(links)[group], share)
    first = solve(pseudo_games, None)
    if not links.any() or thinness == 1:
        return first

    # A newcomer who beat both ends of a ladder would draw them together. So the links' pseudo-games move to the
    # opponents that turned out close. In thin data the real games of so many newcomers outweigh that pull.
    scores = first.estimate.theta[: len(group)]
    links = total(_links_by_group, group, scores)
    moved = pseudo_games._replace(per_link=helping * inverted(links)[group], scores=scores)
    second = solve(moved, first.estimate.theta)
    return second._replace(estimate=second.estimate.after(first.estimate))
