"""The chances of games that were not fitted."""

from collections.abc import Mapping
from typing import Annotated, Literal, NamedTuple, get_args

import numpy as np
from numpy.typing import ArrayLike

from fastbtl.compute.arrays import Floats, Ints, Labels, Mask
from fastbtl.data.coded import factor
from fastbtl.data.columns import Columns, category, days_of
from fastbtl.data.labels import Index, label_of, name_some
from fastbtl.errors import DataError, warn
from fastbtl.laplacian.graph.edges import Edges
from fastbtl.model.context import Context
from fastbtl.model.contrast import Contrast
from fastbtl.model.likelihoods.likelihood import Chances
from fastbtl.results.fit import Fit
from fastbtl.results.view import View
from fastbtl.support.checks import real_array, require_choice
from fastbtl.support.options import About
from fastbtl.support.wording import by_interface, option

Unknown = Literal["error", "nan", "prior"]
Shrink = Annotated[bool, About("Allow for the error in each gap, which moves its forecast towards even.")]

_GROUPS_NAMED = 10  # in a message


class PredictionOptions(NamedTuple):
    """The keywords of `Result.predict` that say how to predict."""

    unknown: Annotated[
        Unknown,
        About(
            "What to do with an item or a group that the fit never saw.",
            '"prior" takes it for an average item. Either that or "nan" gives a new group the overall scores.',
        ),
    ] = "error"
    shrink: Shrink = False

    def check(self) -> None:
        require_choice(get_args(Unknown), unknown=self.unknown)


class Fixtures(NamedTuple):
    """Games to predict, as flat arrays. An item that the fit never saw, a stranger, is -1."""

    a: Ints
    b: Ints
    context: Context

    def select(self, rows: Mask) -> "Fixtures":
        return Fixtures(self.a[rows], self.b[rows], self.context.select(rows))


def group_codes(fit: Fit, names: ArrayLike, unknown: Unknown) -> Floats:
    """Return the fit's code for each name, or NaN for a blank. A group that it never saw gets the next code."""
    given = np.array(names, object)
    column = category(factor(given.ravel()), "group")
    position = Index(fit.groups).find_alike(column.values)
    if unknown == "error" and (position < 0).any():
        raise DataError(_unknown_group(fit, label_of(column.values, position.argmin())))
    codes = np.append(np.where(position < 0, len(fit.groups), position), np.nan)
    return codes[column.codes].reshape(given.shape)


def _unknown_group(fit: Fit, label: str) -> str:
    return f"unknown group {label}; this fit has {name_some(fit.groups, np.arange(len(fit.groups)), _GROUPS_NAMED)}"


class UnknownGroups(NamedTuple):
    """The `rows` of fixtures that are in groups that a fit never saw. The `cause` names the first such group."""

    rows: Ints
    cause: str


def unknown_groups(fit: Fit, fixtures: Fixtures, columns: Columns) -> UnknownGroups | None:
    """Find any such groups among fixtures that were made from these `columns`."""
    if fixtures.context.group is None:
        return None
    rows = np.flatnonzero(fixtures.context.group == len(fit.groups))
    if not len(rows):
        return None
    names, codes = columns.categories["group"]
    return UnknownGroups(rows, _unknown_group(fit, label_of(names, codes[rows[0]])))


def fixtures_of(
    fit: Fit,
    a: ArrayLike,
    b: ArrayLike,
    covariates: Mapping[str, ArrayLike] | None,
    date: object,
    group: ArrayLike | None,
    unknown: Unknown,
) -> tuple[Fixtures, tuple[int, ...]]:
    """Check a user's arguments, and return them as fixtures, with the shape that they broadcast to."""
    items_a, items_b = fit.named_index.locate_pairs(a, b, strict=unknown == "error")
    columns = {name: _covariate(fit, name, values, items_a) for name, values in (covariates or {}).items()}
    day = code = None
    if date is not None:
        fit.require_dates()
        day = days_of(date)
    if group is not None:
        fit.require("group", option("group"))
        code = group_codes(fit, group, unknown)
    given = [items_a, items_b, day, code, *columns.values()]
    try:
        shape = np.broadcast_shapes(*(values.shape for values in given if values is not None))
    except ValueError:
        raise DataError("give one date or group, or one for each pair") from None

    def flat(values: np.ndarray) -> np.ndarray:
        return np.broadcast_to(values, shape).ravel()

    context = Context(
        day=None if day is None else flat(day),
        group=None if code is None else flat(code),
        covariates={name: flat(values) for name, values in columns.items()},
    )
    return Fixtures(flat(items_a), flat(items_b), context), shape


def _covariate(fit: Fit, name: str, values: ArrayLike, items: Ints) -> Floats:
    if name not in fit.coef:
        raise DataError(f"unknown covariate {name!r}; this fit has {list(fit.coef) or 'none'}")
    column = real_array(values, f"covariate {name!r}")
    fits_pairs = column.size <= 1 or items.size <= 1 or column.shape == items.shape
    if not (fits_pairs and np.isfinite(column).all()):
        raise DataError(f"covariate {name!r} must be one finite number, or one for each pair")
    return column


