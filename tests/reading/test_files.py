"""Files and frames as people have them give the same scores as the same games in arrays."""

import gzip
import io
import json
import sys
from datetime import date

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xlsxwriter

from fastbtl import Comparisons, DataError, DataWarning, fit, read
from tests.conftest import allows
from tests.oracles import by_item

A = ["Ajax", "Bayern", "Celtic, FC", "Ajax", "Bayern", "Ajax", "Celtic, FC"]
B = ["Bayern", "Celtic, FC", "Ajax", "Celtic, FC", "Ajax", "Bayern", "Bayern"]
SHARE = np.array([1, 1, 1, 0.5, 0, 0.5, 0])
GAMES = {"home": A, "away": B, "result": list("HHHDADA")}


def words(win, draw, loss):
    return [{1: win, 0.5: draw, 0: loss}[share] for share in SHARE]


def assert_same(data, expected=None, **columns):
    result = fit(data, method="mle", **columns)
    wanted = fit(expected or Comparisons.from_games(A, B, SHARE), method="mle")
    assert by_item(result) == pytest.approx(by_item(wanted), abs=1e-7)
    assert list(result.coef.values()) == pytest.approx(list(wanted.coef.values()), abs=1e-7)


LAYOUTS = [
    {"model_a": A, "model_b": B, "winner": words("model_a", "tie (bothbad)", "model_b")},
    {"Model A": A, "MODEL_B": B, "Winner": words("model_a", "both_bad", "model_b")},
    {"left": A, "right": B, "winner": words("left", "tie", "right")},
    {"left": A, "right": B, "label": [{1: a, 0.5: "tie", 0: b}[s] for a, b, s in zip(A, B, SHARE, strict=True)]},
    {"home_team": A, "away_team": B, "home_score": words(10, 1, 0), "away_score": words(9, 1, 3)},
    {"HomeTeam": A, "AwayTeam": B, "FTR": words("H", "D", "A")},
    {"White": A, "Black": B, "Result": words("1-0", "1/2-1/2", "0-1")},
    {"item_a": A, "item_b": B, "wins_a": words(1, 0, 0), "wins_b": words(0, 0, 1), "ties": words(0, 1, 0)},
    {"a": A, "b": B, "outcome": SHARE},
]


@pytest.mark.parametrize("columns", LAYOUTS)
def test_layouts_in_files_and_frames(columns, saved):
    assert_same(saved(pl.DataFrame(columns).write_csv()))
    for frame in (pl.DataFrame, pl.LazyFrame, pd.DataFrame, pa.table, lambda c: pd.DataFrame(c, dtype=object)):
        assert_same(frame(columns))


@pytest.mark.parametrize("header", ["winner,loser", "Winner Name,Loser Name", "chosen,rejected"])
def test_winner_first_layouts(header, saved):
    assert by_item(fit(saved(f"{header}\nA,B\nA,B\nB,A\n"))) == pytest.approx({"A": 0.346574, "B": -0.346574}, abs=1e-6)


@allows("does not exist")
def test_ids_are_preferred_to_names_and_categories_are_labels():
    frame = pd.DataFrame({"winner_name": ["x", "x"], "loser_name": ["x", "y"], "winner_id": [1, 2], "loser_id": [2, 3]})
    assert fit(frame).items.tolist() == [1, 2, 3]
    assert_same(pd.DataFrame(GAMES, dtype="category"))
    assert_same(pl.DataFrame(GAMES).cast(pl.Categorical))


def test_sides_that_do_not_name_a_winner_get_a_warning():
    with pytest.warns(DataWarning, match="'home' is taken to have won"):
        fit(pl.DataFrame({"home": A, "away": B}), a="home", b="away")


def test_naming_the_away_team_first_keeps_the_winner():
    assert_same(pl.DataFrame(GAMES), a="away", b="home", outcome="result")


CLEAN = pl.DataFrame(GAMES).write_csv()
SAVED_AS = {
    "semicolons": pl.DataFrame(GAMES).write_csv(separator=";"),
    "tabs": pl.DataFrame(GAMES).write_csv(separator="\t"),
    "all quoted": pl.DataFrame(GAMES).write_csv(quote_style="always"),
    "mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "blank rows": CLEAN.replace("\n", "\n\n,,\n"),
    "title": "Season 3, final\n\n" + CLEAN,
    "spaces": CLEAN.replace(",H", " , H ").replace("Ajax", " Ajax "),
    "spaces before quotes": pl.DataFrame(GAMES).write_csv(quote_style="always").replace('","', '", "'),
    "no last newline": CLEAN.rstrip(),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "repeated header": CLEAN + "home,away,result\n",
    "gzip": gzip.compress(CLEAN.encode()),
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_csv_as_people_save_it(form, saved):
    assert_same(saved(SAVED_AS[form]))


def test_other_formats_several_files_and_standard_input(tmp_path, monkeypatch):
    frame = pl.DataFrame(GAMES)
    frame.write_parquet(tmp_path / "g.parquet")
    frame.write_json(tmp_path / "g.json")
    frame.write_ndjson(tmp_path / "g.jsonl")
    with xlsxwriter.Workbook(tmp_path / "g.xlsx") as book:
        sheet = book.add_worksheet()
        for number, row in enumerate([["Season 3"], [], frame.columns, *frame.rows()], 1):
            sheet.write_row(number, 1, row)
    for path in tmp_path.iterdir():
        assert_same(path)
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(path.read_bytes())))
        assert_same("-")
    frame[:3].write_csv(tmp_path / "first.csv")
    frame[3:].write_parquet(tmp_path / "second.parquet")
    assert_same([tmp_path / "first.csv", tmp_path / "second.parquet"])


