"""Check that the games of an update are like the earlier ones. They were read alone, so no reader could tell."""

import numpy as np

from fastbtl.compute.arrays import Labels
from fastbtl.data.coded import is_none
from fastbtl.data.labels import Index, name_some
from fastbtl.data.rows import Rows
from fastbtl.errors import DataError, warn
from fastbtl.support.wording import option


def check_later_games(earlier: Rows, later: Rows) -> None:
    """Refuse games that cannot join the earlier ones, and warn of those that were probably meant otherwise."""
    _require_same_kind_of_label(earlier, later)
    _require_same_sides(earlier, later)
    _require_same_columns(earlier, later)
    _warn_of_lone_members(earlier, later)
    if _has_text(earlier) or _has_text(later):
        from fastbtl.reading.rows.lookalikes import warn_of_new_lookalikes  # which loads Polars

        warn_of_new_lookalikes(earlier, later)


def _has_text(rows: Rows) -> bool:
    labels = [rows.items, *(category.values for category in rows.columns.categories.values())]
    return any(len(each) and isinstance(each[0], str) for each in labels)


def _require_same_kind_of_label(earlier: Rows, later: Rows) -> None:
    """Refuse an item that has an id in one set of games and its bare name in the other, which would make two of it."""
    for with_ids, other, before, now in ((earlier, later, "ids", "names"), (later, earlier, "names", "ids")):
        if len(bare := _bare_names(other, with_ids)):
            raise DataError(
                f"the earlier games give items by their {before} and the new ones by their {now}, which would count "
                f"{name_some(bare, np.arange(len(bare)))} twice; give the {before} of those items as the sides"
            )


def _bare_names(rows: Rows, with_ids: Rows) -> Labels:
    """Find the items that have no name of their own, and whose label is a name in the other rows and no id there."""
    nameless = rows.items if rows.names is None else rows.items[is_none(rows.names)]
    if with_ids.names is None or not len(nameless):
        return nameless[:0]
    names = set(with_ids.names.tolist())
    is_name = np.array([label in names for label in nameless.tolist()])
    return nameless[is_name & (Index(with_ids.items).find_alike(nameless) < 0)]


def _warn_of_lone_members(earlier: Rows, later: Rows) -> None:
    if earlier.teams is not None and earlier.teams.sizes.min() > 1 and later.sides.sizes.max() == 1:
        warn("every earlier side has several members, but each new side has one, and counts as a team by itself")


def _require_same_sides(earlier: Rows, later: Rows) -> None:
    if earlier.teams is None and later.teams is not None:
        raise DataError("the earlier games are between single items, and update cannot add teams; fit all the games")
    if earlier.roles is None or later.roles is not None:
        return
    position = Index(earlier.items).find_alike(later.items)
    has_no_role = (position < 0) | is_none(earlier.roles[position])
    if has_no_role.any():
        raise DataError(
            f"the new events do not tell the role of {name_some(later.items, np.flatnonzero(has_no_role))}; "
            f"give them as a table, with the same {option('entrant')} columns as before"
        )


def _require_same_columns(earlier: Rows, later: Rows) -> None:
    before, after = _options_given(earlier), _options_given(later)
    if missing := before - after:
        raise DataError(f"the earlier games have {min(missing)}, so the new ones need it too")
    if added := after - before:
        raise DataError(f"the earlier games have no {min(added)}, so leave it out, or fit all the games again")


def _options_given(rows: Rows) -> set[str]:
    """Name, as a message would, the columns that must be in all the games or in none."""
    columns = rows.columns
    names = [name for name in ("date", "sampling_weights", *columns.categories) if name in columns]
    return {option(name) for name in names} | {f"{name!r} in {option('covariates')}" for name in columns.covariates}
