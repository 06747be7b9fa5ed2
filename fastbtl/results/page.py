"""A board as one self-contained web page, or as a fragment for a notebook."""

from collections.abc import Iterator
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from fastbtl.compute.arrays import NO_VALUES, Floats, Label, Mask
from fastbtl.data.coded import objects
from fastbtl.data.columns import as_dates, days_of
from fastbtl.data.labels import Index
from fastbtl.model.elo import ELO_BASE
from fastbtl.model.priors.drift import YEAR
from fastbtl.results.board import Board, BoardOptions, build_board
from fastbtl.results.display import Shown, alignment_notes, labels_of, method_text, parameter_notes, shown_columns
from fastbtl.results.history import history
from fastbtl.results.prediction import Fixtures, predict
from fastbtl.results.view import View
from fastbtl.support.text import printable

if TYPE_CHECKING:
    from jinja2 import Environment

_PAGE_ROWS = 500  # drawn at once; a browser lays out thirty thousand too slowly
_LEADERS = 10
_LINES = 8
_CHART = 720, 300  # its drawing area, in SVG units
_MOST_POINTS = 400  # of one line
_MODELS = {"logit": "Bradley-Terry", "probit": "Thurstone", "davidson": "Davidson", "rao_kupper": "Rao-Kupper"}
_KINDS = {
    "model": "assume that games are independent and follow the model",
    "sandwich": "take each game's noise from its own result",
    "cluster": "allow for the games of one {} being alike",
    "quasi": "use quasi-standard errors, so that any two can be compared",
}


class Section(NamedTuple):
    """A row is its cells, their sort keys, and the bar's low end, point and high end in percent."""

    name: str
    columns: list[Shown]
    rows: list[tuple[tuple[str, ...], tuple[float | None, ...], list[float]]]
    leaders: list[str]
    shares: list[list[float]]


class Chart(NamedTuple):
    lines: list[tuple[str, str]]
    across: list[tuple[float, str]]
    up: list[tuple[float, str]]


