"""For a graph whose vertices are bundled by stiff springs: solve every bundle exactly, as if the others stood still.

What is left is slow only where neighbouring vertices move together, and hat functions of their position span that.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple, cast

import numpy as np
from numpy.typing import NDArray

from fastbtl.compute.arrays import INDEX, Floats, Ints, inverted
from fastbtl.compute.blas import serial_blas
from fastbtl.compute.calls import Call
from fastbtl.compute.grouping import looked_up, places_in
from fastbtl.compute.jit import kernel, pass_kernel, summing_kernel
from fastbtl.compute.lanes import load, store, zero, zeros
from fastbtl.compute.schedules import Pass
from fastbtl.compute.threads import balanced_blocks, run_both
from fastbtl.compute.vectors import take
from fastbtl.laplacian import tuning
from fastbtl.laplacian.core import Core
from fastbtl.laplacian.graph.bundles import BundleFactor, Bundles, factor_bundles, panel_bounds, solve_bundles
from fastbtl.laplacian.graph.edges import Edges
from fastbtl.laplacian.graph.topology import Topology
from fastbtl.laplacian.stages.stage import Stage

_RIDGE = 1e-10  # on the scaled matrix of the hats, which is singular if one has no vertices of its own


class _Hats(NamedTuple):
    """The vertices from start[s] to start[s + 1] lie between knot[s] and the next, each the `fraction` of the way.

    Block b of a pass has the stretches s from bounds[b] to bounds[b + 1].
    """

    start: Ints
    knot: Ints
    fraction: NDArray[np.float32]
    bounds: Ints


def _hats(topology: Topology) -> _Hats:
    """Split the core's rows into stretches that lie between the same two knots."""
    position = take(cast(Bundles, topology.bundles).position, topology.core_order, np.empty(topology.edges.n))
    knot = position.astype(INDEX)
    start = np.r_[0, np.flatnonzero(knot[1:] != knot[:-1]) + 1, len(knot)].astype(INDEX)
    bounds = np.array([0, *(stop for _, stop in balanced_blocks(start))])
    return _Hats(start, knot[start[:-1]], (position - knot).astype(np.float32), bounds)


def _bundles_in_core(topology: Topology) -> tuple[Ints, Ints]:
    """Return the row of each row's parent, and the bounds of the panels."""
    bundles = cast(Bundles, topology.bundles)
    order = topology.core_order
    parent_row = looked_up(places_in(order), looked_up(bundles.parent, order))
    return parent_row, panel_bounds(bundles)


@kernel
def _add_energies(edges: Edges, conductance: Floats, shift: Floats, position: Floats, energies: Floats) -> None:
    """Add H'AH to `energies`, where H has a hat in each column."""
    for i in range(len(shift)):
        if shift[i]:
            knot = np.int64(position[i])
            heights = 1 + knot - position[i], position[i] - knot
            for one in range(2):
                for two in range(2):
                    energies[knot + one, knot + two] += shift[i] * heights[one] * heights[two]
    for e in range(len(edges.a)):
        here = position[edges.a[e]]
        there = position[edges.b[e]]
        if here == there:
            continue
        weight = conductance[e] if len(conductance) else 1.0
        near = np.int64(here)
        far = np.int64(there)
        if near == far:  # the commonest case, in which two of the four hats cancel
            energy = weight * (here - there) ** 2
            energies[near, near] += energy
            energies[near + 1, near + 1] += energy
            energies[near, near + 1] -= energy
            energies[near + 1, near] -= energy
            continue
        knots = near, near + 1, far, far + 1
        drops = 1 + near - here, here - near, there - far - 1, far - there
        for one in range(4):
            for two in range(4):
                energies[knots[one], knots[two]] += weight * drops[one] * drops[two]


def _coarse_inverse(core: Core) -> Floats:
    """Return the inverse of H'AH, where H has a hat in each column."""
    position = cast(Bundles, core.topology.bundles).position
    knots = int(position.max()) + 2  # from 0 to the one after the last vertex
    energies = np.zeros((knots, knots))
    _add_energies(core.topology.edges, core.conductance, core.shift, position, energies)
    scale = np.sqrt(inverted(np.diag(energies)))
    both_scales = np.outer(scale, scale)
    scaled = both_scales * energies + _RIDGE * np.eye(knots)
    with serial_blas(10 * energies.size):
        return np.asarray(both_scales * np.linalg.inv(scaled))


