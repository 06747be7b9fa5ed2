"""The variances of the scores that a view shows, and of the gaps between them."""

import numpy as np

from fastbtl.compute.arrays import INDEX, Floats, Ints, Mask, inverted
from fastbtl.data.labels import name_some
from fastbtl.errors import DataError, warn
from fastbtl.inference.covariance.covariance import CANCELLED, Origin, Variances
from fastbtl.inference.quasi import quasi_variances
from fastbtl.laplacian import tuning
from fastbtl.laplacian.graph.components import Components
from fastbtl.model.context import LATEST_OVERALL, Context
from fastbtl.results.uncertainty import Kind
from fastbtl.results.view import View
from fastbtl.support.wording import option

_WIDENED = 0.75  # of the typical variance, owed to barely observed items: every interval is then twice too wide
_BARELY_OBSERVED = 2.0  # times the typical variance
_ROUNDING = 1e-9  # of the largest quasi-variance; one that is negative by less is 0


def score_variances(view: View, kind: Kind, reference: int | None = None) -> Variances:
    """Return the variance of each item's score, or of that less the reference's. It is NaN where it has no meaning."""
    if kind == "quasi" and reference is not None:
        raise DataError(f"{option('kind', kind)} serves every comparison at once, and so takes no reference")
    if (kind, reference) not in view.variances:
        if kind == "quasi":
            variances = Variances(_quasi_variances(view))
        elif reference is None:
            variances = variances_of(view, view.everyone, kind)
            _warn_if_widened(view, kind, variances.values)
        else:
            variances = _less_reference(view, kind, reference)
        view.variances[kind, reference] = variances
    return view.variances[kind, reference]


def variances_of(
    view: View,
    items: Ints,
    kind: Kind,
    context: Context = LATEST_OVERALL,
    origin: Origin | None = None,
    wanted: Mask | None = None,
) -> Variances:
    """Return the variances of some scores. An `origin` is subtracted from the part of them that the games inform.

    Scores that are not `wanted` only make up the origin, and their own variances mean nothing.
    """
    scores = view.contrast(items, context)
    covariance = view.uncertainty.covariance(kind)
    with view.uncertainty.working():
        informed, are_probed = covariance.of_scores(scores, origin, wanted)
    # A group that was fitted by itself shows the overall score of an item that it knows nothing of.
    is_borrowed = ~scores.exists & ~np.isnan(view.scores_of(items, context))
    return Variances(np.where(is_borrowed, np.inf, informed + scores.unseen_variance), are_probed)


def _less_reference(view: View, kind: Kind, reference: int) -> Variances:
    all_as_one = Components(np.zeros(len(view.everyone), INDEX), 1)
    origin = Origin(all_as_one, (view.everyone == reference).astype(float))
    of_reference = np.array([reference])
    variances, are_probed = variances_of(view, view.everyone, kind, origin=origin)
    variances += view.contrast(of_reference).unseen_variance
    variances[reference] = 0
    variances[~view.are_linked(view.everyone, of_reference)] = np.nan
    return Variances(variances, are_probed)


def _mean_of(view: View, shown: Mask) -> Origin | None:
    """Return the mean of the items shown, where no score is fixed; None if the scores are centred on it already."""
    fit = view.fit
    components = fit.components
    if fit.predictor.prior_sets_level:
        counted = shown & view.contrast(view.everyone).exists
        has_mean = np.ones(components.count, bool)
        has_mean[components.label[fit.spec.fixed.positions]] = False
    elif shown[fit.has_score].all():
        return None
    else:
        counted = shown & fit.has_score
        has_mean = fit.problem.centred(components)
    share = has_mean * inverted(components.totals(counted.astype(float)))
    return Origin(components, counted * components.spread(share))


def scores_among(view: View, shown: Mask) -> Floats:
    """Return the scores, centred on the items shown wherever they are centred at all."""
    mean = None if view.fit.predictor.prior_sets_level else _mean_of(view, shown)
    if mean is None:
        return view.scores
    return view.scores - mean.mean_of(np.nan_to_num(view.scores))


def variances_among(view: View, shown: Mask, kind: Kind) -> Variances:
    """Return the variance of each score less the mean of those shown, since an uncertain level moves no rank."""
    mean = None if kind == "quasi" else _mean_of(view, shown)
    if mean is None:
        return score_variances(view, kind)
    return _less_mean(view, view.everyone, LATEST_OVERALL, kind, mean, wanted=shown)


