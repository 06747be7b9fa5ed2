"""Drift together with groups, against a Gaussian process that is written from its covariance."""

from typing import NamedTuple

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit

from fastbtl import Comparisons, ConvergenceError, DataWarning, evaluate, fit
from fastbtl.inference.covariance import general, settling
from fastbtl.laplacian import tuning
from tests import oracles

FIRST_DAY = np.datetime64("2020-01-01")
SETTINGS = {"prior": 0.5, "drift": 0.7, "group_sd": 0.4}
OVERALL = -1


def season(items=8, games=300, dates=12, groups=3, seed=0):
    """Some games have no group, and item 0 never plays in group 0."""
    rng = np.random.default_rng(seed)
    a = rng.integers(items, size=games)
    b = (a + rng.integers(1, items, games)) % items
    when = rng.integers(dates, size=games)
    group = rng.integers(OVERALL, groups, games)
    group[((a == 0) | (b == 0)) & (group == 0)] = 1
    walk = rng.normal(size=items) + np.cumsum(rng.normal(scale=0.7 * np.sqrt(60 / 365.25), size=(dates, items)), axis=0)
    offset = np.vstack([rng.normal(scale=0.4, size=(groups, items)), np.zeros(items)])
    home = rng.integers(2, size=games)
    gap = walk[when, a] + offset[group, a] - walk[when, b] - offset[group, b] + 0.3 * home
    columns = {"a": a, "b": b, "outcome": 1.0 * (rng.random(games) < expit(gap)), "home": home}
    columns |= {"date": FIRST_DAY + 60 * when, "group": group, "judge": rng.integers(20, size=games)}
    return pl.DataFrame(columns).with_columns(pl.col("group").replace(OVERALL, None))


def fitted(games, **options):
    return fit(games, date="date", group="group", **SETTINGS | options)


def day_of(dates):
    return (np.asarray(dates, "datetime64[D]") - FIRST_DAY).astype(int)


class Process(NamedTuple):
    """The posterior of each item's overall score on each of some `days`, its offsets, and any home advantage."""

    days: np.ndarray
    items: int
    groups: int
    design: np.ndarray
    precision: np.ndarray
    theta: np.ndarray = None
    covariance: np.ndarray = None

    @classmethod
    def of(cls, games, more_days=(), *, home=False, **settings):
        prior, drift, group_sd = (SETTINGS | settings).values()
        a, b, won = (games[name].to_numpy() for name in ("a", "b", "outcome"))
        day = day_of(games["date"])
        group = games["group"].fill_null(OVERALL).to_numpy()
        days = np.union1d(day, more_days).astype(int)
        items, groups = max(a.max(), b.max()) + 1, group.max() + 2  # the last group has no games

        size = items * (len(days) + groups)
        precision = np.zeros((size + home, size + home))
        for item in range(items):
            years = (days - day[(a == item) | (b == item)].min()) / 365.25
            # Before its debut the walk runs backwards, which leaves the later scores as they are.
            shared_years = np.minimum.outer(abs(years), abs(years)) * (np.outer(years, years) > 0)
            own = item * len(days) + np.arange(len(days))
            precision[np.ix_(own, own)] = np.linalg.inv(1 / prior + drift**2 * shared_years)
        offsets = np.arange(items * len(days), size)
        precision[offsets, offsets] = group_sd**-2

        process = cls(days, items, groups, None, precision)
        design = process.scores(a, day, group) - process.scores(b, day, group)
        design[:, size:] = games["home"].to_numpy()[:, None]
        theta, covariance = oracles.logistic(design, won, 1 - won, precision, last_step=1e-7)
        return process._replace(design=design, theta=theta, covariance=covariance)

    def scores(self, items, day, group):
        items, day, group = np.broadcast_arrays(items, day, group)
        rows = np.zeros((len(items), len(self.precision)))
        rows[np.arange(len(items)), items * len(self.days) + np.searchsorted(self.days, day)] = 1
        has_group = np.flatnonzero(group != OVERALL)
        rows[has_group, self.items * (len(self.days) + group[has_group]) + items[has_group]] = 1
        return rows

    def errors(self, rows, covariance=None):
        return np.sqrt(np.sum(rows @ (self.covariance if covariance is None else covariance) * rows, axis=1))


