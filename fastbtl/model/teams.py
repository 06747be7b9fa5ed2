"""What teams add to the model: a side's score is the sum of its members', and a graph stands in for such sums.

The gap between two teams involves many nodes, so the Hessian is no Laplacian. The graph that stands in for it joins
each member of a side to one of the other side. It has the same diagonal, and the same long paths that slow a solve.
"""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from fastbtl.compute.arrays import INDEX, Floats, Ints
from fastbtl.compute.grouping import sum_by
from fastbtl.compute.jit import kernel
from fastbtl.data.lineups import Lineups
from fastbtl.data.rows import Rows
from fastbtl.laplacian.graph.edges import Edges, differences, incidence_matrix

if TYPE_CHECKING:
    from scipy.sparse import csr_array


class Matchups:
    """Every two sides that meet in some rows. Each such meeting is a row of the design."""

    def __init__(self, rows: Rows) -> None:
        self.sides = rows.sides
        self._meetings = rows.opposed(np.arange(len(self.sides), dtype=INDEX), len(self.sides))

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

        members = len(node_of_member)
        entries = np.ones(members, np.int8), node_of_member.view(np.int32), np.arange(members + 1, dtype=np.int32)
        return self.gaps_between(sp.csr_array(entries, (members, size)))


def summed(of_members: "csr_array", sides: Lineups) -> "csr_array":
    """Add up the rows of each side's members. They are consecutive, so no entry has to move."""
    entries = of_members.data, of_members.indices, of_members.indptr[sides.start]
    return type(of_members)(entries, (len(sides), of_members.shape[1]))


class StandIn(NamedTuple):
    """The `edges` between opposed members, and the members of a larger side that were left `unpaired`."""

    edges: Edges
    row_of_edge: Ints
    unpaired: Ints
    row_of_unpaired: Ints

    def shift(self, conductance: Floats) -> Floats:
        """Tie each unpaired member to the ground. A game between sides of unequal size does tell of the level."""
        return sum_by(self.unpaired, conductance[self.row_of_unpaired], self.edges.n)


@kernel
def _pair_members(start: Ints, node: Ints, sign: Ints, stand_in: StandIn) -> tuple[int, int]:
    """Pair the k-th member of each side with the k-th of the other. Return how many edges and unpaired there are."""
    edges = 0
    unpaired = 0
    for row in range(len(start) - 1):
        stop = start[row + 1]
        of_a = of_b = start[row]
        while True:
            while of_a < stop and sign[of_a] < 0:
                of_a += 1
            while of_b < stop and sign[of_b] > 0:
                of_b += 1
            if of_a < stop and of_b < stop:
                stand_in.edges.a[edges] = node[of_a]
                stand_in.edges.b[edges] = node[of_b]
                stand_in.row_of_edge[edges] = row
                edges += 1
            elif of_a < stop or of_b < stop:
                stand_in.unpaired[unpaired] = node[min(of_a, of_b)]
                stand_in.row_of_unpaired[unpaired] = row
                unpaired += 1
            else:
                break
            of_a += 1
            of_b += 1
    return edges, unpaired


def stand_in_for(gaps: "csr_array", nodes: int) -> StandIn:
    """Make the graph for rows of +1 and -1."""
    a, b, row_of_edge = np.empty((3, gaps.nnz // 2), INDEX)
    unpaired, row_of_unpaired = np.empty((2, gaps.nnz), INDEX)
    room = StandIn(Edges(a, b, nodes), row_of_edge, unpaired, row_of_unpaired)
    edges, left = _pair_members(gaps.indptr, gaps.indices, gaps.data, room)
    graph = Edges(a[:edges], b[:edges], nodes)
    return StandIn(graph, row_of_edge[:edges], unpaired[:left].copy(), row_of_unpaired[:left].copy())
