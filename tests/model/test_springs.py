"""Scores over time and by group, against a Gaussian process written from its covariance."""

import datetime

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit
from scipy.stats import norm

from fastbtl import DataError, fit
from fastbtl.laplacian import tuning
from fastbtl.laplacian.graph import bundles
from fastbtl.laplacian.inverse.inverse import Inverse
from fastbtl.results.view import view_of
from tests import oracles
from tests.conftest import allows

FIRST_DAY = np.datetime64("2020-01-01")


def season(items=8, rows=250, dates=30, drift=0.5, seed=0, gap=37):
    rng = np.random.default_rng(seed)
    walk = np.cumsum(
        rng.normal(size=(dates, items)) * np.r_[1, np.full(dates - 1, drift * np.sqrt(gap / 365.25))][:, None], axis=0
    )
    a, when = rng.integers(items, size=(rows)), rng.integers(dates, size=rows)
    b = (a + rng.integers(1, items, rows)) % items
    return a, b, 1.0 * (rng.random(rows) < expit(walk[when, a] - walk[when, b])), when * gap, walk


def process(nodes, kernel, a, b, context, share, home):
    """The mode and covariance at `nodes`, each an (item, context), and of any home advantage after them."""
    index, (item, where) = {node: at for at, node in enumerate(nodes)}, np.array(nodes).T
    design = oracles.incidence(
        *([index[node] for node in zip(side, context, strict=True)] for side in (a, b)), len(nodes)
    )
    precision = np.linalg.inv(kernel(item[:, None], where[:, None], where) * (item[:, None] == item))
    design, precision, theta = (
        np.c_[design, np.ones((len(a), int(home)))],
        np.pad(precision, (0, int(home))),
        np.zeros(len(nodes) + home),
    )
    for _ in range(30):
        p = expit(design @ theta)
        covariance = np.linalg.inv(design.T * (p * (1 - p)) @ design + precision)
        theta += covariance @ (design.T @ (share - p) - precision @ theta)
    return theta, covariance


@allows("neutral ground")
@pytest.mark.parametrize("home", [False, True])
@pytest.mark.parametrize("rows", [80, 400])
def test_drift(home, rows):
    a, b, share, day, _ = season(rows=rows)
    result = fit(
        a,
        b,
        outcome=share,
        date=FIRST_DAY + day,
        drift=0.7,
        prior=0.5,
        covariates={"home": 0 * a + 1} if home else None,
    )
    played = sorted({*zip(a, day, strict=True), *zip(b, day, strict=True)})
    first = np.array([min(when for who, when in played if who == item) for item in range(8)])
    nodes = played + [(item, when) for when in (700, 1500) for item in range(8)]
    theta, covariance = process(
        nodes, lambda i, s, t: 2 + 0.49 * (np.minimum(s, t) - first[i]) / 365.25, a, b, day, share, home
    )
    history, errors = result.history(stderr=True), np.sqrt(np.diag(covariance))
    assert history["item", "date"].rows() == [(who, (FIRST_DAY + when).item()) for who, when in played]
    assert_allclose(history["score", "stderr"], np.c_[theta, errors][: len(played)], atol=1e-7)
    assert_allclose(result.scores, history.group_by("item").last().sort("item")["score"])
    assert_allclose([*result.coef.values(), *result.coef_stderr.values()], [theta[-1], errors[-1]] * home, atol=1e-7)
    for when, at in ((700, len(played)), (1500, len(played) + 8)):
        then, block = result.at(FIRST_DAY + when), covariance[at : at + 8, at : at + 8]
        assert_allclose([then.scores, then.stderr()], [theta[at : at + 8], errors[at : at + 8]], atol=1e-7)
        gaps = np.diag(block) + block[2, 2] - 2 * block[2]
        assert_allclose([then.stderr(2) ** 2, then.difference(range(8), 2)[1] ** 2], [gaps, gaps], atol=1e-7)
        shrunk = (theta[at] - theta[at + 1]) / np.sqrt(1 + np.pi * (block[0, 0] + block[1, 1] - 2 * block[0, 1]) / 8)
        assert result.predict(0, 1, date=FIRST_DAY + when, shrink=True) == pytest.approx(expit(shrunk))
        centring = np.eye(8) - 1 / 8
        board = then.to_frame(intervals=True).sort("item")
        assert_allclose(board["stderr"] ** 2, np.diag(centring @ block @ centring), atol=1e-7)
    assert_array_equal(np.isnan(result.at("2020-01-02").scores), first > 0)


