"""What the web page says. `tests/browser` has how it looks and behaves."""

import json
import re

import numpy as np
import polars as pl
import pytest
from bs4 import BeautifulSoup
from numpy.testing import assert_allclose
from scipy.stats import norm

from fastbtl import Choices, fit
from fastbtl.results.page import histories
from tests import boards
from tests.conftest import allows


def parsed(result, **board):
    return BeautifulSoup(result.to_html(**board), "html.parser")


def texts(part, selector):
    return [" ".join(each.text.split()) for each in part.select(selector)]


def numbers(part, selector):
    return np.array([text.split(" to ") for text in texts(part, selector)], float).squeeze()


def category(page, name):
    return next(section for section in page.select(".category") if section["data-name"] == name)


def unpacked(page):
    """Map each item to its days, ratings and reaches, all in units of the last digit."""
    return {item: np.cumsum(series, axis=1) for item, _, *series in json.loads(page.select_one("#histories").text)}


def test_the_page_shows_the_frame_and_nothing_that_does_not_apply():
    result = boards.named()
    page, frame = parsed(result, elo=True, counts=True), result.to_frame(intervals=True, elo=True, counts=True)
    assert texts(page, ".label") == frame["item"].to_list()
    assert_allclose(numbers(page, "td.rating"), frame["elo"], atol=0.5)
    assert_allclose(numbers(page, "td.interval"), frame["elo_low", "elo_high"], atol=0.5)
    assert numbers(page, "td.wins").tolist() == frame["wins"].to_list()
    assert texts(page, "h2, h3") == ["Head to head", "Method"]
    assert not re.search("prob(ing|ed)|team|hidden|apart|Changes", page.main.text)


@pytest.mark.parametrize(("games", "decimals"), [(10, 3), (10**8, 5)])
def test_the_decimals_follow_the_spread_and_the_error(games, decimals):
    result = fit(["A"], ["B"], [0.7 * games], [0.3 * games], method="mle")
    half = 1.959964 / 2 / np.sqrt(0.21 * games)
    low, high = np.log(7 / 3) / 2 + np.array([-half, half])
    assert texts(parsed(result), "td.interval")[0] == f"{low:.{decimals}f} to {high:.{decimals}f}"


@allows("disconnected")
def test_other_components_and_items_with_no_games_are_set_apart():
    page = parsed(fit(list("ABXP"), list("BCYQ"), [7] * 4, [3] * 4, items=list("ABCPQXYZ")))
    main, apart = page.select(".listing")
    assert (texts(main, ".label"), texts(main, "td.rank")) == (list("ABC"), ["1", "2", "3"])
    assert texts(apart, ".component, .label") == [
        *("Component 1: 2 items", "P", "Q", "Component 2: 2 items", "X", "Y"),
        *("No games, and so no score: 1 item", "Z"),
    ]
    assert apart.select(".bar") == []
    assert "No chain of games links these" in page.select_one(".apart").text


@pytest.mark.parametrize("group_sd", [0.5, np.inf])
def test_a_category_ranks_those_who_played_in_it(group_sd):
    rows = list("AABC"), list("BCCD"), [9, 9, 6, 0.006], [1, 1, 4, 0.004]
    result = fit(*rows, group=["world", "world", "east", "east"], group_sd=group_sd)
    of_players = result.group("east").to_frame(intervals=True, min_games=0.001)
    for east in (category(parsed(result), "east"), parsed(result.group("east"))):
        assert texts(east, ".label") == of_players["item"].to_list()
        assert sorted(texts(east, ".label")) == list("BCD")
        assert_allclose(numbers(east, "td.interval"), of_players["low", "high"], atol=0.05)
        assert "1 item with no games in this category is hidden." in east.text
        assert "This category has 10.01 games." in east.text
        assert texts(east, "h2")[0] == "east"
    assert "2 items with fewer than 5 games in this" in category(parsed(result, min_games=5), "east").text


