"""Find the columns of teams, whose names are those of two sides with a number for each member."""

import re
from collections.abc import Iterator

from fastbtl.reading.roles.header import Header, key
from fastbtl.reading.roles.layouts import MEMBER_WORDS, SIDES

# The last number in a name, with any word for a member before it, as in winner2_id or team1_player2.
_NUMBERED = re.compile(rf"(?P<before>.*?)(?:{'|'.join(MEMBER_WORDS)})?(?P<number>[0-9]{{1,4}})(?P<after>[^0-9]*)")
_LONGEST_NAME = 100  # characters, which bounds the work of that pattern


def numbered_columns(header: Header) -> dict[str, tuple[str, ...]]:
    """List the columns that are numbered from 1 to at least 2, under the key that their names have without it."""
    by_stem: dict[str, dict[int, str]] = {}
    for name in header.names:
        if parts := _NUMBERED.fullmatch(key(name)[:_LONGEST_NAME]):
            by_stem.setdefault(parts["before"] + parts["after"], {})[int(parts["number"])] = name
    return {
        stem: tuple(columns[number] for number in sorted(columns))
        for stem, columns in by_stem.items()
        if len(columns) > 1 and sorted(columns) == list(range(1, len(columns) + 1))
    }


def team_layouts(header: Header) -> Iterator[dict[str, tuple[str, ...]]]:
    """Yield the columns of a and of b, for each pair of sides that the header has as teams."""
    numbered = numbered_columns(header)
    for a, b in SIDES:
        if key(a) in numbered and key(b) in numbered:
            yield {"a": numbered[key(a)], "b": numbered[key(b)]}
