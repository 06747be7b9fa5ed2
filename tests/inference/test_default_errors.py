"""The errors and the reliability that a fit gives unasked, against simulation and closed forms."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit

from fastbtl import Comparisons, fit, simulate
from scripts.default_accuracy import judged_study, ladder
from tests.conftest import allows


def votes(rng, judges=40, each=30):
    """Six equal items, and judges who each have tastes of their own."""
    judge = np.arange(judges).repeat(each)
    a = rng.integers(6, size=len(judge))
    b, taste = (a + rng.integers(1, 6, len(a))) % 6, rng.normal(size=(judges, 6))
    return a, b, 1.0 * (rng.random(len(a)) < expit(taste[judge, a] - taste[judge, b])), judge


def test_errors_are_clustered_by_judge():
    rng, covered = np.random.default_rng(0), {None: [], "model": []}
    for _ in range(40):
        a, b, won, judge = votes(rng)
        result = fit(a, b, outcome=won, judge=judge)
        for kind, hits in covered.items():
            low, high = result.interval(kind=kind)
            hits.append((low <= 0) & (high >= 0))
    assert 0.92 <= np.mean(covered[None]) <= 0.98
    assert np.mean(covered["model"]) < 0.9
    assert_array_equal(result.stderr(), fit(a, b, outcome=won, cluster=judge).stderr())
    assert_allclose(result.stderr(kind="model"), fit(a, b, outcome=won, method="mle").stderr())


def test_a_lone_judge_is_no_cluster_and_a_row_with_no_judge_is_its_own():
    a, b, won, judge = votes(np.random.default_rng(0))
    assert_allclose(fit(a, b, outcome=won, judge=0 * judge).stderr(), fit(a, b, outcome=won, method="mle").stderr())
    one_blank = [None] + ["Ann"] * (len(a) - 1)
    assert_allclose(fit(a, b, outcome=won, judge=one_blank).interval(), fit(a, b, outcome=won, method="mle").interval())
    named = [None if each < 10 else each for each in judge.tolist()]
    alone = np.where(judge < 10, 100 + np.arange(len(judge)), judge)
    assert_allclose(fit(a, b, outcome=won, judge=named).stderr(), fit(a, b, outcome=won, cluster=alone).stderr())


@pytest.mark.parametrize("options", [{}, {"method": "wls"}, {"model": "probit"}], ids=str)
def test_a_half_life_enters_the_sandwich_squared(options):
    ages = np.arange(1_000)
    games = pl.DataFrame({"a": "A", "b": "B", "wins_a": 1, "wins_b": 1, "date": np.datetime64("2024-01-01") - ages})
    result, decay = fit(games, date="date", half_life=100, **options), 0.5 ** (ages / 100)
    of_share = np.sqrt(np.sum(2 * decay**2) / 4) / np.sum(2 * decay)
    slope = (2 * np.pi) ** -0.5 if result.model == "probit" else 1 / 4
    assert result.difference("A", "B", "sandwich")[1] == pytest.approx(of_share / slope)


@allows("disconnected")
@pytest.mark.parametrize("options", [{}, {"method": "lsq"}, {"prior": 0.3}], ids=str)
@pytest.mark.parametrize("size", [5, 20])
def test_small_components_of_a_large_fit_have_exact_errors(options, size):
    a, b = np.triu_indices(size, 1)
    won, lost = np.random.default_rng(0).integers(1, 4, (2, len(a)))
    copies, large = size * np.arange(30)[:, None], simulate.comparisons("random", 31_000)
    small = Comparisons.from_counts((a + copies).ravel(), (b + copies).ravel(), np.tile(won, 30), np.tile(lost, 30))
    result = fit(small + Comparisons.from_counts(large.a + 1_000, large.b + 1_000, *large.counts[2:]), **options)
    expected = fit(a, b, won, lost, **options).stderr()
    assert_allclose(result.stderr()[: 30 * size], np.tile(expected, 30), rtol=1e-6)


@allows("does not exist")
@pytest.mark.parametrize("spread", [0, 1])
def test_reliability_on_suggested_pairs_is_the_share_of_true_variance(spread):
    rng = np.random.default_rng(0)
    reliability, squared_correlation = np.mean([judged_study(spread, 100, 600, rng) for _ in range(3)], axis=0)
    assert 0 <= reliability == pytest.approx(squared_correlation, abs=0.15)


@allows("stopped at its limit")
@pytest.mark.parametrize("options", [{}, {"prior": "estimate"}, {"method": "lsq"}], ids=str)
def test_items_that_are_all_level_have_no_reliability(options):
    assert fit([0, 1, 2], [1, 2, 0], [5] * 3, [5] * 3, **options).reliability == pytest.approx(0, abs=1e-9)


def test_reliability_follows_the_closed_form_of_a_round_robin():
    """With close scores each game has an information of 1/4, so with 4 games a pair a score has a variance of 1/60."""
    truth = np.random.default_rng(0).normal(0, 0.2, 60)
    result = fit(*simulate.play(*np.triu_indices(60, 1), truth, 4).counts)
    assert result.reliability == pytest.approx(1 - (1 / 60) / np.var(result.scores, ddof=1), abs=0.02)


def shares_with_draws(rng, gap):
    """The expected share is logistic(gap), and about a third of the games are draws."""
    share = expit(gap)
    draw, luck = 1.5 * share * (1 - share), rng.random(len(gap))
    return np.select([luck < draw, luck < share + draw / 2], [0.5, 1.0], 0.0)


@pytest.mark.parametrize("scale", ["group_sd", "drift"])
def test_draws_do_not_shrink_an_estimated_scale(scale):
    rng, items, contexts, rows = np.random.default_rng(0), 60, 12, 6_000
    steps = rng.normal(0, 0.4, (contexts, items))
    truth = rng.normal(0, 0.5, items) + (steps if scale == "group_sd" else steps.cumsum(axis=0))
    a, context = rng.integers(items, size=rows), rng.integers(contexts, size=rows)
    b = (a + rng.integers(1, items, rows)) % items
    outcome = shares_with_draws(rng, truth[context, a] - truth[context, b])
    dated = {"date": np.datetime64("2000-01-01") + 365 * context, "drift": "estimate"}
    result = fit(a, b, outcome=outcome, **({"group": context} if scale == "group_sd" else dated))
    assert getattr(result, scale) == pytest.approx(0.4, abs=0.04)


@allows("most or all of the games")
@pytest.mark.parametrize("share", [0.7, 0.98])
def test_intervals_cover_when_one_judge_casts_most_of_the_votes(share):
    rng, covered = np.random.default_rng(0), []
    for _ in range(40):
        a, b, won, _ = votes(rng, judges=1_500, each=1)
        judge = np.where(rng.random(len(a)) < share, 0, rng.integers(1, 30, len(a)))
        low, high = fit(a, b, outcome=won, judge=judge).interval()
        covered.append((low <= 0) & (high >= 0))
    assert np.mean(covered) >= 0.9


def random_league(rng, spread, games, draws=0.0):
    """The truth of 300 items, and games of which up to the share `draws` are drawn, as half wins would have it."""
    truth, a = rng.normal(0, spread, 300), rng.integers(300, size=games)
    b = (a + rng.integers(1, 300, games)) % 300
    share, luck = expit(truth[a] - truth[b]), rng.random(games)
    drawn = 4 * draws * share * (1 - share)
    outcome = np.where(luck < share - drawn / 2, 1, np.where(luck < share + drawn / 2, 0.5, 0))
    days = np.datetime64("2024-01-01") - rng.integers(1_000, size=games)
    return truth, pl.DataFrame({"a": a, "b": b, "outcome": outcome, "date": days})


@allows("does not exist")
@pytest.mark.parametrize("spread", [0, 0.4])
@pytest.mark.parametrize(
    ("games", "draws", "options"),
    [(3_000, 0.3, {}), (15_000, 0, {"date": "date", "half_life": 70})],
    ids=["draws", "half-life"],
)
def test_reliability_allows_for_results_with_less_noise(spread, games, draws, options):
    truth, played = random_league(np.random.default_rng(0), spread, games, draws)
    result = fit(played, **options)
    squared_correlation = np.corrcoef(result.scores, truth)[0, 1] ** 2 if spread else 0
    assert result.reliability == pytest.approx(squared_correlation, abs=0.15)


@allows("does not exist")
def test_reliability_gives_no_credit_for_fixed_scores():
    truth, played = random_league(np.random.default_rng(0), 1, 900)
    result = fit(played, fixed=dict(enumerate(truth[:150])))
    assert result.reliability == pytest.approx(np.corrcoef(result.scores[150:], truth[150:])[0, 1] ** 2, abs=0.15)
    assert fit(played, fixed=dict(enumerate(truth))).reliability == 0


@pytest.mark.parametrize("height", [0, 4, 6])
def test_reliability_on_a_ladder_is_the_share_of_true_variance(height):
    found = []
    for rng in map(np.random.default_rng, range(4)):
        a, b, truth = ladder(600, 6_000, rng)
        result = fit(*simulate.play(a, b, truth * height / 6, 3, seed=rng).counts)
        found.append((result.reliability, np.corrcoef(result.scores, truth)[0, 1] ** 2 if height else 0))
    reliability, share = np.mean(found, axis=0)
    assert reliability == pytest.approx(share, abs=0.15)


@allows("does not exist")
def test_a_chance_tilt_of_a_narrow_ladder_is_no_reliability():
    a = np.arange(197).repeat(3)
    b = a + np.tile([1, 2, 3], 197)
    found = [fit(*simulate.play(a, b, np.zeros(200), 5, seed=seed).counts).reliability for seed in range(20)]
    assert np.mean(found) < 0.12


@pytest.mark.parametrize("spread", [0, 0.2])
def test_a_win_rate_has_the_reliability_of_its_games(spread):
    rng = np.random.default_rng(1)
    a, b, won, lost = simulate.play(*np.triu_indices(30, 1), rng.normal(0, spread, 30), 10, seed=rng).counts
    as_rates = fit(pl.DataFrame({"a": a, "b": b, "outcome": won / 10, "count": 10}))
    assert as_rates.reliability == pytest.approx(fit(a, b, won, lost).reliability, abs=0.05)


def test_items_that_left_long_ago_do_not_lower_the_reliability():
    rng = np.random.default_rng(0)
    counts = simulate.play(*np.triu_indices(12, 1), rng.normal(size=12), 4, seed=rng).counts
    recent = pl.DataFrame(dict(zip(["a", "b", "wins_a", "wins_b"], counts, strict=True)))
    old = recent.with_columns(pl.col("b") + 12, date=pl.lit("1950-01-01"))
    recent = recent.with_columns(date=pl.lit("2024-01-01"))
    together = fit(pl.concat([old, recent]), date="date", half_life=365)
    assert together.reliability == pytest.approx(fit(recent).reliability, abs=0.02)


@pytest.mark.parametrize("options", [{}, {"drift": 0.3}, {"judge": np.arange(40_000) % 50}])
def test_a_short_board_of_a_large_fit_has_exact_errors(options):
    """The variance of a score less the mean of several follows from those of their gaps, which are always exact."""
    rng = np.random.default_rng(0)
    a = np.r_[rng.integers(10, size=4000), rng.integers(3100, size=36_000)]
    b = (a + rng.integers(1, 3100, len(a))) % 3100
    date = np.datetime64("2024-01-01") + 100 * rng.integers(2, size=len(a))
    result = fit(a, b, outcome=rng.integers(2, size=len(a)), date=date, prior=1, **options)
    board = result.to_frame(intervals=True, min_games=200).sort("item")
    gaps = result.difference(*np.indices((10, 10)).reshape(2, -1))[1].reshape(10, 10) ** 2
    assert_allclose(board["stderr"] ** 2, gaps.mean(axis=1) - gaps.mean() / 2, rtol=1e-6)
