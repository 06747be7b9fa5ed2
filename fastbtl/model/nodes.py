"""The unknowns. Here each is an item; `priors/` makes one for an item on a day, or for an item in a group."""

from typing import NamedTuple

import numpy as np

from fastbtl.compute.arrays import INDEX, NO_INDICES, NO_VALUES, Floats, Ints
from fastbtl.data.rows import Rows
from fastbtl.laplacian.graph.bundles import Bundles
from fastbtl.laplacian.graph.edges import Edges


class Places(NamedTuple):
    """Where scores lie among the nodes: at `node`, but for the share `back` that is at its parent.

    `slack` is the length of spring between there and the score itself, which no game informs; NaN if there is no score.
    """

    node: Ints
    back: Floats
    slack: Floats


class Nodes:
    """`count` unknowns, each of one item. Those in `fixed` have the given `values`.

    A node may hang on an earlier one of its item, its `parent`, by a spring of some `length`: the variance of their
    difference, in units that the prior sets. The others, the roots, are their own parents. Empty means all roots.
    """

    parent: Ints = NO_INDICES
    length: Floats = NO_VALUES
    fixed: Ints = NO_INDICES
    values: Floats = NO_VALUES
    sets_level = False  # whether the prior does, so that nothing is centred
    position: Floats = NO_VALUES  # along a line on which neighbours in the graph are close, if there is one

    def __init__(self, items: int) -> None:
        self.count = items

    @property
    def item(self) -> Ints:
        """Each node's."""
        return np.arange(self.count)

    @property
    def context(self) -> Floats:
        """Each node's day or group; NaN for none."""
        return np.full(self.count, np.nan)

    def sides(self, rows: Rows) -> Edges:
        """The two nodes of each game."""
        return rows.games.edges

    def place(self, items: Ints, context: Floats | None = None) -> Places:
        """Of each item's score, in a context such as a day; by default, the score that a board shows."""
        return Places(items, np.zeros(len(items)), np.zeros(len(items)))

    def fix(self, items: Ints, values: Floats) -> None:
        self.fixed, self.values = items.astype(INDEX), values

    def bundles(self) -> Bundles | None:
        """For the solver, whose graph has no springs at fixed nodes."""
        if not len(self.parent):
            return None
        is_fixed = np.zeros(self.count, bool)
        is_fixed[self.fixed] = True
        own = np.arange(self.count, dtype=INDEX)
        parent = np.where(is_fixed | is_fixed[self.parent], own, self.parent) if len(self.fixed) else self.parent
        return Bundles(parent, np.flatnonzero(parent == own), self.item, self.position)

    def scores_at(self, places: Places, theta: Floats) -> Floats:
        own = theta[places.node]
        if places.back.any():
            own += places.back * (theta[self.parent[places.node]] - own)
        return np.where(np.isnan(places.slack), np.nan, own)
