"""The groups of options that commands share, each defined once."""

import inspect
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, cast, get_args

import typer

from fastbtl.cli.inputs import ReadOptions, read_scores
from fastbtl.cli.outputs import Target
from fastbtl.errors import DataError
from fastbtl.estimators.methods import METHODS
from fastbtl.fitting.run import Options
from fastbtl.model.spec import LIKELIHOODS, MethodName, ModelName
from fastbtl.results.board import BoardOptions
from fastbtl.results.storage import load_view
from fastbtl.results.uncertainty import Kind
from fastbtl.results.view import RanksBy
from fastbtl.support.checks import require_choice
from fastbtl.support.wording import using_flags

_ITEMS, _RESULT, _ROWS, _FILE, _MODEL, _BOARD, _OUTPUT = (
    "Items",
    "Result",
    "Other columns",
    "File",
    "Model",
    "Board",
    "Output",
)


def flag(panel: str | None, meaning: str, *names: str, metavar: str = "COL", **settings: Any) -> Any:
    return typer.Option(*names, help=meaning, metavar=metavar, rich_help_panel=panel, show_default=False, **settings)


def switch(panel: str | None, name: str, meaning: str, **settings: Any) -> Any:
    return flag(panel, meaning, name, metavar="", **settings)


def _assignments(given: list[str] | None, name: str, example: str, *, at_last: bool) -> list[tuple[str, str]]:
    parts = [each.rpartition("=") if at_last else each.partition("=") for each in given or ()]
    if not all(sign for _, sign, _ in parts):
        raise DataError(f"{name} takes a value such as {example}")
    return [(left, right) for left, _, right in parts]


def reading(
    a: Annotated[str | None, flag(_ITEMS, "The first item; the winner, if there is no result.", "--a")] = None,
    b: Annotated[str | None, flag(_ITEMS, "The second item.", "--b")] = None,
    name_a: Annotated[str | None, flag(_ITEMS, "The name to show for a's id.")] = None,
    name_b: Annotated[str | None, flag(_ITEMS, "The name to show for b's id.")] = None,
    event: Annotated[str | None, flag(_ITEMS, "The race, in a table with one row a finisher.")] = None,
    entrant: Annotated[str | None, flag(_ITEMS, "The finisher.")] = None,
    position: Annotated[str | None, flag(_ITEMS, "The finisher's place; equal places are a tie.")] = None,
    chosen: Annotated[str | None, flag(_ITEMS, "The item picked, in a table with one row a choice.")] = None,
    shown: Annotated[list[str] | None, flag(_ITEMS, "An item on offer. Repeatable.")] = None,
    outcome: Annotated[str | None, flag(_RESULT, "a's share of the win (1, 0.5, 0), or words such as H, D, A.")] = None,
    codes: Annotated[
        list[str] | None,
        flag(_RESULT, "What a value means: a, b, draw or skip. Repeatable.", "--code", metavar="Red=a"),
    ] = None,
    winner: Annotated[str | None, flag(_RESULT, "The winner's label, or tie.")] = None,
    score: Annotated[str | None, flag(_RESULT, "Both sides' points, such as 2-1.")] = None,
    score_a: Annotated[str | None, flag(_RESULT, "a's points; the higher score wins.")] = None,
    score_b: Annotated[str | None, flag(_RESULT, "b's points.")] = None,
    draw: Annotated[str | None, flag(_RESULT, "True where the game was drawn.")] = None,
    wins_a: Annotated[str | None, flag(_RESULT, "How often a won.")] = None,
    wins_b: Annotated[str | None, flag(_RESULT, "How often b won.")] = None,
    ties: Annotated[list[str] | None, flag(_RESULT, "How often they drew. Repeatable.")] = None,
    weights: Annotated[str | None, flag(_ROWS, "How many games each row stands for.")] = None,
    no_weights: Annotated[bool, switch(_ROWS, "--no-weights", "Each row is one game, whatever its columns.")] = False,
    sampling_weights: Annotated[str | None, flag(_ROWS, "How important each row is.")] = None,
    covariates: Annotated[list[str] | None, flag(_ROWS, "A number in a's favour. Repeatable.", "--covariate")] = None,
    home_advantage: Annotated[bool, switch(_ROWS, "--home-advantage", "Fit it, except on neutral ground.")] = False,
    neutral: Annotated[str | None, flag(_ROWS, "True on neutral ground.")] = None,
    date: Annotated[str | None, flag(_ROWS, "The day of the game.")] = None,
    half_life: Annotated[float | None, flag(_ROWS, "The age at which a game counts half.", metavar="DAYS")] = None,
    group: Annotated[str | None, flag(_ROWS, "Its category; each gets a board.")] = None,
    judge: Annotated[str | None, flag(_ROWS, "Who decided it; errors are clustered by judge.")] = None,
    cluster: Annotated[str | None, flag(_ROWS, "Rows that share a value are not independent.")] = None,
    where: Annotated[list[str] | None, flag(_FILE, "Keep only these rows. Repeatable.", metavar="COL=VALUE")] = None,
    matrix: Annotated[bool, switch(_FILE, "--matrix", "It is a table of wins, row over column.")] = False,
    header: Annotated[bool, switch(_FILE, "--no-header", "Name the columns 1, 2, ...")] = False,
    separator: Annotated[str | None, flag(_FILE, "Between the fields.", metavar="CHAR")] = None,
    records: Annotated[str | None, flag(_FILE, "The list inside a JSON object.", metavar="NAME")] = None,
    date_format: Annotated[str | None, flag(_FILE, "Such as %d/%m/%Y, or excel.", metavar="FORMAT")] = None,
    decimal: Annotated[str | None, flag(_FILE, "The decimal mark, . or ,", metavar="MARK")] = None,
    encoding: Annotated[str | None, flag(_FILE, "Such as cp1252; by default UTF-8.", metavar="NAME")] = None,
) -> ReadOptions:
    columns = dict(locals())
    if columns.pop("no_weights"):
        if weights is not None:
            raise DataError("--no-weights cannot be combined with --weights")
        columns["weights"] = False
    wanted = _assignments(where, "--where", "valid=yes", at_last=False)
    columns["where"] = {name: [value for each, value in wanted if each == name] for name, _ in wanted}
    return ReadOptions(
        columns | {"header": not header, "codes": dict(_assignments(codes, "--code", "Red=a", at_last=True))}
    )