@allows("neutral ground")
@pytest.mark.parametrize("home", [False, True])
@pytest.mark.parametrize("groups", [3, 40])
def test_groups(home, groups):
    a, b, share, _, _ = season(rows=400)
    group = np.random.default_rng(0).integers(-1, groups, 400)
    labels = [None if each < 0 else each for each in group.tolist()]
    result = fit(a, b, outcome=share, group=labels, group_sd=0.4, covariates={"home": 0 * a + 1} if home else None)
    nodes = [(item, each) for each in range(-1, groups) for item in range(8)]
    theta, covariance = process(nodes, lambda i, s, t: 4 + 0.16 * ((s == t) & (s >= 0)), a, b, group, share, home)
    boards = [result, *map(result.group, result.groups)]
    assert (result.prior, result.groups) == (0.25, list(range(groups)))
    assert_allclose(np.ravel([each.scores for each in boards]), theta[: len(nodes)], atol=1e-7)
    assert_allclose(np.ravel([each.stderr() for each in boards]) ** 2, np.diag(covariance)[: len(nodes)], atol=1e-7)
    assert_allclose(result.predict(0, 1, group=[2, None]), expit([theta[24] - theta[25], theta[0] - theta[1]]))
    centring = np.eye(8) - 1 / 8
    for at, board in enumerate(boards[:3]):
        block = covariance[8 * at : 8 * at + 8, 8 * at : 8 * at + 8]
        errors = board.to_frame(intervals=True).sort("item")["stderr"]
        assert_allclose(errors**2, np.diag(centring @ block @ centring), atol=1e-7)
    assert sum(each.games for each in boards[1:]).sum() == 2 * np.sum(group >= 0)
    with pytest.raises(DataError, match="unknown group 'poetry'"):
        result.group("poetry")


def test_groups_fitted_alone():
    a, b, share, day, _ = season()
    result = fit(a, b, outcome=share, group=day % 2, group_sd=np.inf, prior=1)
    odd = fit(a[day % 2 == 1], b[day % 2 == 1], outcome=share[day % 2 == 1], method="mle", prior=1)
    assert_allclose(result.group(1).scores, odd.scores, atol=1e-8)
    assert_allclose(result.scores, fit(a, b, outcome=share, method="mle", prior=1).scores, atol=1e-8)
    assert_allclose(result.predict(0, 1, group=[1, None]), [odd.predict(0, 1), result.predict(0, 1)])


@pytest.mark.parametrize("drift", [0, 1e-12, 1e-6, 2e-5, 1e-4])
@pytest.mark.parametrize("model", ["logit", "davidson"])
def test_no_drift_is_the_static_fit(drift, model):
    a, b, share, day, _ = season(items=40, rows=2000)
    share[::7] = 0.5
    still, static = (
        fit(a, b, outcome=share, date=FIRST_DAY + day, model=model, method="mle", prior=0.5, drift=each)
        for each in (drift, None)
    )
    assert_allclose(still.scores, static.scores, atol=1e-6)
    assert_allclose(still.difference(0, 1), static.difference(0, 1), atol=1e-6)
    assert len(still.history(0)) == len({*day[(a == 0) | (b == 0)]})


def test_probed_errors_and_warm_refits(monkeypatch):
    a, b, share, day, _ = season(items=60, rows=2500, dates=40)
    rows = {"outcome": share, "date": FIRST_DAY + day, "drift": 0.5}
    exact = fit(a, b, **rows)
    errors = exact.history(stderr=True)["stderr"], exact.at("2021-06-06").stderr()
    monkeypatch.setattr(Inverse.__init__, "__defaults__", (0,))
    earlier = fit(a[day < 1400], b[day < 1400], outcome=share[day < 1400], date=FIRST_DAY + day[day < 1400], drift=0.5)
    probed = fit(a, b, **rows, init=earlier)
    assert (probed.info.preconditioner, probed.info.newton_steps < exact.info.newton_steps) == ("chains", True)
    assert_allclose(probed.scores, exact.scores, atol=1e-6)
    for found, expected in zip(
        (probed.history(stderr=True)["stderr"], probed.at("2021-06-06").stderr()), errors, strict=True
    ):
        assert np.quantile(np.abs(np.divide(found, expected) - 1), 0.95) < 0.05