@allows("does not exist")
def test_labels_stay_as_typed(saved):
    assert read(saved("winner,loser\nNA,007\n7,null\n007,7\n")).items.tolist() == ["007", "7", "NA", "null"]
    assert fit(saved("left,right,label\nNA,null,NA\n")).rank.tolist() == [1, 2]
    for twin in ("andré", "Andre\u0301", "André.", "André.0", "An\N{RIGHT SINGLE QUOTATION MARK}dré"):
        with pytest.warns(DataWarning, match="differ only in case"):
            assert len(read(saved(f"winner,loser\nAndré,{twin}\n")).items) == 2


@pytest.mark.parametrize("cell", ["#REF!", "#N/A", "1.23E+17", "4885.0", "4 885", "NaN", "n/a"])
def test_damaged_cells_among_ids_are_pointed_out(cell, saved):
    with pytest.warns(DataWarning, match="look like damaged cells"):
        assert cell in read(saved(f"winner,loser\n1,2\n{cell},2\n")).items


def test_rows_with_no_result_yet_are_counted(saved):
    with pytest.warns(DataWarning, match="skipped 2 rows with no result"):
        assert_same(saved(CLEAN + "Ajax,Dynamo,\nAjax,Bayern,NA\n"))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("left,right,winner\nA,B,left\nA,B,tie\nA,B,lfet\n", "line 4: unknown outcome 'lfet'"),
        ('Title\n\nleft,right,winner\n"A\nA",B,left\n\nA,B,void\n', "line 7: unknown outcome 'void'"),
        ('left,right,winner\n"A\nA",B,left\nA,B,void\n', "line 4: unknown outcome 'void'"),
        ("a,b,outcome\nA,B,0\nA,B,1\nA,B,2\n", "line 4: .*ambiguous"),
        ("winner,loser\nA,B\nSmith, J,B\n", "line 3: there are more fields"),
        ('winner,loser\nA,B\n"A,B\nA,C\n', "line 3: a quote is never closed"),
        ('winner,loser\nA,B\n"A,B\nA,C\n"A",C\n', "line 3: a quote is never closed"),
        ('winner,loser\nA,B\n"A,B', "line 3: a quote is never closed"),
        ("winner,loser,note\nA,B,\nSmith, J,B,\n", "line 3: there are more fields"),
        ("a,b,wins_a,wins_b\nA,B,1,-2\n", "line 2: wins_b is negative"),
        ("a,b,wins_a,wins_b\nA,B,1,2\nA,B,two,1\n", "line 3: wins_a is 'two'"),
        ('a,b,wins_a,wins_b\nA,B,"1,234",2\n', "line 2: .*pass decimal"),
        ("home,away,home_score,away_score\nA,B,1,\n", "line 2: away_score is blank"),
        ("first,second\nA,B\n", "a= and b=.*Columns found: 'first' \\('A'\\), 'second'"),
        ("winner,loser,winner\nA,B,C\n", "2 columns are called 'winner'"),
        ("winner,loser\nA,B\nJosé,B\n".encode("cp1252"), "line 3: the text is not UTF-8; name its encoding"),
        ("winner,loser\nA,B\n".encode("utf-16"), "encoding.*utf-16"),
        (gzip.compress(CLEAN.encode())[:-9], "cannot be read"),
        (b"PAR1 and no more", "cannot be read"),
        ("", "no data"),
    ],
)
def test_faults_name_the_file_the_line_and_the_cause(content, message, saved):
    with pytest.raises(DataError, match=f"games.csv: .*{message}"):
        read(saved(content))


def test_faults_in_other_formats(saved, tmp_path):
    rows = [{"left": "A", "right": "B", "winner": word} for word in ("left", "void")]
    with pytest.raises(DataError, match="line 3: unknown outcome"):
        read(saved("\n\n".join(map(json.dumps, rows)), "g.jsonl"))
    with pytest.raises(DataError, match="record 2: unknown outcome"):
        read(saved(json.dumps(rows), "g.json"))
    with pytest.raises(DataError, match="row 1: unknown outcome"):
        fit(pd.DataFrame(rows))
    with pytest.raises(DataError, match="no games"):
        read(saved("winner,loser\n"))
    with pytest.raises(DataError, match="No such file"):
        read(tmp_path / "absent.csv")


