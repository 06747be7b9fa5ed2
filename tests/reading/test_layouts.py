"""Files of the kinds that people really have: each gives the right games, a warning, or a message that leads there."""

import bz2
import gzip
import io
import json
import lzma
import warnings
import zipfile

import choix
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose

from fastbtl import Choices, Comparisons, DataError, DataWarning, fit, read
from tests.reading.games import points


def lines(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


VOTES = [{"model_a": "A", "model_b": "B", "winner": f"model_{side}"} for side in "aab"]
PGN = "".join(
    f'[Event "x"]\n[Date "2024.03.0{day}"]\n[White "{a}"]\n[Black "{b}"]\n[Result "{result}"]\n\n{moves}{result}\n\n'
    for day, a, b, result, moves in [(2, "A", "B", "1-0", "1. e4 {\n[%clk 1:00]} "), (9, "B", "A", "1/2-1/2", "")]
)
ORDERS = "# NUMBER VOTERS: 7\n" + "".join(f"# ALTERNATIVE NAME {at}: {name}\n" for at, name in enumerate("ABC", 1))
ORDERS += "5: 1,2,3\n2: 2,3,1\n"
MATRIX = ",A,B,C\nA,,3,2\nB,1,,2\nC,1,1,\n"
READABLE = [
    ("g.csv", "winner,loser,Draw\nA,B,TRUE\nA,B,TRUE\nA,B,TRUE\nB,A,FALSE\n", {}, {"A": 1.5, "B": 2.5}),
    ("g.csv", "winner,loser,draw\nA,B,main\nA,B,qualifying\n", {}, {"A": 2, "B": 0}),
    ("g.csv", "team1,team2,score1,score2\nA,B,0,2\nA,B,3,3\n", {}, {"A": 0.5, "B": 1.5}),
    ("g.csv", "team1,team2,score1,score2\nA,B,0,2\nA,B,3,3\n", {"a": "team1", "b": "team2"}, {"A": 0.5, "B": 1.5}),
    (
        "g.csv",
        "model_a,model_b,winner_model_a,winner_model_b,winner_tie\nA,B,1,0,0\nA,B,0,0,1\nB,A,0,1,0\n",
        {},
        {"A": 2.5, "B": 0.5},
    ),
    ("g.csv", "judge,candidate_chosen,candidate_not_chosen\nj,1,2\nj,1,2\nk,2,1\n", {}, {"1": 2, "2": 1}),
    (
        "g.csv",
        "home_team_id,away_team_id,result\nA,B,home team win\nA,B,away team win\nB,A,away team win\n",
        {},
        {"A": 2, "B": 1},
    ),
    ("g.csv", "black,white,result\nA,B,B+R\nB,A,W+2.5\nB,A,B+T\n", {}, {"A": 2, "B": 1}),
    (
        "g.csv",
        "R,L,Winner\nA,B,Red\nA,B,Even\nB,A,Blue\nB,A,Draw\n",
        {"a": "R", "b": "L", "codes": {"Red": "a", "Blue": "b", "Even": "draw"}},
        {"A": 3, "B": 1},
    ),
    ("g.csv", "Team 1,FT,Team 2\nA,2-1,B\nB,10\N{EN DASH}9,C\nC,1 : 1,A\n", {}, {"A": 1.5, "B": 1, "C": 0.5}),
    ("g.csv", "home,away,pts\nA,B,2-1\n", {"a": "away", "b": "home", "score": "pts"}, {"A": 1, "B": 0}),
    ("g.csv", "winner,loser,valid\nA,B,yes\nB,A,no\nA,B,TRUE\n", {"where": {"valid": "yes"}}, {"A": 2, "B": 0}),
    ("g.txt", "A B\nA  B\nB A\n", {"header": False, "separator": " ", "a": 1, "b": "2"}, {"A": 2, "B": 1}),
    ("g.csv", MATRIX, {"matrix": True}, {"A": 5, "B": 3, "C": 2}),
    ("g.csv", "wins;B;A;Total\nA;3;-;3\nB;x;1,5;1,5\n", {"matrix": True}, {"A": 3, "B": 1.5}),
    ("g.csv", "0,3,\n1,0,\n", {"matrix": True}, {0: 3, 1: 1}),
    ("g.json", json.dumps({"data": {"games": VOTES}}), {}, {"A": 2, "B": 1}),
    ("g.csv", "0,3\n1,0\n", {"matrix": True}, {0: 3, 1: 1}),
    (
        "g.jsonl",
        lines(*({"x": "A", "y": "B", "p": p} for p in (2, 2, 1, 1.5))),
        {"a": "x", "b": "y", "outcome": "p", "codes": {1: "a", "2": "b"}},
        {"A": 1.5, "B": 2.5},
    ),
    (
        "g.jsonl",
        lines(*(vote | {"z": z} for vote, z in zip(VOTES, [np.nan, [{"k": 1}, 2], "s"], strict=True))),
        {},
        {"A": 2, "B": 1},
    ),
    (
        "g.jsonl",
        lines(*[{"chosen": {"text": "p"}, "rejected": {"text": "q"}}] * 2),
        {"a": "chosen.text", "b": "rejected.text"},
        {"p": 2, "q": 0},
    ),
    ("g.json", json.dumps({"name": "x", "matches": VOTES}, indent=1), {}, {"A": 2, "B": 1}),
    (
        "g.json",
        json.dumps({"teams": [{"id": 1}], "rounds": [{"games": VOTES}] * 2}),
        {"records": "rounds.games"},
        {"A": 4, "B": 2},
    ),
    *(
        ("g.json", pd.DataFrame(VOTES).to_json(orient=form), {}, {"A": 2, "B": 1})
        for form in ("columns", "index", "records")
    ),
    ("g.json", pd.DataFrame(VOTES).to_json(orient="table"), {"records": "data"}, {"A": 2, "B": 1}),
    ("g.csv", "race,position,driver,count\n1,1,A,3\n1,2,B,3\n2,1,B,1\n2,2,A,1\n", {}, {"A": 3, "B": 1}),
    ("g.json", json.dumps(pd.DataFrame(VOTES).to_dict("list")), {}, {"A": 2, "B": 1}),
    ("g.csv", "Cup,,,\n,A,B,Pts\nA,0,3,3\nB,1,0,1\n", {"matrix": True}, {"A": 3, "B": 1}),
    ("g.pgn", PGN, {"date": "Date"}, {"A": 1.5, "B": 0.5}),
    (
        "g.pgn",
        "\n".join(line for line in PGN.splitlines() if line[:2].isascii() and '"' in line),
        {},
        {"A": 1.5, "B": 0.5},
    ),
    ("g.soc", ORDERS, {}, {"A": 5, "B": 2, "C": 0}),
    ("g.toi", "3\n1,A\n2,B\n3,C\n7,7,2\n5,{1,2},3\n2,3,1\n", {}, {"A": 2.5, "B": 2.5, "C": 2}),
    ("g.csv", "race,position,driver\n1,2,B\n1,1,A\n2,1,B\n2,2,C\n", {}, {"A": 1, "B": 1, "C": 0}),
]


def zipped(content):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        archive.writestr("inner", content)
    return buffer.getvalue()


SAVED_AS = {
    "": str.encode,
    ".gz": lambda text: gzip.compress(("\ufeff" + text.replace("\n", "\r\n")).encode()),
    ".bz2": lambda text: bz2.compress(("\n" + text.replace("\n", "\n\n")).encode()),
    ".XZ": lambda text: lzma.compress(text.rstrip().replace("\n", "\r").encode()),
}


@pytest.mark.parametrize(("name", "content", "options", "expected"), READABLE, ids=map(str, range(len(READABLE))))
def test_readable_files_however_saved(name, content, options, expected, saved):
    for ending, save in SAVED_AS.items():
        assert points(read(saved(save(content), name + ending), **options)) == expected


def test_an_archive_of_one_file(saved):
    assert points(read(saved(zipped(PGN), "games.zip"))) == {"A": 1.5, "B": 0.5}


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("x,y,pts1,pts2\nA,B,0,2\n", {"a": "x", "b": "y"}, "'pts.' is not used, and 'x' is taken to have won.*score_a"),
        ("x,y,Verdict\nA,B,y\n", {"a": "x", "b": "y"}, "'Verdict' is not used.*outcome"),
        (
            "a,b,x,y,winner_tie\nA,B,1,0,0\nA,B,0,0,1\n",
            {"wins_a": "x", "wins_b": "y"},
            "'winner_tie' is not used.*ties",
        ),
        ("winner,loser,score\nA,B,1-1\n", {}, "'score' is not used.*draws"),
        ("Winner,Loser,PtsW,PtsL\nA,B,17,17\n", {}, "equals.*score_a"),
        ("home,away,HG,AG,status\nA,B,1,0,played\nB,A,0,0,postponed\n", {}, "'status' is not used.*where"),
        ("player1,player2,player3,score1,score2\nA,B,C,1,0\n", {}, "'player3' is not used"),
        ("A,B\nB,A\nwinner,loser\nA,B\n", {}, "line 3, and the rows above it are not read"),
        ("race,horse,position\n1,A,1\n1,B,0\n", {}, "position below 1"),
        ("winner,loser,isValid\nA,B,1\nB,A,0\n", {}, "'isValid' is not used.*where"),
        ("winner,loser,result\nA,B,win\nB,A,draw\n", {}, "'result' is not used.*draw"),
        ("winner,loser,winner_score,loser_score\nA,B,1,1\n", {}, "equals.*score_a"),
        ("home,away,result,venue\nA,B,H,Neutral\n", {"home_advantage": True}, "'venue' is not used.*neutral"),
        ("team,opponent,result\nA,B,win\nB,A,loss\n", {"a": "team", "b": "opponent"}, "counts twice"),
    ],
)
def test_an_unused_column_that_matters_is_named(content, options, message, saved):
    with pytest.warns(DataWarning, match=message):
        read(saved(content), **options)


