"""Margins of victory, against ordinary least squares and dense Gaussian algebra."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize_scalar
from scipy.stats import norm

from fastbtl import Comparisons, DataError, DataWarning, fit, load, read
from fastbtl.laplacian import tuning
from tests import oracles, worlds
from tests.conftest import allows

ITEMS = 12
GAMES = worlds.season(ITEMS, 200, [1])
A, B = np.ravel(GAMES.a), np.ravel(GAMES.b)
POINTS = {"points_a": 50 + GAMES.margins, "points_b": np.full(200, 50)}
DESIGN = np.column_stack([oracles.incidence(A, B), GAMES.home])


def fitted(**options):
    return fit(A, B, **POINTS, model="margin", covariates={"home": GAMES.home}, **options)


@pytest.mark.parametrize("exact_size", [3000, 0])
def test_it_is_ordinary_least_squares(exact_size, monkeypatch):
    monkeypatch.setattr(tuning, "EXACT_SIZE", exact_size)
    result = fitted()
    theta, _, rank, _ = np.linalg.lstsq(DESIGN, GAMES.margins, rcond=1e-10)
    residuals = GAMES.margins - DESIGN @ theta
    sd = np.sqrt(residuals @ residuals / (200 - rank))
    covariance = oracles.pinv(DESIGN.T @ DESIGN)
    assert (result.prior, result.margin_sd) == (0, pytest.approx(sd))
    assert_allclose([*result.scores, result.coef["home"]], theta, atol=1e-7)
    assert_allclose([*result.stderr(), result.coef_stderr["home"]], sd * np.sqrt(np.diag(covariance)), atol=1e-7)
    assert result.log_likelihood == pytest.approx(norm.logpdf(residuals, scale=sd).sum())
    if exact_size:
        sandwich = covariance @ (DESIGN.T * residuals**2) @ DESIGN @ covariance
        assert_allclose(result.stderr(kind="sandwich"), np.sqrt(np.diag(sandwich))[:-1], atol=1e-7)

    gaps = DESIGN @ theta
    assert_allclose(result.margin(A, B, {"home": GAMES.home}), gaps, atol=1e-7)
    assert_allclose(
        result.probabilities(A, B, {"home": GAMES.home}), [norm.cdf(gaps / sd), 0 * gaps, norm.sf(gaps / sd)], atol=1e-8
    )
    assert_allclose(result.elo(0), 400 / np.log(10) * 4 * norm.pdf(0) / sd * theta[:-1], atol=1e-5)
    gap, stderr = result.difference(0, 1)
    assert result.predict(0, 1, {"home": 0}, shrink=True) == pytest.approx(norm.cdf(gap / np.hypot(sd, stderr)))


@allows("disconnected")
def test_the_degrees_of_freedom_count_components_weights_and_fixed_scores():
    a, b, margins = np.r_[A, 20, 20, 21], np.r_[B, 21, 21, 20], np.r_[GAMES.margins, 3, 9, 1]
    weights = 1 + np.arange(203) % 3
    result = fit(a, b, points_a=margins, points_b=0 * margins, weights=weights, model="margin", fixed={0: 150, 1: 152})
    design = np.repeat(oracles.incidence(a, b), weights, axis=0)
    left = np.repeat(margins, weights) - design[:, :2] @ [150, 152]
    theta, _, rank, _ = np.linalg.lstsq(design[:, 2:], left, rcond=1e-10)
    assert result.margin_sd**2 == pytest.approx(np.sum((left - design[:, 2:] @ theta) ** 2) / (len(left) - rank))


@pytest.mark.parametrize("sizes", [[1], [1, 2]], ids=str)
@pytest.mark.parametrize("terms", [{}, {"drift": 2.0}, {"drift": 2.0, "group_sd": 1.5}], ids=str)
def test_it_matches_a_gaussian_process(terms, sizes):
    games = worlds.season(ITEMS, 200, sizes)
    a, b = (np.ravel(side) if sizes == [1] else side for side in games[:2])
    columns = {"date": games.dates, "group": games.groups if "group_sd" in terms else None}
    result = fit(
        a,
        b,
        points_a=games.margins,
        points_b=np.zeros(200),
        model="margin",
        margin_sd=7,
        prior=0.05,
        **columns,
        **terms,
    )
    world = games.world(ITEMS, 0.05, **terms, border=[] if sizes == [1] else ["size"])
    posterior = worlds.gaussian(world, games.design(world), games.margins, 7)
    board = world.board()
    assert_allclose(result.scores, posterior.values(board), atol=1e-7)
    assert_allclose(result.stderr(0), posterior.errors(board - board[0]), atol=1e-7)


def test_estimated_settings_maximise_the_marginal_likelihood():
    rng = np.random.default_rng(1)
    walks = np.cumsum(rng.normal(scale=3, size=(8, ITEMS)), axis=0)[GAMES.days // 90]
    margins = GAMES.margins + walks[np.arange(200), A] - walks[np.arange(200), B]
    points = {"points_a": margins, "points_b": 0 * margins}
    result = fit(A, B, **points, model="margin", date=GAMES.dates, drift="estimate", prior="estimate")

    def evidence(sd, drift, prior):
        world = GAMES.world(ITEMS, prior, drift=drift)
        design = GAMES.design(world)
        covariance = design / world.precision @ design.T + sd**2 * np.eye(200)
        return -np.linalg.slogdet(covariance)[1] - margins @ np.linalg.solve(covariance, margins)

    best = np.array([result.margin_sd, result.drift, result.prior])
    assert evidence(*best) > max(evidence(*best * (1 + nudge)) for nudge in np.r_[np.eye(3), -np.eye(3)] / 200)


@pytest.mark.parametrize(("exact_size", "within"), [(3000, 1e-4), (0, 0.02)])
@pytest.mark.parametrize("prior", [1e-4, 0.05])
def test_margin_sd_maximises_the_marginal_likelihood_with_features(prior, exact_size, within, monkeypatch):
    monkeypatch.setattr(tuning, "EXACT_SIZE", exact_size)
    values = np.random.default_rng(2).normal(size=(ITEMS, 5))
    result = fitted(prior=prior, features={"item": range(ITEMS)} | dict(zip("uvwxy", values.T, strict=True)))
    design = np.column_stack([DESIGN, DESIGN[:, :ITEMS] @ values])
    precision = np.diag(np.r_[np.full(ITEMS, prior), np.zeros(6)])

    def minus_twice_log_evidence(sd):
        hessian = design.T @ design / sd**2 + precision
        pull = design.T @ GAMES.margins / sd**2
        squares = GAMES.margins @ GAMES.margins / sd**2 - pull @ np.linalg.solve(hessian, pull)
        return 2 * len(design) * np.log(sd) + squares + np.linalg.slogdet(hessian)[1]

    best = minimize_scalar(minus_twice_log_evidence, bounds=(1, 99)).x
    assert result.margin_sd == pytest.approx(best, rel=within)


def test_a_group_that_is_fitted_alone_has_its_own_spread(tmp_path):
    group = np.repeat(["close", "wide", "few"], [100, 95, 5])
    margins = GAMES.margins * np.where(group == "wide", 10, 1)
    games = pl.DataFrame({"a": A, "b": B, "score_a": margins, "score_b": 0, "kind": group})
    options = {"model": "margin", "prior": 1e-3}
    fit(games[10:], **options, group="kind", group_sd=np.inf).update(games[:10]).save(tmp_path / "saved")
    result = load(tmp_path / "saved")
    for name in ("close", "wide"):
        alone = fit(games.filter(kind=name), **options)
        assert result.group(name).margin_sd == pytest.approx(alone.margin_sd, rel=1e-4)
        assert result.predict(0, 1, group=name) == pytest.approx(alone.predict(0, 1), rel=1e-4)
    assert result.group("few").margin_sd == result.margin_sd


@pytest.mark.parametrize("unit", [1e-6, 1e6])
@pytest.mark.parametrize(
    "options",
    [{}, {"prior": "estimate"}, {"date": GAMES.dates, "half_life": 200}, {"date": GAMES.dates, "drift": 2.0}],
    ids=["plain", "prior", "half-life", "drift"],
)
def test_the_unit_of_the_points_changes_nothing_else(options, unit):
    usual = fitted(**options)
    scaled = options | ({"drift": 2.0 * unit} if "drift" in options else {})
    points = {name: unit * values for name, values in POINTS.items()}
    result = fit(A, B, **points, model="margin", covariates={"home": GAMES.home}, **scaled)
    assert_allclose(np.array([result.scores, result.stderr()]) / unit, [usual.scores, usual.stderr()], atol=1e-4)


def test_the_spread_is_unbiased_under_a_half_life():
    rng = np.random.default_rng(0)
    noise = rng.normal(size=(60, 200))
    options = {"model": "margin", "date": GAMES.dates, "half_life": 60}
    spreads = [fit(A, B, points_a=margins, points_b=0 * margins, **options).margin_sd for margins in noise]
    assert np.mean(np.square(spreads)) == pytest.approx(1, abs=0.06)


def test_points_decide_the_result_under_any_other_model():
    assert_allclose(fit(A, B, **POINTS).scores, fit(A, B, outcome=GAMES.share).scores)


def test_tables_keep_their_points(saved):
    table = pl.DataFrame({"home": A, "away": B, "home_score": POINTS["points_a"], "away_score": POINTS["points_b"]})
    in_one_cell = table.select("home", "away", score=pl.format("{}:{}", pl.col("home_score").cast(int), "away_score"))
    expected = fit(A, B, **POINTS, model="margin").scores
    for data in (
        table,
        read(saved(table.write_csv())),
        in_one_cell,
        Comparisons.from_frame(table[:50]) + Comparisons.from_frame(table[50:]),
    ):
        assert_allclose(fit(data, model="margin").scores, expected, atol=1e-7)
    with_bare_results = Comparisons.from_frame(table) + Comparisons.from_games([0], [1])
    with pytest.raises(DataError, match="needs both sides' points in every game"):
        fit(with_bare_results, model="margin")


def test_margins_that_leave_no_noise():
    with pytest.warns(DataWarning, match="explain every margin exactly"):
        result = fit([0, 1, 0], [1, 2, 2], points_a=[3, 3, 6], points_b=[0, 0, 0], model="margin")
    assert_allclose(result.scores, [3, 0, -3], atol=1e-7)
    with pytest.raises(DataError, match="margin_sd cannot be estimated"):
        fit([0, 1], [1, 2], points_a=[3, 3], points_b=[0, 0], model="margin")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model": "margin"}, "needs both sides' points"),
        ({"points_a": A}, "go together"),
        (POINTS | {"outcome": GAMES.share}, "give outcome or points_a, not both"),
        (POINTS | {"points_b": np.r_[1, np.nan, B[2:]]}, "row 1: points_b is missing"),
        (POINTS | {"margin_sd": 3}, 'margin_sd needs model="margin"'),
        (POINTS | {"model": "margin", "margin_sd": 0}, "margin_sd must be above 0"),
        (POINTS | {"model": "margin", "method": "lsq"}, 'needs method="mle"'),
        (POINTS | {"model": "margin", "prior": "firth"}, "cannot be combined"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(DataError, match=message):
        fit(A, B, **options)


def test_only_margins_are_forecast_in_points():
    with pytest.raises(DataError, match='margin needs a fit made with model="margin"'):
        fit(A, B, **POINTS).margin(0, 1)
