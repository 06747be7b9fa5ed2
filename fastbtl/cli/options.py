"""The groups of flags that commands share. Most stand for Python's keywords, and only what differs is here."""

from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

from fastbtl.cli import flags
from fastbtl.cli.flags import Group, flag, switch
from fastbtl.cli.inputs import ReadOptions, read_scores
from fastbtl.cli.outputs import Target
from fastbtl.errors import DataError
from fastbtl.fitting.options import FitOptions
from fastbtl.reading.request import Request
from fastbtl.results.board import BoardOptions
from fastbtl.results.next_pairs import PairOptions
from fastbtl.results.page.document import TITLE
from fastbtl.results.prediction import PredictionOptions
from fastbtl.results.storage.files import is_saved_result, load_view
from fastbtl.results.view import Viewed
from fastbtl.support.checks import require_count
from fastbtl.validation.splits import EvaluationOptions

Keywords = dict[str, Any]
Form = Literal["table", "csv", "json", "markdown", "html"]


class Modelling(NamedTuple):
    options: FitOptions
    files: list[str | None]  # that its flags name


class Showing(NamedTuple):
    options: BoardOptions
    top: int
    title: str
    versus_file: str | None


def _reading(
    keywords: Keywords,
    *,
    no_weights: Annotated[
        bool, switch("Other columns", "--no-weights", "Each row is one game, whatever its columns.")
    ] = False,
) -> ReadOptions:
    if no_weights:
        if keywords["weights"] is not None:
            raise DataError("--no-weights cannot be combined with --weights")
        keywords["weights"] = False
    _require_assignments(keywords["where"], "--where", "valid=yes")
    _require_assignments(keywords["codes"], "--code", "Red=a")
    # It is the cell's value that may hold an equals sign of its own.
    codes = dict(code.rsplit("=", 1) for code in keywords["codes"])
    where: dict[str, list[str]] = {}
    for condition in keywords["where"]:
        column, value = condition.split("=", 1)
        where.setdefault(column, []).append(value)
    return ReadOptions(keywords | {"codes": codes, "where": where})


def _require_assignments(given: list[str], name: str, example: str) -> None:
    if not all("=" in assignment for assignment in given):
        raise DataError(f"{name} takes a value such as {example}")


def _modelling(keywords: Keywords) -> Modelling:
    fixed_file = keywords.pop("fixed")
    options = FitOptions(**keywords)
    options.check()
    if fixed_file is not None:
        is_result = is_saved_result(fixed_file)
        options = options._replace(
            fixed=Viewed(load_view(fixed_file)) if is_result else read_scores(fixed_file, options.model)
        )
        options.check()
    return Modelling(options, [fixed_file, keywords["features"]])


def _showing(
    keywords: Keywords,
    *,
    top: Annotated[int, flag("Board", "Rows in the table and the plot. By default 20.", metavar="N", min=1)] = 20,
    title: Annotated[str, flag("Board", "The title of a web page.", metavar="TEXT")] = TITLE,
) -> Showing:
    versus_file = keywords.pop("versus")
    options = BoardOptions(**keywords)
    options.check()
    if versus_file is not None:
        options = options._replace(versus=load_view(versus_file))
    return Showing(options, top, title, versus_file)


def _evaluating(keywords: Keywords) -> EvaluationOptions:
    plan = EvaluationOptions(**keywords)
    plan.check()
    return plan


def _predicting(keywords: Keywords) -> PredictionOptions:
    options = PredictionOptions(**keywords)
    options.check()
    return options


def _pairing(keywords: Keywords) -> PairOptions:
    options = PairOptions(**keywords)
    require_count(1, max_per_item=options.max_per_item)
    return options


_FORMS = "table, csv or json; for a board also markdown or html."
_ENDINGS = "Write .csv, .json or .parquet; for a board also .md or .html."


def _writing(
    *,
    form: Annotated[Form | None, flag("Output", _FORMS, "--format", metavar="NAME")] = None,
    output: Annotated[Path | None, flag("Output", _ENDINGS, "-o", "--output", metavar="FILE")] = None,
) -> Target:
    return Target(form, output)


with_groups = flags.with_groups(
    {
        ReadOptions: Group(_reading, Request),
        Modelling: Group(_modelling, FitOptions, "Model"),
        Showing: Group(_showing, BoardOptions, "Board"),
        EvaluationOptions: Group(_evaluating, EvaluationOptions),
        PredictionOptions: Group(_predicting, PredictionOptions),
        PairOptions: Group(_pairing, PairOptions),
        Target: Group(_writing),
    }
)
