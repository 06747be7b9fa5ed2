"""Keep BLAS to one thread while fastbtl uses it, so that `threads` holds and never changes a result."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from threading import Lock

_SMALL = 100_000  # matrix entries, below which BLAS stays on one thread by itself


class _Limit:
    """BLAS has one setting for the whole process, so the first caller sets it and the last restores it."""

    lock = Lock()
    holders = 0
    restore = ExitStack()


@contextmanager
def serial_blas(entries: int) -> Iterator[None]:
    """Keep BLAS to one thread during work on matrices with up to this many entries."""
    if entries < _SMALL:
        yield
        return
    import scipy.linalg  # noqa: F401  # only a loaded library can be limited
    from threadpoolctl import threadpool_limits

    with _Limit.lock:
        if not _Limit.holders:
            _Limit.restore.enter_context(threadpool_limits(1, "blas"))
        _Limit.holders += 1
    try:
        yield
    finally:
        with _Limit.lock:
            _Limit.holders -= 1
            if not _Limit.holders:
                _Limit.restore.close()
