"""The coefficients of a fit, in the page's unit and with what each means."""

from typing import NamedTuple

from fastbtl.model.terms.covariates import SIZE
from fastbtl.results.board import Board
from fastbtl.results.fit import Fit
from fastbtl.results.page.unit import Unit
from fastbtl.support.text import printable, significant


class Coefficient(NamedTuple):
    """`error` is the standard error, and is empty on a page with no intervals."""

    name: str
    value: str
    error: str
    meaning: str


def coefficients_of(board: Board, unit: Unit) -> list[Coefficient]:
    view = board.view
    errors = view.uncertainty.border_errors.coef if board.options.intervals else {}
    return [
        Coefficient(
            name=printable(name),
            value=significant(unit.per_score * value, digits=3, sign=True),
            error=significant(unit.per_score * errors[name], digits=2) if errors else "",
            meaning=_meaning(name, view.fit),
        )
        for name, value in view.fit.coef.items()
    ]


def _meaning(name: str, fit: Fit) -> str:
    if name in fit.spec.feature_names:
        return "what an item gains for each unit of this feature"
    if name == SIZE and fit.predictor.covariates.has_size:
        return "what a team gains from one more member, beyond that member's own score"
    if name == "home":
        return "what a side gains by playing at home"
    return "what the first side gains for each unit of this"
