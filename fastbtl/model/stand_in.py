"""A graph whose Laplacian is close enough to the Hessian of games between teams to precondition it.

It joins each member of a side to one of the other side, and so has the same long paths, which are what slows a solve.
A busy player needs only a few of its edges for that. So they are sampled, and then weighed up to the true diagonal.
"""

from typing import NamedTuple

import numpy as np

from fastbtl.compute.arrays import INDEX, Floats, Ints, inverted
from fastbtl.compute.grouping import sum_by
from fastbtl.compute.jit import inlined, kernel
from fastbtl.compute.threads import balanced_blocks, run
from fastbtl.laplacian.graph.edges import Edges, degrees
from fastbtl.model.sparse_rows import SparseRows

_EDGES_KEPT = 24  # for each node, about; with fewer, the solves take more steps than the smaller graph saves
_BALANCING_ROUNDS = 4  # each halves what the sample misses of the diagonal
_GOLDEN = (5**0.5 - 1) / 2  # its multiples fall evenly between whole numbers, and never in a cycle


class StandIn(NamedTuple):
    """The `edges` between opposed members, and the members of a larger side that were left `unpaired`.

    Each edge stands for so many `copies` of itself, since the others were not kept.
    """

    edges: Edges
    row_of_edge: Ints
    copies: Floats
    unpaired: Ints
    row_of_unpaired: Ints

    def weights(self, conductance: Floats, diagonal: Floats) -> tuple[Floats, Floats]:
        """Return the edges' conductances and the nodes' shift, given the rows' conductances and the true diagonal.

        An unpaired member is tied to the ground, since a game between sides of unequal size does tell of the level.
        """
        shift = sum_by(self.unpaired, conductance[self.row_of_unpaired], self.edges.n)
        sampled = self.copies * conductance[self.row_of_edge]
        for _ in range(_BALANCING_ROUNDS if np.any(self.copies > 1) else 0):
            shortfall = np.sqrt(diagonal * inverted(degrees(self.edges, sampled) + shift))
            _scale_by_ends(self.edges, shortfall, sampled)
        return sampled, shift


@kernel
def _scale_by_ends(edges: Edges, factors: Floats, values: Floats) -> None:
    for e in range(len(values)):
        values[e] *= factors[edges.a[e]] * factors[edges.b[e]]


@inlined
def _next_of_side(sign: Ints, entry: int, stop: int, side: int) -> int:
    while entry < stop and sign[entry] != side:
        entry += 1
    return entry


@kernel
def _pair_members(first: int, last: int, start: Ints, node: Ints, sign: Ints, claim: Floats, found: Ints) -> int:
    """Pair the k-th member of each side with the k-th of the other, and keep some of the pairs.

    The chance to be kept is the sum of the two nodes' `claim`, which is less for a node with more games.
    Each row of `found` gets two nodes and their row of the design, with the one node twice if it has no partner.
    """
    count = 0
    for row in range(first, last):
        stop = start[row + 1]
        of_a = _next_of_side(sign, start[row], stop, 1)
        of_b = _next_of_side(sign, start[row], stop, -1)
        while of_a < stop or of_b < stop:
            a = node[of_a if of_a < stop else of_b]
            b = node[of_b if of_b < stop else of_a]
            uniform = of_a * _GOLDEN - np.floor(of_a * _GOLDEN)
            if a == b or uniform < claim[a] + claim[b]:
                found[count, 0], found[count, 1], found[count, 2] = a, b, row
                count += 1
            of_a = _next_of_side(sign, of_a + 1, stop, 1)
            of_b = _next_of_side(sign, of_b + 1, stop, -1)
    return count


def stand_in_for(gaps: SparseRows, nodes: int) -> StandIn:
    """Make the graph for rows of +1 and -1."""
    matrix = gaps.matrix
    claim = _EDGES_KEPT / 2 * inverted(gaps.gram_diagonal(np.ones(len(gaps))))

    def in_block(first: int, stop: int) -> Ints:
        found = np.empty((matrix.indptr[stop] - matrix.indptr[first], 3), INDEX)
        return found[: _pair_members(first, stop, matrix.indptr, matrix.indices, matrix.data, claim, found)].copy()

    a, b, row = np.concatenate(run(in_block, balanced_blocks(matrix.indptr))).T
    is_pair = a != b
    edges = Edges(a[is_pair], b[is_pair], nodes)
    copies = 1 / np.minimum(claim[edges.a] + claim[edges.b], 1)
    return StandIn(edges, row[is_pair], copies, a[~is_pair], row[~is_pair])
