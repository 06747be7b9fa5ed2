"""Scores by category: a node for each item and group played in, on a spring to that item's overall score."""

import numpy as np

from fastbtl.compute.arrays import INDEX, Floats, Ints
from fastbtl.data.rows import Rows
from fastbtl.laplacian.graph.edges import Edges
from fastbtl.model.nodes import Nodes, Places

_MOST_KNOTS = 400  # groups whose levels the solver's coarse level holds; its dense factor then costs little


class GroupedNodes(Nodes):
    """The overall scores come first, and games with no group are between those. A context is a group's code."""

    sets_level = True

    def __init__(self, rows: Rows) -> None:
        (a, b, n), (values, codes) = rows.games.edges, rows.columns.categories["group"]
        self._n, level = n, (codes.astype(np.int64) + 1) % (len(values) + 1)
        self._keys, nodes = np.unique(np.concatenate([np.arange(n), level * n + a, level * n + b]), return_inverse=True)
        super().__init__(len(self._keys))
        self._sides = Edges(nodes[n : n + len(a)].astype(INDEX), nodes[n + len(a) :].astype(INDEX), self.count)
        self.parent, self.length = (self._keys % n).astype(INDEX), (self._keys >= n).astype(float)
        self.position = np.minimum(self._keys // n, _MOST_KNOTS).astype(float)

    @property
    def item(self) -> Ints:
        return self.parent

    @property
    def context(self) -> Floats:
        return np.where(self.length > 0, self._keys // self._n - 1, np.nan)

    def sides(self, rows: Rows) -> Edges:
        return self._sides

    def place(self, items: Ints, context: Floats | None = None) -> Places:
        if context is None:
            return super().place(items)
        wanted = (np.nan_to_num(context, nan=-1).astype(np.int64) + 1) * self._n + items
        node = np.searchsorted(self._keys, wanted).clip(max=self.count - 1)
        played = self._keys[node] == wanted
        return Places(np.where(played, node, items), np.zeros(len(items)), 1.0 - played)