def close(found, expected):
    assert_allclose(found, expected, rtol=0, atol=1e-6)


@pytest.mark.parametrize("home", [False, True])
@pytest.mark.parametrize(("items", "games", "groups"), [(8, 300, 3), (25, 1500, 3), (6, 400, 25)])
def test_scores_and_errors_on_any_day_in_any_group(home, items, games, groups):
    table = season(items, games, groups=groups)
    result = fitted(table, covariates=["home"] if home else None)
    process = Process.of(table, [400, 900], home=home)
    everyone = np.arange(items)
    if home:
        close([result.coef["home"], result.coef_stderr["home"] ** 2], [process.theta[-1], process.covariance[-1, -1]])
    for day in (400, 900):  # between two days of play, and after the last
        date = FIRST_DAY + day
        views = [(result.at(date), OVERALL), (result.at(date).group(0), 0), (result.group(2).at(date), 2)]
        for view, group in views:
            rows = process.scores(everyone, day, group)
            close(view.scores, rows @ process.theta)
            close(view.stderr(), process.errors(rows))
            close(view.stderr(reference=1), process.errors(rows - rows[1]))
            close(view.difference(everyone, 1), [(rows - rows[1]) @ process.theta, process.errors(rows - rows[1])])
            board = view.to_frame(intervals=True).sort("item")
            close(board["stderr"], process.errors(rows - rows.mean(axis=0)))


def test_histories_and_the_latest_scores():
    table = season()
    result = fitted(table)
    process = Process.of(table)
    for view, group in ((result, OVERALL), (result.group(0), 0)):
        history = view.history(stderr=True)
        rows = process.scores(history["item"].to_numpy(), day_of(history["date"]), group)
        close(history["score"], rows @ process.theta)
        close(history["stderr"], process.errors(rows))
        close(view.scores, history.group_by("item").last().sort("item")["score"])


def test_predictions_take_a_date_and_a_group_for_each_game():
    table = season()
    result = fitted(table)
    process = Process.of(table, [400, 900])
    a, b, day = np.array([[0, 1, 2, 0], [3, 4, 5, 7], [400, 900, 400, 900]])
    gaps = process.scores(a, day, [0, 2, OVERALL, 3]) - process.scores(b, day, [0, 2, OVERALL, 3])
    fixtures = {"date": FIRST_DAY + day, "group": [0, 2, None, "new"], "unknown": "nan"}
    close(result.predict(a, b, **fixtures), expit(gaps @ process.theta))
    flattening = np.sqrt(1 + np.pi / 8 * process.errors(gaps) ** 2)
    close(result.predict(a, b, **fixtures, shrink=True), expit(gaps @ process.theta / flattening))
    # A result of one day, or of one group, supplies what the call leaves out.
    in_both = result.predict(1, 4, date=FIRST_DAY + 900, group=2)
    assert result.at(FIRST_DAY + 900).predict(1, 4, group=2) == in_both
    assert result.group(2).predict(1, 4, date=FIRST_DAY + 900) == in_both


def test_a_board_counts_the_games_of_its_group_up_to_its_day():
    table = season()
    counted = table.filter(pl.col("date") <= FIRST_DAY + 200, group=1)
    games = np.bincount(np.r_[counted["a"], counted["b"]])
    assert_array_equal(fitted(table).at(FIRST_DAY + 200).group(1).games, games)


