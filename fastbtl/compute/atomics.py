"""What threads inside compiled code need to hand work to each other: atomic words, and a way to wait."""

import ctypes
import sys
from functools import partial

from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.core.typing import Context
from numba.extending import intrinsic

from fastbtl.compute.intrinsics import INT32, Intrinsic, instruction

# Kernels know the system's function by name, since an address could not be cached on disk.
_YIELD = "fastbtl_yield"
if sys.platform == "win32":
    _system_yield = ctypes.windll.kernel32.SwitchToThread
else:
    _system_yield = ctypes.CDLL(None).sched_yield
binding.add_symbol(_YIELD, ctypes.cast(_system_yield, ctypes.c_void_p).value)


@intrinsic
def read(typing: Context, words: types.Array, index: types.Integer) -> Intrinsic:
    """Read words[index], and see all that was written before it was."""

    def emit(builder: ir.IRBuilder, data: ir.Value, index: ir.Value) -> ir.Value:
        return builder.load_atomic(builder.gep(data, [index]), "acquire", 8)

    return instruction(types.int64, (words, index), emit)


def _update(operation: str, builder: ir.IRBuilder, data: ir.Value, index: ir.Value, value: ir.Value) -> ir.Value:
    return builder.atomic_rmw(operation, builder.gep(data, [index]), value, "acq_rel")


@intrinsic
def exchange(typing: Context, words: types.Array, index: types.Integer, value: types.Integer) -> Intrinsic:
    """Write words[index], and return what it held."""
    return instruction(types.int64, (words, index, value), partial(_update, "xchg"))


@intrinsic
def add(typing: Context, words: types.Array, index: types.Integer, value: types.Integer) -> Intrinsic:
    """Add to words[index], and return what it held."""
    return instruction(types.int64, (words, index, value), partial(_update, "add"))


@intrinsic
def give_way(typing: Context) -> Intrinsic:
    """Let any other thread that wants this core have it."""

    def emit(builder: ir.IRBuilder) -> None:
        builder.call(cgutils.get_or_insert_function(builder.module, ir.FunctionType(INT32, []), _YIELD), [])

    return instruction(types.void, (), emit)
