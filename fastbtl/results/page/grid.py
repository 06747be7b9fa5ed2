"""The leaders head to head, as a grid of shaded cells."""

from typing import NamedTuple

import numpy as np

from fastbtl.results.board import Board
from fastbtl.results.fit import Fit
from fastbtl.results.head_to_head import head_to_head
from fastbtl.results.page.unit import unit_of_scores

_SIZE = 10  # rows, and as many columns
_SHADE_PER_SHARE = 180  # percent of the full colour, for each unit of the share above or below a half
_DARKEST = 55  # percent, on which text can still be read


class Meeting(NamedTuple):
    """`shade` is positive where the row is ahead of the column, and is in percent of the full colour."""

    text: str
    shade: int


class Grid(NamedTuple):
    """`role` is that of the leaders, if items have roles."""

    role: str
    meaning: str
    leaders: list[str]
    meetings: list[list[Meeting]]


def grid_of(board: Board, role: str) -> Grid | None:
    leaders, shares, gaps = head_to_head(board, _SIZE)
    if len(leaders) < 2:
        return None
    fit = board.view.fit
    if fit.is_in_points:
        texts = np.vectorize(unit_of_scores(board).spell_signed)(gaps)
    else:
        texts = np.vectorize("{:.0f}".format)(100 * shares)
    shades = (_SHADE_PER_SHARE * np.nan_to_num(shares - 0.5)).clip(-_DARKEST, _DARKEST).round().astype(int)
    meetings = [list(map(Meeting, *row)) for row in zip(texts.tolist(), shades.tolist(), strict=True)]
    return Grid(role, _meaning(fit), leaders, meetings)


def _meaning(fit: Fit) -> str:
    if fit.is_in_points:
        text = "The points by which each row should beat each column"
    elif fit.rows.sets is not None:
        text = "The percentage of the time that each row should come ahead of each column"
    else:
        text = "The percentage of games that each row should win against each column, a draw being half a win"
    if fit.predictor.has_teams:
        text += ", with equal team-mates"
    if fit.predictor.covariates.given_names:
        text += ", where neither side has an advantage"
    return f"{text}."
