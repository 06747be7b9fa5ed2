"""Real files against R's fits, published values and the same data as arrays. Skipped where the files are absent."""

import json

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

from fastbtl import Choices, Comparisons, DataWarning, evaluate, fit, read
from tests import oracles
from tests.conftest import allows
from tests.oracles import by_item


def assert_matches(result, expected):
    scores, errors = by_item(result), by_item(result, result.stderr(expected["reference"]))
    assert {name: scores[name] - scores[expected["reference"]] for name in scores} == pytest.approx(
        expected["abilities"], abs=1e-6
    )
    assert errors == pytest.approx(expected["se"], abs=1e-6)


@pytest.mark.parametrize("name", ["arena_counts", "baseball", "citations", "icehockey", "llmfao"])
def test_fits_match_r(data_folder, name):
    for model, expected in json.loads((data_folder / f"{name}.expected.json").read_text())["models"].items():
        result = fit(data_folder / f"{name}.csv", method="mle", home_advantage=model == "home")
        assert_matches(result, expected)
        wanted = expected.get("covariates") or {}
        assert result.coef == pytest.approx({key: each["coef"] for key, each in wanted.items()}, abs=1e-6)
        assert result.coef_stderr == pytest.approx({key: each["se"] for key, each in wanted.items()}, abs=1e-6)


def test_travel_choices_match_r(data_folder):
    table = pl.read_csv(data_folder / "SFwork.csv")
    modes = np.array(table.columns[1:])
    data = Choices.from_choices(modes[table["Choice"] - 1], [modes[row > 0] for row in table.to_numpy()[:, 1:]])
    assert_matches(fit(data, method="mle"), json.loads((data_folder / "SFwork.expected.json").read_text()))


def test_nascar_matches_hunter(data_folder):
    table = pl.read_csv(data_folder / "nascar.csv").filter(pl.col("driver_id") < 84).sort("race", "position")
    races = table.group_by("race").agg("driver")["driver"].to_list()
    scores = by_item(fit(Choices.from_rankings(races), method="mle"))
    published = json.loads((data_folder / "nascar.published.json").read_text())
    found = {name: scores[name] - scores[published["reference"]] for name in published["abilities"]}
    assert found == pytest.approx(published["abilities"], abs=0.005)


@allows("does not exist")
def test_chameleons_need_a_prior(data_folder):
    assert fit(data_folder / "chameleons.csv").prior == 0.25


def by_goals(table, home, away):
    return (1 + np.sign(table[home].cast(int) - table[away].cast(int))) / 2


AS_ARRAYS = {
    "tennis_atp.csv.gz": lambda t: Comparisons.from_games(t["winner_id"], t["loser_id"]),
    "international_football.csv": lambda t: Comparisons.from_games(
        t["home_team"], t["away_team"], by_goals(t, "home_score", "away_score")
    ),
    "premier_league_2000.csv": lambda t: Comparisons.from_games(
        t["HomeTeam"], t["AwayTeam"], by_goals(t, "FTHG", "FTAG")
    ),
    "llmfao.csv": lambda t: Comparisons.from_games(
        t["left"], t["right"], t["winner"].replace_strict({"left": 1.0, "tie": 0.5, "right": 0.0})
    ),
    "arena_counts.csv": lambda t: Comparisons.from_counts(
        *t[:, :2], *t[:, 2:4].cast(float), ties=t["ties"].cast(float) + t["ties_both_bad"].cast(float)
    ),
    "baseball.csv": lambda t: Comparisons.from_counts(*t[:, :2], *t[:, 2:4].cast(float)),
}


@allows("disconnected", "does not exist", "self-comparison")
@pytest.mark.parametrize("name", AS_ARRAYS)
def test_files_need_no_column_names(data_folder, name):
    expected = fit(AS_ARRAYS[name](pl.read_csv(data_folder / name, infer_schema=False)))
    result = fit(read(data_folder / name))
    assert result.method == "mle"
    assert result.items.tolist() == expected.items.tolist()
    assert_allclose(result.scores, expected.scores, atol=1e-12)


