"""Invented data against what R's packages make of it. `scripts/reference_fits.R` writes both."""

import json
from pathlib import Path

import polars as pl
import pytest

from fastbtl import Choices, fit
from tests.oracles import by_item

FOLDER = Path(__file__).parent
R = json.loads((FOLDER / "expected.json").read_text("utf-8"))

# The name of each of R's fits, with its table and the options that should give the same.
MODELS = {
    "logit": ("games", {}),
    "probit": ("games", {"model": "probit"}),
    "anchored": ("games", {"fixed": R["anchors"]}),
    "davidson": ("draws", {"model": "davidson"}),
    "rao_kupper": ("draws", {"model": "rao_kupper"}),
}
COVARIATES = ("home", "rest")


def table(name):
    return pl.read_csv(FOLDER / f"{name}.csv")


def fit_games(name, covariates=(), **options):
    games = table(name)
    columns = {each: games[each] for each in covariates}
    return fit(games["a"], games["b"], outcome=games["outcome"], covariates=columns, method="mle", **options)


def close_to(expected):
    return pytest.approx(expected, abs=1e-6)


def assert_same_estimates(result, expected):
    assert by_item(result) == close_to(expected["scores"])
    assert result.coef == close_to(expected["coef"])
    assert result.draw == close_to(expected.get("draw"))
    if "log_likelihood" in expected:
        assert result.log_likelihood == close_to(expected["log_likelihood"])


def assert_same_score_errors(result, expected, kind=None):
    assert by_item(result, result.stderr(kind=kind)) == close_to(expected["scores"])
    if "gaps" in expected:
        assert by_item(result, result.stderr(R["reference"], kind)) == close_to(expected["gaps"])


def assert_same_default_errors(result, expected):
    assert_same_score_errors(result, expected)
    assert result.coef_stderr == close_to(expected["coef"])
    assert result.draw_stderr == close_to(expected.get("draw"))


def assert_same_fit(result, name):
    expected = R["fits"][name]
    assert_same_estimates(result, expected)
    assert_same_default_errors(result, expected["stderr"]["model"])


@pytest.mark.parametrize("name", MODELS)
def test_each_model(name):
    games, options = MODELS[name]
    assert_same_fit(fit_games(games, **options), name)


@pytest.mark.parametrize("name", MODELS)
def test_each_model_with_covariates(name):
    games, options = MODELS[name]
    assert_same_fit(fit_games(games, COVARIATES, **options), f"{name}_covariates")


def test_draws_as_half_wins():
    assert_same_fit(fit_games("draws", COVARIATES), "half_wins_covariates")


ROBUST = {
    "logit": ("games", {}),
    "logit_covariates": ("games", {"covariates": COVARIATES}),
    "probit_covariates": ("games", {"covariates": COVARIATES, "model": "probit"}),
    "anchored_covariates": ("games", {"covariates": COVARIATES, "fixed": R["anchors"]}),
    "half_wins_covariates": ("draws", {"covariates": COVARIATES}),
    "davidson_covariates": ("draws", {"covariates": COVARIATES, "model": "davidson"}),
}


@pytest.mark.parametrize("name", ROBUST)
def test_sandwich_errors(name):
    games, options = ROBUST[name]
    expected = R["fits"][name]["stderr"]["sandwich"]
    assert_same_score_errors(fit_games(games, **options), expected, kind="sandwich")


@pytest.mark.parametrize("name", ROBUST)
def test_errors_clustered_by_judge(name):
    games, options = ROBUST[name]
    result = fit_games(games, judge=table(games)["judge"], **options)
    expected = R["fits"][name]
    assert_same_estimates(result, expected)
    assert_same_default_errors(result, expected["stderr"]["cluster"])


def test_quasi_errors():
    result = fit_games("games")
    assert by_item(result, result.stderr(kind="quasi")) == close_to(R["quasi_stderr"])


def test_home_advantage_as_in_bradleyterry2():
    games = table("games").select("a", "b", "outcome", "home")
    assert_same_fit(fit(games, method="mle", home_advantage=True), "btm_home")


@pytest.mark.parametrize("name", ["firth_unbeaten", "btm_unbeaten"])
def test_firths_penalty_where_the_likelihood_has_no_maximum(name):
    assert_same_fit(fit(table("unbeaten"), prior="firth"), name)


def test_firths_penalty_with_covariates():
    assert_same_fit(fit_games("games", COVARIATES, prior="firth"), "firth_covariates")


def finishing_orders():
    races = table("races").sort("race", "place")
    return [race["item"].to_list() for race in races.partition_by("race")]


def test_rankings():
    rankings = Choices.from_rankings(finishing_orders())
    assert_same_fit(fit(rankings, method="mle"), "rankings")


def test_rankings_with_tied_places():
    orders = []
    for race in table("races").sort("race", "tied_place").partition_by("race"):
        orders.append([set(place["item"]) for place in race.partition_by("tied_place")])
    assert_same_fit(fit(Choices.from_rankings(orders), method="mle"), "tied_rankings")


def test_choices():
    shown = finishing_orders()
    winners = [order[0] for order in shown]
    assert_same_fit(fit(Choices.from_choices(winners, shown), method="mle"), "choices")
