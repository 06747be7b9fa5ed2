"""What threads inside compiled code need to hand work to each other: atomic words, and a way to wait."""

import ctypes
import sys

from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.core.base import BaseContext
from numba.core.typing import Context, Signature
from numba.extending import intrinsic

from fastbtl.compute.lanes import Intrinsic, Values

# Kernels know the system's function by name, since an address could not be cached on disk.
_YIELD = "fastbtl_yield"
if sys.platform == "win32":
    _system_yield = ctypes.windll.kernel32.SwitchToThread
else:
    _system_yield = ctypes.CDLL(None).sched_yield
binding.add_symbol(_YIELD, ctypes.cast(_system_yield, ctypes.c_void_p).value)


def _word(context: BaseContext, builder: ir.IRBuilder, signature: Signature, arguments: Values) -> ir.Value:
    return builder.gep(context.make_array(signature.args[0])(context, builder, arguments[0]).data, [arguments[1]])


@intrinsic
def read(typing: Context, words: types.Array, index: types.Integer) -> Intrinsic:
    """Read words[index], and see all that was written before it was."""

    def generate(context: BaseContext, builder: ir.IRBuilder, signature: Signature, arguments: Values) -> ir.Value:
        return builder.load_atomic(_word(context, builder, signature, arguments), "acquire", 8)

    return types.int64(words, types.intp), generate


@intrinsic
def exchange(typing: Context, words: types.Array, index: types.Integer, value: types.Integer) -> Intrinsic:
    """Write words[index], and return what it held."""

    def generate(context: BaseContext, builder: ir.IRBuilder, signature: Signature, arguments: Values) -> ir.Value:
        return builder.atomic_rmw("xchg", _word(context, builder, signature, arguments), arguments[2], "acq_rel")

    return types.int64(words, types.intp, types.int64), generate


@intrinsic
def add(typing: Context, words: types.Array, index: types.Integer, value: types.Integer) -> Intrinsic:
    """Add to words[index]."""

    def generate(context: BaseContext, builder: ir.IRBuilder, signature: Signature, arguments: Values) -> None:
        builder.atomic_rmw("add", _word(context, builder, signature, arguments), arguments[2], "acq_rel")

    return types.void(words, types.intp, types.int64), generate


@intrinsic
def give_way(typing: Context) -> Intrinsic:
    """Let any other thread that wants this core have it."""

    def generate(context: BaseContext, builder: ir.IRBuilder, signature: Signature, arguments: Values) -> None:
        builder.call(cgutils.get_or_insert_function(builder.module, ir.FunctionType(ir.IntType(32), []), _YIELD), [])

    return types.void(), generate
