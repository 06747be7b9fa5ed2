"""Teams: a million games of five against five beside scikit-learn, and forecasts of doubles beside online ratings."""

from datetime import date
from functools import partial
from itertools import product

import numpy as np
import polars as pl
import pytest
import scipy.sparse as sp
import trueskill
from openskill.models import PlackettLuce
from scipy.special import expit, ndtr
from sklearn.linear_model import LogisticRegression

import fastbtl
from benchmarks.measure import MILLION, best_time, python

PLAYERS = 100_000
PEAK = """
import re, sys, numpy, fastbtl
games = numpy.load(sys.argv[1])
result = fastbtl.fit(games["a"], games["b"], outcome=games["won"])
if "errors" in sys.argv:
    result.stderr()
print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
"""


def five_against_five(window):
    """Each game draws its ten players from so many who are neighbours in skill. Their ids say nothing of it."""
    rng = np.random.default_rng(0)
    skill = np.sort(rng.normal(scale=0.5, size=PLAYERS))
    distinct = np.sort(rng.integers(window - 9, size=(MILLION, 10)), axis=1) + np.arange(10)
    lobbies = rng.permuted(rng.integers(PLAYERS - window + 1, size=(MILLION, 1)) + distinct, axis=1)
    won = rng.random(MILLION) < expit(skill[lobbies] @ np.repeat([1, -1], 5))
    return *np.split(rng.permutation(PLAYERS)[lobbies], 2, axis=1), won


@pytest.mark.parametrize(("window", "least_speedup"), [(300, 3), (PLAYERS, 2)], ids=["matchmade", "random"])
def test_five_against_five(window, least_speedup, tmp_path, in_turns, report):
    """scikit-learn is given its matrix ready made, and the loosest power of ten at which it is right to 1e-6."""
    a, b, won = five_against_five(window)
    entries = np.tile(np.repeat([1.0, -1.0], 5), MILLION), np.hstack([a, b]).ravel().astype(np.int32)
    design = sp.csr_array((*entries, np.arange(0, 10 * MILLION + 1, 10, dtype=np.int32)))
    job = partial(fastbtl.fit, a, b, outcome=won)
    result = job()
    for tolerance in 10.0 ** -np.arange(7, 14):
        peer = LogisticRegression(C=1 / result.prior, fit_intercept=False, solver="newton-cg", tol=tolerance)
        if np.abs(peer.fit(design, won).coef_[0][result.items] - result.scores).max() <= 1e-6:
            break
    else:
        pytest.fail("the two fits never agree")
    seconds, theirs = in_turns(job, partial(peer.fit, design, won))
    np.savez(tmp_path / "games.npz", a=a, b=b, won=won)
    megabytes = int(python("-c", PEAK, tmp_path / "games.npz")) / 1000
    report(seconds=seconds, sklearn=theirs, speedup=theirs / seconds, tolerance=tolerance, megabytes=round(megabytes))
    assert megabytes < 1500
    assert theirs / seconds >= least_speedup


@pytest.mark.long
def test_errors_of_five_against_five(tmp_path, stderr_time, report):
    a, b, won = five_against_five(300)
    job = partial(fastbtl.fit, a, b, outcome=won)
    fit_seconds = best_time(job)
    seconds = stderr_time(job)
    np.savez(tmp_path / "games.npz", a=a, b=b, won=won)
    megabytes = int(python("-c", PEAK, tmp_path / "games.npz", "errors")) / 1000
    report(seconds=seconds, fits=seconds / fit_seconds, megabytes=round(megabytes))
    assert megabytes < 1500


class OpenSkill:
    def __init__(self, **settings):
        self._model = PlackettLuce(**settings)
        self.newcomer = self._model.rating
        self.after = self._model.rate

    def chance(self, teams):
        return self._model.predict_win(teams)[0]


class CalibratedOpenSkill(OpenSkill):
    """It forecasts by the logistic law that it rates by. Its own `predict_win` is Gaussian, and more confident."""

    def chance(self, teams):
        return expit(standardised_lead(teams, self._model.beta / np.sqrt(2)))  # its noise is for a team, not a player


class TrueSkill:
    def __init__(self, **settings):
        self._model = trueskill.TrueSkill(draw_probability=0, **settings)
        self.newcomer = self._model.create_rating
        self.after = self._model.rate

    def chance(self, teams):
        return ndtr(standardised_lead(teams, self._model.beta))


def standardised_lead(teams, beta):
    winners, losers = teams
    lead = sum(player.mu for player in winners) - sum(player.mu for player in losers)
    return lead / np.sqrt(sum(player.sigma**2 + beta**2 for player in (*winners, *losers)))


def online_log_loss(system, matches, periods):
    """Rate the matches in turn. Each of the `periods` lists rows, which are forecast from the ratings at its start."""
    ratings = {}
    surprises = []
    waiting = list(periods)

    def teams(players):
        return [[ratings.get(player) or system.newcomer() for player in side] for side in (players[:2], players[2:])]

    for day, *players in matches:
        while waiting and day >= waiting[0][0]:
            _, rows = waiting.pop(0)
            surprises += [-np.log(system.chance(teams(matches[row][1:]))) for row in rows]
        if len(set(players)) == 4:
            winners, losers = system.after(teams(players))
            ratings.update(zip(players, [*winners, *losers], strict=True))
    return float(np.mean(surprises))


@pytest.mark.long
def test_doubles_forecasts(data_folder, once, report):
    """All forecast the same matches, from the same earlier ones. The peers are tuned on the matches forecast."""
    table = pl.read_csv(data_folder / "atp_doubles.csv.gz", try_parse_dates=True).sort("date", maintain_order=True)
    start = date(2018, 1, 1)
    found, _ = once(partial(fastbtl.evaluate, table, date="date", drift=0.15, prior=8, start=start, shrink=True))
    period = (pl.col("date") - start).dt.total_days() // 28
    periods = found.predictions.group_by(first_day=start + pl.duration(days=28 * period)).agg("row").sort("first_day")
    matches = table["date", "winner1_id", "winner2_id", "loser1_id", "loser2_id"].rows()
    loss = partial(online_log_loss, matches=matches, periods=periods.rows())
    losses = {"OpenSkill": loss(OpenSkill()), "TrueSkill": loss(TrueSkill())}
    for name, system in (("tuned_OpenSkill", CalibratedOpenSkill), ("tuned_TrueSkill", TrueSkill)):
        settings = product((1.25, 1.5, 1.75, 2.0), (0.05, 0.07, 0.09, 0.11))
        losses[name] = min(loss(system(sigma=sigma, tau=tau)) for sigma, tau in settings)
    report(games=found.games, unknown=found.unknown, fastbtl=found.log_loss, **losses)
    assert found.log_loss <= 0.638
    assert found.log_loss < min(losses["OpenSkill"], losses["TrueSkill"])
