"""PrefLib's orders, strict or tied and complete or not, as a table with a row for each alternative of each order."""

import re
from collections.abc import Iterator
from typing import NamedTuple

import polars as pl

from fastbtl.errors import DataError
from fastbtl.reading.formats.source import Source
from fastbtl.reading.formats.table import Loaded, Table
from fastbtl.reading.request import Request
from fastbtl.support.checks import LARGEST

_NAME = re.compile(r"^#\s*ALTERNATIVE\s+NAME\s+([0-9]{1,18})\s*:(.*)", re.IGNORECASE | re.MULTILINE)
_VOTERS = re.compile(r"^#\s*NUMBER\s+VOTERS\s*:\s*([0-9]{1,101})", re.IGNORECASE | re.MULTILINE)
_OLD_NAME = re.compile(r"^([0-9]{1,18})\s*,(.*)", re.MULTILINE)
_OLD_VOTERS = re.compile(r"^[0-9]+\s*,\s*([0-9]{1,101})\s*,\s*[0-9]+$")  # voters, the sum of the counts, and orders
_PLACE = r"(?:[0-9]{1,18}|\{(?:[0-9]{1,18}(?:,[0-9]{1,18})*+)?\})"
_ORDER = re.compile(rf"([0-9]+)[:,]((?:{_PLACE}(?:,{_PLACE})*+)?)")
_COLUMNS = {"event": pl.Int64, "entrant": pl.Int64, "position": pl.Int64, "count": pl.Float64}


class _Line(NamedTuple):
    number: int
    text: str


class _Contents(NamedTuple):
    """What a file's header says, and the lines that hold its orders."""

    names: dict[int, str]  # of the alternatives, by their numbers
    voters: int | None
    lines: list[_Line]


class _Ranking(NamedTuple):
    """An order that some voters gave, as the place of each alternative."""

    voters: int
    places: dict[int, int]


def tables(source: Source, request: Request) -> Iterator[Table]:
    """Give the one table of a file, in which each order is an event."""
    request.require_only({"encoding"}, "PrefLib files")
    contents = _contents(source.utf8(request.encoding).decode())
    rankings = [_ranking(number, text, contents.names) for number, text in contents.lines]
    _refuse_if_cut_short(source.name, contents, rankings)
    rows = [
        (event, alternative, place, float(ranking.voters))
        for event, ranking in enumerate(rankings)
        for alternative, place in ranking.places.items()
    ]
    frame = pl.DataFrame(rows, _COLUMNS, orient="row")
    if contents.names:
        labels = _distinct_names(contents.names)
        frame = frame.with_columns(pl.col("entrant").replace_strict(labels, return_dtype=pl.String))

    def line_of(row: int) -> str:
        return f"line {contents.lines[frame['event'][row]].number}"

    def load(positions: list[int]) -> Loaded:
        return Loaded(frame[:, positions].get_columns(), line_of)

    yield Table(frame.columns, load)


def _contents(text: str) -> _Contents:
    """Part the header from the orders. It is in comments or, in the older form, in the first lines."""
    lines = [_Line(number, line.strip()) for number, line in enumerate(text.split("\n"), 1)]
    lines = [line for line in lines if line.text and not line.text.startswith("#")]
    if lines and re.fullmatch("[0-9]{1,9}", lines[0].text):  # the older form counts the names, lists them, and sums up
        header = [line.text for line in lines[: int(lines[0].text) + 2]]
        lines = lines[len(header) :]
        listed = _OLD_NAME.findall("\n".join(header[:-1]))
        voters = _OLD_VOTERS.search(header[-1])
        if not voters:
            raise DataError("the names are not followed by the count of voters; is the file cut short?")
    else:
        listed = _NAME.findall(text)
        voters = _VOTERS.search(text)
    names = {int(number): name.strip() for number, name in listed}
    return _Contents(names, int(voters[1]) if voters else None, lines)


def _refuse_if_cut_short(file_name: str, contents: _Contents, rankings: list[_Ranking]) -> None:
    must_be_complete = file_name.endswith((".soc", ".toc"))
    if must_be_complete and rankings and len(rankings[-1].places) < len(contents.names):
        raise DataError(f"line {contents.lines[-1].number}: the last order lacks alternatives; is the file cut short?")
    counted = sum(ranking.voters for ranking in rankings)
    if contents.voters not in (None, counted):
        raise DataError(
            f"the header promises {contents.voters} voters, but the orders count {counted}; is the file cut short?"
        )


def _distinct_names(names: dict[int, str]) -> dict[int, str]:
    """Add the numbers to the names if any is blank or is shared."""
    if len(set(names.values()) - {""}) == len(names):
        return names
    return {number: f"{name} ({number})" for number, name in names.items()}


def _ranking(number: int, line: str, names: dict[int, str]) -> _Ranking:
    """Parse the line of one order."""
    compact = re.sub(r" ?([:,{}]) ?", r"\1", " ".join(line.split()))
    order = _ORDER.fullmatch(compact)
    if not order:
        raise DataError(f"line {number}: expected a count and an order, such as 5: 1,{{2,3}},4")
    if float(order[1]) > LARGEST:
        raise DataError(f"line {number}: the count is past the limit of {LARGEST:g}")
    places: dict[int, int] = {}
    for place, tied in enumerate(re.findall(_PLACE, order[2]), 1):
        for alternative in map(int, re.findall("[0-9]+", tied)):
            if alternative in places or (names and alternative not in names):
                raise DataError(f"line {number}: an alternative is listed twice, or has no name above")
            places[alternative] = place
    voters = int(order[1].lstrip("0") or 0)  # Python refuses thousands of digits, even if they are zeros
    return _Ranking(voters, places)
