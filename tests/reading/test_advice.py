"""A refusal offers a command only if that reads the file, and reads it rightly."""

import io
import re
import shlex
import sys

import numpy as np
import polars as pl
import pytest

from fastbtl import DataError, read
from fastbtl.cli import main
from tests.reading.games import points


@pytest.fixture
def advice():
    """Lift the ban on advice that the other tests are under."""


@pytest.fixture
def run(monkeypatch, capsys):
    def call(*words):
        monkeypatch.setattr(sys, "argv", ["fastbtl", *map(str, words)])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code or 0, *capsys.readouterr()

    return call


def advised_points(path, **options):
    """Follow the advice of a refusal in Python, if it gives any."""
    with pytest.raises(DataError, match="Columns found") as refusal:
        read(path, **options)
    if "Try: " not in str(refusal.value):
        return None
    return points(read(path, **options, **eval(f"dict({str(refusal.value).partition('Try: ')[2]})")))


SETTLED = [
    "Aff,Neg,Win\nOak,Yew,Aff\nYew,Oak,Neg\nOak,Yew,Neg\n",
    "Match Winner,it's blue,red $HOME\nOak,Oak,Yew\nOak,Yew,Oak\nYew,Yew,Oak\n",
    'result,"the ""first""",second\\\nOak,Oak,Yew\nOak,Yew,Oak\nYew,Yew,Oak\n',
    "Cup ties\n\nRed;Blue;Victor\nOak;Yew;Oak\nYew;Oak;Oak\nOak;Yew;Yew\n",
]


@pytest.mark.parametrize("content", SETTLED)
def test_the_command_that_is_offered_gives_the_right_board(content, saved, run):
    path = saved(content.encode("utf-16"), "it's a file.csv")
    code, _, said = run("fit", path, "--encoding", "utf-16", "--format", "csv", "--counts")
    assert code == 2
    program, *words = shlex.split(re.search("Try: (.*)", said)[1])
    code, board, _ = run(*words)
    assert (program, code) == ("fastbtl", 0)
    assert pl.read_csv(io.StringIO(board))["item", "wins"].rows() == [("Oak", 2), ("Yew", 1)]
    assert advised_points(path, encoding="utf-16") == {"Oak": 2, "Yew": 1}


UNSETTLED = {
    "a toss beside the winner": "x,y,toss_winner,match_winner\nOak,Yew,Yew,Oak\nYew,Oak,Oak,Oak\n",
    "a toss alone": "x,y,toss_winner,margin\nOak,Yew,Yew,5 runs\nYew,Oak,Oak,2 wickets\n",
    "a loser": "x,y,loser\nOak,Yew,Yew\nYew,Oak,Oak\n",
    "words for no named side": "rival,club,result\nOak,Yew,win\nYew,Oak,loss\n",
    "codes": "R_fighter,B_fighter,Winner\nOak,Yew,Red\nYew,Ash,Blue\n",
    "codes that are also ids": "x,y,winner\n2,1,1\n1,2,1\n",
    "points for no named side": "x,y,pts,opp_pts\nOak,Yew,1,2\nYew,Oak,3,0\n",
    "no result": "x,y\nOak,Yew\nYew,Ash\n",
    "three on offer": "x,y,z,choice\nOak,Yew,Ash,Oak\nYew,Ash,Oak,Ash\n",
    "a row for each side": "opponent,team,winner\nOak,Yew,Oak\nYew,Oak,Oak\n",
    "a fault far down": "x,y,winner\n" + "Oak,Yew,Oak\nOak,Yew,Yew\n" * 300 + "Oak,Yew,Ash\n",
    "a doubtful count": "x,y,winner,weight\nOak,Yew,Oak,70\nOak,Yew,Yew,80\n",
    "rows that may not count": "x,y,winner,valid\nOak,Yew,Oak,yes\nOak,Yew,Yew,no\n",
    "points that may be a ranking's": "p1,p2,p1_points,p2_points,p1_won\nOak,Yew,100,200,1\nYew,Oak,200,100,0\n",
    "a table of losses": "loser,Oak,Yew\nOak,0,1\nYew,9,0\n",
    "a table of scores": ",Oak,Yew\nOak,,2-1\nYew,0-0,\n",
}


@pytest.mark.parametrize("name", UNSETTLED)
def test_no_command_is_offered_where_the_file_leaves_a_doubt(name, saved):
    assert advised_points(saved(UNSETTLED[name])) is None


def test_no_command_is_offered_for_one_file_of_several(saved, run):
    files = saved("winner,loser\nOak,Yew\n"), saved(SETTLED[0], "debates.csv")
    for words in (["fit", *files], ["evaluate", files[0], "--test", files[1]]):
        code, _, said = run(*words)
        assert (code, "Columns found" in said, "Try" in said) == (2, True, False)


def test_advice_on_random_tables_is_never_wrong(saved):
    rng = np.random.default_rng(0)
    offered = 0
    for _ in range(150):
        first, second = np.transpose([rng.permutation(["Oak", "Yew", "Ash", "Elm"])[:2] for _ in range(12)])
        won = rng.random(12) < 0.5
        possible = {
            "winner": np.where(won, first, second),
            "verdict": np.where(won, "red", "blue"),
            "result": np.where(won, "win", "loss"),
            "red_score": 1 + won,
            "blue_score": 2 - won,
            "toss_winner": np.where(rng.random(12) < 0.5, first, second),
            "beaten": np.where(won, second, first),
        }
        columns = {"red": first, "blue": second} | {name: each for name, each in possible.items() if rng.random() < 0.4}
        found = advised_points(saved(pl.DataFrame(columns).select(rng.permutation(list(columns))).write_csv()))
        if found is not None:
            offered += 1
            assert found == {item: np.sum(possible["winner"] == item) for item in found}
    assert offered > 20
