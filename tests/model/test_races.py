"""Rankings with dates, groups, clusters, unranked entrants and teams, against a dense Plackett-Luce model."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax

from fastbtl import Choices, DataError, DataWarning, evaluate, fit
from fastbtl.laplacian import tuning
from tests import worlds
from tests.oracles import by_item

DRIVERS = 9
CARS = 4
RACES = 60
RNG = np.random.default_rng(0)
DAYS = 90 * np.sort(RNG.integers(6, size=RACES))
GROUPS = RNG.choice(["dry", "wet"], RACES)
PICKS = RNG.integers(2, 6, RACES)  # of six entrants; the others do not finish
SKILL = RNG.normal(size=DRIVERS + CARS)


def race():
    entrants = np.column_stack([RNG.permutation(DRIVERS)[:6], DRIVERS + RNG.integers(CARS, size=6)])
    return entrants[np.argsort(-SKILL[entrants].sum(axis=1) - RNG.gumbel(size=6))]


ENTRANTS = np.array([race() for _ in range(RACES)])
TABLE = pl.DataFrame(
    {
        "race": np.arange(RACES).repeat(6),
        "driver": ENTRANTS[..., 0].ravel(),
        "car": ENTRANTS[..., 1].ravel(),
        "position": [str(place + 1) if place < picks else "DNF" for picks in PICKS for place in range(6)],
        "day": (worlds.DAY_0 + DAYS).repeat(6),
        "weather": GROUPS.repeat(6),
        "meeting": (np.arange(RACES) % 20).repeat(6),
    }
)
TERMS = [{}, {"drift": 0.6}, {"group_sd": 0.4}, {"drift": 0.6, "group_sd": 0.4}]


def fitted(entrant, terms, table=TABLE, **options):
    group = "weather" if "group_sd" in terms else None
    return fit(table, entrant=entrant, codes={"DNF": "last"}, date="day", group=group, prior=0.8, **terms, **options)


def reference(members, terms):
    entrants = ENTRANTS[..., :members]
    items = DRIVERS + CARS * (members - 1)
    world = worlds.World([set(field.ravel()) for field in entrants], items, 0.8, DAYS, groups=GROUPS, **terms)
    races = zip(entrants, DAYS, GROUPS, strict=True)
    fields = [np.array([world.side(entrant, *context) for entrant in field]) for field, *context in races]
    return world, fields, *worlds.plackett_luce(world, fields, PICKS)


@pytest.mark.parametrize("entrant", [["driver"], ["driver", "car"]], ids=str)
@pytest.mark.parametrize("terms", TERMS, ids=str)
def test_scores_errors_and_chances(terms, entrant):
    result = fitted(entrant, terms, TABLE.sample(fraction=1, shuffle=True, seed=0), cluster="meeting")
    world, fields, posterior, gradients = reference(len(entrant), terms)
    gaps = world.board() - world.score(0)
    assert_allclose(result.scores, posterior.values(world.board()), atol=1e-7)
    assert_allclose(result.stderr(0, "model"), posterior.errors(gaps), atol=1e-7)

    by_meeting = np.eye(20)[np.arange(RACES) % 20].T @ gradients * np.sqrt(20 / 19)
    for kind, noise in (("sandwich", gradients), ("cluster", by_meeting)):
        meat = noise.T @ noise + np.diag(world.precision)
        sandwich = posterior._replace(covariance=posterior.covariance @ meat @ posterior.covariance)
        assert_allclose(result.stderr(0, kind), sandwich.errors(gaps), atol=1e-7)

    context = {"date": worlds.DAY_0 + DAYS[7] if result.drift else None, "group": GROUPS[7] if result.groups else None}
    field = ENTRANTS[7] if len(entrant) == 2 else ENTRANTS[7, :, 0]
    assert_allclose(result.win_chances(field, **context), softmax(posterior.values(fields[7])), atol=1e-7)
    picks = [
        (field[place:] @ posterior.theta) for field, count in zip(fields, PICKS, strict=True) for place in range(count)
    ]
    assert result.log_likelihood == pytest.approx(sum(np.log(softmax(left)[0]) for left in picks))


@pytest.mark.parametrize("terms", TERMS, ids=str)
def test_probed_errors_of_drivers_in_cars(terms, monkeypatch):
    monkeypatch.setattr(tuning, "EXACT_SIZE", 0)
    world, _, posterior, _ = reference(2, terms)
    assert_allclose(fitted(["driver", "car"], terms).stderr(), posterior.errors(world.board()), rtol=0.08)


def test_arrays_give_the_result_of_the_table():
    ranked = [field[:picks, 0] for field, picks in zip(ENTRANTS, PICKS, strict=True)]
    unranked = [set(field[picks:, 0]) for field, picks in zip(ENTRANTS, PICKS, strict=True)]
    races = Choices.from_rankings(ranked, unranked=unranked, date=worlds.DAY_0 + DAYS, group=GROUPS)
    assert_allclose(fit(races, prior=0.8, **TERMS[3]).scores, fitted("driver", TERMS[3]).scores, atol=1e-8)
    with pytest.raises(DataError, match="row 0: 1 appears twice"):
        Choices.from_rankings([[0, 1]], unranked=[[1]])
    with pytest.raises(DataError, match="unranked has 2 rows, not 1"):
        Choices.from_rankings([[0, 1]], unranked=[[2], [3]])


def test_choices_between_two_are_games():
    games = worlds.season(8, 120, [1])
    a, b = np.ravel(games.a), np.ravel(games.b)
    columns = {"date": games.dates, "group": games.groups, "cluster": np.arange(120) % 30}
    choices = Choices.from_choices(np.where(games.margins > 0, a, b), np.column_stack([a, b]), **columns)
    found = fit(choices, drift=0.5, group_sd=0.3)
    expected = fit(a, b, outcome=games.margins > 0, drift=0.5, group_sd=0.3, **columns)
    for one, other in (
        (found, expected),
        (found.group("clay").at("2021-01-01"), expected.group("clay").at("2021-01-01")),
    ):
        assert_allclose([one.scores, one.stderr(), one.games], [other.scores, other.stderr(), other.games], atol=1e-7)


def test_drivers_and_cars_are_ranked_apart():
    result = fitted(["driver", "car"], {"drift": 0.6})
    board = result.to_frame(counts=True)
    assert board["role"].to_list() == ["driver"] * DRIVERS + ["car"] * CARS
    assert board["rank"].to_list() == [*range(1, DRIVERS + 1), *range(1, CARS + 1)]
    assert_array_equal(board.sort("item")["games"], np.bincount(ENTRANTS.ravel()))
    assert_array_equal(board.sort("item")["wins"], np.bincount(ENTRANTS[:, 0].ravel(), minlength=DRIVERS + CARS))
    assert "each role is ranked by itself" in result.to_html()


def test_entrants_of_unequal_size_have_a_coefficient():
    table = TABLE.with_columns(car=pl.when(pl.col("car") > DRIVERS).then("car"))
    result = fit(table, entrant=["driver", "car"], codes={"DNF": "last"}, items=None)
    world = worlds.World([], DRIVERS + CARS, 1.0, border=["size"])
    fields = [np.array([world.side(entrant[entrant != DRIVERS]) for entrant in field]) for field in ENTRANTS]
    posterior, _ = worlds.plackett_luce(world, fields, PICKS)
    assert_allclose([*result.scores, result.coef["size"]], np.delete(posterior.theta, DRIVERS), atol=1e-7)


def test_evaluation_scores_the_chance_of_the_winner():
    options = {"entrant": ["driver", "car"], "codes": {"DNF": "last"}, "date": "day", "drift": 0.6}
    last_day = worlds.DAY_0 + DAYS.max()
    found = evaluate(TABLE, start=last_day, **options)
    earlier = fit(TABLE.filter(pl.col("day") < last_day), **options)
    chances = np.array([earlier.win_chances(field) for field in ENTRANTS[DAYS.max() == DAYS]])
    assert found.log_loss == pytest.approx(-np.log(chances[:, 0]).mean())
    assert found.brier == pytest.approx(np.sum((np.eye(6)[0] - chances) ** 2, axis=1).mean() / 2)
    assert found.accuracy == pytest.approx(np.mean(chances.argmax(axis=1) == 0))
    assert (found.games, found.unknown, found.rps) == (len(chances), 0, None)
    assert sorted(set(found.predictions["row"])) == (6 * np.flatnonzero(DAYS.max() == DAYS)).tolist()


def test_a_tie_for_first_stays_in_one_fold_and_shares_the_outcome():
    races = Choices.from_rankings([[{0, 1}, 2, 3], [2, 0, 1, 3], [3, 1, 0, 2]] * 3 + [[4, 0]])
    found = evaluate(races, folds=10, prior=1)
    assert (found.games, found.unknown) == (9, 1)
    first = found.predictions.filter(row=0)
    assert dict(first["entrant", "outcome"].rows()) == {0: 0.5, 1: 0.5, 2: 0, 3: 0}
    assert first["fold"].n_unique() == 1
    with pytest.raises(DataError, match="shrink cannot be combined with choices and rankings"):
        evaluate(races, shrink=True)


def test_win_chances_under_the_probit_model_are_those_of_gaussian_performances():
    result = fit([0, 1, 2], [1, 2, 3], [7, 6, 9], [3, 4, 2], model="probit")
    performances = result.scores + np.random.default_rng(0).normal(scale=0.5**0.5, size=(400_000, 4))
    assert_allclose(result.win_chances(range(4)), np.bincount(performances.argmax(axis=1)) / 400_000, atol=0.003)
    assert result.win_chances([3, 0])[0] == pytest.approx(result.predict(3, 0))


def test_win_chances_refuse_what_is_no_field():
    result = fit(Choices.from_rankings([[0, 1, 2], [2, 1, 0], [1, 0]]))
    assert np.isnan(result.win_chances([0, 9], unknown="nan")).all()
    assert_allclose(result.win_chances([9, 0, 8], unknown="prior"), softmax([0, by_item(result)[0], 0]))
    for field, message in (([0, 9], "unknown item 9"), ([0, 1, 0], "twice"), ([], "one race"), ([[0, 1]], "one race")):
        with pytest.raises(DataError, match=message):
            result.win_chances(field)


@pytest.mark.parametrize("exact_size", [3000, 0])
def test_a_sample_has_the_joint_errors(exact_size, monkeypatch):
    monkeypatch.setattr(tuning, "EXACT_SIZE", exact_size)
    result = fitted(["driver", "car"], {"drift": 0.6})
    world, _, posterior, _ = reference(2, {"drift": 0.6})
    draws = result.sample(1500)
    assert_allclose(draws.mean(axis=0), result.scores, atol=0.06)
    assert_allclose(np.cov(draws.T), world.board() @ posterior.covariance @ world.board().T, atol=0.06)
    assert_array_equal(result.sample(3), result.sample(3))
    assert not np.allclose(result.sample(3), result.sample(3, seed=1))
    later = result.at("2040-01-01")
    assert_allclose(later.sample(400).std(axis=0), later.stderr(), rtol=0.15)


def test_a_sample_is_centred_as_the_scores_are():
    draws = fit([0, 1], [1, 2], [5, 3], [2, 4], items=range(4)).sample(10)
    assert_allclose(draws[:, :3].sum(axis=1), 0, atol=1e-6)
    assert np.isnan(draws[:, 3]).all()


def test_sides_with_unlike_roles_get_a_warning():
    result = fitted(["driver", "car"], {})
    (ann, red), (bo, blue) = TABLE["driver", "car"][:2].rows()
    result.win_chances([ann, bo])
    result.win_chances([[ann, red], [blue, "stranger"]], unknown="prior")
    for ask in (
        lambda: result.win_chances([[ann, red], [bo]]),
        lambda: result.difference(ann, red),
        lambda: result.predict(ann, red),
    ):
        with pytest.warns(DataWarning, match="some sides have no (car|driver) and others do"):
            ask()
