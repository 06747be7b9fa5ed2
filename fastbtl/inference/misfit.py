"""How far the games were from what the model expects: for an item, a judge or a pair."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fastbtl.compute.arrays import Floats, Ints
from fastbtl.compute.grouping import sum_by
from fastbtl.data.pairs import Pairs
from fastbtl.laplacian.graph.edges import pair_keys
from fastbtl.model.likelihoods.likelihood import Chances

_FAINTEST = 1e-20  # weight of a game, so that a pair that has faded away still has a share


class Misfit(NamedTuple):
    """Rasch's mean squares, each of which is about 1 where the model fits.

    `infit` is the sum of the squared errors over the sum of their variances, and `outfit` is the mean of their ratios.
    """

    games: Floats
    infit: Floats
    outfit: Floats


class PairMisfit(NamedTuple):
    """Item a did at least as well against b as expected. `share` and `expected` are its part of their games' wins."""

    a: Ints
    b: Ints
    games: Floats
    share: Floats
    expected: Floats
    residual: Floats


def _variance_of_share(chances: Chances) -> Floats:
    win, draw, loss = chances
    return win * loss + draw * (win + loss) / 4


def squared_errors(games: Pairs, share: Floats) -> Floats:
    """Sum (result - share)^2 over the games of each row."""
    return (games.wins.of_a * (1 - share) ** 2 + games.wins.of_b * share**2 - games.wins.draw_mass).clip(min=0)


@np.errstate(divide="ignore", invalid="ignore")
def misfit(games: Pairs, chances: Chances, by_owner: Callable[[Floats], Floats]) -> Misfit:
    """Measure the misfit of items or of judges. `by_owner` adds up one value a row for each of them."""
    squares = squared_errors(games, chances.share)
    variance = _variance_of_share(chances)
    standardised = np.where(squares > 0, squares / variance, 0)
    played = by_owner(games.wins.games)
    infit = by_owner(squares) / by_owner(games.wins.games * variance)
    outfit = by_owner(standardised) / played
    return Misfit(played, infit, outfit)


def pair_misfit(games: Pairs, chances: Chances, decay: Floats, importance: Floats) -> PairMisfit:
    """List the pairs by their surplus of wins over its standard deviation (Pearson's residual), from the largest down.

    Scores can fit any tree of pairs exactly, so what remains is disagreement round cycles, or chance. Rows count as
    they did in the fit. Their `importance` is a sampling weight, which enters the variance squared. Their `decay` does
    not, so that old games, which the scores no longer try to fit, fade from the residual.
    """
    played = games.wins.games
    importance = np.maximum(importance, _FAINTEST)
    weight = np.maximum(decay, _FAINTEST) * importance
    wins_a = weight * games.wins.of_a
    wins_b = weight * games.wins.of_b
    keys, pair = np.unique(pair_keys(games.edges), return_inverse=True)
    lower, higher = np.divmod(keys, games.edges.n)
    share_a = chances.share
    share_b = chances.loss + chances.draw / 2  # 1 - share_a would round a long shot to 0
    surplus_of_a = wins_a * share_b - wins_b * share_a
    surplus_of_lower = sum_by(pair, np.where(games.edges.a < games.edges.b, surplus_of_a, -surplus_of_a))
    first = np.where(surplus_of_lower >= 0, lower, higher)
    second = lower + higher - first

    is_first = games.edges.a == first[pair]
    counted = sum_by(pair, weight * played)
    share = sum_by(pair, np.where(is_first, wins_a, wins_b)) / counted
    expected = sum_by(pair, weight * played * np.where(is_first, share_a, share_b)) / counted
    deviation = np.sqrt(sum_by(pair, weight * importance * played * _variance_of_share(chances)))
    with np.errstate(divide="ignore", invalid="ignore"):
        residual = np.where(surplus_of_lower == 0, 0.0, np.abs(surplus_of_lower) / deviation)
    unsorted = PairMisfit(first, second, sum_by(pair, played), share, expected, residual)
    order = np.argsort(-residual, kind="stable")
    return PairMisfit._make(column[order] for column in unsorted)
