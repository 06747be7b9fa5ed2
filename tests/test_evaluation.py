"""Forecasts of held-out games, against fits made by hand."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from fastbtl import Comparisons, DataError, DataWarning, evaluate, fit
from tests.model.test_springs import FIRST_DAY, season
from tests.results.examples import GAMES


@pytest.fixture(scope="module")
def games():
    a, b, share, day, _ = season(rows=600)
    share[::9] = 0.5
    return pl.DataFrame({"a": a, "b": b, "outcome": share, "date": FIRST_DAY + day, "round": day})


def test_a_test_set(games):
    stranger = games[:1].with_columns(a=pl.lit(99, pl.Int64))
    found, held = evaluate(games[:400], test=pl.concat([games[400:], stranger]), method="mle"), games[400:]
    p, y = fit(games[:400], method="mle").predict(held["a"], held["b"]), held["outcome"].to_numpy()
    assert (found.games, found.unknown) == (200, 1)
    assert_allclose(found.predictions["share"], p)
    expected = (
        -np.mean(y * np.log(p) + (1 - y) * np.log(1 - p)),
        np.mean((y - p) ** 2),
        np.mean(((p > 0.5) == y)[y != 0.5]),
    )
    assert (found.log_loss, found.brier, found.accuracy) == pytest.approx(expected)


@pytest.mark.parametrize(
    "options", [{"drift": 0.5}, {"half_life": 200, "method": "mle", "prior": 1}, {"prior": "estimate"}]
)
def test_walking_forward_uses_only_earlier_games(games, options):
    found = evaluate(games, date="date", start="2022-01-01", end="2022-08-01", every=100, shrink=True, **options)
    second = found.predictions.filter(pl.col("fold") == 1)
    earlier = fit(games.filter(pl.col("date") < np.datetime64("2022-01-01") + 100), date="date", **options)
    by_hand = earlier.predict(
        second["a"], second["b"], shrink=True, date=second["date"] if "drift" in options else None
    )
    assert_allclose(second["share"], by_hand, atol=1e-5)
    assert found.games == games["date"].is_between(pl.date(2022, 1, 1), pl.date(2022, 8, 1)).sum()


def test_a_game_never_reaches_its_own_forecast(games):
    options = {"cluster": "round", "prior": "estimate", "folds": 4}
    before = evaluate(games, **options).predictions
    hidden = before["fold"] == 0
    after = evaluate(
        games.with_columns(outcome=pl.when(hidden).then(1 - pl.col("outcome")).otherwise("outcome")), **options
    ).predictions
    assert_array_equal(before.filter(hidden)["share"], after.filter(hidden)["share"])
    assert (before.filter(~hidden)["share"] != after.filter(~hidden)["share"]).all()  # the other folds do learn from it
    assert sorted(before["fold"].unique()) == [0, 1, 2, 3]
    assert games.with_columns(before["fold"]).group_by("round").agg(pl.col("fold").n_unique())["fold"].max() == 1


def test_counts_are_split_into_games():
    found = evaluate(Comparisons.from_counts(["A"], ["B"], [750], [250]))
    assert (found.games, found.log_loss) == (1000, pytest.approx(0.5623, abs=0.005))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"start": "2021-01-01"}, "start needs date"),
        ({"date": "date", "start": "2019-01-01"}, "games before it"),
        ({"date": "date", "start": "2021-01-01", "folds": 3}, "start cannot be combined with folds"),
        ({"every": 7}, "every needs start"),
        ({"folds": 1}, "folds must be"),
    ],
)
def test_bad_plans(games, options, message):
    with pytest.raises(DataError, match=message):
        evaluate(games, **options)


def test_the_scores_of_win_draw_and_loss():
    found = evaluate(GAMES, model="davidson", prior=1)
    chances = found.predictions["win", "draw", "loss"].to_numpy()
    happened = GAMES["outcome"].to_numpy()[found.predictions["row"], None] == [1, 0.5, 0]
    assert found.outcome_log_loss == pytest.approx(-np.log(chances[happened]).mean())
    assert found.rps == pytest.approx(np.mean((chances - happened).cumsum(axis=1)[:, :2] ** 2))
    with_no_draws = evaluate(GAMES, prior=1)
    assert (with_no_draws.outcome_log_loss, with_no_draws.rps) == (None, None)


def test_a_row_has_a_number_only_where_it_is_known():
    a, b = [0, 1, 1, 2, 0, 2], [1, 1, 2, 0, 2, 1]
    with pytest.warns(DataWarning, match="self-comparison"):
        dated, merged = Comparisons.from_games(a, b, date=["2024-01-01"] * 6), Comparisons.from_games(a, b)
    assert evaluate(dated, prior=1).predictions["row"].to_list() == [0, 2, 3, 4, 5]
    assert evaluate(merged, prior=1).predictions["row"].null_count() == 5
