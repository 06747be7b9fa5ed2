"""A prior as a graph: a shift that ties nodes to their means, and springs or pseudo-games that tie them together."""

from typing import NamedTuple

import numpy as np

from fastbtl.compute.arrays import INDEX, NO_INDICES, NO_VALUES, Floats, Mask, read_only
from fastbtl.compute.jit import plain_kernel
from fastbtl.compute.threads import even_blocks, run
from fastbtl.compute.vectors import dot
from fastbtl.data.pairs import Pairs
from fastbtl.laplacian.graph.components import Components
from fastbtl.laplacian.graph.edges import Edges
from fastbtl.model.nodes import Nodes


@plain_kernel
def _stretch(first: int, stop: int, springs: Edges, stiffness: Floats, scores: Floats, tension: Floats) -> float:
    work = 0.0
    for s in range(np.uint64(first), np.uint64(stop)):
        shortening = scores[springs.b[s]] - scores[springs.a[s]]
        tension[s] = stiffness[s] * shortening
        work += stiffness[s] * shortening * shortening
    return work / 2


class Prior(NamedTuple):
    """Its loss is half of shift (score - mean)^2 at each node and of stiffness gap^2 on each spring. Empty means 0.

    `pseudo_games` lie on the edges of the observations, and add their loss under the logit model.
    """

    shift: Floats = NO_VALUES
    mean: Floats = NO_VALUES
    springs: Edges = Edges(NO_INDICES, NO_INDICES, 0)
    stiffness: Floats = NO_VALUES
    pseudo_games: Pairs | None = None

    @property
    def bounds_scores(self) -> bool:
        """Whether it keeps every gap finite, whatever the results."""
        return len(self.shift) > 0 or self.pseudo_games is not None

    def pull(self, scores: Floats) -> tuple[float, Floats]:
        """The shift's part of the loss, and minus its gradient."""
        if not len(self.shift):
            return 0.0, np.zeros(len(scores))
        away = scores - self.mean if len(self.mean) else scores
        push = self.shift * away
        loss = float(dot(push, away)) / 2
        return loss, np.negative(push, out=push)

    def stretch(self, scores: Floats, tension: Floats) -> float:
        """The springs' part of the loss. Minus its slope in each spring's gap goes into `tension`."""
        blocks = even_blocks(len(tension))
        return float(sum(run(_stretch, blocks, self.springs, self.stiffness, read_only(scores), tension)))

    def even_on(self, components: Components) -> Mask:
        """The components in which it treats every node alike, and so leaves the scores a mean of 0."""
        uneven = np.abs(self.mean) if len(self.mean) else np.zeros(len(components.label))
        if len(self.shift):
            uneven += components.spread(components.largest(self.shift)) - self.shift
        return components.totals(uneven) == 0


def prior_on(nodes: Nodes, precision: float, scale: float = 0.0, mean: Floats = NO_VALUES) -> Prior:
    """One `precision` for every root, and springs whose standard deviation is `scale` for each unit of length."""
    shift = np.full(nodes.count, precision) if precision else NO_VALUES
    if not len(nodes.parent):
        return Prior(shift, mean)
    child = np.flatnonzero(nodes.parent != np.arange(nodes.count)).astype(INDEX)
    if precision:
        shift[child] = 0
    return Prior(shift, mean, Edges(child, nodes.parent[child], nodes.count), 1 / (scale**2 * nodes.length[child]))
