"""Scores by category: a node for each item and group played in, on a spring to that item's overall score."""

import numpy as np

from fastbtl.compute.arrays import INDEX, Floats, Ints, Mask
from fastbtl.data.rows import Rows
from fastbtl.model.context import Context
from fastbtl.model.contrast import Contrast
from fastbtl.model.spec import Spec
from fastbtl.model.terms.term import Term
from fastbtl.model.terms.varying import VaryingScores, is_measurable

_MOST_KNOTS = 400  # groups whose levels the solver's coarse level holds; its dense factor then costs little
_NO_GROUPS = "no game has a group"


def group_term(rows: Rows, spec: Spec) -> Term:
    """Build the term for scores that stray in each group from the overall ones, by a standard deviation `group_sd`."""
    scale = spec.scale("group_sd")
    return Groups(rows, scale) if scale < np.inf and is_measurable(scale**2, rows, spec) else PooledGroups(0, scale)


def _is_in_group(context: Context) -> Mask:
    return ~np.isnan(np.nan if context.group is None else context.group)


class _OfGroups(Term):
    name = "group_sd"

    def describe_scale(self) -> str:
        return f"spread between groups: {self.scale:.3g}"


class Groups(_OfGroups, VaryingScores):
    """The overall scores are the roots and come first. Games with no group are between those."""

    def __init__(self, rows: Rows, scale: float) -> None:
        self._items = len(rows.items)
        participants = rows.participants
        group = participants.spread(np.asarray(Context.of_games(rows.columns).group))
        cells = np.concatenate([np.arange(self._items), self._cell(participants.member, group)])
        self._cells, node = np.unique(cells, return_inverse=True)
        super().__init__(len(self._cells), scale)

        self.node_of_member = node[self._items :].astype(INDEX)
        layer, item = np.divmod(self._cells, self._items)
        self.owner = self.parent = item.astype(INDEX)
        self.key = np.where(layer > 0, layer - 1, np.nan)
        self.length = (layer > 0).astype(float)
        self.position = np.minimum(layer, _MOST_KNOTS).astype(float)

    def _cell(self, items: Ints, group: Floats | float | None) -> Ints:
        """Number the cells of a table with a column for each item. Its first layer is overall, and the rest groups."""
        layer = 0 if group is None else np.nan_to_num(group + 1).astype(np.int64)
        return layer * self._items + items.astype(np.int64)

    def context_at(self, key: Floats) -> Context:
        return Context(group=key)

    def why_scale_is_unknowable(self) -> str | None:
        return None if self.length.any() else _NO_GROUPS

    def scores(self, items: Ints, context: Context) -> Contrast:
        """In a group where it has no games, an item has its overall score, give or take the scale."""
        if context.group is None:
            return Contrast.picking(items)
        cell = self._cell(items, context.group)
        node = np.searchsorted(self._cells, cell).clip(max=self.size - 1)
        has_node = self._cells[node] == cell
        return Contrast.picking(np.where(has_node, node, items)) + Contrast.unseen(self.scale**2 * ~has_node)

    def variance_of_stranger(self, context: Context) -> Floats:
        return np.where(_is_in_group(context), self.scale**2, 0.0)


class PooledGroups(_OfGroups):
    """Groups whose games are all pooled, since the scale is too small to measure or is infinite.

    With an infinite one, the overall scores say nothing of any group, and each is also fitted by itself.
    """

    def why_scale_is_unknowable(self) -> str:
        return _NO_GROUPS

    def scores(self, items: Ints, context: Context) -> Contrast:
        return Contrast.unseen(np.where(_is_in_group(context), self.scale**2, np.zeros(len(items))))
