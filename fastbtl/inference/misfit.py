"""How far the games were from what the model expects: for an item, a judge or a pair."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fastbtl.compute.arrays import Floats, Ints
from fastbtl.compute.grouping import sum_by
from fastbtl.data.pairs import Pairs
from fastbtl.laplacian.graph.edges import pair_keys
from fastbtl.model.likelihoods.likelihood import Chances


class Misfit(NamedTuple):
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
    """For each row, the sum over its games of (result - share)^2."""
    return (games.wins_a * (1 - share) ** 2 + games.wins_b * share**2 - games.draw_mass).clip(min=0)


@np.errstate(divide="ignore", invalid="ignore")
def misfit(games: Pairs, chances: Chances, owners: Sequence[Ints], count: int) -> Misfit:
    """Each row counts for its owner in every one of `owners`; those from `count` on are left out."""
    squares, variance = squared_errors(games, chances.share), _variance_of_share(chances)
    played, observed, expected, ratios = (
        np.sum([np.bincount(owner, values, count)[:count] for owner in owners], axis=0)
        for values in (games.games, squares, games.games * variance, np.where(squares > 0, squares / variance, 0))
    )
    return Misfit(played, observed / expected, ratios / played)


def pair_misfit(games: Pairs, chances: Chances) -> PairMisfit:
    """Each pair's surplus of wins over its standard deviation (Pearson's residual), from the largest down.

    Scores can fit any tree of pairs exactly, so what remains is disagreement round cycles, or chance.
    """
    keys, pair = np.unique(pair_keys(games.edges), return_inverse=True)
    lower, higher = np.divmod(keys, games.edges.n)
    share_a, share_b = chances.share, chances.loss + chances.draw / 2  # 1 - share_a would round a long shot to 0
    surplus_of_a = games.wins_a * share_b - games.wins_b * share_a
    surplus_of_lower = sum_by(pair, np.where(games.edges.a < games.edges.b, surplus_of_a, -surplus_of_a))
    first = np.where(surplus_of_lower >= 0, lower, higher)
    second = lower + higher - first

    is_first = games.edges.a == first[pair]
    played = sum_by(pair, games.games)
    won = sum_by(pair, np.where(is_first, games.wins_a, games.wins_b))
    expected = sum_by(pair, games.games * np.where(is_first, share_a, share_b))
    deviation = np.sqrt(sum_by(pair, games.games * _variance_of_share(chances)))
    with np.errstate(divide="ignore", invalid="ignore"):
        residual = np.where(surplus_of_lower == 0, 0.0, np.abs(surplus_of_lower) / deviation)
    found = PairMisfit(first, second, played, won / played, expected / played, residual)
    order = np.argsort(-residual, kind="stable")
    return PairMisfit._make(column[order] for column in found)
