"""Fixed scores, Firth's penalty and estimated scales, against dense algebra."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize, minimize_scalar
from scipy.special import expit

from fastbtl import Comparisons, DataWarning, fit, simulate
from tests import oracles
from tests.conftest import allows


@pytest.mark.parametrize(("method", "prior"), [("mle", 0), ("mle", 0.5), ("wls", 0.5), ("lsq", 0)])
@pytest.mark.parametrize("pairs", [200, 3000])
def test_fixed_scores(method, prior, pairs):
    a, b, won, lost, _ = simulate.comparisons("random", pairs, games=100)
    result = fit(a, b, won, lost, method=method, prior=prior, fixed={3: 2.0, 5: 1.0}, rtol=1e-11)
    design, z = oracles.incidence(a, b), result.scores
    p, free = expit(design @ z), ~np.isin(result.items, [3, 5])
    weight = {"mle": 1, "wls": won * lost / 100, "lsq": 1}[method]
    flow = won - 100 * p if method == "mle" else weight * (np.log(won / lost) - design @ z)
    assert_allclose((design.T @ flow - prior * (z - 1.5))[free], 0, atol=1e-6)
    assert (z[~free].tolist(), result.stderr()[~free].tolist()) == ([2, 1], [0, 0])
    if method != "lsq":
        information = (design.T * (100 * p * (1 - p)) @ design)[np.ix_(free, free)] + prior * np.eye(free.sum())
        assert_allclose(result.stderr()[free] ** 2, np.diag(np.linalg.inv(information)))


def test_newcomers_are_placed_on_a_published_scale():
    with pytest.warns(DataWarning) as caught:
        result = fit(list("NMX"), list("ABY"), [3, 1, 2], [1, 1, 1], fixed={"A": 5, "B": -1, "Gone": 0})
    assert ["'Gone'" in str(caught[0].message), "2 disconnected" in str(caught[1].message)] == [True, True]
    assert_allclose(result.scores, [5, -1, -1, 5 + np.log(3), np.log(2) / 2, -np.log(2) / 2], atol=1e-9)
    assert result.difference("N", "M")[1] == pytest.approx(np.sqrt(4 / 3 + 2))
    assert fit(list("AN"), list("NB"), fixed={"A": 1, "B": -1}).prior == 0  # an anchor may be unbeaten


def test_firth_on_one_pair():
    result = fit(["A"], ["B"], [3], [0], prior="firth")
    assert (result.prior, result.difference("A", "B")[0]) == ("firth", pytest.approx(np.log(7)))
    assert result.log_likelihood == pytest.approx(3 * np.log(7 / 8))


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("home", [False, True])
def test_firth_maximises_the_penalised_likelihood(seed, home):
    rng, (a, b) = np.random.default_rng(seed), np.nonzero(1 - np.eye(6))
    won = np.where(a == 0, 1, np.where(b == 0, 0, rng.integers(2, size=30)))
    design = np.c_[oracles.incidence(a, b)[:, 1:], np.ones((30, int(home)))]

    def loss(theta):
        p = expit(design @ theta)
        return -np.log(np.where(won, p, 1 - p)).sum() - np.linalg.slogdet(design.T * (p * (1 - p)) @ design)[1] / 2

    result = fit(a, b, outcome=won, prior="firth", covariates={"home": np.ones(30)} if home else None)
    assert_allclose(
        np.r_[result.scores[1:] - result.scores[0], list(result.coef.values())],
        minimize(loss, np.zeros(5 + home), tol=1e-10).x,
        atol=2e-5,
    )


def ladder(seed):
    """300 items that meet only near neighbours, and a newcomer who wins once."""
    rng = np.random.default_rng(seed)
    truth, a = np.sort(rng.normal(0, 1.5, 300)), np.repeat(np.arange(300), 10)
    b = a + rng.integers(1, 16, len(a)) * rng.choice([-1, 1], len(a))
    b = np.where((b < 0) | (b > 299), 2 * a - b, b)
    won = 1.0 * (rng.random(len(a)) < expit(truth[a] - truth[b]))
    return truth, Comparisons.from_games(np.r_[a, 300], np.r_[b, 150], np.r_[won, 1])


@allows("does not exist")
@pytest.mark.parametrize("prior", ["auto", "firth"])
def test_a_ladder_survives_an_unbeaten_newcomer(prior):
    slopes, covered = [], []
    for seed in range(6):
        truth, games = ladder(seed)
        result = fit(games, prior=prior)
        centred = result.scores[:300] - result.scores[:300].mean()
        slopes.append(np.polyfit(truth, centred, 1)[0])
        covered.append(np.abs(centred - truth + truth.mean()) <= 1.96 * result.stderr()[:300])
    assert np.mean(slopes) > 0.85
    assert np.mean(covered) > 0.9
    assert np.polyfit(truth, fit(games, prior=0.25).scores[:300], 1)[0] < 0.3


def test_probed_leverages_give_the_same_fit_under_other_labels():
    a, b, won, lost, _ = simulate.comparisons("power_law", 17_000, games=1)
    order = np.random.default_rng(0).permutation(max(a.max(), b.max()) + 1)
    first, second = fit(a, b, won, lost, prior="firth"), fit(order[a], order[b], won, lost, prior="firth")
    assert len(order) > 3000
    assert np.quantile(np.abs(first.scores - second.scores[order]) / first.stderr(), 0.95) < 0.1


def test_the_estimated_prior_maximises_the_evidence():
    a, b, won, lost, _ = simulate.comparisons("random", 300, games=2, spread=30)
    design = oracles.incidence(a, b)

    def loss(log_precision):
        z, inverse = oracles.logistic(design, won, lost, precision := np.exp(log_precision))
        p = expit(design @ z)
        return -(
            won @ np.log(p)
            + lost @ np.log(1 - p)
            - precision * z @ z / 2
            + np.linalg.slogdet(precision * inverse)[1] / 2
        )

    assert fit(a, b, won, lost, prior="estimate").prior == pytest.approx(
        np.exp(minimize_scalar(loss, (-1, 1)).x), rel=1e-3
    )


def test_the_estimated_prior_at_scale_and_at_its_limit():
    rng, (a, b) = np.random.default_rng(0), simulate.graph("random", 40_000)
    played = simulate.play(a, b, rng.normal(0, 0.5, 4000), 3)
    assert fit(*played.counts, prior="estimate").prior == pytest.approx(4, rel=0.15)
    with pytest.warns(DataWarning, match="no more than chance"):
        assert fit([0, 1], [1, 2], [5, 5], [5, 4], prior="estimate").prior == pytest.approx(1e6)
