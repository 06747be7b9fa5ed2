"""Tables that could be taken in a wrong way give the right games, or a message that settles the matter."""

import json
import math

import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose

from fastbtl import Choices, DataError, DataWarning, fit, read
from tests.conftest import allows
from tests.reading.games import points

OAK_LEADS = {"Oak": 2, "Yew": 1}


def table(header, *results):
    """Oak against Yew, Yew against Oak, and Oak against Yew again."""
    return "\n".join([header, *map(",".join, zip(["Oak,Yew", "Yew,Oak", "Oak,Yew"], results, strict=True))])


@pytest.mark.parametrize(
    ("header", "results"),
    [
        ("away,home,score", ["5-1", "0-2", "1-4"]),
        ("away,home,result", ["1-0", "0-1", "0-1"]),
        ("away_team,home_team,result", ["W", "L", "L"]),
        ("black,white,result", ["1", "0", "0"]),
        ("right,left,outcome", ["true", "false", "false"]),
        ("team2,team1,FT", ["5:1", "0:2", "1:4"]),
    ],
)
def test_sides_listed_against_custom_leave_a_bare_result_in_doubt(header, results, saved):
    first, second, _ = header.split(",")
    path = saved(table(header, *results))
    with pytest.raises(DataError, match=f'which side.*If \'{first}\', pass a="{first}", b="{second}"'):
        read(path)
    assert points(read(path, a=first, b=second)) == OAK_LEADS
    assert points(read(path, a=second, b=first)) == {"Oak": 1, "Yew": 2}


@pytest.mark.parametrize(
    ("header", "results", "options"),
    [
        ("away,home,result", ["A", "H", "H"], {}),
        ("black,white,result", ["0-1", "1-0", "1-0"], {}),
        ("black,white,result", ["0-1", "1-0", "1-0"], {"a": "black", "b": "white"}),
        ("away,home,result", ["Oak", "Oak", "Yew"], {}),
        ("Visiting Side,Home Side,FTR", ["A", "H", "H"], {"a": "Visiting Side", "b": "Home Side"}),
        ("Pro,Con,Ballot", ["pro", "CON", "Con"], {"a": "Pro", "b": "Con", "outcome": "Ballot"}),
        ("Pro,Con,Ballot", ["Pro", "Con", "Con"], {"a": "Con", "b": "Pro", "winner": "Ballot"}),
        ("player2,player1,winner", ["player2", "player1", "player1"], {}),
    ],
)
def test_a_result_that_names_its_side_is_clear_in_any_order(header, results, options, saved):
    assert points(read(saved(table(header, *results)), **options)) == OAK_LEADS


@pytest.mark.parametrize(
    ("content", "options"),
    [
        (table("team1,team2,winner", "Oak", "Oak", "Yew") + "\nOak,Yew,No Result", {}),
        (table("team1,team2,winner", "Oak", "Oak", "Yew") + "\nOak,Yew,rain", {"codes": {"Rain": "skip"}}),
        (table("home,away,result", "H", "A", "A") + "\nOak,Yew,void", {"codes": {"void": "skip"}}),
        (table("home,away,score", "1-0", "0-2", "0-1") + "\nOak,Yew,Postponed", {}),
        (table("white,black,result", "1-0", "0-1", "0-1") + "\nOak,Yew,0-0", {}),
        (table("team_a,team_b,result", "1", "0", "0") + "\n,,0", {}),
        (table("team_a,team_b,result", "1", "0", "0") + "\nAsh, ,bye", {}),
        ("winner,loser\nOak,Yew\nAsh,\nOak,Yew\nYew,Oak", {}),
    ],
)
def test_a_row_that_is_no_game_is_skipped_and_counted(content, options, saved):
    with pytest.warns(DataWarning, match="skipped 1 row "):
        assert points(read(saved(content), **options)) == OAK_LEADS


def test_nil_nil_is_a_draw_outside_chess(saved):
    assert points(read(saved(table("home,away,result", "1-0", "0-0", "0-0")))) == OAK_LEADS


def test_codes_explain_the_other_words_beside_labels_but_never_half_a_coding(saved):
    assert points(read(saved(table("a,b,winner", "Oak", "Even", "Even")), codes={"Even": "draw"})) == OAK_LEADS
    with pytest.raises(DataError, match="line 4: unknown outcome '0'"):
        read(saved(table("a,b,result", "1", "2", "0")), codes={1: "a", 2: "b"})


def test_a_name_that_the_header_repeats_is_numbered(saved):
    path = saved("Road,PTS,Host,PTS\nOak,70,Yew,61\nYew,55,Oak,80\nOak,60,Yew,66\n")
    with pytest.raises(DataError, match="the second 'PTS' is 'PTS#2'"):
        read(path)
    with pytest.raises(DataError, match="'PTS#1' or 'PTS#2'"):
        read(path, a="Road", b="Host", score_a="PTS", score_b="PTS")
    for first in ("PTS", "PTS#1"):
        assert points(read(path, a="Road", b="Host", score_a=first, score_b="PTS#2")) == OAK_LEADS


