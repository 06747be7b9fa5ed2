"""Standard errors against dense formulas, intervals against simulation, and suggestions against chance."""

import numpy as np
import pytest
import scipy.linalg
import scipy.sparse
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


def exact_errors(played, result, kind):
    """The errors of the centred scores, and of each score minus item 0's, from a dense inverse."""
    a, b, won, lost = played.counts
    n = len(result.items)
    p = expit(result.scores[a] - result.scores[b])
    information = (won + lost) * p * (1 - p)
    noise = information if kind == "model" else won * (1 - p) ** 2 + lost * p**2
    gain = 1 / information if result.method == "lsq" else 1
    ridge = result.prior * scipy.sparse.eye_array(n)
    hessian = oracles.laplacian(a, b, gain * information) + ridge
    gradient_covariance = oracles.laplacian(a, b, gain**2 * noise) + ridge

    def errors(influence):
        return np.sqrt(np.einsum("ij,ij->j", influence, gradient_covariance @ influence))

    influence = scipy.linalg.inv(hessian.toarray() + 1 / n)
    influence -= influence.mean(axis=0)
    return errors(influence), errors(influence - influence[:, :1])


def usual_miss(found, exact):
    """The relative error that 95% of the values stay within."""
    return np.quantile(np.abs(found / exact - 1), 0.95)


# What the manual promises of 95% of the probed errors.
AIM = 0.02
AIM_WITH_DRIFT_OR_GROUPS = 0.045
AFTER_512_PROBES = 0.065  # "about 6%"


@allows("one-sided", "may not cover")
@pytest.mark.parametrize(
    ("family", "pairs", "games", "options"),
    [
        ("random", 31_000, (1, 300), {"method": "mle", "prior": 0.25}),
        ("power_law", 16_000, 20, {"method": "mle", "prior": 0.25}),
        ("power_law", 16_000, (20, 300), {"method": "wls"}),
    ],
    ids=str,
)
def test_probed_errors_meet_their_aim(family, pairs, games, options):
    """These need more than the fewest probes and fewer than the most, so the rule for stopping decides."""
    played = simulate.comparisons(family, pairs, games=games)
    result = fit(*played.counts, **options)
    assert len(result.items) > 3000
    of_scores, of_gaps = exact_errors(played, result, "model")
    assert usual_miss(result.stderr(), of_scores) <= AIM
    assert usual_miss(result.stderr(0)[1:], of_gaps[1:]) <= AFTER_512_PROBES


@pytest.mark.parametrize(
    ("family", "pairs", "options", "kind"),
    [
        ("random", 35_000, {"method": "lsq"}, "sandwich"),
        ("power_law", 17_000, {"method": "mle", "prior": 0.25}, "sandwich"),
        ("ladder", 33_000, {"method": "lsq"}, "model"),
    ],
    ids=str,
)
def test_errors_that_use_up_the_probes_are_still_near(family, pairs, options, kind):
    played = simulate.comparisons(family, pairs)
    result = fit(*played.counts, **options)
    assert len(result.items) > 3000
    of_scores, of_gaps = exact_errors(played, result, kind)
    assert usual_miss(result.stderr(kind=kind), of_scores) <= AFTER_512_PROBES
    assert usual_miss(result.stderr(0, kind)[1:], of_gaps[1:]) <= AFTER_512_PROBES
    some = result.items[1::400]
    assert_allclose(result.difference(some, 0, kind)[1], of_gaps[some], rtol=1e-6)  # exact at any size


def even_games(items, contexts, rows, seed):
    """Games between equals, each on one of so many days or in one of so many groups."""
    rng = np.random.default_rng(seed)
    a = rng.integers(items, size=rows)
    b = (a + rng.integers(1, items, rows)) % items
    context = rng.integers(contexts, size=rows)
    return a, b, rng.integers(2, size=rows), context


def test_probed_errors_meet_their_aim_under_drift():
    a, b, won, month = even_games(items=300, contexts=30, rows=15_000, seed=0)
    result = fit(a, b, outcome=won, date=np.datetime64("2020-01-01") + 30 * month, drift=0.5)
    assert len(result.history()) > 3000
    for reference in range(4):  # all gaps share the reference's error, so one reference could pass by luck
        others = result.items != reference
        exact = result.difference(result.items[others], reference)[1]
        assert usual_miss(result.stderr(reference)[others], exact) <= AIM_WITH_DRIFT_OR_GROUPS


