"""One kernel source for a single vector and for a block of vectors.

`load(x, i)` gives a float64 when `x` has shape (n,) and a SIMD vector of float64 when it has shape (n, WIDTH).
Either supports + - *, and `store` rounds to the array's own precision. Indices are not checked.
"""

import operator
from collections.abc import Callable, Iterator, Sequence

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.base import BaseContext
from numba.core.typing import Context, Signature
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable
from numpy.typing import DTypeLike

from fastbtl.compute.arrays import Floats, PerColumn

Values = Sequence[ir.Value]
Intrinsic = tuple[Signature, Callable[..., ir.Value | None]]  # its type, and what generates its code

_LINE = 64  # bytes
WIDTH = 16  # single-precision numbers in a cache line
_FEWEST_IN_BLOCK = 4  # fewer columns are faster one at a time
_INT32 = ir.IntType(32)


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


def _row_pointer(context: BaseContext, builder: ir.IRBuilder, signature: Signature, arguments: Values) -> ir.Value:
    array, index = signature.args[:2]
    stored = context.get_data_type(array.dtype)
    row = ir.VectorType(stored, WIDTH) if array.ndim == 2 else stored
    data = builder.bitcast(context.make_array(array)(context, builder, arguments[0]).data, row.as_pointer())
    return builder.gep(data, [context.cast(builder, arguments[1], index, types.intp)])


def broadcast(builder: ir.IRBuilder, number: ir.Value, width: int) -> ir.Value:
    """Emit a vector with one number in every lane."""
    first = builder.insert_element(ir.VectorType(number.type, width)(ir.Undefined), number, _INT32(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_INT32, width)(None))


@intrinsic
def load(typing: Context, array: types.Array, index: types.Integer) -> Intrinsic:
    """Row `index` of `array`, in double precision."""

    def generate(context: BaseContext, builder: ir.IRBuilder, signature: Signature, arguments: Values) -> ir.Value:
        row = builder.load(_row_pointer(context, builder, signature, arguments), align=4)
        return row if array.dtype == types.float64 else builder.fpext(row, context.get_value_type(_row_type(array)))

    return _row_type(array)(array, index), generate


@intrinsic
def store(typing: Context, array: types.Array, index: types.Integer, value: types.Type) -> Intrinsic:
    """Write row `index` of `array`."""

    def generate(context: BaseContext, builder: ir.IRBuilder, signature: Signature, arguments: Values) -> None:
        pointer = _row_pointer(context, builder, signature, arguments)
        row = arguments[2] if array.dtype == types.float64 else builder.fptrunc(arguments[2], pointer.type.pointee)
        builder.store(row, pointer, align=4)

    return types.void(array, index, _row_type(array)), generate


@intrinsic
def zero(typing: Context, array: types.Array) -> Intrinsic:
    """A row of zeros as wide as `array`."""
    return _row_type(array)(array), lambda context, *_: context.get_value_type(_row_type(array))(None)


@intrinsic
def ratio(typing: Context, top: types.Type, bottom: types.Type) -> Intrinsic:
    """top / bottom where bottom is positive, else 0."""

    def generate(context: BaseContext, builder: ir.IRBuilder, signature: Signature, arguments: Values) -> ir.Value:
        nothing = arguments[0].type(None)
        return builder.select(builder.fcmp_ordered(">", arguments[1], nothing), builder.fdiv(*arguments), nothing)

    return top(top, top), generate


@intrinsic
def prefetch(typing: Context, array: types.Array, index: types.Integer) -> Intrinsic:
    """Start fetching the start of row `index` of any contiguous array into the cache. Any index is safe."""

    def generate(context: BaseContext, builder: ir.IRBuilder, signature: Signature, arguments: Values) -> None:
        view = context.make_array(array)(context, builder, arguments[0])
        row = context.cast(builder, arguments[1], index, types.intp)
        address = cgutils.pointer_add(builder, view.data, builder.mul(row, builder.extract_value(view.strides, 0)))
        _prefetch_line(builder, address)

    return types.void(array, index), generate


@intrinsic
def prefetch_row(typing: Context, array: types.Array, index: types.Integer) -> Intrinsic:
    """Start fetching all that `load` will read. Any index is safe."""

    def generate(context: BaseContext, builder: ir.IRBuilder, signature: Signature, arguments: Values) -> None:
        address = _row_pointer(context, builder, signature, arguments)
        for offset in range(0, array.dtype.bitwidth // 8 * (WIDTH if array.ndim == 2 else 1), _LINE):
            _prefetch_line(builder, cgutils.pointer_add(builder, address, offset))

    return types.void(array, index), generate


@intrinsic
def prefetch_entries(typing: Context, entries: types.Array, start: types.Array, row: types.Integer) -> Intrinsic:
    """Start fetching both ends of entries[start[row] : start[row + 1]]. Even a short row often spans two lines."""

    def generate(context: BaseContext, builder: ir.IRBuilder, signature: Signature, arguments: Values) -> None:
        data = context.make_array(entries)(context, builder, arguments[0]).data
        bounds = context.make_array(start)(context, builder, arguments[1]).data
        index = context.cast(builder, arguments[2], row, types.intp)
        for end in (index, builder.add(index, index.type(1))):
            entry = builder.zext(builder.load(builder.gep(bounds, [end])), index.type)
            _prefetch_line(builder, builder.gep(data, [entry]))

    return types.void(entries, start, row), generate


def _prefetch_line(builder: ir.IRBuilder, address: ir.Value) -> None:
    shape = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, _INT32, _INT32, _INT32])
    function = cgutils.get_or_insert_function(builder.module, shape, "llvm.prefetch.p0")
    builder.call(function, [builder.bitcast(address, cgutils.voidptr_t), _INT32(0), _INT32(3), _INT32(1)])


