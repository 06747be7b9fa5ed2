import csv
import io
import json
import math
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest

import fastbtl
from tests.results.examples import GAMES

COMMAND = [sys.executable, "-m", "fastbtl"]


def test_the_table_and_the_columns_used(run):
    code, out, err = run("fit games.csv --top 2")
    assert code == 0
    assert out.splitlines()[:3] == [
        "rank  item   score  games",
        "   1  A     0.6931     30",
        "   2  B     0.0000     33",
    ]
    assert "1 more" in out
    assert "a=item_a, b=item_b, wins_a=wins_a, wins_b=wins_b" in err


def test_exports_hold_every_item_at_full_precision(run):
    result = fastbtl.fit("games.csv", method="mle", prior=0.5)
    line = "fit games.csv --method mle --prior 0.5 --intervals --elo --top 1"
    frames = [
        pl.read_csv(run(f"{line} --format csv").out.encode()),
        pl.DataFrame(json.loads(run(f"{line} --format json").out)),
    ]
    for name, load in (("o.csv", pl.read_csv), ("o.json", pl.read_json), ("o.parquet", pl.read_parquet)):
        assert run(f"{line} -o {name}").out == ""
        frames.append(load(name))
    for frame in frames:
        assert frame["item", "rank", "component"].rows() == [("A", 1, 0), ("B", 2, 0), ("C", 3, 0)]
        assert frame["score"].to_list() == result.scores.tolist()
        assert frame["low"].to_list() == result.interval()[0].tolist()
        assert frame["elo"].to_list() == result.elo().tolist()


def test_labels_stay_text(run, tmp_path):
    labels = ["=1+1", "@x", "-2+3", "-7", "[red]x[/red]", "\x1b[31mx", "$\\oops{$", "<b>"]
    pl.DataFrame({"winner": labels[:-1], "loser": labels[1:]}).write_csv("odd.csv")
    written = [row["item"] for row in csv.DictReader(io.StringIO(run("fit odd.csv --format csv").out))]
    assert written == ["'=1+1", "'@x", "'-2+3", *labels[3:]]
    assert [row["item"] for row in json.loads(run("fit odd.csv --format json").out)] == labels
    code, table, _ = run("fit odd.csv --plot odd.svg")
    assert code == 0
    assert "[red]x[/red]" in table
    assert "\x1b" not in table
    assert "oops" in (tmp_path / "odd.svg").read_text()


def test_covariates_imply_maximum_likelihood(run, tmp_path):
    (tmp_path / "league.csv").write_text("home,away,wins_a,wins_b\nA,B,3,1\nB,A,3,1\n")
    assert f"home: +{math.log(3):.4g}" in run("fit league.csv --home-advantage").out
    assert "need --method mle" in run("fit league.csv --home-advantage --method lsq").err


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("fit absent.csv", "absent.csv"),
        ("fit games.csv --a first --b item_b", "no column 'first'"),
        ("fit games.csv --method best", "unknown --method"),
        ("fit games.csv --prior=-1", "prior must be"),
        ("fit games.csv --method asr --intervals", "no standard errors"),
        ("fit games.csv --half-life 5", "--half-life needs --date"),
        ("fit games.csv -o ./games.csv", "never overwritten"),
        ("fit games.csv -o nowhere/out.csv", "does not exist"),
        ("fit games.csv -o out.txt", ".parquet"),
        ("fit games.csv --plot out.bmp", ".png"),
        ("demo --family ring", "unknown family"),
    ],
)
def test_bad_input_exits_with_one_message_and_changes_nothing(run, tmp_path, line, message):
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    code, out, err = run(line)
    assert (code, out, err.count("error:")) == (2, "", 1)
    assert message in err
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_a_failed_write_keeps_the_old_file(run, tmp_path, monkeypatch):
    def full(descriptor):
        raise OSError(28, "No space left on device")

    (tmp_path / "out.csv").write_text("old")
    monkeypatch.setattr("os.fsync", full)
    assert "No space left" in run("fit games.csv -o out.csv").err
    assert (tmp_path / "out.csv").read_text() == "old"
    assert len(list(tmp_path.iterdir())) == 2


