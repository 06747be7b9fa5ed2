"""Reliability: the share of the true scores' variance that the games reveal.

The usual 1 - mean(stderr^2) / var(scores) fails where pairs were chosen from earlier results, since the scores then
spread even among equal items. A posterior does not depend on how the pairs were chosen. So the games are fitted under
the Gaussian prior that explains them best, and the variance of the truth is split into that of the posterior means,
which is known, and the mean posterior variance, which is not.
"""

from dataclasses import replace

import numpy as np

from fastbtl.data.rows import Rows
from fastbtl.errors import collected_warnings
from fastbtl.estimators.estimate import Settings
from fastbtl.estimators.evidence import LEAST_DISPERSION
from fastbtl.estimators.maximum_likelihood import maximum_likelihood
from fastbtl.model.likelihoods.draws import draws_in
from fastbtl.results.fit import Fit
from fastbtl.results.view import View


def reliability(view: View) -> float:
    fit = view.fit
    view.uncertainty.require_errors()
    rows = _at_true_worth(fit)
    leads = fit.spec.fixed[1] - np.nanmean(view.scores)  # centres the prior on the field, and not on the fixed items
    asked = fit.spec._replace(method="mle", prior="estimate", leads=leads, pseudo_games=None)
    # Among equal items the estimate stops at its limit, which is the answer and no cause for a warning.
    with view.uncertainty.working(), collected_warnings():
        spec, problem, estimate = maximum_likelihood(rows, asked, Settings(fit.preconditioner))
        refit = replace(fit, rows=rows, spec=spec, problem=problem, theta=estimate.theta, parts={})
        posterior = View(refit, view.context)
        measured = posterior.component >= 0
        variances = posterior.variances_among(measured, posterior.uncertainty.default)
    measured[spec.fixed[0]] = False  # the games reveal nothing of a score that was given
    known = np.var(posterior.scores[measured]) if measured.any() else 0.0
    return float(known / (known + variances[measured].mean())) if known > 0 else 0.0


def _at_true_worth(fit: Fit) -> Rows:
    """The games, weighted up where their results vary less than the likelihood expects.

    Otherwise the noise that is missing would be taken out of the true scores' spread.
    """
    rows = fit.rows
    pairs = rows.weighted()
    decay = rows.columns.numbers.get("decay", np.ones(len(pairs.tally)))
    # A game of weight w adds w to the information, and only w squared to the noise.
    dispersion = np.average(decay, weights=pairs.games)
    if not len(fit.own):  # a draw counts as half a win, and between equals that has no noise at all
        drawn = draws_in(pairs.tally).sum() / pairs.games.sum()
        dispersion *= max(1 - drawn, LEAST_DISPERSION)
    if np.isclose(dispersion, 1):
        return rows
    numbers = {**rows.columns.numbers, "decay": decay / dispersion}
    return replace(rows, columns=rows.columns._replace(numbers=numbers))
