"""A prior of pseudo-games: fractions of a game added to the pairs that have met.

They tie an item to its own opponents. A prior that ties every item to one mean would pull the two ends of a ladder
together, since little evidence holds them apart.
"""

from typing import NamedTuple, Protocol

import numpy as np

from fastbtl.compute.arrays import NO_VALUES, Floats, Ints, read_only
from fastbtl.compute.jit import plain_kernel
from fastbtl.data.pairs import Pairs
from fastbtl.model.likelihoods.logit import Logit
from fastbtl.model.observations import Observations, PairObservations, Slopes, differences

_WIDEST_GAP = 30.0  # past which a link's weight could underflow


class PseudoGames(NamedTuple):
    """How many pseudo-games each item has, and what `share` of them it wins.

    A link is a pair of items in different strongly connected components; `group` is each item's. On each of its
    pairs, an item has `per_game` times the pair's games, or `per_link` times its weight as a link if that is more.
    `scores` are those at which the links are weighed, as in `link_weights`.
    """

    group: Ints
    per_game: Floats
    per_link: Floats
    share: float
    scores: Floats = NO_VALUES

    def on(self, games: Pairs) -> Pairs:
        """The pseudo-games that go with each row of `games`."""
        tally = np.empty((len(games.tally), 2))
        weights = link_weights(games, self.group, self.scores)
        _deal(games, weights, read_only(self.per_game), read_only(self.per_link), self.share, tally)
        return Pairs(games.edges, tally)


@plain_kernel
def _deal(games: Pairs, weights: Floats, per_game: Floats, per_link: Floats, share: float, tally: Floats) -> None:
    for e in range(len(tally)):
        a, b = games.edges.a[e], games.edges.b[e]
        played = games.tally[e, 0] + games.tally[e, 1]
        of_a = max(per_game[a] * played, per_link[a] * weights[e])
        of_b = max(per_game[b] * played, per_link[b] * weights[e])
        tally[e, 0] = share * of_a + (1 - share) * of_b
        tally[e, 1] = (1 - share) * of_a + share * of_b


def link_weights(games: Pairs, group: Ints, scores: Floats) -> Floats:
    """The games of each link, and 0 for other pairs. Given `scores`, a game counts by how much it tells at them."""
    weights = games.games * (group[games.edges.a] != group[games.edges.b])
    if not len(scores):
        return weights
    gaps = differences(games.edges, scores).clip(-_WIDEST_GAP, _WIDEST_GAP)
    return weights / np.cosh(gaps / 2) ** 2


class Loss(Protocol):
    """The part of `Observations` that pseudo-games change."""

    def slopes(self, theta: Floats, *, expected: bool = False) -> Slopes: ...


def with_pseudo_games(observations: Observations, pseudo_games: Pairs | None) -> Loss:
    """The loss of the observations and of pseudo-games on the same edges."""
    if pseudo_games is None:
        return observations
    is_plain_logit = isinstance(observations.likelihood, Logit) and not len(observations.start)
    if isinstance(observations, PairObservations) and is_plain_logit:  # the counts add up, which halves the work
        return observations.with_tally(observations.pairs.tally[:, :2] + pseudo_games.tally)
    return _Augmented(observations, PairObservations(Logit(), pseudo_games))


class _Augmented(NamedTuple):
    """Pseudo-games depend on the scores alone, so they say nothing of a coefficient or of the rate of draws."""

    real: Observations
    pseudo: PairObservations

    def slopes(self, theta: Floats, *, expected: bool = False) -> Slopes:
        real = self.real.slopes(theta, expected=expected)
        pseudo = self.pseudo.slopes(theta[: self.pseudo.edges.n])
        conductance = real.conductance + pseudo.conductance
        # Only the real part of an edge's conductance involves the extra parameters. These keep their Hessian as it was.
        columns = real.columns * (real.conductance / conductance)
        extra = real.extra + np.einsum("ie,je->ij", columns * pseudo.conductance, real.columns)
        return Slopes(real.loss + pseudo.loss, real.flow + pseudo.flow, conductance, real.descent, columns, extra)