@pytest.mark.parametrize(
    ("module", "line", "extra"),
    [
        ("matplotlib.axes", "fit games.csv --plot p.png", "plot"),
        ("dask.dataframe", "fit games.csv --scheduler local", "dask"),
        ("fastexcel", "fit games.xlsx", "xlsx"),
    ],
)
def test_a_missing_extra_says_how_to_install_it(run, tmp_path, monkeypatch, module, line, extra):
    (tmp_path / "games.xlsx").touch()
    for name in [name for name in sys.modules if name.startswith(("fastbtl.plot", "fastbtl.distributed"))]:
        monkeypatch.delitem(sys.modules, name)
    monkeypatch.setitem(sys.modules, module, None)
    code, _, err = run(line)
    assert code == 2
    assert re.search(rf"pip install .*\[{extra}\]", err)


def test_diagnose_a_path(run):
    """Resistances 1, 1 and 2 give R_avg = 4 / 9; the link of 3 games has 10 times the variance of that of 30."""
    lines = [" ".join(line.split()) for line in run("diagnose games.csv").out.splitlines()]
    assert "average resistance 0.4444" in lines
    assert "maximum resistance 2, between 'A' and 'C'" in lines
    assert lines[-2:] == ["B C 3 90.91% the only link", "A B 30 9.09% the only link"]


def test_diagnose_shows_a_cycle(run):
    Path("cycle.csv").write_text("a,b,wins_a,wins_b\nrock,scissors,90,10\nscissors,paper,90,10\nrock,paper,10,90\n")
    lines = [" ".join(line.split()) for line in run("diagnose cycle.csv").out.splitlines()]
    assert "paper rock 100 90.0% 50.0% 8.00" in lines
    assert any(line.startswith("cyclic disagreement 64.00") for line in lines)


def test_suggest_goes_to_the_least_known_item(run):
    rows = json.loads(run("suggest games.csv -n 3 --format json").out)
    assert ["C" in row.values() for row in rows] == [True] * 3


def test_the_demo_predicts_its_own_error(run):
    figures = dict(re.findall(r"^(error|predicted) +([0-9.]+)", run("demo --pairs 20000 --games 200").out, re.M))
    assert float(figures["error"]) == pytest.approx(float(figures["predicted"]), rel=0.15)


def test_version_and_help(run):
    assert run("--version").out == f"fastbtl {fastbtl.__version__}\n"
    assert "Examples" in run("fit --help").out


def test_a_closed_pipe_is_quiet():
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([*COMMAND, "fit", "-"], **pipes) as process:
        process.stdout.close()
        process.stdin.write(b"winner,loser\nA,B\nB,A\n")
        process.stdin.close()
        assert b"Error" not in process.stderr.read()
    assert process.returncode == 0


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
def test_ctrl_c_is_clean():
    pipes = dict.fromkeys(("stdin", "stderr"), subprocess.PIPE)
    with subprocess.Popen(
        [*COMMAND, "fit", "-"], **pipes, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    ) as process:
        process.stdin.write(b"A,B\n" * 10**6)  # returns only once the program is reading
        process.send_signal(signal.SIGINT)
        assert b"Traceback" not in process.communicate()[1]
    assert process.returncode == 130


def board_of(ran):
    assert ran.code == 0, ran.err
    return pl.read_csv(io.StringIO(ran.out))


@pytest.mark.parametrize(("counts", "method"), [("60,40", "least squares (lsq)"), ("6,4", "maximum likelihood (mle)")])
def test_the_board_names_the_method_that_was_chosen(run, tmp_path, counts, method):
    (tmp_path / "games.csv").write_text(f"a,b,wins_a,wins_b\nA,B,{counts}\n")
    assert f"method: {method}" in run("fit games.csv").out
    assert f"method: {method}" in run("fit games.csv --format csv").err
    assert method in run("fit games.csv --format html").out


