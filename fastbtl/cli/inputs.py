"""The games, fixed scores and lists of items that commands read. The readers load Polars, so they are imported late."""

from typing import NamedTuple

import numpy as np

from fastbtl.cli.outputs import unguarded
from fastbtl.cli.terminal import say, working
from fastbtl.compute.arrays import Floats, Label, Labels
from fastbtl.data.labels import Index
from fastbtl.data.rows import Rows
from fastbtl.errors import DataError
from fastbtl.model.elo import ELO_BASE, elo_per_score
from fastbtl.model.likelihoods.likelihood import NO_PARAMETER
from fastbtl.model.likelihoods.table import LIKELIHOODS, has_draw_parameter
from fastbtl.model.spec import ModelName
from fastbtl.reading.request import Request, requested
from fastbtl.support.wording import option


class ReadOptions(NamedTuple):
    """The keyword arguments of `fastbtl.read`."""

    keywords: dict[str, object]

    @property
    def named(self) -> dict[str, object]:
        """The keywords whose flags were given."""
        is_left_out = {name: self.keywords[name] in (Request._field_defaults[name], {}) for name in self.keywords}
        return {name: value for name, value in self.keywords.items() if not is_left_out[name]}

    def rows(self, paths: list[str], *, keep_rows: bool = False, advise: bool = True) -> Rows:
        from fastbtl.reading.reader import read_files
        from fastbtl.reading.rows.joining import rows_in

        with working("reading"):
            request = requested(self.keywords)
            tables = read_files(paths, request, advise=advise)
            for used in dict.fromkeys(table.request.describe() for table in tables):
                say(f"columns: {used}")
            return rows_in(tables, request, keep_rows=keep_rows)


def _from_elo(ratings: Floats, model: ModelName) -> Floats:
    if has_draw_parameter(model) or model == "margin":
        raise DataError(
            f"{option('fixed')} with a column elo cannot be combined with {option('model', model)}, whose Elo scale "
            "depends on the fit; give a column score"
        )
    return (ratings - ELO_BASE) / elo_per_score(LIKELIHOODS[model](), NO_PARAMETER)


def read_scores(path: str, model: ModelName) -> dict[Label, float]:
    """Read the columns `item` and `score` of a board, or failing that `elo`; of a board by group, the overall rows."""
    from fastbtl.reading.lists import named_columns
    from fastbtl.reading.reader import faults_in
    from fastbtl.reading.rows.numbers import numbers

    with faults_in(path):
        columns = named_columns(path, "item", "score", "group")
        if "score" not in columns:
            columns = named_columns(path, "item", "elo", "group")
        if "item" not in columns or not columns.keys() & {"score", "elo"}:
            raise DataError(f"{option('fixed')} needs a board with the columns item and score, or item and elo")
        scores = numbers(columns["score"]) if "score" in columns else _from_elo(numbers(columns["elo"]), model)
        labels = [unguarded(label) if isinstance(label, str) else label for label in columns["item"].to_list()]
        is_overall = columns["group"].is_null().to_numpy() if "group" in columns else True
        kept = np.flatnonzero(~np.isnan(scores) & is_overall)
        return dict(zip(Index.of([labels[row] for row in kept]).items.tolist(), scores[kept].tolist(), strict=True))


def read_items(path: str) -> Labels:
    from fastbtl.reading.lists import listed_items
    from fastbtl.reading.reader import faults_in

    with faults_in(path):
        labels = listed_items(path)
        if not labels:
            raise DataError("it lists no items")
        return Index.of(labels).items
