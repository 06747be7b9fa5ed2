"""The command line."""

from fastbtl.cli.commands import app
from fastbtl.cli.terminal import plain_failures


def main() -> None:
    with plain_failures():
        app(prog_name="fastbtl")
