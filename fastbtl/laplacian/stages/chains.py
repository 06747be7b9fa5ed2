"""For a graph whose vertices are bundled by stiff springs: solve every bundle exactly, as if the others stood still.

What is left is slow only where neighbouring vertices move together, and hat functions of their position span that.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple, cast

import numpy as np
from numpy.typing import DTypeLike, NDArray

from fastbtl.compute.arrays import Floats, Ints, inverted
from fastbtl.compute.blas import serial_blas
from fastbtl.compute.jit import kernel
from fastbtl.compute.lanes import load, store, zero, zeros
from fastbtl.compute.threads import run
from fastbtl.laplacian import tuning
from fastbtl.laplacian.cg import Preconditioner
from fastbtl.laplacian.graph.operator import Graph, Operator, conductance_at, shift_at
from fastbtl.laplacian.graph.topology import Bundles, Topology
from fastbtl.laplacian.stages.stage import Core, Stage


@kernel
def _split_links(first: int, stop: int, graph: Graph, parent: Ints, spring: Floats, leak: Floats) -> None:
    for i in range(first, stop):
        up, rest = 0.0, shift_at(graph, i)
        for k in range(graph.start[i], graph.start[i + 1]):
            other = graph.neighbour[k]
            up += conductance_at(graph, k) * (other == parent[i])
            rest += conductance_at(graph, k) * ((other != parent[i]) & (parent[other] != i))
        spring[i], leak[i] = up, rest


@kernel
def _fold(parent: Ints, spring_then_share: Floats, leak_then_inverse: Floats) -> None:
    for i in range(len(parent) - 1, -1, -1):
        spring, leak = spring_then_share[i], leak_then_inverse[i]
        inverse = 1 / (spring + leak) if spring + leak > 0 else 0.0
        leak_then_inverse[parent[i]] += leak * spring * inverse
        spring_then_share[i], leak_then_inverse[i] = spring * inverse, inverse


class _Hats(NamedTuple):
    """Each vertex lies the `fraction` of the way from its `knot` to the next."""

    knot: Ints
    fraction: NDArray[np.float32]


@kernel
def _up(parent: Ints, share: Floats, hats: _Hats, r: Floats, pushed: Floats, sums: Floats) -> None:
    """Also sums r under each hat, a run of equal knots at a time. `pushed` starts as r."""
    total, moment = zero(r), zero(r)
    for back in range(len(parent)):
        i = np.uint64(len(parent) - 1 - back)
        store(pushed, parent[i], load(pushed, parent[i]) + share[i] * load(pushed, i))
        total += load(r, i)
        moment += hats.fraction[i] * load(r, i)
        knot = hats.knot[i]
        if i == 0 or hats.knot[i - np.uint64(1)] != knot:
            store(sums, knot, load(sums, knot) + total - moment)
            store(sums, knot + 1, load(sums, knot + 1) + moment)
            total, moment = zero(r), zero(r)


@kernel
def _down(
    parent: Ints, share: Floats, inverse: Floats, hats: _Hats, pushed: Floats, coarse: Floats, out: Floats
) -> None:
    for i in range(np.uint64(0), np.uint64(len(parent))):
        own, below = inverse[i] * load(pushed, i) + share[i] * load(pushed, parent[i]), load(coarse, hats.knot[i])
        store(pushed, i, own)
        store(out, i, own + below + hats.fraction[i] * (load(coarse, hats.knot[i] + 1) - below))


def _hats(topology: Topology) -> _Hats:
    position = cast(Bundles, topology.bundles).position
    return _Hats(position.astype(np.uint16), (position % 1).astype(np.float32))


@kernel
def _variances(parent: Ints, share: Floats, inverse: Floats, own: Floats, stretch: Floats) -> None:
    for i in range(len(parent)):
        above = own[parent[i]] if parent[i] != i else 0.0
        own[i] = inverse[i] + share[i] * share[i] * above
        stretch[i] = inverse[i] + (1 - share[i]) * (1 - share[i]) * above if parent[i] != i else 0.0


@kernel
def _hat_energies(graph: Graph, position: Floats, coarse: Floats) -> None:
    for i in range(len(position)):
        own = np.int64(position[i])
        knots, weights = (own, own + 1, own, own), (1 + own - position[i], position[i] - own, 0.0, 0.0)
        for k in range(graph.start[i] - (1 if shift_at(graph, i) else 0), graph.start[i + 1]):
            conductance = shift_at(graph, i)  # the first turn is the shift's, if there is one
            if k >= graph.start[i]:
                there = position[graph.neighbour[k]]
                if there >= position[i]:
                    continue
                conductance, other = conductance_at(graph, k), np.int64(there)
                knots, weights = (
                    (own, own + 1, other, other + 1),
                    (weights[0], weights[1], there - other - 1, other - there),
                )
                if other == own:  # the commonest case, in which two of the four cancel
                    energy = conductance * (position[i] - there) ** 2
                    for one, two in ((0, 0), (0, 1), (1, 0), (1, 1)):
                        coarse[own + one, own + two] += energy if one == two else -energy
                    continue
            for one in range(4):
                for two in range(4):
                    coarse[knots[one], knots[two]] += conductance * weights[one] * weights[two]


class Blocks:
    """The exact inverse of the matrix without the edges between bundles, but with its whole diagonal."""

    def __init__(self, operator: Operator, topology: Topology) -> None:
        self._parent, self._hats = cast(Bundles, topology.bundles).parent, topology.memo(_hats)
        self._share, self._inverse = np.empty((2, operator.size))
        run(_split_links, operator.blocks, operator.graph, self._parent, self._share, self._inverse)
        _fold(self._parent, self._share, self._inverse)
        self.knots = int(self._hats.knot.max()) + 2

    def apply(self, residual: Floats, out: Floats, scratch: Floats, coarse: Floats | None = None) -> None:
        sums = zeros(self.knots, residual)
        scratch[...] = residual
        _up(self._parent, self._share, self._hats, residual, scratch, sums)
        sums[:] = 0 if coarse is None else np.einsum("ij,j...->i...", coarse, sums)
        _down(self._parent, self._share, self._inverse, self._hats, scratch, sums, out)

    def variances(self) -> tuple[Floats, Floats]:
        """Its diagonal, and the variance of each vertex minus its parent."""
        own, stretch = np.empty((2, len(self._parent)))
        _variances(self._parent, self._share, self._inverse, own, stretch)
        return own, stretch


class _TwoLevels(NamedTuple):
    blocks: Blocks
    coarse: Floats
    scratch: Floats

    def apply(self, residual: Floats, out: Floats) -> None:
        self.blocks.apply(residual, out, self.scratch, self.coarse)


class Chains(Stage):
    name, patience = "chains", tuning.CHAINS_PATIENCE

    def __init__(self, core: Core, coarse: Floats | None = None) -> None:
        super().__init__(core)
        bundles = cast(Bundles, core.topology.bundles)
        self._blocks = Blocks(self.operator, core.topology)
        if coarse is None:
            energies = np.zeros((self._blocks.knots,) * 2)
            _hat_energies(self.operator.graph, bundles.position, energies)
            scale = np.sqrt(inverted(np.diag(energies)))
            with serial_blas(10 * energies.size):  # hats with no vertices of their own make it singular
                coarse = (
                    scale
                    * np.linalg.inv(scale * energies * scale[:, None] + 1e-10 * np.eye(len(scale)))
                    * scale[:, None]
                )
        self._coarse = coarse

    def preconditioner(self, like: Floats, dtype: DTypeLike = np.float64, *, linear: bool = False) -> Preconditioner:
        return _TwoLevels(self._blocks, self._coarse, zeros(self.operator.size, like))

    def successor(self) -> Callable[[Core], Stage]:
        return partial(Chains, coarse=self._coarse)

    @property
    def levels(self) -> list[tuple[int, int]]:
        return [*super().levels, (self._blocks.knots, self._blocks.knots - 1)]
