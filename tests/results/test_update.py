"""Adding games to a result, and freezing one."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from polars.testing import assert_frame_equal

from fastbtl import Choices, Comparisons, DataError, DataWarning, evaluate, fit, load
from tests import oracles, worlds
from tests.conftest import allows
from tests.oracles import by_item
from tests.results import examples

SEASON = worlds.season(12, 300, [2])
# The last rows bring a new item and a new group.
GAMES = pl.DataFrame(
    {
        "red": [*(f"p{side[0]}" for side in SEASON.a[:-1]), "new"],
        "blue": [f"p{side[0]}" for side in SEASON.b],
        "red2": [f"p{side[1]}" for side in SEASON.a],
        "blue2": [f"p{side[1]}" for side in SEASON.b],
        "for": SEASON.margins,
        "against": 0,
        "day": SEASON.dates,
        "court": [*SEASON.groups[:-2], "carpet", "carpet"],
        "x": SEASON.home,
        "umpire": np.arange(300) % 30,
    }
)
COLUMNS = {"a": "red", "b": "blue", "score_a": "for", "score_b": "against"}
FEATURES = {"item": [f"p{number}" for number in range(12)] + ["new"], "height": np.sin(np.arange(13))}
RACES = pl.DataFrame({"event": [1, 1, 2, 2], "driver": [*"ABAB"], "car": [*"xyyx"], "position": [1, 2, 2, 1]})
SETTINGS = {
    "default": {},
    "wls": {"method": "wls"},
    "markov": {"method": "asr"},
    "half-life": {"date": "day", "half_life": 100, "prior": 0.5},
    "davidson": {"model": "davidson", "covariates": ["x"], "judge": "umpire"},
    "drift and groups": {"date": "day", "drift": 0.5, "group": "court", "group_sd": 0.3},
    "teams": {"a": ["red", "red2"], "b": ["blue", "blue2"], "date": "day", "drift": 0.5},
    "margin": {"model": "margin", "margin_sd": 8, "date": "day", "drift": 2},
    "features": {"features": FEATURES},
    "fixed": {"fixed": {"p0": 1.0, "new": -1.0}},
    "where": {"where": {"x": 1}},
}


def assert_same_board(found, expected):
    board = {"counts": True, "intervals": expected.method != "asr"}
    assert_frame_equal(*(each.to_frame(**board).sort("item") for each in (found, expected)), abs_tol=1e-6)
    assert found.coef == pytest.approx(expected.coef, abs=1e-6)
    assert (found.method, found.prior, found.groups) == (
        expected.method,
        pytest.approx(expected.prior),
        expected.groups,
    )


@allows(
    "does not exist",
    "ignored for items with no games",
    "vary too little",
    "one cluster holds",
    "compresses",
    "reducible",
    "little is known",
)
@pytest.mark.parametrize("name", SETTINGS)
def test_an_update_is_the_whole_refit(name, tmp_path):
    options = COLUMNS | SETTINGS[name]
    first = fit(GAMES[:200], **options)
    first.update(GAMES[200:250]).save(tmp_path / "saved")
    assert_same_board(load(tmp_path / "saved").update(GAMES[250:]), fit(GAMES, **options))
    assert_same_board(first, fit(GAMES[:200], **options))


def test_defaults_are_chosen_afresh_and_estimates_stay():
    even = fit([0, 1, 2], [1, 2, 0], [30, 28, 35], [30, 32, 25])
    with pytest.warns(DataWarning, match="unbeaten: 3"):
        later = even.update([3], [0])
    assert (even.method, later.method, later.prior) == ("lsq", "mle", "auto")

    options = COLUMNS | {"model": "margin", "date": "day", "drift": 2}
    first = fit(GAMES[:200], **options, prior="estimate")
    assert_same_board(first.update(GAMES[200:]), fit(GAMES, **options, prior=first.prior, margin_sd=first.margin_sd))


def test_new_games_may_come_in_another_form(saved):
    options = COLUMNS | SETTINGS["half-life"]
    expected = fit(GAMES, **options)
    first = fit(saved(GAMES[:200].write_csv(separator="|")), separator="|", **options)
    rest = GAMES[200:]
    arrays = {"outcome": SEASON.share[200:], "date": rest["day"]}
    renamed = rest.select(one="red", other="blue", share=SEASON.share[200:], day="day")
    for found in (
        first.update(rest),
        first.update(rest["red"], rest["blue"], **arrays),
        first.update(Comparisons.from_games(rest["red"], rest["blue"], **arrays)),
        first.update(renamed, a="one", b="other", outcome="share"),
    ):
        assert_same_board(found, expected)


@allows("does not exist")
def test_ids_meet_their_text(saved):
    first = fit(saved("winner,loser\n1,2\n2,10\n10,1\n"))
    assert by_item(first.update([1], [10])) == pytest.approx(
        by_item(fit(["1", "2", "10", "1"], ["2", "10", "1", "10"]))
    )


def test_rankings_are_updated():
    rankings = [[0, {1, 2}, 3], [3, 1, 0], [{2, 0}, 1], [1, 4, 3, 2], [4, 0]]
    dates = worlds.DAY_0 + 100 * np.arange(5)
    first = fit(Choices.from_rankings(rankings[:3], date=dates[:3]), drift=0.5)
    expected = fit(Choices.from_rankings(rankings, date=dates), drift=0.5)
    assert_same_board(first.update(Choices.from_rankings(rankings[3:], date=dates[3:])), expected)


def test_the_features_of_new_items_are_added():
    table = pl.DataFrame(FEATURES)
    first = fit(GAMES[:200], **COLUMNS, features=table[:-1])
    assert_same_board(first.update(GAMES[200:], features=table[-1:]), fit(GAMES, **COLUMNS, features=table))


@allows("only 11")
@pytest.mark.parametrize("kind", ["wls", "mle", "drift", "groups", "rankings"])
def test_results_of_version_1_are_updated(kind):
    earlier = load(Path(__file__).parent / "version_1" / f"{kind}.fastbtl")
    if kind == "rankings":
        more = Choices.from_rankings([[4, 0, 1], [1, 4]])
        assert_same_board(earlier.update(more), examples.example(kind).update(more))
        return
    options = examples.OPTIONS[kind]
    columns = {name: options[name] for name in options.keys() & {"group", "judge", "cluster", "sampling_weights"}}
    more = examples.GAMES[:20].with_columns(pl.col("date").dt.offset_by("1y"))
    assert_same_board(
        earlier.update(more, **columns), fit(pl.concat([examples.GAMES, more]), **options, prior=earlier.prior)
    )


@allows("does not exist")
def test_a_half_life_may_be_repeated_but_not_changed():
    first = fit(GAMES[:200], **COLUMNS, date="day", half_life=1000)
    assert_same_board(first.update(GAMES[200:], half_life=1000), first.update(GAMES[200:]))
    with pytest.raises(DataError, match="cannot change half_life"):
        first.update(GAMES[200:], half_life=30)


def test_a_margin_sd_at_its_floor_is_estimated_afresh():
    games = pl.DataFrame({"a": [*"ABAABAC"], "b": [*"BCCBCCA"], "score_a": [3, 4, 7, 20, 0, 1, 9], "score_b": 0})
    with pytest.warns(DataWarning, match="explain every margin"):
        first = fit(games[:3], model="margin")
    assert first.update(games[3:]).margin_sd == pytest.approx(fit(games, model="margin").margin_sd)


@pytest.mark.parametrize(("name", "settings"), [("margin_sd", {}), ("group_sd", {"group": "court", "margin_sd": 1})])
def test_a_default_estimate_stays_until_the_rows_have_more_than_doubled(name, settings, tmp_path):
    options = COLUMNS | {"model": "margin"} | settings
    first = fit(GAMES[:100], **options)
    first.update(GAMES[100:150]).save(tmp_path / "saved")
    doubled = load(tmp_path / "saved").update(GAMES[150:200])
    assert getattr(doubled, name) == getattr(first, name)

    outgrown = doubled.update(GAMES[200:210])
    assert getattr(outgrown, name) == pytest.approx(getattr(fit(GAMES[:210], **options), name), rel=1e-3)
    assert getattr(outgrown, name) != pytest.approx(getattr(first, name), rel=1e-2)
    assert getattr(outgrown.update(GAMES[210:]), name) == getattr(outgrown, name)


def test_a_column_for_neutral_ground_is_not_lost_unnoticed(saved):
    games = GAMES.with_columns(neutral=pl.col("x") == 1)
    options = COLUMNS | {"home_advantage": True, "prior": 1}
    first = fit(games[:200], **options)
    renamed = games[200:].rename({"neutral": "nowhere"})
    with pytest.raises(DataError, match="'neutral'"):
        first.update(renamed)
    assert_same_board(first.update(renamed, neutral="nowhere"), fit(games, **options))

    paths = [saved(games[:200].write_csv(), "first.csv"), saved(renamed.write_csv(), "later.csv")]
    with pytest.warns(DataWarning, match="only some of the tables have a column for neutral ground"):
        fit(paths, **options)


def test_new_events_must_be_of_the_same_kind():
    with pytest.raises(DataError, match="cannot add teams"):
        fit(RACES, entrant="driver").update(RACES, entrant=["driver", "car"])
    first = fit(RACES, entrant=["driver", "car"])
    with pytest.raises(DataError, match="do not tell the role of 'C'"):
        first.update(RACES.with_columns(pl.col("driver").replace("A", "C")), entrant="driver")


def test_what_cannot_be_added_is_refused():
    first = fit(GAMES[:200], **COLUMNS, date="day", drift=0.5)
    for data, keywords, message in [
        ((["p0"], ["p1"]), {}, "the earlier games have date, so the new ones need it too"),
        ((GAMES,), {"drift": 1}, "update keeps the earlier settings, and cannot be combined with drift"),
        ((GAMES,), {"covariates": ["x"]}, "the earlier games have no 'x' in covariates, so leave it out"),
        ((GAMES,), {"half_life": 30}, "cannot change half_life"),
        ((GAMES,), {"a": ["red", "red2"], "b": "blue"}, "cannot add teams"),
        ((GAMES,), {"features": FEATURES}, "only for a fit that was made with them"),
        ((Choices.from_rankings([["p0", "p1"]], date=["2024-01-01"]),), {}, "cannot be pooled"),
    ]:
        with pytest.raises(DataError, match=message):
            first.update(*data, **keywords)


@pytest.mark.parametrize("model", ["logit", "davidson", "rao_kupper", "margin"])
@pytest.mark.parametrize("teams", [{}, {"a": ["red", "red2"], "b": ["blue", "blue2"]}], ids=["singles", "teams"])
def test_a_frozen_board_keeps_its_scores_coefficients_and_draws(model, teams, tmp_path):
    options = COLUMNS | teams | {"model": model, "covariates": ["x"]}
    frozen = fit(GAMES[:200], **options)
    games = GAMES[280:].with_columns(red=pl.lit("new")).filter(pl.col("for") != 0)
    fit(games, fixed=frozen, **options).save(tmp_path / "saved")
    result = load(tmp_path / "saved")
    for later in (result, result.update(games)):
        assert by_item(later).items() > by_item(frozen).items()
        assert later.coef == pytest.approx(frozen.coef, abs=1e-14)
        assert (later.draw, later.margin_sd, later.coef_stderr) == (frozen.draw, frozen.margin_sd, {"x": 0})

    if model == "logit" and not teams:
        known = games["x"].to_numpy() * frozen.coef["x"] - [by_item(frozen)[item] for item in games["blue"]]
        share = oracles.expit(by_item(result)["new"] + known)
        assert share.sum() == pytest.approx((games["for"] > 0).sum())
        assert by_item(result, result.stderr())["new"] == pytest.approx(np.sum(share * (1 - share)) ** -0.5)


def test_a_frozen_coefficient_needs_its_covariate_and_may_meet_any_values():
    frozen = fit(GAMES[:200], **COLUMNS, covariates=["x"])
    with pytest.raises(DataError, match="has a coefficient for 'x', which these games lack"):
        fit(["new"], ["p0"], [1], [1], fixed=frozen)
    for prior in ("auto", "firth"):
        result = fit(["new"], ["p0"], [1], [1], covariates={"x": [1]}, fixed=frozen, prior=prior)
        assert_allclose(result.predict("new", "p0", {"x": 1}), 0.5)


def test_firth_s_maximum_does_not_depend_on_the_start():
    """The drifter, who beat the worst item and lost to the best, has a maximum near each of them."""
    ladder = [(rung + 1, rung, 90, 10) for rung in range(5)]
    drifter = 6
    earlier, later = [*ladder, (drifter, 0, 1, 0)], [(drifter, 5, 0, 1), (1, 0, 9, 1)]
    first = fit(*zip(*earlier, strict=True), prior="firth")
    everything = list(zip(*earlier, *later, strict=True))
    expected = fit(*everything, prior="firth").scores
    assert_allclose(first.update(*zip(*later, strict=True)).scores, expected, atol=1e-6)
    assert_allclose(fit(*everything, prior="firth", init=first).scores, expected, atol=1e-6)


def test_a_new_label_that_looks_like_an_earlier_one_is_pointed_out():
    first = fit(pl.DataFrame({"winner": ["Brazil", "Peru"], "loser": ["Peru", "Brazil"]}), prior=1)
    with pytest.warns(DataWarning, match="'Brazil' and 'brazil'"):
        first.update(pl.DataFrame({"winner": ["brazil", "Chile"], "loser": ["Peru", "Peru"]}))
    with pytest.warns(DataWarning, match="'Brazil' and 'brazil'"):
        first.update(["brazil"], ["Peru"])
    assert len(first.update(["\udc80"], ["Peru"]).items) == 3
    assert first.update(pl.DataFrame({"winner": ["Chile"], "loser": ["Brazil"]})).items.tolist() == [
        "Brazil",
        "Chile",
        "Peru",
    ]


def test_names_are_not_added_beside_their_ids():
    names = pl.DataFrame({"winner_name": ["Ann", "Bo"], "loser_name": ["Bo", "Ann"]})
    with_ids = names.with_columns(winner_id=pl.Series([1, 2]), loser_id=pl.Series([2, 1]))
    with pytest.raises(DataError, match="count 'Ann', 'Bo' twice; give the ids"):
        fit(with_ids).update(names)
    with pytest.raises(DataError, match="count 'Ann', 'Bo' twice; give the names"):
        fit(names).update(with_ids)
    assert fit(with_ids).update([1], [2]).items.tolist() == [1, 2]


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("prior", {"prior": "estimate"}),
        ("drift", {"date": "day", "drift": "estimate"}),
        ("group_sd", {"group": "court"}),
    ],
)
def test_an_estimate_that_stopped_at_its_limit_is_made_afresh(name, settings, tmp_path):
    """The first games are all even. Then A wins on clay in one year, and loses on grass in the next."""
    wins = [(5, 5), (5, 5), (45, 5), (15, 35)]
    games = pl.DataFrame(wins, ["wins_a", "wins_b"], orient="row").with_columns(
        a=pl.lit("A"),
        b=pl.lit("B"),
        day=pl.Series([f"{year}-01-01" for year in range(2020, 2024)]),
        court=pl.Series(["clay", "grass"] * 2),
    )
    with pytest.warns(DataWarning, match="stopped at its limit"):
        fit(games[:2], **settings).save(tmp_path / "saved")
    later, whole = load(tmp_path / "saved").update(games[2:]), fit(games, **settings)
    assert getattr(later, name) == pytest.approx(getattr(whole, name), rel=1e-4)
    assert getattr(later.update(games[:2]), name) == getattr(later, name)


def test_a_name_is_not_added_beside_its_id_once_both_kinds_are_on_the_board():
    games = pl.DataFrame({"winner_id": [1, 3], "winner_name": ["Ann", "Cy"], "loser_id": 2, "loser_name": "Bo"})
    mixed = fit(games[:1], prior=1).update(["Cy"], ["2"])
    with pytest.raises(DataError, match="count 'Cy' twice"):
        mixed.update(games[1:])


@pytest.mark.parametrize("label", [int, "p{}".format], ids=["ids", "text"])
@pytest.mark.parametrize("seed", range(4))
def test_an_update_lists_the_items_as_the_whole_fit_does(label, seed):
    labels = np.array([label(number) for number in np.random.default_rng(seed).permutation(6)])
    frozen = fit(labels[[0, 1, 2]], labels[[1, 2, 0]], prior=1)
    a, b = labels[[3, 4, 5]], labels[[0, 3, 1]]
    later = fit(a[:1], b[:1], fixed=frozen, prior=1).update(a[1:], b[1:])
    whole = fit(a, b, fixed=frozen, prior=1)
    assert later.items.tolist() == whole.items.tolist() == sorted(labels.tolist())
    assert_allclose(later.scores, whole.scores, atol=1e-7)


def test_an_order_that_the_user_gave_is_kept_when_items_are_added():
    ring = (["z", "a", "m"], ["a", "m", "z"], [3, 2, 1], [1, 1, 1])
    given = {"items": ["z", "a", "m"], "prior": 1}
    later = fit(*ring, **given).update(["y", "b"], ["a", "z"])
    whole = fit([*ring[0], "y", "b"], [*ring[1], "a", "z"], [3, 2, 1, 1, 1], [1, 1, 1, 0, 0], prior=1)
    assert later.items.tolist() == [*"zamby"]
    assert by_item(later) == pytest.approx(by_item(whole))
    assert fit(*ring, **given, features={"item": [*"abmz"], "height": [1, 2, 3, 5]}).items.tolist() == [*"zamb"]
    assert fit(*ring, **given, fixed=fit(["a", "b"], ["b", "a"])).items.tolist() == [*"zamb"]


def test_an_item_keeps_its_role(tmp_path):
    swapped = RACES.rename({"driver": "car", "car": "driver"})
    entrant = ["driver", "car"]
    first = fit(RACES, entrant=entrant)
    for attempt in (lambda: first.update(swapped), lambda: fit(swapped, entrant=entrant, fixed=first)):
        with pytest.raises(DataError, match="'A' is in the column 'driver' of the earlier events and in 'car'"):
            attempt()

    paths = [tmp_path / "first.csv", tmp_path / "swapped.csv"]
    RACES.write_csv(paths[0])
    swapped.write_csv(paths[1])
    with pytest.warns(DataWarning, match="in different columns"):
        assert "role" not in fit(paths, entrant=entrant).to_frame().columns


def test_lone_members_among_teams_are_pointed_out():
    with pytest.warns(DataWarning, match="each new side has one"):
        fit(RACES, entrant=["driver", "car"]).update(RACES, entrant="driver")
    doubles = fit([["A", "B"], ["A", "C"]], [["C", "D"], ["B", "D"]])
    with pytest.warns(DataWarning, match="each new side has one"):
        with_singles = doubles.update(["A", "B"], ["C", "D"])
    assert with_singles.update(["A"], ["B"]).games.sum() == 14


@allows("disconnected")
@pytest.mark.parametrize("sides", [("A", "C"), ("A/B", "C/D")], ids=["singles", "another separator"])
def test_lone_members_are_pointed_out_in_a_table_with_a_separator(sides):
    doubles = fit(pl.DataFrame({"winner": ["A+B", "A+C"], "loser": ["C+D", "B+D"]}), members="+")
    with pytest.warns(DataWarning, match="each new side has one"):
        doubles.update(pl.DataFrame([sides], ["winner", "loser"], orient="row"))


@allows("cluster", "judges")
@pytest.mark.parametrize(("kind", "settings"), [("group", {"group_sd": 0.3}), ("judge", {})])
@pytest.mark.parametrize(("earlier", "later"), [("World Cup", "world cup"), (12, "12.0")])
def test_a_group_or_a_judge_that_looks_like_another_is_pointed_out(kind, settings, earlier, later):
    first, second = (pl.DataFrame({"winner": [1, 2], "loser": [2, 1], "x": label}) for label in (earlier, later))
    options = {kind: "x", "prior": 1, **settings}
    message = f"count as different {kind}s: '{earlier}' and '{later}'"
    with pytest.warns(DataWarning, match=message):
        fit(first, **options).update(second)
    with pytest.warns(DataWarning, match=message):
        fit(pl.concat([first, second], how="vertical_relaxed"), **options)


def test_a_date_in_another_format_is_refused_by_the_remembered_one():
    games = pl.DataFrame({"winner": [1, 2], "loser": [2, 1], "day": ["01/02/2024", "2024-02-02"]})
    first = fit(games[:1], date="day", date_format="%d/%m/%Y", prior=1)
    with pytest.raises(DataError, match="cannot read the date '2024-02-02' under date_format=\"%d/%m/%Y\""):
        first.update(games[1:])


def test_a_mistyped_year_that_erases_the_other_games_is_pointed_out():
    first = fit(GAMES[:200], **COLUMNS, date="day", half_life=300, prior=1)
    last_day = GAMES[:200]["day"].max()
    with pytest.warns(DataWarning, match=f"no game lies between {last_day} and 2062-01-01"):
        first.update(GAMES[200:201].with_columns(day=pl.lit("2062-01-01")))


def test_a_mistyped_year_is_pointed_out_among_a_few_rows_of_counts():
    counts = ([0, 1, 2, 0], [1, 2, 0, 2], [500, 500, 500, 1], [400, 400, 400, 0])
    with pytest.warns(DataWarning, match="no game lies between 2024-01-01 and 2062-01-01"):
        fit(*counts, date=["2024-01-01"] * 3 + ["2062-01-01"], half_life=300, prior=1)


def test_the_scale_of_the_weights_neither_hides_a_mistyped_year_nor_invents_one():
    ring = ([0, 1, 2] * 40, [1, 2, 0] * 40)
    with pytest.warns(DataWarning, match="no game lies between"):
        fit(*ring, weights=[1] * 119 + [3], date=["2024-01-01"] * 119 + ["2062-01-01"], half_life=300, prior=1)
    two_eras = ["2000-01-01"] * 21 + ["2024-01-01"] * 99
    light = fit(*ring, weights=[1 / 120] * 120, date=two_eras, half_life=300, prior=1)
    assert_allclose(light.scores, 0, atol=1e-8)


def test_a_neutral_column_that_files_spell_differently_is_still_needed(saved):
    paths = [
        saved(GAMES[:200].with_columns(pl.col("x").eq(1).alias(name)).write_csv(), f"{number}.csv")
        for number, name in enumerate(["neutral", "neutral_site"])
    ]
    first = fit(paths, **COLUMNS, home_advantage=True, prior=1)
    with pytest.raises(DataError, match="no column 'neutral_site'"):
        first.update(GAMES[200:])


def test_a_fold_may_hold_out_the_only_game_that_has_not_faded():
    games = pl.concat([GAMES[:200], GAMES[:1].with_columns(pl.col("day").dt.offset_by("40y"))])
    with pytest.warns(DataWarning, match="no game lies between"):
        assert evaluate(games, **COLUMNS, date="day", half_life=300, prior=1).games == 201


def test_a_mistyped_year_in_a_row_that_is_no_game_is_pointed_out():
    dates = ["2024-01-01", "2024-01-02", "2062-01-01"]
    with pytest.warns(DataWarning, match="erases every game"):
        fit([0, 1, 0], [1, 0, 1], weights=[1, 1, 0], date=dates, half_life=300, prior=1)
