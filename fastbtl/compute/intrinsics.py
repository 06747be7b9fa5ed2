"""The common part of Numba intrinsics, which write LLVM instructions straight into the kernel that calls them."""

from collections.abc import Callable, Sequence

from llvmlite import ir
from numba import types
from numba.core.base import BaseContext
from numba.core.typing import Signature

Values = Sequence[ir.Value]
Intrinsic = tuple[Signature, Callable[..., ir.Value | None]]  # its type, and what generates its code

INT32 = ir.IntType(32)
INT64 = ir.IntType(64)


def instruction(result: types.Type, kinds: tuple[types.Type, ...], emit: Callable[..., ir.Value | None]) -> Intrinsic:
    """Make an intrinsic with these argument and result types, whose code `emit` writes.

    `emit` takes the builder and the arguments: arrays as pointers to their data, and integers as 64 bits.
    """

    def generate(context: BaseContext, builder: ir.IRBuilder, signature: Signature, arguments: Values) -> ir.Value:
        plain = []
        for value, kind in zip(arguments, signature.args, strict=True):
            if isinstance(kind, types.Array):
                value = context.make_array(kind)(context, builder, value).data
            elif isinstance(kind, types.Integer):
                value = context.cast(builder, value, kind, types.int64)
            plain.append(value)
        return emit(builder, *plain)

    return result(*kinds), generate


def index_at(builder: ir.IRBuilder, index: ir.Value, k: ir.Value) -> ir.Value:
    """Emit a read of index[k], from an array of unsigned integers."""
    return builder.zext(builder.load(builder.gep(index, [k])), INT64)


def broadcast(builder: ir.IRBuilder, number: ir.Value, width: int) -> ir.Value:
    """Emit a vector with one number in every lane."""
    first = builder.insert_element(ir.VectorType(number.type, width)(ir.Undefined), number, INT32(0))
    return builder.shuffle_vector(first, first, ir.VectorType(INT32, width)(None))