@pytest.mark.parametrize(
    "names", [["a", "B", "Écosse", "week 2", "Week 10", "week 10b", "zone"], [-2, -1, 3, 20], [0.25, 0.5, 1.5, 10.5]]
)
def test_categories_are_in_natural_order(names):
    count = len(names)
    result = fit(["A"] * count, ["B"] * count, [2] * count, [1] * count, group=names[::-1], group_sd=1)
    assert texts(parsed(result), "option") == ["Overall", *map(str, names)]


def test_a_category_may_be_called_overall():
    result = fit(["A"], ["B"], [2], [1], group=["Overall"], group_sd=1)
    assert texts(parsed(result), "option") == ["Overall (all games)", "Overall"]


def test_changes_say_since_when_and_a_newcomer_has_no_number():
    days = ["2024-01-01", "2024-01-05", "2024-02-01", "2024-02-01"]
    rows = pl.DataFrame({"a": list("ABCA"), "b": list("BCNG"), "wins_a": [6, 6, 1, 9], "wins_b": [4, 4, 1, 1]})
    earlier = fit(rows.with_columns(date=pl.Series(days)), date="date")
    later = fit(list("BACC"), list("ACNX"), [9, 7, 7, 9], [1, 3, 3, 1])
    page = parsed(later, versus=earlier, min_games=5)
    assert texts(page, ".label") == list("BACNX")
    assert texts(page, "td.move") == ["▲ 1", "▼ 1", "=", "new", "new"]
    assert texts(page, "td.change")[3:] == ["", ""]
    assert (
        "since an earlier board, made from 32 games from 2024-01-01 to 2024-02-01: "
        "1 up (▲), 1 down (▼), 1 in the same place (=), 2 new to the board, 1 gone from it."
    ) in page.text


def test_a_new_category_is_not_compared_with_the_overall_board():
    earlier = fit(["A"], ["B"], [7], [3], group=["old"], group_sd=1)
    page = parsed(earlier.update(["B"], ["A"], [7], [3], group=["new"]), versus=earlier)
    assert [len(category(page, name).select("td.move")) for name in ("", "old", "new")] == [2, 2, 0]
    assert "This category is new" in category(page, "new").text