@pytest.mark.parametrize(("home", "neutral"), [("Home", "Neutral"), ("H", "N"), ("N", "Y"), ("", "neutral")])
def test_words_for_neutral_ground(home, neutral, saved):
    results = [*[f"H,{home}"] * 3, f"A,{home}", f"A,{neutral}"]
    rows = [f"{sides},{result}" for sides in ("Oak,Yew", "Yew,Oak") for result in results]
    result = fit(saved("\n".join(["home,away,result,site", *rows])), home_advantage=True, neutral="site")
    assert result.coef["home"] == pytest.approx(math.log(3))


def test_a_score_may_be_a_list(saved):
    games = [("Oak", "Yew", [2, 1]), ("Yew", "Oak", [0, 3]), ("Oak", "Yew", [0, 1])]
    records = [{"team1": a, "team2": b, "score": {"ft": goals}} for a, b, goals in games]
    path = saved(json.dumps({"matches": records}), "g.json")
    with pytest.raises(DataError, match=r"name the part to use: 'score\.ft'"):
        read(path)
    assert points(read(path, score="score.ft")) == OAK_LEADS
    assert points(read(path, score_a="score.ft.0", score_b="score.ft.1")) == OAK_LEADS
    for frame in (pl.DataFrame(records), pd.DataFrame(records)):
        assert fit(frame, score="score.ft").predict("Oak", "Yew") == pytest.approx(2 / 3)


@pytest.mark.parametrize("ending", ["Text", "Name", "Title"])
def test_texts_beside_ids_are_shown(ending, saved):
    content = f"Winner ID,Winner {ending},Loser ID,Loser {ending}\n7,Trees,8,Hours\n7,Trees,8,Hours\n8,Hours,7,Trees\n"
    assert fit(saved(content)).to_frame()["item", "name"].rows() == [("7", "Trees"), ("8", "Hours")]


def races(*rows):
    return "\n".join(["race,driver,position", *rows])


@pytest.mark.parametrize("spelling", ["may  cup", "MayCup", "May\N{NO-BREAK SPACE}Cup"])
def test_an_event_may_be_spelt_in_two_ways(spelling, saved):
    path = saved(races("May Cup,Oak,1", f"{spelling},Yew,2", "May Cup,Ash,3", "1 11,Ash,1", "1 11,Oak,2", "11 1,Yew,1"))
    with pytest.warns(DataWarning, match="joined 1 event"), pytest.warns(DataWarning, match="1 event with only one"):
        found = fit(path, prior=1)
    assert_allclose(found.scores, fit(Choices.from_rankings([["Oak", "Yew", "Ash"], ["Ash", "Oak"]]), prior=1).scores)


def test_an_entrant_who_is_in_an_event_twice_keeps_the_best_place(saved):
    with pytest.warns(DataWarning, match="dropped 1 row.*best place"):
        found = read(saved(races("1,Oak,3", "1,Yew,2", "1,Oak,1", "2,Yew,1", "2,Oak,2", "3,Oak,1", "3,Yew,2")))
    assert points(found) == OAK_LEADS


def test_events_of_one_name_in_different_years_are_refused(saved):
    path = saved("year,race,driver,position\n2020,Cup,Oak,1\n2020,Cup,Yew,2\n2021,Cup,Yew,1\n2021,Cup,Oak,2\n")
    with pytest.raises(DataError, match="line 2: race is 'Cup', which recurs with another year"):
        read(path)


def test_races_on_different_days_and_of_one_name_with_ids(saved):
    rows = ["1,Cup,2020,Oak,1", "1,Cup,2020,Yew,2", "2,Cup,2021,Yew,1", "2,Cup,2021,Oak,2"]
    path = saved("\n".join(["raceId,race,year,driver,positionOrder", *rows]))
    assert points(read(path, position="positionOrder")) == {"Oak": 1, "Yew": 1}


def test_where_takes_a_letter_as_a_flag_only_among_flags(saved):
    assert points(read(saved(table("winner,loser,pool", "F", "N", "G")), where={"pool": "F"})) == {"Oak": 1, "Yew": 0}


def test_letters_are_for_the_sides_that_the_user_named(saved):
    assert points(read(saved(table("home,away,winner", "b", "a", "a")), a="away", b="home")) == OAK_LEADS


@allows("NA is taken as a blank")
def test_choices_as_pandas_and_r_write_their_blanks(saved):
    for blank in ("", "NA"):
        path = saved(f"x,y,z,pick\n1,2,3.0,3\n1,2,{blank},1\n")
        assert points(read(path, chosen="pick", shown=["x", "y", "z"])) == {"1": 1, "2": 0, "3": 1}


