"""How a page writes a score: in Elo, in points or as it is, and to as many decimals as mean anything."""

from typing import NamedTuple

import numpy as np

from fastbtl.compute.arrays import Floats
from fastbtl.inference.ranks import RANK_TOLERANCE
from fastbtl.model.elo import ELO_BASE
from fastbtl.results.board import Board

_TOP_ROWS = 100  # whose intervals decide the decimals
_STEPS_IN_SPREAD = 100
_STEPS_IN_REACH = 10
_USUAL_DECIMALS = 2


class Unit(NamedTuple):
    """A rating is a score as the page shows it: `base` plus the score times `per_score`."""

    name: str
    base: float
    per_score: float
    decimals: int

    def ratings(self, scores: Floats) -> Floats:
        return self.base + self.per_score * scores

    def spell(self, rating: float) -> str:
        return f"{rating:z.{self.decimals}f}"

    def spell_signed(self, difference: float) -> str:
        text = f"{difference:+z.{self.decimals}f}"
        return text if float(text) else text.removeprefix("+")


def unit_of(board: Board) -> Unit:
    if board.options.elo:
        return Unit("Elo", ELO_BASE, board.view.fit.elo_per_score, decimals=0)
    return unit_of_scores(board)


def unit_of_scores(board: Board) -> Unit:
    """Give the unit that leaves the scores as they are."""
    return Unit("points" if board.view.fit.is_in_points else "score", 0.0, 1.0, _decimals(board))


def _decimals(board: Board) -> int:
    """Keep two digits of the spread of the scores, and of how far a leader's interval usually reaches."""
    scores = board.columns["score"]
    is_ranked = board.columns["rank"] > 0
    if not is_ranked.any():
        return _USUAL_DECIMALS
    steps = [np.ptp(scores[is_ranked]) / _STEPS_IN_SPREAD]
    if board.options.intervals:
        reaches = (board.columns["high"] - scores)[is_ranked]
        steps.append(np.median(reaches[:_TOP_ROWS]) / _STEPS_IN_REACH)
    real_steps = [step for step in steps if RANK_TOLERANCE < step < np.inf]
    if not real_steps:
        return _USUAL_DECIMALS
    return max(0, int(np.ceil(-np.log10(min(real_steps)))))
