"""Read sides that are given as arrays, with several members in each row."""

from collections.abc import Collection
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from fastbtl.compute.arrays import Ints, Labels
from fastbtl.data.coded import Column, factor, is_missing, objects, plain_text
from fastbtl.data.labels import as_column, checked_labels, encode, positions_among
from fastbtl.data.lineups import Lineups
from fastbtl.errors import DataError, RowError, renumbered
from fastbtl.support.checks import MAX_EDGES, require_within
from fastbtl.support.wording import option

_COLLECTIONS = (list, tuple, set, frozenset, np.ndarray)


class Members(NamedTuple):
    """The `labels` of the members of some sides, one side after another, and the `sizes` of the sides."""

    labels: Column
    sizes: Ints


def holds_teams(side: Any) -> bool:
    """Tell whether a side is a table, or has a sequence in any of its rows."""
    if len(getattr(side, "shape", ())) == 2:
        return True
    kind = str(getattr(side, "dtype", getattr(side, "type", ""))).lower()
    if "list" in kind or kind.startswith("array"):
        return True
    may_hold_anything = kind == "object" or isinstance(side, list | tuple)
    return may_hold_anything and any(issubclass(each, _COLLECTIONS) for each in set(map(type, side)))


def check_mark(mark: object) -> None:
    if mark is not None and not (isinstance(mark, str) and mark):
        raise DataError(f"{option('members')} must be the text between two members, such as '&', not {mark!r}")


def members_of(side: Any, name: str, mark: str | None) -> Members:
    """List the members in each row. A blank is no member, and any `mark` parts the members in one cell."""
    labels, sizes = _flattened(side, name, mark)
    require_within(MAX_EDGES, len(labels), f"members of {name}")
    column: Column = labels
    if labels.dtype.kind not in "iu":
        row = np.arange(len(sizes)).repeat(sizes)
        with renumbered(row):
            coded = factor(labels)
        is_member = ~np.array([_is_blank(value) for value in coded.values], bool)[coded.codes]
        column = coded.rows(is_member)
        with renumbered(row[is_member]):
            checked_labels(column, name)
        sizes = np.bincount(row[is_member], minlength=len(sizes))
    if not sizes.all():
        raise RowError(int(sizes.argmin()), f"{name} has no members")
    return Members(column, sizes)


def _is_blank(value: object) -> bool:
    return is_missing(value.strip() if isinstance(value, str) else value)


def _flattened(side: Any, name: str, mark: str | None) -> tuple[Labels, Ints]:
    if len(getattr(side, "shape", ())) == 2:
        table = np.array(side.tolist(), object) if np.ma.is_masked(side) else np.asarray(side)
        if mark is None:
            return table.ravel(), np.full(len(table), table.shape[1])
        cells = table.tolist()
    elif hasattr(side, "to_list"):
        cells = side.to_list()
    else:
        cells = side if isinstance(side, list | tuple) else list(np.asarray(as_column(side, name)))
    rows = [_members_in(cell, mark) for cell in cells]
    return objects(list(chain.from_iterable(rows))), np.fromiter(map(len, rows), np.int64, len(rows))


def _members_in(cell: Any, mark: str | None) -> Collection[object]:
    if isinstance(cell, set | frozenset):
        cell = sorted(cell, key=repr)
    members = cell if isinstance(cell, _COLLECTIONS) else [cell]
    if mark is None:
        return members
    texts = (plain_text(member) for member in members if not is_missing(member))
    return [part.strip() for text in texts for part in text.split(mark)]


def encode_teams(a: object, b: object, items: object, mark: str | None) -> tuple[Labels, Lineups]:
    """Return the items, and two line-ups for each row: a's and then b's."""
    check_mark(mark)
    first = members_of(a, "a", mark)
    second = members_of(b, "b", mark)
    rows, other_rows = len(first.sizes), len(second.sizes)
    if rows != other_rows:
        raise RowError(min(rows, other_rows), f"unequal lengths: b has {other_rows:,} rows, not {rows:,}")
    if not rows:
        raise DataError("there are no games")
    labels, (of_a, of_b) = encode({"a": first.labels, "b": second.labels})
    teams = Lineups.of_sizes(first.sizes, of_a).alternating_with(Lineups.of_sizes(second.sizes, of_b))
    if items is None:
        return labels, teams
    with renumbered(teams.lineup_of_member // 2):
        listed, (member,) = positions_among(items, labels, [teams.member])
    return listed, teams.with_members(member)
