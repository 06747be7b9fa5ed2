"""The table of games still to be played that `predict` reads."""

from collections.abc import Mapping

import polars as pl

from fastbtl.cli.terminal import say
from fastbtl.compute.arrays import Ints, Labels
from fastbtl.data.columns import Columns
from fastbtl.data.labels import label_of
from fastbtl.errors import DataError, warn
from fastbtl.laplacian.graph.edges import Edges
from fastbtl.model.likelihoods.likelihood import Chances
from fastbtl.reading.formats.table import Loaded
from fastbtl.reading.reader import faults_in, open_table
from fastbtl.reading.refusals import explained
from fastbtl.reading.request import Request, requested
from fastbtl.reading.roles.header import Header, key
from fastbtl.reading.roles.matching import completed
from fastbtl.reading.rows.columns import parts_in, tidied
from fastbtl.reading.rows.pooling import games_in
from fastbtl.reading.rows.table import read_rows
from fastbtl.results.fit import Fit
from fastbtl.results.prediction import Fixtures, Unknown, fixtures_in, unknown_groups, warn_of_omitted
from fastbtl.support.wording import option

_OF_RESULTS = ("outcome", "codes", "winner", "score", "score_a", "score_b", "draw", "wins_a", "wins_b", "ties")


def read_fixtures(
    path: str, keywords: Mapping[str, object], fit: Fit, unknown: Unknown
) -> tuple[pl.DataFrame, Fixtures]:
    """Give the table as it is, and its rows as the fit can predict them."""
    asked = _requested_of(fit, keywords)
    with faults_in(path):
        table = open_table(path, asked)
        header = Header(table.names)
        with explained(table, asked):
            request = completed(_with_columns_of(fit, asked, header), table)
        listed, kept = read_rows(table, request)
        if request.a is None or not len(kept):
            raise DataError("there are no fixtures with two sides")
        says_who_is_home = asked.home_advantage or request.home or request.neutral or request.order.kind == "home"
        has_venue = bool("home" in fit.coef and says_who_is_home)
        items, sides, _, _, columns = games_in(listed.frame, listed.request)
        fixtures = fixtures_in(fit, items, sides, _named_as_in(fit, columns, has_venue=has_venue))
        loaded = table.load(list(range(len(header.names))))
        if unknown == "error":
            _refuse_strangers(fixtures, items, sides, loaded, kept)
            _refuse_unknown_groups(fit, fixtures, columns, loaded, kept)
    _say_what_is_assumed(fit, request, fixtures, has_venue=has_venue)
    return _as_given(table.names, loaded, kept), fixtures


def _say_what_is_assumed(fit: Fit, request: Request, fixtures: Fixtures, *, has_venue: bool) -> None:
    say(f"columns: {request.describe()}")
    if has_venue and request.home is None:
        exception = ", except on neutral ground" if request.neutral else ""
        say(f"home: {request.b if request.order.is_reversed else request.a}{exception}")
    warn_of_omitted(fit, fixtures)
    if len(fit.groups) and not request.group:
        warn(f"no group is given, so the overall scores are used; if a column holds it, pass {option('group')}")


def _named_as_in(fit: Fit, columns: Columns, *, has_venue: bool) -> Columns:
    """Keep the covariates that the fit has, under its spelling of their names."""
    by_key = {key(name): values for name, values in columns.covariates.items() if name != "home" or has_venue}
    return columns._replace(covariates={name: by_key[key(name)] for name in fit.coef if key(name) in by_key})


def _refuse_strangers(fixtures: Fixtures, items: Labels, sides: Edges, loaded: Loaded, kept: Ints) -> None:
    has_stranger = (fixtures.a < 0) | (fixtures.b < 0)
    if not has_stranger.any():
        return
    row = int(has_stranger.argmax())
    label = label_of(items, sides.a[row] if fixtures.a[row] < 0 else sides.b[row])
    place = _place(loaded, int(kept[row]))
    raise DataError(f"{place}: unknown item {label}; pass --unknown nan to leave it blank, or --unknown prior")


def _refuse_unknown_groups(fit: Fit, fixtures: Fixtures, columns: Columns, loaded: Loaded, kept: Ints) -> None:
    if unknown := unknown_groups(fit, fixtures, columns):
        place = _place(loaded, int(kept[unknown.rows[0]]))
        raise DataError(f"{place}: {unknown.cause}; to use the overall scores, pass --unknown prior")


def _place(loaded: Loaded, row: int) -> str:
    return loaded.place(row) if loaded.place else f"row {row}"


def _requested_of(fit: Fit, keywords: Mapping[str, object]) -> Request:
    request = requested({name: value for name, value in keywords.items() if name not in _OF_RESULTS})
    if request.date:
        fit.require_dates()
    if request.group:
        fit.require("group", option("group"))
    covariates = [*request.covariates, "home"] if request.home_advantage else request.covariates
    if extra := set(covariates) - fit.coef.keys():
        raise DataError(f"unknown covariate {min(extra)!r}; this fit has {list(fit.coef) or 'none'}")
    if request.matrix:
        raise DataError("fixtures must be a table with two sides in each row")
    return request._replace(is_fixtures=True)


def _with_columns_of(fit: Fit, request: Request, header: Header) -> Request:
    """Use whichever of the fit's covariates, dates and groups the table has."""
    return request._replace(
        home_advantage="home" in fit.coef,
        covariates=tuple(name for name in fit.coef if name != "home" and header.has(name)),
        date=request.date or ("date" if fit.predictor.reads_day and header.has("date") else None),
        group=request.group or ("group" if len(fit.groups) and header.has("group") else None),
    )


def _as_given(names: list[str], loaded: Loaded, kept: Ints) -> pl.DataFrame:
    """Keep the table's own columns, under names that leave room for the forecasts."""
    taken: dict[str, pl.Series] = {}
    for name, column in zip(names, loaded.columns, strict=True):
        while name in taken or name in ("share", *Chances._fields):
            name += "_given"
        if not parts_in(column):
            taken[name] = (tidied(column) if column.dtype == pl.Object else column).gather(kept)
    return pl.DataFrame(taken)
