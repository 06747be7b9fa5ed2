"""What drift and groups share: several nodes for each item, tied together by springs.

The first such term of a fit takes the place of the plain scores. Each of its nodes is then a whole score, a game still
joins two nodes, and the Hessian stays a Laplacian. Any further one is an offset from those scores: the same nodes on
the same springs, with their roots held at 0.
"""

from typing import Self

import numpy as np

from fastbtl.compute.arrays import INDEX, Floats, Ints
from fastbtl.data.rows import Rows
from fastbtl.laplacian.graph.bundles import Bundles
from fastbtl.laplacian.graph.edges import Edges
from fastbtl.model.likelihoods.margin import unit_of_score
from fastbtl.model.priors.gaussian import Fixed, Gaussian
from fastbtl.model.spec import Spec
from fastbtl.model.terms.scores import ScorePrior, Scores

_UNMEASURABLE = 1e-7  # a variance times an item's games; no score could move by more than this


def is_measurable(variance: float, rows: Rows, spec: Spec) -> bool:
    """Tell whether scores that vary by this much can be told from constant ones.

    If they cannot, their springs would also be too stiff to compute with.
    """
    most_games = rows.by_item(rows.row_weights).max()
    return bool(variance * most_games > _UNMEASURABLE * unit_of_score(rows, spec) ** 2)


class VaryingScores(Scores):
    """Each item has one root node, which has the prior of its score. Its other nodes hang on earlier ones by springs.

    Attributes
    ----------
    parent
        The node that each one hangs on. A root is its own parent.
    length
        The variance of each node less its parent, in units of the scale squared.
    position
        Each node's place along a line on which its opponents are close, as `Bundles` describes.
    node_of_member
        The node of each member of each side, in the rows that it was built from.
    """

    owner: Ints
    parent: Ints
    length: Floats
    position: Floats
    node_of_member: Ints
    _is_offset = False

    def as_offset(self) -> Self:
        """Return the term that adds this variation to the scores of another."""
        other = self.under(ScorePrior())
        other._is_offset = True  # noqa: SLF001
        return other

    def of_members(self, rows: Rows) -> Ints:
        return self.node_of_member

    def prior(self) -> Gaussian:
        is_root = self.parent == np.arange(self.size, dtype=INDEX)
        children = np.flatnonzero(~is_root)
        springs = Edges(children.astype(INDEX), self.parent.take(children), self.size)
        stiffness = 1 / (self.scale**2 * self.length.take(children))
        if self._is_offset:
            roots = np.flatnonzero(is_root)
            return Gaussian(self.size, springs=springs, stiffness=stiffness, fixed=Fixed(roots, np.zeros(len(roots))))
        prior = super().prior()
        if len(prior.shift):
            prior.shift[:] *= is_root
        return prior._replace(springs=springs, stiffness=stiffness)

    def bundles(self) -> Bundles:
        nodes = np.arange(self.size, dtype=INDEX)
        parent = self.parent
        fixed = self.fixed_nodes().positions
        if len(fixed):  # the solver's graph has no edges at fixed nodes
            is_fixed = np.isin(nodes, fixed)
            parent = np.where(is_fixed | is_fixed[parent], nodes, parent)
        return Bundles(parent, np.flatnonzero(parent == nodes), self.owner, self.position)