def test_an_encoding_can_be_named(saved):
    assert read(saved("winner,loser\nJosé,B\n".encode("cp1252")), encoding="cp1252").items.tolist() == ["B", "José"]


@pytest.mark.parametrize(
    ("content", "options"),
    [
        ("a;b;wins_a;wins_b\nA;B;1.234,5;2,25\n", {}),
        ('a,b,wins_a,wins_b\nA,B,"1,234.5",2.25\n', {}),
        ("a\tb\twins_a\twins_b\nA\tB\t1 234,5\t2,250\n", {"decimal": ","}),
    ],
)
def test_decimal_and_thousands_marks(content, options, saved):
    assert_same(saved(content), Comparisons.from_counts(["A"], ["B"], [1234.5], [2.25]), **options)


def test_home_advantage_honours_neutral_grounds(saved):
    path = saved(pl.DataFrame(GAMES | {"Neutral": ["FALSE", "TRUE", *["FALSE"] * 5]}).write_csv())
    assert_same(
        path, Comparisons.from_games(A, B, SHARE, covariates={"home": [1, 0, 1, 1, 1, 1, 1]}), home_advantage=True
    )


@pytest.mark.parametrize("form", [None, "%Y-%m-%d", "%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y %H:%M", "%Y%m%d", "%b %d, %Y"])
def test_older_games_count_less(form):
    days = np.arange(1, 29, 4)
    dates = [date(2020, 3, day) for day in days]
    frame = pl.DataFrame(GAMES | {"day": [each.strftime(form) for each in dates] if form else dates})
    assert_same(frame, Comparisons.from_games(A, B, SHARE, weights=0.5 ** ((25 - days) / 10)), date="day", half_life=10)


def test_ambiguous_dates_need_a_format():
    frame = pl.DataFrame(GAMES | {"day": [f"0{day}/03/2020" for day in range(1, 8)]})
    with pytest.raises(DataError, match="pass date_format"):
        fit(frame, date="day", half_life=3)
    expected = Comparisons.from_games(A, B, SHARE, weights=0.5 ** (np.arange(6, -1, -1) / 3))
    assert_same(frame, expected, date="day", half_life=3, date_format="%d/%m/%Y")


def test_a_winner_and_loser_table_takes_a_covariate(saved):
    result = fit(saved("winner,loser,x\nA,B,1\nA,B,1\nA,B,-1\nB,A,1\nB,A,1\nB,A,-1\n"), method="mle", covariates=["x"])
    assert result.coef["x"] == pytest.approx(np.log(2))


def test_a_table_of_wins_whose_labels_differ_is_refused():
    with pytest.raises(DataError, match="row and column labels differ"):
        Comparisons.from_matrix(pd.crosstab(pd.Series(list("AABC")), pd.Series(list("CEEB"))))


@allows("disconnected", "one-sided")
@pytest.mark.parametrize("frame", [pl.DataFrame, pd.DataFrame, pa.table])
def test_inexact_float32_ids_in_a_frame_are_refused(frame):
    with pytest.raises(DataError, match=r"row 1: .*neither an exact integer"):
        fit(frame({"winner": np.float32([1, 2**24 + 1]), "loser": np.float32([2, 3])}))


def test_no_ties_can_be_asked_for():
    frame = pl.DataFrame({"a": ["A"], "b": ["B"], "wins_a": [3], "wins_b": [1], "ties": [2]})
    assert [fit(frame, **each).predict("A", "B") for each in ({}, {"ties": []})] == pytest.approx([2 / 3, 3 / 4])


def test_labels_of_mixed_types_are_text_and_fractions_are_refused(saved):
    assert read(saved(f'{{"winner": {10**29}, "loser": 1}}', "g.jsonl")).items.tolist() == ["1", str(10**29)]
    with pytest.raises(DataError, match=r"line 2: the label in winner is 2\.5"):
        read(saved('{"winner": 2.0, "loser": 3}\n{"winner": 2.5, "loser": 3}', "g.jsonl"))


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.from_pandas, pa.Table.from_pandas])
@pytest.mark.parametrize("zone", [None, "Asia/Tokyo"])
def test_dates_in_nanoseconds_and_time_zones(frame, zone):
    days = pd.date_range("2020-03-01 01:00:00.000000001", periods=7, tz=zone, unit="ns")
    expected = Comparisons.from_games(A, B, SHARE, weights=0.5 ** np.arange(6, -1, -1))
    assert_same(frame(pd.DataFrame(GAMES | {"day": days})), expected, date="day", half_life=1)


def test_string_views_repeated_unused_columns_and_a_first_row_that_looks_compressed(saved):
    assert_same(pa.table({name: pa.array(values, pa.string_view()) for name, values in GAMES.items()}))
    assert_same(pd.concat([pd.DataFrame(GAMES), *[pd.DataFrame({"note": A})] * 2], axis=1))
    assert_same(pa.table([*GAMES.values(), A, A], names=[*GAMES, "note", "note"]))
    assert read(saved("winner,loser\nx^2,y\n")).items.tolist() == ["x^2", "y"]
