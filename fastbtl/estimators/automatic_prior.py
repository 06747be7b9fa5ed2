"""The prior "auto", where the likelihood has no usable maximum.

It adds pseudo-games against an item's own opponents. An allowance of them is about one game, and three things get one:

- A tier, or strongly connected component, such as an unbeaten item. Its links to the rest each go one way.
- An item whose wins, or whose losses, a half-life has all but erased, alone or as one of a group.
- Every item, where tiers are common, since the likelihood then stretches all the scores.

So one unbeaten newcomer leaves the other scores all but alone, and a ladder keeps its length.

Thin data that is no ladder, such as a knock-out or a first few rounds, gets a weak Gaussian prior instead. Only a prior
with one mean for all can tell a finalist from an item that lost to the champion in the first round.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fastbtl.compute.arrays import NO_INDICES, Floats, Ints, Mask, inverted
from fastbtl.compute.grouping import sum_by
from fastbtl.data.pairs import Pairs, Total
from fastbtl.data.rows import Rows
from fastbtl.errors import collected_warnings
from fastbtl.estimators.estimate import Fitted
from fastbtl.estimators.fading import faded_groups, fading, wins_and_losses
from fastbtl.estimators.ladders import (
    LONG_LADDER,
    count_opponents,
    is_deep,
    is_sparse_and_unordered,
    opponents_of,
    visitors_to_a_ladder,
)
from fastbtl.estimators.schedule import Schedule
from fastbtl.laplacian.graph.edges import degrees
from fastbtl.model.priors.pseudo_games import PseudoGames, link_weights
from fastbtl.model.spec import Spec

WEAK_PRIOR = 0.25  # a precision: scores have a standard deviation of 2

_LONE_NEWCOMER = 2  # tiers: it and the field. They say nothing of how well the field is measured.

# These two are numbers of tiers, as a share of the items.
_COMMON = 0.05  # from here on, every item gets a whole allowance
_THIN = 0.25  # from here on, the data is thin

_RARER_RESULT = 0.5  # An allowance holds this many wins or losses, whichever the usual item has fewer of.
_LEAST_SHARE = 0.2  # of an allowance that is won, or lost; so it is at most 2.5 games

# A newcomer who beat both ends of a ladder would draw them together. So each refit moves the links' pseudo-games to
# the opponents that turned out close, at these multiples of the last scores.
_REFITS = [1.0]
_REFITS_FOR_SHORTCUTS = [2.0, 2.0]  # many shortcuts pull hard, so they must favour the closest opponent sharply

Solve = Callable[[Spec, Floats | None], Fitted]  # finds the mode, from a guess if there is one


class _Plan(NamedTuple):
    """How pseudo-games are placed: the `refits` that move them, and any `visitors`, whose own all move."""

    refits: list[float]
    visitors: Mask | None = None


def fit_with_automatic_prior(rows: Rows, spec: Spec, schedule: Schedule, solve: Solve) -> Fitted:
    """Fit with pseudo-games or with a Gaussian, by the number of tiers and the shape of the schedule."""
    total = schedule.total
    tier = schedule.tiers()
    tier_count = int(np.count_nonzero(total(_links_by_tier, tier, None)))
    opponents = total(count_opponents)
    wins, losses = total(wins_and_losses)
    plan = _plan(total, tier_count, opponents, wins + losses)
    if plan is None:
        return fit_with_weak_prior(spec, lambda weak: solve(weak, None))

    share = _usual_share(wins, losses)
    allowance = _RARER_RESULT / min(share, 1 - share)
    for_everyone = min(1.0, (tier_count - _LONE_NEWCOMER) / (_COMMON * np.count_nonzero(opponents)))
    faded = fading(rows, wins, losses)
    if for_everyone < 1:
        faded[_in_faded_groups(rows, schedule, spec.fixed.positions)] = 1
    # Split evenly, whatever the games' weights, so that the pseudo-games link items as well as the schedule does.
    per_opponent = allowance * np.maximum(for_everyone, faded) * inverted(opponents)
    spared = _spared(spec.fixed.positions, faded > 0, total)
    if plan.visitors is not None:
        tier = _with_tiers_of_their_own(tier, plan.visitors)
        per_opponent[plan.visitors] = 0

    def weighed_at(scores: Floats | None) -> Spec:
        per_link = allowance * inverted(total(_links_by_tier, tier, scores))[tier]
        return spec._replace(pseudo_games=PseudoGames(tier, per_opponent, per_link, share, scores, spared))

    return _refitted(solve, weighed_at, plan.refits)


def _in_faded_groups(rows: Rows, schedule: Schedule, fixed: Ints) -> Ints:
    groups = faded_groups(rows, schedule.total, schedule.recent_tiers, fixed)
    return NO_INDICES if groups is None else np.concatenate([groups.unbeaten, groups.winless])


def _refitted(solve: Solve, weighed_at: Callable[[Floats | None], Spec], refits: list[float]) -> Fitted:
    """Fit with the links weighed alike, and then again with them weighed at each multiple of the last scores."""
    fitted = solve(weighed_at(None), None)
    for multiple in refits:
        earlier = fitted.estimate
        scores = earlier.theta[: fitted.problem.predictor.nodes.size]
        fitted = solve(weighed_at(multiple * scores), earlier.theta)
        fitted = fitted._replace(estimate=fitted.estimate.after(earlier))
    return fitted


def _plan(total: Total, tier_count: int, opponents: Floats, games: Floats) -> _Plan | None:
    """Choose how to place the pseudo-games, or return None if the data suits a Gaussian prior."""
    is_thin = tier_count > _LONE_NEWCOMER and tier_count >= _THIN * np.count_nonzero(opponents)
    if is_thin and is_sparse_and_unordered(opponents, total):
        return None
    is_ladder = is_deep(opponents, total)
    # Where the whole schedule is deep, shortcuts are scarce. Refits then repay their time only on the longest ladders.
    visitors = visitors_to_a_ladder(games, total, LONG_LADDER if is_ladder else 1)
    if visitors is not None:
        return _Plan(_REFITS_FOR_SHORTCUTS, visitors)
    if is_ladder:
        return _Plan(_REFITS if tier_count and not is_thin else [])
    return None if is_thin else _Plan([])


def fit_with_weak_prior(spec: Spec, fit: Callable[[Spec], Fitted], precision: float = WEAK_PRIOR) -> Fitted:
    """Fit with a weak Gaussian prior that is centred on the field.

    Fixed items are often the best known, and so far from average. A fit that leaves them free tells how far.
    """
    weak = spec.with_numbers(prior=precision)
    fixed = spec.fixed.positions
    if not len(fixed):
        return fit(weak)
    with collected_warnings():  # the second fit gives them
        _, problem, free = fit(weak.unfixed())
    item = problem.predictor.nodes.item
    mean_scores = sum_by(item, free.theta[: len(item)]) / np.bincount(item)  # over an item's days or groups
    found = fit(weak._replace(above_mean=mean_scores[fixed]))
    return found._replace(estimate=found.estimate.after(free))


def _usual_share(wins: Floats, losses: Floats) -> float:
    """Return the items' mean share of wins. It is well under half where losers leave early, as on a tennis tour."""
    games = wins + losses
    shares = wins[games > 0] / games[games > 0]
    return float(np.clip(shares.mean(), _LEAST_SHARE, 1 - _LEAST_SHARE))


def _spared(fixed: Ints, is_faded: Mask, total: Total) -> Ints:
    """Spare the fixed items, since pseudo-games against strong anchors would lift the whole field.

    Those that a faded item has met are left out, since it may have no other opponent to steady it.
    """
    if not len(fixed):
        return NO_INDICES
    return fixed[total(opponents_of, is_faded)[fixed] == 0]


def _with_tiers_of_their_own(tier: Ints, items: Mask) -> Ints:
    """Give each of these items a tier, so that all its pairs become links."""
    apart = np.where(items, -1 - np.arange(len(tier)), tier)
    return np.unique(apart, return_inverse=True)[1]


def _links_by_tier(pairs: Pairs, tier: Ints, scores: Floats | None) -> Floats:
    return sum_by(tier, degrees(pairs.edges, link_weights(pairs.edges, tier, scores)))
