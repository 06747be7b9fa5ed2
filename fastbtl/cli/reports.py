"""What the commands print: boards, evaluations and the diagnosis."""

from typing import TYPE_CHECKING

import numpy as np
from rich.cells import cell_len

from fastbtl.cli.diagnosis import Diagnosis
from fastbtl.cli.options import Showing
from fastbtl.cli.terminal import table
from fastbtl.compute.arrays import Label
from fastbtl.data.coded import objects
from fastbtl.data.labels import name_some
from fastbtl.data.rows import Rows
from fastbtl.evaluation import Evaluation
from fastbtl.results.board import Board, BoardOptions, Table, as_frame, build_board
from fastbtl.results.display import Shown, markdown, markdown_heading, shown_columns, table_text
from fastbtl.results.page import group_boards, page
from fastbtl.results.result import Result, view_of
from fastbtl.results.view import View
from fastbtl.support.text import printable

if TYPE_CHECKING:
    import polars as pl

_FIRST_ORDER_LIMIT = 0.3  # of the sine
_GROUPS_SHOWN = 14
_FEWEST_GAMES = 5  # for a misfit to mean anything


def board_as(form: str, view: View, showing: Showing) -> "str | pl.DataFrame":
    wanted = showing.wanted
    if form == "html":
        return page(view, wanted._replace(intervals=wanted.intervals or view.uncertainty.is_available), showing.title)
    board = build_board(view, wanted)
    if form == "table":
        return _board_text(board, showing.top)
    groups = dict(group_boards(view, wanted))
    if form == "markdown":
        return "\n".join(
            [markdown(board), *(f"{markdown_heading(name)}\n{markdown(each)}" for name, each in groups.items())]
        )
    if not groups:
        return as_frame(board.columns)
    boards: dict[Label | None, Board] = dict([(None, board), *groups.items()])
    columns: Table = {"group": objects([name for name, each in boards.items() for _ in each.positions])}
    for name, values in board.columns.items():
        columns[name] = (np.ma.concatenate if np.ma.isMA(values) else np.concatenate)(
            [each.columns[name] for each in boards.values()]
        )
    return as_frame(columns)


def _board_text(board: Board, top: int) -> str:
    """With each group's scores beside the overall ones."""
    view, wanted, columns, groups = board.view, board.wanted, shown_columns(board, top), board.view.fit.groups
    for code, name in enumerate(groups[:_GROUPS_SHOWN].tolist()):
        within = build_board(view.within(code), BoardOptions(elo=True, anchor=wanted.anchor))
        values = within.columns["elo" if wanted.elo else "score"][np.argsort(within.positions)[board.positions[:top]]]
        columns.append(
            Shown(printable(name), [f"{value:z.0f}" if wanted.elo else f"{value:z.2f}" for value in values], values)
        )
    rest = [
        f"{count:,} more{kind}"
        for count, kind in ((len(board.positions) - top, ""), (len(groups) - _GROUPS_SHOWN, " groups"))
        if count > 0
    ]
    return table_text(columns, cell_len) + f"\n... {' and '.join(rest)}; see --top, --format and -o" * bool(rest)


def evaluation_text(found: Evaluation) -> str:
    facts = [
        ("games", f"{found.games:,.10g} predicted, and {found.unknown:,.10g} that could not be"),
        ("log-loss", f"{found.log_loss:.4f} (a coin scores 0.6931)"),
        ("Brier score", f"{found.brier:.4f}"),
        ("accuracy", f"{found.accuracy:.1%} of games that were not drawn"),
    ]
    return table(facts, "<<")


def fit_text(result: Result, top: int) -> list[str]:
    """Reliability, and the items, judges and pairs that fit worst."""
    view = view_of(result)
    parts = [f"reliability  {result.reliability:.3f}"] if view.uncertainty.is_available else []
    if view.fit.rows.sets is not None:
        return parts
    parts.append(_erratic_text(result.misfit("item"), top))
    if "judge" in view.fit.rows.columns:
        parts.append(_erratic_text(result.misfit("judge"), top))
    return [*parts, _cycles_text(result.misfit("pair"), top)]


def _with_enough_games(misfit: "pl.DataFrame") -> "pl.DataFrame":
    games = misfit["games"].to_numpy()
    return misfit.filter(games >= min(_FEWEST_GAMES, games.max()))


def _erratic_text(misfit: "pl.DataFrame", top: int) -> str:
    worst = _with_enough_games(misfit).sort("infit", descending=True).head(top)
    rows = [(name, f"{games:,.6g}", f"{infit:.2f}", f"{outfit:.2f}") for name, games, infit, outfit in worst.rows()]
    heading = f"The {misfit.columns[0]}s that fit worst; above 1 is more erratic than the model expects:"
    return f"{heading}\n{table([misfit.columns, *rows], '<>>>')}"


def _cycles_text(misfit: "pl.DataFrame", top: int) -> str:
    pairs = _with_enough_games(misfit)
    mean_square = np.square(pairs["residual"].to_numpy()).mean()
    fewest = pairs["games"].to_numpy().min()
    rows = [
        (a, b, f"{games:,.6g}", f"{share:.1%}", f"{expected:.1%}", f"{residual:.2f}")
        for a, b, games, share, expected, residual in pairs.head(top).rows()
    ]
    return (
        f"cyclic disagreement  {mean_square:.2f} (the mean squared residual of {len(pairs):,} pairs with games "
        f"from {fewest:,.6g} up; chance gives up to 1)\n"
        "The pairs that the ranking explains worst; a did better than expected, by so many standard deviations:\n"
        + table([misfit.columns, *rows], "<<>>>>")
    )


def diagnosis_text(rows: Rows, found: Diagnosis, of_fit: list[str]) -> str:
    sizes, extremes, farthest = found.component_sizes, found.extremes, found.maximum_resistance
    facts = [
        ("items", f"{len(rows.items):,}"),
        ("pairs", f"{len(rows.pairs.tally):,}"),
        ("games", f"{rows.games.games.sum():,.10g}"),
        ("components", f"{len(sizes):,} (the largest has {sizes[0]:,} items)"),
        ("one-sided pairs", f"{found.one_sided:.1%}"),
    ]
    for kind in ("unbeaten", "winless"):
        positions = getattr(extremes, kind, np.empty(0, int))
        grouped = " in groups" * bool(extremes and extremes.in_groups)
        facts.append(
            (kind, f"{len(positions):,}{grouped}: {name_some(rows.items, positions)}" if len(positions) else "0")
        )
    facts.append(("maximum likelihood", "exists" if extremes is None else "needs a prior"))
    about, at_least = ("", "") if found.is_exact else ("about ", "at least ")
    errors = ", ".join(f"{error:.3g} with {method}" for method, error in found.errors.items())
    rough = "; too large for the formula to hold" * (min(found.errors.values()) > _FIRST_ORDER_LIMIT)
    measures = [
        ("average resistance", f"{about}{found.average_resistance:.4g}"),
        ("maximum resistance", f"{at_least}{farthest.resistance:.4g}, between {farthest.a!r} and {farthest.b!r}"),
        ("expected error", f"{errors} (the sine, at equal strengths{rough})"),
    ]
    links = [(k.a, k.b, f"{k.games:,.6g}", f"{k.share:.2%}", "the only link" * k.is_bridge) for k in found.links]
    return "\n\n".join(
        [
            table(facts, "<<"),
            *of_fit,
            "In the largest component, with one ohm a pair:\n" + table(measures, "<<"),
            "Weakest links, by their share of the variance:\n"
            + table([("a", "b", "games", "share", ""), *links], "<<>><"),
        ]
    )
