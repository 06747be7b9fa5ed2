"""For a table that is not recognised: what its columns hold, and the options most likely to read it."""

import re
import shlex
from collections.abc import Mapping
from difflib import SequenceMatcher
from itertools import combinations

from fastbtl.data.labels import factor, objects
from fastbtl.data.outcomes import DRAW_WORDS, read_words
from fastbtl.data.tables import cells
from fastbtl.data.tables.request import Layout, key
from fastbtl.wording import by_interface, option

Sample = Mapping[str, list[str]]

_COLUMNS_SHOWN, _VALUES_SHOWN, _LONGEST = 12, 3, 24
_COLUMNS_TRIED = 60
_FEW_CODES = 5
_FIRST_SIDE = ("1", "a", "r", "red", "first", "left", "home", "x")


def few(values: list[str], most: int = _VALUES_SHOWN) -> str:
    distinct = list(dict.fromkeys(values))
    return ", ".join(repr(value[:_LONGEST]) for value in distinct[:most]) + ", ..." * (len(distinct) > most)


def code_options(values: list[str]) -> str:
    """An example, for outcomes whose meaning only the user knows."""
    unknown = sorted(
        {value for value in values if value and value.lower() not in DRAW_WORDS},
        key=lambda value: (value.lower() not in _FIRST_SIDE, value),
    )
    ends = unknown[:2] if not all(map(cells.is_number, unknown)) or len(unknown) < 3 else [min(unknown), max(unknown)]
    codes = dict(zip(ends, "ab", strict=False))
    return by_interface(
        f"codes={codes}", " ".join(f"--code {shlex.quote(f'{value}={side}')}" for value, side in codes.items())
    )


def _spelled(**columns: str) -> list[str]:
    return [option(part, by_interface(name, shlex.quote(name))) for part, name in columns.items()]


def _side_merit(sample: Sample, a: str, b: str) -> float:
    """Two sides draw on one set of labels, seldom agree within a row, and have names alike."""
    first, second = set(sample[a]) - {""}, set(sample[b]) - {""}
    if not first or not second or sum(x == y for x, y in zip(sample[a], sample[b], strict=True)) > 0.1 * len(sample[a]):
        return 0.0
    alike = SequenceMatcher(None, a[:_LONGEST], b[:_LONGEST]).ratio()
    numeric = sum(map(cells.is_number, first | second)) / len(first | second)
    return (len(first & second) / len(first | second) + alike / 2) * (1 - 0.8 * numeric) * min(len(first | second), 4)


def _result_options(sample: Sample, a: str, b: str) -> list[str]:
    others = {
        name: [value for value in values if value]
        for name, values in sample.items()
        if name and name not in (a, b) and any(values)
    }
    for name, values in others.items():
        if (
            sum(value in sides for value, *sides in zip(sample[name], sample[a], sample[b], strict=True))
            > len(values) / 2
        ):
            return _spelled(winner=name)
        if all(cells.SCORE.fullmatch(value) for value in values):
            return _spelled(score=name)
    points = [
        name
        for name, values in others.items()
        if all(map(cells.is_number, values)) and re.search("score|goal|point|pts", key(name))
    ]
    if len(points) > 1:
        return _spelled(score_a=points[0], score_b=points[1])
    coded = [name for name, values in others.items() if len(set(values)) <= _FEW_CODES]
    likely = [
        name for name in coded if re.search("win|result|outcome|verdict|pref|choice|label|vote|answer", key(name))
    ]
    for name in (likely or [name for name in coded if 1 < len(set(others[name])) < len(others[name]) / 2])[:1]:
        known = not read_words(factor(objects(others[name]))).failures or set(others[name]) <= {"0", "1", "0.5"}
        return _spelled(outcome=name) + [code_options(others[name])] * (not known)
    return []


def _likely_options(sample: Sample, request: Layout) -> list[str]:
    names, no_header = list(sample)[:_COLUMNS_TRIED], by_interface("header=False", "--no-header")
    if len(names) == 1 and " " in names[0] and request.separator is None:
        return [by_interface('separator=" "', '--separator " "'), no_header, *_spelled(a="1", b="2")]
    if (
        len(names) > 2
        and all(cells.is_number(value) or len(value) < 3 for name in names[1:] for value in sample[name])
        and set(names[1:]) & set(sample[names[0]])
    ):
        return [option("matrix", True)]
    a, b = max(combinations(filter(None, names), 2), key=lambda pair: _side_merit(sample, *pair), default=("", ""))
    if not a or not _side_merit(sample, a, b):
        return []
    if request.header and {a, b} & {*sample[a], *sample[b]}:
        numbered = {str(number): [name, *values] for number, (name, values) in enumerate(sample.items(), 1)}
        return [no_header, *_likely_options(numbered, request._replace(header=False))]
    return _spelled(a=a, b=b) + _result_options(sample, a, b) * (not request.is_fixtures)


def hint(sample: Sample, request: Layout, path: str) -> str:
    """The end of the message."""
    held = "; ".join(
        f"{name[:_LONGEST]!r} holds {few(values)}"
        for name, values in list(sample.items())[:_COLUMNS_SHOWN]
        if name and values
    )
    options = _likely_options(sample, request) if held else []
    command = by_interface(
        ", ".join(options), f"fastbtl fit {shlex.quote(path)} " * (not request.is_fixtures) + " ".join(options)
    )
    return f". {held}" * bool(held) + f". Try: {command}" * bool(options)
