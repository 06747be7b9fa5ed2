"""Hints to the processor and the compiler, and the indices that go with them.

A kernel that reads rows in a shuffled order spends most of its time waiting for memory, unless it asks for each row
some steps before it needs it. A prefetch never changes a result, but finding its address may take a real,
unchecked read.
"""

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.base import BaseContext
from numba.core.typing import Context, Signature
from numba.extending import intrinsic

from fastbtl.compute.intrinsics import INT32, INT64, Intrinsic, Values, index_at, instruction
from fastbtl.compute.lanes import CACHE_LINE, WIDTH, row_pointer

# How many rows ahead to prefetch.
AHEAD = 16  # of a shuffled access
SCATTER_AHEAD = 48  # of one whose rows take so little work that they would arrive late
STREAM_AHEAD = 512  # of an array that is read in order
BAND_AHEAD = 32_768  # of one that is read roughly in order, so that the few rows met far ahead are cached too

CACHED = 250_000  # rows of a vector that stay in the cache, where prefetching only costs time


def _prefetch_line(builder: ir.IRBuilder, address: ir.Value) -> None:
    shape = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, INT32, INT32, INT32])
    function = cgutils.get_or_insert_function(builder.module, shape, "llvm.prefetch.p0")
    for_reading = INT32(0)
    into_every_cache = INT32(3)
    as_data = INT32(1)
    builder.call(function, [builder.bitcast(address, cgutils.voidptr_t), for_reading, into_every_cache, as_data])


@intrinsic
def prefetch(typing: Context, array: types.Array, index: types.Integer) -> Intrinsic:
    """Start fetching the start of row `index` of any contiguous array. Any index is safe."""

    def generate(context: BaseContext, builder: ir.IRBuilder, signature: Signature, arguments: Values) -> None:
        view = context.make_array(array)(context, builder, arguments[0])
        row = context.cast(builder, arguments[1], index, types.intp)
        offset = builder.mul(row, builder.extract_value(view.strides, 0))
        _prefetch_line(builder, cgutils.pointer_add(builder, view.data, offset))

    return types.void(array, index), generate


@intrinsic
def prefetch_row(typing: Context, array: types.Array, index: types.Integer) -> Intrinsic:
    """Start fetching all that `load` will read. Any index is safe."""
    row_bytes = array.dtype.bitwidth // 8 * (WIDTH if array.ndim == 2 else 1)

    def emit(builder: ir.IRBuilder, data: ir.Value, index: ir.Value) -> None:
        address = row_pointer(builder, array, data, index)
        for offset in range(0, row_bytes, CACHE_LINE):
            _prefetch_line(builder, cgutils.pointer_add(builder, address, offset))

    return instruction(types.void, (array, index), emit)


@intrinsic
def prefetch_entries(typing: Context, entries: types.Array, start: types.Array, row: types.Integer) -> Intrinsic:
    """Start fetching both ends of entries[start[row] : start[row + 1]], since even a short row often spans two lines.

    The row must exist, but `entries` may be empty.
    """

    def emit(builder: ir.IRBuilder, entries: ir.Value, start: ir.Value, row: ir.Value) -> None:
        for bound in (row, builder.add(row, INT64(1))):
            _prefetch_line(builder, builder.gep(entries, [index_at(builder, start, bound)]))

    return instruction(types.void, (entries, start, row), emit)


@intrinsic
def later(typing: Context, row: types.Integer, steps: types.Integer, stop: types.Integer) -> Intrinsic:
    """Return the row to prefetch for: so many steps on, and before `stop`, which must be positive."""

    def emit(builder: ir.IRBuilder, row: ir.Value, steps: ir.Value, stop: ir.Value) -> ir.Value:
        ahead = builder.add(row, steps)
        last = builder.sub(stop, INT64(1))
        return builder.select(builder.icmp_unsigned("<", ahead, last), ahead, last)

    return instruction(types.uint64, (row, steps, stop), emit)


@intrinsic
def earlier(typing: Context, row: types.Integer, steps: types.Integer) -> Intrinsic:
    """Return the row to prefetch for in a backward sweep: so many steps back, or the first."""

    def emit(builder: ir.IRBuilder, row: ir.Value, steps: ir.Value) -> ir.Value:
        return builder.select(builder.icmp_unsigned(">", row, steps), builder.sub(row, steps), INT64(0))

    return instruction(types.uint64, (row, steps), emit)


@intrinsic
def successor(typing: Context, index: types.Integer) -> Intrinsic:
    """Return index + 1 in a way that LLVM cannot see through.

    LLVM would otherwise unroll a loop over a short row, and double its mispredicted branches.
    """

    def generate(context: BaseContext, builder: ir.IRBuilder, signature: Signature, arguments: Values) -> ir.Value:
        word = arguments[0].type
        return builder.asm(ir.FunctionType(word, [word]), "", "=r,0", [builder.add(arguments[0], word(1))], False)

    return index(index), generate
