"""The term that every fit has: the items' scores. Its unknowns are the nodes of a graph, which games join."""

from collections.abc import Mapping
from copy import copy
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from fastbtl.compute.arrays import NO_VALUES, Floats, Ints
from fastbtl.data.rows import Rows
from fastbtl.laplacian.graph.bundles import Bundles
from fastbtl.laplacian.graph.edges import Edges
from fastbtl.model.context import Context
from fastbtl.model.contrast import Contrast
from fastbtl.model.priors.gaussian import Fixed, Gaussian
from fastbtl.model.terms.term import SavedArrays, Term


class ScorePrior(NamedTuple):
    """The prior on each item's score: one `precision` for all, each item's mean if not 0, and the `fixed` items."""

    precision: float = 0.0
    means: Floats | None = None
    fixed: Fixed = Fixed()


class Scores(Term):
    """One node for each item."""

    name = "scores"
    score_prior = ScorePrior()

    def __init__(self, nodes: int, scale: float = 1.0) -> None:
        super().__init__(nodes, scale)

    @property
    def item(self) -> Ints:
        """The item of each node."""
        return np.arange(self.size) if self.owner is None else self.owner

    @cached_property
    def key(self) -> Floats:
        """What tells each node from the others of its item, such as a day; NaN for nothing."""
        return np.full(self.size, np.nan)

    def context_at(self, key: Floats) -> Context:
        """Return the context that some keys stand for."""
        return Context()

    def under(self, score_prior: ScorePrior) -> Self:
        """Return the same nodes under another prior on the items' scores."""
        other = copy(self)
        other.score_prior = score_prior
        return other

    def of_members(self, rows: Rows) -> Ints:
        """Return the node of each member of each side, in the rows that it was built from."""
        return rows.sides.member

    def edges(self, rows: Rows) -> Edges:
        """Return the nodes of every two sides that meet in those rows. The sides must be single items."""
        if rows.sets is None and self.owner is None:
            return rows.games.edges
        return rows.opposed(self.of_members(rows), self.size)

    def bundles(self) -> Bundles | None:
        """Tell the solver which nodes springs tie together, if any."""
        return None

    def scores(self, items: Ints, context: Context) -> Contrast:
        return Contrast.picking(items)

    def fixed_nodes(self) -> Fixed:
        return self.score_prior.fixed

    def prior(self) -> Gaussian:
        precision, means, _ = self.score_prior
        shift = np.full(self.size, precision) if precision else NO_VALUES
        mean = None if means is None else means[self.item]
        return Gaussian(self.size, shift, mean, fixed=self.fixed_nodes())

    def saved(self, values: Floats) -> Mapping[str, np.ndarray]:
        return {"item": self.item, "context": self.key, "value": values}

    def restored(self, arrays: SavedArrays) -> Floats:
        """Find each saved value's node by what it stands for, so that a later release may number them otherwise."""
        items = arrays.indices("item", self.item.max() + 1, self.size)
        context = self.context_at(arrays.numbers("context", self.size))
        nodes = self.scores(items, context).index[0]
        if not np.bincount(nodes, minlength=self.size).all():
            raise ValueError("its list of scores is not valid")
        values = np.empty(self.size)
        values[nodes] = arrays.finite("value", self.size)
        return values
