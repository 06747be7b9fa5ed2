"""What is read from a fit: Elo, forecasts, fixed scores, and changes between boards."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit

from fastbtl import Comparisons, DataError, DataWarning, fit, load, simulate
from tests.conftest import allows
from tests.oracles import by_item


@pytest.mark.parametrize("model", ["logit", "probit", "davidson", "rao_kupper"])
def test_elo_predicts_a_close_game_under_every_model(model):
    result = fit(["A"], ["B"], [3_100], [2_900], ties=[4_000], model=model)
    lead = -np.diff(result.elo())[0]
    assert 1 / (1 + 10 ** (-lead / 400)) == pytest.approx(0.51, abs=1e-5)
    assert_allclose(result.to_frame(elo=True)["elo"], result.elo())


@allows("disconnected")
@pytest.mark.parametrize("options", [{"date": ["2024-01-01"] * 2, "drift": 0.1}, {"fixed": {"C": 0}}], ids=str)
def test_shrinking_uses_the_error_of_the_gap(options):
    result = fit(["A", "B"], ["B", "C"], [9_000, 1], [1_000, 1], **options)
    assert result.predict("A", "B", shrink=True) == pytest.approx(0.9, abs=2e-4)


def test_shrinking_in_a_large_fit_is_exact_for_a_few_games_and_close_for_many():
    result = fit(*simulate.comparisons("grid2d", 8_000, games=30).counts, prior=0.01)
    a, b = np.random.default_rng(0).integers(len(result.items), size=(2, 200))
    gap, stderr = result.difference(a, b)
    expected = expit(gap / np.sqrt(1 + np.pi / 8 * stderr**2))
    assert_allclose(result.predict(a[:20], b[:20], shrink=True), expected[:20], atol=1e-7)
    assert_allclose(result.predict(a, b, shrink=True), expected, atol=0.01)


def test_a_stranger_is_an_average_item_wherever_fixed_scores_put_the_level():
    result = fit(["A", "B"], ["B", "C"], [5, 5], [5, 5], fixed={"A": 5})
    assert_allclose(result.predict(["B", "new"], ["new", "C"], unknown="prior"), 0.5)


def test_groups_fitted_alone_take_no_fixed_scores():
    with pytest.raises(DataError, match="fixed cannot be combined with group_sd"):
        fit(["A", "A"], ["B", "D"], [5, 5], [5, 5], group=["x", "y"], fixed={"A": 5}, group_sd=np.inf)


@pytest.mark.parametrize("options", [{}, {"method": "lsq"}, {"date": ["2024-01-01"], "drift": 0.3}], ids=str)
def test_a_fixed_item_with_no_games_keeps_its_score_and_place(options, tmp_path):
    given = {"top": 3, "mid": 2, "low": 0}
    result = fit(["new"], ["low"], [6], [4], fixed=given, items=[*given, "new"], **options)
    result.save(tmp_path / "saved")
    for each in (result, load(tmp_path / "saved")):
        board = each.to_frame(intervals=True)
        assert board["item", "rank"].rows() == [("top", 1), ("mid", 2), ("new", 3), ("low", 4)]
        assert board["score", "stderr"][:2].rows() == [(3, 0), (2, 0)]
        assert each.predict("top", "mid") == pytest.approx(expit(1))


def test_a_result_as_fixed_freezes_its_board():
    earlier = fit(["top", "mid"], ["mid", "low"], [8, 9], [2, 1])
    result = fit(["new"], ["low"], [6], [4], fixed=earlier)
    assert by_item(result) == pytest.approx(by_item(earlier) | {"new": earlier.scores.min() + np.log(1.5)})
    assert by_item(result, result.rank)["new"] == 3
    with pytest.raises(DataError, match=r"davidson.* cannot be combined with model=.logit"):
        fit(["new"], ["low"], fixed=fit(["top"], ["low"], [2], [1], ties=[1], model="davidson"))


def test_elo_ratings_are_refused_as_fixed_scores():
    with pytest.raises(DataError, match=r"2800, cannot be log-odds.*Elo"):
        fit(["A"], ["B"], [3], [2], fixed={"A": 2800})


def test_changes_follow_the_anchor_and_the_board_says_so():
    before, after = (fit(["A", "B"], ["B", "C"], [6, wins], [4, 2]) for wins in (2, 8))
    changes = after.to_frame(anchor="A", versus=before).sort("item")["score_change"]
    assert_allclose(changes, [0, 0, -np.log(4)], atol=1e-7)
    assert "aligned at A" in after.to_html(anchor="A", versus=before)
    assert after.to_frame(versus=before)["score_change"].sum() == pytest.approx(0, abs=1e-12)
    assert "aligned on the mean" in after.to_html(versus=before)


def test_a_start_from_mostly_other_items_warns_that_it_adds_no_games():
    earlier = fit(*simulate.comparisons("random", 300).counts)
    with pytest.warns(DataWarning, match="28 of the 30 items in init are absent.*adds no games"):
        fit([0], [1], [2], [1], init=earlier)


def test_predict_takes_names_and_says_what_it_assumes():
    games = pl.DataFrame(
        [(1, 2, "Ann", "Bo", 7, 3), (2, 1, "Bo", "Ann", 5, 5), (3, 1, "Bo", "Ann", 5, 5)],
        ["home_id", "away_id", "home_name", "away_name", "wins_a", "wins_b"],
        orient="row",
    )
    result = fit(games, home_advantage=True)
    assert result.predict("Ann", 2, {"home": 1}) == pytest.approx(0.7)
    with pytest.warns(DataWarning, match="taken as 0, neutral ground"):
        assert result.predict("Ann", 2) == result.predict(1, 2, {"home": 0})
    with pytest.raises(DataError, match="'Bo' is the name of 2, 3"):
        result.predict("Ann", "Bo", {"home": 1})


def test_pooled_games_age_by_one_clock():
    def read(*rows):
        frame = pl.DataFrame(rows, ["date", "a", "b", "wins_a", "wins_b"], orient="row")
        return Comparisons.from_frame(frame, date="date", half_life=365)

    old, middle, new = ("2014-01-01", "A", "B", 9, 1), ("2020-01-01", "A", "B", 5, 5), ("2024-01-01", "A", "B", 2, 8)
    assert fit(read(old) + read(new)).predict("A", "B") == pytest.approx(0.2, abs=0.001)
    assert_allclose(fit(read(old) + read(middle) + read(new)).scores, fit(read(old, middle, new)).scores)


def test_the_level_does_not_widen_rank_intervals():
    played = simulate.play(*np.triu_indices(6, 1), np.arange(6.0) / 2, 2_000)
    result = fit(*played.counts, date=["2024-01-01"] * 15, drift=0.1)
    assert result.stderr().min() > 0.8
    assert np.array_equal(result.rank_interval(), [result.rank, result.rank])


@pytest.mark.parametrize("anchor", [None, "A"])
def test_changes_since_a_fit_of_another_model_are_those_of_the_elo_ratings(anchor):
    counts = ["A", "B"], ["B", "C"], [60, 70], [40, 30]
    before, after = fit(*counts, method="mle"), fit(*counts, model="probit")
    changes = after.to_frame(versus=before, anchor=anchor)["score_change"].to_numpy()
    points_per_score = 400 / np.log(10) * 4 / np.sqrt(2 * np.pi)
    assert_allclose(changes * points_per_score, after.elo(anchor=anchor) - before.elo(anchor=anchor), atol=1e-9)


def test_an_anchor_may_be_a_name_and_a_near_miss_gets_a_hint():
    ids = {"winner_id": ["x1", "x1", "x2"], "loser_id": ["x2", "x2", "x1"]}
    result = fit(pl.DataFrame(ids | {"winner_name": ["Ann", "Ann", "Bo"], "loser_name": ["Bo", "Bo", "Ann"]}))
    assert_allclose(result.elo(anchor="Bo"), result.elo(anchor="x2"))
    assert_allclose(result.stderr("Bo"), result.stderr("x2"))
    with pytest.raises(DataError, match="unknown item 'X 2'; did you mean 'x2'"):
        result.elo(anchor="X 2")
