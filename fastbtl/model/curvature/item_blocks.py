"""The exact inverse of each item's own block of a general Hessian.

The terms of one item are nearly confounded: raising its score and lowering all its offsets changes no gap, and only
the prior resists. Solving each item's unknowns together removes those slow directions from an iteration, and accounts
for most of the variance of a score.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from fastbtl.compute.arrays import Floats, inverted
from fastbtl.compute.grouping import sum_by
from fastbtl.model.contrast import Contrast
from fastbtl.model.curvature.structure import Structure

if TYPE_CHECKING:
    from scipy.sparse import csr_array


class ItemBlocks:
    """The inverse is that of each item's nodes alone, plus R R'.

    R has a column for each further unknown. Gram-Schmidt, in the inner product of the blocks, makes it orthogonal to
    the item's nodes and to its earlier seats. Since blocks do not overlap, one vector serves a seat in all of them.
    """

    def __init__(self, structure: Structure, conductance: Floats, shift: Floats) -> None:
        import scipy.sparse as sp

        self._structure = structure
        self._nodes = structure.nodes_forest(conductance, shift)
        self._factor: csr_array = sp.csr_array((len(shift), 0))
        if structure.seat.max() < 0:
            return
        pieces, row_of_piece = structure.pieces
        piece_conductance = conductance[row_of_piece]

        def multiply(x: Floats) -> Floats:
            return pieces.gram_times(piece_conductance, x) + shift * x

        for seat in range(structure.seat.max() + 1):
            unknowns = (structure.seat == seat).astype(float)
            direction = unknowns - self.solve(multiply(unknowns))
            energy = sum_by(structure.block, direction * multiply(direction))
            direction *= np.sqrt(inverted(energy))[structure.block]
            self._factor = sp.hstack([self._factor, self._column_for_each_block(direction)], format="csr")

    def _column_for_each_block(self, direction: Floats) -> "csr_array":
        import scipy.sparse as sp

        block = self._structure.block
        used = np.flatnonzero(direction)
        start = np.r_[0, np.cumsum(direction != 0)]
        return sp.csr_array((direction[used], block[used], start), (len(block), block.max() + 1))

    def solve(self, rhs: Floats, solve_nodes: Callable[[Floats], Floats] | None = None) -> Floats:
        """Apply the inverse. With `solve_nodes`, a solve of the whole graph takes the place of that of each item."""
        count = self._structure.nodes
        x = self._factor @ (self._factor.T @ rhs)
        x[:count] += (solve_nodes or self._nodes.solve)(rhs[:count].copy())
        return x

    def first_block(self, contrast: Contrast) -> Contrast:
        """Keep the entries that are in the same block as each row's first."""
        block = self._structure.block[contrast.index]
        return Contrast(contrast.index, contrast.weight * (block == block[0]), contrast.unseen_variance)

    def variances(self, contrast: Contrast) -> Floats:
        """Return the variances, under this inverse, of rows whose first entry is their node if they have one."""
        count = self._structure.nodes
        is_node = contrast.index < count
        on_nodes = Contrast(contrast.index * is_node, contrast.weight * is_node, contrast.unseen_variance)
        through_factor = contrast.as_matrix(self._factor.shape[0]) @ self._factor
        return self._nodes.variances(on_nodes) + through_factor.power(2).sum(axis=1)
