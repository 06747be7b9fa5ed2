"""The design matrix Z, which has a row for each game and turns theta into the games' gaps."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from fastbtl.compute.arrays import Floats, Ints, Mask
from fastbtl.laplacian.graph.edges import Edges, degrees, differences, touching
from fastbtl.laplacian.inverse.probes import edge_columns
from fastbtl.model.contrast import Combinations, Contrast
from fastbtl.model.sparse_rows import SparseRows
from fastbtl.model.stand_in import StandIn

if TYPE_CHECKING:
    from scipy.sparse import csc_array


class Design(NamedTuple):
    """Z in parts, each in the form that is fastest for it.

    Attributes
    ----------
    edges
        The graph on the scores' nodes. It has an edge for each row, unless it is that of a `stand_in`.
    border
        The last columns, which are few and dense, with one in each row of this array.
    inner
        All the other columns, or None if they are just +1 at one end of each edge and -1 at the other.
    stand_in
        For teams, how the edges stand for the rows.
    """

    edges: Edges
    border: Floats
    inner: SparseRows | None = None
    stand_in: StandIn | None = None

    @classmethod
    def of_edges(cls, edges: Edges) -> "Design":
        return cls(edges, np.empty((0, len(edges.a))))

    @property
    def rows(self) -> int:
        return self.border.shape[1]

    @property
    def inner_size(self) -> int:
        return self.edges.n if self.inner is None else self.inner.width

    @property
    def size(self) -> int:
        return self.inner_size + len(self.border)

    def without_border(self) -> "Design":
        return self._replace(border=self.border[:0])

    def gaps(self, theta: Floats, games: slice = slice(None)) -> Floats:
        """Return Z theta, or a run of its rows."""
        gaps = differences(self.edges, theta, games) if self.inner is None else self.inner.times(theta, games)
        for coefficient, column in zip(theta[self.inner_size : self.size], self.border, strict=True):
            gaps += coefficient * column[games]
        return gaps

    def inner_rows(self) -> Combinations:
        """Return the rows of Z without the border."""
        return Contrast.across(self.edges) if self.inner is None else self.inner

    def at_nodes(self, values: Floats) -> Floats:
        """Add up one value a row, for each node over the rows that involve it."""
        if self.inner is None:
            return degrees(self.edges, values)
        return self.inner.gram_diagonal(values)[: self.edges.n]

    def involving(self, nodes: Mask) -> Ints:
        """Find the rows that involve any of these nodes."""
        if self.inner is None:
            return touching(self.edges, nodes)
        flags = np.pad(nodes.astype(float), (0, self.inner_size - len(nodes)))
        return np.flatnonzero(self.inner.magnitudes().times(flags))

    def scaled_columns(self, factors: Floats, border: Floats, games: Ints | slice = slice(None)) -> "csc_array":
        """Return a column for each of some games: its `inner_rows` times its factor, above its part of `border`."""
        if self.inner is None:
            return edge_columns(self.edges.select(games), factors, border)
        import scipy.sparse as sp

        of_inner = self.inner[games].scaled(factors)
        return sp.hstack([of_inner, sp.csr_array(border.T)], format="csr").T
