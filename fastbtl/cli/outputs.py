"""Where a command's answer goes, and in which form."""

import io
import os
import re
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from fastbtl.cli.terminal import say, show, table
from fastbtl.errors import DataError
from fastbtl.support.text import printable
from fastbtl.support.writing import require_writable, write_whole

if TYPE_CHECKING:
    import polars as pl

FRAME_FORMS = {"csv": "csv", "json": "json", "parquet": "parquet"}  # by a file's ending
BOARD_FORMS = FRAME_FORMS | {"md": "markdown", "markdown": "markdown", "html": "html", "htm": "html"}
_SIGNS = "-=+@\N{FULLWIDTH EQUALS SIGN}\N{FULLWIDTH PLUS SIGN}\N{FULLWIDTH HYPHEN-MINUS}\N{FULLWIDTH COMMERCIAL AT}"
_FORMULA = rf"^(?:[\t\r]|\s*[{_SIGNS}])"
_PLAIN_NUMBER = r"\A[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?\z"


def unguarded(label: str) -> str:
    """A label as it was before CSV output guarded it."""
    return label[1:] if label.startswith("'") and re.match(_FORMULA, label[1:]) else label


def check_targets(targets: Sequence[Path | None], inputs: Sequence[str | Path | None]) -> None:
    """Refuse before the work starts."""
    given = [target for target in targets if target is not None]
    sources = [str(each) for each in inputs if each is not None]
    if len(set(map(require_writable, given))) < len(given):
        raise DataError(f"{given[0]} is named for two outputs")
    for target in given:
        if target.is_dir() or not target.resolve().parent.is_dir():
            raise DataError(f"cannot write {target}: it is a folder, or its folder does not exist")
        for source in sources:
            is_same = os.path.realpath(target) == os.path.realpath(os.path.expanduser(source))
            with suppress(OSError):
                is_same = os.path.samestat(target.stat(), os.stat(0 if source == "-" else os.path.expanduser(source)))
            if is_same:
                raise DataError(f"{target} is an input or another output, and is never overwritten")


def write(target: Path, content: bytes) -> None:
    write_whole(target, content)
    say(f"wrote {target}")


class Target(NamedTuple):
    """A file, or else standard output."""

    form: str | None
    path: Path | None

    def form_among(self, forms: dict[str, str]) -> str:
        if self.form not in (None, "table", *forms.values()):
            raise DataError(f"--format {self.form} is for boards; use table, csv or json")
        if self.path is None:
            return self.form or "table"
        named = forms.get(self.path.suffix.lower().removeprefix("."))
        if (named or self.form) not in (None, "table") and (self.form or named) == (named or self.form):
            return str(named or self.form)
        endings = ", ".join(f".{ending}" for ending in forms)
        raise DataError(f"the name {self.path} contradicts --format, or ends in none of {endings}")

    def _emit(self, content: bytes) -> None:
        return show(content) if self.path is None else write(self.path, content)

    def write_text(self, text: str) -> None:
        self._emit(text.encode(errors="backslashreplace"))

    def write_frame(self, frame: "pl.DataFrame") -> None:
        import polars as pl

        form, text, buffer = self.form_among(BOARD_FORMS), pl.col(pl.String), io.BytesIO()
        frame = frame.with_columns(pl.col(pl.Float64).fill_nan(None))
        if form == "table":
            cells = (
                ["-" if cell is None else f"{cell:.4g}" if isinstance(cell, float) else cell for cell in row]
                for row in frame.iter_rows()
            )
            return show(
                table([frame.columns, *cells], "".join(">" if dtype.is_float() else "<" for dtype in frame.dtypes))
            )
        if self.path is None and sys.stdout.isatty():
            frame = frame.with_columns(text.map_elements(printable, pl.String)).rename(printable)
        if form == "csv":
            runs = text.str.contains(_FORMULA) & ~text.str.contains(_PLAIN_NUMBER)
            guarded = frame.with_columns(pl.when(runs).then(text.str.replace("^", "'")).otherwise(text))
            guarded.rename(lambda name: "'" * bool(re.match(_FORMULA, name)) + name).write_csv(buffer)
        elif form == "json":
            frame.write_json(buffer)
            buffer.write(b"\n")
        else:
            frame.write_parquet(buffer)
        return self._emit(buffer.getvalue())