def test_a_column_of_counts_is_used_or_refused(run, tmp_path):
    (tmp_path / "counted.csv").write_text("winner,loser,count\nA,B,1\nB,A,9\n")
    (tmp_path / "bouts.csv").write_text("winner,loser,weight\nA,B,61\nB,A,90\n")
    ran = run("fit counted.csv --format csv")
    assert "weights=count" in ran.err
    assert board_of(ran)["strength"].to_list() == pytest.approx([0.9, 0.1])
    assert re.search("--weights weight.*--no-weights", " ".join(run("fit bouts.csv").err.split()))
    assert board_of(run("fit bouts.csv --no-weights --format csv"))["score"].to_list() == [0, 0]


@pytest.mark.parametrize(("model", "cedar"), [("logit", 2653.9), ("probit", 2654.7)])
def test_anchors_may_be_elo_ratings_in_a_column_of_that_name(run, tmp_path, model, cedar):
    (tmp_path / "engines.csv").write_text("a,b,wins_a,wins_b\nCedar,Alder,30,70\nCedar,Birch,55,45\n")
    (tmp_path / "elo.csv").write_text("item,elo\nAlder,2800\nBirch,2620\n")
    (tmp_path / "score.csv").write_text("item,score\nAlder,2800\nBirch,2620\n")
    board = board_of(run(f"fit engines.csv --fixed elo.csv --model {model} --elo --format csv"))
    assert board["elo"].to_list() == pytest.approx([2800, cedar, 2620], abs=0.1)
    refused = run("fit engines.csv --fixed score.csv")
    assert (refused.code, "column called elo" in " ".join(refused.err.split())) == (2, True)


def test_predict_assumes_a_home_side_only_where_it_is_told_of_one(run, tmp_path):
    (tmp_path / "league.csv").write_text("home,away,wins_a,wins_b\nA,B,8,2\nB,A,5,5\n")
    (tmp_path / "plain.csv").write_text("a,b\nA,B\n")
    (tmp_path / "venue.csv").write_text("home,away\nA,B\n")
    run("fit league.csv --home-advantage --save league.fastbtl")
    neutral = run("predict league.fastbtl plain.csv --format csv")
    assert "neutral ground" in " ".join(neutral.err.split())
    assert board_of(neutral)["share"][0] == pytest.approx(2 / 3)
    for fixtures, column in (("venue.csv", "home"), ("plain.csv --home-advantage", "a")):
        ran = run(f"predict league.fastbtl {fixtures} --format csv")
        assert f"home: {column}" in ran.err
        assert board_of(ran)["share"][0] == pytest.approx(0.8)


def test_choices_from_the_command_line(run):
    Path("picks.csv").write_text("x,y,pick\nA,B,A\nB,A,A\nA,B,B\n")
    board = board_of(run("fit picks.csv --chosen pick --shown x --shown y --format csv"))
    assert board["strength"].to_list() == pytest.approx([2 / 3, 1 / 3])


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX modes and links")
@pytest.mark.parametrize("flag", ["-o", "--save"])
def test_an_output_respects_the_file_that_it_replaces(run, tmp_path, monkeypatch, flag):
    target = tmp_path / "out.csv"
    target.write_text("old")
    target.chmod(0o444)
    assert "it is read-only" in run(f"fit games.csv {flag} out.csv").err
    assert target.read_text() == "old"

    modes = []
    monkeypatch.setattr("os.fsync", lambda draft: modes.append(os.fstat(draft).st_mode & 0o777))
    target.chmod(0o600)
    assert run(f"fit games.csv {flag} out.csv").code == 0
    assert [*modes, target.stat().st_mode & 0o777] == [0o600, 0o600]

    Path("loop.csv").symlink_to("loop.csv")
    for line in (f"fit games.csv {flag} loop.csv", f"fit loop.csv {flag} out.csv"):
        code, _, said = run(line)
        assert (code, said.count("error:"), "symbolic links" in said) == (2, 1, True)


