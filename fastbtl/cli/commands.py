"""The commands: demo, fit, update, predict, evaluate, diagnose and suggest."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

import typer

import fastbtl
from fastbtl.cli import boards, diagnosis, pictures, reports
from fastbtl.cli.demo import FAMILY, GAMES, PAIRS, time_a_fit, write_samples
from fastbtl.cli.flags import flag, switch
from fastbtl.cli.inputs import ReadOptions, read_items
from fastbtl.cli.options import Modelling, Showing, with_groups
from fastbtl.cli.outputs import BOARD_FORMS, FRAME_FORMS, Target, check_targets
from fastbtl.cli.terminal import say, show, working
from fastbtl.compute.arrays import Labels
from fastbtl.compute.threads import using_threads
from fastbtl.data.pooling import with_items
from fastbtl.data.rows import Rows
from fastbtl.design.schedules import first_pairs
from fastbtl.errors import DataError, collected_warnings
from fastbtl.evaluation import scored
from fastbtl.fitting.options import FitOptions
from fastbtl.fitting.run import fit_rows
from fastbtl.fitting.update import keywords_for_table, updated
from fastbtl.result import Result
from fastbtl.results.frames import as_frame
from fastbtl.results.next_pairs import PairOptions
from fastbtl.results.prediction import PredictionOptions
from fastbtl.results.storage.files import load_view, save_view
from fastbtl.results.view import View, view_of
from fastbtl.support.progress import Stopwatch
from fastbtl.validation.forecasts import forecast
from fastbtl.validation.splits import EvaluationOptions

if TYPE_CHECKING:
    import polars as pl

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)

_FORMATS = "CSV, TSV, Parquet, JSON, JSON Lines, xlsx, PGN or PrefLib; - is standard input."
_FAMILIES = ", ".join(fastbtl.simulate.FAMILIES)
Files = Annotated[list[str], typer.Argument(metavar="FILE...", help=_FORMATS)]
Saved = Annotated[Path, typer.Argument(metavar="RESULT", help="Written by --save.")]
Save = Annotated[Path | None, flag("Output", "Keep the result, for predict, update and --versus.", metavar="RESULT")]
History = Annotated[Path | None, flag("Output", "Write every score on every day.", metavar="FILE")]
Plot = Annotated[Path | None, flag("Output", "Draw to .png, .svg or .pdf.", metavar="FILE")]


def _examples(*lines: str) -> str:
    return "\n\n".join(["Examples:", *(f"fastbtl {line}" for line in lines)])


def _print_version(asked: bool) -> None:
    if asked:
        show(f"fastbtl {fastbtl.__version__}")
        raise typer.Exit


@app.callback(epilog=_examples("demo", "fit league.csv --intervals"))
def _root(
    version: Annotated[bool, switch(None, "--version", "Show the version.", callback=_print_version)] = False,
) -> None:
    """Rank items from pairwise comparisons."""


@app.command(epilog=_examples("demo --family grid2d --pairs 200000", "demo --write tutorial"))
def demo(
    family: Annotated[str | None, flag(None, f"One of {_FAMILIES}. By default {FAMILY}.", metavar="NAME")] = None,
    pairs: Annotated[int | None, flag(None, f"About how many; by default {PAIRS:,}.", metavar="N")] = None,
    games: Annotated[int | None, flag(None, f"For each pair; by default {GAMES}.", metavar="N", min=1)] = None,
    write: Annotated[Path | None, flag(None, "Only write the files that the manual uses.", metavar="DIR")] = None,
) -> None:
    """Simulate a million pairs, fit them by least squares, and show the time and the error."""
    design: dict[str, Any] = {"family": family, "pairs": pairs, "games": games}
    given = {name: value for name, value in design.items() if value is not None}
    if write is None:
        time_a_fit(**given)
    elif given:
        raise DataError(f"--write cannot be combined with --{next(iter(given))}")
    else:
        write_samples(write)


def _fitted(rows: Rows, options: FitOptions) -> View:
    with working("fitting"), using_threads():
        return View(fit_rows(rows, options, Stopwatch(announce=False)))


def _fitted_on_cluster(files: list[str], reading: ReadOptions, options: FitOptions, address: str) -> View:
    from fastbtl.distributed.cluster import connect
    from fastbtl.distributed.driver import fit_on

    with working("fitting on the cluster"), connect(address) as client:
        return view_of(fit_on(client, files, reading.keywords, options, lambda used: say(f"columns: {used}")))


@app.command(
    epilog=_examples(
        "fit league.csv",
        "fit votes.csv --cluster worker --intervals --elo -o board.html",
        "fit league.csv --home-advantage --date date --half-life 365 --plot league.png",
        "fit league.csv --date date --drift estimate --history scores.csv --save league.fastbtl",
    )
)
@with_groups
def fit(
    files: Files,
    modelling: Modelling,
    showing: Showing,
    target: Target,
    reading: ReadOptions,
    save: Save = None,
    history: History = None,
    plot: Plot = None,
    scheduler: Annotated[str | None, flag(None, "Fit on Dask; local starts it.", metavar="ADDRESS")] = None,
) -> None:
    """Rank the items in files of results. Common layouts need no column names."""
    target.form_among(BOARD_FORMS)
    check_targets([target.path, plot, history], [*files, *modelling.files, showing.versus_file, save])
    check_targets([save], [*files, *modelling.files])
    _check_history(history, has_drift=modelling.options.drift is not None)
    pictures.check_picture(plot)
    if scheduler is None:
        view = _fitted(reading.rows(files), modelling.options)
    else:
        view = _fitted_on_cluster(files, reading, modelling.options, scheduler)
    _publish(view, showing, target, _Extras(save, history, plot))


class _Extras(NamedTuple):
    """The files that a command writes beside its board."""

    save: Path | None
    history: Path | None
    plot: Path | None


def _publish(view: View, showing: Showing, target: Target, extras: _Extras) -> None:
    save, history, plot = extras
    form = target.form_among(BOARD_FORMS)
    with working("preparing the leaderboard"):
        board, notes = boards.board_as(form, view, showing)
        if plot:
            pictures.write_leaderboard(plot, view, showing)
        if history:
            Target(None, history).write_frame(Result(view).history(stderr=showing.options.intervals))
    if save:
        save_view(view, save)
        say(f"wrote {save}")
    _write_board(target, form, board, notes)


@app.command(epilog=_examples("update league.fastbtl this_week.csv --save league.fastbtl"))
@with_groups
def update(
    result: Saved,
    files: Files,
    showing: Showing,
    target: Target,
    reading: ReadOptions,
    features: Annotated[str | None, flag("Model", "The features of new items.", metavar="FILE")] = None,
    save: Save = None,
    history: History = None,
    plot: Plot = None,
) -> None:
    """Add games to a saved result, and show the board and what moved. Files are read as the first ones were."""
    target.form_among(BOARD_FORMS)
    check_targets([target.path, plot, history], [result, *files, features, showing.versus_file, save])
    check_targets([save], [*files, features])
    pictures.check_picture(plot)
    earlier = View(load_view(result).whole_fit)
    _check_history(history, has_drift=earlier.fit.has_drift)
    rows = ReadOptions(keywords_for_table(earlier.fit.rows, reading.named, is_file=True)).rows(files)
    with working("fitting"), using_threads():
        view = View(updated(earlier.fit, rows, features, Stopwatch(announce=False)))
    if showing.options.versus is None:
        showing = showing._replace(options=showing.options._replace(versus=earlier))
    _publish(view, showing, target, _Extras(save, history, plot))


def _check_history(history: Path | None, *, has_drift: bool) -> None:
    if history is None:
        return
    Target(None, history).form_among(FRAME_FORMS)
    if not has_drift:
        raise DataError("--history needs --drift")


def _write_board(target: Target, form: str, board: "str | pl.DataFrame", notes: list[str]) -> None:
    """The notes go under a table. Beside any other form they go to stderr."""
    if form == "table":
        show("\n".join([str(board), *notes]))
        return
    for note in notes:
        say(note)
    if isinstance(board, str):
        target.write_text(board)
    else:
        target.write_frame(board)


@app.command(epilog=_examples("predict league.fastbtl fixtures.csv --shrink"))
@with_groups
def predict(
    result: Saved,
    fixtures: Annotated[
        str, typer.Argument(metavar="FIXTURES", help="The two sides of each game, or the entrants of races.")
    ],
    target: Target,
    reading: ReadOptions,
    options: PredictionOptions,
) -> None:
    """Add a's expected share and its chances to a table of fixtures, or each entrant's chance to win its race."""
    target.form_among(FRAME_FORMS)
    check_targets([target.path], [result, fixtures])
    from fastbtl.cli.fixtures import with_forecasts  # which loads Polars

    with working("predicting"):
        forecasts = with_forecasts(fixtures, reading.keywords, load_view(result), options)
    target.write_frame(forecasts)


@app.command(
    epilog=_examples("evaluate votes.csv --folds 10", "evaluate league.csv --date date --drift 0.2 --start 2024-01-01")
)
@with_groups
def evaluate(
    files: Files,
    modelling: Modelling,
    target: Target,
    reading: ReadOptions,
    plan: EvaluationOptions,
    plot: Plot = None,
) -> None:
    """Score forecasts of games that the fit never saw. --format and -o give every forecast."""
    form = target.form_among(FRAME_FORMS)
    test_file = None if plan.test is None else str(plan.test)
    check_targets([target.path, plot], [*files, test_file, *modelling.files])
    pictures.check_picture(plot)
    rows = reading.rows(files, keep_rows=True, advise=test_file is None)
    test = None if test_file is None else reading.rows([test_file], keep_rows=True, advise=False)
    options = modelling.options._replace(progress=sys.stderr.isatty())
    if test is None and plan.start is None and "date" in rows.columns:
        say(f"each of {plan.folds} folds is predicted from later games too; to use only earlier ones, pass --start")
    evaluation = scored(forecast(rows, test, plan, options))
    if plot:
        pictures.write_calibration(plot, evaluation)
    if form != "table":
        target.write_frame(evaluation.predictions)
    is_stdout_free = form == "table" or target.path is not None
    tell = show if is_stdout_free else say
    for line in reports.evaluation_text(evaluation).splitlines():
        tell(line)


@app.command(epilog=_examples("diagnose league.csv", "diagnose votes.csv --judge worker"))
@with_groups
def diagnose(
    files: Files,
    modelling: Modelling,
    reading: ReadOptions,
    top: Annotated[int, flag(None, "Rows in each list; by default 5.", metavar="N", min=1)] = 5,
) -> None:
    """Show how well the games pin the ranking down, and which items, judges and pairs fit worst."""
    rows = reading.rows(files)
    rows.require_single_items("diagnose")
    with working("measuring resistances"):
        found = diagnosis.diagnose(rows, top)
    with collected_warnings(), working("measuring the fit"):  # the diagnosis says all that they would
        fit_text = reports.fit_text(Result(_fitted(rows, modelling.options)), top)
    show(reports.diagnosis_text(rows, found, fit_text))


@app.command(
    epilog=_examples("suggest --items essays.txt --per-item 4 -o first.csv", "suggest judged.csv -n 50 -o next.csv")
)
@with_groups
def suggest(
    modelling: Modelling,
    target: Target,
    reading: ReadOptions,
    pairing: PairOptions,
    files: Annotated[list[str] | None, typer.Argument(metavar="[FILE...]", help="The games so far.")] = None,
    count: Annotated[
        int | None, flag(None, "How many pairs; by default 10.", "-n", "--count", metavar="N", min=1)
    ] = None,
    items: Annotated[str | None, flag(None, "Every item, one a line.", metavar="FILE")] = None,
    per_item: Annotated[int | None, flag(None, "Pairs for each item, in place of -n.", metavar="K", min=1)] = None,
    seed: Annotated[int, flag(None, "For a first schedule.", metavar="N", min=0)] = 0,
) -> None:
    """List the pairs to compare next, most useful first. With no games yet, make a first schedule."""
    target.form_among(FRAME_FORMS)
    check_targets([target.path], [*(files or ()), items, *modelling.files])
    if per_item and (count or pairing.max_per_item):
        raise DataError(f"--per-item cannot be combined with {'-n' if count else '--max-per-item'}")
    labels = None if items is None else read_items(items)
    if files:
        rows = reading.rows(files) if labels is None else with_items(reading.rows(files), labels)
        result = Result(_fitted(rows, modelling.options))
        with working("choosing pairs"):
            total = per_item * len(rows.items) // 2 if per_item else count or 10
            limits = pairing._replace(max_per_item=per_item or pairing.max_per_item)
            a, b = result.suggest_pairs(total, **limits._asdict())
    else:
        a, b = _first_schedule(labels, per_item, seed, distinct=pairing.distinct)
    target.write_frame(as_frame({"a": a, "b": b}))


def _first_schedule(items: Labels | None, per_item: int | None, seed: int, *, distinct: bool) -> tuple[Labels, Labels]:
    if items is None or per_item is None:
        raise DataError("give files of games, or --items and --per-item for a first schedule")
    if distinct and per_item >= len(items):
        raise DataError(f"with --distinct, {len(items):,} items allow at most {len(items) - 1:,} pairs each")
    return first_pairs(items, per_item, seed=seed)
