"""The command line."""

import atexit
import gc

from fastbtl.cli.commands import app
from fastbtl.cli.terminal import plain_failures


def main() -> None:
    atexit.register(gc.freeze)  # collecting the compiler's many objects would only delay the exit
    with plain_failures():
        app(prog_name="fastbtl")
