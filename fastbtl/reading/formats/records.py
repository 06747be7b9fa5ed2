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
from fastbtl.support.text import few
from fastbtl.support.wording import option

_BETWEEN_LINES = re.compile(r"}(?=[ \t]*\n\s*{)")  # which never occurs inside one value


def tables(source: Source, request: Request) -> Iterator[Table]:
    """Give the one table of a document, with a row for each object and a column for each key."""
    text = source.utf8(request.encoding).decode()
    records = _values(text)
    is_document = len(records) == 1 and not source.name.endswith((".jsonl", ".ndjson"))
    if request.records:
        records = _along(records, request.records.split("."))
    elif is_document and isinstance(records[0], dict):
        records = _records_in(records[0])
    elif len(records) == 1 and isinstance(records[0], list):
        records = records[0]
    if not all(isinstance(record, dict) for record in records):
        raise DataError("expected a JSON object for each game, as pandas writes with orient='records'")
    names = list(dict.fromkeys(chain.from_iterable(records)))

    def place(row: int) -> str:
        lines = [number for number, line in enumerate(text.split("\n"), 1) if line.strip()]
        return f"line {lines[row]}" if len(lines) == len(records) and not is_document else by_record(row)

    def load(positions: list[int]) -> Loaded:
        columns = [series_of([record.get(names[at]) for record in records], names[at]) for at in positions]
        return Loaded(columns, place, is_padded=True)

    yield Table(names, load)


def _values(text: str) -> list[Any]:
    """Parse one value, or one object a line. A single call is several times as fast as a call for each."""
    try:
        return json.loads("[" + _BETWEEN_LINES.sub("},", text).rstrip() + "]")
    except json.JSONDecodeError as error:
        raise DataError(f"line {error.lineno}: this is not valid JSON ({error.msg})") from None
    except (RecursionError, ValueError):
        raise DataError("the JSON is nested past the limit of about 900 levels, or has a vast number") from None


def _records_in(document: dict[str, Any]) -> list[Any]:
    """Find the one list of objects in an object. Failing that, take its members as columns, as pandas writes them."""
    lists = dict(_lists_in(document))
    if len(lists) > 1:
        raise DataError(f"there are several lists of objects, {few(lists, 10)}; choose one with {option('records')}")
    if lists:
        return next(iter(lists.values()))
    if {"columns", "data"} <= document.keys():  # pandas' "split" form has rows that are lists, and is refused
        return [document["data"]]
    if all(isinstance(member, dict) and not all(map(str.isdecimal, member)) for member in document.values()):
        return list(document.values())  # objects under their ids
    by_row: dict[object, dict[str, Any]] = {}
    for name, column in document.items():
        cells = column.items() if isinstance(column, dict) else enumerate(_flattened([column]))
        for row, value in cells:
            by_row.setdefault(row, {})[name] = value
    return list(by_row.values())


def _lists_in(document: dict[str, Any], depth: int = 4) -> Iterator[tuple[str, list[Any]]]:
    """Give each list of objects with its dotted path."""
    for name, value in document.items():
        if isinstance(value, list) and value and isinstance(value[0], dict):
            yield name, value
        elif isinstance(value, dict) and depth > 1:
            for path, records in _lists_in(value, depth - 1):
                yield f"{name}.{path}", records


def _along(values: list[Any], path: list[str]) -> list[Any]:
    """Follow a path. Where it passes through a list, the parts that it finds there are joined."""
    parts = _flattened(values)
    for name in path:
        parts = _flattened([part[name] for part in parts if isinstance(part, dict) and name in part])
        if not parts:
            raise DataError(f"there is no list {name!r}")
    return parts


def _flattened(values: list[Any]) -> list[Any]:
    return list(chain.from_iterable(value if isinstance(value, list) else [value] for value in values))
