"""The prior "auto", where the likelihood has no usable maximum.

It adds pseudo-games against an item's own opponents. An allowance of them is about one game, and three things get one:

- A strongly connected component, such as an unbeaten item, whose links to the rest each go one way.
- An item whose wins, or whose losses, a half-life has all but erased.
- Every item, where the first kind is common, since the likelihood then stretches all the scores.

So one unbeaten newcomer leaves the other scores all but alone, and a ladder keeps its length.

Thin data that is no ladder, such as a knock-out or a first few rounds, gets a weak Gaussian prior instead. Only a prior
with one mean for all can tell a finalist from an item that lost to the champion in the first round.
"""

from collections.abc import Callable

import numpy as np

from fastbtl.compute.arrays import NO_VALUES, Floats, Ints, inverted
from fastbtl.compute.grouping import sum_by
from fastbtl.data.pairs import Pairs, Total
from fastbtl.data.rows import Rows
from fastbtl.errors import collected_warnings
from fastbtl.estimators.estimate import Fitted
from fastbtl.estimators.fading import fading, wins_and_losses
from fastbtl.estimators.ladders import is_deep, is_sparse_and_unordered
from fastbtl.laplacian.graph.edges import degrees
from fastbtl.model.priors.pseudo_games import PseudoGames, link_weights
from fastbtl.model.spec import Spec

WEAK_PRIOR = 0.25  # a precision: scores have a standard deviation of 2

# These two are numbers of strongly connected components, as a share of the items.
_COMMON = 0.05  # from here on, every item gets a whole allowance
_THIN = 0.25  # from here on, the data is thin

_RARER_RESULT = 0.5  # An allowance holds this many wins or losses, whichever the usual item has fewer of.
_LEAST_SHARE = 0.2  # of an allowance that is won, or lost; so it is at most 2.5 games

Solve = Callable[[Spec, Floats | None], Fitted]  # finds the mode, from a guess if there is one


def fit_with_automatic_prior(rows: Rows, spec: Spec, component: Ints, total: Total, solve: Solve) -> Fitted:
    """`component` is each item's strongly connected one. The pairs are read through `total`, wherever they are kept."""
    opponents = total(_opponents)
    links = total(_links_by_component, component, NO_VALUES)
    components, items = np.count_nonzero(links), np.count_nonzero(opponents)
    is_thin = components >= _THIN * items
    if is_thin and (is_sparse_and_unordered(opponents, total) or not is_deep(opponents, total)):
        return fit_with_weak_prior(spec, lambda weak: solve(weak, None))

    wins, losses = total(wins_and_losses)
    share = _usual_share(wins, losses)
    allowance = _RARER_RESULT / min(share, 1 - share)
    # A lone newcomer and the field are two components. They say nothing of how well the rest are measured.
    for_everyone = min(1.0, (components - 2) / (_COMMON * items))
    # Split evenly, whatever the games' weights, so that the pseudo-games link items as well as the schedule does.
    per_opponent = allowance * np.maximum(for_everyone, fading(rows, wins, losses)) * inverted(opponents)
    pseudo_games = PseudoGames(component, per_opponent, allowance * inverted(links)[component], share)
    first = solve(spec._replace(pseudo_games=pseudo_games), None)

    # A newcomer who beat both ends of a ladder would draw them together. So the links' pseudo-games move to the
    # opponents that turned out close. In thin data there is no need: the newcomers' real games outweigh that pull.
    if is_thin or not components or not is_deep(opponents, total):
        return first
    scores = first.estimate.theta[: len(component)]
    links = total(_links_by_component, component, scores)
    moved = pseudo_games._replace(per_link=allowance * inverted(links)[component], scores=scores)
    second = solve(spec._replace(pseudo_games=moved), first.estimate.theta)
    return second._replace(estimate=second.estimate.after(first.estimate))


def fit_with_weak_prior(spec: Spec, fit: Callable[[Spec], Fitted]) -> Fitted:
    """A Gaussian prior, centred on the field.

    Fixed items are often the best known, and so far from average. A fit that leaves them free tells how far.
    """
    weak = spec.rescaled(prior=WEAK_PRIOR)
    fixed = spec.fixed[0]
    if not len(fixed):
        return fit(weak)
    with collected_warnings():  # the second fit gives them
        _, problem, free = fit(weak.unfixed())
    item = problem.nodes.item
    mean_scores = sum_by(item, free.theta[: len(item)]) / np.bincount(item)  # over an item's days or groups
    found = fit(weak._replace(leads=mean_scores[fixed]))
    return found._replace(estimate=found.estimate.after(free))


def _usual_share(wins: Floats, losses: Floats) -> float:
    """The mean of the items' shares of wins. It is well under half where losers leave early, as on a tennis tour."""
    games = wins + losses
    shares = wins[games > 0] / games[games > 0]
    return float(np.clip(shares.mean(), _LEAST_SHARE, 1 - _LEAST_SHARE))


def _opponents(pairs: Pairs) -> Floats:
    return degrees(pairs.edges)


def _links_by_component(pairs: Pairs, component: Ints, scores: Floats) -> Floats:
    return sum_by(component, degrees(pairs.edges, link_weights(pairs.edges, component, scores)))
