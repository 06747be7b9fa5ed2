"""The chances of games that were not fitted."""

from collections.abc import Mapping
from typing import Literal, NamedTuple, get_args

import numpy as np
from numpy.typing import ArrayLike

from fastbtl.compute.arrays import Floats, Ints, Labels, Mask
from fastbtl.data.coded import factor
from fastbtl.data.columns import Columns, category, days_of
from fastbtl.data.labels import Index, label_of, name_some
from fastbtl.errors import DataError, warn
from fastbtl.laplacian.graph.edges import Edges
from fastbtl.model.likelihoods.likelihood import Chances
from fastbtl.results.fit import Fit
from fastbtl.results.view import View
from fastbtl.support.checks import real_array, require_choice
from fastbtl.support.wording import by_interface, option

Unknown = Literal["error", "nan", "prior"]


class Fixtures(NamedTuple):
    """Flat arrays. An unknown item is -1. A context is a day or a group's code, and NaN for none."""

    a: Ints
    b: Ints
    covariates: Mapping[str, Floats]
    context: Floats | None

    def select(self, which: Mask) -> "Fixtures":
        return Fixtures(
            self.a[which], self.b[which], {name: each[which] for name, each in self.covariates.items()}, None
        )


def group_codes(fit: Fit, names: ArrayLike, unknown: Unknown) -> Floats:
    """A group that the fit never saw comes after all that it did."""
    known, given = fit.groups, np.array(names, object)
    column = category(factor(given.ravel()), "group")
    position = Index(known).find_alike(column.values)
    if unknown == "error" and (position < 0).any():
        raise DataError(
            f"unknown group {label_of(column.values, position.argmin())}; this fit has "
            f"{name_some(known, np.arange(len(known)), 10)}"
        )
    return np.r_[np.where(position < 0, len(known), position), np.nan][column.codes].reshape(given.shape)


def fixtures_of(
    fit: Fit,
    a: ArrayLike,
    b: ArrayLike,
    covariates: Mapping[str, ArrayLike] | None,
    date: object,
    group: ArrayLike | None,
    unknown: Unknown,
) -> tuple[Fixtures, tuple[int, ...]]:
    """From a user's arguments, with the shape that they broadcast to."""
    require_choice(get_args(Unknown), unknown=unknown)
    arrays: list[np.ndarray] = list(fit.named_index.locate_pairs(a, b, strict=unknown == "error"))
    for name, values in (covariates or {}).items():
        if name not in fit.coef:
            raise DataError(f"unknown covariate {name!r}; this fit has {list(fit.coef) or 'none'}")
        arrays.append(column := real_array(values, f"covariate {name!r}"))
        if not np.isfinite(column).all() or (
            column.size > 1 and arrays[0].size > 1 and column.shape != arrays[0].shape
        ):
            raise DataError(f"covariate {name!r} must be one finite number, or one for each pair")
    if date is not None:
        fit.require("drift", option("date"))
        arrays.append(days_of(date))
    if group is not None:
        fit.require("group", option("group"))
        arrays.append(group_codes(fit, group, unknown))
    try:
        flat, shape = (
            [each.ravel() for each in np.broadcast_arrays(*arrays)],
            np.broadcast_shapes(*map(np.shape, arrays)),
        )
    except ValueError:
        raise DataError("give one date or group, or one for each pair") from None
    context = flat.pop() if date is not None or group is not None else None
    return Fixtures(flat[0], flat[1], dict(zip(covariates or {}, flat[2:], strict=True)), context), shape


def fixtures_in(fit: Fit, items: Labels, sides: Edges, columns: Columns) -> Fixtures:
    """From rows of games, with whichever of their columns the fit can use."""
    position = fit.named_index.find_alike(items)
    context = None
    if fit.spec.drift is not None:
        context = columns.numbers.get("date")
    elif fit.spec.group_sd is not None and "group" in columns:
        values, codes = columns.categories["group"]
        context = np.r_[group_codes(fit, values, "nan"), np.nan][codes]
    return Fixtures(
        position[sides.a],
        position[sides.b],
        {name: each for name, each in columns.covariates.items() if name in fit.coef},
        context,
    )


def predict(view: View, fixtures: Fixtures, unknown: Unknown, *, shrink: bool) -> Chances:
    fit, (a, b, covariates, context) = view.fit, fixtures
    if context is not None and (fit.parts or view.behind):
        chances = np.empty((3, len(a)))
        for code in np.unique(context):
            which = np.isnan(context) if np.isnan(code) else context == code
            chances[:, which] = predict(
                view.behind or view if np.isnan(code) else view.within(code),
                fixtures.select(which),
                unknown,
                shrink=shrink,
            )
        return Chances(*chances)
    first, second = (np.where(side >= 0, view.scores_of(side.clip(min=0), context), np.nan) for side in (a, b))
    a, b = np.where(np.isnan(first), -1, a), np.where(np.isnan(second), -1, b)
    if unknown == "prior":
        first, second = np.where(a < 0, _average_of(view, b), first), np.where(b < 0, _average_of(view, a), second)
    gap = np.where(view.are_linked(a, b) | (a < 0) | (b < 0), first - second, np.nan)
    gap = gap + sum(fit.coef[name] * values for name, values in covariates.items())
    if shrink:
        of_strangers = ((a < 0).astype(float) + (b < 0)) * _variance_of_stranger(view, context)
        gap /= np.sqrt(1 + fit.likelihood.blur * (view.forecast_variances(a, b, context) + of_strangers))
    with np.errstate(invalid="ignore"):
        return fit.likelihood.chances(gap, fit.own)


def _average_of(view: View, opponents: Ints) -> Floats:
    """A stranger's score against each opponent: 0, or the mean of the component where fixed scores set its level."""
    if not len(fixed := view.fit.spec.fixed[0]):
        return np.zeros(len(opponents))
    label = view.fit.components.label
    is_anchored = label == label[fixed[0]]
    return np.where((opponents >= 0) & is_anchored[opponents], np.nanmean(view.scores[is_anchored]), 0.0)


def _variance_of_stranger(view: View, context: Floats | None) -> float:
    """That of the Gaussian prior if there is one, and otherwise that of the scores."""
    spec = view.fit.spec
    overall = 1 / spec.precision if spec.precision else float(np.nanvar(view.scores))
    is_in_group = spec.group_sd not in (None, np.inf) and (context is not None or view.context is not None)
    return overall + spec.scale**2 if is_in_group else overall


def warn_of_omitted(fit: Fit, fixtures: Fixtures) -> None:
    for name in (name for name in fit.coef if name not in fixtures.covariates):
        if name == "home":
            remedy = by_interface('covariates={"home": 1}', option("home_advantage"))
            warn(f"'home' is not given, so it is taken as 0, neutral ground; if a is at home, pass {remedy}")
        else:
            warn(f"covariate {name!r} is not given, so it is taken as 0")
