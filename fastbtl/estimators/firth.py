"""Firth's (1993) bias reduction: Jeffreys' penalty gives each pair half its leverage as wins on each side.

A leverage is conductance times effective resistance. It depends on the scores, so the two are updated in turn.
"""

from typing import cast

import numpy as np

from fastbtl.compute.arrays import Floats
from fastbtl.compute.grouping import sum_by
from fastbtl.errors import ConvergenceError
from fastbtl.estimators.estimate import Estimate, Settings
from fastbtl.estimators.posterior import Posterior
from fastbtl.inference.covariance import Covariance
from fastbtl.laplacian import tuning
from fastbtl.laplacian.graph.edges import pair_keys
from fastbtl.laplacian.inverse.resistances import edge_resistances
from fastbtl.model.observations import PairObservations
from fastbtl.model.problem import Problem
from fastbtl.support.wording import option

_MOST_UPDATES = 2_000
_MOST_PROBED_UPDATES = 40
_SETTLED, _SETTLED_SHARE = 0.01, 0.99  # with probes: this share of the scores moved by under so many standard errors
_LEAST_LEVERAGE = 1e-200
_ROUGH_RTOL = 1e-3  # of the fits between updates


class _Leverages:
    """The same random currents serve every update, since fresh ones would never let the scores settle."""

    def __init__(self, problem: Problem, settings: Settings) -> None:
        self._problem, self._hessians = problem, Posterior(problem, settings)
        self._voltages: Floats | None = None
        has_repeats = len(problem.observations.start) > 0
        self._pair = np.unique(pair_keys(problem.edges), return_inverse=True)[1] if has_repeats else None

    def at(self, theta: Floats) -> tuple[Floats, Covariance]:
        slopes, (a, b, _) = self._problem.slopes(theta), self._problem.edges
        covariance = Covariance.of(hessian := self._hessians.hessian(slopes, 1e-10))
        if covariance.inverse.is_small:
            return (slopes.conductance * covariance.of_rows(a, b, slopes.columns)).clip(_LEAST_LEVERAGE, 1), covariance
        resistance = self._probed(covariance)
        left = slopes.columns - (hessian.absorbed.take(a, axis=1) - hessian.absorbed.take(b, axis=1))
        return (slopes.conductance * (resistance + covariance.through_border(left))).clip(
            _LEAST_LEVERAGE, 1
        ), covariance

    def _probed(self, covariance: Covariance) -> Floats:
        hessian = covariance.hessian
        currents, self._voltages = next(covariance.draws(guess=self._voltages))
        diagonal, between = hessian.system.diagonal.copy(), hessian.conductance
        diagonal[hessian.grounding.fixed] = np.inf
        if self._pair is not None:
            between = sum_by(self._pair, between)[self._pair]
        return edge_resistances(hessian.edges, between, diagonal, [(currents, self._voltages)])


def firth(problem: Problem, settings: Settings, start: Floats | None) -> Estimate:
    observations, n = cast(PairObservations, problem.observations), problem.nodes.count
    leverages, posterior = _Leverages(problem, settings), Posterior(problem, settings)
    theta = problem.origin() if start is None else problem.admissible(start)
    total, earlier_change = Estimate(theta, 0, 0.0, "", 0), np.inf
    for update in range(_MOST_UPDATES):
        leverage, covariance = leverages.at(theta)
        posterior.problem = problem.with_values(
            observations.with_tally(observations.pairs.tally[:, :2] + leverage[:, None] / 2)
        )
        is_exact = covariance.inverse.is_small
        total = posterior.mode(theta, None if is_exact else max(_ROUGH_RTOL, settings.rtol)).after(total)
        moved, theta = np.abs(total.theta - theta), total.theta
        if is_exact:
            change = float(moved.max())
            if change <= max(settings.rtol, tuning.FINEST_ERROR) * (1 - min(change / earlier_change, 0.99)) * 10:
                return total
            earlier_change = change
            continue
        # One over the root of the diagonal understates a standard error, so this errs on the strict side.
        is_settled = np.mean(moved[:n] * np.sqrt(covariance.hessian.system.diagonal) <= _SETTLED) >= _SETTLED_SHARE
        if is_settled:
            return posterior.mode(theta).after(total)
        if update == _MOST_PROBED_UPDATES:
            break
    raise ConvergenceError(
        f"Firth's leverages did not settle in {update} updates; give {option('prior')} a number instead"
    )