def football_by_dense_algebra(path, half_life, prior):
    """Each team's score, the home advantage and its error, from a weighted logistic regression with a ridge."""
    table = pl.read_csv(path, try_parse_dates=True)
    age = (table["date"].max() - table["date"]).dt.total_days()
    weight = 0.5 ** (age / half_life)
    share = by_goals(table, "home_score", "away_score")
    games = table.with_columns(won=weight * share, lost=weight * (1 - share))
    games = games.filter(weight > 1e-15)  # the rest cannot be seen beside the prior, and would slow the algebra
    fixtures = games.group_by("home_team", "away_team", "neutral").agg(pl.sum("won", "lost"))

    teams = np.union1d(table["home_team"], table["away_team"])
    home, away = (np.searchsorted(teams, fixtures[side]) for side in ("home_team", "away_team"))
    design = np.c_[oracles.incidence(home, away, len(teams)), ~fixtures["neutral"]]
    ridge = np.r_[np.full(len(teams), prior), 0]
    theta, covariance = oracles.logistic(design, fixtures["won"].to_numpy(), fixtures["lost"].to_numpy(), ridge)
    return dict(zip(teams, theta[:-1], strict=True)), theta[-1], np.sqrt(covariance[-1, -1])


@allows("disconnected", "does not exist", "too old")
@pytest.mark.parametrize("half_life", [30, 90, 365, 1460])
def test_football_at_any_half_life(data_folder, half_life):
    path = data_folder / "international_football.csv"
    games = read(path, home_advantage=True, date="date", half_life=half_life)
    automatic, result = fit(games), fit(games, prior=0.25)
    for each in (automatic, result):
        assert np.isfinite(np.array(each.interval())[:, each.component == 0]).all()

    scores, home, home_stderr = football_by_dense_algebra(path, half_life, prior=0.25)
    assert result.coef["home"] == pytest.approx(home, abs=1e-7)
    assert result.coef_stderr["home"] == pytest.approx(home_stderr, abs=1e-7)
    # A team whose games were all dropped as too old has no score, where the regression leaves it at 0.
    assert by_item(result, np.nan_to_num(result.scores)) == pytest.approx(scores, abs=1e-6)


def test_least_squares_warns_on_ice_hockey(data_folder):
    with pytest.warns(DataWarning, match="47% of the pairs are one-sided"):
        fit(data_folder / "icehockey.csv", method="lsq")


JUDGES = {"icehockey": None, "premier_league_2000": "Referee", "llmfao": "worker"}
R_MODELS = {"logit": "logit", "thurstone": "probit", "davidson": "davidson", "rao_kupper": "rao_kupper"}


def judges_of(path, judge, options):
    return fit(path, judge=judge, **options).misfit("judge").rows()


@pytest.mark.parametrize("name", JUDGES)
@pytest.mark.parametrize("variant", ["plain", "home"])
def test_models_and_errors_match_r(data_folder, name, variant):
    for title, block in json.loads((data_folder / f"{name}.models.json").read_text())["models"][variant].items():
        options = {
            "model": R_MODELS.get(title, "logit"),
            "method": "mle",
            "home_advantage": variant == "home",
        }
        cluster = title.removeprefix("cluster_") if title.startswith("cluster_") else None
        if title == "prior":
            assert fit(data_folder / f"{name}.csv", prior="estimate", **options).prior == pytest.approx(
                block["precision"], rel=0.01
            )
        result = fit(data_folder / f"{name}.csv", cluster=cluster, prior=block.get("precision", "auto"), **options)
        columns = {
            "score": result.scores,
            "se_cr1" if cluster else "se": result.stderr(),
            "se_hc0": result.stderr(kind="sandwich"),
            "quasi_se": result.stderr(kind="quasi"),
        }
        columns |= result.misfit().drop("item").to_dict()
        assert set(block["columns"]) - columns.keys() <= {"se_cr0", "se_observed"}  # fastbtl gives neither
        for at, column in enumerate(block["columns"]):
            if column in columns:
                assert by_item(result, columns[column]) == pytest.approx(
                    {item: row[at] for item, row in block["items"].items()}, abs=1e-6
                ), (title, column)
        for judge, _, *fits in (
            judges_of(data_folder / f"{name}.csv", JUDGES[name], options) if "judges" in block else ()
        ):
            assert fits == pytest.approx(block["judges"][judge], abs=1e-6)
        found = {
            "loglik": result.log_likelihood,
            "ssr": 1 - np.mean(result.stderr() ** 2) / np.var(result.scores, ddof=1),
            "nu": result.draw,
            "tau": result.draw,
            "tau_se": result.draw_stderr,
        }
        found |= {
            "log_nu_se": result.draw and result.draw_stderr / result.draw,
            "home_se_cr1" if cluster else "home_se": result.coef_stderr.get("home"),
        }
        found |= {} if title == "prior" else {"home": result.coef.get("home")}
        assert {key: found[key] for key in found.keys() & block.keys()} == pytest.approx(
            {key: block[key] for key in found.keys() & block.keys()}, abs=1e-6
        )


