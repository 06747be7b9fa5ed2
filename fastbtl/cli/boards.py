"""A leaderboard in each of the forms that `fit` can write."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from rich.cells import cell_len

from fastbtl.cli.options import Showing
from fastbtl.compute.arrays import Label
from fastbtl.data.coded import objects
from fastbtl.results.board import Board, BoardOptions, build_board, group_views
from fastbtl.results.display import TextColumn, markdown, markdown_heading, table_text, text_columns
from fastbtl.results.fit import Fit
from fastbtl.results.frames import Table, as_frame
from fastbtl.results.notes import alignment_notes, method_text, parameter_notes
from fastbtl.results.page.document import page
from fastbtl.results.view import View
from fastbtl.support.text import printable

if TYPE_CHECKING:
    import polars as pl

_GROUPS_SHOWN = 14


class Written(NamedTuple):
    """A board in some form, and the lines that say how it was made."""

    content: "str | pl.DataFrame"
    notes: list[str]


def board_as(form: str, view: View, showing: Showing) -> Written:
    options = showing.options
    if form == "html":
        html = page(view, options._replace(intervals=options.intervals or view.uncertainty.is_available), showing.title)
        return Written(html, _notes(view, options, is_probed=False))  # the page itself says if it was
    board = build_board(view, options)
    if form == "table":
        return Written(_as_text(board, showing.top), _notes(view, options, is_probed=board.is_probed))
    by_group = {
        name: build_board(of_group, options._replace(versus=earlier))
        for name, of_group, earlier in group_views(view, options.versus)
    }
    notes = _notes(view, options, is_probed=any(each.is_probed for each in (board, *by_group.values())))
    if form == "markdown":
        sections = (f"{markdown_heading(name)}\n{markdown(of_group)}" for name, of_group in by_group.items())
        return Written("\n".join([markdown(board), *sections]), notes)
    return Written(as_frame(_stacked([(None, board), *by_group.items()]) if by_group else board.columns), notes)


def _notes(view: View, options: BoardOptions, *, is_probed: bool) -> list[str]:
    notes = [f"method: {method_text(view.fit.spec)}"]
    if options.intervals and view.uncertainty.checked(options.kind) == "cluster":
        notes.append(f"errors: clustered by {printable(view.uncertainty.name_of_clusters)}")
    if is_probed:
        notes.append("errors: estimated by probing")
    notes += parameter_notes(view, with_errors=view.uncertainty.is_available)
    return notes + alignment_notes(view, options)


def _stacked(boards: list[tuple[Label | None, Board]]) -> Table:
    """Put the boards one under another, with a first column that names each one's group."""
    columns: Table = {"group": objects([name for name, board in boards for _ in board.positions])}
    _, overall = boards[0]
    for name, values in overall.columns.items():
        concatenate = np.ma.concatenate if np.ma.isMA(values) else np.concatenate
        columns[name] = concatenate([board.columns[name] for _, board in boards])
    return columns


def _as_text(board: Board, top: int) -> str:
    """Spell the top rows, with each group's scores beside the overall ones."""
    groups = board.view.fit.groups.tolist()
    leaders = board.leaders(top)
    columns = text_columns(board, top)
    columns += [_group_column(leaders, code, groups[code]) for code in _largest_groups(board.view.fit)]
    left_out = []
    if more := len(board.positions) - len(leaders.positions):
        left_out.append(f"{more:,} more")
    if len(groups) > _GROUPS_SHOWN:
        left_out.append(f"{len(groups) - _GROUPS_SHOWN:,} more groups")
    text = table_text(columns, cell_len)
    return f"{text}\n... {' and '.join(left_out)}; see --top, --format and -o" if left_out else text


def _largest_groups(fit: Fit) -> list[int]:
    """Return the codes of the groups with most games, in their own order."""
    if not fit.has_groups:
        return []
    games = np.bincount(fit.rows.columns.categories["group"].codes, fit.rows.row_weights, len(fit.groups))
    by_size = np.argsort(-games[: len(fit.groups)], kind="stable")  # the last code is for games with no group
    return sorted(by_size[:_GROUPS_SHOWN].tolist())


def _group_column(board: Board, code: int, name: Label) -> TextColumn:
    in_elo = board.options.elo
    of_group = build_board(board.view.in_group(code), BoardOptions(elo=True, anchor=board.options.anchor))
    rows = np.argsort(of_group.positions)[board.positions]
    values = of_group.columns["elo" if in_elo else "score"][rows]
    return TextColumn(printable(name), [f"{value:z.0f}" if in_elo else f"{value:z.2f}" for value in values])
