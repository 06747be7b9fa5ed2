"""The boards of a fit's groups, which a page calls categories."""

import re
import unicodedata

import numpy as np

from fastbtl.results.board import Board, BoardOptions, build_board, group_views
from fastbtl.results.view import View
from fastbtl.support.text import printable

ANY_GAME = float(np.finfo(float).tiny)  # as `min_games`; it is not 1, since a game may have a tiny weight
_NUMBER = re.compile(r"((?:^-)?\d+(?:\.\d+$)?)")  # a sign only at the start, and decimals only at the end


def among_players(options: BoardOptions) -> BoardOptions:
    """Leave out the items with no games, whose score in a category would only repeat their overall one."""
    return options._replace(min_games=max(options.min_games, ANY_GAME))


def category_boards(view: View, options: BoardOptions) -> dict[str, Board]:
    """Rank those who played in each category. The names are in natural order, with "week 2" before "week 10"."""
    boards = {}
    for name, of_group, earlier in group_views(view, options.versus):
        # A new category has no changes, since its ranks cannot be compared with the earlier overall ones.
        versus = None if earlier is None or earlier.group is None else earlier
        boards[printable(name)] = build_board(of_group, among_players(options)._replace(versus=versus))
    return {name: boards[name] for name in sorted(boards, key=_natural_key)}


def _natural_key(name: str) -> list[str | float]:
    """Split a name into text and numbers by turns, without its case and accents."""
    letters = unicodedata.normalize("NFKD", name).casefold()
    plain = "".join(letter for letter in letters if not unicodedata.combining(letter))
    return [float(part) if at % 2 else part for at, part in enumerate(_NUMBER.split(plain))]