def test_drift_with_groups_goes_from_a_file_to_a_board_and_forecasts(run):
    GAMES.write_csv("topics.csv")
    expected = fastbtl.fit(GAMES, date="date", group="topic", drift=0.5, group_sd=0.4)
    line = "fit topics.csv --date date --group topic --drift 0.5 --group-sd 0.4"
    table = run(f"{line} --save saved.fastbtl --history history.csv").out
    assert table.splitlines()[0].split()[-2:] == ["code", "poetry"]
    assert table.splitlines()[-2:] == ["drift: 0.5 a year", "spread between groups: 0.4"]
    assert pl.read_csv("history.csv")["score"].to_list() == pytest.approx(expected.history()["score"].to_list())

    board = pl.read_csv(run(f"{line} --intervals --format csv").out.encode()).filter(group="poetry")
    of_poetry = expected.group("poetry").to_frame(intervals=True)
    assert board["score", "stderr"].to_numpy() == pytest.approx(of_poetry["score", "stderr"].to_numpy())

    Path("fixtures.csv").write_text("a,b,date,group\n0,1,2024-03-15,poetry\n0,1,2025-01-01,\n")
    forecasts = pl.read_csv(run("predict saved.fastbtl fixtures.csv --shrink --format csv").out.encode())
    shares = expected.predict(0, 1, date=["2024-03-15", "2025-01-01"], group=["poetry", None], shrink=True)
    assert forecasts["share"].to_numpy() == pytest.approx(shares)


def test_predict_never_falls_back_on_the_overall_scores_in_silence(run):
    result = fastbtl.fit(GAMES, group="topic", group_sd=0.4)
    result.save("saved.fastbtl")
    Path("fixtures.csv").write_text("a,b,topic\n0,1,poetry\n0,1,Poetry\n")
    line = "predict saved.fastbtl fixtures.csv --format csv"
    assert "no group is given" in run(line).err

    refused = run(f"{line} --group topic")
    assert refused.code
    assert re.search(r"line 3: unknown group 'Poetry'; this fit has 'code'", refused.err)

    allowed = run(f"{line} --group topic --unknown prior")
    assert "no group is given" not in allowed.err
    expected = [result.predict(0, 1, group="poetry"), result.predict(0, 1)]
    assert pl.read_csv(allowed.out.encode())["share"].to_list() == pytest.approx(expected)


def test_the_table_has_room_for_the_groups_with_most_games(run):
    rows = (f"A,B,{number + 1},1,g{number:02}\n" for number in range(16))
    Path("many.csv").write_text("item_a,item_b,wins_a,wins_b,kind\n" + "".join(rows) + "A,B,50,50,\n")
    heading, *_ = run("fit many.csv --group kind --group-sd 0.3").out.splitlines()
    assert heading.split()[4:] == [f"g{number:02}" for number in range(2, 16)]


@pytest.mark.parametrize("content", ["", "item\n"])
def test_an_empty_list_of_items_is_refused(run, content):
    Path("items.txt").write_text(content)
    refusal = run("suggest games.csv --items items.txt")
    assert (refusal.code, "items.txt: it lists no items" in refusal.err) == (2, True)


@pytest.mark.skipif(not os.path.isdir("/dev/fd"), reason="a pipe has no path here")
@pytest.mark.parametrize("content", [b"W\nX\nY\nZ\n", b"item,kind\nW,p\nX,p\nY,q\nZ,q\n"])
def test_a_list_of_items_may_come_through_a_pipe(run, content):
    outlet, inlet = os.pipe()
    with open(outlet, "rb"):
        os.write(inlet, content)
        os.close(inlet)
        schedule = run(f"suggest --items /dev/fd/{outlet} --per-item 2 --format csv")
    assert sorted(re.findall("[W-Z]", schedule.out)) == list("WWXXYYZZ")
    assert set(re.split(r"[,\n]", schedule.out.strip())) == set("abWXYZ")


def test_the_demo_writes_its_files_again_but_over_no_other(run):
    assert [run("demo --write new/folder").code, run("demo --write new/folder").code] == [0, 0]
    Path("votes.csv").write_text("my own")
    refusal = run("demo --write .")
    assert (refusal.code, "votes.csv exists" in refusal.err) == (2, True)
    assert (Path("votes.csv").read_text(), Path("league.csv").exists()) == ("my own", False)
    assert "cannot write votes.csv" in run("demo --write votes.csv").err
    assert "--write cannot be combined with --pairs" in run("demo --write other --pairs 100").err