@pytest.fixture(scope="module")
def grouped_fits():
    """Fits with 4,000 or more scores, each with the exact covariance of its 100 overall scores."""
    items, groups, group_sd, prior = 100, 50, 0.5, 0.25
    identity, fits = np.eye(items), []
    for seed in range(4):
        a, b, won, group = even_games(items, groups, rows=5000, seed=seed)
        result = fit(a, b, outcome=won, group=group, group_sd=group_sd, prior=prior)
        p = result.predict(a, b, group=group)
        variance = p * (1 - p)
        information = prior * identity
        for each in range(groups):
            rows = group == each
            of_games = oracles.laplacian(a[rows], b[rows], variance[rows], items).toarray()
            information += np.linalg.solve(identity + group_sd**2 * of_games, of_games)
        fits.append((result, np.linalg.inv(information)))
    return fits


def test_the_probed_errors_of_a_board_meet_their_aim_with_groups(grouped_fits):
    for result, covariance in grouped_fits:
        centring = np.eye(len(covariance)) - 1 / len(covariance)
        exact = np.sqrt(np.diag(centring @ covariance @ centring))
        board = result.to_frame(intervals=True).sort("item")
        assert usual_miss(board["stderr"].to_numpy(), exact) <= AIM_WITH_DRIFT_OR_GROUPS


def test_the_probed_errors_of_overall_scores_meet_their_aim_with_groups(grouped_fits):
    for result, covariance in grouped_fits:
        variance = np.diag(covariance)
        gap_variance = variance + covariance[0, 0] - 2 * covariance[0]
        assert usual_miss(result.stderr(), np.sqrt(variance)) <= AIM_WITH_DRIFT_OR_GROUPS
        assert usual_miss(result.stderr(0)[1:], np.sqrt(gap_variance[1:])) <= AIM_WITH_DRIFT_OR_GROUPS


def covered(result, truth):
    low, high = result.interval()
    return np.mean((low <= truth) & (truth <= high))


# Each test below counts about 8,000 intervals, so chance moves the share that cover by about 0.0025.
NOMINAL_COVERAGE = pytest.approx(0.95, abs=0.01)


@pytest.mark.parametrize("method", ["lsq", "wls", "mle"])
@pytest.mark.parametrize(("pairs", "repeats"), [(1000, 80), (40_000, 2)], ids=["exact", "probed"])
def test_intervals_cover(method, pairs, repeats):
    trials = [simulate.comparisons("random", pairs, games=(50, 300), seed=seed) for seed in range(repeats)]
    shares = [covered(fit(*each.counts, method=method), each.scores) for each in trials]
    if method == "lsq":  # intervals leave out the bias of a log-ratio, which costs nearly a point with so few games
        assert 0.93 <= np.mean(shares) <= 0.96
    else:
        assert np.mean(shares) == NOMINAL_COVERAGE


@allows("one-sided", "may not cover", "does not exist")
@pytest.mark.parametrize(
    ("games", "spread", "stated"),
    [
        (100, 10, {"lsq": 0.95, "wls": 0.96, "mle": 0.95}),
        (10, 1000, {"lsq": 0.58, "wls": 0.40, "mle": 0.95}),
    ],
)
def test_intervals_cover_as_often_as_the_manual_says(games, spread, stated):
    """Rows of the table of measured accuracy in docs/methods.md, which gives whole percentages."""
    trials = [simulate.comparisons("random", 10_000, games=games, spread=spread, seed=seed) for seed in range(8)]
    for method, share in stated.items():
        shares = [covered(fit(*each.counts, method=method), each.scores) for each in trials]
        assert np.mean(shares) == pytest.approx(share, abs=0.005), method


@pytest.mark.parametrize("ranked", [False, True])
@pytest.mark.parametrize(("n", "repeats"), [(100, 80), (4000, 2)], ids=["exact", "probed"])
def test_intervals_cover_for_choices(ranked, n, repeats):
    rng, shares = np.random.default_rng(0), []
    for _ in range(repeats):
        truth = rng.uniform(-0.7, 0.7, n)
        shown = (rng.integers(n, size=(40 * n, 1)) + np.cumsum(rng.integers(1, n // 4, (40 * n, 4)), axis=1)) % n
        order = np.take_along_axis(shown, np.argsort(-truth[shown] - rng.gumbel(size=shown.shape), axis=1), axis=1)
        data = Choices.from_rankings(order) if ranked else Choices.from_choices(order[:, 0], shown)
        shares.append(covered(fit(data, method="mle"), truth - truth.mean()))
    assert np.mean(shares) == NOMINAL_COVERAGE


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
