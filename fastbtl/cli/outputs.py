"""Write tables as CSV, JSON or Parquet, and any file so that it is whole or untouched."""

import io
import os
import shutil
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from fastbtl.cli.terminal import say, show
from fastbtl.errors import DataError
from fastbtl.text import printable

if TYPE_CHECKING:
    import polars as pl

_FORMULA = r"^(?:[\t\r]|\s*[-=+@\x{FF1D}\x{FF0B}\x{FF0D}\x{FF20}])"
_PLAIN_NUMBER = r"\A[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?\z"


def choose_format(asked: str | None, output: Path | None) -> str:
    if output is None:
        return asked or "table"
    named = output.suffix.lower().removeprefix(".")
    if named in ("csv", "json", "parquet") and asked in (None, named):
        return named
    if asked in ("csv", "json") and named not in ("csv", "json", "parquet"):
        return asked
    raise DataError(f"-o writes .csv, .json or .parquet; the name {output} does not say which, or contradicts --format")


def check_targets(targets: Sequence[Path | None], inputs: Sequence[str]) -> None:
    """Refuse before the work starts."""
    given = [target for target in targets if target is not None]
    if len({target.resolve() for target in given}) < len(given):
        raise DataError(f"{given[0]} is named for two outputs")
    for target in given:
        if target.is_dir() or not target.resolve().parent.is_dir():
            raise DataError(f"cannot write {target}: it is a folder, or its folder does not exist")
        for source in inputs:
            with suppress(OSError):
                if os.path.samestat(target.stat(), os.stat(0 if source == "-" else os.path.expanduser(source))):
                    raise DataError(f"{target} is an input, and is never overwritten")


def write_whole(target: Path, content: bytes) -> None:
    """Through a temporary file beside the target. A pipe or a device is written directly."""
    final = target.resolve()
    draft = final.with_name(f".fastbtl-{os.urandom(6).hex()}.part")
    try:
        if target.exists() and not target.is_file():
            target.write_bytes(content)
            return
        with draft.open("xb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        if final.exists():
            shutil.copymode(final, draft)
        draft.replace(final)
    except OSError as error:
        raise DataError(f"cannot write {target}: {error.strerror}") from None
    finally:
        with suppress(OSError):
            draft.unlink()
    say(f"wrote {target}")


def export(frame: "pl.DataFrame", form: str, output: Path | None) -> None:
    import polars as pl

    text = pl.col(pl.String)
    if output is None and sys.stdout.isatty():
        frame = frame.with_columns(text.map_elements(printable, pl.String))
    buffer = io.BytesIO()
    if form == "csv":
        runs = text.str.contains(_FORMULA) & ~text.str.contains(_PLAIN_NUMBER)
        frame.with_columns(pl.when(runs).then(text.str.replace("^", "'")).otherwise(text)).write_csv(buffer)
    elif form == "json":
        frame.write_json(buffer)
        buffer.write(b"\n")
    else:
        frame.write_parquet(buffer)
    if output is None:
        show(buffer.getvalue())
    else:
        write_whole(output, buffer.getvalue())
