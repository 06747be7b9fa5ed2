"""Features of items, against dense algebra."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit

from fastbtl import DataError, DataWarning, evaluate, fit
from fastbtl.laplacian import tuning
from tests import oracles, worlds

PLAYED = 14
ITEMS = 16  # the last two have no games
VALUES = np.random.default_rng(3).normal([170, 0], [10, 0.01], size=(ITEMS, 2))
TABLE = pl.DataFrame({"item": range(ITEMS), "height": VALUES[:, 0], "reach": VALUES[:, 1]})
GAMES = worlds.season(PLAYED, 200, [1])
A, B = np.ravel(GAMES.a), np.ravel(GAMES.b)


@pytest.mark.parametrize("sizes", [[1], [2]], ids=str)
@pytest.mark.parametrize("terms", [{}, {"drift": 0.6}, {"group_sd": 0.4}, {"drift": 0.6, "group_sd": 0.4}], ids=str)
def test_scores_errors_and_forecasts(terms, sizes):
    games = worlds.season(PLAYED, 200, sizes)
    a, b = (np.ravel(side) if sizes == [1] else side for side in games[:2])
    columns = {"date": games.dates, "group": games.groups if "group_sd" in terms else None}
    result = fit(a, b, outcome=games.share, covariates={"home": games.home}, features=TABLE, **columns, **terms)
    world = games.world(ITEMS, 1.0, features=VALUES, border=["home"], **terms)
    posterior = worlds.logistic(world, games.design(world), games.share)

    board = world.board()
    assert_allclose([result.scores, result.stderr()], [posterior.values(board), posterior.errors(board)], atol=1e-7)
    units = np.array([world.unit(name) for name in ("home", ("feature", 0), ("feature", 1))])
    assert list(result.coef) == ["home", "height", "reach"]
    assert_allclose(list(result.coef.values()), posterior.values(units), rtol=1e-6)
    assert_allclose(list(result.coef_stderr.values()), posterior.errors(units), rtol=1e-6)

    shown = result.to_frame(intervals=True, counts=True).sort("item")
    assert_allclose(shown["stderr"], posterior.errors(board - board.mean(axis=0)), atol=1e-7)
    assert shown["games"][PLAYED:].to_list() == [0, 0]
    assert sorted(shown["rank"]) == list(range(1, ITEMS + 1))
    gap = board[15] - board[0]
    flattening = np.sqrt(1 + np.pi / 8 * posterior.errors(gap) ** 2)
    assert result.predict(15, 0, {"home": 0}, shrink=True) == pytest.approx(expit(posterior.values(gap) / flattening))
    assert result.difference(15, 0) == pytest.approx((posterior.values(gap), posterior.errors(gap)))


@pytest.mark.parametrize("kind", ["model", "sandwich"])
@pytest.mark.parametrize("terms", [{}, {"drift": 0.6}, {"drift": 0.6, "group_sd": 0.4}], ids=str)
def test_a_large_fit_has_the_same_errors(terms, kind, monkeypatch):
    games = worlds.season(60, 600, [1])
    table = pl.DataFrame({"item": range(64), "x": np.r_[np.random.default_rng(0).normal(size=63), 30]})
    columns = {"date": games.dates, "group": games.groups if "group_sd" in terms else None}

    def errors():
        result = fit(np.ravel(games.a), np.ravel(games.b), outcome=games.share, features=table, **columns, **terms)
        board = result.to_frame(intervals=True, kind=kind).sort("item")["stderr"]
        return np.array([result.stderr(kind=kind), board, result.sample(1000).std(axis=0)])

    exact = errors()
    monkeypatch.setattr(tuning, "EXACT_SIZE", 0)
    misses = errors() / exact - 1
    assert np.all(np.sqrt(np.mean(misses**2, axis=1)) < 0.045)  # 512 plain probes leave 0.031, and so do two samples


def test_a_very_large_prior_gives_logistic_regression():
    result = fit(A, B, outcome=GAMES.share, features=TABLE, prior=1e12)
    theta, covariance = oracles.logistic(VALUES[A] - VALUES[B], GAMES.share, 1 - GAMES.share)
    assert_allclose(list(result.coef.values()), theta, rtol=1e-6)
    assert_allclose(list(result.coef_stderr.values()), np.sqrt(np.diag(covariance)), rtol=1e-6)


def test_a_blank_and_a_missing_row_take_the_mean():
    values = VALUES.copy()
    values[0] = values[3, 1] = np.nan
    table = pl.DataFrame({"item": range(ITEMS), "height": values[:, 0], "reach": values[:, 1]})[1:]
    with pytest.warns(DataWarning, match="no row for 0"), pytest.warns(DataWarning, match="1 blank, for 3"):
        result = fit(A, B, outcome=GAMES.share, features=table)
    world = GAMES.world(ITEMS, 1.0, features=values)
    assert_allclose(
        result.scores, worlds.logistic(world, GAMES.design(world), GAMES.share).values(world.board()), atol=1e-7
    )


def test_every_form_of_table_gives_one_result(saved):
    expected = fit(A, B, outcome=GAMES.share, features=TABLE)
    forms = [
        TABLE.reverse(),
        TABLE.to_dict(as_series=False),
        TABLE.to_pandas(),
        saved(TABLE.write_csv(), "plain.csv"),
        saved(pd.DataFrame(TABLE.to_dict()).to_csv(), "with_row_numbers.csv"),
        saved("Our players\n\n" + TABLE.write_csv(separator=";", decimal_comma=True) + ";;\n", "spreadsheet.csv"),
    ]
    for form in forms:
        result = fit(A, B, outcome=GAMES.share, features=form)
        assert result.items.tolist() == list(range(ITEMS))
        assert_allclose(result.scores, expected.scores, atol=1e-9)


@pytest.mark.parametrize(("height", "items"), [(7, ["a", "b", "c"]), (5, ["Total", "a", "b", "c"])])
def test_a_last_row_that_adds_up_is_no_item(height, items):
    table = {"item": ["a", "b", "c", "Total"], "height": [1, 2, 4, height]}
    result = fit(["a", "b", "c", "a"], ["b", "c", "a", "c"], features=table)
    assert sorted(result.items) == items


def test_a_driver_with_features_and_no_races_has_a_score():
    races = pl.DataFrame({"event": [1, 1, 2, 2], "driver": [*"ABAB"], "car": [*"xyyx"], "position": [1, 2, 2, 1]})
    result = fit(races, entrant=["driver", "car"], features={"item": [*"ABCxy"], "age": [20, 30, 40, 0, 0]})
    assert np.isfinite(result.scores).all()


def test_a_fault_in_a_separate_group_names_it():
    a, b = [0, 1, 0, 1, 2, 0, 2, 0], [1, 0, 1, 0, 0, 2, 0, 2]
    with pytest.raises(DataError, match="in the group 'p', feature 'x' never differs"):
        fit(a, b, group=[*"ppppqqqq"], group_sd=np.inf, features={"item": [0, 1, 2], "x": [1, 1, 2]})


def test_an_item_that_has_not_played_yet_is_forecast_in_an_evaluation():
    games = pl.DataFrame({"a": A, "b": B, "outcome": GAMES.share})
    found = evaluate(games, test=pl.DataFrame({"a": [15], "b": [0], "outcome": [1]}), features=TABLE)
    assert found.log_loss == pytest.approx(-np.log(fit(games, features=TABLE).predict(15, 0)))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"features": TABLE.rename({"item": "player"})}, "needs a column called item"),
        ({"features": TABLE.select("item")}, "no column of numbers"),
        ({"features": TABLE[[0, 1, 0]]}, "row 2: item is 0, which has a row already"),
        ({"features": TABLE.with_columns(hand=pl.lit("left"))}, "hand is 'left', which is not a number"),
        ({"features": TABLE.with_columns(x=np.inf)}, "x is infinite"),
        ({"features": TABLE.with_columns(x=np.nan)}, "x is blank in every row"),
        ({"features": TABLE.with_columns(x=1)}, "feature 'x' never differs"),
        ({"features": TABLE.with_columns(x=2 * pl.col("height"))}, "feature 'x' is collinear"),
        ({"features": TABLE.with_columns(pl.col("item") + 100)}, "no item in features has any games"),
        ({"features": TABLE, "covariates": {"reach": GAMES.home}}, "'reach' is both a covariate and"),
        ({"features": TABLE, "fixed": {0: 0.0}}, "fixed cannot be combined with features"),
        ({"features": TABLE, "prior": 0}, "prior=0 cannot be combined with features"),
        ({"features": TABLE, "method": "wls"}, 'features needs method="mle"'),
        ({"features": VALUES}, "cannot read a ndarray"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(DataError, match=message):
        fit(A, B, outcome=GAMES.share, **options)


def test_a_feature_that_explains_every_result_is_refused():
    with pytest.raises(DataError, match="feature 'x' separates the data"):
        fit([0, 1, 0], [1, 2, 2], features={"item": [0, 1, 2], "x": [3, 2, 1]})
