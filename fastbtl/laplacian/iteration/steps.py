"""One step of flexible preconditioned conjugate gradients (Notay), as a list of passes."""

from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import DTypeLike

from fastbtl.compute.arrays import Floats, Ints
from fastbtl.compute.calls import Call
from fastbtl.compute.jit import pass_kernel
from fastbtl.compute.lanes import WIDTH, ratio
from fastbtl.compute.schedules import Pass
from fastbtl.compute.tiles import put_tile, tile, tile_count, tiled_zeros, zero_tile
from fastbtl.laplacian.iteration.sharing import partial_sums, tiles_of, whole_sum

Preconditioner = Callable[[Floats, Floats], list[Pass]]  # from r and z, the passes that put a solution for r in z


class Product(Protocol):
    """A matrix of `size` rows, which `bounds` split into blocks."""

    @property
    def size(self) -> int: ...
    @property
    def bounds(self) -> Ints: ...

    def product_pass(self, x: Floats, out: Floats, energy: Floats) -> Pass:
        """Make the pass that sets out = A x, with x . A x as `partial_sums` in `energy`."""


# The dot products of a step, each as `partial_sums`.
Z_R, Z_Q, P_Q, R_R = range(4)


class Vectors(NamedTuple):
    """What CG's passes work on: the solution x, the residual r, the preconditioned z, the direction p and q = A p.

    `sums` has the dot products, and the tile `active` has 1 for each column that has not finished.
    """

    bounds: Ints
    x: Floats
    r: Floats
    z: Floats
    p: Floats
    q: Floats
    sums: Floats
    active: Floats


@pass_kernel
def _dot_with_z(block: int, v: Vectors, restart: bool, fixed_length: float) -> None:
    """Take the dot products z . r and z . q."""
    with_r = zero_tile()
    with_q = zero_tile()
    for t in tiles_of(block, v.bounds, v.r):
        with_r += tile(v.z, t) * tile(v.r, t)
        with_q += tile(v.z, t) * tile(v.q, t)
    put_tile(v.sums[Z_R], block, with_r)
    put_tile(v.sums[Z_Q], block, with_q)


@pass_kernel
def _new_direction(block: int, v: Vectors, restart: bool, fixed_length: float) -> None:
    """Set p to z, less its part along the last direction. A finished column keeps its direction."""
    along = ratio(whole_sum(v.sums[Z_Q], v.r), whole_sum(v.sums[P_Q], v.r))
    active = tile(v.active, 0)
    kept = (1.0 - active) - active * along
    is_fresh = restart or fixed_length != 0  # then the old p is not even read, since it may hold an earlier call's NaN
    for t in tiles_of(block, v.bounds, v.r):
        put_tile(v.p, t, tile(v.z, t) if is_fresh else active * tile(v.z, t) + kept * tile(v.p, t))


@pass_kernel
def _descend(block: int, v: Vectors, restart: bool, fixed_length: float) -> None:
    """Add length p to x, and take length q from r."""
    best_length = tile(v.active, 0) * ratio(whole_sum(v.sums[Z_R], v.r), whole_sum(v.sums[P_Q], v.r))
    length = zero_tile() + fixed_length if fixed_length else best_length
    squares = zero_tile()
    for t in tiles_of(block, v.bounds, v.r):
        put_tile(v.x, t, length * tile(v.p, t) if restart else tile(v.x, t) + length * tile(v.p, t))
        residual = tile(v.r, t) - length * tile(v.q, t)
        put_tile(v.r, t, residual)
        squares += residual * residual
    put_tile(v.sums[R_R], block, squares)


class Steps:
    """CG on A x = r from x = 0, whose residual stays in the tiled `r`.

    z and p are stored in `precision`. The image q is formed from the rounded p, so x and r stay consistent.
    """

    def __init__(self, matrix: Product, precondition: Preconditioner, r: Floats, precision: DTypeLike) -> None:
        if len(r) != tile_count(matrix.size) * WIDTH or not r.flags.c_contiguous:
            raise ValueError("the residual must come from tiled_zeros, since no kernel checks its indices")
        z = tiled_zeros(matrix.size, r, precision)
        p = tiled_zeros(matrix.size, r, precision)
        x = tiled_zeros(matrix.size, r)
        q = tiled_zeros(matrix.size, r)
        sums = partial_sums(matrix.bounds, 4)
        self.vectors = Vectors(matrix.bounds, x, r, z, p, q, sums, active=np.ones(WIDTH))
        self._preconditioning = precondition(r, z)
        self._product = matrix.product_pass(p, q, sums[P_Q])

    def passes(self, *, restart: bool = False, fixed_length: float = 0.0) -> list[Pass]:
        """List the passes of one step.

        A `restart` forgets x and p. With a `fixed_length` the step is Richardson's, which is linear.
        """
        # These three take the same arguments, since each new kind of `Call` must be compiled.
        blocks = len(self.vectors.bounds) - 1
        dots = Call(_dot_with_z, blocks, self.vectors, restart, fixed_length)
        direction = Call(_new_direction, blocks, self.vectors, restart, fixed_length)
        descend = Call(_descend, blocks, self.vectors, restart, fixed_length)
        return [*self._preconditioning, dots, direction, self._product, descend]
