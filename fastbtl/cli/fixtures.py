"""The table of games, or of entrants in races, that `predict` adds its forecasts to."""

from collections.abc import Collection, Mapping
from dataclasses import replace

import numpy as np
import polars as pl

from fastbtl.cli.terminal import say
from fastbtl.compute.arrays import Ints
from fastbtl.data.labels import label_of
from fastbtl.data.rows import Rows
from fastbtl.errors import DataError, warn
from fastbtl.reading.formats.table import Loaded
from fastbtl.reading.reader import faults_in, open_table
from fastbtl.reading.refusals import explained
from fastbtl.reading.request import Request, requested
from fastbtl.reading.roles.header import Header, key
from fastbtl.reading.roles.matching import completed
from fastbtl.reading.rows.columns import holds_lists_of_labels, parts_in, tidied, tidied_lists
from fastbtl.reading.rows.joining import unplayed_rows
from fastbtl.reading.rows.table import read_rows
from fastbtl.results.fit import Fit
from fastbtl.results.fixtures import (
    context_of,
    fixtures_in,
    require_covariates,
    sides_in,
    unknown_groups,
    warn_of_omitted,
)
from fastbtl.results.frames import Table, as_frame
from fastbtl.results.prediction import PredictionOptions, expected_gaps, predict, win_chances
from fastbtl.results.view import View
from fastbtl.support.text import few
from fastbtl.support.wording import option

_OF_RESULTS = (
    "outcome",
    "codes",
    "winner",
    "score",
    "score_a",
    "score_b",
    "draw",
    "wins_a",
    "wins_b",
    "ties",
    "position",
)


def with_forecasts(path: str, keywords: Mapping[str, object], view: View, options: PredictionOptions) -> pl.DataFrame:
    """Give the table as it is, with the forecast for each of its rows."""
    fit = view.fit
    asked = _requested_of(fit, keywords)
    with faults_in(path):
        table = open_table(path, asked)
        header = Header(table.names)
        with explained(table, asked):
            request = completed(_with_columns_of(fit, asked, header), table)
        listed, kept = read_rows(table, request)
        if not len(kept):
            raise DataError("there are no fixtures with two sides")
        says_who_is_home = asked.home_advantage or request.home or request.neutral or request.order.kind == "home"
        has_venue = bool("home" in fit.coef and says_who_is_home)
        rows, places = unplayed_rows(listed)
        rows = _named_as_in(fit, rows, has_venue=has_venue)
        loaded = table.load(list(range(len(header.names))))
        if options.unknown == "error":
            _refuse_strangers(fit, rows, loaded, kept[places])
    _say_what_is_assumed(fit, request, has_venue=has_venue)
    forecasts = _of_games(view, rows, options) if rows.sets is None else _of_races(view, rows, places, options)
    if blank := np.count_nonzero(np.isnan(forecasts["win"])):
        warn(f"{blank:,} of the fixtures cannot be predicted: an item is unknown, or no chain of games links the two")
    return _as_given(table.names, loaded, kept, forecasts).with_columns(as_frame(forecasts))


def _of_games(view: View, rows: Rows, options: PredictionOptions) -> Table:
    fixtures = fixtures_in(view.fit, rows)
    warn_of_omitted(view.fit, fixtures)
    chances = predict(view, fixtures, options)
    forecasts: Table = {"share": chances.share, **chances._asdict()}
    if view.fit.is_in_points:
        forecasts["margin"] = expected_gaps(view, fixtures, options.unknown)
    return forecasts


def _of_races(view: View, rows: Rows, places: Ints, options: PredictionOptions) -> Table:
    """Give each entrant's chance to win its race. `places` has each one's row in the table."""
    if options.shrink:
        raise DataError(f"{option('shrink')} cannot be combined with a table of entrants")
    fields = rows.choice_sets.fields
    context = context_of(view.fit, rows.columns).select(fields.lineup_of_member)
    chances = np.empty(len(places))
    chances[places] = win_chances(view, sides_in(view.fit, rows), fields.sizes, context, options.unknown)
    return {"win": chances}


