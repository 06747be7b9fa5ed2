"""The gaps and the chances in games that were not fitted."""

from collections.abc import Callable
from typing import Annotated, NamedTuple, get_args

import numpy as np

from fastbtl.compute.arrays import Floats, Ints
from fastbtl.data.lineups import Lineups
from fastbtl.model.context import Context
from fastbtl.model.likelihoods.likelihood import Chances
from fastbtl.model.sparse_rows import SparseRows
from fastbtl.model.teams import summed
from fastbtl.model.terms.covariates import SIZE
from fastbtl.results.fixtures import Fixtures, Unknown, warn_of_unlike_roles
from fastbtl.results.view import View
from fastbtl.support.checks import require_choice
from fastbtl.support.options import About

Shrink = Annotated[bool, About("Allow for the error in each gap, which moves its forecast towards even.")]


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


def predict(view: View, fixtures: Fixtures, options: PredictionOptions) -> Chances:
    def chances_in(view: View, fixtures: Fixtures) -> Floats:
        fit = view.fit
        gap, known = _gaps(view, fixtures, options.unknown)
        if options.shrink:
            gap /= np.sqrt(1 + fit.likelihood.blur * _gap_variances(view, known))
        with np.errstate(invalid="ignore"):
            return np.array(fit.likelihood.chances(gap, fit.parameter))

    return Chances(*_in_each_group(chances_in, view, fixtures))


def expected_gaps(view: View, fixtures: Fixtures, unknown: Unknown) -> Floats:
    """Return a's score less b's, plus a's advantage. It is NaN where the two cannot be compared."""
    return _in_each_group(lambda view, fixtures: _gaps(view, fixtures, unknown)[0], view, fixtures)


def win_chances(view: View, entrants: Lineups, sizes: Ints, context: Context, unknown: Unknown) -> Floats:
    """Return each entrant's chance to come first in its field. The fields follow each other, and have these `sizes`.

    A field has no chances at all if one of its entrants has no score.
    """
    starts = np.cumsum(sizes) - sizes
    against_first = Fixtures(entrants, entrants.select(starts.repeat(sizes)), context)
    warn_of_unlike_roles(view.fit, against_first)
    fields = np.split(expected_gaps(view, against_first, unknown), starts[1:])
    with np.errstate(invalid="ignore"):
        return np.concatenate([view.fit.likelihood.chances_to_lead(scores) for scores in fields])


def _in_each_group(find: Callable[[View, Fixtures], Floats], view: View, fixtures: Fixtures) -> Floats:
    """Hand each group's fixtures to the fit of that group alone, if it has one. The last axis is that of fixtures."""
    if not view.whole_fit.separate_groups or fixtures.context.group is None or not len(fixtures.a):
        return find(view, fixtures)
    codes = np.nan_to_num(np.asarray(fixtures.context.group), nan=-1).astype(int)
    ungrouped = fixtures._replace(context=fixtures.context._replace(group=None))
    found = [
        find(view.in_group(None if code < 0 else code), ungrouped.select(codes == code))
        for code in np.unique(codes).tolist()
    ]
    place_in_found = np.argsort(np.argsort(codes, kind="stable"))
    return np.concatenate(found, axis=-1)[..., place_in_found]


def _gaps(view: View, fixtures: Fixtures, unknown: Unknown) -> tuple[Floats, Fixtures]:
    """Return the gaps, and the fixtures in full context, in which an item with no score yet is a stranger."""
    fit = view.fit
    a, of_a = _scores_of_members(view, fixtures.a, fixtures.context)
    b, of_b = _scores_of_members(view, fixtures.b, fixtures.context)
    if unknown == "prior":
        of_a = np.where(a.member < 0, a.spread(_score_of_stranger(view, opponents=b.leads)), of_a)
        of_b = np.where(b.member < 0, b.spread(_score_of_stranger(view, opponents=a.leads)), of_b)
    are_comparable = view.are_linked(a.leads, b.leads) | (a.leads < 0) | (b.leads < 0)
    of_scores = np.where(are_comparable, a.totals(of_a) - b.totals(of_b), np.nan)
    context = with_sizes(view, fixtures).context.filled_from(view.context)
    return of_scores + fit.predictor.advantage(a.leads, b.leads, context).times(fit.theta), Fixtures(a, b, context)


def with_sizes(view: View, fixtures: Fixtures) -> Fixtures:
    """Add how many more members a has than b to the covariates, if the fit knows what that is worth."""
    if not view.fit.predictor.covariates.has_size:
        return fixtures
    a, b, context = fixtures
    return Fixtures(a, b, context._replace(covariates={**context.covariates, SIZE: 1.0 * (a.sizes - b.sizes)}))


def _scores_of_members(view: View, side: Lineups, context: Context) -> tuple[Lineups, Floats]:
    scores = view.scores_of(side.member.clip(min=0), context.select(side.lineup_of_member))
    scores[side.member < 0] = np.nan
    return side.with_members(np.where(np.isnan(scores), -1, side.member)), scores


def _score_of_stranger(view: View, opponents: Ints) -> Floats:
    """Return 0, or the mean of the opponent's component where fixed scores set its level."""
    fixed = view.fit.spec.fixed.positions
    if not len(fixed):
        return np.zeros(len(opponents))
    label = view.fit.components.label
    is_anchored = label == label[fixed[0]]
    # A team has other members too, and so a stranger in one must always be on the scale of the fixed scores.
    is_on_their_scale = ((opponents >= 0) & is_anchored[opponents]) | view.fit.predictor.has_teams
    return np.where(is_on_their_scale, np.nanmean(view.scores[is_anchored]), 0.0)


def gaps_over_theta(view: View, fixtures: Fixtures, *, with_covariates: bool) -> tuple[SparseRows, Floats]:
    """Return the gaps as rows over theta, and the variance that no game informs. Strangers are left out of both."""
    a, b, context = fixtures
    size = len(view.fit.theta)
    advantage = view.fit.predictor.advantage(a.leads, b.leads, context, with_covariates=with_covariates)
    rows = advantage.as_matrix(size)
    unseen_variance = advantage.unseen_variance
    for side, other, sign in ((a, b, 1), (b, a, -1)):
        scores = view.contrast(side.member.clip(min=0), context.select(side.lineup_of_member))
        scores = scores.zeroed((side.member < 0) | side.is_also_in(other))
        rows = rows + sign * summed(scores.as_matrix(size), side)
        unseen_variance = unseen_variance + side.totals(scores.unseen_variance)
    return SparseRows(rows), unseen_variance


def _gap_variances(view: View, fixtures: Fixtures) -> Floats:
    """Return the variance of each gap, with the covariates' coefficients taken as known.

    It is rough for many gaps in a large fit.
    """
    a, b, context = fixtures
    gaps, unseen_variance = gaps_over_theta(view, fixtures, with_covariates=False)
    with view.uncertainty.working():
        variances = view.uncertainty.covariance(view.uncertainty.default).roughly(gaps) + unseen_variance
    precision = view.fit.spec.precision
    of_overall_score = 1 / precision if precision else float(np.nanvar(view.scores))
    strangers = a.totals(1.0 * (a.member < 0)) + b.totals(1.0 * (b.member < 0))
    variances += strangers * (of_overall_score + view.fit.predictor.variance_of_stranger(context))
    return np.where(np.isnan(unseen_variance), np.inf, variances)
