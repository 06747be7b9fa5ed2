"""Fits whose weights, counts or covariates span many orders of magnitude."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit

from fastbtl import Comparisons, ConvergenceError, DataError, DataWarning, fit, simulate
from fastbtl.estimators import newton
from tests.oracles import by_item


def dated(*rows):
    """Each row is (date, home, away, home wins, away wins)."""
    return pl.DataFrame(rows, ["date", "home", "away", "wins_a", "wins_b"], orient="row")


OLD_TRIANGLE = dated(
    *[("1934-05-01", *pair, 2, 1) for pair in (("Alder", "Birch"), ("Birch", "Cedar"), ("Alder", "Cedar"))],
    ("2024-05-01", "Cedar", "Elm", 2, 1),
)


@pytest.mark.parametrize("half_life", [40, 100, 365, 3000, 1e6])
def test_a_faint_era_is_as_right_as_alone(half_life):
    result = fit(OLD_TRIANGLE, method="mle", date="date", half_life=half_life)
    assert_allclose(result.scores, [0.7585, 0.2903, -0.1779, -0.8710], atol=1e-4)


def test_a_weight_that_underflows_drops_its_row():
    with pytest.warns(DataWarning, match="dropped 3 rows too old.*no games for 'Alder', 'Birch'"):
        result = fit(OLD_TRIANGLE, method="mle", date="date", half_life=10)
    assert_allclose(result.scores, [np.nan, np.nan, np.log(2) / 2, -np.log(2) / 2])


@pytest.mark.parametrize("half_life", [365, 30])
def test_an_item_long_gone_widens_every_interval_and_is_named(half_life):
    recent = [("2024-05-01", *pair, 18, 2) for pair in (("Alder", "Birch"), ("Birch", "Cedar"), ("Alder", "Cedar"))]
    result = fit(dated(("1994-05-01", "Oak", "Alder", 1, 1), *recent), method="mle", date="date", half_life=half_life)
    with pytest.warns(DataWarning, match="little is known of 'Oak',.*widens every interval"):
        errors = result.stderr()
    assert_allclose(errors, np.array([1, 1, 1, 3]) / 4 * np.sqrt(2 * 2 ** (10958 / half_life)), rtol=1e-6)
    for kind in ("model", "sandwich"):
        assert_allclose(result.stderr("Alder", kind)[:3], fit(dated(*recent)).stderr("Alder", kind), rtol=1e-6)
    assert result.stderr("Alder", "sandwich")[3] == pytest.approx(np.sqrt(2))  # the noise of 1-1, however old


@pytest.mark.parametrize(("n", "halvings"), [(150, 100), (150, 800), (6000, 60)])
def test_careers_along_a_timeline(n, halvings):
    rng = np.random.default_rng(0)
    when = rng.random(20 * n)
    a, b = np.clip(when * n + rng.normal(0, n / 30, (2, len(when))), 0, n - 1).astype(int)
    a, b, weights = a[a != b], b[a != b], 2.0 ** (halvings * (when[a != b] - 1))
    share = rng.uniform(0.2, 0.8, len(a))
    z = fit(a, b, outcome=share, weights=weights, method="mle").scores
    surprise = weights * (share - expit(z[a] - z[b]))
    net = np.bincount(a, surprise, n) - np.bincount(b, surprise, n)
    assert np.abs(net / (np.bincount(a, weights, n) + np.bincount(b, weights, n))).max() < 1e-6


@pytest.mark.parametrize("method", ["lsq", "wls", "mle", "asr"])
@pytest.mark.parametrize("scale", [1e-250, 1e90])
@pytest.mark.parametrize("family", ["grid2d", "random"])
def test_scaling_all_counts_changes_nothing(method, scale, family):
    a, b, won, lost, _ = simulate.comparisons(family, 3000, games=200)
    assert_allclose(
        fit(a, b, won * scale, lost * scale, method=method).scores,
        fit(a, b, won, lost, method=method).scores,
        atol=1e-6,
    )


def test_counts_past_the_limit_are_refused():
    with pytest.raises(DataError, match=r"row 1: .*past the limit of 1e-280"):
        fit([0, 1], [1, 2], [1, 5e-324], [1, 0])


@pytest.mark.parametrize("outlier", [1e4, 1e8, 1e15])
def test_a_huge_covariate_that_agrees_with_its_result_adds_nothing(outlier):
    rng = np.random.default_rng(0)
    a, x = rng.integers(20, size=500), rng.normal(size=500)
    b, won = (a + rng.integers(1, 20, 500)) % 20, 1.0 * (rng.random(500) < expit(x))
    x[0], won[0] = outlier, 1
    with_it, without = (fit(a[k:], b[k:], outcome=won[k:], covariates={"x": x[k:]}, method="mle") for k in (0, 1))
    assert with_it.coef == pytest.approx(without.coef, rel=1e-6)


def test_the_same_net_flow_crosses_every_edge_of_a_ring():
    rng, a = np.random.default_rng(1), np.arange(8000)
    b, wins = np.roll(a, -1), rng.integers(1, 10, len(a))
    law = fit(a, b, wins, 10 - wins, method="rank_centrality").strengths
    net = law[b] * wins - law[a] * (10 - wins)
    assert np.all(np.abs(net - np.roll(net, 1)) <= 1e-8 * law)


def test_an_item_with_only_a_draw_takes_the_variance_of_the_model():
    result = fit(Comparisons.from_games(list("AAAB"), list("BBBC"), [1, 1, 0, 0.5]), method="mle")
    with pytest.warns(DataWarning, match="'C' vary too little"):
        assert result.difference("B", "C", "sandwich")[1] == pytest.approx(2)
    assert result.difference("A", "B", "sandwich")[1] == pytest.approx(np.sqrt(1.5))


def test_a_newcomer_with_one_tie_gets_a_wide_interval():
    played = Comparisons.from_counts(*simulate.comparisons("complete", 2000, games=500).counts)
    result = fit(played + Comparisons.from_games([0], [999], [0.5]), method="mle")
    with pytest.warns(DataWarning) as caught:
        assert by_item(result, result.stderr(kind="sandwich"))[999] == pytest.approx(2, rel=0.03)
    assert "999 vary too little" in str(caught[0].message)


@pytest.mark.parametrize("method", ["lsq", "wls"])
def test_a_fifth_of_the_pairs_one_sided_is_worth_a_warning(method):
    rows = np.arange(5), np.arange(1, 6), np.full(5, 3), [0, 1, 1, 1, 1]
    with pytest.warns(DataWarning, match="20% of the pairs are one-sided"):
        result = fit(*rows, method=method)
    with pytest.warns(DataWarning, match="may not cover"):
        result.interval()


def test_steps_that_are_rounding_noise_are_soon_given_up(monkeypatch):
    """Random routs round the cycles of a grid leave some scores hanging on curvatures of 1e-50 and less."""
    monkeypatch.setattr(newton, "_MOST_STEPS", 150)
    a, b = simulate.lattice(40, 40)
    won = np.where(np.random.default_rng(0).random(len(a)) < 0.5, 10_000, 1)
    with pytest.raises(ConvergenceError, match="double precision cannot resolve"):
        fit(a, b, won, 10_001 - won, method="mle", prior=0)
    assert fit(a, b, won, 10_001 - won, method="mle", prior=0.01).info.residual <= 1e-8