@summing_kernel
def _sum_stretches(block: int, hats: _Hats, r: Floats, z: Floats, moments: Floats) -> None:
    """Copy r to z, and put each stretch's sums of r and of fraction r in two rows of `moments`."""
    for s in range(hats.bounds[block], hats.bounds[block + 1]):
        total = zero(r)
        moment = zero(r)
        for i in range(hats.start[s], hats.start[s + 1]):
            store(z, i, load(r, i))
            total += load(r, i)
            moment += hats.fraction[i] * load(r, i)
        store(moments, 2 * s, total)
        store(moments, 2 * s + 1, moment)


@pass_kernel
def _solve_knots(block: int, hats: _Hats, inverse: Floats, moments: Floats, heights: Floats) -> None:
    """Solve for the height of each hat, from the `moments` of the stretches."""
    for knot in range(len(heights)):
        store(heights, knot, zero(heights))
    for s in range(len(hats.knot)):
        on_right = load(moments, 2 * s + 1)
        on_left = load(moments, 2 * s) - on_right
        left_row = inverse[hats.knot[s]]
        right_row = inverse[hats.knot[s] + 1]
        for knot in range(len(heights)):
            store(heights, knot, load(heights, knot) + left_row[knot] * on_left + right_row[knot] * on_right)


@pass_kernel
def _add_hats(block: int, hats: _Hats, heights: Floats, z: Floats) -> None:
    """Add to z the function that has these heights at the knots, and is linear between them."""
    for s in range(hats.bounds[block], hats.bounds[block + 1]):
        first = load(heights, hats.knot[s])
        rise = load(heights, hats.knot[s] + 1) - first
        for i in range(hats.start[s], hats.start[s + 1]):
            store(z, i, load(z, i) + first + hats.fraction[i] * rise)


class Chains(Stage):
    """Solves each bundle exactly, and adds a correction by hats. An earlier stage's `coarse` inverse can be reused."""

    name = "chains"
    patience = tuning.CHAINS_PATIENCE

    def __init__(self, core: Core, coarse: Floats | None = None) -> None:
        super().__init__(core)
        if coarse is None:
            _, coarse = run_both(self._set_up_fine_level, partial(_coarse_inverse, core))
        else:
            self._set_up_fine_level()
        self._coarse = coarse

    def _set_up_fine_level(self) -> None:
        """Factor the bundles, and lay the factor and the hats out in the order of the core's rows."""
        core = self.core
        topology = core.topology
        bundles = cast(Bundles, topology.bundles)
        _, share, inverse_pivot = factor_bundles(bundles, topology.edges, core.conductance, core.shift, core.precision)
        share = take(share, core.vertices, np.empty_like(share))
        inverse_pivot = take(inverse_pivot, core.vertices, np.empty_like(inverse_pivot))
        parent, self._panel_bounds = topology.memo(_bundles_in_core)
        self._factor = BundleFactor(parent, share, inverse_pivot)
        self._hats = topology.memo(_hats)

    def passes(self, r: Floats, z: Floats) -> list[Pass]:
        hats = self._hats
        blocks = len(hats.bounds) - 1
        moments = zeros(2 * len(hats.knot), r)
        heights = zeros(len(self._coarse), r)
        return [
            Call(_sum_stretches, blocks, hats, r, z, moments),
            Call(solve_bundles, len(self._panel_bounds) - 1, self._panel_bounds, self._factor, z),
            Call(_solve_knots, 1, hats, self._coarse, moments, heights),
            Call(_add_hats, blocks, hats, heights, z),
        ]

    def next_set_up(self) -> Callable[[Core], Stage]:
        return partial(Chains, coarse=self._coarse)

    @property
    def levels(self) -> list[tuple[int, int]]:
        knots = len(self._coarse)
        return [*super().levels, (knots, knots - 1)]
