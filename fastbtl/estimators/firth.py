"""Firth's (1993) bias reduction: Jeffreys' penalty gives each pair half its leverage as wins on each side.

A leverage is conductance times effective resistance. It depends on the scores, so the two are updated in turn.
"""

from typing import cast

import numpy as np

from fastbtl.compute.arrays import Floats
from fastbtl.compute.grouping import sum_by
from fastbtl.data.wins import Wins
from fastbtl.errors import ConvergenceError
from fastbtl.estimators.estimate import Estimate, Settings
from fastbtl.estimators.posterior import Posterior
from fastbtl.inference.covariance.covariance import Covariance
from fastbtl.inference.covariance.kinds import covariance_of
from fastbtl.laplacian import tuning
from fastbtl.laplacian.graph.edges import pair_keys
from fastbtl.laplacian.inverse.resistances import edge_resistances
from fastbtl.model.contrast import Contrast
from fastbtl.model.observations import PairObservations
from fastbtl.model.problem import Problem
from fastbtl.support.wording import option

_MOST_UPDATES = 2_000
_MOST_PROBED_UPDATES = 40
_SETTLED = 0.01  # of a standard error; with probes, it is enough that most scores move by less
_SETTLED_SHARE = 0.99
_SLOWEST_RATE = 0.99  # at which the changes are assumed to shrink
_LEAST_LEVERAGE = 1e-200
_ROUGH_RTOL = 1e-3  # of the fits between updates


class _Leverages:
    """The same random currents serve every update, since fresh ones would never let the scores settle."""

    def __init__(self, problem: Problem, settings: Settings) -> None:
        self._problem = problem
        self._unpenalised = Posterior(problem, settings)
        self._voltages: Floats | None = None
        self._pair = None
        if problem.predictor.covariates.size:  # then a pair may have several rows
            _, self._pair = np.unique(pair_keys(problem.edges), return_inverse=True)

    def at(self, theta: Floats) -> tuple[Floats, Covariance]:
        """Return each row's leverage, and the covariance that it came from."""
        slopes = self._problem.slopes(theta)
        covariance = covariance_of(self._unpenalised.curvature(slopes, 1e-10))
        if covariance.is_small:
            of_border = Contrast.weighing(slopes.border).moved(covariance.inner_size)
            variance = covariance.roughly(Contrast.across(self._problem.edges) + of_border)
        else:
            of_border_variance = covariance.through_border(covariance.curvature.unabsorbed(slopes.border))
            variance = self._probed_resistances(covariance) + of_border_variance
        return (slopes.conductance * variance).clip(_LEAST_LEVERAGE, 1), covariance

    def _probed_resistances(self, covariance: Covariance) -> Floats:
        curvature = covariance.curvature
        currents, self._voltages = next(covariance.draws(guess=self._voltages))
        diagonal = curvature.diagonal.copy()
        diagonal[curvature.fixed] = np.inf
        between = curvature.conductance
        if self._pair is not None:
            between = sum_by(self._pair, between)[self._pair]
        return edge_resistances(self._problem.edges, between, diagonal, [(currents, self._voltages)])


def firth(problem: Problem, settings: Settings) -> Estimate:
    """Find the penalised estimate. The Hessian must be a Laplacian.

    The loss can have several minima, among which a start would choose. So nothing of an earlier fit is used.
    """
    settings = Settings(settings.preconditioner, settings.rtol, settings.max_iter)
    leverages = _Leverages(problem, settings)
    posterior = Posterior(problem, settings)
    estimate = Estimate(problem.origin(), 0, 0.0, "", 0)
    earlier_change = np.inf
    for update in range(_MOST_UPDATES):
        theta = estimate.theta
        leverage, covariance = leverages.at(theta)
        posterior.problem = _penalised(problem, leverage)
        rtol = None if covariance.is_small else max(_ROUGH_RTOL, settings.rtol)
        estimate = posterior.mode(theta, rtol).after(estimate)
        moved = np.abs(estimate.theta - theta)
        if covariance.is_small:
            if _has_converged(float(moved.max()), earlier_change, settings.rtol):
                return estimate
            earlier_change = float(moved.max())
        elif _is_within_noise(moved, covariance):
            return posterior.mode(estimate.theta).after(estimate)
        elif update == _MOST_PROBED_UPDATES:
            break
    raise ConvergenceError(
        f"Firth's leverages did not settle in {update} updates; give {option('prior')} a number instead"
    )


def _penalised(problem: Problem, leverage: Floats) -> Problem:
    observations = cast(PairObservations, problem.observations)
    half_each = Wins(np.column_stack([leverage, leverage]) / 2)
    return problem.with_observations(observations.with_wins(observations.wins.plus(half_each)))


def _has_converged(change: float, earlier_change: float, rtol: float) -> bool:
    """Tell whether all the changes still to come, as a geometric series, are negligible."""
    rate = min(change / earlier_change, _SLOWEST_RATE)
    return change / (1 - rate) <= 10 * max(rtol, tuning.FINEST_ERROR)


def _is_within_noise(moved: Floats, covariance: Covariance) -> bool:
    # One over the root of the diagonal understates a standard error, so this errs on the strict side.
    in_standard_errors = moved[: covariance.inner_size] * np.sqrt(covariance.curvature.diagonal)
    return bool(np.mean(in_standard_errors <= _SETTLED) >= _SETTLED_SHARE)
