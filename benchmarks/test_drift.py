"""Scores over time on the tennis and football matches: cost, agreement with whr, and forecasts."""

from datetime import date, timedelta
from functools import partial

import numpy as np
import polars as pl
import pytest
import whr

import fastbtl
from benchmarks.measure import best_time, python

SETTINGS = {"drift": 0.6, "prior": 0.5}
ELO = 400 / np.log(10)
PEAK = """
import re, sys, fastbtl
result = fastbtl.fit(sys.argv[1], date="tourney_date", drift=0.6, prior=0.5)
if "errors" in sys.argv:
    result.stderr()
print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
"""


@pytest.fixture(scope="module")
def matches(data_folder):
    table = pl.read_csv(data_folder / "tennis_atp.csv.gz").filter(pl.col("winner_id") != pl.col("loser_id"))
    day = pl.col("tourney_date").cast(str).str.to_date("%Y%m%d")
    return table.select(winner="winner_id", loser="loser_id", date=day).sort("date", maintain_order=True)


def drifting(table, **settings):
    return partial(fastbtl.fit, *table["winner", "loser"], date=table["date"].to_numpy(), **SETTINGS | settings)


def test_drift_in_static_fits(matches, data_folder, in_turns, report):
    static = partial(fastbtl.fit, *matches["winner", "loser"], method="mle", prior=0.5)
    seconds, mle = in_turns(drifting(matches), static, 3)
    megabytes = int(python("-c", PEAK, data_folder / "tennis_atp.csv.gz")) / 1000
    tenth = best_time(drifting(matches.head(len(matches) // 10)))
    report(seconds=seconds, fits=seconds / mle, megabytes=round(megabytes), exponent=np.log10(seconds / tenth))
    assert megabytes < 1000
    assert np.log10(seconds / tenth) <= 1.2
    assert seconds / mle <= 10


def test_errors_under_drift(matches, data_folder, stderr_time, report):
    job = drifting(matches)
    fit_seconds = best_time(job)
    seconds = stderr_time(job)
    megabytes = int(python("-c", PEAK, data_folder / "tennis_atp.csv.gz", "errors")) / 1000
    report(seconds=seconds, fits=seconds / fit_seconds, megabytes=round(megabytes))
    assert megabytes <= 1500
    assert seconds / fit_seconds <= 3


@pytest.mark.long
def test_estimating_the_drift(matches, once, report):
    given = best_time(drifting(matches), 2)
    _, estimated = once(drifting(matches, drift="estimate"))
    report(seconds=estimated, fits=estimated / given)
    assert estimated / given <= 15


@pytest.mark.long
def test_beside_whr(matches, timed, report):
    """In place of a Gaussian prior, whr gives each player two draws on their first day with a player rated 0."""
    table = matches.filter(pl.col("date") >= date(2024, 1, 1))
    base = whr.Base(w2=(SETTINGS["drift"] * ELO) ** 2 / 365.25, virtual_games=2)
    base.create_games([[str(a), str(b), "B", day] for a, b, day in table.cast(pl.Int64).iter_rows()])
    theirs = best_time(partial(base.iterate_until_converge, False), 1)

    debuts = table.unpivot(index="date").group_by(winner="value").agg(pl.min("date"))
    games = pl.concat([table, debuts.with_columns(loser=pl.lit(-1, pl.Int64))], how="diagonal")
    is_real = np.arange(len(games)) < len(table)
    job = drifting(games, outcome=np.where(is_real, 1, 0.5), weights=2 - is_real, fixed={-1: 0}, prior=1e-9)
    result, ours = job(), timed(job)
    last = [base.ratings_for_player(str(player))[-1][1] for player in result.items[1:]]
    gap = np.abs(ELO * result.scores[1:] - last).max()
    report(games=len(table), seconds=ours, whr=theirs, speedup=theirs / ours, elo_gap=gap)
    assert gap <= 0.1
    assert theirs / ours >= 100


def pooled_loss(evaluations):
    losses, games = np.transpose([(each.log_loss, each.games) for each in evaluations])
    return float(np.average(losses, weights=games))


def forecasts(evaluate, periods, drift, prior):
    """The log-loss of a static fit, a drifting one, and that with shrinking."""
    fits = {"static": {"method": "mle"}, "drift": {"drift": drift}, "shrunk": {"drift": drift, "shrink": True}}
    return {
        name: pooled_loss(evaluate(start=start, end=end, prior=prior, **options) for start, end in periods)
        for name, options in fits.items()
    }


@pytest.mark.long
def test_tennis_forecasts(matches, once, report):
    starts = [date(year, month, 1) for year in (2023, 2024) for month in (2, 5, 8, 11)]
    periods = [(start, start + timedelta(27)) for start in starts]
    losses, _ = once(partial(forecasts, partial(fastbtl.evaluate, matches, date="date"), periods, **SETTINGS))
    report(periods=len(periods), **losses)
    assert losses["shrunk"] <= 0.592


@pytest.mark.long
def test_football_forecasts(data_folder, once, report):
    games = fastbtl.read(data_folder / "international_football.csv", date="date", home_advantage=True)
    periods = [(date(year, 1, 1), date(year, 12, 31)) for year in range(2016, 2026)]
    losses, _ = once(partial(forecasts, partial(fastbtl.evaluate, games, every=366), periods, drift=0.15, prior=0.3))
    report(periods=len(periods), **losses)
    assert losses["shrunk"] <= 0.547


@pytest.fixture(scope="module")
def singles(data_folder):
    """The tour's matches since 2000: with their dates alone, and with their surfaces too."""
    path = data_folder / "atp_singles.csv.gz"
    return fastbtl.read(path, date="date"), fastbtl.read(path, date="date", group="surface")


ON_TOUR = {"drift": 0.45, "prior": 2}
SURFACE_SD = 0.3


def test_drift_with_groups(singles, in_turns, report):
    dated, by_surface = singles
    job = partial(fastbtl.fit, by_surface, group_sd=SURFACE_SD, **ON_TOUR)
    seconds, drift_alone = in_turns(job, partial(fastbtl.fit, dated, **ON_TOUR), 3)
    report(seconds=seconds, fits=seconds / drift_alone, iterations=job().info.iterations)
    assert seconds / drift_alone <= 10


def test_errors_under_drift_with_groups(singles, stderr_time, report):
    job = partial(fastbtl.fit, singles[1], group_sd=SURFACE_SD, **ON_TOUR)
    fit_seconds = best_time(job)
    seconds = stderr_time(job)
    report(seconds=seconds, fits=seconds / fit_seconds)
    assert seconds / fit_seconds <= 10


@pytest.mark.long
def test_surface_forecasts(singles, once, report):
    dated, by_surface = singles
    walk = partial(fastbtl.evaluate, start="2023-01-01", shrink=True, **ON_TOUR)
    with_surfaces, _ = once(partial(walk, by_surface, group_sd=SURFACE_SD))
    drift_alone = walk(dated)
    report(games=drift_alone.games, drift=drift_alone.log_loss, with_surfaces=with_surfaces.log_loss)
    assert with_surfaces.games == drift_alone.games
    assert with_surfaces.log_loss <= drift_alone.log_loss - 0.003


@pytest.mark.parametrize("settings", [{}, {"date": "tourney_date", **SETTINGS}], ids=["static", "drift"])
@pytest.mark.parametrize("source", ["file", "frame"])
def test_an_update_with_one_more_week(data_folder, tmp_path, source, settings, in_turns, report):
    table = pl.read_csv(data_folder / "tennis_atp.csv.gz").filter(pl.col("tourney_date") < 20241028)
    is_new = pl.col("tourney_date") >= 20241021
    parts = {"earlier": table.filter(~is_new), "week": table.filter(is_new), "all": table}
    if source == "file":
        for name, part in parts.items():
            part.write_csv(tmp_path / f"{name}.csv")
        parts = {name: tmp_path / f"{name}.csv" for name in parts}
    update = partial(fastbtl.fit(parts["earlier"], **settings).update, parts["week"])
    refit = partial(fastbtl.fit, parts["all"], **settings)
    seconds, whole = in_turns(update, refit, 7)
    error = np.nanmax(np.abs(update().scores - refit().scores))
    report(seconds=seconds, refit=whole, share=seconds / whole, error=error)
    assert error <= 1e-6
    from_frame = 0.6 if settings else 0.7  # a frame spares the refit most of its reading
    assert seconds / whole <= (0.5 if source == "file" else from_frame)
