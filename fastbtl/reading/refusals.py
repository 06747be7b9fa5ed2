"""Explain a table that fits no layout: list its columns, and offer options only once they are seen to read it."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import polars as pl

from fastbtl.data.series import as_text
from fastbtl.errors import DataError
from fastbtl.reading.formats.table import Table
from fastbtl.reading.request import Request
from fastbtl.reading.roles.header import Header, Unrecognised, key, words_of
from fastbtl.reading.rows.columns import parts_in, tidied
from fastbtl.reading.rows.table import read_table
from fastbtl.support.text import few
from fastbtl.support.wording import by_interface, option, retried

Sample = dict[str, list[str]]  # the first cells of each column, as text

_SAMPLE_ROWS = 200
_MOST_LISTED = 60
_WITH_VALUES = 12  # columns
_LONGEST_NAME = 60  # characters
_RESULT = re.compile(
    "((match|game|fight|bout|final) )?(winner|winning|win|won|victor|result|outcome|verdict|choice|chosen|preferred)"
    "( (name|id|team|player|model|side))?"
)


@contextmanager
def explained(table: Table, request: Request, *, advise: bool = False) -> Iterator[None]:
    """Add the columns to the message for a header that does not fit and, with `advise`, the options that read it."""
    try:
        yield
    except Unrecognised as error:
        names = Header(table.names).names
        sample = _sample(table, names[:_MOST_LISTED])
        remedies = list(_remedies(names, sample, is_text=table.header_end > 0))
        readings = list(_readings(sample)) if advise and len(names) <= _MOST_LISTED else []
        if len(readings) == 1 and _reads_cleanly(table, request, readings[0]):
            remedies = [f"Try: {retried(**readings[0])}"]
        raise DataError(". ".join([str(error), _listing(names, sample), *remedies])) from None


def _sample(table: Table, names: list[str]) -> Sample:
    """Load the first cells of the columns, or nothing if they cannot be loaded."""
    with suppress(DataError, pl.exceptions.PolarsError):
        columns = table.load(list(range(len(names)))).columns
        tops = {name: column.head(_SAMPLE_ROWS) for name, column in zip(names, columns, strict=True)}
        return {name: as_text(tidied(top)).to_list() for name, top in tops.items() if not parts_in(top)}
    return {}


def _listing(names: list[str], sample: Sample) -> str:
    """List the columns, and a few values of the first ones."""
    listed = []
    for position, name in enumerate(names[:_MOST_LISTED]):
        quoted = repr(name[:_LONGEST_NAME])
        values = few(filter(None, sample.get(name, []))) if position < _WITH_VALUES else ""
        listed.append(f"{quoted} ({values})" if values else quoted)
    if len(names) > _MOST_LISTED:
        listed.append("...")
    return f"Columns found: {', '.join(listed)}"


def _remedies(names: list[str], sample: Sample, *, is_text: bool) -> Iterator[str]:
    """Give hints for a header that repeats a name, has only one, or may be no header at all."""
    twin = next((name for name in names if name.endswith("#2") and name != "#2"), None)
    if twin is not None:
        yield f"A name that repeats is numbered, so the second {twin.removesuffix('#2')!r} is {twin!r}"
    if not is_text:
        return
    if len(names) == 1:
        yield f"If something else parts the fields, pass {option('separator')}"
    first_cells = {cell for name in names[:2] for cell in sample.get(name, ()) if cell}
    names_recur_as_cells = not first_cells.isdisjoint(names[:2])
    if len(names) == 1 or names_recur_as_cells:
        yield f"If the first row is no header, pass {by_interface('header=False', '--no-header')}"


def _readings(sample: Sample) -> Iterator[dict[str, str]]:
    """Find each column that says who won: by the name of the winner's column, or a label found in just two others.

    Words, numbers and points are never advised, since the table does not say whose they are, or what they count.
    """
    for result in filter(lambda name: _RESULT.fullmatch(words_of(name)), sample):
        winners = {key(cell) for cell in sample[result] if not re.fullmatch("[0-9]?", cell)}  # 1 need not be an id
        others = [name for name in sample if name != result]
        named = [name for name in others if key(name) in winners]
        sides = named or [name for name in others if winners.intersection(map(key, sample[name]))]
        if len(sides) == 2 and "".join(sides).isprintable():
            yield {"a": sides[0], "b": sides[1], "winner": result}


def _reads_cleanly(table: Table, request: Request, roles: dict[str, str]) -> bool:
    """Tell whether the whole table then gives games between different items, and leaves no column in doubt."""
    if request.has_result or request.given & {"a", "event", "chosen"}:  # the user has another reading in mind
        return False
    with suppress(DataError):
        checked = read_table(table, request.with_roles({role: (name,) for role, name in roles.items()}))
        has_self_comparisons = (as_text(checked.frame["a"]) == as_text(checked.frame["b"])).mean() != 0
        return checked.notes == table.notes and not has_self_comparisons
    return False
