"""Say what a board is compared with, and what has changed since."""

import numpy as np

from fastbtl.data.columns import as_dates
from fastbtl.results.board import Board, shown_items
from fastbtl.results.page.columns import DOWN, LEVEL, UP
from fastbtl.results.page.notes import games_in
from fastbtl.results.view import View
from fastbtl.support.text import isolated


def what_moved(board: Board, earlier: View) -> str:
    stayed_on = np.ma.compressed(board.columns["rank_change"])
    ranked_now = len(board.ranked)
    ranked_earlier = np.count_nonzero(shown_items(earlier, board.options) & (earlier.component >= 0))
    counts = {
        f"up ({UP})": np.count_nonzero(stayed_on > 0),
        f"down ({DOWN})": np.count_nonzero(stayed_on < 0),
        f"in the same place ({LEVEL})": np.count_nonzero(stayed_on == 0),
        "new to the board": ranked_now - len(stayed_on),
        "gone from it": ranked_earlier - len(stayed_on),
    }
    tally = ", ".join(f"{count:,} {what}" for what, count in counts.items() if count)
    return f"Changes are since {_described(earlier, board.view)}: {tally or 'none'}."


def _described(earlier: View, later: View) -> str:
    """Name an earlier board by its day or else by its games, and by its category if the later one has another."""
    if earlier.day is None:
        text = f"an earlier board, made from {games_in(earlier.whole_fit.rows)}"
    else:
        text = f"the board of {as_dates(np.array(earlier.day))}"
    if earlier.group_name == later.group_name:
        return text
    return f"{text}, overall" if earlier.group is None else f"{text}, in the category {isolated(earlier.group_name)}"
