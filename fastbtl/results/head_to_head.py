"""What should happen when each of a board's leaders meets each other."""

from typing import NamedTuple

import numpy as np

from fastbtl.compute.arrays import Floats
from fastbtl.data.lineups import Lineups
from fastbtl.model.context import LATEST_OVERALL
from fastbtl.results.board import Board
from fastbtl.results.display import leaders_labels
from fastbtl.results.fixtures import Fixtures
from fastbtl.results.prediction import PredictionOptions, expected_gaps, predict


class HeadToHead(NamedTuple):
    """The share that each row's leader should take from each column's, and the gap between their scores."""

    leaders: list[str]
    shares: Floats
    gaps: Floats


def head_to_head(board: Board, top: int) -> HeadToHead:
    """Match the top items of the first component."""
    count = min(top, board.size_of_first_component, len(board.ranked))
    a, b = np.meshgrid(board.positions[:count], board.positions[:count], indexing="ij")
    games = Fixtures(Lineups.singles(a.ravel()), Lineups.singles(b.ravel()), LATEST_OVERALL)
    shares = predict(board.view, games, PredictionOptions("nan")).share
    gaps = expected_gaps(board.view, games, "nan")
    return HeadToHead(leaders_labels(board, count), shares.reshape(a.shape), gaps.reshape(a.shape))