def _number_or_word(text: str | None) -> Any:
    try:
        return text and float(text)
    except ValueError:
        return text


def modelling(
    method: Annotated[str | None, flag(_MODEL, f"One of {', '.join(METHODS)}.", metavar="NAME")] = None,
    model: Annotated[str, flag(_MODEL, f"One of {', '.join(LIKELIHOODS)}.", metavar="NAME")] = "logit",
    prior: Annotated[str, flag(_MODEL, "A Gaussian's precision, or auto, firth or estimate.", metavar="P")] = "auto",
    fixed: Annotated[str | None, flag(_MODEL, "A board whose column score, or elo, is given.", metavar="FILE")] = None,
    drift: Annotated[str | None, flag(_MODEL, "How far scores move in a year, or estimate.", metavar="SD")] = None,
    group_sd: Annotated[str | None, flag(_MODEL, "How far groups differ; by default estimated.", metavar="SD")] = None,
) -> "Modelling":
    scales = _number_or_word(drift), _number_or_word(group_sd)
    options = Options(cast(MethodName, method), cast(ModelName, model), _number_or_word(prior), None, *scales)
    options.check()
    return Modelling(options._replace(fixed=None if fixed is None else read_scores(fixed, options.model)), fixed)


class Modelling(NamedTuple):
    options: Options
    fixed_file: str | None


class Showing(NamedTuple):
    wanted: BoardOptions
    top: int
    title: str
    versus_file: Path | None


def showing(
    intervals: Annotated[bool, switch(_BOARD, "--intervals", "Add intervals for scores and ranks.")] = False,
    level: Annotated[float, flag(_BOARD, "Of the intervals; by default 0.95.", metavar="P")] = 0.95,
    kind: Annotated[str | None, flag(_BOARD, f"Of the intervals: {', '.join(get_args(Kind))}.", metavar="NAME")] = None,
    ranks_by: Annotated[str, flag(_BOARD, "scores, or differences, which is tighter.", metavar="NAME")] = "scores",
    elo: Annotated[bool, switch(_BOARD, "--elo", "Add Elo ratings.")] = False,
    counts: Annotated[bool, switch(_BOARD, "--counts", "Add wins, draws and losses.")] = False,
    anchor: Annotated[str | None, flag(_BOARD, "Put this item's score at 0.", metavar="ITEM")] = None,
    min_games: Annotated[float, flag(_BOARD, "Leave out items with fewer games.", metavar="N")] = 0,
    active_since: Annotated[str | None, flag(_BOARD, "Leave out items with no game since.", metavar="DATE")] = None,
    versus: Annotated[Path | None, flag(_BOARD, "Show the changes since a saved result.", metavar="RESULT")] = None,
    top: Annotated[int, flag(_BOARD, "Rows in the table and the plot; by default 20.", metavar="N", min=1)] = 20,
    title: Annotated[str, flag(_BOARD, "Of a web page.", metavar="TEXT")] = "Leaderboard",
) -> Showing:
    require_choice(get_args(Kind), kind=kind or "model")
    earlier = None if versus is None else load_view(versus)
    wanted = BoardOptions(
        intervals,
        elo,
        counts,
        level,
        cast(Kind, kind),
        anchor,
        min_games,
        active_since,
        earlier,
        cast(RanksBy, ranks_by),
    )
    wanted.check()
    return Showing(wanted, top, title, versus)


Form = Literal["table", "csv", "json", "markdown", "html"]


def writing(
    form: Annotated[
        Form | None, flag(_OUTPUT, "table, csv or json; for a board also markdown or html.", "--format", metavar="NAME")
    ] = None,
    output: Annotated[
        Path | None,
        flag(
            _OUTPUT, "Write .csv, .json or .parquet; for a board also .md or .html.", "-o", "--output", metavar="FILE"
        ),
    ] = None,
) -> Target:
    return Target(form, output)


_GROUPS: dict[object, Callable[..., object]] = {
    ReadOptions: reading,
    Modelling: modelling,
    Showing: showing,
    Target: writing,
}


def with_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Replace each parameter whose type is a group by that group's options, and have messages name the flags."""
    own = inspect.signature(command).parameters.values()
    groups = {
        each.name: _GROUPS[each.annotation]
        for each in own
        if isinstance(each.annotation, type) and each.annotation in _GROUPS
    }
    inner = {name: inspect.signature(build).parameters for name, build in groups.items()}
    context = inspect.Parameter("context", inspect.Parameter.KEYWORD_ONLY, annotation=typer.Context)
    flat = [context, *(part for each in own for part in (inner[each.name].values() if each.name in inner else [each]))]

    @wraps(command)
    def run(context: typer.Context, **given: object) -> None:
        with using_flags({each.name: max(each.opts, key=len) for each in context.command.params if each.name}):
            built = {name: build(**{part: given.pop(part) for part in inner[name]}) for name, build in groups.items()}
            command(**built, **given)

    run.__signature__ = inspect.Signature([each.replace(kind=context.kind) for each in flat])  # type: ignore[attr-defined]
    run.__annotations__ = {each.name: each.annotation for each in flat}
    return run
