"""PrefLib's orders, strict or tied and complete or not, as a table with a row for each alternative of each order."""

import re
from collections.abc import Iterator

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


def tables(source: Source, request: Request) -> Iterator[Table]:
    request.require_only({"encoding"}, "PrefLib files")
    text = source.utf8(request.encoding).decode()
    lines = [(number, line.strip()) for number, line in enumerate(text.split("\n"), 1) if line.strip()]
    lines = [(number, line) for number, line in lines if not line.startswith("#")]
    listed = _NAME.findall(text)
    voters = _VOTERS.search(text)
    if lines and re.fullmatch("[0-9]{1,9}", lines[0][1]):  # the older form counts the names, lists them, and sums up
        header = [line for _, line in lines[: int(lines[0][1]) + 2]]
        lines = lines[len(header) :]
        listed = _OLD_NAME.findall("\n".join(header[:-1]))
        if not (voters := _OLD_VOTERS.search(header[-1])):
            raise DataError("the names are not followed by the count of voters; is the file cut short?")
    names = {int(number): name.strip() for number, name in listed}
    orders = [_order(number, line, names) for number, line in lines]
    if source.name.endswith((".soc", ".toc")) and orders and len(orders[-1][1]) < len(names):  # c is for complete
        raise DataError(f"line {lines[-1][0]}: the last order lacks alternatives; is the file cut short?")
    counted = sum(count for count, _ in orders)
    if voters and int(voters[1]) != counted:
        raise DataError(
            f"the header promises {voters[1]} voters, but the orders count {counted}; is the file cut short?"
        )
    rows = [
        (at, each, place, float(count)) for at, (count, places) in enumerate(orders) for each, place in places.items()
    ]
    frame = pl.DataFrame(rows, _COLUMNS, orient="row")
    if len(set(names.values()) - {""}) < len(names):
        names = {number: f"{name} ({number})" for number, name in names.items()}
    if names:
        frame = frame.with_columns(pl.col("entrant").replace_strict(names, return_dtype=pl.String))

    def load(positions: list[int]) -> Loaded:
        return Loaded(frame[:, positions].get_columns(), lambda row: f"line {lines[rows[row][0]][0]}")

    yield Table(frame.columns, load)


def _order(number: int, line: str, names: dict[int, str]) -> tuple[int, dict[int, int]]:
    """Give a line's count, and the place of each of its alternatives."""
    if not (order := _ORDER.fullmatch(re.sub(r" ?([:,{}]) ?", r"\1", " ".join(line.split())))):
        raise DataError(f"line {number}: expected a count and an order, such as 5: 1,{{2,3}},4")
    if float(order[1]) > LARGEST:
        raise DataError(f"line {number}: the count is past the limit of {LARGEST:g}")
    places: dict[int, int] = {}
    for place, tied in enumerate(re.findall(_PLACE, order[2]), 1):
        for alternative in map(int, re.findall("[0-9]+", tied)):
            if alternative in places or (names and alternative not in names):
                raise DataError(f"line {number}: an alternative is listed twice, or has no name above")
            places[alternative] = place
    return int(order[1].lstrip("0") or 0), places
