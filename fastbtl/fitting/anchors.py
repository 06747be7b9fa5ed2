"""The scores that a user fixes: a mapping from labels, or a whole earlier result."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from fastbtl.compute.arrays import INDEX, Floats, Label, Labels
from fastbtl.data.coded import objects
from fastbtl.data.labels import Index, name_some
from fastbtl.data.rows import Rows, with_items
from fastbtl.errors import DataError, warn
from fastbtl.model.elo import ELO_BASE
from fastbtl.model.priors.gaussian import Fixed
from fastbtl.model.spec import ModelName
from fastbtl.results.result import Result
from fastbtl.support.checks import real_array
from fastbtl.support.wording import by_interface, option

GivenScores = Mapping[Label, float] | Result | None

_WIDEST_SCORE = 1e4
_LOWEST_RATING = 100  # as log-odds it is absurd, and as a typical Elo rating it is low


def check_fixed(fixed: GivenScores, model: ModelName) -> None:
    if isinstance(fixed, Result):
        if fixed.coef or fixed.draw is not None or fixed.model != model:
            raise DataError(
                "fixed takes a Result only if it has the same model, and no coefficients or draw parameter; "
                "to fix its scores alone, pass dict(zip(result.items, result.scores))"
            )
    elif fixed is not None and not hasattr(fixed, "items"):
        raise DataError(f"fixed must map labels to scores, or be a Result, not a {type(fixed).__name__}")


def with_frozen_items(rows: Rows, fixed: GivenScores) -> Rows:
    """Keep every item of a frozen board on it, under its name, whether or not it has new games."""
    if not isinstance(fixed, Result):
        return rows
    scored = fixed.component >= 0
    rows = with_items(rows, fixed.items[scored])
    if fixed.names is None:
        return rows
    names = np.full(len(rows.items), None, object)
    names[Index(rows.items).find_alike(fixed.items[scored])] = fixed.names[scored]
    has_new_name = np.zeros(len(names), bool) if rows.names is None else np.array([bool(name) for name in rows.names])
    return replace(rows, names=np.where(has_new_name, rows.names, names))  # type: ignore[arg-type]


def fixed_scores(rows: Rows, fixed: GivenScores) -> Fixed:
    """Return the positions of the fixed items, and their scores."""
    if fixed is None:
        return Fixed()
    if isinstance(fixed, Result):
        is_scored = fixed.component >= 0
        labels, scores = fixed.items[is_scored], fixed.scores[is_scored]
    else:
        labels, scores = _checked(dict(fixed.items()))
    position = Index(rows.items).find_alike(labels)
    is_absent = position < 0
    if is_absent.any():
        warn(f"{option('fixed')} is ignored for items with no games: {name_some(labels, np.flatnonzero(is_absent))}")
    return Fixed(position[~is_absent].astype(INDEX), scores[~is_absent])


def _checked(given: dict[Label, float]) -> tuple[Labels, Floats]:
    scores = real_array(list(given.values()), f"the scores in {option('fixed')}")
    if scores.ndim != 1 or not np.all(np.abs(scores) <= _WIDEST_SCORE):
        raise DataError(
            f"each score in {option('fixed')} must be a number from -{_WIDEST_SCORE:g} to {_WIDEST_SCORE:g}"
        )
    if len(scores) and scores.min() >= 0 and np.median(scores) > _LOWEST_RATING:
        remedy = by_interface(
            f"convert each with (elo - {ELO_BASE}) * ln(10) / 400, and under probit divide that by 1.596",
            "put them in a column called elo",
        )
        raise DataError(
            f"the scores in {option('fixed')}, such as {scores.max():g}, cannot be log-odds; "
            f"if they are Elo ratings, {remedy}"
        )
    return objects(given), scores
