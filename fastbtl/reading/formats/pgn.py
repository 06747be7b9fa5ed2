"""Chess games in Portable Game Notation. Each tag is a column, and the moves are never all in memory."""

from collections.abc import Iterable, Iterator
from itertools import chain

import numpy as np
import polars as pl

from fastbtl.compute.arrays import INDEX, Ints
from fastbtl.errors import DataError
from fastbtl.reading.formats.source import Source
from fastbtl.reading.formats.table import Loaded, Table
from fastbtl.reading.request import Request

_TAG_START = r'\[[ \t]*([A-Za-z0-9_]+)[ \t]*"'
_TAG_END = r'"[ \t]*\]'
_TAG = rf"{_TAG_START}(?:(?:\\.|.)*?{_TAG_END})?"  # one that is cut short is matched too, to be refused
_COMMENT = r"\{[^}]*\}?|;.*|(?m:^%.*)"
_MOVES = r".(?:[^\[{;%]|\{[^}]*\})*"
_TOKEN = rf"\s+|(?:{_TAG}|{_COMMENT}|{_MOVES})\s*"  # every character belongs to one


def tables(source: Source, request: Request) -> Iterator[Table]:
    """Give the one table of a file, with a row for each game."""
    name = pl.col("name")
    tokens = pl.concat(_tags_and_moves(source.utf8_blocks(request.encoding)))
    tags = tokens.with_columns(follows_moves=name.shift().is_null()).filter(name.is_not_null())
    if not len(tags):
        raise DataError('there are no PGN tags, such as [White "..."]')
    broken = tags.filter(pl.col("value").is_null())
    if len(broken):
        raise DataError(f'line {broken["line"][0]}: expected one whole tag, such as [White "..."]')
    names = tags["name"].unique(maintain_order=True).to_list()
    has_moves = len(tags) < len(tokens)
    starts = (tags["follows_moves"] if has_moves else tags["name"] == names[0]).to_numpy()
    games = np.cumsum(starts, dtype=INDEX) - 1

    def place(row: int) -> str:
        return f"line {tags['line'].filter(starts)[row]}"

    def load(positions: list[int]) -> Loaded:
        return Loaded([_column(tags, games, names[at]) for at in positions], place)

    yield Table(names, load)


def _column(tags: pl.DataFrame, games: Ints, name: str) -> pl.Series:
    """Give one tag's value in each game, or null. `games` holds the game that each of the tags belongs to."""
    rows = (tags["name"] == name).arg_true().to_numpy()
    twice = rows[1:][np.diff(games[rows]) == 0]
    if len(twice):
        raise DataError(f"line {tags['line'][int(twice[0])]}: a game has two {name} tags; are its moves missing?")
    values = tags["value"].gather(rows).str.replace_all(r'\\(["\\])', "$1")
    values = values.str.strip_chars().replace("?", None)  # which stands for the unknown
    return values.clear(int(games[-1]) + 1).scatter(games[rows], values)


def _tags_and_moves(blocks: Iterable[bytes]) -> Iterator[pl.DataFrame]:
    """Give the `line`, `name` and `value` of each tag, and a row with no name for each run of moves."""
    token = pl.col("token")
    breaks = token.str.count_matches("\n", literal=True)
    tag = token.str.extract_groups(rf"^{_TAG_START}(?:(.*){_TAG_END})?").struct.rename_fields(["name", "value"])
    first_line = 1
    open_comment = None  # the line of a comment that goes on into the next block
    for block in chain(blocks, [b"\n"]):
        text = pl.Series("token", [b"{" + block if open_comment else block]).cast(pl.String)
        tokens = text.str.extract_all(_TOKEN).explode().to_frame()
        tokens = tokens.with_columns(line=first_line + breaks.cum_sum() - breaks)
        first_line += block.count(b"\n")
        last, line = tokens.row(-1)
        if not last.startswith("{") or "}" in last:
            open_comment = None
        elif len(tokens) > 1 or not open_comment:
            open_comment = line
        kept = tokens.lazy().filter(token.str.contains(r"^[^\s{;%]")).select("line", tag).unnest("token")
        yield kept.cast({"name": pl.Categorical}).collect(engine="streaming")
    if open_comment:
        raise DataError(f"line {open_comment}: a comment is never closed")