def test_errors_clustered_by_judge():
    table = season(games=600)
    result = fitted(table, judge="judge", covariates=["home"])
    process = Process.of(table, home=True)
    residuals = table["outcome"].to_numpy() - expit(process.design @ process.theta)
    by_judge = np.eye(20)[table["judge"]].T @ (process.design * residuals[:, None])
    sandwich = process.covariance @ (20 / 19 * by_judge.T @ by_judge + process.precision) @ process.covariance
    close(result.at(FIRST_DAY + 600).group(1).stderr(), process.errors(process.scores(range(8), 600, 1), sandwich))


def test_estimated_scales_maximise_the_evidence():
    table = season(items=15, games=1500)
    result = fitted(table, prior="estimate", drift="estimate", group_sd=None)
    best = {name: getattr(result, name) for name in SETTINGS}
    won = table["outcome"].to_numpy()

    def log_evidence(**changed):
        process = Process.of(table, **best | changed)
        return oracles.log_evidence(process.design, won, 1 - won, process.precision)

    nearby = [log_evidence(**{name: factor * value}) for name, value in best.items() for factor in (0.99, 1.01)]
    assert log_evidence() > max(nearby)


@pytest.mark.parametrize("groups", [3, 30])  # with 30, an item has more offsets than its block takes
def test_probed_errors_are_within_their_aim(groups, monkeypatch):
    table = season(items=80, games=5000, dates=15, groups=groups)

    def errors():
        result = fitted(table, covariates=["home"])
        in_group = result.group(1).at(FIRST_DAY + 400)
        boards = (view.to_frame(intervals=True).sort("item")["stderr"].to_numpy() for view in (result, in_group))
        return [result.stderr(), in_group.stderr(), result.history(stderr=True)["stderr"].to_numpy(), *boards]

    monkeypatch.setattr(tuning, "EXACT_SIZE", 5000)
    exact = errors()
    monkeypatch.setattr(tuning, "EXACT_SIZE", 0)
    for probed, expected in zip(errors(), exact, strict=True):
        assert 0 < np.quantile(np.abs(probed / expected - 1), 0.95) < 0.045


def test_parts_of_probes_serve_every_group_where_whole_ones_cannot_be_kept(monkeypatch):
    table = season(items=20, games=2000, dates=15)
    monkeypatch.setattr(tuning, "EXACT_SIZE", 0)
    monkeypatch.setattr(settling, "MOST_PROBES", settling.FEWEST_PROBES)
    whole = fitted(table)
    expected = [whole.group(code).stderr() for code in range(3)]
    earlier = whole.at(FIRST_DAY + 400).stderr()

    monkeypatch.setattr(general, "_WHOLE_BYTES", 0)
    result = fitted(table)
    result.stderr()
    with monkeypatch.context() as patch:
        patch.setattr(general.GeneralCovariance, "draws", None)  # so that nothing can be solved again
        close([result.group(code).stderr() for code in range(3)], expected)
    close(result.at(FIRST_DAY + 400).stderr(), earlier)


def test_a_view_says_which_group_and_day_it_shows():
    result = fitted(season())
    view = result.group(1).at("2020-06-01")
    for text in (repr(view), view.to_html()):
        assert "The scores are those in the group 1 on 2020-06-01." in text
    assert "The scores are those" not in repr(result) + result.to_html()


def test_a_fixed_score_holds_on_every_day_and_strays_in_a_group():
    result = fitted(season(), fixed={3: 2.0})
    assert result.history(3, stderr=True)["score", "stderr"].unique().rows() == [(2, 0)]
    in_group = result.group(1).history(3, stderr=True)
    assert in_group["score"].n_unique() == 1
    assert 0 < in_group["stderr"][0] < SETTINGS["group_sd"]