def dated_games(players, days):
    """Give 3,000 games, on so many evenly spaced days of about eight years."""
    a, b, outcome = boards.games(players, 3000)
    dates = boards.FIRST_DAY + np.random.default_rng(0).integers(days, size=3000) * (3000 // days)
    return a, b, outcome, dates


def drifting(players, days, **options):
    a, b, outcome, dates = dated_games(players, days)
    return fit(a, b, outcome=outcome, date=dates, **{"drift": 0.3, "prior": 0.5} | options)


def test_histories_and_their_bands_match_dense_algebra():
    players, day_count = 6, 5
    result = drifting(players, day_count)
    a, b, _, dates = dated_games(players, day_count)
    days, day = np.unique(dates.astype(int), return_inverse=True)
    node = np.arange(players * day_count).reshape(players, day_count)  # each played on every day
    scores = result.history()["score"].to_numpy()
    design = np.eye(node.size)[node[a, day]] - np.eye(node.size)[node[b, day]]
    share = 1 / (1 + np.exp(-design @ scores))
    steps = np.diff(np.eye(day_count), axis=0) / (result.drift * np.sqrt(np.diff(days)[:, None] / 365.25))
    of_one_player = steps.T @ steps + result.prior * np.diag(np.arange(day_count) == 0)
    hessian = design.T * (share * (1 - share)) @ design + np.kron(np.eye(players), of_one_player)
    less_mean = np.eye(node.size) - np.isin(node.ravel(), node[:, -1]) / players  # of the last scores, as on the board
    reaches = norm.ppf(0.95) * np.sqrt(np.diag(less_mean @ np.linalg.inv(hessian) @ less_mean.T))

    on_page = np.hstack(list(unpacked(parsed(result, elo=True, anchor=2, level=0.9)).values()))
    elo_per_score = 400 / np.log(10)
    assert on_page[0].tolist() == np.tile(days, players).tolist()
    assert_allclose(on_page[1], 1000 + elo_per_score * (scores - scores[node[2, -1]]), atol=0.51)
    assert_allclose(on_page[2], elo_per_score * reaches, atol=0.51)


@pytest.mark.parametrize("options", [{}, {"drift": 0}, {"group": np.arange(3000) % 2, "group_sd": 0.2}])
def test_each_band_ends_at_its_interval_even_when_thinned_and_probed(options, monkeypatch):
    monkeypatch.setattr(histories, "_POINTS_IN_PAGE", 3000)
    monkeypatch.setattr(histories, "_TOP_ROWS", 1)
    result = drifting(100, 1000, **options)
    page, frame = parsed(result, elo=True), result.to_frame(elo=True, intervals=True)
    on_page = unpacked(page)
    last = np.array([on_page[str(item)][:, -1] for item in frame["item"]])
    assert_allclose(last[:, 1], frame["elo"], atol=0.51)
    assert_allclose(last[:, 2], frame["elo_high"] - frame["elo"], rtol=0.1)
    assert sum(len(days) for days, _, _ in on_page.values()) < 3300
    peaks = result.history().group_by("item").agg(pl.max("score")).sort("item")["score"]
    assert_allclose([each[1].max() for each in on_page.values()], 1000 + 400 / np.log(10) * peaks, atol=0.51)
    assert ("estimated by probing" in page.text) == (options != {"drift": 0})


@pytest.mark.parametrize(("method", "is_probed"), [("mle", False), ("lsq", True)])
def test_the_page_speaks_of_probing_only_where_it_was_used(method, is_probed):
    items = np.arange(3100)
    result = fit(items[:-1], items[1:], np.full(3099, 60), np.full(3099, 50), method=method)
    assert ("estimated by probing" in result.to_html()) == is_probed


def test_a_short_board_is_exact_whatever_was_probed_before():
    a, b, outcome = boards.games(3100, 40_000)
    a[:2000] = np.where(b[:2000] < 5, 5, a[:2000] % 5)
    result = fit(a, b, outcome=outcome, prior=1, judge=np.arange(40_000) % 50)
    assert "estimated by probing" in result.to_html()
    assert "estimated by probing" not in result.to_html(min_games=200)


def test_a_board_of_one_day_shows_no_later_history():
    day = boards.FIRST_DAY + 1200  # the third of the five
    assert {series[0, -1] for series in unpacked(parsed(drifting(6, 5).at(day))).values()} == {day.astype(int)}


def test_given_scores_are_marked():
    page = parsed(fit(list("AB"), list("BC"), [7, 6], [3, 4], fixed={"B": 1}))
    assert texts(page, "tbody .name") == ["A", "B given, and not fitted", "C"]
    assert "The ratings of 1 of them were given" in page.text


@allows("self-comparison")
def test_those_listed_and_those_hidden_add_up():
    page = parsed(fit(list("ABCAD"), list("BCABD")), min_games=3)
    assert texts(page, ".label") == ["A", "B"]
    assert re.findall(r"(\d+) items?\b", page.main.text) == ["3", "1"]


def test_a_category_with_nobody_to_show_is_left_out_and_counted():
    page = parsed(fit(list("AA"), list("BB"), [7, 1], [3, 1], group=["large", "small"], group_sd=1), min_games=5)
    assert texts(page, "option")[1:] == ["large"]
    assert "Of the categories, 1 is left out" in page.text


def test_a_category_that_is_fitted_alone_says_if_it_falls_apart():
    page = parsed(fit(list("ABCA"), list("BCDC"), [3] * 4, [1] * 4, group=list("pqpq"), group_sd=np.inf))
    assert ["parts that never met" in category(page, name).text for name in ("", "p", "q")] == [False, True, False]


def test_the_notes_give_scales_in_the_unit_of_the_page():
    notes = parsed(drifting(6, 5, half_life=365), elo=True).text
    assert "Elo typically moves by 52 in a year" in notes  # 0.3 x 400 / ln 10
    assert "halves for every 365 days" in notes


def test_namesakes_are_told_apart_among_the_leaders():
    ids = {"winner_id": [1, 2, 3, 1], "loser_id": [2, 3, 1, 3]}
    games = pl.DataFrame(ids | {"winner_name": ["Jo", "Jo", "Al", "Jo"], "loser_name": ["Jo", "Al", "Jo", "Al"]})
    assert texts(parsed(fit(games)), ".grid [scope=row]") == ["1. Jo (1)", "2. Jo (2)", "3. Al"]


def test_teams_show_who_played_with_whom():
    a = [["Ann", "Bo"], ["Bo", "Ann"], ["Ann", "Cy"], ["Ann", "Di"]]
    b = [["Cy", "Di"], ["Di", "Cy"], ["Bo", "Di"], ["Bo", "Cy"]]
    result = fit(a, b, [3, 2, 1, 1], [0, 1, 1, 1])
    page = parsed(result)
    assert sorted(texts(page, "tbody .name"))[:2] == ["Ann most often with Bo", "Bo most often with Ann"]
    rows = [texts(row, "td") for row in page.select(".lineups tr")[1:]]
    assert (len(rows), rows[0][0], rows[0][2], rows[-1][0]) == (6, "Ann & Bo", "6", "Cy & Di")
    (gap,), _ = result.difference([["Cy", "Di"]], [["Ann", "Bo"]])
    assert float(rows[-1][1]) == pytest.approx(gap, abs=0.005)


def test_each_role_has_a_table_of_its_own():
    entries = [("Ann", "Red"), ("Bo", "Blue"), ("Bo", "Red"), ("Ann", "Blue"), ("Ann", "Red"), ("Bo", "Blue")]
    races = pl.DataFrame(entries, ["driver", "car"], orient="row")
    races = races.with_columns(race=pl.Series([1, 1, 2, 2, 3, 3]), position=pl.Series([1, 2] * 3))
    page = parsed(fit(races, entrant=["driver", "car"]))
    tables = {table.find_previous("h3").text: texts(table, ".label") for table in page.select(".listing")}
    assert tables == {"driver": ["Ann", "Bo"], "car": ["Red", "Blue"]}
    assert texts(page, ".lineups td")[:3:2] == ["Ann & Red", "2"]


def test_margins_and_coefficients_are_in_points():
    # A beats B by 10 at home and by 4 away, give or take 1: so by 7 on neutral ground, with 3 for home.
    points = {"points_a": [11, 9, 0, 0], "points_b": [0, 0, 5, 3]}
    page = parsed(fit(list("AABB"), list("BBAA"), **points, covariates={"home": [1] * 4}, model="margin"))
    assert texts(page, "th.rating") == ["points"]
    assert numbers(page, "td.rating").tolist() == [3.5, -3.5]
    assert numbers(page, ".ahead, .behind").tolist() == [7, -7]
    assert texts(page, ".coefficients td") == ["+3", "0.71"]


@pytest.mark.parametrize(
    ("make", "board"),
    [
        (lambda: fit(["A"], ["B"], [1], [1]), {}),
        (lambda: fit(["A"], ["B"], [2], [1], method="asr"), {}),
        (lambda: fit(["A"], ["B"], [2], [1], fixed={"A": 1, "B": 0}), {}),
        (lambda: fit(["A"], ["B"], [2e99], [1e99], method="mle"), {"kind": "quasi"}),
        (lambda: fit(Choices.from_choices(list("AB"), [list("ABC"), list("BC")]), prior=1), {"counts": True}),
        (lambda: drifting(6, 1), {}),
        (lambda: drifting(6, 5), {"min_games": 1e9}),
        (lambda: drifting(6, 5), {"intervals": False}),
        (lambda: drifting(6, 5).at("2014-01-01"), {}),
        (lambda: drifting(6, 5, fixed={9: 9.0}, items=[*range(6), 9]).at("2016-01-01"), {}),
        (lambda: fit([["A", "B"]], [["C"]], [2], [1], date=["2024-01-01"]), {"active_since": "2025-01-01"}),
    ],
)
def test_bare_and_odd_boards_hold_only_numbers_that_mean_something(make, board):
    page = parsed(make(), **board)
    assert page.select(".board")
    assert not re.search(r"\b(nan|inf|None)\b", str(page.main))
    in_bars = [float(number) for bar in page.select(".bar") for number in re.findall(r"[\d.]+", bar["style"])]
    assert max(in_bars, default=0) < 20
    assert all(abs(series[1:]).max() < 1e5 for series in unpacked(page).values())
