"""SIMD instructions over tiles: WIDTH numbers that lie together, being WIDTH rows of a vector or one row of a block.

A kernel that loops over tiles serves both shapes at full width. Its vectors must come from `tiled_zeros`, which pads
them to whole tiles. Numbers are widened to double precision when read, and rounded to their array's when written.
Indices are not checked.
"""

from functools import partial

import numpy as np
from llvmlite import ir
from numba import types
from numba.core.typing import Context
from numba.extending import intrinsic
from numpy.typing import DTypeLike

from fastbtl.compute.arrays import Floats
from fastbtl.compute.intrinsics import INT32, INT64, Intrinsic, broadcast, index_at, instruction
from fastbtl.compute.lanes import WIDTH, Lanes, aligned_empty, aligned_zeros, zeros

SPAN = 8  # entries of one long row that are summed side by side
_TILE = Lanes(WIDTH)
_SPAN = Lanes(SPAN)


def tile_count(rows: int) -> int:
    """Count the tiles of a vector. They hold at least one spare row, which kernels leave at 0."""
    return rows // WIDTH + 1


def tiled_zeros(rows: int, like: Floats, dtype: DTypeLike = np.float64) -> Floats:
    """Make zeros as wide as `like`, with spare rows up to a multiple of WIDTH."""
    padded = tile_count(rows) * WIDTH
    return aligned_zeros(padded, dtype) if like.ndim == 1 else zeros(padded, like, dtype)


def tiled(values: np.ndarray, dtype: DTypeLike, filler: float = 0) -> np.ndarray:
    """Copy one number a row, and fill the copy up to whole tiles."""
    padded = aligned_empty(tile_count(len(values)) * WIDTH, dtype)
    padded[: len(values)] = values
    padded[len(values) :] = filler
    return padded


def _vector_pointer(builder: ir.IRBuilder, data: ir.Value, first: ir.Value, width: int) -> ir.Value:
    return builder.bitcast(builder.gep(data, [first]), ir.VectorType(data.type.pointee, width).as_pointer())


def _widened(builder: ir.IRBuilder, vector: ir.Value) -> ir.Value:
    doubles = ir.VectorType(ir.DoubleType(), vector.type.count)
    return vector if vector.type == doubles else builder.fpext(vector, doubles)


def _read(builder: ir.IRBuilder, data: ir.Value, first: ir.Value, width: int) -> ir.Value:
    return _widened(builder, builder.load(_vector_pointer(builder, data, first, width), align=4))


def _read_tile(builder: ir.IRBuilder, data: ir.Value, t: ir.Value) -> ir.Value:
    return _read(builder, data, builder.mul(t, INT64(WIDTH)), WIDTH)


def _gather(builder: ir.IRBuilder, data: ir.Value, index: ir.Value, first: ir.Value, width: int) -> ir.Value:
    """Emit a gather lane by lane. Every processor can do that, and AVX-512's own measured half as slow again."""
    vector = ir.VectorType(data.type.pointee, width)(ir.Undefined)
    for lane in range(width):
        row = index_at(builder, index, builder.add(first, INT64(lane)))
        vector = builder.insert_element(vector, builder.load(builder.gep(data, [row])), INT32(lane))
    return _widened(builder, vector)


def _lane_numbers(first: int, stop: int) -> ir.Constant:
    return ir.VectorType(INT32, stop - first)(list(range(first, stop)))


def _compare_lanes(builder: ir.IRBuilder, relation: str, lane: ir.Value, width: int) -> ir.Value:
    return builder.icmp_signed(relation, _lane_numbers(0, width), broadcast(builder, builder.trunc(lane, INT32), width))


def _sum_lanes(builder: ir.IRBuilder, vector: ir.Value) -> ir.Value:
    while vector.type.count > 1:
        half = vector.type.count // 2
        low = builder.shuffle_vector(vector, vector, _lane_numbers(0, half))
        high = builder.shuffle_vector(vector, vector, _lane_numbers(half, 2 * half))
        vector = builder.fadd(low, high)
    return builder.extract_element(vector, INT32(0))


@intrinsic
def tile(typing: Context, x: types.Array, t: types.Integer) -> Intrinsic:
    """Read tile `t`."""
    return instruction(_TILE, (x, t), _read_tile)


