"""Sides with several members: in several columns, in a column of lists, or in one cell with a mark between them."""

import re
from itertools import combinations

import numpy as np
import polars as pl

from fastbtl.compute.arrays import Mask
from fastbtl.data.labels import checked_labels
from fastbtl.data.series import as_text, distinct
from fastbtl.errors import DataError, renumbered
from fastbtl.reading.roles.header import key
from fastbtl.reading.rows.cells import Cells, derived
from fastbtl.reading.rows.columns import as_lists, one_a_row
from fastbtl.reading.rows.lookalikes import PRINTED_LIST
from fastbtl.support.text import few
from fastbtl.support.wording import option

_NO_MEMBER = ["NA", "N/A", "#N/A", "NaN", "nan", "null", "NULL", "-"]  # as programs and people write a blank


def with_teams(cells: Cells, *roles: str) -> tuple[Cells, list[str]]:
    """Gather the members of each of these sides, if any has several. Also return any warnings."""
    request = cells.request
    names = [name for role in roles for name in request.roles[role]]
    has_lists = any(cells.series(name).dtype == pl.List for name in names)
    if len(names) == len(roles) and request.members is None and not has_lists:
        return cells, []
    frame = cells.frame
    blanks = []
    for role in roles:
        members = _members(cells, request.roles[role])
        blanks += members["member"].filter(_is_blank(members["member"])).to_list()
        members = members.filter(~_is_blank(members["member"]))
        frame = frame.with_columns(as_lists(members, len(frame)).alias(derived(role)))
    notes = [f"in a team, {few(blanks)} is taken as no member"] if blanks else []
    return cells._replace(frame=frame), notes


def _is_blank(members: pl.Series) -> Mask:
    return members.is_in(_NO_MEMBER).to_numpy() if members.dtype == pl.String else np.zeros(len(members), bool)


def _members(cells: Cells, names: tuple[str, ...]) -> pl.DataFrame:
    """List each `member` in these columns with its `row`. Where integers meet text, all become text."""
    parts = [_members_in(cells.series(name), cells.request.members) for name in names]
    filled = [part for part in parts if len(part)] or parts[:1]
    if not all(part["member"].dtype.is_integer() for part in filled):
        filled = [part.with_columns(as_text(part["member"])) for part in filled]
    return pl.concat(filled, how="vertical_relaxed")


def _members_in(column: pl.Series, mark: str | None) -> pl.DataFrame:
    members = one_a_row(column)
    if not (members["member"].dtype.is_integer() or members["member"].dtype == pl.String):
        with renumbered(members["row"].to_numpy()):
            checked_labels(distinct(members["member"]), column.name)
    if mark is not None:
        members = members.with_columns(_split(as_text(members["member"]), mark)).explode("member")
        members = members.with_columns(pl.col("member").str.strip_chars()).filter(pl.col("member") != "")
    return members.with_columns(plain_ids(pl.col("member"))) if members["member"].dtype == pl.String else members


def _split(cells: pl.Series, mark: str) -> pl.Series:
    """Part the members in each cell. Commas also part a list as Python or NumPy prints it, which pandas saves so."""
    if mark != "," or not cells.filter(cells != "").str.contains(PRINTED_LIST).all():
        return cells.str.split(mark)
    inside = cells.str.slice(1).str.head(-1)
    is_numbers = inside.str.contains(r"^[\d.\s]+$")  # between which NumPy prints no commas
    inside = inside.str.replace_all(r"\s+", ",").zip_with(is_numbers, inside)
    members = inside.str.extract_all(r"""'[^']*'|"[^"]*"|[^,\s][^,]*""")  # in quotes, or up to a comma
    return members.list.eval(pl.element().str.replace(r"""^['"](.*)['"]$""", "$1"))


def plain_ids(text: pl.Expr) -> pl.Expr:
    """Undo what blanks cause in a column of ids, where pandas writes 7 as 7.0."""
    return text.str.replace(r"^(\d+)\.0$", "$1")


def names_of_members(cells: Cells) -> pl.DataFrame | None:
    """List each `label` with its `name`, in the order of the rows. Each column of ids needs its own of names."""
    roles = cells.request.roles
    if "name_a" not in roles:
        return None
    ids = [*roles["a"], *roles["b"]]
    is_one_each = cells.request.members is None and all(cells.series(name).dtype != pl.List for name in ids)
    if not is_one_each or [len(roles["name_a"]), len(roles["name_b"])] != [len(roles["a"]), len(roles["b"])]:
        if "name_a" in cells.request.guessed:
            return None
        raise DataError(f"with teams, {option('name_a')} and {option('name_b')} need a column for each column of ids")
    mentions = [
        pl.DataFrame({"label": as_text(cells.series(labels)), "name": as_text(cells.series(names))}).with_row_index()
        for labels, names in zip(ids, [*roles["name_a"], *roles["name_b"]], strict=True)
    ]
    in_order = pl.concat(mentions).sort("index", maintain_order=True)
    return in_order.select(plain_ids(pl.col("label")), "name").filter(pl.col("name") != "")


def roles_of_members(cells: Cells, event: pl.Series) -> tuple[pl.DataFrame | None, list[str]]:
    """List each `label` with its `role`, if each column of entrants holds its own kind of item. Also any warnings.

    Columns that are only numbered, such as the legs of a relay, hold one kind.
    """
    names = cells.request.roles.get("entrant", ())
    if len({re.sub(r"\d+", "", key(name)) for name in names}) < 2:
        return None, []
    entries = {name: _entries(cells, name, event) for name in names}
    notes = []
    for one, other in combinations(names, 2):
        if len(in_one_event := entries[one].join(entries[other], on=["event", "label"])):
            raise DataError(
                f"{one!r} and {other!r} both hold {in_one_event['label'][0]!r} in one event, so it cannot be one item; "
                "give each column labels of its own, such as d1 and c1"
            )
        if len(shared := entries[one].join(entries[other], on="label", how="semi")):
            notes.append(f"{one!r} and {other!r} both hold {few(shared['label'])}; each label is taken for one item")
    if notes:
        return None, notes
    return pl.concat([entries[name].select("label", role=pl.lit(name)).unique() for name in names]), []


def _entries(cells: Cells, name: str, event: pl.Series) -> pl.DataFrame:
    members = _members(cells, (name,))
    members = members.filter(~_is_blank(members["member"]))
    return pl.DataFrame({"event": event.gather(members["row"]), "label": as_text(members["member"])})
