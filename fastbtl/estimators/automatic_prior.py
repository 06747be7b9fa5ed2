"""The prior "auto", where the likelihood has no maximum.

It adds pseudo-games against an item's own opponents. A helping of them is about one game, and three things earn one:

- A strongly connected component, such as an unbeaten item, whose links to the rest each go one way.
- An item whose wins, or whose losses, weigh almost nothing, as happens under a half-life.
- Every item, where the first kind is common, since the likelihood then stretches all the scores.

So one unbeaten newcomer leaves the other scores all but alone, and a ladder keeps its length.

Thin data on a shallow schedule, such as a knock-out, gets a weak Gaussian prior instead. It has no ladder to flatten,
and only a prior with one mean for all can tell a finalist from an item that lost to the champion in the first round.
"""

from collections.abc import Callable

import numpy as np

from fastbtl.compute.arrays import NO_VALUES, Floats, Ints, inverted
from fastbtl.compute.grouping import sum_by
from fastbtl.data.pairs import Pairs, Total
from fastbtl.estimators.estimate import Fitted
from fastbtl.estimators.schedule_depth import is_shallow
from fastbtl.laplacian.graph.edges import degrees
from fastbtl.model.priors.pseudo_games import PseudoGames, link_weights
from fastbtl.model.spec import Spec

WEAK_PRIOR = 0.25  # a precision: scores have a standard deviation of 2

# Components with links, as a share of the items: from which on every item gets a whole helping, and the data is thin.
_COMMON, _THIN = 0.05, 0.25
_RARER_RESULT = 0.5  # games in a helping: half a win and half a loss, and more of whichever is the usual result
_LEAST_SHARE = 0.2  # of a helping that is won, or lost; so it is at most 2.5 games
_FADED = 0.1  # of a win or a loss; with less, a score's standard error is above 3

Solve = Callable[[Spec, Floats | None], Fitted]  # finds the mode, from a guess if there is one


def fit_with_automatic_prior(spec: Spec, group: Ints, total: Total, solve: Solve) -> Fitted:
    """`group` is each item's strongly connected component."""
    opponents, links = total(_opponents), total(_links_by_group, group, NO_VALUES)
    components, items = np.count_nonzero(links), np.count_nonzero(opponents)
    is_thin, may_be_ladder = components >= _THIN * items, not is_shallow(opponents, total)
    if is_thin and not may_be_ladder:
        return solve(spec.rescaled(prior=WEAK_PRIOR), None)

    wins, losses = total(_wins_and_losses)
    share = _usual_share(wins, losses)
    helping = _RARER_RESULT / min(share, 1 - share)
    # A lone newcomer and the field are two components. They say nothing of how well the rest are measured.
    for_everyone = min(1.0, (components - 2) / (_COMMON * items))
    # Split evenly, whatever the games' weights, so that the pseudo-games link items as well as the schedule does.
    per_opponent = helping * np.maximum(for_everyone, _fading(wins, losses)) * inverted(opponents)
    pseudo_games = PseudoGames(group, per_opponent, helping * inverted(links)[group], share)
    first = solve(spec._replace(pseudo_games=pseudo_games), None)
    if is_thin or not may_be_ladder:
        return first

    # A newcomer who beat both ends of a ladder would draw them together. So the links' pseudo-games move to the
    # opponents that turned out close. In thin data the real games of so many newcomers outweigh that pull.
    scores = first.estimate.theta[: len(group)]
    links = total(_links_by_group, group, scores)
    moved = pseudo_games._replace(per_link=helping * inverted(links)[group], scores=scores)
    second = solve(spec._replace(pseudo_games=moved), first.estimate.theta)
    return second._replace(estimate=second.estimate.after(first.estimate))


def _usual_share(wins: Floats, losses: Floats) -> float:
    """The mean of the items' shares of wins. It is well under half where losers leave early, as on a tennis tour."""
    games = wins + losses
    shares = wins[games > 0] / games[games > 0]
    return float(np.clip(shares.mean(), _LEAST_SHARE, 1 - _LEAST_SHARE))


def _fading(wins: Floats, losses: Floats) -> Floats:
    """Rises from 0 to 1 as an item's wins or losses fade away. One that never had any is served by its links."""
    rarer = np.minimum(wins, losses)
    return np.where(rarer > 0, 1 - rarer / _FADED, 0).clip(min=0)


def _opponents(pairs: Pairs) -> Floats:
    return degrees(pairs.edges)


def _wins_and_losses(pairs: Pairs) -> Floats:
    a, b, n = pairs.edges
    wins = sum_by(a, pairs.wins_a, n) + sum_by(b, pairs.wins_b, n)
    losses = sum_by(a, pairs.wins_b, n) + sum_by(b, pairs.wins_a, n)
    return np.array([wins, losses])


def _links_by_group(pairs: Pairs, group: Ints, scores: Floats) -> Floats:
    return sum_by(group, degrees(pairs.edges, link_weights(pairs.edges, group, scores)))
