"""Where a command's answer goes, and in which form."""

import io
import os
import re
import sys
from collections.abc import Sequence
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
# A spreadsheet runs a cell as a formula if it starts with one of these signs, unless an apostrophe guards it.
_SIGNS = "-=+@\N{FULLWIDTH EQUALS SIGN}\N{FULLWIDTH PLUS SIGN}\N{FULLWIDTH HYPHEN-MINUS}\N{FULLWIDTH COMMERCIAL AT}"
_FORMULA = rf"^(?:[\t\r]|\s*[{_SIGNS}])"
_PLAIN_NUMBER = r"\A[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?\z"
_STANDARD_INPUT = 0  # as a file descriptor


def unguarded(label: str) -> str:
    """Return a label as it was before CSV output guarded it."""
    return label[1:] if label.startswith("'") and re.match(_FORMULA, label[1:]) else label


def check_targets(targets: Sequence[Path | None], inputs: Sequence[str | Path | None]) -> None:
    """Refuse, before the work starts, an output that cannot be written or that would overwrite an input."""
    given = [target for target in targets if target is not None]
    sources = [str(source) for source in inputs if source is not None]
    distinct = {require_writable(target) for target in given}
    if len(distinct) < len(given):
        raise DataError(f"{given[0]} is named for two outputs")
    for target in given:
        if target.is_dir() or not target.resolve().parent.is_dir():
            raise DataError(f"cannot write {target}: it is a folder, or its folder does not exist")
        if any(_is_same_file(target, source) for source in sources):
            raise DataError(f"{target} is an input or another output, and is never overwritten")


def _is_same_file(target: Path, source: str) -> bool:
    """Compare the files themselves, which sees through links, or else their paths if one does not exist yet."""
    path = os.path.expanduser(source)
    try:
        return os.path.samestat(target.stat(), os.stat(_STANDARD_INPUT if source == "-" else path))
    except OSError:
        return os.path.realpath(target) == os.path.realpath(path)


def write(target: Path, content: bytes) -> None:
    """Write a whole file, and say so."""
    write_whole(target, content)
    say(f"wrote {target}")


class Target(NamedTuple):
    """Where an answer goes, and the form that the user asked for. With no `path`, it goes to standard output."""

    form: str | None
    path: Path | None

    def form_among(self, forms: dict[str, str]) -> str:
        """Settle the form from --format and the file's ending, which must agree. A table is only for the screen."""
        if self.form not in (None, "table", *forms.values()):
            raise DataError(f"--format {self.form} is for boards; use table, csv or json")
        if self.path is None:
            return self.form or "table"
        by_ending = forms.get(self.path.suffix.lower().removeprefix("."))
        form = self.form or by_ending
        if form is None or form == "table" or by_ending not in (None, form):
            endings = ", ".join(f".{ending}" for ending in forms)
            raise DataError(f"the name {self.path} contradicts --format, or ends in none of {endings}")
        return form

    def _emit(self, content: bytes) -> None:
        if self.path is None:
            show(content)
        else:
            write(self.path, content)

    def write_text(self, text: str) -> None:
        """Write text as UTF-8."""
        self._emit(text.encode(errors="backslashreplace"))

    def write_frame(self, frame: "pl.DataFrame") -> None:
        """Write a frame as a table for the screen, or as CSV, JSON or Parquet."""
        import polars as pl

        form = self.form_among(BOARD_FORMS)
        frame = frame.with_columns(pl.col(pl.Float64).fill_nan(None))
        if form in ("table", "csv"):  # neither can hold a list, such as a team's
            teams = [name for name, kind in frame.schema.items() if kind == pl.List]
            frame = frame.with_columns(pl.col(name).cast(pl.List(pl.String)).list.join(" & ") for name in teams)
        if form == "table":
            show(_as_table(frame))
            return
        if self.path is None and sys.stdout.isatty():  # a terminal would obey control characters in labels
            frame = frame.with_columns(pl.col(pl.String).map_elements(printable, pl.String)).rename(printable)
        self._emit(_encoded(frame, form))


def _as_table(frame: "pl.DataFrame") -> str:
    rows = [[_as_cell(value) for value in row] for row in frame.iter_rows()]
    sides = "".join(">" if dtype.is_float() else "<" for dtype in frame.dtypes)
    return table([frame.columns, *rows], sides)


def _as_cell(value: object) -> object:
    if value is None:
        return "-"
    return f"{value:.4g}" if isinstance(value, float) else value


def _encoded(frame: "pl.DataFrame", form: str) -> bytes:
    buffer = io.BytesIO()
    if form == "csv":
        _guarded(frame).write_csv(buffer)
    elif form == "json":
        frame.write_json(buffer)
        buffer.write(b"\n")
    else:
        frame.write_parquet(buffer)
    return buffer.getvalue()


def _guarded(frame: "pl.DataFrame") -> "pl.DataFrame":
    """Put an apostrophe before each cell and column name that a spreadsheet would run as a formula."""
    import polars as pl

    text = pl.col(pl.String)
    is_formula = text.str.contains(_FORMULA) & ~text.str.contains(_PLAIN_NUMBER)
    frame = frame.with_columns(pl.when(is_formula).then(text.str.replace("^", "'")).otherwise(text))
    return frame.rename(lambda name: f"'{name}" if re.match(_FORMULA, name) else name)
