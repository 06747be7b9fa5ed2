import re
import shlex
import shutil
import sys
from pathlib import Path

import choix
import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

from fastbtl import Comparisons, first_pairs, fit
from fastbtl.cli import main
from fastbtl.reading.roles import layouts

ROOT = Path(__file__).parents[1]
PAGES = {page.stem: page.read_text("utf-8") for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}
EXAMPLES = {
    f"{name}-{number}": code
    for name, text in PAGES.items()
    for number, code in enumerate(re.findall(r"^```python\n(.*?)^```", text, re.S | re.M))
}


def commands_in(text):
    """Whole lines and inline code, except patterns such as `fastbtl fit FILE`."""
    found = re.findall(
        r"(?:^|&& |`)fastbtl ((?:demo|fit|update|predict|evaluate|diagnose|suggest)\b[^`\n]*)", text, re.M
    )
    return [line for line in found if " " in line and not re.search("FILE|RESULT", line)]


def verdicts(a, b, rng, **columns):
    won = np.log((a + 1) / (b + 1)) + rng.logistic(size=len(a)) > 0
    return pl.DataFrame({"a": a, "b": b, "winner": np.where(won, a, b), **columns})


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """Every file that the manual names."""
    folder, rng, rows = tmp_path_factory.mktemp("manual"), np.random.default_rng(0), 2000
    a = rng.integers(8, size=rows)
    b, days = (a + rng.integers(1, 8, rows)) % 8, np.datetime64("2022-01-01") + np.sort(rng.integers(1000, size=rows))
    names = np.array(["GPT 4", *(f"Model {letter}" for letter in "BCDEFGH")])
    side = np.digitize((a - b) / 4 + rng.logistic(size=rows), [-0.5, 0.5])
    votes = pl.DataFrame({"left": names[a], "right": names[b], "winner": np.array(["right", "tie", "left"])[side]})
    votes = votes.with_columns(worker=rng.integers(30, size=rows), prompt=a * b % 3, longer=rng.normal(size=rows))
    league = pl.DataFrame({"home": names[a], "away": names[b], "result": np.array(list("ADH"))[side], "date": days})
    tennis = {"winner_id": a, "loser_id": b, "winner_name": names[a], "loser_name": names[b], "tourney_date": days}
    essays = np.asarray(first_pairs(range(500), 4), int)
    entry = np.arange(400)
    races = pl.DataFrame(
        {"race": entry // 8, "driver": names[entry % 8], "car": entry // 2 % 4, "date": days[entry // 8 * 40]}
    )
    races = races.with_columns(position=np.ravel([rng.permutation([*"123456", "DNF", "DNS"]) for _ in range(50)]))
    tables = {
        "votes": votes[:1500],
        "more_votes": votes[1500:],
        "league": league,
        "games": league,
        "this_week": league[-20:],
        "tennis": pl.DataFrame(tennis | {"surface": np.array(["clay", "grass"])[a * b % 2]}),
        "fixtures": pl.DataFrame({"player_a": ["GPT 4", "3"], "player_b": ["Model B", "A newcomer"]}),
        "judged": verdicts(*essays, rng, judge=rng.integers(12, size=1000)),
        "next_year": verdicts(a, b + 500, rng),
        "picks": pl.DataFrame({"first": names[a], "second": names[b], "third": "New", "picked": names[a]}),
        "bouts": pl.DataFrame({"red": names[a], "blue": names[b], "won": np.array(["Blue", "NC", "Red"])[side]}),
        "doubles": pl.DataFrame(
            {"winner1": a, "winner2": 8 + a * b % 5, "loser1": b, "loser2": 13 + b % 3, "date": days}
        ),
        "scores": league.select("home", "away", "date", home_score=20 + a + side, away_score=20 + b),
        "teams": pl.DataFrame({"item": names, "budget": rng.normal(size=8)}),
        "races": races,
    }
    for name, table in tables.items():
        table.write_csv(folder / f"{name}.csv")
    (folder / "essays.txt").write_text("".join(f"{essay}\n" for essay in range(500)))
    (folder / "votes").mkdir()
    votes.write_parquet(folder / "votes" / "all.parquet")
    return folder


@pytest.fixture
def run(files, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(shutil.copytree(files, tmp_path / "files"))

    def call(line):
        line = line.replace("tcp://SCHEDULER:8786", "local").replace("/data/", "")
        monkeypatch.setattr(sys, "argv", ["fastbtl", *shlex.split(line)])
        with pytest.raises(SystemExit) as stop:
            main()
        out, err = capsys.readouterr()
        assert not stop.value.code, (line, err)
        return out

    return call


@pytest.mark.parametrize("name", EXAMPLES)
def test_examples_run_and_print_what_the_manual_shows(name, capsys):
    exec(EXAMPLES[name], {})
    after = PAGES[name.rpartition("-")[0]].partition(f"{EXAMPLES[name]}```\n")[2]
    if shown := re.match(r"\n```text\n(.*?)```", after, re.S):
        assert capsys.readouterr().out == shown[1]


@pytest.mark.parametrize("name", [name for name, text in PAGES.items() if commands_in(text) and name != "examples"])
def test_commands_run(name, run):
    for line in commands_in(PAGES[name]):
        run(line)


@pytest.mark.parametrize("command", ["", "demo", "fit", "update", "predict", "evaluate", "diagnose", "suggest"])
def test_the_commands_in_the_help_run(command, run):
    examples = " ".join(run(f"{command} --help").partition("Examples:")[2].split())
    run("fit league.csv --save league.fastbtl")
    Path("fixtures.csv").write_text("home,away\nGPT 4,Model B\n")
    assert examples
    for line in f" {examples}".split(" fastbtl ")[1:]:
        run(line)


def run_job(heading, run):
    return [run(line) for line in commands_in(PAGES["examples"].partition(f"## {heading}")[2].partition("\n## ")[0])]


def test_the_arena(run):
    changes = run_job("An arena", run)[2].splitlines()
    assert "GPT 4" in Path("board.html").read_text("utf-8")
    assert "| GPT 4 | 0.0000 | 1000 |" in Path("board.md").read_text("utf-8")
    assert changes[0].split()[-2:] == ["change", "places"]
    assert "Model H" in changes[1]


def test_the_tour(run):
    assert "Model B" in run_job("A tour", run)[0]
    tour = fit("tennis.csv", date="tourney_date", drift=0.6, prior=0.5)
    expected = tour.predict([0, 3], [1, 99], unknown="prior", shrink=True)
    assert_allclose(pl.read_csv("next_week.csv")["share"], expected)


def test_the_judging_study(run):
    printed = "".join(run_job("A judging study", run))
    first, second = (np.sort(pl.read_csv(f"{name}.csv")["a", "b"].to_numpy()) for name in ("round1", "next_round"))
    assert np.bincount(first.ravel()).tolist() == [4] * 500
    assert (len(second), np.bincount(second.ravel()).max()) == (250, 2)
    assert not set(map(tuple, np.sort(pl.read_csv("judged.csv")["a", "b"].to_numpy()))) & set(map(tuple, second))
    assert "reliability" in printed
    assert "judges that fit worst" in printed


def test_the_league(run):
    assert "Model H" in run_job("A league", run)[0]


@pytest.mark.parametrize("name", PAGES)
def test_links_lead_somewhere(name):
    folder = ROOT if name == "README" else ROOT / "docs"
    assert [each for each in re.findall(r"\]\(([^)#:]+)[#)]", PAGES[name]) if not (folder / each).exists()] == []


def test_the_manual_lists_exactly_the_layouts():
    section = PAGES["input"].partition("## Layouts that need no flags")[2].partition("\n## ")[0]
    listed = re.findall(r"`([^`]+)`", "".join(re.findall(r"^\|.*", section, re.M)))
    known = [", ".join(sides) for sides in layouts.SIDES]
    known += [", ".join(results.roles.values()) for results in layouts.RESULTS]
    assert sorted(listed) == sorted(known + [name for names in layouts.FINISHERS.values() for name in names])


def test_the_prior_is_twice_the_penalty_of_choix():
    pairs = [(0, 1), (0, 1), (1, 2), (2, 0), (3, 2)]
    result = fit(Comparisons.from_pairs(pairs), method="mle", prior=0.6)
    assert_allclose(result.scores, choix.opt_pairwise(4, pairs, alpha=0.3), atol=1e-4)
