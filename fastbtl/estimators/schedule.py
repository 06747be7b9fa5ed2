"""The pairs that have met, as the automatic prior sees them: through a few questions, wherever they are kept."""

from collections.abc import Callable
from functools import cache, partial
from typing import NamedTuple

from fastbtl.compute.arrays import Ints
from fastbtl.data.pairs import Pairs, Total
from fastbtl.estimators.existence import Extremes, find_extremes, strong_components
from fastbtl.estimators.fading import without_faded


class Schedule(NamedTuple):
    """A tier is a strongly connected component of the wins, in which the fixed items count as one.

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


def local_schedule(pairs: Pairs, fixed: Ints) -> Schedule:
    """For pairs that are all on this machine."""
    return Schedule(
        total=pairs.total,
        extremes=partial(find_extremes, pairs, fixed),
        tiers=partial(strong_components, pairs, fixed),
        recent_tiers=cache(lambda: strong_components(without_faded(pairs), fixed)),
    )
