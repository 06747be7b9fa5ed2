"""A side's score is the sum of its members'. This turns values of members into gaps between sides."""

from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from fastbtl.compute.arrays import INDEX, Floats, Ints
from fastbtl.data.lineups import Lineups
from fastbtl.data.rows import Rows
from fastbtl.laplacian.graph.edges import Edges, differences, incidence_matrix

if TYPE_CHECKING:
    from scipy.sparse import csr_array


class Matchups:
    """Every two sides that meet in some rows. Each such meeting is a row of the design."""

    def __init__(self, rows: Rows) -> None:
        self._rows = rows
        self.sides = rows.sides

    @cached_property
    def _meetings(self) -> Edges:
        return self._rows.opposed(np.arange(len(self.sides), dtype=INDEX), len(self.sides))

    def gaps_in_size(self) -> Floats:
        return differences(self._meetings, self.sides.sizes.astype(float))

    def gaps_in(self, of_items: Floats) -> Floats:
        """Return the sum of some values over the first side's members, less that over the second's."""
        return differences(self._meetings, self.sides.totals(of_items[self.sides.member]))

    def gaps_between(self, of_members: "csr_array") -> "csr_array":
        """Do the same for a row of a matrix for each member of each side. Whatever both sides share cancels."""
        return incidence_matrix(self._meetings).astype(of_members.dtype) @ summed(of_members, self.sides)

    def gaps_between_nodes(self, node_of_member: Ints, size: int) -> "csr_array":
        """Return the rows that have +1 at the first side's nodes and -1 at the second's."""
        import scipy.sparse as sp

        nodes = node_of_member.view(np.int32)
        if self._rows.sets is None:  # a game's members follow each other, and none is on both sides
            signs = self.sides.spread(np.tile(np.array([1, -1], np.int8), self._rows.size))
            return sp.csr_array(
                (signs, nodes, self.sides.start[::2].astype(np.int32)), (self._rows.size, size), copy=True
            )
        entries = np.ones(len(nodes), np.int8), nodes, np.arange(len(nodes) + 1, dtype=np.int32)
        return self.gaps_between(sp.csr_array(entries, (len(nodes), size)))


def summed(of_members: "csr_array", sides: Lineups) -> "csr_array":
    """Add up the rows of each side's members. They are consecutive, so no entry has to move."""
    entries = of_members.data, of_members.indices, of_members.indptr[sides.start]
    return type(of_members)(entries, (len(sides), of_members.shape[1]))
