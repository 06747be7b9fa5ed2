"""JSON as programs write it: a list, one object a line, a list inside an object, or any of pandas' forms."""

import json
from collections.abc import Callable, Iterator
from functools import reduce
from itertools import chain, islice
from typing import Any

from fastbtl.data.tables import cells
from fastbtl.data.tables.formats.sheet import Loaded, Sheet, numbered
from fastbtl.data.tables.formats.text import decoded
from fastbtl.data.tables.hints import few
from fastbtl.data.tables.request import Layout
from fastbtl.errors import DataError
from fastbtl.wording import option

_SAMPLE = 200  # records in which nested fields are looked for
_DEEPEST = 4  # levels at which fields and lists are looked for unasked
_MOST_PATHS = 500


def _parse(text: str, line: int | None = None) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        raise DataError(
            f"line {line or error.lineno}: this is not valid JSON ({error.msg.removesuffix(' at')} at character "
            f"{error.colno})"
        ) from None
    except RecursionError:
        raise DataError(
            f"{f'line {line}: ' * bool(line)}the JSON is nested past the limit of about 900 levels"
        ) from None
    except ValueError as error:  # a number of thousands of digits
        raise DataError(f"{f'line {line}: ' * bool(line)}{str(error).partition(';')[0]}") from None


def _by_line(text: str) -> tuple[list[Any], Callable[[int], str]]:
    every = text.split("\n")
    lines = [line for line in every if line and not line.isspace()]

    def numbers() -> list[int]:
        return [number for number, line in enumerate(every, 1) if line.strip()]

    try:
        records = json.loads(f"[{','.join(lines)}]")  # three times as fast as one call a line
    except (ValueError, RecursionError):
        records = []
    if len(records) != len(lines):
        records = list(map(_parse, lines, numbers()))
    return records, lambda row: f"line {numbers()[row]}"


def _is_one_a_line(text: str) -> bool:
    first, _, rest = text.strip().partition("\n")
    return (
        bool(rest)
        and (first.rstrip().endswith(("}", "]")) or rest.lstrip("\n").startswith("{"))
        and first.strip() not in ("[", "{")
        and not first.startswith("[{")
    )


def _step(value: Any, name: str) -> Any:
    if isinstance(value, dict):
        return value.get(name)
    return (
        value[int(name)]
        if isinstance(value, list) and name.isdecimal() and len(name) < 9 and int(name) < len(value)
        else None
    )


def _lists(value: Any, path: str = "", depth: int = _DEEPEST) -> Iterator[str]:
    """The paths of lists of objects."""
    if isinstance(value, list) and value and isinstance(value[0], dict):
        yield path
    elif isinstance(value, dict) and depth:
        for name, inner in islice(value.items(), _MOST_PATHS):
            yield from _lists(inner, f"{path}.{name}" if path else name, depth - 1)


def _at(document: Any, path: str) -> list[Any]:
    """A path may pass through lists, whose parts are then joined."""
    found = document if isinstance(document, list) else [document]
    for name in [path] if isinstance(document, dict) and path in document else path.split("."):
        inner = (each[name] for each in found if isinstance(each, dict) and name in each)
        found = [part for each in inner for part in (each if isinstance(each, list) else [each])]
    if not found:
        raise DataError(
            f"there is no list {path!r}; the lists of objects here are {few(list(_lists(document)), 10) or 'none'}"
        )
    return found


def _records_in(document: Any) -> list[Any]:
    if not isinstance(document, dict):
        return document if isinstance(document, list) else [document]
    values = list(document.values())
    if isinstance(document.get("data"), list) and isinstance(document.get("columns"), list):  # pandas' "split"
        return [
            dict(zip(map(str, document["columns"]), row, strict=False)) if isinstance(row, list) else row
            for row in document["data"]
        ]
    if values and all(isinstance(each, dict) for each in values) and not any(_lists(document)):
        if not all(name.isdecimal() for name in values[0]):
            return values
        rows = dict.fromkeys(chain.from_iterable(values))  # pandas' default: by column, then by row
        return [{name: column.get(row) for name, column in document.items()} for row in rows]
    paths = ["data"] if document.keys() == {"schema", "data"} else list(_lists(document))
    if len(paths) > 1:
        raise DataError(f"there are several lists of objects, {few(paths, 10)}; choose one with {option('records')}")
    if paths:
        return _at(document, paths[0])
    if len(values) > 1 and all(isinstance(each, list) and len(each) == len(values[0]) for each in values):
        return [dict(zip(document, row, strict=True)) for row in zip(*values, strict=True)]
    return [document]


def _nested_names(value: Any, path: str, depth: int) -> Iterator[str]:
    short_list = isinstance(value, list) and len(value) == 2
    for name, inner in (
        (value.items() if isinstance(value, dict) else enumerate(value) if short_list else ()) if depth else ()
    ):
        yield f"{path}.{name}"
        yield from _nested_names(inner, f"{path}.{name}", depth - 1)


def _column(records: list[dict[str, Any]], name: str, is_field: bool) -> list[Any]:
    if is_field:
        return [record.get(name) for record in records]
    return [reduce(_step, name.split("."), record) for record in records]


def read_json(content: bytes, request: Layout) -> Sheet:
    text = decoded(content, request.encoding)
    if not text.strip():
        raise DataError("there is no data")
    if _is_one_a_line(text):
        records, place = _by_line(text)
    else:
        records, place = _parse(text), lambda row: f"record {row + 1}"
    if request.records:
        records, place = _at(records, request.records), lambda row: f"record {row + 1}"
    records = _records_in(records)
    if (kinds := set(map(type, records))) == {list}:
        records = [dict(zip(numbered(len(row)), row, strict=True)) for row in records]
    elif kinds - {dict}:
        raise DataError(f"{place([isinstance(each, dict) for each in records].index(False))}: expected a JSON object")
    fields = dict.fromkeys(chain.from_iterable(records))
    nested = dict.fromkeys(
        name
        for record in records[:_SAMPLE]
        for top, value in record.items()
        for name in islice(_nested_names(value, top, _DEEPEST), _MOST_PATHS)
    )
    asked = [name for name in map(str, request.names) if "." in name and name not in fields and name not in nested]
    present = [name for name in asked if any(value is not None for value in _column(records, name, False))]
    names = list(
        dict.fromkeys(
            [
                *fields,
                *islice(nested, _MOST_PATHS),
                *(name for name in map(str, request.names) if name in nested),
                *present,
            ]
        )
    )
    return Sheet(
        names,
        lambda positions: Loaded(
            [cells.series_of(str(at), _column(records, names[at], names[at] in fields)) for at in positions], place
        ),
    )
