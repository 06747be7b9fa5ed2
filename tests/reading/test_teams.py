"""Teams and races in tables, against the same data as arrays."""

import json

import numpy as np
import pandas as pd
import polars as pl
import pytest

from fastbtl import Choices, DataError, DataWarning, evaluate, fit, read
from tests.conftest import allows
from tests.oracles import by_item

WINNERS = [["Alder", "Birch"], ["Alder", "Cedar"], ["Elm"], ["Birch", "Cedar"], ["Alder", "Birch"]]
LOSERS = [["Cedar", "Elm"], ["Birch"], ["Birch", "Cedar"], ["Alder", "Elm"], ["Cedar", "Elm"]]
GAMES = list(zip(WINNERS, LOSERS, strict=True))


def in_columns(header, blank="", end=""):
    rows = (",".join([*[*a, blank][:2], *[*b, blank][:2]]) + end for a, b in GAMES)
    return "\n".join([header, *rows])


def in_one_cell(mark):
    return "\n".join(["winner,loser", *(f"{mark.join(a)},{mark.join(b)}" for a, b in GAMES)])


def assert_as_arrays(result):
    assert by_item(result) == pytest.approx(by_item(fit(WINNERS, LOSERS)))


@pytest.mark.parametrize(
    ("text", "keywords"),
    [
        (in_columns("winner1,winner2,loser1,loser2"), {}),
        (in_columns("Winner 1 ID,Winner 2 ID,Loser 1 ID,Loser 2 ID"), {}),
        (in_columns("home_player_1,home_player_2,away_player_1,away_player_2,result", end=",H"), {}),
        (in_columns("team1_p1,team1_p2,team2_p1,team2_p2,score1,score2", end=",21,15"), {}),
        (in_columns("a1,a2,b1,b2,outcome", end=",1"), {}),
        (in_columns("north,south,east,west"), {"a": ["north", "south"], "b": ["east", "west"]}),
        (in_one_cell(" & "), {"members": "&"}),
        (in_one_cell("/") + "/", {"members": "/"}),
        (in_one_cell(" and "), {"members": " and "}),
    ],
)
def test_layouts(saved, text, keywords):
    assert_as_arrays(fit(saved(text), **keywords))


@pytest.mark.parametrize("kind", [list, tuple, np.array])
@pytest.mark.parametrize(
    "labels", [["O'Neil", "Lee, Ann", "1860 Munich", "Elm"], [7, 10, 100, 12]], ids=["text", "ids"]
)
def test_lists_that_pandas_saved_as_text(saved, kind, labels):
    label_of = dict(zip(["Alder", "Birch", "Cedar", "Elm"], labels, strict=True))
    sides = [[kind([label_of[name] for name in team]) for team in side] for side in (WINNERS, LOSERS)]
    path = saved(pd.DataFrame({"winner": sides[0], "loser": sides[1]}).to_csv(index=False))
    expected = {str(label_of[name]): score for name, score in by_item(fit(WINNERS, LOSERS)).items()}
    assert by_item(fit(path, members=",")) == pytest.approx(expected)


def test_lists_saved_as_text_are_pointed_out(saved):
    with pytest.warns(DataWarning, match='pass members=","'):
        read(saved(pd.DataFrame({"winner": WINNERS, "loser": LOSERS}).to_csv(index=False)))


@allows("skipped")
def test_codes_that_belong_to_another_column_are_pointed_out(saved):
    path = saved("race,driver,position,status\n1,A,1,\n1,B,2,\n1,C,,DNF\n1,D,,DNS")
    with pytest.warns(DataWarning) as caught:
        read(path, codes={"DNF": "last"})
    assert "reads only 'position', which never holds 'DNF'" in str(caught[0].message)
    assert 'pass codes={"": "last"}' in str(caught[1].message)
    for blank in ("", None, np.nan):
        assert read(path, codes={blank: "last"}, where={"status": ["", "DNF"]}).items.tolist() == [*"ABC"]


