"""A prior of pseudo-games: fractions of a game added to the pairs that have met.

They tie an item to its own opponents. A prior that ties every item to one mean would pull the two ends of a ladder
together, since little evidence holds them apart.
"""

from typing import NamedTuple, Protocol

import numpy as np

from fastbtl.compute.arrays import INDEX, NO_INDICES, Floats, Ints, Mask, inverted, read_only
from fastbtl.compute.grouping import sum_by
from fastbtl.compute.jit import plain_kernel
from fastbtl.data.pairs import Pairs
from fastbtl.data.wins import Wins
from fastbtl.laplacian.graph.edges import Edges, crossing, differences, pair_keys
from fastbtl.model.design import Design
from fastbtl.model.likelihoods.logit import Logit
from fastbtl.model.observations import Observations, PairObservations
from fastbtl.model.slopes import Slopes

LEVEL_PRECISION = 0.25
_WIDEST_LINK = 30.0  # a gap past which a link's weight could underflow


class PseudoGames(NamedTuple):
    """How many pseudo-games each item has against each of its opponents, and what `share` of them it wins.

    It has `per_opponent` against every one, unless either is `spared`. A link is a pair of items that differ in
    `tier`. On a link, it has `per_link` times the link's weight if that is more. `scores` are those at which
    `link_weights` weighs them.

    Beside other terms, a faint Gaussian prior is needed too, to set the level. `level_precision` is its precision for
    the mean of all the scores.
    """

    tier: Ints
    per_opponent: Floats
    per_link: Floats
    share: float
    scores: Floats | None = None
    spared: Ints = NO_INDICES
    level_precision: float = LEVEL_PRECISION

    @classmethod
    def none(cls, items: int) -> "PseudoGames":
        return cls(np.zeros(items, INDEX), np.zeros(items), np.zeros(items), 0.5)

    def on_pairs(self, pairs: Edges) -> Wins:
        """Deal the pseudo-games to distinct pairs."""
        tally = np.empty((len(pairs.a), 2))
        weights = link_weights(pairs, self.tier, self.scores)
        is_spared = np.zeros(len(self.tier), bool)
        is_spared[self.spared] = True
        _deal(pairs, weights, is_spared, read_only(self.per_opponent), read_only(self.per_link), self.share, tally)
        return Wins(tally)

    def on_rows(self, rows: Pairs, item: Ints) -> Wins:
        """Divide each pair's pseudo-games among its rows, in proportion to their games. `item` is that of each node."""
        items = Edges(item[rows.edges.a].astype(INDEX), item[rows.edges.b].astype(INDEX), len(self.tier))
        _, pair = np.unique(pair_keys(items), return_inverse=True)
        part = rows.wins.games * inverted(sum_by(pair, rows.wins.games))[pair]
        return Wins(self.on_pairs(items).tally * part[:, None])


@plain_kernel
def _deal(
    pairs: Edges, weights: Floats, is_spared: Mask, per_opponent: Floats, per_link: Floats, share: float, tally: Floats
) -> None:
    for e in range(len(tally)):
        a, b = pairs.a[e], pairs.b[e]
        part = 0.0 if is_spared[a] or is_spared[b] else 1.0
        of_a = max(part * per_opponent[a], per_link[a] * weights[e])
        of_b = max(part * per_opponent[b], per_link[b] * weights[e])
        tally[e, 0] = share * of_a + (1 - share) * of_b
        tally[e, 1] = (1 - share) * of_a + share * of_b


def link_weights(pairs: Edges, tier: Ints, scores: Floats | None) -> Floats:
    """Weigh a link by 1 and any other pair by 0. Given `scores`, a link counts by how much a game would tell."""
    is_link = crossing(pairs, tier)
    if scores is None:
        return is_link.astype(float)
    gaps = differences(pairs, scores).clip(-_WIDEST_LINK, _WIDEST_LINK)
    return is_link / np.cosh(gaps / 2) ** 2


class Loss(Protocol):
    """The part of `Observations` that pseudo-games change."""

    def slopes(self, theta: Floats, *, expected: bool = False) -> Slopes: ...


def observe_pseudo_games(pseudo_games: Wins, design: Design) -> PairObservations:
    """Bind pseudo-games to the rows of a design. They follow the logit model, and know nothing of the border."""
    return PairObservations(Logit(), pseudo_games, design.without_border())


def with_pseudo_games(observations: Observations, pseudo_games: Wins | None) -> Loss:
    """Return the loss of the observations and of any pseudo-games on the same rows."""
    if pseudo_games is None:
        return observations
    is_plain_logit = isinstance(observations.likelihood, Logit) and not len(observations.design.border)
    if isinstance(observations, PairObservations) and is_plain_logit:  # the counts add up, which halves the work
        return observations.with_wins(observations.wins.plus(pseudo_games))
    return _RealAndPseudo(observations, observe_pseudo_games(pseudo_games, observations.design))


class _RealAndPseudo(NamedTuple):
    real: Observations
    pseudo: PairObservations

    def slopes(self, theta: Floats, *, expected: bool = False) -> Slopes:
        real = self.real.slopes(theta, expected=expected)
        pseudo = self.pseudo.slopes(theta[: self.pseudo.design.size])
        conductance = real.conductance + pseudo.conductance
        # Only the real part of a row's conductance involves the border. These keep the border's Hessian as it was.
        border = real.border * (real.conductance / conductance)
        corner = real.corner + np.einsum("ie,je->ij", border * pseudo.conductance, real.border)
        return Slopes(
            real.loss + pseudo.loss, real.flow + pseudo.flow, conductance, real.border_descent, border, corner
        )
