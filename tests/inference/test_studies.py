"""Clusters, sampling weights, quasi-variances, misfit and ranks, against formulas and simulations."""

import re

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit
from scipy.stats import t

from fastbtl import DataError, DataWarning, fit, simulate
from tests import oracles


def study(seed, n=12, rows=3000, judges=30, taste=0.0):
    rng = np.random.default_rng(seed)
    truth, a, judge = np.linspace(-1, 1, n), rng.integers(n, size=rows), rng.integers(judges, size=rows)
    b, tastes = (a + rng.integers(1, n, rows)) % n, rng.normal(0, taste, (judges, n))
    won = rng.random(rows) < expit(truth[a] - truth[b] + tastes[judge, a] - tastes[judge, b])
    return a, b, 1.0 * won, judge, truth


def coverage(result, truth):
    low, high = result.interval()
    return np.mean((low <= truth) & (truth <= high))


def test_clusters_and_sampling_weights_follow_the_formulas():
    a, b, won, judge, _ = study(0)
    weight, design = np.random.default_rng(0).lognormal(size=len(a)), np.c_[oracles.incidence(a, b), np.ones(len(a))]
    columns = {"outcome": won, "covariates": {"home": np.ones(len(a))}, "cluster": judge}
    result, hundredfold = (fit(a, b, sampling_weights=weight * each, **columns) for each in (1, 100))
    weight /= weight.mean()
    theta, inverse = oracles.logistic(design, weight * won, weight * (1 - won))
    by_row = (design * (weight * (won - expit(design @ theta)))[:, None]) @ inverse
    clustered = np.sqrt(np.square(np.eye(30)[judge].T @ by_row).sum(axis=0) * 30 / 29)
    for each in (result, hundredfold):
        assert_allclose([*each.stderr(), each.coef_stderr["home"]], clustered, rtol=1e-7)
        assert_allclose(each.stderr(kind="sandwich"), np.sqrt(np.square(by_row).sum(axis=0))[:-1], rtol=1e-7)
        assert_allclose(each.stderr(kind="model"), np.sqrt(np.diag(inverse))[:-1], rtol=1e-7)
    assert_allclose(
        result.interval(reference=0)[1],
        theta[:-1] - theta[0] + t.ppf(0.975, 29) * result.difference(range(12), 0)[1],
        atol=1e-8,
    )
    assert result.games.sum() == 2 * len(a)


@pytest.mark.parametrize("method", ["lsq", "wls", "mle"])
def test_one_game_a_cluster_is_the_sandwich(method):
    a, b, won, _, _ = study(1)
    result = fit(a, b, outcome=won, cluster=np.arange(len(a)), method=method)
    assert_allclose(
        result.stderr(), fit(a, b, outcome=won, method=method).stderr(kind="sandwich") * np.sqrt(3000 / 2999)
    )


def test_intervals_cover_with_judges_who_have_tastes():
    a, b, won, _, _ = study(0, rows=2_000_000, judges=100_000, taste=0.5)
    truth = fit(a, b, outcome=won, method="mle").scores  # of the whole population of judges
    trials = (study(seed, taste=0.5) for seed in range(120))
    assert (
        0.92
        <= np.mean([coverage(fit(a, b, outcome=won, cluster=judge), truth) for a, b, won, judge, _ in trials])
        <= 0.97
    )


def test_intervals_cover_with_sampling_weights():
    rng, trials = np.random.default_rng(0), map(study, range(60))
    shares = []
    for a, b, won, _, truth in trials:
        result = fit(a, b, outcome=won, sampling_weights=rng.lognormal(size=len(a)))
        shares.append(coverage(result, truth))
    assert 0.93 <= np.mean(shares) <= 0.97


def test_doubtful_clusters_are_named():
    a, b, won, judge, _ = study(0, judges=4)
    with pytest.warns(DataWarning) as caught:
        errors = fit(np.r_[a, 99, 99], np.r_[b, 0, 0], outcome=np.r_[won, 1, 0], cluster=np.r_[judge, 0, 0]).stderr()
    assert re.search("only 4 clusters.*most or all of the games of 99", " ".join(str(each.message) for each in caught))
    assert errors[-1] > 1
    with pytest.raises(DataError, match="needs cluster"):
        fit(a, b, outcome=won).stderr(kind="cluster")


def test_quasi_variances_are_exact_for_three_items():
    result = fit(list("ABC"), list("BCA"), [20, 30, 5], [10, 25, 9], method="mle")
    q = result.stderr(kind="quasi") ** 2
    assert_allclose(q + np.roll(q, -1), result.difference(list("ABC"), list("BCA"))[1] ** 2)
    with pytest.raises(DataError, match="takes no reference"):
        result.stderr("A", "quasi")
    with pytest.raises(DataError, match="up to 3,000 items"):
        fit(*simulate.comparisons("line", 3100, games=200).counts).stderr(kind="quasi")


def test_misfit_finds_the_judge_who_guesses():
    a, b, won, judge, _ = study(0, judges=10)
    won[judge == 7] = np.arange(np.sum(judge == 7)) % 2
    result = fit(a, b, outcome=won, judge=judge, method="mle")
    p, judges = result.predict(a, b), result.misfit("judge")
    assert judges["infit"].arg_max() == 7
    for table, rows in ((judges.row(7), judge == 7), (result.misfit().row(3), (a == 3) | (b == 3))):
        squares, variance = (won - p)[rows] ** 2, (p * (1 - p))[rows]
        assert table[1:] == pytest.approx((rows.sum(), squares.sum() / variance.sum(), np.mean(squares / variance)))


@pytest.mark.parametrize(
    ("family", "pairs", "games", "trials"),
    [("complete", 100, 200, 60), ("line", 15, 300, 60), ("random", 33_000, 2000, 2)],
)
def test_ranks_by_differences_hold_at_once_and_are_tighter(family, pairs, games, trials):
    held, widths = [], []
    for seed in range(trials):
        played = simulate.comparisons(family, pairs, games=games, seed=seed)
        result, truth = fit(*played.counts, method="mle"), 1 + np.argsort(np.argsort(-played.scores))
        (low, high), (wide_low, wide_high) = result.rank_interval(by="differences"), result.rank_interval()
        assert np.all((wide_low <= low) & (high <= wide_high))
        held.append(np.all((low <= truth) & (truth <= high)))
        widths.append(np.sum(high - low) / np.sum(wide_high - wide_low))
    assert np.mean(held) >= 0.95
    assert np.mean(widths) < (0.95 if pairs < 1000 else 1)


@pytest.mark.parametrize(
    ("family", "pairs"), [("line", 3500), ("near_tree", 3500), ("grid2d", 7000), ("ladder", 33_000)]
)
@pytest.mark.parametrize("prior", [0, 0.01])
def test_errors_on_large_thin_graphs_are_exact(family, pairs, prior):
    a, b, won, lost, _ = simulate.comparisons(family, pairs, games=200)
    result = fit(a, b, won, lost, method="mle", prior=prior)
    p, n = result.predict(a, b), len(result.items)
    matrix = oracles.laplacian(a, b, 200 * p * (1 - p)).toarray() + prior * np.eye(n) + 1 / n
    sample = np.eye(n)[:, ::200]
    assert n > 3000
    assert_allclose(
        result.stderr()[::200] ** 2,
        np.diag(sample.T @ np.linalg.solve(matrix, sample)) - 1 / (n * (1 + prior)),
        rtol=1e-6,
    )
