"""The incidence system, and the disagreement round cycles that it leaves."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from fastbtl import Comparisons, fit, simulate
from tests.conftest import allows


def test_the_incidence_system_of_a_few_games():
    """Bo and Cy meet twice, either way round; Cy never beats Ann; Di never plays."""
    games = Comparisons.from_counts(
        ["Bo", "Cy", "Ann"], ["Cy", "Bo", "Cy"], [3, 1, 4], [1, 2, 0], ties=[2, 0, 0], items=["Di", "Cy", "Bo", "Ann"]
    )
    B, log_ratios = games.incidence()
    assert B.format == "csr"
    assert_array_equal(B.toarray(), [[0, 1, -1, 0], [0, 1, 0, -1]])
    assert_allclose(log_ratios, np.log([3 / 6, 0.5 / 4]))


@allows("one-sided", "counts each pair once")
@pytest.mark.parametrize("column", [None, "sampling_weights", "judge"])
def test_lsq_solves_the_incidence_system(column):
    rng = np.random.default_rng(0)
    a = rng.integers(30, size=900)
    b = (a + rng.integers(1, 30, 900)) % 30
    columns = {column: rng.integers(1, 4, 900)} if column else {}
    games = Comparisons.from_games(a, b, rng.choice([0, 0.5, 1], 900), **columns)
    B, log_ratios = games.incidence()
    assert_allclose(fit(games, method="lsq").scores, np.linalg.lstsq(B.toarray(), log_ratios)[0], atol=1e-9)


@pytest.mark.parametrize("method", ["lsq", "mle"])
def test_rock_paper_scissors(method):
    """The scores are equal, so each pair expects half of its games, with a variance of a quarter for each."""
    found = fit(["rock", "paper", "rock"], ["scissors", "scissors", "paper"], [90, 10, 10], [10, 90, 90], method=method)
    pairs = found.misfit(by="pair")
    assert pairs.columns == ["a", "b", "games", "share", "expected", "residual"]
    assert set(pairs["a", "b"].rows()) == {("rock", "scissors"), ("scissors", "paper"), ("paper", "rock")}
    assert_allclose(pairs.drop("a", "b").to_numpy(), [[100, 0.9, 0.5, 40 / 5]] * 3)


def test_a_tree_has_no_cycles_to_disagree():
    assert_allclose(fit([0, 1, 1], [1, 2, 3], [9, 2, 5], [1, 7, 4]).misfit("pair")["residual"], 0, atol=1e-6)


@pytest.mark.parametrize("model", ["logit", "davidson"])
def test_each_game_counts_with_its_own_side_and_chances(model):
    rng = np.random.default_rng(0)
    a = rng.integers(5, size=600)
    b, share = (a + rng.integers(1, 5, 600)) % 5, rng.choice([0, 0.5, 1, 1], 600)
    home = {"home": np.ones(600)}
    result = fit(a, b, outcome=share, covariates=home, model=model)
    win, draw, _ = result.probabilities(a, b, covariates=home)
    mean = win + draw / 2
    variance = win + draw / 4 - mean**2
    pairs = result.misfit("pair")
    assert len(pairs) == 10
    assert pairs["residual"].is_sorted(descending=True)
    for first, second, *figures in pairs.rows():
        rows = np.isin(a, [first, second]) & np.isin(b, [first, second])
        observed, expected = (np.where(a == first, each, 1 - each)[rows] for each in (share, mean))
        residual = (observed - expected).sum() / np.sqrt(variance[rows].sum())
        assert_allclose(figures, [rows.sum(), observed.mean(), expected.mean(), residual])


def test_residuals_are_standard_where_the_model_holds():
    result = fit(*simulate.comparisons("complete", 5000, games=50).counts, method="mle")
    squares = result.misfit("pair")["residual"] ** 2
    assert squares.sum() / (len(squares) - len(result.items) + 1) == pytest.approx(1, abs=0.06)


@pytest.mark.parametrize(("weighting", "least"), [("half_life", 0.2), ("sampling_weights", 0.8)])
def test_weights_make_no_cycles(weighting, least):
    rng = np.random.default_rng(0)
    a = rng.integers(40, size=20_000)
    b = (a + rng.integers(1, 40, len(a))) % 40
    won = (a - b) / 30 + rng.logistic(size=len(a)) > 0
    days = rng.integers(9000, size=len(a)).astype("datetime64[D]")
    table = pl.DataFrame({"a": a, "b": b, "winner": np.where(won, a, b), "day": days, "w": rng.lognormal(size=len(a))})
    options = {"half_life": 180, "date": "day"} if weighting == "half_life" else {"sampling_weights": "w"}
    pairs = fit(table, **options).misfit("pair")
    assert pairs["games"].sum() == len(a)
    assert least < (pairs["residual"] ** 2).mean() < 1.1
