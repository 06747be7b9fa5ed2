"""Reliability: the share of the true scores' variance that the games reveal.

The usual 1 - mean(stderr^2) / var(scores) fails where pairs were chosen from earlier results, since the scores then
spread even among equal items. A posterior does not depend on how the pairs were chosen. So the games are fitted under
the Gaussian prior that explains them best, and the variance of the truth is split into that of the posterior means,
which is known, and the mean posterior variance, which is not.

That prior takes the schedule to say nothing of skill, and so sees little in a ladder's close games. But a schedule that
follows only the results starts by lot, and is never so deep. So on a ladder the usual figure holds too, once it is
more than a chance tilt would give.
"""

from dataclasses import replace
from typing import cast

import numpy as np

from fastbtl.compute.arrays import Mask, inverted
from fastbtl.data.rows import Rows
from fastbtl.errors import collected_warnings
from fastbtl.estimators.estimate import Settings
from fastbtl.estimators.evidence import LEAST_DISPERSION
from fastbtl.estimators.fading import FADED
from fastbtl.estimators.ladders import CLEAR_SPREAD, is_long_ladder
from fastbtl.estimators.maximum_likelihood import maximum_likelihood
from fastbtl.model.observations import PairObservations
from fastbtl.model.spec import PriorChoice
from fastbtl.results.fit import Fit
from fastbtl.results.variances import variances_among
from fastbtl.results.view import View


def reliability(view: View) -> float:
    view.uncertainty.require_errors()
    rows = _at_true_worth(view.fit)
    known, unknown = _variances(view, rows, "estimate")
    share = known / (known + unknown) if known > 0 else 0.0
    if view.fit.spec.features is not None or rows.teams is not None or not is_long_ladder(rows.pairs.total):
        return share
    spread, noise = _variances(view, rows, "auto")
    return max(share, 1 - noise / spread) if spread > CLEAR_SPREAD * noise else share


def _variances(view: View, rows: Rows, prior: PriorChoice) -> tuple[float, float]:
    """Refit under a prior, and return the variance of the scores and their mean squared error."""
    fit = view.fit
    leads = fit.spec.fixed.values - np.nanmean(
        view.scores
    )  # centres the prior on the field, and not on the fixed items
    asked = fit.spec._replace(method="mle", prior=prior, above_mean=leads, pseudo_games=None)
    # Among equal items the estimate stops at its limit, which is the answer and no cause for a warning.
    with view.uncertainty.working(), collected_warnings():
        spec, problem, estimate = maximum_likelihood(rows, asked, Settings(fit.preconditioner))
        refitted = replace(fit, rows=rows, spec=spec, problem=problem, theta=estimate.theta, separate_groups={})
        refit = View(refitted, view.day, view.group if view.fit is view.whole_fit else None)
        measured = (refit.component >= 0) & ~_has_left(fit.rows)
        variances = variances_among(refit, measured, refit.uncertainty.default).values
    measured[spec.fixed.positions] = False  # the games reveal nothing of a score that was given
    if not measured.any():
        return 0.0, 0.0
    return float(np.var(refit.scores[measured])), float(variances[measured].mean())


def _has_left(rows: Rows) -> Mask:
    """Find the items whose games a half-life has all but erased. They are as good as unplayed."""
    return rows.by_item(rows.row_weights) < FADED * np.minimum(rows.ledger.games, 1)


def _at_true_worth(fit: Fit) -> Rows:
    """Weigh the games up where their results vary less than the likelihood expects.

    Otherwise the noise that is missing would be taken out of the true scores' spread.
    """
    rows = fit.rows
    if rows.sets is not None:
        return rows
    wins = rows.weighted().wins
    decay = rows.columns.numbers.get("decay", np.ones(len(wins)))
    # A game of weight w adds w to the information, and only w squared to the noise.
    dispersion = np.average(decay, weights=wins.games)
    if not len(fit.parameter) and not fit.likelihood.reads_points:
        # A draw counts as half a win, and between equals that has no noise at all
        drawn = wins.draws.sum() / wins.games.sum()
        of_draws = dispersion * max(1 - drawn, LEAST_DISPERSION)
        # Any other share may be a win rate, which has all the noise of its games. Only the residuals can tell.
        dispersion = np.clip(_observed_dispersion(fit), of_draws, dispersion) if rows.whole is False else of_draws
    if np.isclose(dispersion, 1):
        return rows
    return replace(rows, columns=rows.columns.with_numbers(decay=decay / dispersion))


def _observed_dispersion(fit: Fit) -> float:
    """Return Pearson's chi-squared over its degrees of freedom, or 0 if there are none."""
    observations = cast(PairObservations, fit.problem.observations)
    wins = observations.wins
    freedom = len(wins) - len(fit.rows.items)
    if freedom <= 0:
        return 0.0
    chances = fit.likelihood.chances(observations.design.gaps(fit.theta), fit.parameter)
    residuals = wins.of_a - wins.games * chances.win
    return float(np.sum(residuals**2 * inverted(wins.games * chances.win * chances.loss)) / freedom)
