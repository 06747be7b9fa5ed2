"""Tables of how far the games stray from a fit: by item, by judge or by pair."""

from typing import Literal, get_args

import numpy as np

from fastbtl.compute.grouping import sum_by
from fastbtl.errors import DataError
from fastbtl.inference.misfit import misfit, pair_misfit
from fastbtl.results.fit import Fit
from fastbtl.results.frames import Table
from fastbtl.support.checks import require_choice
from fastbtl.support.wording import option

MisfitBy = Literal["item", "judge", "pair"]


def misfit_table(fit: Fit, by: MisfitBy) -> Table:
    require_choice(get_args(MisfitBy), by=by)
    fit.require_games("misfits")
    rows = fit.rows
    if rows.sets is not None:
        raise DataError(
            "misfit is measured on games between two items, and cannot be combined with choices and rankings"
        )
    if by == "judge" and "judge" not in rows.columns:
        raise DataError(f"misfit by judge needs a fit made with {option('judge')}")
    chances = fit.likelihood.chances(fit.predictor.design(rows).gaps(fit.theta), fit.parameter)
    if by == "item":
        return {"item": rows.items, **misfit(rows.games, chances, rows.by_item)._asdict()}
    if by == "judge":
        names, codes = rows.columns.categories["judge"]
        by_judge = misfit(rows.games, chances, lambda values: sum_by(codes, values, len(names))[: len(names)])
        return {"judge": names, **by_judge._asdict()}
    rows.require_single_items("misfit by pair")
    ones = np.ones(len(rows.games.tally))
    importance = ones if rows.importance is None else rows.importance
    pairs = pair_misfit(rows.games, chances, rows.columns.numbers.get("decay", ones), importance)
    return pairs._asdict() | {"a": rows.items[pairs.a], "b": rows.items[pairs.b]}
