"""The scores that a user fixes: a mapping from labels, or a whole earlier result."""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fastbtl.compute.arrays import INDEX, Floats, Label, Labels
from fastbtl.data.coded import objects
from fastbtl.data.labels import Index, name_some, plain_label, united
from fastbtl.data.pooling import latest_given, placed, pooled_roles, restated
from fastbtl.data.rows import Rows
from fastbtl.errors import DataError, warn
from fastbtl.model.elo import ELO_BASE
from fastbtl.model.likelihoods.table import has_draw_parameter
from fastbtl.model.priors.gaussian import Fixed
from fastbtl.model.spec import ModelName, Spec
from fastbtl.model.terms.covariates import SIZE
from fastbtl.results.view import View, Viewed, view_of
from fastbtl.support.checks import LARGEST, real_array
from fastbtl.support.wording import by_interface, option

_WIDEST_SCORE = 1e4
_LOWEST_RATING = 100  # as log-odds it is absurd, and as a typical Elo rating it is low


class Anchors(NamedTuple):
    """All that a fit is given: some items' scores, and perhaps coefficients and the likelihood's parameter."""

    labels: Labels
    scores: Floats
    coef: Mapping[str, float] = {}
    parameter: Floats | None = None

    @classmethod
    def of_spec(cls, spec: Spec, items: Labels) -> "Anchors":
        """Return what a fit of these items was given."""
        labels = objects([*items[spec.fixed.positions].tolist(), *spec.fixed_later])
        return cls(labels, np.r_[spec.fixed.values, list(spec.fixed_later.values())], spec.coef, spec.parameter)


GivenScores = Mapping[Label, float] | Viewed | Anchors | None


def check_fixed(fixed: GivenScores, model: ModelName) -> None:
    if isinstance(fixed, Viewed):
        frozen = view_of(fixed).fit.spec.model
        if frozen != model:
            raise DataError(
                f"{option('fixed')} is a result of {option('model', frozen)}, and cannot be combined with "
                f"{option('model', model)}; give the same model"
            )
    elif not isinstance(fixed, Anchors | None) and not hasattr(fixed, "items"):
        raise DataError(f"fixed must map labels to scores, or be a Result, not a {type(fixed).__name__}")


def with_frozen_items(rows: Rows, fixed: GivenScores) -> Rows:
    """Keep every item of a frozen board on it, with its name and role, whether or not it has new games."""
    if not isinstance(fixed, Viewed):
        return rows
    view = view_of(fixed)
    frozen = view.fit.rows
    is_scored = view.component >= 0
    items, (of_rows, of_frozen) = united(rows.items, frozen.items[is_scored])
    rows = restated(rows, items, of_rows)

    def among_items(values: Labels | None) -> Labels | None:
        return None if values is None else placed(values[is_scored], of_frozen, len(items), None)

    names = latest_given(among_items(frozen.names), rows.names)
    return replace(rows, names=names, roles=pooled_roles(items, among_items(frozen.roles), rows.roles))


def with_anchors(spec: Spec, rows: Rows, fixed: GivenScores) -> Spec:
    """Put what is fixed into a Spec."""
    if fixed is None:
        return spec
    labels, scores, coef, parameter = _anchors(fixed, spec.model)
    if missing := coef.keys() - rows.columns.covariates.keys() - {SIZE}:
        name = min(missing)
        remedy = option("home_advantage") if name == "home" else f"it among {option('covariates')}"
        raise DataError(f"{option('fixed')} has a coefficient for {name!r}, which these games lack; pass {remedy}")
    position = Index(rows.items).find_alike(labels)
    is_absent = position < 0
    if is_absent.any() and not isinstance(fixed, Anchors):  # those were reported when they were first given
        warn(f"{option('fixed')} is ignored for items with no games: {name_some(labels, np.flatnonzero(is_absent))}")
    later = dict(zip(map(plain_label, labels[is_absent]), scores[is_absent].tolist(), strict=True))
    present = Fixed(position[~is_absent].astype(INDEX), scores[~is_absent])
    return spec._replace(fixed=present, fixed_later=later, coef=coef, parameter=parameter)


def _anchors(fixed: Mapping[Label, float] | Viewed | Anchors, model: ModelName) -> Anchors:
    if isinstance(fixed, Anchors):
        return fixed
    if isinstance(fixed, Viewed):
        return _of_board(view_of(fixed))
    given = dict(fixed.items())
    scores = real_array(list(given.values()), f"the scores in {option('fixed')}")
    _require_plausible(scores, in_points=model == "margin")
    return Anchors(objects(given), scores)


def _of_board(view: View) -> Anchors:
    """The features' coefficients are left out, since the scores already hold what those predict."""
    fit = view.fit
    is_scored = view.component >= 0
    coef = {name: fit.coef[name] for name in fit.predictor.covariates.names}
    parameter = fit.parameter if has_draw_parameter(fit.spec.model) else None
    return Anchors(fit.rows.items[is_scored], view.scores[is_scored], coef, parameter)


def _require_plausible(scores: Floats, *, in_points: bool) -> None:
    widest = LARGEST if in_points else _WIDEST_SCORE
    if scores.ndim != 1 or not np.all(np.abs(scores) <= widest):
        raise DataError(f"each score in {option('fixed')} must be a number from -{widest:g} to {widest:g}")
    if len(scores) and not in_points and scores.min() >= 0 and np.median(scores) > _LOWEST_RATING:
        remedy = by_interface(
            f"convert each with (elo - {ELO_BASE}) * ln(10) / 400, and under probit divide that by 1.596",
            "put them in a column called elo",
        )
        raise DataError(
            f"the scores in {option('fixed')}, such as {scores.max():g}, cannot be log-odds; "
            f"if they are Elo ratings, {remedy}"
        )
