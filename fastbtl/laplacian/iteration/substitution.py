"""Substitution through a factor, as a pass."""

from fastbtl.compute.arrays import Floats
from fastbtl.compute.calls import Call
from fastbtl.compute.jit import pass_kernel
from fastbtl.compute.lanes import load, store
from fastbtl.compute.tiles import tiled_zeros
from fastbtl.laplacian.graph.factor import Factor, push_forward, substitute_back

# A kernel cannot call the Python wrapper that a plain kernel has.
_push_forward = push_forward.compiled  # type: ignore[attr-defined]
_substitute_back = substitute_back.compiled  # type: ignore[attr-defined]


@pass_kernel
def _substitute(block: int, factor: Factor, r: Floats, scratch: Floats, z: Floats) -> None:
    for i in range(len(r)):
        store(scratch, i, load(r, i))
    _push_forward(factor, scratch)
    _substitute_back(factor, scratch)
    for i in range(len(r)):
        store(z, i, load(scratch, i))


def factor_pass(factor: Factor, r: Floats, z: Floats) -> Call:
    """Make the pass that solves for r into z, in double precision, by a factor that removes every vertex."""
    return Call(_substitute, 1, factor, r, tiled_zeros(len(factor.vertex), r), z)