def test_columns_of_lists(saved, tmp_path):
    frame = pl.DataFrame({"winner": WINNERS, "loser": LOSERS})
    frame.write_parquet(tmp_path / "games.parquet")
    as_json = saved(json.dumps(frame.to_dicts()), "games.json")
    for data in (
        frame,
        frame.to_pandas(),
        pd.DataFrame(frame.to_dicts()),
        frame.to_arrow(),
        as_json,
        tmp_path / "games.parquet",
    ):
        assert_as_arrays(fit(data))


def test_a_winner_may_be_named_as_its_team_is(saved):
    rows = (f"{'+'.join(b)},{'+'.join(a)},{'+'.join(a)}" for a, b in GAMES)
    assert_as_arrays(fit(saved("\n".join(["team_a,team_b,winner", *rows])), members="+"))


def test_blanks_as_r_and_pandas_write_them(saved):
    with pytest.warns(DataWarning, match="'NA' is taken as no member"):
        assert_as_arrays(fit(saved(in_columns("winner1,winner2,loser1,loser2", blank="NA"))))
    ids = pd.DataFrame({"winner1": [1, 2, 3], "winner2": [2, None, 1], "loser1": [3, 1, 2], "loser2": [4, 3, None]})
    expected = fit([[1, 2], [2], [3, 1]], [[3, 4], [1, 3], [2]])
    assert by_item(fit(ids)) == pytest.approx(by_item(expected))
    assert fit(saved(ids.to_csv(index=False))).scores == pytest.approx(expected.scores)


@allows("keeps .size. finite")
def test_a_side_with_no_members_is_skipped_and_a_repeat_dropped(saved):
    text = in_columns("winner1,winner2,loser1,loser2") + "\n,,Elm,Birch\nElm,Birch,Alder,Elm\nElm,Cedar,Alder,Birch"
    with (
        pytest.warns(DataWarning, match="skipped 1 row"),
        pytest.warns(DataWarning, match="1 row with the same member"),
    ):
        found = evaluate(saved(text), folds=6, prior=1)
    assert found.predictions["row"].to_list() == [0, 1, 2, 3, 4, 7]


def test_singles_and_doubles_are_read_together(saved):
    files = [saved(in_columns("winner1,winner2,loser1,loser2")), saved("winner,loser\nElm,Alder\n", "singles.csv")]
    assert by_item(fit(files)) == pytest.approx(by_item(fit([*WINNERS, "Elm"], [*LOSERS, "Alder"])))


def test_members_have_names(saved):
    header = "winner1_id,winner2_id,loser1_id,loser2_id,winner1_name,winner2_name,loser1_name,loser2_name"
    result = fit(saved(f"{header}\n1,2,3,4,Ann,Bo,Cy,\n3,1,2,4,Cy,Annie,Bo,Di\n"))
    assert result.names.tolist() == ["Annie", "Bo", "Cy", "Di"]
    assert result.predict([["Annie", "Bo"]], [["Cy", "Di"]]) == result.predict([[1, 2]], [[3, 4]])


@allows("does not exist", "disconnected")
def test_line_ups_that_are_read_as_items_get_a_note(saved):
    for mark in ("&", "/"):
        with pytest.warns(DataWarning, match=f'pass members="{mark}"'):
            assert len(read(saved(in_one_cell(f" {mark} "))).items) == 7
    read(saved("winner,loser\nmeta/llama,google/gemma\ngoogle/gemini,meta/opt\n"))
    read(saved("winner,loser\nBrighton & Hove,Leeds\nYork,Leeds\n"))