def past_variances_among(view: View, shown: Mask, kind: Kind, items: Ints, days: Floats) -> Variances:
    """Return the variances of some items' scores on some days, less the mean of the present scores of those shown.

    An origin must be made of the rows that it is subtracted from. So everyone's present score is stacked above the
    past ones, and the past ones have no weight in the mean.
    """
    mean = _mean_of(view, shown)
    if mean is None:
        return variances_of(view, items, kind, Context(days))
    present_day = np.nan if view.day is None else view.day  # NaN stands for each item's last
    stacked_items = np.r_[view.everyone, items]
    stacked_days = np.r_[np.full(len(view.everyone), present_day), days]
    is_past = np.arange(len(stacked_items)) >= len(view.everyone)
    parts = Components(mean.parts.label[stacked_items], mean.parts.count)
    present_mean = Origin(parts, np.r_[mean.weights, np.zeros(len(items))])
    variances, are_probed = _less_mean(view, stacked_items, Context(stacked_days), kind, present_mean, wanted=is_past)
    return Variances(variances[is_past], are_probed)


def _less_mean(view: View, items: Ints, context: Context, kind: Kind, mean: Origin, wanted: Mask) -> Variances:
    # The unseen parts u are independent, and the mean holds a share w of each. So for item i,
    # var(u_i - mean) = var(u_i) - 2 w_i var(u_i) + sum(w^2 var(u)), whose first term `variances_of` includes.
    with_mean = mean.weights * np.nan_to_num(view.contrast(items, context).unseen_variance, posinf=0)
    variances, are_probed = variances_of(view, items, kind, context, mean, wanted)
    return Variances((variances - 2 * with_mean + mean.mean_of(with_mean)).clip(min=0), are_probed)


def gap_variances(view: View, a: Ints, b: Ints, kind: Kind) -> Floats:
    """Return the exact variances of the gaps between linked items that have scores."""
    if kind == "quasi":
        quasi = score_variances(view, kind).values
        return (quasi[a] + quasi[b]) * (a != b)
    gaps = (view.contrast(a) - view.contrast(b)).zeroed(a == b)
    covariance = view.uncertainty.covariance(kind)
    with view.uncertainty.working():
        return np.where(gaps.exists, covariance.exactly(gaps) + gaps.unseen_variance, np.inf)


def covariance_matrix(view: View, items: Ints, kind: Kind) -> Floats:
    """Return the covariance of the scores of a few thousand items at most."""
    scores = view.contrast(items)
    covariance = view.uncertainty.covariance(kind)
    with view.uncertainty.working():
        return covariance.matrix(scores) + np.diag(scores.unseen_variance)


def _quasi_variances(view: View) -> Floats:
    has_score = view.contrast(view.everyone).exists
    count = np.count_nonzero(has_score)
    if count > tuning.EXACT_SIZE:
        raise DataError(f"{option('kind', 'quasi')} takes up to {tuning.EXACT_SIZE:,} items, and there are {count:,}")
    variances = np.full(len(view.everyone), np.nan)
    for component in np.unique(view.component[has_score]):
        members = np.flatnonzero(has_score & (view.component == component))
        variances[members] = quasi_variances(_all_gap_variances(view, members))
    is_negative = variances < -_ROUNDING * np.nanmax(variances)
    if is_negative.any():
        names = name_some(view.fit.rows.items, np.flatnonzero(is_negative))
        warn(f"the quasi-variances of {names} are negative, so they have no quasi-standard errors")
    return np.where(is_negative, np.nan, variances.clip(min=0))


def _all_gap_variances(view: View, items: Ints) -> Floats:
    kind = view.uncertainty.default
    covariance = covariance_matrix(view, items, kind)
    of_both = np.diag(covariance)[:, None] + np.diag(covariance)
    gaps = of_both - 2 * covariance
    a, b = np.nonzero(np.triu(gaps < CANCELLED * of_both, 1))
    gaps[a, b] = gaps[b, a] = gap_variances(view, items[a], items[b], kind)
    return gaps


def _warn_if_widened(view: View, kind: Kind, variances: Floats) -> None:
    """Warn where centring hands every item much of the error of a few that are barely known."""
    if view.fit.predictor.prior_sets_level:
        return
    covariance = view.uncertainty.covariance(kind)
    levels = covariance.curvature.system.levels
    members = np.flatnonzero(view.component == 0)
    if not levels.centred[levels.components.label[members[0]]]:
        return
    typical = np.quantile(variances[members], 0.25, method="higher")
    vague = members[variances[members] > _BARELY_OBSERVED * typical]
    others = len(members) - len(vague)
    most_widening = (np.sqrt(variances[vague]).sum() / others) ** 2
    if not len(vague) or most_widening < _WIDENED * typical:
        return
    shift_of_mean = np.zeros((covariance.size, 1))  # the mean of all the members, less that of the others
    shift_of_mean[members] = 1 / len(members) - 1 / others
    shift_of_mean[vague] = 1 / len(members)
    with view.uncertainty.working():
        (widening,) = covariance.of_columns(shift_of_mean)
    if widening >= _WIDENED * typical:
        names = name_some(view.fit.rows.items, vague[np.argsort(-variances[vague])])
        warn(
            f"little is known of {names}, and as scores are centred that widens every interval; set a "
            f"{option('prior')}, or leave them off the board with {option('min_games')} or {option('active_since')}"
        )
