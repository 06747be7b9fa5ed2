"""Chess games in Portable Game Notation. Each tag is a column, and the moves are passed over."""

import numpy as np
import polars as pl

from fastbtl.compute.arrays import Ints, Mask
from fastbtl.data.tables import cells
from fastbtl.data.tables.formats.sheet import Loaded, Sheet
from fastbtl.data.tables.formats.text import as_utf8
from fastbtl.data.tables.request import Layout, key
from fastbtl.errors import DataError

_OPENING = r'^\[\s*[A-Za-z0-9_]+\s*"'
_WHOLE = r'^\[\s*[A-Za-z0-9_]+\s*"(?:[^"]|"[^\]])*"\s*\]$'


def read_pgn(content: bytes, request: Layout) -> Sheet:
    line, text = pl.col("line"), b"\n" + as_utf8(content, request.encoding)  # so that it cannot look compressed
    tags = (
        pl.scan_lines(text, name="line", row_index_name="number")
        .with_columns(line.str.strip_chars())
        .filter(line != "")
        .with_columns(is_tag=line.str.contains(_OPENING))
        .with_columns(after_moves=~pl.col("is_tag").shift(1, fill_value=False))
        .filter("is_tag")
        .with_columns(parts=line.str.splitn('"', 2))
        .select(
            "number",
            "after_moves",
            whole=line.str.contains(_WHOLE),
            name=pl.col("parts").struct[0].str.strip_chars("[ \t"),
            value=pl.col("parts").struct[1],
        )
        .collect(engine="streaming")
    )
    if not len(tags):
        raise DataError('there are no PGN tags, such as [White "..."]')
    if not tags["whole"].all():
        raise DataError(
            f'line {tags["number"].filter(~tags["whole"])[0]}: expected one whole tag, such as [White "..."]'
        )
    spelled = cells.distinct(tags["name"])
    names = {key(name): name for name in spelled.values.tolist()}
    tag = np.array([list(names).index(key(name)) for name in spelled.values.tolist()])[spelled.codes]
    starts = tags["after_moves"].to_numpy() | ((tag == tag[0]) & ~_follows_moves(tags, tag))
    game, lines = np.cumsum(starts) - 1, tags["number"].to_numpy()

    def column(at: int) -> pl.Series:
        rows = np.flatnonzero(tag == at)
        if (twice := np.flatnonzero(np.diff(game[rows]) == 0)).size:
            raise DataError(f"line {lines[rows[twice[0] + 1]]}: a game has two {list(names.values())[at]} tags")
        source = np.full(game[-1] + 1, len(rows))
        source[game[rows]] = np.arange(len(rows))
        values = tags["value"].gather(rows).str.replace(r'"\s*\]$', "").str.replace_all(r'\\(["\\])', "$1")
        return values.extend_constant(None, 1).gather(source)

    def load(positions: list[int]) -> Loaded:
        found = {list(names)[at]: column(at) for at in positions}
        if found.keys() >= {"white", "black", "result"}:  # a game against nobody known cannot count
            unknown = (found["white"].is_in(["?", ""]) | found["black"].is_in(["?", ""])).fill_null(False)
            found["result"] = found["result"].set(unknown, "*")
        return Loaded(list(found.values()), lambda row: f"line {lines[starts][row]}")

    return Sheet(list(names.values()), load)


def _follows_moves(tags: pl.DataFrame, tag: Ints) -> Mask:
    """Whether each tag is in a run of tags that holds the file's first tag only once, and so is one game."""
    run = np.cumsum(tags["after_moves"].to_numpy())
    return (np.bincount(run, tag == tag[0]) <= 1)[run]
