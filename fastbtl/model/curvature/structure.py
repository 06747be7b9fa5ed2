"""What a general Hessian keeps from one Newton step to the next: its rows, and its unknowns by item."""

from functools import cached_property
from typing import cast

import numpy as np

from fastbtl.compute.arrays import Floats, Ints, Mask
from fastbtl.laplacian.graph.edges import Edges, incidence_matrix
from fastbtl.model.curvature.forest import Forest
from fastbtl.model.design import Design
from fastbtl.model.priors.gaussian import Gaussian
from fastbtl.model.sparse_rows import SparseRows

_MOST_SEATS = 16  # of one item; each costs up to one more entry for every node, in every step


class Structure:
    """The sparse matrix Z, and a partition of its columns into blocks that are each solved exactly.

    An item's block holds its nodes, and those of its further unknowns that are in most games. Any other unknown is a
    block by itself.

    Attributes
    ----------
    rows
        Z, with the games and then the springs, and nothing in the columns of fixed unknowns.
    nodes
        How many of the unknowns are the scores' own nodes, which come first.
    springs, fixed
        The prior's.
    block
        Each unknown's block.
    seat
        Each free further unknown's place in its block, from 0; -1 for the others.
    """

    def __init__(self, design: Design, prior: Gaussian, owners: Ints) -> None:
        self._design = design
        self.nodes = design.edges.n
        self.springs = prior.springs._replace(n=design.inner_size)
        self.fixed = prior.fixed.positions
        is_free = np.ones(design.inner_size, bool)
        is_free[self.fixed] = False
        self.rows = _with_springs(cast(SparseRows, design.inner), self.springs, is_free)

        is_further = is_free & (np.arange(len(is_free)) >= self.nodes)
        self.block, self.seat = _blocks(owners, is_further, self.rows)
        self._springs_of_nodes = np.count_nonzero(self.springs.a < self.nodes)  # they come first

    def prior_forest(self, conductance: Floats, shift: Floats) -> Forest:
        """Return the prior's precision."""
        return Forest(self.springs, conductance[self._design.rows :], shift, self.fixed)

    def nodes_forest(self, conductance: Floats, shift: Floats) -> Forest:
        """Return the block of the scores' nodes, without the entries between different items."""
        nodes = self.nodes
        count = self._springs_of_nodes
        springs = Edges(self.springs.a[:count], self.springs.b[:count], nodes)
        diagonal = self._design.at_nodes(conductance[: self._design.rows]) + shift[:nodes]
        return Forest(springs, conductance[self._design.rows :][:count], diagonal, self.fixed[self.fixed < nodes])

    def on_graph(self, conductance: Floats, shift: Floats) -> tuple[Floats, Floats]:
        """Go from the rows' conductances and the unknowns' shift to those of the graph on the scores' nodes."""
        design = self._design
        of_games, of_springs = np.split(conductance[: design.rows + self._springs_of_nodes], [design.rows])
        shift = shift[: self.nodes]
        if design.stand_in is not None:
            of_games, of_unpaired = design.stand_in.weights(of_games, design.at_nodes(of_games))
            shift = shift + of_unpaired
        return np.concatenate([of_games, of_springs]), shift

    @cached_property
    def pieces(self) -> tuple[SparseRows, Ints]:
        """The rows of Z, each cut into its parts within single blocks, and the row that each part came from."""
        import scipy.sparse as sp

        entries = self.rows.matrix.tocoo()
        blocks = int(self.block.max()) + 1
        keys = entries.row.astype(np.int64) * blocks + self.block[entries.col]
        pieces, piece_of_entry = np.unique(keys, return_inverse=True)
        matrix = sp.csr_array((entries.data, (piece_of_entry, entries.col)), (len(pieces), self.rows.width))
        return SparseRows(matrix), pieces // blocks


def _with_springs(games: SparseRows, springs: Edges, is_free: Mask) -> SparseRows:
    import scipy.sparse as sp

    if not len(springs.a) and is_free.all():
        return games
    of_springs = incidence_matrix(springs).astype(games.matrix.dtype)
    rows = sp.vstack([games.matrix, of_springs], format="csr")
    rows.data *= is_free[rows.indices]
    rows.eliminate_zeros()
    return SparseRows(rows)


def _blocks(owners: Ints, is_further: Mask, rows: SparseRows) -> tuple[Ints, Ints]:
    further = np.flatnonzero(is_further)
    if len(further):
        uses = rows.magnitudes().weighted_sum(np.ones(len(rows)))
        further = further[np.lexsort((-uses[further], owners[further]))]
    seat = np.full(len(owners), -1)
    seat[further] = np.arange(len(further)) - np.searchsorted(owners[further], owners[further])
    stands_alone = (owners < 0) | (seat >= _MOST_SEATS)
    seat[stands_alone & is_further] = 0
    block = np.where(stands_alone, owners.max() + np.cumsum(stands_alone), owners)
    return block, seat