@cache
def _templates() -> "Environment":
    from jinja2 import Environment, PackageLoader, StrictUndefined

    return Environment(
        loader=PackageLoader("fastbtl.results"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )


def head_to_head(board: Board, top: int) -> tuple[list[str], Floats]:
    """The leaders of the first component, and the share that each row's item should take from each column's."""
    count = min(top, int(np.count_nonzero(board.columns["component"] == board.columns["component"][:1])))
    a, b = np.meshgrid(board.positions[:count], board.positions[:count], indexing="ij")
    shares = predict(board.view, Fixtures(a.ravel(), b.ravel(), {}, None), "nan", shrink=False).share
    return labels_of(board, count), shares.reshape(count, count)


def _sort_keys(column: Shown, ranked: Mask) -> list[float | None]:
    if column.is_text:
        return [None] * len(column.cells)
    values = column.values.view(np.int64) if column.values.dtype.kind == "M" else column.values
    keys = np.ma.filled(values.astype(float), np.nan)
    return np.ma.masked_array(keys.round(6), ~np.isfinite(keys) | ~ranked).tolist()


def _bars(board: Board) -> list[list[float]]:
    score = board.columns["score"]
    ends = np.array([board.columns.get("low", score), score, board.columns.get("high", score)])
    if np.isnan(score).all():
        return [[]] * len(score)
    # A few huge intervals run off the scale, and do not squash the rest.
    margin = np.nanquantile(np.nan_to_num(ends[2] - score, posinf=0), 0.9)
    least, most = np.nanmin(score) - margin, np.nanmax(score) + margin
    percent = (100 * (ends - least) / ((most - least) or 1)).clip(0, 100).round(1)
    return [[] if np.isnan(bar).any() else bar.tolist() for bar in percent.T]


def _section(name: str, board: Board) -> Section:
    columns, (leaders, shares) = shown_columns(board), head_to_head(board, _LEADERS)
    cells = zip(*(each.cells for each in columns), strict=True)
    keys = zip(*(_sort_keys(each, board.columns["rank"] > 0) for each in columns), strict=True)
    return Section(
        name,
        columns,
        list(zip(cells, keys, _bars(board), strict=True)),
        leaders,
        np.nan_to_num(shares, nan=0.5).tolist(),
    )


def _ticks(least: float, most: float) -> Floats:
    rough = (most - least) / 6
    step = min(each for each in 10 ** np.floor(np.log10(rough)) * np.array([1, 2, 5, 10]) if each >= rough)
    return np.arange(np.ceil(least / step), np.floor(most / step) + 1) * step


def _chart(board: Board) -> Chart | None:
    count = min(_LINES, int(np.count_nonzero(board.columns["rank"])))
    if board.view.fit.spec.drift is None or not count:
        return None
    tables = [history(board.view, board.positions[at : at + 1], stderr=False) for at in range(count)]
    shift = board.columns["score"][0] - board.view.scores[board.positions[0]]
    days = [table["date"].astype(float) for table in tables]
    values = [
        ELO_BASE + board.view.fit.elo_per_score * (table["score"] + shift)
        if board.wanted.elo
        else table["score"] + shift
        for table in tables
    ]
    (first, last), (least, most) = ((min(map(np.min, each)), max(map(np.max, each))) for each in (days, values))
    last, least, most = max(last, first + 6), least - 0.04 * (most - least) - 1e-3, most + 0.04 * (most - least) + 1e-3

    def across(day: Floats) -> Floats:
        return (_CHART[0] * (day - first) / (last - first)).round(1)

    def up(value: Floats) -> Floats:
        return (_CHART[1] * (most - value) / (most - least)).round(1)

    lines = []
    for label, day, value in zip(labels_of(board, count), days, values, strict=True):
        drawn = np.linspace(0, len(day) - 1, max(2, min(len(day), _MOST_POINTS))).round().astype(int)
        lines.append((label, " ".join(map("{},{}".format, across(day[drawn]), up(value[drawn])))))
    if last - first > 6 * YEAR:
        years = _ticks(1970 + first / YEAR, 1970 + last / YEAR)
        marks = zip(across((years - 1970) * YEAR).tolist(), map("{:.0f}".format, years), strict=True)
    else:
        dates = np.linspace(first, last, 4).round()
        marks = zip(across(dates).tolist(), map(str, as_dates(dates)), strict=True)
    return Chart(lines, list(marks), [(float(up(tick)), f"{tick:zg}") for tick in _ticks(least, most)])


def _notes(board: Board) -> Iterator[str]:
    view, wanted, fit = board.view, board.wanted, board.view.fit
    days = fit.rows.columns.numbers.get("date", NO_VALUES)
    span = " from {} to {}".format(*as_dates(np.array([days.min(), days.max()]))) if len(days) else ""
    games = f"{fit.rows.ledger.games.sum() / 2:,.10g} games" if fit.rows.sets is None else "choices or rankings"
    model = "Plackett-Luce" if fit.rows.sets is not None else _MODELS[fit.spec.model]
    items = np.count_nonzero(fit.has_score)
    yield f"Fitted to {games}{span} among {items:,} items: the {model} model, by {method_text(fit.spec)}."
    even = "A lead of 100 Elo" if wanted.elo else "A lead of 1 in score"
    share = fit.likelihood.chances(np.array([100 / fit.elo_per_score if wanted.elo else 1.0]), fit.own).share[0]
    yield f"Only differences matter. {even} means taking {share:.0%} of the points, with a draw as half."
    if "decay" in fit.rows.columns:
        yield "Older games count for less."
    if wanted.intervals:
        kind = view.uncertainty.checked(wanted.kind)
        yield f"The {100 * wanted.level:g}% intervals {_KINDS[kind].format(view.uncertainty.clustered_by)}."
        yield "The ranges of ranks hold for all items at once."
    if wanted.anchor is not None:
        yield f"All scores are shifted to put {printable(wanted.anchor)} at {ELO_BASE if wanted.elo else 0}."
    yield from alignment_notes(view, wanted)
    if wanted.min_games:
        yield f"Items with fewer than {wanted.min_games:,g} games are left out."
    if wanted.active_since is not None:
        yield f"Items that have not played since {as_dates(days_of(wanted.active_since))} are left out."
    if len(set(board.columns["component"].tolist()) - {-1}) > 1:
        yield "Some items are linked by no chain of games. Each component is ranked by itself."
    if notes := parameter_notes(view, with_errors=wanted.intervals):
        yield f"Also in the fit: {'; '.join(notes)}."


def group_boards(view: View, wanted: BoardOptions) -> Iterator[tuple[Label, Board]]:
    """Each group's, unless the view is already of one."""
    earlier = wanted.versus
    for code, name in enumerate(view.fit.groups.tolist() if view.context is None and view.behind is None else []):
        known = -1 if earlier is None else Index(earlier.fit.groups).find_alike(objects([name]))[0]
        versus = earlier.within(float(known)) if earlier is not None and known >= 0 else earlier
        yield name, build_board(view.within(code), wanted._replace(versus=versus))


def page(view: View, wanted: BoardOptions, title: str) -> str:
    board = build_board(view, wanted)
    sections = [
        _section("Overall", board),
        *(_section(printable(name), each) for name, each in group_boards(view, wanted)),
    ]
    parts = {"sections": sections, "chart": _chart(board), "notes": list(_notes(board))}
    return (
        _templates()
        .get_template("page.html")
        .render(title=printable(title), page_rows=_PAGE_ROWS, size=_CHART, **parts)
    )


def fragment(title: str, columns: list[Shown], notes: list[str]) -> str:
    rows = zip(*(each.cells for each in columns), strict=True)
    return _templates().get_template("notebook.html").render(title=title, columns=columns, rows=rows, notes=notes)
