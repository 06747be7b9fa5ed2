"""A board as one self-contained web page, or as a fragment for a notebook."""

from functools import cache
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from fastbtl.compute.arrays import Floats, Mask
from fastbtl.data.lineups import Lineups
from fastbtl.model.context import LATEST_OVERALL
from fastbtl.results import chart
from fastbtl.results.board import Board, BoardOptions, build_board, group_boards
from fastbtl.results.display import Summary, TextColumn, labels_of, text_columns
from fastbtl.results.fixtures import Fixtures
from fastbtl.results.notes import page_notes
from fastbtl.results.prediction import PredictionOptions, predict
from fastbtl.results.view import View
from fastbtl.support.text import printable

if TYPE_CHECKING:
    from jinja2 import Environment

TITLE = "Leaderboard"
_PAGE_ROWS = 500  # drawn at once; a browser lays out thirty thousand too slowly
_LEADERS = 10
_BARS_ON_SCALE = 0.9  # a few huge intervals run off the scale, and do not squash the rest


class Section(NamedTuple):
    """One board. A row is its cells, their sort keys, and the bar's low end, point and high end in percent."""

    name: str
    columns: list[TextColumn]
    rows: list[tuple[tuple[str, ...], tuple[float | None, ...], list[float]]]
    leaders: list[str]
    shares: list[list[float]]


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


def page(view: View, options: BoardOptions, title: str) -> str:
    board = build_board(view, options)
    sections = [_section("Overall", board)]
    sections += [_section(printable(name), of_group) for name, of_group in group_boards(view, options)]
    template = _templates().get_template("page.html")
    return template.render(
        title=printable(title),
        sections=sections,
        page_rows=_PAGE_ROWS,
        chart=chart.chart_of(board),
        size=(chart.WIDTH, chart.HEIGHT),
        notes=list(page_notes(board)),
    )


def fragment(summary: Summary) -> str:
    rows = zip(*(column.cells for column in summary.columns), strict=True)
    return _templates().get_template("notebook.html").render(rows=rows, **summary._asdict())


def head_to_head(board: Board, top: int) -> tuple[list[str], Floats]:
    """Return the leaders of the first component, and the share that each row's item should take from each column's."""
    count = min(top, board.size_of_first_component)
    a, b = np.meshgrid(board.positions[:count], board.positions[:count], indexing="ij")
    games = Fixtures(Lineups.singles(a.ravel()), Lineups.singles(b.ravel()), LATEST_OVERALL)
    shares = predict(board.view, games, PredictionOptions("nan")).share
    return labels_of(board, count), shares.reshape(count, count)


def _section(name: str, board: Board) -> Section:
    columns = text_columns(board)
    cells = zip(*(column.cells for column in columns), strict=True)
    keys = zip(*(_sort_keys(column, board.columns["rank"] > 0) for column in columns), strict=True)
    rows = list(zip(cells, keys, _bars(board), strict=True))
    leaders, shares = head_to_head(board, _LEADERS)
    return Section(name, columns, rows, leaders, np.nan_to_num(shares, nan=0.5).tolist())


def _sort_keys(column: TextColumn, is_ranked: Mask) -> list[float | None]:
    if column.is_text:
        return [None] * len(column.cells)
    values = column.values.view(np.int64) if column.values.dtype.kind == "M" else column.values
    keys = np.ma.filled(values.astype(float), np.nan)
    return np.ma.masked_array(keys.round(6), ~np.isfinite(keys) | ~is_ranked).tolist()


def _bars(board: Board) -> list[list[float]]:
    score = board.columns["score"]
    if np.isnan(score).all():
        return [[]] * len(score)
    low, high = board.columns.get("low", score), board.columns.get("high", score)
    margin = np.nanquantile(np.nan_to_num(high - score, posinf=0), _BARS_ON_SCALE)
    least = np.nanmin(score) - margin
    span = np.nanmax(score) + margin - least
    percent = (100 * (np.column_stack([low, score, high]) - least) / (span or 1)).clip(0, 100).round(1)
    return [[] if np.isnan(bar).any() else bar.tolist() for bar in percent]