def test_the_estimated_drift_is_near_the_truth_and_its_intervals_cover():
    covered = []
    for seed in range(3):
        a, b, share, day, walk = season(items=100, rows=20_000, dates=120, drift=0.3, seed=seed, gap=30)
        result = fit(a, b, outcome=share, date=FIRST_DAY + day, drift="estimate", prior=1)
        assert result.drift == pytest.approx(0.3, rel=0.2)
        item, date, score, stderr = (each.to_numpy() for each in result.history(stderr=True))
        covered.append(
            np.mean(np.abs(score - walk[(date - FIRST_DAY).astype(int) // 30, item]) <= norm.ppf(0.975) * stderr)
        )
    assert 0.92 <= np.mean(covered) <= 0.97


def test_a_fixed_score_holds_on_every_day():
    a, b, share, day, _ = season()
    result = fit(a, b, outcome=share, date=FIRST_DAY + day, drift="estimate", fixed={0: 3.0})
    assert result.history(0, stderr=True)["score", "stderr"].unique().rows() == [(3, 0)]
    assert result.at("2030-01-01").stderr()[0] == 0


def test_a_fixed_leader_with_no_games_is_left_off_the_chart():
    dates = ["2020-01-01", "2021-01-01"]
    result = fit(["A", "B"], ["B", "C"], date=dates, drift=0.3, fixed={"D": 9}, items=list("DABC"))
    assert result.to_html().count("<polyline") == 3


@allows("disconnected")
def test_few_dates_and_bad_ones():
    one_day = fit(list("AC"), list("BD"), date=[datetime.date(2024, 1, 1)] * 2, drift=0.5)
    assert_allclose(one_day.scores, fit(list("AC"), list("BD"), method="mle", prior=0.25).scores)
    assert one_day.predict("A", "C") == pytest.approx(0.5)
    assert one_day.at("2026-01-01").stderr()[0] ** 2 == pytest.approx(one_day.stderr()[0] ** 2 + 0.25 * 731 / 365.25)
    assert one_day.last_played.tolist() == [datetime.date(2024, 1, 1)] * 4
    with pytest.raises(DataError, match="no item has played on two dates"):
        fit(list("AC"), list("BD"), date=["2024-01-01", "2024-05-01"], drift="estimate")
    for dates, message in (
        (["2024-01-01", None], "row 1: the date is missing"),
        (["2024-01-01", "soon"], "row 1: cannot read the date 'soon'; write"),
        (["2024-01-01"], "unequal lengths"),
    ):
        with pytest.raises(DataError, match=message):
            fit(list("AC"), list("BD"), date=dates, drift=0.5)
    with pytest.raises(DataError, match="needs a fit made with drift"):
        fit([0], [1], [2], [1]).at("2024-01-01")


def long_history_and_one_stray_game():
    """Over 3,000 scores, of which the last two items' are a component by themselves."""
    a, b, share, day, _ = season(items=60, rows=2200, dates=200, gap=7)
    return np.r_[a, 60], np.r_[b, 61], np.r_[share, 1], FIRST_DAY + np.r_[day, 700]


@allows("disconnected")
def test_a_small_component_under_drift_has_the_errors_that_it_would_alone():
    a, b, share, date = long_history_and_one_stray_game()
    result = fit(a, b, outcome=share, date=date, drift=0.5, prior=0.5)
    p = result.predict(60, 61)
    covariance = np.linalg.inv(p * (1 - p) * np.array([[1, -1], [-1, 1]]) + 0.5 * np.eye(2))
    assert_allclose(result.stderr()[60:], np.sqrt(np.diag(covariance)), rtol=1e-7)
    assert_allclose(result.difference(60, 61)[1], np.sqrt([1, -1] @ covariance @ [1, -1]), rtol=1e-7)
    assert result.info.preconditioner == "chains"


@allows("disconnected")
@pytest.mark.parametrize("load", [1e-6, 1e-30])
def test_a_faintly_driven_component_under_drift_is_solved_to_its_own_scale(load):
    a, b, share, date = long_history_and_one_stray_game()
    result = fit(a, b, outcome=share, date=date, drift=0.5, prior=0.5)
    record = view_of(result).fit
    is_stray = record.problem.predictor.nodes.item >= 60
    rhs = np.where(is_stray, load, np.cos(np.arange(len(is_stray))))
    x = record.problem.information(record.theta).system.solve(rhs).x
    assert_allclose(x[is_stray], load / 0.5, rtol=1e-6)  # equal loads leave the game between them idle


@allows("disconnected")
def test_probes_taken_one_at_a_time_give_the_errors_of_a_long_history(monkeypatch):
    a, b, share, date = long_history_and_one_stray_game()
    monkeypatch.setattr(tuning, "LARGEST_BUNDLED_BLOCK", 0)
    monkeypatch.setattr(bundles, "_LARGEST_PANEL", 0)
    probed = fit(a, b, outcome=share, date=date, drift=0.5, prior=0.5).history(stderr=True)
    monkeypatch.setattr(Inverse.__init__, "__defaults__", (10_000,))
    exact = fit(a, b, outcome=share, date=date, drift=0.5, prior=0.5, preconditioner="direct").history(stderr=True)
    assert_allclose(probed["score"], exact["score"], atol=1e-6)
    assert 0 < np.quantile(np.abs(probed["stderr"] / exact["stderr"] - 1), 0.95) <= 0.045
