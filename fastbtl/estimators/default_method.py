"""Whether plain counts suit log-ratio least squares, so that it is as accurate as maximum likelihood."""

from functools import reduce
from typing import NamedTuple

import numpy as np

from fastbtl.compute.arrays import Floats
from fastbtl.compute.jit import plain_kernel
from fastbtl.compute.threads import even_blocks, run
from fastbtl.data.pairs import Pairs

_FEWEST_GAMES = 50  # of any pair
_MOST_UNEVEN = 2.0  # the games of one pair over those of another
_MOST_EXTRA_VARIANCE = 1.1  # from giving every pair one vote; the errors are then 5% larger
_MOST_LOPSIDED = 1.5  # the mean variance over an even split's, as at 79 wins in 100; the bias grows with it
_GAMES_PER_OPPONENT = 3  # more opponents shrink an item's noise, but not the bias of its log-ratios


class PairSummary(NamedTuple):
    """The range of the pairs' games, and the sums of their log-ratios' variances and of the inverses of those.

    `lopsidedness` sums each variance over that of an even split of as many games.

    If any pair has too few games, or a side with no win, `fewest_games` is 0 and the rest means nothing.
    """

    pairs: int
    fewest_games: float
    most_games: float
    variance: float
    information: float
    lopsidedness: float

    def plus(self, other: "PairSummary") -> "PairSummary":
        """Add the summary of other pairs."""
        return PairSummary(
            self.pairs + other.pairs,
            min(self.fewest_games, other.fewest_games),
            max(self.most_games, other.most_games),
            self.variance + other.variance,
            self.information + other.information,
            self.lopsidedness + other.lopsidedness,
        )

    def suits_least_squares(self, items: int) -> bool:
        """Tell whether every pair has many games, about equally many, and results that are not lopsided."""
        opponents = 2 * self.pairs / items
        has_many_games = self.fewest_games >= max(_FEWEST_GAMES, _GAMES_PER_OPPONENT * opponents)
        is_even = self.most_games <= _MOST_UNEVEN * self.fewest_games
        mean_variance = self.variance / self.pairs
        is_close = self.lopsidedness / self.pairs <= _MOST_LOPSIDED
        extra_variance = mean_variance * (self.information / self.pairs)
        return has_many_games and is_even and is_close and extra_variance <= _MOST_EXTRA_VARIANCE


@plain_kernel
def _scan(tally: Floats) -> tuple[float, float, float, float, float]:
    """Return the last five fields of a `PairSummary`, or zeros at the first pair that rules out least squares."""
    fewest = np.inf
    most = 0.0
    variance = 0.0
    information = 0.0
    lopsidedness = 0.0
    for e in range(len(tally)):
        won, lost = tally[e, 0], tally[e, 1]
        games = won + lost
        if games < _FEWEST_GAMES or min(won, lost) < 1:
            return 0.0, 0.0, 0.0, 0.0, 0.0
        fewest = min(fewest, games)
        most = max(most, games)
        precision = won * (lost / games)
        of_pair = 1 / precision
        variance += of_pair
        information += precision
        lopsidedness += of_pair * games / 4  # an even split of k games has the variance 4 / k
    return fewest, most, variance, information, lopsidedness


def summarise(pairs: Pairs) -> PairSummary:
    """Summarise the pairs, a block for each thread."""

    def of_block(first: int, stop: int) -> PairSummary:
        return PairSummary(stop - first, *map(float, _scan(pairs.tally[first:stop])))

    nothing = PairSummary(pairs=0, fewest_games=np.inf, most_games=0.0, variance=0.0, information=0.0, lopsidedness=0.0)
    blocks = run(of_block, even_blocks(len(pairs.tally)))
    return reduce(PairSummary.plus, blocks, nothing)