@intrinsic
def successor(typing: Context, index: types.Integer) -> Intrinsic:
    """index + 1, hidden from LLVM, which would unroll a loop over a short row and double its mispredicted branches."""

    def generate(context: BaseContext, builder: ir.IRBuilder, signature: Signature, arguments: Values) -> ir.Value:
        word = arguments[0].type
        return builder.asm(ir.FunctionType(word, [word]), "", "=r,0", [builder.add(arguments[0], word(1))], False)

    return index(index), generate


@intrinsic
def later(typing: Context, row: types.Integer, steps: types.Integer, stop: types.Integer) -> Intrinsic:
    """The row to prefetch for: so many steps on, and before `stop`."""

    def generate(context: BaseContext, builder: ir.IRBuilder, signature: Signature, arguments: Values) -> ir.Value:
        row, steps, stop = arguments
        ahead, last = builder.add(row, steps), builder.sub(stop, stop.type(1))
        return builder.select(builder.icmp_unsigned("<", ahead, last), ahead, last)

    return types.uint64(types.uint64, types.uint64, types.uint64), generate


@intrinsic
def earlier(typing: Context, row: types.Integer, steps: types.Integer) -> Intrinsic:
    """The row to prefetch for in a backward sweep: so many steps back, or the first."""

    def generate(context: BaseContext, builder: ir.IRBuilder, signature: Signature, arguments: Values) -> ir.Value:
        row, steps = arguments
        return builder.select(builder.icmp_unsigned(">", row, steps), builder.sub(row, steps), row.type(0))

    return types.uint64(types.uint64, types.uint64), generate


def _define_arithmetic(instruction: str, *operators: object) -> None:
    """Between two vectors of one width, or a vector and a number. Lowered directly, which compiles fastest."""

    def result_type(context: Context) -> Callable[..., types.Type | None]:
        return lambda left, right: next((each for each in (left, right) if isinstance(each, Lanes)), None)

    def generate(context: BaseContext, builder: ir.IRBuilder, signature: Signature, arguments: Values) -> ir.Value:
        operands = []
        for value, kind in zip(arguments, signature.args, strict=True):
            if not isinstance(kind, Lanes):
                number = context.cast(builder, value, kind, types.float64)
                value = broadcast(builder, number, signature.return_type.width)
            operands.append(value)
        return getattr(builder, instruction)(*operands)

    for each in operators:
        type_callable(each)(result_type)
        for kinds in ((Lanes, Lanes), (Lanes, types.Number), (types.Number, Lanes)):
            lower_builtin(each, *kinds)(generate)


_define_arithmetic("fadd", operator.add, operator.iadd)
_define_arithmetic("fsub", operator.sub, operator.isub)
_define_arithmetic("fmul", operator.mul, operator.imul)


def _from_a_line(flat: np.ndarray) -> np.ndarray:
    """All but WIDTH of the numbers, from a cache line on, so that no WIDTH straddle more lines than they must."""
    skip = -flat.ctypes.data % _LINE // flat.itemsize
    return flat[skip : skip + len(flat) - WIDTH]


def aligned_zeros(size: int, dtype: DTypeLike) -> np.ndarray:
    """A flat array of zeros that starts on a cache line."""
    return _from_a_line(np.zeros(size + WIDTH, dtype))


def aligned_empty(size: int, dtype: DTypeLike) -> np.ndarray:
    """Likewise, for a caller who will write every number."""
    return _from_a_line(np.empty(size + WIDTH, dtype))


def zeros(rows: int, like: Floats, dtype: DTypeLike = np.float64) -> Floats:
    """Zeros as wide as `like`."""
    if like.ndim == 1:
        return np.zeros(rows, dtype)
    return aligned_zeros(rows * WIDTH, dtype).reshape(rows, WIDTH)


def as_row(values: PerColumn) -> Floats:
    """A number, or one for each lane, as an array whose row 0 a kernel can load."""
    return np.array([values], np.float64)


def column_groups(count: int) -> Iterator[slice]:
    """Split `count` columns into blocks, and single columns where too few remain."""
    first = 0
    while first < count:
        size = min(WIDTH, count - first) if count - first >= _FEWEST_IN_BLOCK else 1
        yield slice(first, first + size)
        first += size


def pack(columns: Floats) -> Floats:
    """One of `column_groups` in the shape that kernels take."""
    if columns.shape[1] == 1:
        return np.array(columns[:, 0], np.float64)
    if columns.shape[1] == WIDTH and columns.dtype == np.float64 and columns.flags.carray:
        return columns
    block = zeros(len(columns), columns)
    block[:, : columns.shape[1]] = columns
    return block