@pytest.mark.parametrize(
    ("name", "content", "options", "message"),
    [
        (
            "g.csv",
            "team_name,opponent_name,home_team,away_team,result\nA,B,1,0,win\nB,A,0,1,lose\n",
            {},
            "hold flags.*'team_name'",
        ),
        ("g.csv", ",first,second,verdict\n0,A,B,win\n1,B,C,loss\n", {}, r"'first' \('A', 'B'\), 'second'.*'verdict'"),
        ("g.json", pd.DataFrame(VOTES).to_json(orient="split"), {}, "orient='records'"),
        ("g.json", '[["A", "B"]]', {}, "orient='records'"),
        ("g.csv", "A,B\n0,3\n1,0\n", {"matrix": True}, "no column has the label of a row"),
        ("g.csv", ",A,All\nA,0,3\nAll,1,0\n", {"matrix": True}, "'All' is named like totals, but does not add up"),
        ("g.csv", ",A,B,Total\nA,0,3,4\nB,1,0,1\n", {"matrix": True}, "'Total' is named like totals"),
        (
            "g.csv",
            "t,winner,loser\n1709380800,A,B\n1709985600,B,A\n1709985600000,A,B\n",
            {"date": "t", "date_format": "%s"},
            "line 4: cannot read the date",
        ),
        ("g.csv", "Player,1,2,3\nA,x,1,1\nB,0,x,1\nC,0,0,x\n", {"matrix": True}, "no column has the label of a row"),
        ("g.csv", "winner,loser,is_draw\nA,B,yes\nA,B,?\n", {}, "line 3: is_draw is '.'; expected true or false"),
        ("g.csv", "winner,loser\nA,B\nloser,winner\nA,B\n", {}, "line 3: .*a header in another order"),
        ("g.csv", "away,home,score_a,score_b\nA,B,3,0\n", {}, "'score_a' does not say which side"),
        ("g.csv", "date,winner,loser\n24-03-15,A,B\n24-03-29,B,A\n", {"date": "date"}, "the year may come first"),
        ("g.csv", "event,sex,athlete,place\nx,m,A,1\nx,m,B,2\nx,f,C,1\nx,f,D,2\n", {}, "recurs with another sex"),
        ("g.csv", "race,driver,driver_id,place\n1,A,7,1\n1,B,8,2\n2,A,9,1\n", {}, 'entrant="driver_id"'),
        ("g.csv", "a,b,outcome\nA,B,1\nA,B,2\n", {}, "line 3.*values seen are '.', '.'.*codes="),
        ("g.csv", "a,b,outcome\nA,B,3\n", {"codes": {1: "a", 2: "b"}}, "unknown outcome '3'"),
        ("g.txt", "A B\nB A\n", {}, "pass separator.*pass header=False"),
        ("g.csv", "A,B\nB,C\nC,A\n", {}, "pass header=False"),
        ("g.csv", "a,b,outcome\nA,B,1.0000001\n", {}, "outcome 1.0000001 makes"),
        ("g.csv", "home,away,score\nA,B,6-4 3-6\n", {}, "line 2: unknown outcome"),
        ("g.csv", "a,b,outcome,judge\nA,B,1,j1\n", {"covariates": "judge"}, "covariates are numbers"),
        ("g.csv", "date,winner,loser\n45353,A,B\n", {"date": "date"}, "date_format.*excel"),
        ("g.csv", "race,position,driver,day\n1,1,A,x\n", {"judge": "day"}, "judge does not apply"),
        ("g.csv", "winner,loser\nA,B\n", {"records": "x"}, "records does not apply to CSV"),
        ("g.jsonl", lines(*VOTES) + '{"model_a": "A", "mod', {}, "line 4: this is not valid JSON"),
        ("g.json", json.dumps({"x": VOTES, "y": VOTES}), {}, "several lists.*'x', 'y'.*records"),
        ("g.json", "[" * 10**6, {}, "nested past the limit"),
        ("g.pgn", PGN[:40], {}, "line 3: expected one whole tag"),
        ("g.soc", ORDERS[:-9], {}, "promises 7 voters"),
        ("g.soc", f"{10**200}: 1,2\n", {}, "line 1: the count is past the limit"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_messages_lead_the_way(name, content, options, message, saved):
    with pytest.raises(DataError, match=message):
        read(saved(content, name), **options)


@pytest.mark.parametrize(("column", "no", "yes"), [("stadium_neutral", "FALSE", "TRUE"), ("neutral", "", "yes")])
def test_neutral_ground(column, no, yes, saved):
    rows = [f"{sides},{result}" for sides in ("A,B", "B,A") for result in (*[f"H,{no}"] * 3, f"A,{no}", f"A,{yes}")]
    assert fit(saved("\n".join([f"home,away,result,{column}", *rows])), home_advantage=True).coef[
        "home"
    ] == pytest.approx(np.log(3))


@pytest.mark.parametrize(
    ("days", "form"),
    [
        (("45353", "45360"), "excel"),
        (("1709380800000", "1709985600000"), "%s"),
        (("Sat Mar 2 2024", "Sat Mar 9 2024"), None),
    ],
)
def test_serial_and_weekday_dates(days, form, saved):
    result = fit(
        saved("date,winner,loser\n{},A,B\n{},B,A\n".format(*days)),
        date="date",
        half_life=30,
        date_format=form,
        method="mle",
    )
    assert (result.difference("B", "A")[0], str(result.last_played[0])) == (
        pytest.approx(0.1617, abs=1e-4),
        "2024-03-09",
    )


def test_tables_of_wins_are_matched_by_label(saved):
    assert_allclose(fit(saved(MATRIX), matrix=True, method="lsq").scores, [0.5973, -0.1352, -0.4621], atol=1e-4)
    games = pd.DataFrame({"winner": list("AAABCCC"), "loser": list("CCEEBBB")})
    for table in (
        pd.crosstab(games.winner, games.loser, margins=True),
        pl.from_pandas(pd.crosstab(games.winner, games.loser).reset_index()),
    ):
        assert_allclose(
            fit(table, matrix=True, method="mle", prior=0.25).scores, [1.8534, -0.8908, 0.5591, -1.5216], atol=1e-4
        )
    pivot = pl.DataFrame({"winner": [10, 20, 30], "10": [0, 1, 2], "20": [3, 0, 1]})
    assert points(Comparisons.from_frame(pivot, matrix=True)) == {10: 3, 20: 1, 30: 3}
    shuffled = pd.DataFrame([[3, 0], [0, 1]], columns=[1, 0])
    assert points(Comparisons.from_frame(shuffled, matrix=True)) == {0: 3, 1: 1}
    with pytest.raises(DataError, match="matrix=True"):
        Comparisons.from_matrix(pd.crosstab(games.winner, games.loser))


def test_orders_are_plackett_luce_with_breslows_ties(saved):
    assert_allclose(
        fit(saved(ORDERS, "g.soc"), method="mle").scores,
        choix.ilsr_rankings(3, [[0, 1, 2]] * 5 + [[1, 2, 0]] * 2, tol=1e-12),
        atol=1e-7,
    )
    tied = Choices.from_rankings([[0, {1, 2}, 3, 4], [4, 3, {0, 1}]])
    picks = Choices.from_choices(
        [0, 1, 2, 3, 4, 3], [range(5), range(1, 5), range(1, 5), [3, 4], [4, 3, 0, 1], [3, 0, 1]]
    )
    assert_allclose(fit(tied, method="mle", prior=1).scores, fit(picks, method="mle", prior=1).scores)


def test_names_are_shown_beside_ids(saved):
    result = fit(saved("winner_id,loser_id,winner_name,loser_name\n1,2,Ann,Bo\n2,1,Bo,\n1,2,Ann,Bo\n"))
    assert result.to_frame()["item", "name"].rows() == [("1", "Ann"), ("2", "Bo")]
    assert "Ann" in repr(result)


def test_large_columns_of_text_in_any_container():
    numbers = np.random.default_rng(0).integers(3000, size=(2, 25_000))
    numbers[1] += 3000
    text = np.char.mod("p%04d", numbers)
    for container in (np.array, list, pl.Series, pd.Series, pd.Categorical):
        assert list(points(Comparisons.from_games(*map(container, text.tolist()))).values()) == list(
            points(Comparisons.from_games(*numbers)).values()
        )


@pytest.mark.parametrize(("name", "content", "options", "_"), READABLE, ids=map(str, range(len(READABLE))))
def test_cut_or_garbled_input_gives_games_or_a_message(name, content, options, _, saved):
    rng, refused = np.random.default_rng(len(content)), 0
    for _ in range(40):
        data = bytearray(content.encode()[: rng.integers(len(content) + 1) if rng.random() < 0.4 else None])
        for at in rng.integers(len(data), size=rng.integers(4)) if data else ():
            data[at] = rng.choice(list(b'\n\n,,;"{}[]:-0 9x\xff'))
        try:
            with warnings.catch_warnings(action="ignore", category=DataWarning):
                assert len(read(saved(bytes(data), name), **options).items) > 1
        except DataError:
            refused += 1
    assert refused
