"""Scratch space that one call leaves for the next."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Generic

from fastbtl.compute.threads import Value


class Spares(Generic[Value]):
    """Calls that overlap each get a value of their own, and a call that fails leaves none behind."""

    def __init__(self) -> None:
        self._idle: list[Value] = []

    @contextmanager
    def borrowed(self, make: Callable[[], Value]) -> Iterator[Value]:
        """Lend an idle value, or a new one from `make` if there is none."""
        try:
            value = self._idle.pop()
        except IndexError:
            value = make()
        yield value
        self._idle.append(value)

    def clear(self) -> None:
        self._idle.clear()

    def __reduce__(self) -> tuple[object, ...]:
        """A copy starts empty, since a recorded `Call` holds the addresses of the original's arrays."""
        return Spares, ()
