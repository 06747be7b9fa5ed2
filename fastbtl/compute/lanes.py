"""One kernel source for a single vector and for a block of vectors.

`load(x, i)` gives a float64 when `x` has shape (n,) and a SIMD vector of float64 when it has shape (n, WIDTH).
Either supports + - *, and `store` rounds to the array's own precision. Indices are not checked.
"""

import operator
from collections.abc import Callable, Iterator

import numpy as np
from llvmlite import ir
from numba import types
from numba.core.base import BaseContext
from numba.core.typing import Context, Signature
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable
from numpy.typing import DTypeLike

from fastbtl.compute.arrays import Floats, PerColumn
from fastbtl.compute.intrinsics import Intrinsic, Values, broadcast, instruction

CACHE_LINE = 64  # bytes
WIDTH = 16  # single-precision numbers in a cache line
_FEWEST_IN_BLOCK = 4  # fewer columns are faster one at a time


class Lanes(types.Type):
    """Numba's type for a SIMD vector of float64."""

    def __init__(self, width: int) -> None:
        super().__init__(name=f"fastbtl.Lanes{width}")
        self.width = width


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: object, front_type: Lanes) -> None:
        super().__init__(manager, front_type, ir.VectorType(ir.DoubleType(), front_type.width))


_LANES = Lanes(WIDTH)


def _row_type(array: types.Array) -> types.Type:
    return _LANES if array.ndim == 2 else types.float64


def row_pointer(builder: ir.IRBuilder, array: types.Array, data: ir.Value, index: ir.Value) -> ir.Value:
    """Emit a pointer to a whole row of a vector or a block."""
    row = ir.VectorType(data.type.pointee, WIDTH) if array.ndim == 2 else data.type.pointee
    return builder.gep(builder.bitcast(data, row.as_pointer()), [index])


def _double_row(array: types.Array) -> ir.Type:
    return ir.VectorType(ir.DoubleType(), WIDTH) if array.ndim == 2 else ir.DoubleType()


@intrinsic
def load(typing: Context, array: types.Array, index: types.Integer) -> Intrinsic:
    """Read row `index` of `array`, in double precision."""

    def emit(builder: ir.IRBuilder, data: ir.Value, index: ir.Value) -> ir.Value:
        row = builder.load(row_pointer(builder, array, data, index), align=4)
        return row if array.dtype == types.float64 else builder.fpext(row, _double_row(array))

    return instruction(_row_type(array), (array, index), emit)


@intrinsic
def store(typing: Context, array: types.Array, index: types.Integer, value: types.Type) -> Intrinsic:
    """Write row `index` of `array`."""

    def emit(builder: ir.IRBuilder, data: ir.Value, index: ir.Value, row: ir.Value) -> None:
        pointer = row_pointer(builder, array, data, index)
        rounded = row if array.dtype == types.float64 else builder.fptrunc(row, pointer.type.pointee)
        builder.store(rounded, pointer, align=4)

    return instruction(types.void, (array, index, _row_type(array)), emit)


@intrinsic
def zero(typing: Context, array: types.Array) -> Intrinsic:
    """Make a row of zeros as wide as `array`."""
    return instruction(_row_type(array), (array,), lambda builder, data: _double_row(array)(None))


@intrinsic
def ratio(typing: Context, top: types.Type, bottom: types.Type) -> Intrinsic:
    """Return top / bottom where bottom is positive, and 0 elsewhere."""

    def emit(builder: ir.IRBuilder, top: ir.Value, bottom: ir.Value) -> ir.Value:
        nothing = top.type(None)
        return builder.select(builder.fcmp_ordered(">", bottom, nothing), builder.fdiv(top, bottom), nothing)

    return instruction(top, (top, top), emit)


def _define_arithmetic(operation: str, *operators: object) -> None:
    """Define operators between two vectors of one width, or a vector and a number.

    They are lowered directly to the LLVM `operation`, which compiles fastest.
    """

    def result_type(context: Context) -> Callable[..., types.Type | None]:
        return lambda left, right: next((each for each in (left, right) if isinstance(each, Lanes)), None)

    def generate(context: BaseContext, builder: ir.IRBuilder, signature: Signature, arguments: Values) -> ir.Value:
        operands = []
        for value, kind in zip(arguments, signature.args, strict=True):
            if not isinstance(kind, Lanes):
                number = context.cast(builder, value, kind, types.float64)
                value = broadcast(builder, number, signature.return_type.width)
            operands.append(value)
        return getattr(builder, operation)(*operands)

    for each in operators:
        type_callable(each)(result_type)
        for kinds in ((Lanes, Lanes), (Lanes, types.Number), (types.Number, Lanes)):
            lower_builtin(each, *kinds)(generate)


_define_arithmetic("fadd", operator.add, operator.iadd)
_define_arithmetic("fsub", operator.sub, operator.isub)
_define_arithmetic("fmul", operator.mul, operator.imul)


def _aligned_view(flat: np.ndarray) -> np.ndarray:
    """Return a view that starts on a cache line, of an array that was made WIDTH too long."""
    skip = -flat.ctypes.data % CACHE_LINE // flat.itemsize
    return flat[skip : skip + len(flat) - WIDTH]


def aligned_zeros(size: int, dtype: DTypeLike) -> np.ndarray:
    """Make a flat array of zeros that starts on a cache line, so that a tile covers as few lines as it can."""
    return _aligned_view(np.zeros(size + WIDTH, dtype))


def aligned_empty(size: int, dtype: DTypeLike) -> np.ndarray:
    """Make a flat array that starts on a cache line, for a caller who will write every number."""
    return _aligned_view(np.empty(size + WIDTH, dtype))


def zeros(rows: int, like: Floats, dtype: DTypeLike = np.float64) -> Floats:
    """Make a vector or a block of zeros, whichever `like` is."""
    if like.ndim == 1:
        return np.zeros(rows, dtype)
    return aligned_zeros(rows * WIDTH, dtype).reshape(rows, WIDTH)


def as_row(values: PerColumn) -> Floats:
    """Wrap a number, or one for each lane, in an array whose row 0 a kernel can load."""
    return np.array([values], np.float64)


def column_groups(count: int) -> Iterator[slice]:
    """Split `count` columns into blocks, and single columns where too few remain."""
    first = 0
    while first < count:
        size = min(WIDTH, count - first) if count - first >= _FEWEST_IN_BLOCK else 1
        yield slice(first, first + size)
        first += size


def pack(columns: Floats) -> Floats:
    """Return one of the `column_groups` as a vector or a padded block, which is what kernels take."""
    if columns.shape[1] == 1:
        return np.array(columns[:, 0], np.float64)
    if columns.shape[1] == WIDTH and columns.dtype == np.float64 and columns.flags.carray:
        return columns
    block = zeros(len(columns), columns)
    block[:, : columns.shape[1]] = columns
    return block
