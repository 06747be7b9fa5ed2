"""One step of flexible preconditioned conjugate gradients (Notay), as a list of passes."""

from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import DTypeLike

from fastbtl.compute.arrays import Floats, Ints
from fastbtl.compute.calls import Call
from fastbtl.compute.jit import inlined, pass_kernel
from fastbtl.compute.lanes import WIDTH, ratio
from fastbtl.compute.schedules import Pass
from fastbtl.compute.tiles import put_tile, tile, tiled_zeros, zero_tile
from fastbtl.laplacian.iteration.sharing import partial_sums, tiles_of, whole_sum

Preconditioner = Callable[[Floats, Floats], list[Pass]]  # from r and z, the passes that put a solution for r in z


class Product(Protocol):
    """A matrix of `size` rows, which `bounds` split into blocks."""

    @property
    def size(self) -> int: ...
    @property
    def bounds(self) -> Ints: ...

    def product_pass(self, x: Floats, out: Floats, energy: Floats) -> Pass:
        """out = A x, with x . A x as `partial_sums` in `energy`."""


class Sums(NamedTuple):
    """The `partial_sums` of a step's dot products, and a tile with 1 for each column that is still `active`."""

    zr: Floats
    zq: Floats
    pq: Floats
    rr: Floats
    active: Floats


@pass_kernel
def _overlap(block: int, bounds: Ints, z: Floats, r: Floats, q: Floats, sums: Sums) -> None:
    with_r, with_q = zero_tile(), zero_tile()
    for t in range(*tiles_of(block, bounds, z)):
        with_r += tile(z, t) * tile(r, t)
        with_q += tile(z, t) * tile(q, t)
    put_tile(sums.zr, block, with_r)
    put_tile(sums.zq, block, with_q)


@pass_kernel
def _turn(block: int, bounds: Ints, z: Floats, p: Floats, sums: Sums, conjugate: bool) -> None:
    """p = z, less its part along the last direction. A finished column keeps its direction."""
    along = ratio(whole_sum(sums.zq, z), whole_sum(sums.pq, z)) if conjugate else zero_tile()
    active = tile(sums.active, 0)
    kept = (1.0 - active) - active * along
    for t in range(*tiles_of(block, bounds, z)):
        put_tile(p, t, active * tile(z, t) + kept * tile(p, t))


@inlined
def step_length(sums: Sums, like: Floats) -> Floats:
    """The best one along p, or 0 for a finished column."""
    return tile(sums.active, 0) * ratio(whole_sum(sums.zr, like), whole_sum(sums.pq, like))


@pass_kernel
def _descend(
    block: int, bounds: Ints, p: Floats, q: Floats, x: Floats, r: Floats, sums: Sums, from_zero: bool, fixed: float
) -> None:
    """x += length p, and r -= length q."""
    length = zero_tile() + fixed if fixed else step_length(sums, r)
    squares = zero_tile()
    for t in range(*tiles_of(block, bounds, r)):
        put_tile(x, t, length * tile(p, t) if from_zero else tile(x, t) + length * tile(p, t))
        left = tile(r, t) - length * tile(q, t)
        put_tile(r, t, left)
        squares += left * left
    put_tile(sums.rr, block, squares)


class Steps:
    """The vectors of CG on A x = r, whose residual stays in the tiled `r`.

    The preconditioned residual z and the direction p are stored in `precision`. The image q = A p is formed from the
    rounded p, so x and r stay consistent.
    """

    def __init__(
        self, matrix: Product, precondition: Preconditioner, r: Floats, x: Floats, precision: DTypeLike
    ) -> None:
        self.r, self.x = r, x
        self.p = tiled_zeros(matrix.size, r, precision)
        self._z = tiled_zeros(matrix.size, r, precision)
        self._q = tiled_zeros(matrix.size, r)
        self._bounds = bounds = matrix.bounds
        self.sums = Sums(*(partial_sums(bounds) for _ in range(4)), active=np.ones((1, WIDTH)))
        self._preconditioning = precondition(r, self._z)
        self._overlap = self._pass(_overlap, self._z, r, self._q, self.sums)
        self._product = matrix.product_pass(self.p, self._q, self.sums.pq)

    def _pass(self, function: Callable[..., None], *arguments: object) -> Call:
        return Call(function, len(self._bounds) - 1, self._bounds, *arguments)

    def passes(self, *, restart: bool = False, fixed_length: float = 0.0) -> list[Pass]:
        """Of one step. A `restart` forgets x and p. With a `fixed_length` the step is Richardson's, which is linear."""
        conjugate = not (restart or fixed_length)
        return [
            *self._preconditioning,
            self._overlap,
            self._pass(_turn, self._z, self.p, self.sums, conjugate),
            self._product,
            self._pass(_descend, self.p, self._q, self.x, self.r, self.sums, restart, fixed_length),
        ]
