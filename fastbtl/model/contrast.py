"""Linear combinations of the unknowns. Every score, gap and prediction is one."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol, Self

import numpy as np

from fastbtl.compute.arrays import Floats, Ints, Mask
from fastbtl.compute.threads import in_chunks
from fastbtl.laplacian.graph.edges import Edges

if TYPE_CHECKING:
    from scipy.sparse import csr_array


class Combinations(Protocol):
    """Some rows over theta, in any form, whose variances can be found."""

    def __len__(self) -> int: ...

    def __getitem__(self, rows: slice | Mask | Ints) -> Self: ...

    def sums_of_squares(self, columns: Floats) -> Floats: ...

    def as_columns(self, size: int) -> Floats: ...

    def quadratic_forms(self, matrix: Floats) -> tuple[Floats, Floats]: ...


@dataclass(frozen=True)
class Contrast:
    """Some sparse rows over theta. Row r is the sum over entries e of weight[e, r] times theta[index[e, r]].

    The quantity that a row stands for may also hold noise that no game informs, such as the drift since an item last
    played. `unseen_variance` is the variance of that noise. NaN marks a row that does not exist, as `only_where` does.
    """

    index: Ints
    weight: Floats
    unseen_variance: Floats

    @classmethod
    def picking(cls, unknowns: Ints, weight: Floats | float = 1.0) -> "Contrast":
        """Take one unknown in each row, times its weight. An unknown of -1 stands for none."""
        weights = np.where(unknowns >= 0, weight, 0.0)
        return cls(np.maximum(unknowns, 0)[None], weights[None], np.zeros(len(unknowns)))

    @classmethod
    def across(cls, edges: Edges) -> "Contrast":
        """Take the unknown at each edge's first end, less that at its second."""
        rows = len(edges.a)
        signs = np.broadcast_to([[1.0], [-1.0]], (2, rows))
        return cls(np.array([edges.a, edges.b]), signs, np.zeros(rows))

    @classmethod
    def weighing(cls, weights: Floats) -> "Contrast":
        """Take all of a few unknowns in every row. `weights` has the shape (unknowns, rows)."""
        index = np.broadcast_to(np.arange(len(weights))[:, None], weights.shape)
        return cls(index, weights, np.zeros(weights.shape[1]))

    @classmethod
    def unseen(cls, variance: Floats) -> "Contrast":
        """Take no unknown, but only noise of this variance."""
        rows = len(variance)
        return cls(np.empty((0, rows), np.int64), np.empty((0, rows)), variance)

    def __len__(self) -> int:
        return len(self.unseen_variance)

    def __getitem__(self, rows: slice | Mask | Ints) -> "Contrast":
        return Contrast(self.index[:, rows], self.weight[:, rows], self.unseen_variance[rows])

    def __add__(self, other: "Contrast") -> "Contrast":
        """Add row to row. The unseen parts of the two are taken to be independent."""
        index = np.concatenate([self.index, other.index])
        weight = np.concatenate([self.weight, other.weight])
        return Contrast(index, weight, self.unseen_variance + other.unseen_variance)

    def __neg__(self) -> "Contrast":
        return Contrast(self.index, -self.weight, self.unseen_variance)

    def __sub__(self, other: "Contrast") -> "Contrast":
        return self + -other

    @property
    def exists(self) -> Mask:
        """The rows that stand for something. A score before its item's first game does not."""
        return ~np.isnan(self.unseen_variance)

    def only_where(self, exists: Mask) -> "Contrast":
        """Mark the other rows as standing for nothing."""
        return Contrast(self.index, self.weight, np.where(exists, self.unseen_variance, np.nan))

    def zeroed(self, rows: Mask) -> "Contrast":
        """Make these rows exactly 0."""
        return Contrast(self.index, np.where(rows, 0.0, self.weight), np.where(rows, 0.0, self.unseen_variance))

    def moved(self, start: int) -> "Contrast":
        """Go from the numbering of one term's block to that of theta, in which the block begins at `start`."""
        return Contrast(self.index + start, self.weight, self.unseen_variance) if start else self

    def among(self, unknowns: Ints) -> "Contrast":
        """Go to the numbering of a vector that holds only these unknowns, which are sorted and include its own."""
        return Contrast(np.searchsorted(unknowns, self.index), self.weight, self.unseen_variance)

    def times(self, x: Floats) -> Floats:
        """Multiply the rows by a vector, or by several columns."""
        return np.einsum("er,er...->r...", self.weight, x.take(self.index, axis=0))

    def sums_of_squares(self, columns: Floats) -> Floats:
        """Multiply the rows by several columns, and add up the squares of each row's products."""
        sums = np.empty(len(self))

        def fill(rows: slice) -> None:
            products = self[rows].times(columns)
            sums[rows] = np.einsum("rc,rc->r", products, products)

        in_chunks(fill, len(self))
        return sums

    def quadratic_forms(self, matrix: Floats) -> tuple[Floats, Floats]:
        """Return z' matrix z for each row z, and the part of it that comes from the matrix's diagonal."""
        forms = np.zeros(len(self))
        for index, weight in zip(self.index, self.weight, strict=True):
            products = weight * self.weight * matrix[index, self.index]
            forms = np.vstack([forms, products]).sum(axis=0)
        return forms, np.sum(self.weight**2 * matrix[self.index, self.index], axis=0)

    def parted(self, inner_size: int) -> tuple["Contrast", "Contrast"]:
        """Part the entries on the inner unknowns from those on the border."""
        is_on_border = (self.index >= inner_size).any(axis=1)
        if not is_on_border.any():
            return self, Contrast.unseen(np.zeros(len(self)))
        inner = Contrast(self.index[~is_on_border], self.weight[~is_on_border], self.unseen_variance)
        return inner, Contrast(self.index[is_on_border], self.weight[is_on_border], np.zeros(len(self)))

    def values(self, theta: Floats) -> Floats:
        """Evaluate the rows at theta, with NaN for those that do not exist."""
        return np.where(self.exists, self.times(theta), np.nan)

    def weighted_sum(self, factors: Floats, size: int) -> Floats:
        """Add up the rows, each times its factor, as a vector of `size` unknowns. This is the transposed product."""
        return np.bincount(self.index.ravel(), (self.weight * factors).ravel(), size).astype(float, copy=False)

    def as_columns(self, size: int) -> Floats:
        """Write a few rows out as the columns of a dense array."""
        columns = np.zeros((size, len(self)))
        np.add.at(columns, (self.index, np.arange(len(self))), self.weight)
        return columns

    def as_matrix(self, size: int) -> "csr_array":
        """Write the rows out as a SciPy matrix, in which an entry may be repeated."""
        import scipy.sparse as sp

        start = len(self.index) * np.arange(len(self) + 1)
        integer = sp.get_index_dtype(maxval=max(size, start[-1]))
        index = self.index.T.astype(integer, order="C").ravel()
        return sp.csr_array((self.weight.T.flatten(), index, start.astype(integer)), (len(self), size))
