"""What the commands print: the leaderboard, its picture and the diagnosis."""

import io
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from fastbtl.cli.terminal import aligned
from fastbtl.data.comparisons import Comparisons
from fastbtl.data.labels import name_some
from fastbtl.data.rows import rows_of
from fastbtl.diagnosis import Diagnosis
from fastbtl.errors import DataError
from fastbtl.estimators.least_squares import is_compressed
from fastbtl.inference.noise import Kind
from fastbtl.inference.ranks import best_first
from fastbtl.results.result import ELO_SCALE, Result, fit_of
from fastbtl.text import printable

if TYPE_CHECKING:
    import polars as pl

PICTURE_FORMATS = ("png", "svg", "pdf")
_MOST_PLOTTED = 200
_FIRST_ORDER_LIMIT = 0.3  # of the sine


class View(NamedTuple):
    top: int
    intervals: bool
    level: float
    kind: Kind
    elo: bool


def leaderboard_frame(result: Result, view: View) -> "pl.DataFrame":
    import polars as pl

    extra = {}
    if view.intervals:
        extra["stderr"] = result.stderr(kind=view.kind)
        extra["low"], extra["high"] = result.interval(view.level, view.kind)
        extra["rank_low"], extra["rank_high"] = result.rank_interval(view.level, view.kind)
    if view.elo:
        extra["elo"] = result.elo()
        for end in ("low", "high") if view.intervals else ():
            extra[f"elo_{end}"] = extra["elo"] + ELO_SCALE * (extra[end] - result.scores)
    columns = (pl.Series(name, values[best_first(result.component, result.scores)]) for name, values in extra.items())
    frame: pl.DataFrame = result.to_frame("polars").with_columns(columns)
    return frame.with_columns(pl.col(pl.Float64).fill_nan(None))


def leaderboard_table(frame: "pl.DataFrame", view: View) -> str:
    """The top rows, in Elo points if asked."""
    interval = f"{100 * view.level:g}% interval"
    columns = {"rank": "{rank}", "item": "{item}", "score": "{score:z.4f}"}
    if view.elo:
        columns["elo"] = "{elo:z.0f}"
    if view.intervals:
        columns[interval] = "{elo_low:z.0f} to {elo_high:z.0f}" if view.elo else "{low:z.3f} to {high:z.3f}"
        columns["ranks"] = "{rank_low} to {rank_high}"
    top = frame.head(view.top)
    if top["component"].n_unique() > 1:
        columns["component"] = "{component}"
    unranked = dict.fromkeys(columns, "-") | {"item": "{item}"}
    rows = [
        [pattern.format(**row) for pattern in (columns if row["rank"] else unranked).values()]
        for row in top.iter_rows(named=True)
    ]
    table = aligned([list(columns), *rows], "><>>>>>")
    return table + f"\n... {len(frame) - len(top):,} more; see --top, --format and -o" * (len(frame) > len(top))


def coefficient_lines(result: Result) -> list[str]:
    errors = result.coef_stderr
    return [
        f"{printable(name)}: {value:+.4g} (standard error {errors[name]:.2g})" for name, value in result.coef.items()
    ]


def picture_format(target: Path) -> str:
    """Also checks that Matplotlib is there, before the work starts."""
    import fastbtl.plot  # noqa: F401

    if (form := target.suffix.lower().removeprefix(".")) not in PICTURE_FORMATS:
        raise DataError(f"--plot writes {', '.join('.' + each for each in PICTURE_FORMATS)}, not {target.name}")
    return form


def picture(result: Result, view: View, form: str) -> bytes:
    """The leaderboard, and beside it the calibration if the games are at hand."""
    from matplotlib.figure import Figure

    from fastbtl import plot

    top, panels = min(view.top, _MOST_PLOTTED, len(result.items)), 1 + (len(fit_of(result).rows.games.tally) > 0)
    figure = Figure((6 * panels, max(4.5, 1.2 + 0.24 * top)), dpi=120, layout="constrained")
    axes = figure.subplots(1, panels, squeeze=False)[0]
    plot.leaderboard(result, top=top, level=view.level, kind=view.kind, elo=view.elo, ax=axes[0])
    if panels > 1:
        plot.calibration(result, ax=axes[1]).set_box_aspect(1)
    buffer = io.BytesIO()
    figure.savefig(buffer, format=form)
    return buffer.getvalue()


def diagnosis_text(data: Comparisons, found: Diagnosis) -> str:
    sizes, extremes, farthest = found.component_sizes, found.extremes, found.maximum_resistance
    facts = [
        ("items", f"{len(data.items):,}"),
        ("pairs", f"{len(rows_of(data).pairs.tally):,}"),
        ("games", f"{rows_of(data).games.games.sum():,.10g}"),
        ("components", f"{len(sizes):,} (the largest has {sizes[0]:,} items)"),
        ("one-sided pairs", f"{found.one_sided:.1%}" + "; use --method mle" * is_compressed(found.one_sided, 1)),
    ]
    for kind in ("unbeaten", "winless"):
        positions = getattr(extremes, kind, np.empty(0, int))
        grouped = " in groups" * bool(extremes and extremes.in_groups)
        facts.append(
            (kind, f"{len(positions):,}{grouped}: {name_some(data.items, positions)}" if len(positions) else "0")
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
            aligned(facts, "<<"),
            "In the largest component, with one ohm a pair:\n" + aligned(measures, "<<"),
            "Weakest links, by their share of the variance:\n"
            + aligned([("a", "b", "games", "share", ""), *links], "<<>><"),
        ]
    )
