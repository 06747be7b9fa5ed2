"""Teams, races, margins, features and updates on the command line, against the same calls in Python."""

import io
from pathlib import Path

import polars as pl
import pytest
from numpy.testing import assert_allclose

from fastbtl import fit, load
from tests.model import test_races as races
from tests.results.test_update import COLUMNS, FEATURES, GAMES

SIDES = "--a red --b blue"
POINTS = "--score-a for --score-b against"


def table(done):
    assert done.code == 0, done.err
    return pl.read_csv(io.StringIO(done.out))


@pytest.fixture(autouse=True)
def _files(run):
    GAMES.write_csv("all.csv")
    GAMES[:200].write_csv("first.csv")
    GAMES[200:].write_csv("rest.csv")


def test_teams_are_fitted_forecast_and_evaluated(run):
    teams = "--a red --a red2 --b blue --b blue2"
    expected = fit("all.csv", **COLUMNS | {"a": ["red", "red2"], "b": ["blue", "blue2"]})
    assert_allclose(
        table(run(f"fit all.csv {teams} {POINTS} --save r --format csv"))["score"], expected.to_frame()["score"]
    )
    forecast = expected.predict(GAMES["red", "red2"], GAMES["blue", "blue2"])
    assert_allclose(table(run(f"predict r all.csv {teams} --format csv"))["share"], forecast)
    held_out = table(run(f"evaluate all.csv {teams} {POINTS} --format csv"))
    assert held_out["a"][0] == " & ".join(GAMES["red", "red2"].row(0))
    Path("next.csv").write_text("a,b\np1 & p2,p3 & p4\n")
    assert "if it is a whole team, pass --members" in run("predict r next.csv").err
    for command in ("diagnose", "suggest"):
        assert "cannot be combined with teams" in run(f"{command} all.csv {teams} {POINTS}").err


def test_fixtures_are_written_as_the_teams_were(run):
    Path("doubles.csv").write_text("winner,loser\nAnn & Bo,Cy & Di\nAnn & Cy,Bo & Di\n")
    Path("next.csv").write_text("a,b\nBo&Ann,Di&Cy\nAnn & Ed,Bo & Cy\n")
    run("fit doubles.csv --members & --save r")
    assert "line 3: unknown item 'Ed'" in run("predict r next.csv").err
    assert_allclose(
        table(run("predict r next.csv --unknown prior --format csv"))["share"][0],
        load("r").predict("Ann & Bo", "Cy & Di"),
    )


def test_races_are_fitted_forecast_and_evaluated(run):
    races.TABLE.write_csv("races.csv")
    reading = "races.csv --entrant driver --entrant car --code DNF=last --date day --drift 0.5"
    printed = run(f"fit {reading} --top 2 --save r").out.splitlines()
    assert [line.split()[2] for line in printed[:5]] == ["role", "driver", "driver", "car", "car"]
    assert printed[5].startswith("... 9 more")

    races.TABLE[:12].reverse().drop("position")[[0, 6, 1, 7, 2, 8, 3, 9, 4, 10, 5, 11]].write_csv("grid.csv")
    chances = table(run("predict r grid.csv --format csv"))
    for _, field in chances.group_by("race"):
        assert_allclose(field["win"], load("r").win_chances(field["driver", "car"]))
    races.TABLE[:6].drop("position", "car").write_csv("drivers.csv")
    assert "what this table lacks is taken to be equal" in run("predict r drivers.csv").err
    assert "predicted from later games too" in run(f"evaluate {reading}").err
    assert "drawing lots scores 1.7918" in run(f"evaluate {reading}").out


def test_margins_are_forecast_in_points(run):
    assert "spread of a margin" in run(f"fit all.csv {SIDES} {POINTS} --model margin --save r").out
    assert_allclose(
        table(run(f"predict r rest.csv {SIDES} --format csv"))["margin"], load("r").margin(*GAMES[200:]["red", "blue"])
    )


def test_features_come_from_a_file_that_is_never_overwritten(run):
    pl.DataFrame(FEATURES).write_csv("players.csv")
    line = f"fit first.csv {SIDES} {POINTS} --features players.csv"
    assert f"height: {fit(GAMES[:200], **COLUMNS, features=FEATURES).coef['height']:+.4g}" in run(line).out
    assert "never overwritten" in run(f"{line} -o players.csv").err


def test_an_update_shows_what_moved_and_may_replace_its_result(run):
    settings = f"{SIDES} {POINTS} --date day --drift 0.5 --covariate x --where court=clay --where court=carpet"
    run(f"fit first.csv {settings} --save r")
    whole = table(run(f"fit all.csv {settings} --versus r --format csv"))
    updated = table(run("update r rest.csv --save r --format csv"))
    assert updated["item", "rank_change"].equals(whole["item", "rank_change"])
    assert_allclose(updated["score", "score_change"], whole["score", "score_change"], atol=1e-6)
    assert "new" in load("r").items
    assert "never overwritten" in run("update r rest.csv -o r --format csv").err


def test_an_update_points_out_a_misspelt_item(run):
    Path("earlier.csv").write_text("winner,loser\nBrazil,Peru\nPeru,Brazil\n")
    Path("later.csv").write_text("winner,loser\nbrazil,Peru\nPeru,brazil\n")
    run("fit earlier.csv --save r")
    assert "'Brazil' and 'brazil'" in run("update r later.csv").err


def test_a_saved_result_of_any_name_is_frozen(run):
    settings = f"{SIDES} {POINTS} --covariate x --model davidson"
    run(f"fit first.csv {settings} --save r")
    run(f"fit rest.csv {settings} --fixed r --save later")
    assert (load("later").coef, load("later").draw) == (load("r").coef, load("r").draw)
    assert "give the same model" in run(f"fit rest.csv {SIDES} {POINTS} --fixed r").err
    assert "ranked probability" in run(f"evaluate all.csv {settings}").out
