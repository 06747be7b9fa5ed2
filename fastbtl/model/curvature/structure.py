"""What a general Hessian keeps from one Newton step to the next: its rows, and its unknowns by item."""

from typing import TYPE_CHECKING

import numpy as np

from fastbtl.compute.arrays import Ints, Mask
from fastbtl.model.contrast import Contrast
from fastbtl.model.design import Design
from fastbtl.model.priors.gaussian import Gaussian

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_MOST_SEATS = 16  # of one item; each costs up to one more entry for every node, in every step


class Structure:
    """The sparse matrix Z, and a partition of its columns into blocks that are each solved exactly.

    An item's block holds its nodes, and those of its further unknowns that are in most games. Any other unknown is a
    block by itself.

    Attributes
    ----------
    rows
        Z, with the games and then the springs, and nothing in the columns of fixed unknowns.
    springs, fixed
        The prior's.
    block
        Each unknown's block.
    seat
        Each free further unknown's place in its block, from 0; -1 for the others.
    pieces, row_of_piece
        The rows of Z, each cut into its parts within single blocks, and the row that each part came from.
    """

    def __init__(self, design: Design, prior: Gaussian, owners: Ints) -> None:
        import scipy.sparse as sp

        size = design.inner_size
        self.springs = prior.springs
        self.fixed = prior.fixed.positions
        is_free = np.ones(size, bool)
        is_free[self.fixed] = False

        parts = [design.inner_rows().as_matrix(size), Contrast.across(prior.springs).as_matrix(size)]
        self.rows: csr_array = sp.vstack(parts, format="csr")
        self.rows.data *= is_free[self.rows.indices]
        self.rows.sum_duplicates()
        self.rows.eliminate_zeros()

        is_further = is_free & (np.arange(size) >= design.edges.n)
        self.block, self.seat = _blocks(owners, is_further, uses=np.bincount(self.rows.indices, minlength=size))
        self.pieces, self.row_of_piece = _cut_by_block(self.rows, self.block)


def _blocks(owners: Ints, is_further: Mask, uses: Ints) -> tuple[Ints, Ints]:
    further = np.flatnonzero(is_further)
    further = further[np.lexsort((-uses[further], owners[further]))]
    seat = np.full(len(owners), -1)
    seat[further] = np.arange(len(further)) - np.searchsorted(owners[further], owners[further])
    stands_alone = (owners < 0) | (seat >= _MOST_SEATS)
    seat[stands_alone & is_further] = 0
    block = np.where(stands_alone, owners.max() + np.cumsum(stands_alone), owners)
    return block, seat


def _cut_by_block(rows: "csr_array", block: Ints) -> tuple["csr_array", Ints]:
    import scipy.sparse as sp

    entries = rows.tocoo()
    blocks = int(block.max()) + 1
    pieces, piece_of_entry = np.unique(entries.row.astype(np.int64) * blocks + block[entries.col], return_inverse=True)
    matrix = sp.csr_array((entries.data, (piece_of_entry, entries.col)), (len(pieces), rows.shape[1]))
    return matrix, pieces // blocks
