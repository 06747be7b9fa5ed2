"""Whether a schedule is shallow, as when opponents are drawn by lot, or deep, as when they are matched by skill."""

import math

import numpy as np

from fastbtl.compute.arrays import Floats, Mask, read_only
from fastbtl.compute.jit import plain_kernel
from fastbtl.data.pairs import Pairs, Total
from fastbtl.laplacian.graph.edges import Edges


@plain_kernel
def _mark_opponents(pairs: Edges, items: Mask, marks: Floats) -> None:
    for e in range(len(pairs.a)):
        if items[pairs.a[e]]:
            marks[pairs.b[e]] = 1.0
        if items[pairs.b[e]]:
            marks[pairs.a[e]] = 1.0


def _opponents_of(pairs: Pairs, items: Mask) -> Floats:
    marks = np.zeros(len(items))
    _mark_opponents(pairs.edges, read_only(items), marks)
    return marks


def _farthest(total: Total, start: int, n: int, most_steps: int) -> int | None:
    """An item as many steps from `start` as any, where a step is to an opponent; None if that is past `most_steps`."""
    reached = np.arange(n) == start
    newest = reached.copy()
    for _ in range(most_steps + 1):
        beyond = (total(_opponents_of, newest) > 0) & ~reached
        if not beyond.any():
            return int(newest.argmax())
        reached |= beyond
        newest = beyond
    return None


def is_shallow(opponents: Floats, total: Total) -> bool:
    """Whether the busiest item's component is no more steps across than a random schedule would be.

    `opponents` is each item's number of them. With k each, a random schedule of n items is about 2 log n / log k
    steps across. The search goes out from the busiest item, and then back from the farthest that it found.
    """
    counts = opponents[opponents > 0]
    most_steps = math.ceil(2 * math.log(len(counts), max(counts.mean(), 2)))
    edge = _farthest(total, int(opponents.argmax()), len(opponents), most_steps)
    return edge is not None and _farthest(total, edge, len(opponents), most_steps) is not None