def test_choices_from_a_wide_table(saved):
    path = saved("x,y,z,pick,count\nOak,Yew,Ash,Oak,2\nYew,,Ash,Ash,1\nAsh,Oak,Yew,Yew,1\nOak,Yew,,,5\n")
    shown = [["Oak", "Yew", "Ash"], ["Yew", "Ash"], ["Ash", "Oak", "Yew"]]
    expected = fit(Choices.from_choices(["Oak", "Ash", "Yew"], shown, weights=[2, 1, 1]))
    with pytest.warns(DataWarning, match="skipped 1 row"):
        assert_allclose(fit(path, chosen="pick", shown=["x", "y", "z"]).scores, expected.scores)
    with pytest.raises(DataError, match="line 3: pick is 'Ash', which is not among those shown"):
        read(path, chosen="pick", shown=["x", "y"])
    with pytest.raises(DataError, match="chosen and shown go together"):
        read(path, chosen="pick")
    with pytest.raises(DataError, match="judge does not apply to chosen"):
        read(path, chosen="pick", shown=["x", "y"], judge="z")


def test_choices_among_ids_with_gaps():
    frame = pd.DataFrame({"x": [1, 2, 3], "y": [2, 3, 1], "z": [3, None, None], "pick": [1, 2, 3]})
    assert fit(frame, chosen="pick", shown=["x", "y", "z"]).items.tolist() == [1, 2, 3]


@allows("does not exist")
def test_text_that_spells_numbers_sorts_as_numbers(saved):
    ring = ["10", "9", "x", "-1", "2.5", "100"]
    rows = [f"{a},{b},{b}" for a, b in zip(ring, ring[1:] + ring[:1], strict=True)]
    ordered = ["-1", "2.5", "9", "10", "100", "x"]
    path = saved("\n".join(["winner,loser,round", *rows]))
    assert fit(path).to_frame()["item"].to_list() == ordered
    assert fit(path, group="round", group_sd=0.5).groups == ordered
    assert (read(path) + read(saved("winner,loser\n20,9", "more.csv"))).items.tolist()[3:6] == ["10", "20", "100"]


@pytest.mark.parametrize(
    ("header", "first", "second"),
    [
        ("home_team,away_team,home_score,away_score", "home_score", "away_score"),
        ("home_team,away_team,FTHG,FTAG", "FTHG", "FTAG"),
        ("home,away,scored,conceded", "scored", "conceded"),
        ("home,away,PTS,PTS", "PTS#1", "PTS#2"),
        ("team1,team2,goals1,goals2", "goals1", "goals2"),
        ("model_a,model_b,votes_a,votes_b", "votes_a", "votes_b"),
        ("white,black,white_points,black_points", "white_points", "black_points"),
    ],
)
@pytest.mark.parametrize("role", ["score", "wins"])
def test_a_result_named_in_the_other_order_needs_its_sides_named(role, header, first, second, saved):
    a, b, *_ = header.split(",")
    path = saved(table(header, "1,0", "0,1", "0,1"))
    swapped = {f"{role}_a": second, f"{role}_b": first}
    with pytest.raises(DataError, match=f"{role}_a is '{second}'.*If '{b}', pass a=\"{b}\", b=\"{a}\""):
        read(path, **swapped)
    assert points(read(path, a=b, b=a, **swapped)) == OAK_LEADS
    assert points(read(path, **{f"{role}_a": first, f"{role}_b": second})) == OAK_LEADS
    assert points(read(path, a=a, b=b, **swapped)) == {"Oak": 1, "Yew": 2}  # the lower score wins


@pytest.mark.parametrize(
    ("header", "name"), [("home,away,away_score,home_score", "home_score"), ("home,away,AG,HG", "HG")]
)
def test_points_that_name_their_side_may_come_in_any_order(header, name, saved):
    path = saved(table(header, "0,1", "1,0", "1,0"))
    assert points(read(path, score_a=name, score_b=header.split(",")[2])) == OAK_LEADS


@pytest.mark.parametrize(
    "header", ["home_team,away_team,away_win", "white,black,BlackWon", "player1,player2,player2_won"]
)
def test_an_outcome_named_after_the_second_side_needs_its_sides_named(header, saved):
    a, b, outcome = header.split(",")
    path = saved(table(header, "0", "1", "1"))
    with pytest.raises(DataError, match=f"'{outcome}' is named after '{b}'"):
        read(path, outcome=outcome)
    assert points(read(path, a=b, b=a, outcome=outcome)) == OAK_LEADS


def test_names_given_in_the_other_order_are_refused(saved):
    path = saved("winner_id,loser_id,winner_tag,loser_tag\n1,2,Oak,Yew\n")
    with pytest.raises(DataError, match="name_a is 'loser_tag'"):
        read(path, name_a="loser_tag", name_b="winner_tag")