def test_groups_of_prompts_forecast_better(data_folder):
    path, folds = data_folder / "llmfao.csv", {"cluster": "id", "prior": 0.25}
    by_prompt = fit(path, group="prompt")
    assert by_prompt.group_sd == pytest.approx(0.58, abs=0.005)
    board = by_prompt.to_frame(intervals=True)
    of_level = 2 / np.sqrt(59)  # under a prior of 0.25
    assert_allclose(board.sort("item")["stderr"], np.sqrt(by_prompt.stderr() ** 2 - of_level**2), atol=1e-6)
    assert board["rank_high"][0] < 59
    # The table in docs/time.md.
    assert evaluate(path, **folds).log_loss == pytest.approx(0.649, abs=0.002)
    assert evaluate(path, group="prompt", **folds).log_loss == pytest.approx(0.615, abs=0.002)
    assert evaluate(path, group="prompt", model="davidson", **folds).log_loss == pytest.approx(0.613, abs=0.002)


@allows("skipped", "best place", "does not exist", "disconnected")
def test_formula_one_is_read_as_it_is(data_folder):
    results = pl.read_csv(data_folder / "f1_results.csv.gz", columns=["race", "driver", "position"])
    wins = results.filter(position=1).unique(["race", "driver"])["driver"].value_counts()
    board = fit(data_folder / "f1_results.csv.gz").to_frame(counts=True)
    found = board.select("item", pl.col("wins") + pl.col("draws")).filter(pl.col("wins") > 0)
    assert dict(found.rows()) == dict(wins.rows())


def test_the_flat_lizards_give_the_published_coefficients(data_folder):
    """Whiting and others (2006) give a score of its own to each of the two lizards whose throats were not measured.

    One of them never lost. Its score is then infinite, and its contests tell nothing of the coefficients.
    """
    contests = pl.read_csv(data_folder / "flatlizards_contests.csv").filter(pl.col("winner") != "lizard096")
    published = {"throat.PC1": -0.09, "throat.PC3": 0.34, "head.length": -1.13, "SVL": 0.19}
    lizards = pl.read_csv(data_folder / "flatlizards_items.csv")
    features = lizards.select("item", *published, lizard099=pl.col("item") == "lizard099")
    with pytest.warns(DataWarning, match="4 blanks"):
        result = fit(contests, features=features, prior=1e10)
    assert {name: round(result.coef[name], 2) for name in published} == published


@allows("walkover", "same member twice", "disconnected")
def test_the_best_at_doubles(data_folder):
    board = fit(data_folder / "atp_doubles.csv.gz").to_frame(min_games=800)
    assert set(board["item"][:3]) == {"103184", "103185", "102110"}  # the Bryan brothers, and Daniel Nestor


@allows("twice in one event")
def test_the_champions_of_formula_one(data_folder):
    path = data_folder / "f1_results.csv.gz"
    result = fit(path, entrant=["driver", "constructor"], codes={"": "last"}, date="date", drift=0.3)
    for year, driver, car in ((2004, "michael-schumacher", "ferrari"), (2023, "max-verstappen", "red-bull")):
        board = result.at(f"{year}-07-01").to_frame(active_since=f"{year}-01-01")
        assert board.filter(rank=1)["item"].to_list() == [driver, car]


def test_the_margins_of_the_nfl_are_least_squares(data_folder):
    games = pl.read_csv(data_folder / "nfl.csv.gz")
    result = fit(data_folder / "nfl.csv.gz", model="margin", home_advantage=True)
    design = 1.0 * (games["team1"].to_numpy()[:, None] == result.items) - (
        games["team2"].to_numpy()[:, None] == result.items
    )
    design = np.column_stack([design, 1 - games["neutral"]])
    margins = (games["score1"] - games["score2"]).to_numpy()
    theta, _, rank, _ = np.linalg.lstsq(design, margins, rcond=1e-10)
    sd = np.sqrt(np.sum((margins - design @ theta) ** 2) / (len(games) - rank))
    assert_allclose([*result.scores, result.coef["home"], result.margin_sd], [*theta, sd], atol=1e-6)
    assert_allclose(result.stderr(), sd * np.sqrt(np.diag(oracles.pinv(design.T @ design)))[:-1], atol=1e-6)
