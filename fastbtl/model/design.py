"""The design matrix Z, which has a row for each game and turns theta into the games' gaps."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from fastbtl.compute.arrays import Floats, Ints
from fastbtl.laplacian.graph.edges import Edges, differences
from fastbtl.laplacian.inverse.probes import edge_columns
from fastbtl.model.contrast import Contrast

if TYPE_CHECKING:
    from scipy.sparse import csc_array


class Design(NamedTuple):
    """Z in three parts, each in the form that is fastest for it.

    Attributes
    ----------
    edges
        The scores' columns, which have +1 at one node of each game and -1 at the other.
    further
        The columns of the further terms, or None if the Hessian is a Laplacian.
    inner_size
        The number of columns in those two parts.
    covariates
        The last columns, which are few and dense, with one in each row of this array.
    """

    edges: Edges
    further: Contrast | None
    inner_size: int
    covariates: Floats

    @classmethod
    def of_edges(cls, edges: Edges) -> "Design":
        return cls(edges, None, edges.n, np.empty((0, len(edges.a))))

    @property
    def size(self) -> int:
        return self.inner_size + len(self.covariates)

    def without_covariates(self) -> "Design":
        return self._replace(covariates=self.covariates[:0])

    def select(self, games: Ints) -> "Design":
        edges = Edges(self.edges.a[games], self.edges.b[games], self.edges.n)
        further = None if self.further is None else self.further[games]
        return Design(edges, further, self.inner_size, self.covariates[:, games])

    def gaps(self, theta: Floats, games: slice = slice(None)) -> Floats:
        """Return Z theta, or a run of its rows."""
        gaps = differences(self.edges, theta, games)
        if self.further is not None:
            gaps += self.further[games].times(theta)
        for coefficient, column in zip(theta[self.inner_size : self.size], self.covariates, strict=True):
            gaps += coefficient * column[games]
        return gaps

    def inner_rows(self) -> Contrast:
        """Return the rows of Z without the covariates."""
        across = Contrast.across(self.edges)
        return across if self.further is None else across + self.further

    def scaled_columns(self, factors: Floats, border: Floats) -> "csc_array":
        """Return a column for each game: its `inner_rows` times its factor, above its entries in the `border`."""
        columns = edge_columns(self.edges._replace(n=self.inner_size), factors, border)
        if self.further is None:
            return columns
        return (columns + self.further.as_matrix(columns.shape[0]).T * factors).tocsc()
