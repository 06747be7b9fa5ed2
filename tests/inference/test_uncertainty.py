"""Standard errors against dense formulas, intervals against simulation, and suggestions against chance."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit

from fastbtl import Choices, Comparisons, DataError, fit, simulate
from tests import oracles
from tests.conftest import allows


@allows("counts each pair once")
@pytest.mark.parametrize("method", ["lsq", "wls", "mle"])
@pytest.mark.parametrize("kind", ["model", "sandwich"])
def test_variances_match_game_by_game_formulas_with_draws_and_weights(method, kind):
    rng = np.random.default_rng(0)
    ends = simulate.graph("random", 200)
    pair = np.r_[np.arange(len(ends[0])), rng.integers(len(ends[0]), size=3000)]
    share, weight = rng.choice([0, 0.5, 1], len(pair)), rng.integers(1, 4, len(pair))
    result = fit(Comparisons.from_games(ends[0][pair], ends[1][pair], share, weights=weight), method=method)
    design = oracles.incidence(*ends)
    p = expit(design @ result.scores)
    information = np.bincount(pair, weight) * p * (1 - p)
    noise = information if kind == "model" else np.bincount(pair, weight * (share - p[pair]) ** 2)
    gain = 1 / information if method == "lsq" else 1
    influence = oracles.pinv(design.T * (gain * information) @ design) @ design.T * gain
    covariance = influence * noise @ influence.T
    assert_allclose(result.stderr(kind=kind) ** 2, np.diag(covariance))
    gap_variance = np.diag(covariance) + covariance[3, 3] - 2 * covariance[3]
    assert_allclose(result.stderr(3, kind) ** 2, gap_variance, atol=1e-14)
    assert_allclose(result.difference([0, 1], 3, kind)[1] ** 2, gap_variance[:2])
    assert_allclose(result.interval(0.9, kind)[1], result.scores + 1.6448536 * np.sqrt(np.diag(covariance)), atol=1e-7)


@pytest.mark.parametrize(
    ("family", "pairs", "options", "kind"),
    [
        ("random", 35_000, {"method": "mle", "prior": 0.25}, "model"),
        ("random", 35_000, {"method": "lsq"}, "sandwich"),
        ("power_law", 17_000, {"method": "mle", "prior": 0.25}, "sandwich"),
        ("leagues", 35_000, {"method": "wls"}, "model"),
    ],
)
def test_probed_errors_are_near_exact_ones(family, pairs, options, kind):
    result = fit(*simulate.comparisons(family, pairs).counts, **options)
    assert len(result.items) > 3000
    sample = result.items[::50]
    exact = result.difference(sample[1:], 0, kind)[1]
    assert np.quantile(np.abs(result.stderr(0, kind)[sample[1:]] / exact - 1), 0.9) < 0.07


def covered(result, truth):
    low, high = result.interval()
    return np.mean((low <= truth) & (truth <= high))


@pytest.mark.parametrize("method", ["lsq", "wls", "mle"])
@pytest.mark.parametrize(("pairs", "repeats"), [(1000, 30), (40_000, 1)], ids=["exact", "probed"])
def test_intervals_cover(method, pairs, repeats):
    trials = [simulate.comparisons("random", pairs, games=(50, 300), seed=seed) for seed in range(repeats)]
    assert 0.93 <= np.mean([covered(fit(*each.counts, method=method), each.scores) for each in trials]) <= 0.97


@pytest.mark.parametrize("ranked", [False, True])
@pytest.mark.parametrize(("n", "repeats"), [(100, 30), (3200, 1)], ids=["exact", "probed"])
def test_intervals_cover_for_choices(ranked, n, repeats):
    rng, shares = np.random.default_rng(0), []
    for _ in range(repeats):
        truth = rng.uniform(-0.7, 0.7, n)
        shown = (rng.integers(n, size=(40 * n, 1)) + np.cumsum(rng.integers(1, n // 4, (40 * n, 4)), axis=1)) % n
        order = np.take_along_axis(shown, np.argsort(-truth[shown] - rng.gumbel(size=shown.shape), axis=1), axis=1)
        data = Choices.from_rankings(order) if ranked else Choices.from_choices(order[:, 0], shown)
        shares.append(covered(fit(data, method="mle"), truth - truth.mean()))
    assert 0.93 <= np.mean(shares) <= 0.97


@allows("little is known")
def test_rank_intervals_hold_for_all_items_at_once():
    held = []
    for seed in range(40):
        played = simulate.comparisons("complete", 100, games=300, seed=seed)
        low, high = fit(*played.counts, method="mle").rank_interval()
        truth = 1 + np.argsort(np.argsort(-played.scores))
        held.append(np.all((low <= truth) & (truth <= high)))
        assert np.mean(high - low) < 6
    assert np.mean(held) >= 0.95
    assert_array_equal(fit([0, 1], [1, 2], [900, 5], [100, 5]).rank_interval(), [[1, 2, 2], [1, 3, 3]])


def test_markov_methods_refuse_error_bars():
    with pytest.raises(DataError, match="no standard errors"):
        fit([0], [1], [2], [1], method="asr").stderr()


@allows("disconnected")
def test_suggestions_bridge_components_first():
    result = fit(
        Comparisons.from_counts(list("ABD"), list("BCE"), [2] * 3, [1] * 3, items=list("ABCDEF")), method="mle"
    )
    a, b = zip(*map(sorted, zip(*result.suggest_pairs(2), strict=True)), strict=True)
    assert set(a) <= set("ABC")
    assert b[0] in "DE"
    assert b[1] == "F"


@pytest.mark.parametrize("family", ["leagues", "ladder"])
def test_suggestions_beat_random_pairs_and_spread_out(family):
    played = simulate.comparisons(family, 10_000, games=5)
    result, n = fit(*played.counts, method="wls"), len(played.scores)

    def total_variance(a, b):
        first, second = np.r_[played.a, a], np.r_[played.b, b]
        p = expit(played.scores[first] - played.scores[second])
        information = np.r_[played.wins_a + played.wins_b, np.ones(len(a))] * p * (1 - p)
        return np.trace(np.linalg.inv(oracles.laplacian(first, second, information).toarray() + 1 / n)) - 1

    a, b = result.suggest_pairs(40)
    assert total_variance(a, b) < total_variance(*np.random.default_rng(0).integers(n, size=(2, 60)))
    assert np.bincount(np.r_[a, b]).max() <= 8
