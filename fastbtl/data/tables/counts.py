"""A column that says how many games each row stands for, though the user did not name it.

Ignoring it would give a wrong board, and so would taking any number for it. So a plain one is used, and one that
might mean something else is refused.
"""

import re

import numpy as np

from fastbtl.compute.arrays import Floats
from fastbtl.data.tables import cells
from fastbtl.data.tables.request import words_of
from fastbtl.data.tables.results import Table
from fastbtl.data.tables.suspects import PLAIN_COUNTS, may_count
from fastbtl.errors import DataError
from fastbtl.wording import by_interface, option

_TOO_MANY_TO_MISS = 4  # expected repeats


def with_counts(table: Table) -> Table:
    """The table with its column of counts as `weights`, if it has one."""
    layout = table.layout
    found = [name for name in layout.watched if may_count(name, layout) and _could_change_weights(table, name)]
    if not found:
        return table
    name = found[0]
    if len(found) > 1 or not _is_plain(table, name):
        raise DataError(
            f"column {name!r} may say how many games each row stands for; if so pass {option('weights', name)}, "
            f"and if not {by_interface('weights=False', '--no-weights')}"
        )
    return table._replace(layout=layout._replace(weights=name, guessed=(*layout.guessed, "weights")))


def _could_change_weights(table: Table, name: str) -> bool:
    """Whether it holds numbers, and not only ones."""
    if not cells.is_flat(table.series(name)):
        return False
    words = set(map(cells.word, table.distinct(name).values.tolist())) - set(cells.NOT_YET)
    return bool(words - {"1", "1.0"}) and any(map(cells.is_number, words))


def _is_plain(table: Table, name: str) -> bool:
    """Whether its name means a count, and every cell is a whole number."""
    if not re.fullmatch(PLAIN_COUNTS, words_of(name)):
        return False
    try:
        counts = table.counts(name)
    except DataError:
        return False
    return not (counts % 1).any() and not (words_of(name) == "n" and _numbers_the_rows(counts))


def _numbers_the_rows(values: Floats) -> bool:
    """Whether these look like row numbers, though the rows may have been thinned out, reversed or shuffled."""
    if len(values) < 3 or len(np.unique(values)) < len(values):
        return False
    is_in_sequence = abs(np.median(np.diff(values))) == 1 and len(np.unique(np.sign(np.diff(values)))) == 1
    # Among k counts within a range of r, about k^2 / 2r pairs would be equal.
    should_repeat = len(values) ** 2 / (2 * np.ptp(values)) > _TOO_MANY_TO_MISS
    return bool(is_in_sequence or should_repeat)