@intrinsic
def put_tile(typing: Context, x: types.Array, t: types.Integer, value: Lanes) -> Intrinsic:
    """Write tile `t`."""

    def emit(builder: ir.IRBuilder, data: ir.Value, t: ir.Value, value: ir.Value) -> None:
        place = _vector_pointer(builder, data, builder.mul(t, INT64(WIDTH)), WIDTH)
        rounded = value if x.dtype == types.float64 else builder.fptrunc(value, place.type.pointee)
        builder.store(rounded, place, align=4)

    return instruction(types.void, (x, t, value), emit)


@intrinsic
def zero_tile(typing: Context) -> Intrinsic:
    """Make a tile of zeros."""
    return instruction(_TILE, (), lambda builder: ir.VectorType(ir.DoubleType(), WIDTH)(None))


@intrinsic
def row_values(typing: Context, values: types.Array, t: types.Integer, like: types.Array) -> Intrinsic:
    """Give each lane the entry of `values` for the row that the lane holds in tile `t` of `like`."""

    def emit(builder: ir.IRBuilder, data: ir.Value, t: ir.Value, _: ir.Value) -> ir.Value:
        if like.ndim == 1:
            return _read_tile(builder, data, t)
        return _widened(builder, broadcast(builder, builder.load(builder.gep(data, [t])), WIDTH))

    return instruction(_TILE, (values, t, like), emit)


@intrinsic
def gathered_tile(typing: Context, x: types.Array, index: types.Array, t: types.Integer) -> Intrinsic:
    """Read tile `t` of x[index]."""

    def emit(builder: ir.IRBuilder, data: ir.Value, index: ir.Value, t: ir.Value) -> ir.Value:
        if x.ndim == 1:
            return _gather(builder, data, index, builder.mul(t, INT64(WIDTH)), WIDTH)
        return _read_tile(builder, data, index_at(builder, index, t))

    return instruction(_TILE, (x, index, t), emit)


@intrinsic
def column_sums(typing: Context, sums: Lanes, like: types.Array) -> Intrinsic:
    """From a sum of tiles of `like`, give each lane the sum of its whole column."""

    def emit(builder: ir.IRBuilder, sums: ir.Value, _: ir.Value) -> ir.Value:
        return sums if like.ndim == 2 else broadcast(builder, _sum_lanes(builder, sums), WIDTH)

    return instruction(_TILE, (sums, like), emit)


@intrinsic
def with_lane(typing: Context, lanes: Lanes, lane: types.Integer, value: types.Float) -> Intrinsic:
    """Replace one lane. A blend does it without a trip through memory."""

    def emit(builder: ir.IRBuilder, lanes: ir.Value, lane: ir.Value, value: ir.Value) -> ir.Value:
        return builder.select(_compare_lanes(builder, "==", lane, WIDTH), broadcast(builder, value, WIDTH), lanes)

    return instruction(_TILE, (lanes, lane, types.float64), emit)


@intrinsic
def span(typing: Context, values: types.Array, first: types.Integer) -> Intrinsic:
    """Read values[first : first + SPAN]."""
    return instruction(_SPAN, (values, first), lambda builder, data, first: _read(builder, data, first, SPAN))


@intrinsic
def gathered_span(typing: Context, x: types.Array, index: types.Array, first: types.Integer) -> Intrinsic:
    """Read x[index[first : first + SPAN]], for a vector."""
    return instruction(_SPAN, (x, index, first), partial(_gather, width=SPAN))


@intrinsic
def only_lanes(typing: Context, lanes: Lanes, first: types.Integer, stop: types.Integer) -> Intrinsic:
    """Put 0 in all the lanes but those from `first` to `stop`."""
    width = lanes.width

    def emit(builder: ir.IRBuilder, lanes: ir.Value, first: ir.Value, stop: ir.Value) -> ir.Value:
        kept = builder.and_(_compare_lanes(builder, ">=", first, width), _compare_lanes(builder, "<", stop, width))
        return builder.select(kept, lanes, lanes.type(None))

    return instruction(lanes, (lanes, first, stop), emit)


@intrinsic
def lane_sum(typing: Context, lanes: Lanes) -> Intrinsic:
    """Add up the lanes, in a fixed order. A single number is its own sum."""
    if not isinstance(lanes, Lanes):
        return instruction(lanes, (lanes,), lambda builder, number: number)
    return instruction(types.float64, (lanes,), _sum_lanes)
