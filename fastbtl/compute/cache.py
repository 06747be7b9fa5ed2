"""Numba's disk cache, made safe against upgrades and damage.

Numba watches only a kernel's own file, though helpers, types and constants from others are compiled into it.
"""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache, cached_property
from pathlib import Path

from numba.core.base import BaseContext
from numba.core.caching import CompileResultCacheImpl, FunctionCache, NullCache
from numba.core.compiler import CompileResult


@cache
def source_stamp() -> str:
    """Return a digest of the whole package's source."""
    digest = hashlib.sha256()
    for path in sorted(Path(__file__).parents[1].rglob("*.py")):
        digest.update(path.read_bytes())
    return digest.hexdigest()[:16]


class _StampedNames(CompileResultCacheImpl):
    """With the stamp in their names, the files of another version are never even opened."""

    def get_filename_base(self, fullname: str, abiflags: str) -> str:
        self.stem = f"{fullname}-"
        return f"{super().get_filename_base(fullname, abiflags)}.{source_stamp()}"


class _StampedCache(FunctionCache):
    _impl_class = _StampedNames

    def remove_other_versions(self) -> None:
        for path in Path(self.cache_path).glob(f"{self._impl.stem}*.nb[ic]"):
            if source_stamp() not in path.name:
                path.unlink(missing_ok=True)


class KernelCache(NullCache):
    """Whatever goes wrong on the disk costs a compilation, and nothing else."""

    def __init__(self, function: Callable[..., object]) -> None:
        self._function = function
        source_stamp()  # now, while the files on the disk are the ones being imported

    @cached_property
    def _files(self) -> _StampedCache:
        return _StampedCache(self._function)

    def load_overload(self, signature: object, context: BaseContext) -> CompileResult | None:
        try:
            return self._files.load_overload(signature, context)
        except Exception:  # unpickling a damaged file can raise anything
            with suppress(OSError, RuntimeError):
                self._files.flush()
            return None

    def save_overload(self, signature: object, compiled: CompileResult) -> None:
        with suppress(Exception):
            self._files.remove_other_versions()
            self._files.save_overload(signature, compiled)