def test_a_partner_that_is_not_read_gets_a_note(saved):
    with pytest.warns(DataWarning, match="'winner_partner' is not used; if it holds a member"):
        read(saved("winner,winner_partner,loser\nAnn,Bo,Cy\n"))


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"a": ["w", "x"], "b": ["x", "z"]}, "same column, 'x'"),
        ({"a": ["w", "w"], "b": ["y", "z"]}, "names a column twice"),
        ({"a": [], "b": ["y"]}, "takes the name of a column"),
        ({"a": ["w", "x"], "b": "y", "name_a": "z", "name_b": "z"}, "a column for each column of ids"),
        ({"a": "w", "b": "x", "outcome": "y", "codes": {"DNF": "last"}}, "choose from a, b, draw, skip"),
    ],
)
def test_refusals(saved, keywords, message):
    with pytest.raises(DataError, match=message):
        read(saved(in_columns("w,x,y,z")), **keywords)


RACES = """race,driver,position
1,Alder,1\n1,Birch,2\n1,Cedar,DNF
2,Cedar,1\n2,Alder,DNF\n2,Birch,DSQ
3,Birch,1\n3,Cedar,2\n3,Alder,3
4,Alder,1\n4,Cedar,2\n4,Birch,DNS
"""
RANKED = [["Alder", "Birch"], ["Cedar"], ["Birch", "Cedar", "Alder"], ["Alder", "Cedar"]]
UNRANKED = [["Cedar"], ["Alder", "Birch"], [], None]


@allows("skipped 1 row")
@pytest.mark.parametrize(("word", "code"), [("DNF", "dnf"), ("", ""), ("NA", ""), ("0", 0)])
def test_codes_put_entrants_last_or_skip_them(saved, word, code):
    result = fit(saved(RACES.replace("DNF", word)), codes={code: "last", "DSQ": "last", "DNS": "skip"})
    assert by_item(result) == pytest.approx(by_item(fit(Choices.from_rankings(RANKED, unranked=UNRANKED))))


def test_words_for_positions_need_codes(saved):
    with pytest.raises(DataError, match=r"line 7: position is 'DSQ'.* 'DNS', 'DSQ'; .*codes=\{'DNS': 'last'\}"):
        read(saved(RACES), codes={"DNF": "last"})
    with pytest.raises(DataError, match="choose from last, skip"):
        read(saved(RACES), codes={"DNF": "b"})
    with pytest.warns(DataWarning, match='if a blank position is behind all the others, pass codes={"": "last"}'):
        read(saved("race,driver,position\n1,A,1\n1,B,2\n1,C,\n"))


def test_an_event_has_one_date(saved):
    with pytest.raises(DataError, match="line 3: day is '2024-01-02', but differs within its event"):
        read(saved("race,driver,position,day\n1,A,1,2024-01-01\n1,B,2,2024-01-02\n"), date="day")


def test_choices_have_dates_and_groups():
    shown = [["x", "y", "z"], ["x", "y", "z"], ["y", "z", "w"]]
    table = pl.DataFrame(shown, ["one", "two", "three"], orient="row")
    columns = {"date": np.datetime64("2024-01-01") + 100 * np.arange(3), "group": np.array(["p", "q", "p"])}
    table = table.with_columns(pick=pl.Series(["x", "z", "y"]), **columns)
    settings = {"drift": 1, "group_sd": 0.5}
    result = fit(table, chosen="pick", shown=["one", "two", "three"], date="date", group="group", **settings)
    expected = fit(Choices.from_choices(table["pick"], shown, **columns), **settings)
    assert result.group("q").scores == pytest.approx(expected.group("q").scores)


def test_one_label_in_two_kinds_of_column():
    table = pl.DataFrame({"race": [1, 1, 2, 2], "helm": [1, 2, 3, 4], "crew": [3, 4, 1, 2], "position": [1, 2, 1, 2]})
    with pytest.warns(DataWarning, match="'helm' and 'crew' both hold"):
        assert "role" not in fit(table, entrant=["helm", "crew"]).to_frame().columns
    assert len(fit(table.rename({"helm": "leg1", "crew": "leg2"}), entrant=["leg1", "leg2"]).items) == 4
    with pytest.raises(DataError, match="both hold '1' in one event, so it cannot be one item"):
        fit(table.with_columns(car=pl.Series([7, 1, 7, 8])), entrant=["helm", "car"])
