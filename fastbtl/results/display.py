"""A board as cells of text, and as a table for a terminal or for Markdown."""

import html
import re
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fastbtl.compute.arrays import NO_VALUES
from fastbtl.model.spec import Spec
from fastbtl.results.board import Board, BoardOptions, earlier_anchor_score
from fastbtl.results.view import View
from fastbtl.support.text import aligned, printable

_METHODS = {
    "lsq": "least squares",
    "wls": "weighted least squares",
    "mle": "maximum likelihood",
    "rank_centrality": "Rank Centrality",
    "asr": "accelerated spectral ranking",
}
_NAMED_PRIORS = {"firth": "Firth's bias reduction", "auto": "the automatic prior"}


class Shown(NamedTuple):
    """One column as people read it. `values` are what it sorts by."""

    heading: str
    cells: list[str]
    values: np.ndarray
    is_text: bool = False


def _count(value: float) -> str:
    return (
        f"{value:,.0f}"
        if abs(value - round(value)) < 1e-9 * max(value, 1) and 0 <= value < 1e15 and (value >= 0.5 or not value)
        else f"{value:,.6g}"
    )


def _moved(places: int | None) -> str:
    return "new" if places is None else f"{places:+,}" if places else "0"


def shown_columns(board: Board, top: int | None = None) -> list[Shown]:
    """In Elo points if those were asked for. Games played are always there."""
    table, wanted = {name: values[:top] for name, values in board.columns.items()}, board.wanted
    ranked, shown = (table["rank"] > 0).tolist(), []

    def add(
        heading: str, spell: Callable[..., str], *values: np.ndarray, always: bool = False, is_text: bool = False
    ) -> None:
        rows = zip(ranked, *(each.tolist() for each in values), strict=True)
        shown.append(
            Shown(heading, [spell(*row) if has_rank or always else "-" for has_rank, *row in rows], values[0], is_text)
        )

    add("rank", str, table["rank"])
    if "name" in table:
        add("name", lambda name: printable(name or ""), table["name"], always=True, is_text=True)
    add("item", printable, table["item"], always=True, is_text=True)
    add("score", "{:z.4f}".format, table["score"])
    if wanted.elo:
        add("elo", "{:z.0f}".format, table["elo"])
    if wanted.intervals:
        pattern, ends = (
            ("{:z.0f} to {:z.0f}", ("elo_low", "elo_high")) if wanted.elo else ("{:z.3f} to {:z.3f}", ("low", "high"))
        )
        add(f"{100 * wanted.level:g}% interval", pattern.format, *(table[end] for end in ends))
        add("ranks", "{} to {}".format, table["rank_low"], table["rank_high"])
    add("games", _count, board.view.ledger.games[board.positions[:top]], always=True)
    for name in ("wins", "draws", "losses") if wanted.counts else ():
        add(name, _count, table[name], always=True)
    if wanted.versus is not None:
        pattern, unit = ("{:+z.0f}", board.view.fit.elo_per_score) if wanted.elo else ("{:+z.3f}", 1)
        add(
            "change", lambda change: "new" if np.isnan(change) else pattern.format(change), unit * table["score_change"]
        )
        add("places", _moved, table["rank_change"])
    if "last_played" in table:
        add("last played", lambda day: str(day or "-"), table["last_played"])
    if len(set(table["component"].tolist()) - {-1}) > 1:
        add("component", str, table["component"])
    return shown


def labels_of(board: Board, top: int | None = None) -> list[str]:
    """Names where there are any, and otherwise ids."""
    items = board.columns["item"][:top].tolist()
    return [printable(name or item) for name, item in zip(board.columns.get("name", items), items, strict=False)]


def table_text(columns: list[Shown], width: Callable[[str], int] = len) -> str:
    rows = zip(*([each.heading, *each.cells] for each in columns), strict=True)
    return aligned(rows, "".join("<" if each.is_text else ">" for each in columns), width)


def _as_markdown_text(text: str) -> str:
    """Leave nothing that could start markup, a link or a mention."""
    # Addresses and mentions are looked for after escapes are undone, so only a code span keeps them as text.
    parts = re.split(r"((?<![\w.+@-])[\w.+-]*@[\w.+@-]*)", text)
    parts[::2] = map(_escaped, parts[::2])
    parts[1::2] = (f"`{address}`" for address in parts[1::2])
    return "".join(parts)


def _escaped(text: str) -> str:
    escaped = re.sub(r"[\\`*_\[\]|~$!#]|:(?=//|\w+:)|(?<=www)\.", r"\\\g<0>", text)
    return html.escape(escaped, quote=False)


def markdown(board: Board) -> str:
    columns = shown_columns(board)
    cells = (
        [each.heading, ":--" if each.is_text else "--:", *map(_as_markdown_text if each.is_text else str, each.cells)]
        for each in columns
    )
    return "".join(f"| {' | '.join(row)} |\n" for row in zip(*cells, strict=True))


def markdown_heading(text: object) -> str:
    return f"## {_as_markdown_text(printable(text))}\n"


def method_text(spec: Spec) -> str:
    """Such as "maximum likelihood (mle), with the automatic prior"."""
    method = f"{_METHODS[spec.method]} ({spec.method})"
    if isinstance(spec.prior, str):
        return f"{method}, with {_NAMED_PRIORS[spec.prior]}"
    return f"{method}, with a prior of precision {spec.prior:.3g}" if spec.prior else method


def alignment_notes(view: View, wanted: BoardOptions) -> list[str]:
    """How the changes since an earlier result are measured, if the board has them."""
    if wanted.versus is None:
        return []
    if np.isnan(earlier_anchor_score(view, wanted)):
        return ["Changes are measured with the two fits aligned on the mean of their common items."]
    return [f"Changes are measured with the two fits aligned at {printable(wanted.anchor)}."]


def parameter_notes(view: View, *, with_errors: bool) -> list[str]:
    """The coefficients, the draw parameter and the springs' scale."""
    fit = view.fit
    errors = view.uncertainty.extras if with_errors else NO_VALUES
    values = [(printable(name), f"{value:+.4g}") for name, value in fit.coef.items()]
    spreads = list(fit.by_covariate(errors).values()) if len(errors) else []
    if reported := fit.likelihood.reported(fit.own):
        values.append(("draw parameter", f"{reported[0]:.4g}"))
        spreads += [reported[1] * errors[-1]] if len(errors) else []
    notes = [
        f"{name}: {value}" + (f" (standard error {spreads[at]:.2g})" if spreads else "")
        for at, (name, value) in enumerate(values)
    ]
    notes += [f"drift: {fit.spec.scale:.3g} a year"] * (fit.spec.drift is not None)
    return notes + [f"spread between groups: {fit.spec.scale:.3g}"] * (fit.spec.group_sd is not None)
