"""The options that every command with input files shares."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Annotated, Any, NamedTuple

import typer

from fastbtl.cli.terminal import say, working
from fastbtl.data.comparisons import Comparisons, data_of
from fastbtl.wording import using_flags


def _column(meaning: str, *flags: str, metavar: str = "COL", panel: str = "Columns") -> Any:
    return typer.Option(*flags, help=meaning, metavar=metavar, rich_help_panel=panel, show_default=False)


class Source(NamedTuple):
    """Files, and the keyword arguments of `fastbtl.read`."""

    paths: list[str]
    columns: dict[str, Any]

    @property
    def implies_mle(self) -> bool:
        return any(self.columns[name] for name in ("covariates", "home_advantage", "date"))

    def read(self) -> Comparisons:
        from fastbtl.data.tables.files import read_files
        from fastbtl.data.tables.pooling import rows_in
        from fastbtl.data.tables.request import requested

        with working("reading"):
            tables = read_files(self.paths, requested(self.columns))
            for used in dict.fromkeys(games.layout.describe() for games in tables):
                say(f"columns: {used}")
            return data_of(rows_in(tables))


def _source(
    files: Annotated[
        list[str],
        typer.Argument(metavar="FILE...", help="CSV, TSV, Parquet, JSON, JSON Lines or xlsx; - is standard input."),
    ],
    a: Annotated[str | None, _column("The first item; the winner, if there is no result.", "--a")] = None,
    b: Annotated[str | None, _column("The second item.", "--b")] = None,
    outcome: Annotated[str | None, _column("a's share of the win (1, 0.5, 0), or words such as H, D, A.")] = None,
    winner: Annotated[str | None, _column("The winner's label, or tie.")] = None,
    score_a: Annotated[str | None, _column("a's points; the higher score wins.")] = None,
    score_b: Annotated[str | None, _column("b's points.")] = None,
    wins_a: Annotated[str | None, _column("How often a won.")] = None,
    wins_b: Annotated[str | None, _column("How often b won.")] = None,
    ties: Annotated[list[str] | None, _column("How often they drew. Repeatable.")] = None,
    weights: Annotated[str | None, _column("How much each row counts.")] = None,
    covariates: Annotated[list[str] | None, _column("In a's favour. Repeatable; implies mle.", "--covariate")] = None,
    home_advantage: Annotated[
        bool, _column("Fit it, honouring a neutral column; implies mle.", "--home-advantage", metavar="")
    ] = False,
    date: Annotated[str | None, _column("With --half-life, older games count less; implies mle.")] = None,
    half_life: Annotated[float | None, _column("The age at which a game counts half.", metavar="DAYS")] = None,
    date_format: Annotated[str | None, _column("Such as %d/%m/%Y.", metavar="FORMAT", panel="Text")] = None,
    decimal: Annotated[str | None, _column("The decimal mark, . or ,", metavar="MARK", panel="Text")] = None,
    encoding: Annotated[str | None, _column("Such as cp1252; by default UTF-8.", metavar="NAME", panel="Text")] = None,
) -> Source:
    columns = dict(locals())
    return Source(columns.pop("files"), columns)


def reads_files(command: Callable[..., None]) -> Callable[..., None]:
    """Replace the command's first parameter, a Source, by the options that make one."""
    shared = inspect.signature(_source).parameters
    _, *own = inspect.signature(command).parameters.values()
    first = inspect.Parameter("context", inspect.Parameter.POSITIONAL_OR_KEYWORD, annotation=typer.Context)

    @wraps(command)
    def run(context: typer.Context, **options: Any) -> None:
        flags = {each.name: max(each.opts, key=len) for each in context.command.params if each.name}
        with using_flags(flags):
            command(_source(**{name: options.pop(name) for name in shared}), **options)

    run.__signature__ = inspect.Signature([first, *shared.values(), *own])  # type: ignore[attr-defined]
    run.__annotations__ = _source.__annotations__ | command.__annotations__ | {"context": typer.Context}
    return run
