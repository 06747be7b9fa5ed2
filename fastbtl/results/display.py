"""A board as cells of text, and as a table for a terminal or for Markdown."""

import html
import re
from collections import Counter
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from fastbtl.compute.arrays import Ints
from fastbtl.data.rows import Rows
from fastbtl.results.board import Board, BoardOptions, build_board
from fastbtl.results.notes import context_notes, parameter_notes
from fastbtl.results.view import View
from fastbtl.support.text import aligned, printable

_ROWS_IN_SUMMARY = 10
_LARGEST_WHOLE = 1e15  # past which a double no longer holds every whole number
_ADDRESS = re.compile(r"((?<![\w.+@-])[\w.+-]*@[\w.+@-]*)")  # of an e-mail, or a mention
_MARKUP = re.compile(r"[\\`*_\[\]|~$!#]|:(?=//|\w+:)|(?<=www)\.")


class TextColumn(NamedTuple):
    """One column as people read it."""

    heading: str
    cells: list[str]
    is_text: bool = False


class Summary(NamedTuple):
    """What a Result shows of itself."""

    title: str
    columns: list[TextColumn]
    notes: list[str]

    def as_text(self) -> str:
        return "\n".join([self.title, table_text(self.columns), *self.notes])


def summary(view: View) -> Summary:
    spec = view.fit.spec
    items = len(view.scores)
    facts = [f"{items:,} items", f"method={spec.method}"]
    if spec.model != "logit":
        facts.append(f"model={spec.model}")
    facts.append(f"prior={spec.prior}" if isinstance(spec.prior, str) else f"prior={spec.prior:g}")

    columns = text_columns(build_board(view, BoardOptions()), _ROWS_IN_SUMMARY)
    notes = []
    if left_out := items - len(columns[0].cells):
        notes.append(f"... {left_out:,} more")
    components = int(view.component.max()) + 1
    if components > view.fit.role_count:
        notes.append(f"{components:,} components, each ranked by itself")
    notes += parameter_notes(view, with_errors=False)
    notes += context_notes(view)
    return Summary(f"Result: {', '.join(facts)}", columns, notes)


def text_columns(board: Board, top: int | None = None) -> list[TextColumn]:
    """Spell the top rows of a board, in Elo points if those were asked for. The games played are always there."""
    board = board.leaders(top)
    return [*_identity(board), *_scores(board), *record_columns(board), *_movement(board), *_whereabouts(board)]


def if_ranked(board: Board, heading: str, spell: Callable[..., str], *columns: np.ndarray) -> TextColumn:
    """Spell a column from one or more of the board's, with a dash for an item that has no rank."""
    rows = zip(board.columns["rank"].tolist(), *(column.tolist() for column in columns), strict=True)
    return TextColumn(heading, [spell(*values) if rank else "-" for rank, *values in rows])


def _identity(board: Board) -> Iterator[TextColumn]:
    table = board.columns
    yield if_ranked(board, "rank", str, table["rank"])
    if "name" in table:
        yield TextColumn("name", [printable(name or "") for name in table["name"].tolist()], is_text=True)
    yield TextColumn("item", list(map(printable, table["item"].tolist())), is_text=True)
    if "role" in table:
        yield TextColumn("role", [printable(role or "") for role in table["role"].tolist()], is_text=True)


def _scores(board: Board) -> Iterator[TextColumn]:
    table, options = board.columns, board.options
    yield if_ranked(board, "score", "{:z.4f}".format, table["score"])
    if options.elo:
        yield if_ranked(board, "elo", "{:z.0f}".format, table["elo"])
    if not options.intervals:
        return
    heading = f"{100 * options.level:g}% interval"
    if options.elo:
        yield if_ranked(board, heading, "{:z.0f} to {:z.0f}".format, table["elo_low"], table["elo_high"])
    else:
        yield if_ranked(board, heading, "{:z.3f} to {:z.3f}".format, table["low"], table["high"])
    yield ranks_column(board)


def ranks_column(board: Board) -> TextColumn:
    return if_ranked(board, "ranks", "{} to {}".format, board.columns["rank_low"], board.columns["rank_high"])


def record_columns(board: Board) -> Iterator[TextColumn]:
    for name in ("games", "wins", "draws", "losses") if board.options.counts else ("games",):
        counts = getattr(board.view.ledger, name)[board.positions]
        yield TextColumn(name, list(map(count_text, counts.tolist())))


def count_text(value: float) -> str:
    is_whole = abs(value - round(value)) < 1e-9 * max(value, 1)
    if value == 0 or (is_whole and 0.5 <= value < _LARGEST_WHOLE):
        return f"{value:,.0f}"
    return f"{value:,.6g}"


def _movement(board: Board) -> Iterator[TextColumn]:
    if board.options.versus is None:
        return
    change = board.columns["score_change"]
    pattern = "{:+z.3f}"
    if board.options.elo:
        change = change * board.view.fit.elo_per_score
        pattern = "{:+z.0f}"
    yield if_ranked(board, "change", lambda value: "new" if np.isnan(value) else pattern.format(value), change)
    yield if_ranked(board, "places", _places_moved, board.columns["rank_change"])


def _places_moved(places: int | None) -> str:
    if places is None:  # it is new, or the earlier board's filters left it out
        return "-"
    return f"{places:+,}" if places else "0"


def _whereabouts(board: Board) -> Iterator[TextColumn]:
    if "last_played" in board.columns:
        yield last_played_column(board)
    if board.has_several_components:
        yield if_ranked(board, "component", str, board.columns["component"])


def last_played_column(board: Board) -> TextColumn:
    return if_ranked(board, "last played", lambda day: str(day or "-"), board.columns["last_played"])


def labels_of(rows: Rows, positions: Ints) -> list[str]:
    """Return the names of some items where they have any, and otherwise their ids."""
    ids = rows.items[positions].tolist()
    names = ids if rows.names is None else rows.names[positions].tolist()
    return [printable(name or item) for name, item in zip(names, ids, strict=True)]


def leaders_labels(board: Board, top: int) -> list[str]:
    """Label the top rows for a drawing, with the id beside any name that two of them share."""
    labels = labels_of(board.view.fit.rows, board.positions[:top])
    ids = board.columns["item"][:top].tolist()
    uses = Counter(labels)
    return [
        label if uses[label] == 1 else f"{label} ({printable(item)})" for label, item in zip(labels, ids, strict=True)
    ]


def table_text(columns: list[TextColumn], width: Callable[[str], int] = len) -> str:
    rows = zip(*([column.heading, *column.cells] for column in columns), strict=True)
    return aligned(rows, "".join("<" if column.is_text else ">" for column in columns), width)


def markdown(board: Board) -> str:
    rows = zip(*map(_markdown_cells, text_columns(board)), strict=True)
    return "".join(f"| {' | '.join(row)} |\n" for row in rows)


def markdown_heading(text: object) -> str:
    return f"## {_as_markdown_text(printable(text))}\n"


def _markdown_cells(column: TextColumn) -> list[str]:
    if column.is_text:
        return [column.heading, ":--", *map(_as_markdown_text, column.cells)]
    return [column.heading, "--:", *column.cells]


def _as_markdown_text(text: str) -> str:
    """Leave nothing that could start markup, a link or a mention."""
    # Addresses and mentions are looked for after escapes are undone, so only a code span keeps them as text.
    parts = _ADDRESS.split(text)
    parts[::2] = (html.escape(_MARKUP.sub(r"\\\g<0>", part), quote=False) for part in parts[::2])
    parts[1::2] = (f"`{address}`" for address in parts[1::2])
    return "".join(parts)
