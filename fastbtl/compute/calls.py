"""A call of a kernel, written down with its arguments so that compiled code can make it, on any thread.

The record of a call is an array of words: the address of a stub, the kernel's address, the number of blocks, and the
arguments. The stub is compiled for the arguments' types. It reads them from the record and calls the kernel.
"""

from collections.abc import Callable
from typing import cast

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.core.base import BaseContext
from numba.core.dispatcher import Dispatcher
from numba.core.typing import Context, Signature
from numba.extending import intrinsic

from fastbtl.compute.arrays import Ints
from fastbtl.compute.intrinsics import INT64, Intrinsic, Values, instruction
from fastbtl.compute.jit import kernel

_STUB, _KERNEL, _BLOCKS, _ARGUMENTS = range(4)
_RECORD_WORDS = 160  # room for the arguments of any pass; compiling one that needs more fails
_STUB_TYPE = ir.FunctionType(ir.VoidType(), [INT64.as_pointer(), INT64])

_addresses: dict[tuple[object, int], int] = {}  # of each kernel, as compiled for the arguments that a stub reads


def _field(builder: ir.IRBuilder, record: ir.Value, position: int, kind: ir.Type = INT64) -> ir.Value:
    """Emit a pointer to the value of this `kind` that starts at a word of the record."""
    return builder.bitcast(builder.gep(record, [INT64(position)]), kind.as_pointer())


def _emit_stub(context: BaseContext, module: ir.Module, arguments: types.BaseTuple) -> ir.Function:
    """Emit a function of a record and a block, which calls the recorded kernel on the recorded arguments."""
    stub = ir.Function(module, _STUB_TYPE, module.get_unique_name("stub"))
    stub.linkage = "internal"
    builder = ir.IRBuilder(stub.append_basic_block())
    record, block = stub.args
    stored = builder.load(_field(builder, record, _ARGUMENTS, context.get_value_type(arguments)))
    values = [builder.extract_value(stored, position) for position in range(len(arguments))]
    kinds = [types.int64, *arguments]
    function_type = context.call_conv.get_function_type(types.void, kinds)
    function = builder.load(_field(builder, record, _KERNEL, function_type.as_pointer()))
    context.call_conv.call_function(builder, function, types.void, kinds, [block, *values])
    builder.ret_void()
    return stub


@intrinsic
def _store_arguments(typing: Context, record: types.Array, arguments: types.BaseTuple) -> Intrinsic:
    def generate(context: BaseContext, builder: ir.IRBuilder, signature: Signature, values: Values) -> None:
        if context.get_abi_sizeof(values[1].type) > 8 * (_RECORD_WORDS - _ARGUMENTS):
            raise TypeError(f"a record has no room for {arguments}")
        words = context.make_array(record)(context, builder, values[0]).data
        builder.store(values[1], _field(builder, words, _ARGUMENTS, values[1].type))
        stub = _emit_stub(context, builder.module, arguments)
        builder.store(builder.ptrtoint(stub, INT64), _field(builder, words, _STUB))

    return types.void(record, arguments), generate


@intrinsic
def _address_of(typing: Context, array: types.Array) -> Intrinsic:
    return instruction(types.int64, (array,), lambda builder, data: builder.ptrtoint(data, INT64))


@kernel
def _write(record: Ints, arguments: tuple[object, ...]) -> int:
    """Store the arguments and their stub in the record, and return its address."""
    _store_arguments(record, arguments)
    return _address_of(record)


@intrinsic
def block_count(typing: Context, address: types.Integer) -> Intrinsic:
    """Read the number of blocks of the call that is recorded at `address`."""

    def emit(builder: ir.IRBuilder, address: ir.Value) -> ir.Value:
        record = builder.inttoptr(address, INT64.as_pointer())
        return builder.load(_field(builder, record, _BLOCKS))

    return instruction(types.int64, (address,), emit)


@intrinsic
def run_block(typing: Context, address: types.Integer, block: types.Integer) -> Intrinsic:
    """Run one block of the call that is recorded at `address`."""

    def emit(builder: ir.IRBuilder, address: ir.Value, block: ir.Value) -> None:
        record = builder.inttoptr(address, INT64.as_pointer())
        stub = builder.load(_field(builder, record, _STUB, _STUB_TYPE.as_pointer()))
        builder.call(stub, [record, block])

    return instruction(types.void, (address, block), emit)


def _compiled_address(function: Dispatcher, arguments: tuple[object, ...]) -> int:
    """Compile the kernel for these arguments, and return the address of its code."""
    kinds = (types.int64, *map(numba.typeof, arguments))
    function.compile(kinds)
    compiled = function.overloads[kinds]
    return int(compiled.library.get_pointer_to_function(compiled.fndesc.llvm_func_name))


class Call:
    """`function(block, *arguments)` for each of some blocks, which may run in any order or at once.

    The kernel must return nothing and raise nothing. It reads its arrays when it runs, not when it is recorded.
    """

    def __init__(self, function: Callable[..., None], blocks: int, *arguments: object) -> None:
        self.blocks = blocks
        self._arguments = arguments  # the record points into them
        self._record = np.empty(_RECORD_WORDS, np.int64)
        self.address = _write(self._record, arguments)
        key = function, int(self._record[_STUB])
        if key not in _addresses:
            _addresses[key] = _compiled_address(cast(Dispatcher, function), arguments)
        self._record[_KERNEL] = _addresses[key]
        self._record[_BLOCKS] = blocks
