"""The files that commands read: games, fixtures, a board of fixed scores, and a list of items."""

import re
from typing import TYPE_CHECKING, NamedTuple, cast

import numpy as np

from fastbtl.cli.outputs import unguarded
from fastbtl.cli.terminal import say, working
from fastbtl.compute.arrays import Label, Labels
from fastbtl.data.labels import Index, encode_sides, joined_labels, label_of, name_some, objects
from fastbtl.data.rows import Rows
from fastbtl.errors import DataError, warn
from fastbtl.model.likelihoods.likelihood import Chances
from fastbtl.results.fit import Fit
from fastbtl.results.prediction import Fixtures, Unknown, fixtures_in
from fastbtl.wording import option

if TYPE_CHECKING:
    import polars as pl

_ITEM_HEADERS = ("item", "items", "id", "label", "name")
_NOT_FOR_FIXTURES = ("outcome", "codes", "winner", "score", "score_a", "score_b", "draw", "wins_a", "wins_b", "ties")


class Reading(NamedTuple):
    """The keyword arguments of `fastbtl.read`."""

    columns: dict[str, object]

    def rows(self, paths: list[str], *, keep_rows: bool = False) -> Rows:
        from fastbtl.data.tables.files import read_files
        from fastbtl.data.tables.pooling import rows_in
        from fastbtl.data.tables.request import requested

        with working("reading"):
            tables = read_files(paths, requested(self.columns))
            for used in dict.fromkeys(table.layout.describe() for table in tables):
                say(f"columns: {used}")
            return rows_in(tables, keep_rows=keep_rows)

    def fixtures(self, path: str, fit: Fit, unknown: Unknown) -> tuple["pl.DataFrame", Fixtures]:
        """The table as given, and its rows as the fit can predict them."""
        import polars as pl

        from fastbtl.data.tables import cells
        from fastbtl.data.tables.files import faults_in, open_file
        from fastbtl.data.tables.formats.sheet import Sheet, layout_of, read_rows
        from fastbtl.data.tables.games import Games
        from fastbtl.data.tables.request import key, requested

        request = requested({name: value for name, value in self.columns.items() if name not in _NOT_FOR_FIXTURES})
        for name, keyword in (("date", "drift"), ("group", "group")):
            if name in request.given:
                fit.require(keyword, option(name))  # type: ignore[arg-type]
        if extra := (set(request.covariates) | ({"home"} if request.home_advantage else set())) - fit.coef.keys():
            raise DataError(f"unknown covariate {min(extra)!r}; this fit has {list(fit.coef) or 'none'}")
        with faults_in(path):
            sheet = open_file(path, request := request._replace(is_fixtures=True))
            if not isinstance(sheet, Sheet):
                raise DataError("fixtures must be a table with two sides in each row")
            spelled = {
                name: next((each for each in sheet.names if key(each) == key(name)), None)
                for name in [*fit.coef, "date", "group"]
            }
            covariates = tuple(name for name in fit.coef if name != "home" and spelled[name])
            request = request._replace(home_advantage="home" in fit.coef, covariates=covariates)
            request = request._replace(
                date=request.date or (spelled["date"] if fit.spec.drift is not None else None),
                group=request.group or (spelled["group"] if len(fit.groups) else None),
            )
            games, kept = read_rows(sheet, layout := layout_of(sheet, request, path))
            if not isinstance(games, Games) or not len(kept):
                raise DataError("there are no fixtures with two sides")
            loaded = sheet.load(list(range(len(sheet.names))))
            items, sides = encode_sides(*joined_labels([games.a], [games.b]))
            named = games.columns._replace(
                covariates=dict(zip([*covariates, "home"], games.columns.covariates.values(), strict=False))
            )
            found = fixtures_in(fit, _by_name(fit, items), sides, named)
            if unknown == "error" and (strange := (found.a < 0) | (found.b < 0)).any():
                row = int(strange.argmax())
                label = label_of(items, sides.a[row] if found.a[row] < 0 else sides.b[row])
                place = loaded.place(int(kept[row])) if loaded.place else f"row {kept[row]}"
                raise DataError(
                    f"{place}: unknown item {label}; pass --unknown nan to leave it blank, or --unknown prior"
                )
        say(f"columns: {layout.describe()}")
        for name in fit.coef.keys() - named.covariates.keys():
            warn(f"the fixtures have no column {name!r}, so that covariate is taken as 0")
        taken: dict[str, pl.Series] = {}
        for name, column in zip(sheet.names, loaded.columns, strict=True):
            while name in taken or name in ("share", *Chances._fields):
                name += "_given"
            if cells.is_flat(column):
                taken[name] = (cells.as_text(column) if column.dtype == pl.Object else column).gather(kept)
        return pl.DataFrame(taken), found


