"""demo, fit, diagnose and suggest."""

import time
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
import typer

import fastbtl
from fastbtl import diagnosis
from fastbtl.checks import require_fraction
from fastbtl.cli import reports
from fastbtl.cli.inputs import Source, reads_files
from fastbtl.cli.outputs import check_targets, choose_format, export, write_whole
from fastbtl.cli.terminal import aligned, say, show, working
from fastbtl.errors import DataError
from fastbtl.estimators.methods import METHODS
from fastbtl.fitting import Options
from fastbtl.results.result import Result

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)

Method = Annotated[str | None, typer.Option(metavar="NAME", help=f"One of {', '.join(METHODS)}.", show_default=False)]
Prior = Annotated[str, typer.Option(metavar="P", help="Precision of a Gaussian prior on each score, or auto.")]
Format = Annotated[Literal["table", "csv", "json"] | None, typer.Option("--format", help="By default, a table.")]
Output = Annotated[Path | None, typer.Option("-o", "--output", metavar="FILE", help="Write .csv, .json or .parquet.")]


def _switch(flag: str, meaning: str, **options: Any) -> Any:
    return typer.Option(flag, help=meaning, metavar="", **options)


def _examples(*lines: str) -> str:
    return "\n\n".join(["Examples:", *(f"fastbtl {line}" for line in lines)])


def _print_version(asked: bool) -> None:
    if asked:
        show(f"fastbtl {fastbtl.__version__}")
        raise typer.Exit


@app.callback(epilog=_examples("demo", "fit games.csv --method mle --intervals"))
def _root(
    version: Annotated[bool, _switch("--version", "Show the version.", callback=_print_version)] = False,
) -> None:
    """Rank items from pairwise comparisons."""


@app.command(epilog=_examples("demo --family grid2d --pairs 5000000"))
def demo(
    family: Annotated[str, typer.Option(help=f"One of {', '.join(fastbtl.simulate.FAMILIES)}.")] = "random",
    pairs: Annotated[int, typer.Option(help="About how many.")] = 1_000_000,
    games: Annotated[int, typer.Option(min=1, help="For each pair.")] = 20,
) -> None:
    """Simulate a million pairs, fit them, and show the time and the error."""
    with working("simulating"):
        played = fastbtl.simulate.comparisons(family, pairs, games=games)
    with working("fitting"):
        fastbtl.fit(*played.counts)  # so that the time below holds no compiling
        start = time.perf_counter()
        result = fastbtl.fit(*played.counts)
        seconds = time.perf_counter() - start
    with working("predicting the error"):
        truth = np.exp(played.scores)
        expected = fastbtl.theory.expected_squared_error(
            fastbtl.Comparisons.from_counts(*played.counts), strengths=truth
        )
    info, error = result.info, fastbtl.sin_error(result.strengths, truth)
    facts = [
        ("data", f"{len(played.a):,} pairs of {len(result.items):,} items ({family}), {games:,} games each"),
        ("fit", f"{seconds:.3f} s, {info.iterations} iterations ({info.preconditioner}), residual {info.residual:.0e}"),
        ("error", f"{error:.4f}, the sine of the angle to the true strengths"),
        ("predicted", f"{expected**0.5:.4f}, from effective resistance"),
    ]
    show(aligned(facts, "<<"))


def _fit_options(method: str, prior: str) -> dict[str, Any]:
    try:
        options = {"method": method, "prior": prior if prior == "auto" else float(prior)}
    except ValueError:
        raise DataError(f"--prior must be a number or auto, not {prior!r}") from None
    Options(**options).check()
    return options


def _fit_locally(source: Source, options: dict[str, Any]) -> Result:
    data = source.read()
    with working("fitting"):
        return fastbtl.fit(data, **options)


def _fit_on_cluster(source: Source, options: dict[str, Any], address: str) -> Result:
    from fastbtl.distributed.cluster import connect
    from fastbtl.distributed.driver import fit_on

    with working("fitting on the cluster"), connect(address) as client:
        return fit_on(client, source.paths, source.columns, Options(**options), lambda used: say(f"columns: {used}"))


@app.command(
    epilog=_examples(
        "fit games.csv",
        "fit votes.parquet --method mle --intervals --elo -o leaderboard.csv",
        "fit league.csv --home-advantage --date date --half-life 365 --plot league.png",
    )
)
@reads_files
def fit(
    source: Source,
    method: Method = None,
    prior: Prior = "auto",
    intervals: Annotated[bool, _switch("--intervals", "Add intervals for scores and ranks.")] = False,
    level: Annotated[float, typer.Option(help="Of the intervals.")] = 0.95,
    kind: Annotated[Literal["model", "sandwich"], typer.Option(help="Of the intervals.")] = "model",
    elo: Annotated[bool, _switch("--elo", "Add Elo ratings.")] = False,
    top: Annotated[int, typer.Option(min=1, metavar="N", help="Rows in the table and the plot.")] = 20,
    form: Format = None,
    output: Output = None,
    plot: Annotated[Path | None, typer.Option(metavar="FILE", help="Draw to .png, .svg or .pdf.")] = None,
    scheduler: Annotated[str | None, typer.Option(metavar="ADDRESS", help="Fit on Dask; local starts it.")] = None,
) -> None:
    """Rank the items in files of results, by lsq unless told otherwise. Common layouts need no column names."""
    view, chosen = reports.View(top, intervals, level, kind, elo), choose_format(form, output)
    require_fraction(level=level)
    check_targets([output, plot], source.paths)
    picture_format = plot and reports.picture_format(plot)
    options = _fit_options(method or ("mle" if source.implies_mle else "lsq"), prior)
    result = _fit_locally(source, options) if scheduler is None else _fit_on_cluster(source, options, scheduler)
    with working("preparing the leaderboard"):
        frame, notes = reports.leaderboard_frame(result, view), reports.coefficient_lines(result)
        if plot and picture_format:
            write_whole(plot, reports.picture(result, view, picture_format))
    if chosen == "table":
        show("\n".join([reports.leaderboard_table(frame, view), *notes]))
        return
    for note in notes:
        say(note)
    export(frame, chosen, output)


@app.command(epilog=_examples("diagnose games.csv"))
@reads_files
def diagnose(
    source: Source, top: Annotated[int, typer.Option(min=1, metavar="N", help="Weakest links to list.")] = 5
) -> None:
    """Show how well the games pin the ranking down: components, resistance, expected error and weakest links."""
    data = source.read()
    with working("measuring resistances"):
        found = diagnosis.diagnose(data, top)
    show(reports.diagnosis_text(data, found))


@app.command(epilog=_examples("suggest games.csv -n 50 -o next.csv"))
@reads_files
def suggest(
    source: Source,
    count: Annotated[int, typer.Option("-n", "--count", min=1, metavar="N", help="How many.")] = 10,
    method: Method = "mle",
    prior: Prior = "auto",
    form: Format = None,
    output: Output = None,
) -> None:
    """List the pairs to compare next, most useful first. By default the fit behind them is mle."""
    import polars as pl

    chosen = choose_format(form, output)
    check_targets([output], source.paths)
    result = _fit_locally(source, _fit_options(str(method), prior))
    with working("choosing pairs"):
        a, b = (side.tolist() for side in result.suggest_pairs(count))
    if chosen == "table":
        show(aligned([("a", "b"), *zip(a, b, strict=True)], "<<"))
    else:
        export(pl.DataFrame({"a": a, "b": b}), chosen, output)