def fixtures_in(fit: Fit, items: Labels, sides: Edges, columns: Columns) -> Fixtures:
    """Take rows of games as fixtures, with whichever of their columns the fit can use."""
    position = fit.named_index.find_alike(items)
    return Fixtures(position[sides.a], position[sides.b], context_in(fit, Context.of_games(columns), columns))


def context_in(fit: Fit, context: Context, columns: Columns) -> Context:
    """Restate for a fit the context of other games, which have these `columns` and their own codes for the groups."""
    group = None
    if fit.has_groups and context.group is not None:
        codes = np.append(group_codes(fit, columns.categories["group"].values, "nan"), np.nan)
        group = codes[np.nan_to_num(context.group, nan=-1).astype(int)]
    covariates = {name: values for name, values in context.covariates.items() if name in fit.coef}
    return Context(context.day if fit.predictor.reads_day else None, group, covariates)


def predict(view: View, fixtures: Fixtures, options: PredictionOptions) -> Chances:
    if view.whole_fit.separate_groups and fixtures.context.group is not None:
        return _predict_by_group(view, fixtures, options)
    fit = view.fit
    context = fixtures.context.filled_from(view.context)
    a, score_a = _side(view, fixtures.a, fixtures.context)
    b, score_b = _side(view, fixtures.b, fixtures.context)
    if options.unknown == "prior":
        score_a = np.where(a < 0, _score_of_stranger(view, opponents=b), score_a)
        score_b = np.where(b < 0, _score_of_stranger(view, opponents=a), score_b)
    are_comparable = view.are_linked(a, b) | (a < 0) | (b < 0)
    gap = np.where(are_comparable, score_a - score_b, np.nan) + fit.predictor.advantage(a, b, context).times(fit.theta)
    if options.shrink:
        gap /= np.sqrt(1 + fit.likelihood.blur * _gap_variances(view, Fixtures(a, b, context)))
    with np.errstate(invalid="ignore"):
        return fit.likelihood.chances(gap, fit.parameter)


def _predict_by_group(view: View, fixtures: Fixtures, options: PredictionOptions) -> Chances:
    """Hand each group's fixtures to the fit of that group alone."""
    codes = np.nan_to_num(np.asarray(fixtures.context.group), nan=-1).astype(int)
    ungrouped = fixtures._replace(context=fixtures.context._replace(group=None))
    chances = np.empty((3, len(codes)))
    for code in np.unique(codes).tolist():
        in_group = view.in_group(None if code < 0 else code)
        chances[:, codes == code] = predict(in_group, ungrouped.select(codes == code), options)
    return Chances(*chances)


def _side(view: View, items: Ints, context: Context) -> tuple[Ints, Floats]:
    """Return the items and their scores. One that has no score, or none yet, becomes a stranger."""
    scores = np.where(items >= 0, view.scores_of(items.clip(min=0), context), np.nan)
    return np.where(np.isnan(scores), -1, items), scores


def _score_of_stranger(view: View, opponents: Ints) -> Floats:
    """Return 0, or the mean of the opponent's component where fixed scores set its level."""
    fixed = view.fit.spec.fixed.positions
    if not len(fixed):
        return np.zeros(len(opponents))
    label = view.fit.components.label
    is_anchored = label == label[fixed[0]]
    return np.where((opponents >= 0) & is_anchored[opponents], np.nanmean(view.scores[is_anchored]), 0.0)


def _gap_variances(view: View, fixtures: Fixtures) -> Floats:
    """Return the variance of each gap, with the coefficients taken as known. It is rough for many in a large fit."""
    a, b, context = fixtures
    predictor = view.fit.predictor

    def side(items: Ints) -> Contrast:
        return view.contrast(items.clip(min=0), context).zeroed(items < 0)

    gaps = side(a) - side(b) + predictor.advantage(a, b, context, with_covariates=False)
    with view.uncertainty.working():
        variances = view.uncertainty.covariance(view.uncertainty.default).roughly(gaps) + gaps.unseen_variance
    precision = view.fit.spec.precision
    of_overall_score = 1 / precision if precision else float(np.nanvar(view.scores))
    strangers = (a < 0).astype(float) + (b < 0)
    variances += strangers * (of_overall_score + predictor.variance_of_stranger(context))
    return np.where(gaps.exists, variances, np.inf)


def warn_of_omitted(fit: Fit, fixtures: Fixtures) -> None:
    for name in fit.coef:
        if name in fixtures.context.covariates:
            continue
        if name == "home":
            remedy = by_interface('covariates={"home": 1}', option("home_advantage"))
            warn(f"'home' is not given, so it is taken as 0, neutral ground; if a is at home, pass {remedy}")
        else:
            warn(f"covariate {name!r} is not given, so it is taken as 0")