def _by_name(fit: Fit, labels: Labels) -> Labels:
    """A fixture may give the name that the board shows in place of an id."""
    position = fit.index.find_alike(labels)
    if fit.rows.names is None or (position >= 0).all():
        return labels
    for at in np.flatnonzero(position < 0):
        if len(named := np.flatnonzero(fit.rows.names == labels[at])) > 1:
            raise DataError(f"{label_of(labels, at)} is the name of {name_some(fit.rows.items, named)}; give the id")
        position[at] = named[0] if len(named) else -1
    return objects([fit.rows.items[found] if found >= 0 else None for found in position])


def _columns_of(path: str, *names: str) -> dict[str, "pl.Series"]:
    """Those of the named columns that the file has, under a header that holds the first two."""
    from fastbtl.data.tables.files import open_file
    from fastbtl.data.tables.formats.sheet import Sheet
    from fastbtl.data.tables.request import Layout, key

    sheet = open_file(path, Layout(a=names[0], b=names[1], is_fixtures=True))
    keys = list(map(key, sheet.names)) if isinstance(sheet, Sheet) else []
    present = [name for name in names if name in keys]
    return (
        dict(zip(present, cast(Sheet, sheet).load(list(map(keys.index, present))).columns, strict=True))
        if present
        else {}
    )


def read_scores(path: str) -> dict[Label, float]:
    """The columns `item` and `score` of a board; of one by group, the overall rows."""
    from fastbtl.data.tables import cells
    from fastbtl.data.tables.files import faults_in

    with faults_in(path):
        columns = _columns_of(path, "item", "score", "group")
        if not columns.keys() >= {"item", "score"}:
            raise DataError(f"{option('fixed')} needs a board with the columns item and score")
        scores = cells.numbers(columns["score"], None)
        labels = [unguarded(label.strip()) if isinstance(label, str) else label for label in columns["item"].to_list()]
        kept = np.flatnonzero(~np.isnan(scores) & (cells.not_yet(columns["group"]) if "group" in columns else True))
        return dict(zip(Index.of([labels[row] for row in kept]).items.tolist(), scores[kept].tolist(), strict=True))


def read_items(path: str) -> Labels:
    """One label a line, or a table with a column of them."""
    from fastbtl.data.tables.files import faults_in, unpacked
    from fastbtl.data.tables.formats.text import decoded

    with faults_in(path):
        is_list = path == "-" or path.lower().endswith(".txt")
        columns = {} if is_list else _columns_of(path, *_ITEM_HEADERS)
        if columns:
            labels = [
                label.strip() if isinstance(label, str) else label
                for label in next(iter(columns.values())).drop_nulls().to_list()
            ]
        else:
            labels = [line.strip() for line in decoded(unpacked(path)[1], None).split("\n") if line.strip()]
            labels = labels[bool(labels) and labels[0].lower() in _ITEM_HEADERS :]
            if not is_list and any(re.search("[,;\t{]", label) for label in labels):
                raise DataError("give one label a line in a .txt file, or a table with a column called item")
            if (
                len(labels) > 2
                and [bool(re.search("[0-9]", label)) for label in labels].count(False) == 1
                and not re.search("[0-9]", labels[0])
            ):
                raise DataError(f"the first line, {labels[0]!r}, looks like a header; call it item, or remove it")
        return Index.of(labels).items
