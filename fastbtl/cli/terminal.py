"""Messages, progress and failures on stderr; tables on stdout."""

import os
import sys
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from numba.core import event
from rich.cells import cell_len
from rich.console import Console

from fastbtl.errors import ConvergenceError, DataError, DataWarning
from fastbtl.support.text import aligned, printable

# Exit statuses.
_FIT_FAILED = 1
_BAD_INPUT = 2
_INTERRUPTED = 130


def say(message: object) -> None:
    """Write one line to stderr, with any control characters made harmless."""
    print(printable(message), file=sys.stderr, flush=True)


def show(content: str | bytes) -> None:
    """Write to stdout. A reader that has seen enough, such as `head`, ends the program quietly."""
    if isinstance(content, str):
        content = (content + "\n").encode(sys.stdout.encoding, "backslashreplace")
    try:
        sys.stdout.buffer.write(content)
        sys.stdout.buffer.flush()
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or the flush at exit would fail again
        if isinstance(error, BrokenPipeError):
            sys.exit(0)
        raise DataError(f"cannot write the output: {error.strerror}") from None


def table(rows: Iterable[Sequence[object]], sides: str) -> str:
    """Align rows in columns, by the width that their text has in a terminal."""
    return aligned(rows, sides, cell_len)


@contextmanager
def working(task: str) -> Iterator[None]:
    """Show a spinner while the task runs, at a terminal only."""
    if not sys.stderr.isatty():
        yield
        return
    with Console(file=sys.stderr).status(task):
        yield


class _CompilerNotice(event.Listener):
    """Says once that kernels are being compiled, which explains a slow first run."""

    said = False

    def on_start(self, started: Any) -> None:
        # Helpers that are never cached compile in a moment, and only kernels are worth a notice.
        if not self.said and started.data["dispatcher"].targetoptions.get("nogil"):
            self.said = True
            say("compiling on first use; later runs start faster")

    def on_end(self, ended: Any) -> None:
        """Numba requires this method."""


@contextmanager
def plain_failures() -> Iterator[None]:
    """Give each warning or error one line, and exit with a status that tells what kind of failure it was."""
    with warnings.catch_warnings(), event.install_listener("numba:compile", _CompilerNotice()):
        warnings.simplefilter("default", DataWarning)
        warnings.showwarning = lambda message, *_, **__: say(f"warning: {message}")
        try:
            yield
        except KeyboardInterrupt:
            sys.exit(_INTERRUPTED)
        except (DataError, ImportError, ConvergenceError, MemoryError) as error:
            with suppress(OSError):
                say(f"error: {str(error) or 'out of memory'}")
            sys.exit(_BAD_INPUT if isinstance(error, DataError | ImportError) else _FIT_FAILED)
