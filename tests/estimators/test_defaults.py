"""A fit with no options: the method that it picks, and the automatic prior."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit

from fastbtl import Choices, Comparisons, first_pairs, fit, load, simulate
from scripts.default_accuracy import DESIGNS, accuracy, ladder, ladder_with_newcomer
from tests import oracles
from tests.conftest import allows

pytestmark = allows("does not exist")


@pytest.mark.parametrize("design", DESIGNS)
@pytest.mark.parametrize("games", [1, 10, 300, (1, 1000)], ids=str)
def test_the_default_is_as_accurate_as_the_likelihood_and_covers(design, games):
    found = accuracy(design, games, pairs=1_500, seasons=8)
    assert found.method == ("lsq" if games == 300 else "mle")
    assert found.error_ratio <= 1.05
    widest = 0.995 if games == 1 else 0.97  # with one game a pair, the automatic prior can make intervals cautious
    assert 0.93 <= found.coverage <= widest


@pytest.mark.parametrize(
    ("wins_a", "wins_b", "options", "method"),
    [
        ([60, 55, 70], [40, 45, 30], {}, "lsq"),
        ([60, 55, 70], [40, 45, 30], {"prior": 0}, "lsq"),
        ([6, 5, 7], [4, 5, 3], {}, "mle"),  # few games
        ([600, 55, 70], [400, 45, 30], {}, "mle"),  # uneven
        ([60, 55, 100], [40, 45, 0], {}, "mle"),  # one-sided
        ([60, 55, 97], [40, 45, 3], {}, "mle"),  # lopsided
        ([78, 78, 78], [22, 22, 22], {}, "lsq"),
        ([80, 80, 80], [20, 20, 20], {}, "mle"),  # all equally lopsided
        ([80, 80, 40], [20, 20, 10], {}, "mle"),  # and no less so for one smaller pair
        ([99, 99, 99], [1, 1, 1], {}, "mle"),
        ([60, 55, 70], [40, 45, 30], {"prior": 0.5}, "mle"),
        ([60, 55, 70], [40, 45, 30], {"judge": [0, 0, 1]}, "mle"),
    ],
)
def test_least_squares_is_the_default_only_for_large_even_counts(wins_a, wins_b, options, method):
    counts = [0, 1, 0], [1, 2, 2], wins_a, wins_b
    result = fit(*counts, **options)
    assert result.method == method
    assert_array_equal(result.scores, fit(*counts, method=method, **options).scores)
    assert f"method={method}" in repr(result)


def test_many_opponents_need_more_games_before_least_squares():
    methods = [fit(*simulate.comparisons("complete", 2_000, games=k, spread=2).counts).method for k in (100, 300)]
    assert methods == ["mle", "lsq"]


def test_a_half_life_makes_recent_games_count():
    games = pl.DataFrame(
        [("2014-01-01", "A", "C", 90, 10), ("2024-01-01", "A", "B", 40, 60), ("2024-01-01", "B", "C", 40, 60)],
        ["date", "a", "b", "wins_a", "wins_b"],
        orient="row",
    )
    assert fit(games, date="date", half_life=100).predict("A", "B") == pytest.approx(0.4)


@pytest.mark.parametrize("wins", [1, 3, 100])
def test_a_lone_newcomer_follows_the_rule_of_succession_and_moves_nobody(wins):
    ring = np.arange(20)
    league = Comparisons.from_counts(ring, np.roll(ring, 1), np.full(20, 1e6), 1e6 * (1 + ring % 3))
    before, result = fit(league, method="mle"), fit(league + Comparisons.from_counts([20], [0], [wins], [0]))
    usual = np.mean(result.to_frame(counts=True).select(pl.col("wins") / pl.col("games")).to_numpy())
    pseudo_wins = 0.5 / min(usual, 1 - usual)  # about 1, and as many losses
    share = (wins + pseudo_wins) / (wins + 2 * pseudo_wins)
    assert result.prior == "auto"
    assert result.predict(20, 0) == pytest.approx(share)
    assert result.difference(20, 0)[1] == pytest.approx(((wins + 2 * pseudo_wins) * share * (1 - share)) ** -0.5)
    assert_allclose(np.diff(result.scores[:20]), np.diff(before.scores), atol=1e-6)
    assert result.log_likelihood - before.log_likelihood == pytest.approx(wins * np.log(share), abs=1e-4)


def test_a_ladder_keeps_its_slope_and_coverage_beside_a_newcomer():
    slope, coverage = ladder_with_newcomer(1_000, seasons=3, prior="auto")
    assert slope >= 0.9
    assert coverage >= 0.9


@pytest.mark.parametrize("visitors", [100, 800])
def test_visitors_who_play_at_any_height_do_not_shorten_a_ladder(visitors):
    slope, coverage = ladder_with_newcomer(1_000, seasons=6, prior="auto", visitors=visitors)
    assert slope >= 0.85
    assert coverage >= 0.85


def played_ladder(rng):
    return simulate.play(*ladder(1_000, 10_000, rng), 3, seed=rng).counts


@allows("disconnected")
@pytest.mark.parametrize("league", [0, 40])
def test_an_unrelated_event_does_not_flatten_a_ladder(league):
    """One item plays 400 others once, and a league may have more opponents an item than the ladder has."""
    rng = np.random.default_rng(0)
    games = Comparisons.from_counts(*played_ladder(rng))
    others = Comparisons.from_games(np.full(400, 1_000), np.arange(1_001, 1_401), rng.integers(2, size=400))
    if league:
        a, b = np.add(np.triu_indices(league, 1), 2_000)
        others += Comparisons.from_counts(a, b, np.ones(len(a)), np.ones(len(a)))
    slope = np.polyfit(fit(games).scores, fit(games + others).scores[:1_000], 1)[0]
    assert slope == pytest.approx(1, abs=0.1)  # every item has a pseudo-game beside its 60 real ones


@pytest.mark.parametrize("newcomer", [False, True])
@pytest.mark.parametrize("varies_by", ["group", "drift"])
def test_groups_and_drift_do_not_flatten_a_ladder(varies_by, newcomer, tmp_path):
    rng = np.random.default_rng(0)
    counts = np.array(played_ladder(rng), int)
    if newcomer:
        counts = np.c_[counts, [1_000, 500, 3, 0]]
    days = rng.integers(9, size=counts.shape[1])
    options = {
        "group": {"group": days % 2, "group_sd": 0.01},
        "drift": {"date": np.datetime64("2024-01-01") + days, "drift": 0.05},
    }
    result, one_score = fit(*counts, **options[varies_by]), fit(*counts)
    assert result.prior == "auto"
    assert_allclose(result.scores, one_score.scores, atol=0.1)
    result.save(tmp_path / "ladder.fastbtl")
    assert_allclose(load(tmp_path / "ladder.fastbtl").difference(0, 999), result.difference(0, 999))
    assert result.difference(0, 999)[1] == pytest.approx(one_score.difference(0, 999)[1], rel=0.05)


@allows("does not exist")
@pytest.mark.parametrize("terms", [["drift"], ["group"], ["drift", "group"]])
def test_the_prior_that_sets_the_level_spares_even_a_very_long_ladder(terms, tmp_path):
    """Its two ends are held apart so loosely that a precision of 0.25 for the level would halve its length."""
    rng = np.random.default_rng(0)
    a = rng.integers(995, size=12_000)
    b = a + rng.integers(1, 6, len(a))
    won = 1.0 * (rng.logistic(size=len(a)) < (a - b) / 20)
    days = rng.integers(2, size=len(a))
    options = {"date": np.datetime64("2024-01-01") + days, "drift": 0.05} if "drift" in terms else {}
    options |= {"group": a % 2, "group_sd": 0.01} if "group" in terms else {}
    result = fit(a, b, outcome=won, **options)
    one_score = fit(a, b, outcome=won)
    assert np.std(result.scores) == pytest.approx(np.std(one_score.scores), rel=0.03)
    result.save(tmp_path / "ladder.fastbtl")
    assert_allclose(load(tmp_path / "ladder.fastbtl").difference(0, 990), result.difference(0, 990))


def test_a_long_history_of_players_who_come_and_go_keeps_the_gaussian():
    rng = np.random.default_rng(0)
    a, b, _ = ladder(1_000, 5_000, rng)
    truth = rng.normal(size=1_000)
    counts = simulate.play(a, b, truth, 1, seed=rng).counts
    result = fit(*counts, date=np.datetime64("1980-01-01") + 15 * counts[0], drift=0.1)
    assert result.prior == 0.25
    assert np.std(result.scores - truth) < 0.8


@pytest.mark.parametrize("teams", [3, 4, 7])
def test_beating_only_the_worst_of_a_small_league_does_not_win_it(teams):
    a, b = np.triu_indices(teams, 1)
    share = expit(3 * (a - b) / (teams - 1))
    result = fit(np.r_[a, teams], np.r_[b, 0], np.r_[1_000 * share, 3], np.r_[1_000 * (1 - share), 0])
    assert result.rank[teams] > 1
    assert result.predict(teams, 0) == pytest.approx(0.8, abs=0.04)


def test_strong_anchors_do_not_lift_the_field(tmp_path):
    """With 7 or 8 games an item, pseudo-games against the anchors would lift it by about 1."""
    lifts = []
    for rng in map(np.random.default_rng, range(20)):
        truth = rng.normal(size=120) + 3 * (np.arange(120) < 5)
        a = rng.integers(120, size=450)
        played = simulate.play(a, (a + rng.integers(1, 120, size=450)) % 120, truth, 1, seed=rng)
        result = fit(*played.counts, fixed=dict(enumerate(truth[:5])))
        lifts.append(np.mean(result.scores[5:] - truth[5:]))
    assert abs(np.mean(lifts)) < 0.3
    result.save(tmp_path / "anchored.fastbtl")
    assert_allclose(load(tmp_path / "anchored.fastbtl").stderr(), result.stderr())


def test_a_newcomer_who_beat_both_ends_of_a_chain_does_not_draw_them_together():
    chain = Comparisons.from_counts(*simulate.lattice(1_000), np.full(999, 11), np.full(999, 9))
    result = fit(chain + Comparisons.from_games([1_000] * 3, [0, 500, 999]))
    assert np.ptp(result.scores[:1_000]) == pytest.approx(999 * np.log(11 / 9), rel=0.001)
    assert result.rank[1_000] <= 10


def test_a_link_between_two_leagues_gets_a_finite_gap():
    a, b = np.triu_indices(30, 1)
    leagues = Comparisons.from_counts(np.r_[a, a + 30], np.r_[b, b + 30], np.full(870, 20), np.full(870, 20))
    result = fit(leagues + Comparisons.from_games([0], [30]))
    assert result.predict(0, 30) == pytest.approx(2 / 3, abs=0.001)


def chain_of_wins(links):
    """Item i beat item i + 1. Each item spreads one drawn pseudo-game over its pairs, so the end pairs have 1.5."""
    pseudo_games = np.ones(links)
    pseudo_games[[0, -1]] = 1.5
    return np.arange(links), np.arange(1, links + 1), pseudo_games


def test_pseudo_games_take_no_part_in_a_covariate():
    a, b, pseudo_games = chain_of_wins(30)
    home = np.repeat([1.0, -1, 0], 30)
    a, b, won = np.tile(a, 3), np.tile(b, 3), np.repeat([3.0, 1, 2], 30)
    result = fit(a, b, won, 0 * won, covariates={"home": home})
    design = np.c_[oracles.incidence(np.r_[a, a[:30]], np.r_[b, b[:30]]), np.r_[home, np.zeros(30)]]
    theta, covariance = oracles.logistic(design, np.r_[won, pseudo_games / 2], np.r_[0 * won, pseudo_games / 2])
    assert_allclose(np.r_[result.scores, result.coef["home"]], theta, atol=1e-6)
    assert_allclose(np.r_[result.stderr(), result.coef_stderr["home"]] ** 2, np.diag(covariance), rtol=1e-6)


def test_pseudo_games_join_the_likelihood_of_choices():
    a, b, pseudo_games = chain_of_wins(30)
    result = fit(Choices.from_choices(np.tile(a, 2), np.tile(np.c_[a, b], (2, 1))))
    assert_allclose(-np.diff(result.scores), np.log((2 + pseudo_games / 2) / (pseudo_games / 2)))


@pytest.mark.parametrize("seed", range(5))
def test_the_automatic_prior_ignores_labels_order_and_the_start(seed):
    rng = np.random.default_rng(seed)
    a, b, won, lost = simulate.comparisons("power_law", 300, games=1 + seed, seed=rng).counts
    result = fit(a, b, won, lost)
    renamed, order = rng.permutation(len(result.items)), rng.permutation(len(a))
    other = fit(renamed[b][order], renamed[a][order], lost[order], won[order])
    assert_allclose(other.scores[renamed], result.scores, atol=1e-6)
    assert_allclose(fit(a, b, won, lost, init=result).scores, result.scores, atol=1e-6)
    assert_allclose(fit(a, b, lost, won).scores, -result.scores, atol=1e-6)


def test_a_knock_out_does_not_rank_a_first_round_loser_above_the_runner_up():
    rng = np.random.default_rng(0)
    truth, left, games = rng.normal(size=256), np.arange(256), []
    while len(left) > 1:
        a, b = left.reshape(2, -1)
        a_won = rng.random(len(a)) < expit(truth[a] - truth[b])
        left = np.where(a_won, a, b)
        games.append((left, np.where(a_won, b, a)))
    result = fit(*np.hstack(games))
    assert (result.prior, result.rank[left[0]]) == (0.25, 1)
    assert result.scores[games[0][1]].max() < result.scores[games[-1][1][0]]


@pytest.mark.parametrize("rounds", [2, 3])
def test_the_first_rounds_of_a_study_are_not_taken_for_a_ladder(rounds):
    rng = np.random.default_rng(rounds)
    truth = rng.normal(size=400)
    result = fit(*simulate.play(*first_pairs(np.arange(400), rounds), truth, 1, seed=rng).counts)
    assert result.prior == 0.25
    assert np.std(result.scores - truth) < 1.1
    assert np.corrcoef(result.scores, truth)[0, 1] > 0.4  # scores of 0 would miss by only 1


def test_a_crowd_of_newcomers_does_not_flatten_a_well_measured_chain():
    rng = np.random.default_rng(0)
    truth = rng.normal(0, 0.5, 300).cumsum()
    chain = simulate.play(*simulate.lattice(300), truth, 1_000, seed=rng)
    newcomers = Comparisons.from_games(np.arange(200), np.arange(300, 500))
    scores = fit(Comparisons.from_counts(*chain.counts) + newcomers).scores
    assert np.polyfit(truth, scores[:300], 1)[0] == pytest.approx(1, abs=0.1)


def test_single_games_on_a_grid_keep_a_slope_across_it():
    cell = np.arange(900).reshape(30, 30)
    a, b = np.r_[cell[:-1].ravel(), cell[:, :-1].ravel()], np.r_[cell[1:].ravel(), cell[:, 1:].ravel()]
    played = simulate.play(a, b, np.linspace(0, 15, 30).repeat(30), 1, seed=0)
    assert np.polyfit(played.scores, fit(*played.counts).scores, 1)[0] == pytest.approx(1, abs=0.4)


@pytest.mark.parametrize("links", [2, 10, 11, 1_000])
def test_a_chain_of_wins_keeps_its_order(links):
    assert_array_equal(fit(np.arange(links), np.arange(links) + 1).rank, np.arange(links + 1) + 1)


def test_fixing_the_champion_of_a_knock_out_only_shifts_the_scale():
    winners, losers = [0, 2, 4, 6, 0, 4, 0], [1, 3, 5, 7, 2, 6, 4]
    free = fit(winners, losers).scores
    assert_allclose(fit(winners, losers, fixed={0: 7}).scores, free - free[0] + 7, atol=1e-6)


@pytest.mark.parametrize(
    "options",
    [{"drift": 0.1, "date": ["2024-01-01", "2024-02-01"] * 30}, {"group": ["x", "y"] * 30, "group_sd": 0.1}],
    ids=["drift", "group"],
)
def test_a_fixed_leader_does_not_lift_the_field_to_its_own_level(options):
    counts = [0] * 60, np.arange(1, 31).repeat(2), [9] * 60, [1] * 60
    free, fixed = fit(*counts, **options).scores, fit(*counts, **options, fixed={0: 7}).scores
    assert_allclose(fixed, free - free[0] + 7, atol=0.02)


def league_with_an_old_loss(*, has_rival=False):
    """D lost once, ten years ago, and has just beaten each of the others. Its rival E has met only D."""
    recent = [("2024-01-01", a, b, 5, 5) for a, b in ("AB", "BC", "CA")]
    of_d = [("2014-01-01", "D", "A", 0, 1), *(("2024-01-01", "D", other, 1, 0) for other in "ABC")]
    if has_rival:
        of_d.append(("2024-01-01", "D", "E", 1, 1))
    return pl.DataFrame(recent + of_d, ["date", "a", "b", "wins_a", "wins_b"], orient="row")


def test_a_loss_that_has_faded_away_does_not_make_a_win_certain():
    result = fit(league_with_an_old_loss(), date="date", half_life=100)
    assert 0.75 < result.predict("D", "A") < 0.95
    assert result.stderr().max() < 2
    assert fit(league_with_an_old_loss(), date="date", half_life=100, prior=0).predict("D", "A") > 1 - 1e-9


@pytest.mark.parametrize("fixed", [None, {"A": 0, "B": 0, "C": 0}])
@pytest.mark.parametrize("has_rival", [False, True])
def test_neither_a_close_rival_nor_anchors_hide_a_faded_loss(has_rival, fixed):
    result = fit(league_with_an_old_loss(has_rival=has_rival), date="date", half_life=100, fixed=fixed)
    assert 0.75 < result.predict("D", "A") < 0.95
    assert result.difference("D", "A")[1] < 2


def test_small_weights_are_not_faded_results():
    result = fit([0, 1, 1, 2], [1, 0, 2, 1], weights=[999e-6, 1e-6, 1e-3, 1e-3])
    assert (result.prior, result.predict(0, 1)) == (0, pytest.approx(0.999))
