"""Teams, against dense algebra."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit

from fastbtl import Comparisons, DataError, DataWarning, evaluate, fit, resistance
from fastbtl.laplacian import tuning
from tests import oracles, worlds
from tests.conftest import allows
from tests.oracles import by_item

ITEMS = 14
TERMS = {
    "alone": {},
    "drift": {"drift": 0.6},
    "groups": {"group_sd": 0.4},
    "drift and groups": {"drift": 0.6, "group_sd": 0.4},
}


def fitted(games, terms, **options):
    group = games.groups if "group_sd" in terms else None
    columns = {"date": games.dates, "group": group, "covariates": {"home": games.home}}
    return fit(games.a, games.b, outcome=games.share, **columns, **terms, **options)


def reference(games, terms, prior=1.0, items=ITEMS):
    is_uneven = list(map(len, games.a)) != list(map(len, games.b))
    world = games.world(items, prior, **terms, border=["home", "size"] if is_uneven else ["home"])
    return world, worlds.logistic(world, games.design(world), games.share)


@pytest.mark.parametrize("sizes", [[1], [2], [5], [1, 2, 3]], ids=str)
@pytest.mark.parametrize("name", TERMS)
def test_scores_errors_and_forecasts(name, sizes):
    games = worlds.season(ITEMS, 250, sizes)
    result = fitted(games, TERMS[name])
    world, posterior = reference(games, TERMS[name])
    assert (result.method, result.prior) == ("mle", 1.0)

    views = [(result, None), *((result.group(group), group) for group in result.groups)]
    for view, group in views:
        board = world.board(group)
        assert_allclose([view.scores, view.stderr()], [posterior.values(board), posterior.errors(board)], atol=1e-7)
        shown = view.to_frame(intervals=True).sort("item")["stderr"]
        assert_allclose(shown, posterior.errors(board - board.mean(axis=0)), atol=1e-7)
    units = {name: world.unit(name) for name in ("home", "size") if name in world.column}
    assert result.coef == pytest.approx({name: posterior.values(unit) for name, unit in units.items()}, abs=1e-7)
    assert result.coef_stderr == pytest.approx({name: posterior.errors(unit) for name, unit in units.items()}, abs=1e-7)

    context = {"date": games.dates if result.drift else None, "group": games.groups if result.groups else None}
    forecast = result.predict(games.a, games.b, {"home": games.home}, **context)
    assert_allclose(forecast, expit(posterior.values(games.design(world))), atol=1e-7)
    gaps = np.array([world.side(a) - world.side(b) for a, b in zip(games.a[:20], games.b[:20], strict=True)])
    assert_allclose(
        result.difference(games.a[:20], games.b[:20]), [posterior.values(gaps), posterior.errors(gaps)], atol=1e-7
    )


@pytest.mark.parametrize("name", TERMS)
def test_sandwich_and_clustered_errors(name):
    games = worlds.season(ITEMS, 250, [1, 2, 3])
    cluster = np.arange(250) % 25
    result = fitted(games, TERMS[name], cluster=cluster)
    world, posterior = reference(games, TERMS[name])
    design = games.design(world)
    by_game = design * (games.share - expit(posterior.values(design)))[:, None]
    by_cluster = np.eye(25)[cluster].T @ by_game * np.sqrt(25 / 24)
    for kind, gradients in (("sandwich", by_game), ("cluster", by_cluster)):
        meat = gradients.T @ gradients + np.diag(world.precision)
        sandwich = posterior._replace(covariance=posterior.covariance @ meat @ posterior.covariance)
        assert_allclose(result.stderr(kind=kind), sandwich.errors(world.board()), atol=1e-7)


@pytest.mark.parametrize("name", TERMS)
def test_probed_errors(name, monkeypatch):
    games = worlds.season(60, 700, [2, 3])
    monkeypatch.setattr(tuning, "EXACT_SIZE", 0)
    result = fitted(games, TERMS[name])
    world, posterior = reference(games, TERMS[name], items=60)
    misses = result.stderr() / posterior.errors(world.board()) - 1
    assert 0 < np.quantile(np.abs(misses), 0.95) < 0.06
    gap = world.side([0, 1]) - world.side([2])
    assert_allclose(result.difference([[0, 1]], [[2]])[1], posterior.errors(gap), atol=1e-7)


def test_shrinking_counts_a_shared_member_and_each_stranger_rightly():
    games = worlds.season(ITEMS, 250, [2])
    result = fit(games.a, games.b, outcome=games.share, date=games.dates, drift=0.6)
    world = games.world(ITEMS, 1.0, drift=0.6)
    posterior = worlds.logistic(world, games.design(world), games.share)
    later = games.dates.max() + 1000
    assert result.predict([[0, 1]], [[0, 2]], date=later, shrink=True) == pytest.approx(
        result.predict(1, 2, date=later, shrink=True)
    )

    gap = world.side([0]) - world.side([1, 2])
    flattening = np.sqrt(1 + np.pi / 8 * (posterior.errors(gap) ** 2 + 1))
    forecast = result.predict([[0, 99]], [[1, 2]], unknown="prior", shrink=True)
    assert_allclose(forecast, expit(posterior.values(gap) / flattening), atol=1e-8)
    assert np.isnan(result.predict([[0, 99], [0, 3]], [[1, 2]], unknown="nan")).tolist() == [True, False]
    with pytest.raises(DataError, match="unknown item 99"):
        result.predict([[0, 99]], [[1, 2]])
    with pytest.raises(DataError, match="row 0: a has the same member twice"):
        result.predict([[0, 0]], [[1, 2]])
    with pytest.warns(DataWarning, match="no sides of unequal size"):
        result.predict([[0]], [[1, 2]])


def test_a_row_of_labels_is_one_side_only_for_a_fit_of_teams():
    sides = [["Ann", "Bo"]], [["Cy", "Di"]]
    teams = fit(*sides)
    assert teams.predict(*sides).shape == (1,)
    assert teams.predict(*sides) == pytest.approx(expit(teams.scores @ [1, 1, -1, -1]))
    assert fit(["Ann", "Bo", "Cy"], ["Bo", "Cy", "Di"], [2, 2, 2], [1, 1, 1]).predict(*sides).shape == (1, 2)


A = [["Ann", "Bo"], ["Cy"], ["Ann", "Di"], ["Bo", "Cy"]]
B = [["Cy", "Di"], ["Bo", "Di"], ["Bo"], ["Ann", "Di"]]


def padded(side, blank):
    return [[*members, blank][:2] for members in side]


@pytest.mark.parametrize(
    "form",
    [
        lambda side: list(map(tuple, side)),
        lambda side: list(map(set, side)),
        lambda side: [members[0] if len(members) == 1 else members for members in side],
        lambda side: padded(side, None),
        lambda side: padded(side, np.nan),
        lambda side: padded(side, " "),
        lambda side: np.array(padded(side, "")),
        lambda side: np.ma.masked_equal(np.array(padded(side, "?")), "?"),
        lambda side: pd.DataFrame(padded(side, None)),
        lambda side: pl.DataFrame(padded(side, None), orient="row"),
        pd.Series,
        pl.Series,
        lambda side: pl.Series(side).to_arrow(),
    ],
)
def test_every_form_of_array_gives_one_result(form):
    assert by_item(fit(form(A), form(B))) == pytest.approx(by_item(fit(A, B)))


def test_a_mark_parts_members_in_arrays_and_in_forecasts():
    a, b = ([" & ".join(members) for members in side] for side in (A, B))
    result = fit(a, b, members="&")
    assert by_item(result) == pytest.approx(by_item(fit(A, B)))
    assert result.predict("Ann&Bo", "Cy & Di") == pytest.approx(result.predict(A[:1], B[:1])[0])


def test_ids_padded_with_nan_stay_ids():
    result = fit(np.array([[1, 2], [3, np.nan], [1, 3]]), np.array([[3, 4], [1, 2], [2, np.nan]]))
    assert result.items.tolist() == [1, 2, 3, 4]


def test_a_member_twice_drops_the_row():
    with pytest.warns(DataWarning, match="dropped 2 rows with the same member twice"):
        result = fit([*A, ["Ann", "Ann"], ["Ann", "Bo"]], [*B, ["Bo", "Cy"], ["Cy", "Bo"]])
    assert by_item(result) == pytest.approx(by_item(fit(A, B)))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"a": [*A[:3], []]}, "row 3: a has no members"),
        ({"b": [*B[:3], [None, ""]]}, "row 3: b has no members"),
        ({"b": B[:3]}, "unequal lengths"),
        ({"a": [*A[:3], ["Bo", 1.5]]}, "row 3: the label in a is 1.5"),
        ({"a": [*A[:3], ["Bo", ["Cy"]]]}, "row 3: .* neither an integer nor text"),
        ({"items": ["Ann", "Bo", "Cy"]}, "row 0: 'Di' is not in items"),
        ({"members": ""}, "members must be the text between"),
        ({"winner": ["Ann"] * 4}, "winner .* teams"),
        ({"method": "lsq"}, 'teams needs method="mle"'),
        ({"prior": 0}, "prior=0 cannot be combined with a fit of teams"),
        ({"prior": "firth"}, "firth.* teams"),
        ({"covariates": {"size": [1, 2, 3, 5]}}, "rename your column 'size'"),
    ],
)
def test_bad_teams_are_refused(arguments, message):
    arguments = {"a": A, "b": B} | arguments
    with pytest.raises(DataError, match=message):
        fit(arguments.pop("a"), arguments.pop("b"), **arguments)


def test_what_needs_pairs_refuses_teams():
    games = Comparisons.from_games(A, B)
    result = fit(games)
    for call in (
        games.incidence,
        lambda: resistance.average(games),
        lambda: result.suggest_pairs(1),
        lambda: result.misfit("pair"),
    ):
        with pytest.raises(DataError, match="cannot be combined with teams"):
            call()


def test_one_game_between_unequal_sides_leaves_a_finite_fit():
    games = worlds.season(ITEMS, 100, [2])
    games.b[0].pop()
    with pytest.warns(DataWarning, match="a weak prior keeps 'size' finite"):
        result = fit(games.a, games.b, outcome=np.r_[1, games.share[1:]])
    world = games.world(ITEMS, 1.0, border=["size"])
    world.precision[-1] = 0.25
    posterior = worlds.logistic(world, games.design(world), np.r_[1, games.share[1:]])
    assert_allclose([*result.scores, result.coef["size"]], posterior.theta, atol=1e-7)


def test_partners_who_never_part_share_their_score():
    result = fit([[0, 1]] * 2 + [[2, 3]], [[2, 3]] * 2 + [[0, 1]], items=range(5))
    assert result.scores[0] == pytest.approx(result.scores[1])
    assert result.difference(0, 1)[1] == pytest.approx(np.sqrt(2))
    assert result.component.tolist() == [0, 0, 0, 0, -1]


def test_the_ledger_and_the_misfit_count_every_member():
    games = worlds.season(ITEMS, 250, [1, 2, 3])
    result = fit(games.a, games.b, outcome=games.share, date=games.dates)
    board = result.to_frame(counts=True).sort("item")
    in_a, in_b = (np.array([[item in members for members in side] for item in range(ITEMS)]) for side in games[:2])
    assert_array_equal(board["wins"], in_a @ (1 * (games.share == 1)) + in_b @ (1 * (games.share == 0)))
    assert_array_equal(board["games"], (in_a | in_b).sum(axis=1))
    assert_array_equal(result.last_played, [games.dates[played].max() for played in in_a | in_b])
    share = result.predict(games.a, games.b)
    infit = (in_a | in_b) @ (games.share - share) ** 2 / ((in_a | in_b) @ (share * (1 - share)))
    assert_allclose(result.misfit()["infit"], infit)
    assert 0.5 < result.reliability < 1


def test_an_estimated_prior_maximises_the_evidence():
    games = worlds.season(ITEMS, 250, [2])
    share = 1.0 * (games.margins > 0)
    estimate = fit(games.a, games.b, outcome=share, prior="estimate").prior
    design = games.design(games.world(ITEMS, 1.0))
    evidence = [oracles.log_evidence(design, share, 1 - share, k * estimate * np.eye(ITEMS)) for k in (1, 0.99, 1.01)]
    assert np.argmax(evidence) == 0


@allows("disconnected")
@pytest.mark.parametrize("model", ["probit", "davidson", "rao_kupper"])
def test_teams_of_one_are_single_items_under_any_model(model):
    games = worlds.season(ITEMS, 250, [1])
    singles = fit(np.ravel(games.a), np.ravel(games.b), outcome=games.share, model=model, prior=1)
    teams = fit(games.a, games.b, outcome=games.share, model=model)
    assert_allclose([teams.scores, teams.stderr(0)], [singles.scores, singles.stderr(0)], atol=1e-7)


def test_evaluation_forecasts_from_earlier_games_alone():
    games = worlds.season(ITEMS, 250, [2, 3])
    table = pl.DataFrame({"a": games.a, "b": games.b, "outcome": games.share, "date": games.dates})
    found = evaluate(table, date="date", drift=0.5, start=games.dates.max(), shrink=True)
    is_last = games.days == games.days.max()
    earlier = fit(table.filter(~is_last), date="date", drift=0.5)
    last = table.filter(is_last)
    assert_allclose(
        found.predictions["share"], earlier.predict(last["a"], last["b"], date=last["date"], shrink=True), atol=1e-7
    )
    assert found.predictions["a"].to_list() == last["a"].to_list()
    assert_array_equal(found.predictions["row"], np.flatnonzero(is_last))
    assert evaluate(Comparisons.from_games(games.a, games.b, games.share)).games == 250


def test_busy_players_need_few_steps():
    """Each meets only those of about the same skill, which makes the graph deep. Only a sample of it is solved."""
    rng = np.random.default_rng(0)
    lobbies = rng.integers(1470, size=(20_000, 1)) + np.argsort(rng.random((20_000, 30)))[:, :10]
    design = sp.csr_array((np.tile(np.repeat([1, -1], 5), 20_000), lobbies.ravel(), np.arange(0, 200_001, 10)))
    won = rng.random(20_000) < expit(design @ np.linspace(-5, 5, design.shape[1]))
    result = fit(lobbies[:, :5], lobbies[:, 5:], outcome=won, prior=0.01)
    assert_allclose(design.T @ (won - expit(design @ result.scores)), 0.01 * result.scores, atol=1e-6)
    assert result.info.iterations < 60
