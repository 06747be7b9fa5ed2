"""The pairs that have met, as the automatic prior sees them: through a few questions, wherever they are kept."""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

from fastbtl.compute.arrays import Ints
from fastbtl.data.pairs import Total
from fastbtl.data.rows import Rows
from fastbtl.estimators.existence import Extremes, find_extremes, strong_components
from fastbtl.estimators.fading import without_faded


class Schedule(NamedTuple):
    """The questions that can be asked about who has met whom.

    A tier is a strongly connected component of the wins, in which the fixed items count as one.

    Attributes
    ----------
    total
        Adds up a function over the pairs.
    extremes
        Finds the items that keep the likelihood from having a maximum, if there are any.
    tiers, recent_tiers
        Find each item's tier: by all the results, and by those that have not faded.
    """

    total: Total
    extremes: Callable[[], Extremes | None]
    tiers: Callable[[], Ints]
    recent_tiers: Callable[[], Ints]


def local_schedule(rows: Rows, fixed: Ints) -> Schedule:
    """Make the schedule of games that are all on this machine. They are merged only if a question is asked."""
    return Schedule(
        total=lambda function, *arguments: function(rows.pairs, *arguments),
        extremes=lambda: find_extremes(rows.pairs, fixed),
        tiers=lambda: strong_components(rows.pairs, fixed),
        recent_tiers=cache(lambda: strong_components(without_faded(rows.pairs), fixed)),
    )
