"""Reliability: the share of the true scores' variance that the games reveal.

The usual 1 - mean(stderr^2) / var(scores) fails where pairs were chosen from earlier results, since the scores then
spread even among equal items. A posterior does not depend on how the pairs were chosen. So the games are fitted under
the Gaussian prior that explains them best, and the variance of the truth is split into that of the posterior means,
which is known, and the mean posterior variance, which is not.
"""

from dataclasses import replace

import numpy as np

from fastbtl.errors import collected_warnings
from fastbtl.estimators.estimate import Settings
from fastbtl.estimators.maximum_likelihood import maximum_likelihood
from fastbtl.results.view import View


def reliability(view: View) -> float:
    fit = view.fit
    view.uncertainty.require_errors()
    asked = fit.spec._replace(method="mle", prior="estimate", pseudo_games=None)
    # Among equal items the estimate stops at its limit, which is the answer and no cause for a warning.
    with view.uncertainty.working(), collected_warnings():
        spec, problem, estimate = maximum_likelihood(fit.rows, asked, Settings(fit.preconditioner))
        posterior = View(replace(fit, spec=spec, problem=problem, theta=estimate.theta, parts={}), view.context)
        scored = posterior.component >= 0
        unknown = np.mean(posterior.variances_among(scored, posterior.uncertainty.default)[scored])
    known = np.var(posterior.scores[scored])
    return float(known / (known + unknown)) if known > 0 else 0.0