@pytest.mark.parametrize("model", ["logit", "probit", "davidson", "rao_kupper"])
@pytest.mark.parametrize("tiny", [0, 1e-4])
def test_with_either_scale_near_zero_it_is_the_other_model(model, tiny):
    table = season().with_columns(outcome=pl.when(pl.col("judge") < 4).then(0.5).otherwise("outcome"))
    with_drift = fit(table, date="date", model=model, prior=0.5, drift=0.7)
    with_groups = fit(table, group="group", model=model, prior=0.5, group_sd=0.4)
    for found, expected in (
        (fitted(table, model=model, group_sd=tiny), with_drift),
        (fitted(table, model=model, drift=tiny), with_groups),
    ):
        close([found.scores, found.stderr()], [expected.scores, expected.stderr()])
        assert (found.draw, found.draw_stderr) == pytest.approx((expected.draw, expected.draw_stderr), abs=1e-6)


def test_groups_fitted_alone_each_drift():
    table = season()
    result = fitted(table, group_sd=np.inf)
    alone = fit(table.filter(group=1), date="date", prior=0.5, drift=0.7)
    date = FIRST_DAY + 400
    for view in (result.group(1).at(date), result.at(date).group(1)):
        close([view.scores, view.stderr()], [alone.at(date).scores, alone.at(date).stderr()])
    close(result.predict([2, 2], 3, date=date, group=[1, None])[0], alone.predict(2, 3, date=date))
    assert result.group(0).at(date).scores[0] == result.at(date).scores[0]
    assert result.group(0).at(date).stderr()[0] == np.inf


def test_evaluation_predicts_each_period_from_the_earlier_games():
    table = season(games=600)
    found = evaluate(table, date="date", group="group", start=FIRST_DAY + 540, every=60, shrink=True, **SETTINGS)
    last = table.filter(date=FIRST_DAY + 660)
    earlier = fitted(table.filter(pl.col("date") < FIRST_DAY + 660))
    expected = earlier.predict(*last["a", "b"], date=last["date"], group=last["group"], shrink=True)
    close(found.predictions.filter(fold=2)["share"], expected)


def test_evaluation_warns_of_a_test_whose_groups_are_not_the_fits():
    table = season()
    renamed = table.with_columns(pl.col("group").replace(2, 7))
    count = len(table.filter(group=2))
    with pytest.warns(DataWarning, match=f"overall scores are used for {count} held-out rows: unknown group 7"):
        evaluate(table, test=renamed, date="date", group="group", **SETTINGS)
    ungrouped = Comparisons.from_games(*table["a", "b", "outcome"], date=table["date"])
    with pytest.warns(DataWarning, match="the games in test have no groups"):
        evaluate(table, test=ungrouped, date="date", group="group", **SETTINGS)


def test_a_warm_start_saves_steps():
    table = season(items=30, games=3000)
    cold = fitted(table)
    warm = fitted(table, init=fitted(table.head(2950)))
    close(warm.group(1).scores, cold.group(1).scores)
    assert warm.info.newton_steps < cold.info.newton_steps


@pytest.mark.parametrize(("weight", "prior"), [(1e-6, 0.5), (1e6, 0.5), (1, 1e-6)])
def test_extreme_weights_and_priors_keep_their_digits(weight, prior):
    table = season().with_columns(outcome=0.2 + 0.6 * pl.col("outcome"))  # so that no score runs off
    result = fitted(table.with_columns(count=weight), weights="count", prior=prior)
    # Weighing the games is the same as dividing the prior's precision.
    process = Process.of(table, prior=prior / weight, drift=0.7 * weight**0.5, group_sd=0.4 * weight**0.5)
    rows = process.scores(range(8), 600, 1)
    gap, stderr = result.at(FIRST_DAY + 600).group(1).difference(range(8), 0)
    assert_allclose(gap, (rows - rows[0]) @ process.theta, rtol=1e-6, atol=1e-6 * min(weight, 1))
    assert_allclose(stderr * weight**0.5, process.errors(rows - rows[0]), rtol=1e-6)


def test_too_few_iterations_are_refused():
    with pytest.raises(ConvergenceError, match="raise max_iter"):
        fitted(season(), max_iter=5)