def _say_what_is_assumed(fit: Fit, request: Request, *, has_venue: bool) -> None:
    say(f"columns: {request.describe()}")
    if has_venue and request.home is None:
        exception = ", except on neutral ground" if request.neutral else ""
        say(f"home: {request.b if request.order.is_reversed else request.a}{exception}")
    entrants = requested({"entrant": fit.rows.keywords.get("entrant")}).names
    if fit.rows.roles is not None and 0 < len(request.roles.get("entrant", ())) < len(entrants):
        warn(f"the fit's entrants had the columns {few(entrants)}; what this table lacks is taken to be equal for all")
    if len(fit.groups) and not request.group:
        warn(f"no group is given, so the overall scores are used; if a column holds it, pass {option('group')}")


def _named_as_in(fit: Fit, rows: Rows, *, has_venue: bool) -> Rows:
    """Keep the covariates that the fit has, under its spelling of their names."""
    by_key = {key(name): values for name, values in rows.columns.covariates.items() if name != "home" or has_venue}
    covariates = {name: by_key[key(name)] for name in fit.coef if key(name) in by_key}
    return replace(rows, columns=rows.columns._replace(covariates=covariates))


def _refuse_strangers(fit: Fit, rows: Rows, loaded: Loaded, place_of_side: Ints) -> None:
    """Refuse the first item or group that the fit never saw. `place_of_side` has each side's row in the table."""
    sides = sides_in(fit, rows)
    if (sides.member < 0).any():
        stranger = sides.member.argmin()
        place = _place(loaded, int(sides.spread(place_of_side)[stranger]))
        label = label_of(rows.items, rows.sides.member[stranger])
        remedy = "pass --unknown nan to leave it blank, or --unknown prior"
        if fit.predictor.has_teams and rows.teams is None:
            remedy = f"if it is a whole team, pass {option('members')}; otherwise {remedy}"
        raise DataError(f"{place}: unknown item {label}; {remedy}")
    if unknown := unknown_groups(fit, rows.columns):
        place = _place(loaded, int(place_of_side[rows.first_sides[unknown.rows[0]]]))
        raise DataError(f"{place}: {unknown.cause}; to use the overall scores, pass --unknown prior")


def _place(loaded: Loaded, row: int) -> str:
    return loaded.place(row) if loaded.place else f"row {row}"


def _requested_of(fit: Fit, keywords: Mapping[str, object]) -> Request:
    """Teams are written as they were for the fit, unless the user says otherwise."""
    named = {name: value for name, value in keywords.items() if name not in _OF_RESULTS and value is not None}
    request = requested({"members": fit.rows.keywords.get("members")} | named)
    if request.date:
        fit.require_dates()
    if request.group:
        fit.require("group", option("group"))
    require_covariates(fit, [*request.covariates, "home"] if request.home_advantage else list(request.covariates))
    if request.matrix or request.chosen:
        raise DataError("fixtures must be a table with two sides in each row, or with one entrant")
    return request._replace(is_fixtures=True)


def _with_columns_of(fit: Fit, request: Request, header: Header) -> Request:
    """Use whichever of the fit's covariates, dates and groups the table has, and its columns for races."""
    for_races = requested({name: fit.rows.keywords.get(name) for name in ("event", "entrant")})
    if request.a is None and header.has(*for_races.names):
        request = request.with_roles(for_races.roles | request.roles)
    covariates = fit.predictor.covariates.given_names
    return request._replace(
        home_advantage="home" in covariates,
        covariates=tuple(name for name in covariates if name != "home" and header.has(name)),
        date=request.date or ("date" if fit.predictor.reads_day and header.has("date") else None),
        group=request.group or ("group" if len(fit.groups) and header.has("group") else None),
    )


def _as_given(names: list[str], loaded: Loaded, kept: Ints, forecasts: Collection[str]) -> pl.DataFrame:
    """Keep the table's own columns, under names that leave room for the forecasts."""
    taken: dict[str, pl.Series] = {}
    for name, column in zip(names, loaded.columns, strict=True):
        while name in taken or name in forecasts:
            name += "_given"
        if holds_lists_of_labels(column):
            taken[name] = tidied_lists(column).gather(kept)
        elif not parts_in(column):
            taken[name] = (tidied(column) if column.dtype == pl.Object else column).gather(kept)
    return pl.DataFrame(taken)
