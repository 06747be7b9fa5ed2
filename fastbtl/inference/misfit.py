"""Infit and outfit: how much more, or less, erratic some games were than the model expects."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fastbtl.compute.arrays import Floats, Ints
from fastbtl.data.pairs import Pairs
from fastbtl.model.likelihoods.likelihood import Chances


class Misfit(NamedTuple):
    games: Floats
    infit: Floats
    outfit: Floats


def squared_errors(games: Pairs, share: Floats) -> Floats:
    """For each row, the sum over its games of (result - share)^2."""
    return (games.wins_a * (1 - share) ** 2 + games.wins_b * share**2 - games.draw_mass).clip(min=0)


@np.errstate(divide="ignore", invalid="ignore")
def misfit(games: Pairs, chances: Chances, owners: Sequence[Ints], count: int) -> Misfit:
    """Each row counts for its owner in every one of `owners`; those from `count` on are left out."""
    win, draw, loss = chances
    squares, variance = squared_errors(games, chances.share), win * loss + draw * (win + loss) / 4
    played, observed, expected, ratios = (
        np.sum([np.bincount(owner, values, count)[:count] for owner in owners], axis=0)
        for values in (games.games, squares, games.games * variance, np.where(squares > 0, squares / variance, 0))
    )
    return Misfit(played, observed / expected, ratios / played)
