"""PrefLib's orders, strict or tied and complete or not: .soc, .soi, .toc and .toi, in its present or its older form."""

import re

import numpy as np

from fastbtl.checks import LARGEST
from fastbtl.data.labels import factor, objects
from fastbtl.data.tables.formats.text import decoded
from fastbtl.data.tables.games import Finishers
from fastbtl.data.tables.request import Layout
from fastbtl.errors import DataError

_NAME = re.compile(r"#\s*ALTERNATIVE NAME\s+([0-9]{1,18})\s*:\s*(.*)", re.IGNORECASE)
_VOTERS = re.compile(r"#\s*NUMBER VOTERS\s*:\s*([0-9]{1,101})", re.IGNORECASE)
_PLACE = r"(?:[0-9]{1,18}|\{(?:[0-9]{1,18}(?:,[0-9]{1,18})*+)?\})"
_ORDER = re.compile(rf"([0-9]+)[:,]((?:{_PLACE}(?:,{_PLACE})*+)?)")


def read_preflib(content: bytes, request: Layout) -> Finishers:
    """A line's count is its weight, so it costs no memory."""
    request.require_only({"encoding"}, "PrefLib files")
    lines = [
        (number, line.strip())
        for number, line in enumerate(decoded(content, request.encoding).split("\n"), 1)
        if line.strip()
    ]
    names = {int(found[1]): found[2] for _, line in lines if (found := _NAME.fullmatch(line))}
    voters = next((int(found[1]) for _, line in lines if (found := _VOTERS.fullmatch(line))), None)
    lines = [(number, line) for number, line in lines if not line.startswith("#")]
    if lines and re.fullmatch("[0-9]{1,9}", lines[0][1]):  # the older form counts the names, lists them, and sums up
        count = int(lines[0][1])
        names = {
            int(found[1]): found[2]
            for _, line in lines[1 : count + 1]
            if (found := re.fullmatch(r"([0-9]{1,18})\s*,\s*(.*)", line))
        }
        lines = lines[count + 2 :]
    event, entrant, position = [], [], []
    weights: list[float] = []
    for number, line in lines:
        if not (order := _ORDER.fullmatch(re.sub(r"\s*([:,{}])\s*", r"\1", line))):
            raise DataError(f"line {number}: expected a count and an order, such as 5: 1,{{2,3}},4")
        if float(order[1]) > LARGEST:
            raise DataError(f"line {number}: the count is past the limit of {LARGEST:g}")
        places = [
            (int(each), place)
            for place, tied in enumerate(re.findall(_PLACE, order[2]))
            for each in re.findall("[0-9]+", tied)
        ]
        members = [member for member, _ in places]
        if len(set(members)) < len(members) or (names and not names.keys() >= set(members)):
            raise DataError(f"line {number}: an alternative is listed twice, or has no name above")
        event += [len(weights)] * len(members)
        entrant += members
        position += [place for _, place in places]
        weights.append(float(order[1]))
    if voters is not None and voters != sum(weights):
        raise DataError(
            f"the header promises {voters:,} voters, but the orders count {sum(weights):,.0f}; is the file cut short?"
        )
    labels = factor(np.array(entrant, np.int64))
    if names:
        unique = len(set(names.values()) - {""}) == len(names)
        labels = labels._replace(
            values=objects([names[each] if unique else f"{names[each]} ({each})" for each in labels.values.tolist()])
        )
    return Finishers(
        np.array(event, np.int64),
        labels,
        np.array(position, float),
        np.array(weights),
        request._replace(event="PrefLib orders"),
    )
