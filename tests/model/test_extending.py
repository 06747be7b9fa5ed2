"""A likelihood and a prior from outside the package go through the ordinary Newton loop and covariance."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from fastbtl import Comparisons, simulate
from fastbtl.data.rows import rows_of
from fastbtl.estimators.estimate import Settings
from fastbtl.estimators.posterior import Posterior
from fastbtl.inference.covariance import Covariance
from fastbtl.model.likelihoods.likelihood import Chances, Derivatives, Likelihood
from fastbtl.model.nodes import Nodes
from fastbtl.model.observations import PairObservations
from fastbtl.model.priors.prior import Prior
from fastbtl.model.problem import Problem
from tests import oracles


class Exponential(Likelihood):
    """Boosting's loss, under which the odds are exp(2 gap)."""

    def derivatives(self, tally, gap, own):
        up, down = tally[:, 0] * np.exp(-gap), tally[:, 1] * np.exp(gap)
        return Derivatives((up + down).sum(), up - down, up + down)

    def chances(self, gap, own):
        return Chances((1 + np.tanh(gap)) / 2, 0 * gap, (1 - np.tanh(gap)) / 2)


@pytest.mark.parametrize(("family", "pairs"), [("random", 300), ("grid2d", 900), ("near_tree", 500)])
@pytest.mark.parametrize("share_shifted", [1, 0.1])
def test_a_new_likelihood_under_a_prior_that_differs_by_node(family, pairs, share_shifted):
    a, b, won, lost, _ = simulate.comparisons(family, pairs, games=40)
    rng, n = np.random.default_rng(0), max(a.max(), b.max()) + 1
    shift, mean = 10 ** rng.uniform(-2, 1, n) * (rng.random(n) < share_shifted), rng.normal(size=n)
    games = rows_of(Comparisons.from_counts(a, b, won + 1, lost + 1)).pairs
    problem = Problem(Nodes(n), PairObservations(Exponential(), games), Prior(shift, mean))
    theta = Posterior(problem, Settings(rtol=1e-11)).mode(None).theta

    design, z = oracles.incidence(a, b), np.zeros(n)
    for _ in range(30):
        up, down = (won + 1) * np.exp(-design @ z), (lost + 1) * np.exp(design @ z)
        z += np.linalg.solve(
            design.T * (up + down) @ design + np.diag(shift), design.T @ (up - down) - shift * (z - mean)
        )
    assert_allclose(theta, z, rtol=0, atol=1e-8)
    assert abs(z.mean()) > 1e-3
    expected = np.linalg.inv(design.T * ((won + lost + 2) / np.cosh(design @ z)) @ design + np.diag(shift))
    errors = np.sqrt(Covariance.of(problem.information(theta)).of_nodes())
    assert_allclose(errors, np.sqrt(np.diag(expected)), rtol=0, atol=1e-8)
