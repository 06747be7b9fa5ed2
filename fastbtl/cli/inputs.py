"""The files that commands read: games, fixtures, a board of fixed scores, and a list of items."""

import re
from typing import TYPE_CHECKING, NamedTuple, cast

import numpy as np

from fastbtl.cli.outputs import unguarded
from fastbtl.cli.terminal import say, working
from fastbtl.compute.arrays import NO_VALUES, Floats, Label, Labels
from fastbtl.data.labels import Index, encode_sides, joined_labels, label_of
from fastbtl.data.rows import Rows
from fastbtl.errors import DataError
from fastbtl.model.elo import ELO_BASE, elo_per_score
from fastbtl.model.likelihoods.likelihood import Chances
from fastbtl.model.spec import LIKELIHOODS, ModelName, has_draw_parameter
from fastbtl.results.fit import Fit
from fastbtl.results.prediction import Fixtures, Unknown, fixtures_in, warn_of_omitted
from fastbtl.text import printable
from fastbtl.wording import option

if TYPE_CHECKING:
    import polars as pl

    from fastbtl.data.tables.request import Layout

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
            has_venue = "home" in fit.coef and (self.columns["home_advantage"] or _says_who_is_home(layout))
            given = [*covariates, "home"] if has_venue else covariates
            values = dict(zip(given, games.columns.covariates.values(), strict=False))
            found = fixtures_in(fit, items, sides, games.columns._replace(covariates=values))
            if unknown == "error" and (strange := (found.a < 0) | (found.b < 0)).any():
                row = int(strange.argmax())
                label = label_of(items, sides.a[row] if found.a[row] < 0 else sides.b[row])
                place = loaded.place(int(kept[row])) if loaded.place else f"row {kept[row]}"
                raise DataError(
                    f"{place}: unknown item {label}; pass --unknown nan to leave it blank, or --unknown prior"
                )
        say(f"columns: {layout.describe()}")
        if has_venue and layout.home is None:
            exception = ", except on neutral ground" if layout.neutral else ""
            say(f"home: {printable(_home_column(layout))}{exception}")
        warn_of_omitted(fit, found)
        taken: dict[str, pl.Series] = {}
        for name, column in zip(sheet.names, loaded.columns, strict=True):
            while name in taken or name in ("share", *Chances._fields):
                name += "_given"
            if cells.is_flat(column):
                taken[name] = (cells.as_text(column) if column.dtype == pl.Object else column).gather(kept)
        return pl.DataFrame(taken), found


def _says_who_is_home(layout: "Layout") -> bool:
    from fastbtl.data.tables.layouts import order_of

    return bool(layout.home or layout.neutral) or order_of(layout)[0] == "home first"


def _home_column(layout: "Layout") -> str | None:
    from fastbtl.data.tables.layouts import order_of

    is_reversed = order_of(layout)[1]
    return layout.b if is_reversed else layout.a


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


def _from_elo(ratings: Floats, model: ModelName) -> Floats:
    if has_draw_parameter(model):
        raise DataError(
            f"{option('fixed')} with a column elo cannot be combined with {option('model', model)}, whose Elo scale "
            "depends on the fit; give a column score"
        )
    return (ratings - ELO_BASE) / elo_per_score(LIKELIHOODS[model](), NO_VALUES)


def read_scores(path: str, model: ModelName) -> dict[Label, float]:
    """The columns `item` and `score` of a board, or failing that `elo`; of a board by group, the overall rows."""
    from fastbtl.data.tables import cells
    from fastbtl.data.tables.files import faults_in

    with faults_in(path):
        if path.endswith(".fastbtl"):
            raise DataError(f"{option('fixed')} takes a board and not a saved result; write one with fit -o board.csv")
        columns = _columns_of(path, "item", "score", "group")
        if "score" not in columns:
            columns = _columns_of(path, "item", "elo", "group")
        if "item" not in columns or not columns.keys() & {"score", "elo"}:
            raise DataError(f"{option('fixed')} needs a board with the columns item and score, or item and elo")
        if "score" in columns:
            scores = cells.numbers(columns["score"], None)
        else:
            scores = _from_elo(cells.numbers(columns["elo"], None), model)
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
