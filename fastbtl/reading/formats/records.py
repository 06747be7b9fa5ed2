"""JSON and JSON Lines. Python's parser is used, since Polars refuses NaN and fields whose types are mixed."""

import json
import re
from collections.abc import Iterator
from itertools import chain
from typing import Any

from fastbtl.data.series import series_of
from fastbtl.errors import DataError
from fastbtl.reading.formats.source import Source
from fastbtl.reading.formats.table import Loaded, Table, by_record
from fastbtl.reading.request import Request
from fastbtl.text import few
from fastbtl.wording import option

_BETWEEN_LINES = re.compile(r"}(?=[ \t]*\n\s*({))")  # which never occurs inside one value
_DEEPEST = 4  # the levels at which a list of objects is looked for


def tables(source: Source, request: Request) -> Iterator[Table]:
    text = source.utf8(request.encoding).decode()
    records = _values(text)

    def by_line(row: int) -> str:
        starts = [text.find("{"), *(found.start(1) for found in _BETWEEN_LINES.finditer(text))]
        return "line " + str(text.count("\n", 0, starts[min(row, len(starts) - 1)]) + 1)

    place = by_line
    is_document = len(records) == 1 and (
        isinstance(records[0], list) or not source.name.endswith((".jsonl", ".ndjson"))
    )
    if request.records or is_document:
        records = _along(records, request.records) if request.records else _records_in(records[0])
        place = by_record
    for row, record in enumerate(records):
        if not isinstance(record, dict):
            raise DataError(f"{place(row)}: expected a JSON object for each game, as pandas' orient='records' writes")
    names = list(dict.fromkeys(chain.from_iterable(records)))

    def load(positions: list[int]) -> Loaded:
        columns = [series_of([each.get(names[at]) for each in records], names[at]) for at in positions]
        return Loaded(columns, place, is_padded=True)

    yield Table(names, load)


def _values(text: str) -> list[Any]:
    """Parse one value, or one object a line. A single call is several times as fast as a call for each."""
    try:
        return json.loads("[" + _BETWEEN_LINES.sub("},", text).rstrip() + "]")
    except json.JSONDecodeError as error:
        raise DataError(
            f"line {error.lineno}: this is not valid JSON ({error.msg} near column {error.colno})"
        ) from None
    except RecursionError:
        raise DataError("the JSON is nested past the limit of about 900 levels") from None
    except ValueError:
        raise DataError("the JSON holds a number of thousands of digits") from None


def _records_in(document: Any) -> list[Any]:
    """Find the list of objects in a whole document."""
    if not isinstance(document, dict):
        return document if isinstance(document, list) else [document]
    paths = list(_paths_to_lists(document))
    if len(paths) > 1:
        raise DataError(f"there are several lists of objects, {few(paths, 10)}; choose one with {option('records')}")
    if paths:
        return _along([document], paths[0])
    inner = list(document.values())
    if not inner or not all(isinstance(each, dict) for each in inner):
        return inner if all(isinstance(each, list) for each in inner) else [document]
    if not all(name.isdecimal() for name in inner[0]):  # objects under their ids
        return inner
    by_row: dict[str, dict[str, Any]] = {}  # from pandas' default form, which is by column and then by row
    for name, column in document.items():
        for row, value in column.items():
            by_row.setdefault(row, {})[name] = value
    return list(by_row.values())


def _paths_to_lists(document: dict[str, Any], depth: int = _DEEPEST) -> Iterator[str]:
    for name, value in document.items():
        if isinstance(value, list) and value and isinstance(value[0], dict):
            yield name
        elif isinstance(value, dict) and depth > 1:
            yield from (f"{name}.{path}" for path in _paths_to_lists(value, depth - 1))


def _along(values: list[Any], path: str) -> list[Any]:
    """Follow a dotted path. Where it passes through a list, the parts that it finds there are joined."""
    found = _flattened(values)
    is_one_name = any(isinstance(each, dict) and path in each for each in found)
    for name in [path] if is_one_name else path.split("."):
        found = _flattened([each[name] for each in found if isinstance(each, dict) and name in each])
    if not found:
        raise DataError(f"there is no list {path!r}")
    return found


def _flattened(values: list[Any]) -> list[Any]:
    return list(chain.from_iterable(each if isinstance(each, list) else [each] for each in values))
