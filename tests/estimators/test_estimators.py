"""Every method against dense algebra, and the symmetries that a ranking must have."""

import choix
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from fastbtl import Choices, Comparisons, DataError, DataWarning, fit, simulate
from tests import oracles
from tests.conftest import allows


@allows("one-sided")
@pytest.mark.parametrize("family", simulate.FAMILIES)
@pytest.mark.parametrize(("method", "prior"), [("lsq", 0), ("lsq", 0.3), ("wls", 0), ("mle", 0.01)])
def test_scores_equal_dense_algebra_with_every_preconditioner(family, method, prior):
    pairs = {"line": 300, "near_tree": 400, "grid2d": 700, "grid3d": 1000, "power_law": 1500}.get(family, 3000)
    counts = simulate.comparisons(family, pairs, games=(1, 300)).counts
    expected = oracles.scores(*counts, method, prior)
    for preconditioner in ("auto", "amg", "jacobi", "direct"):
        result = fit(*counts, method=method, prior=prior, preconditioner=preconditioner, rtol=1e-10)
        assert_allclose(result.scores, expected, atol=1e-7)


@pytest.mark.parametrize("family", simulate.FAMILIES)
def test_iterations_stay_flat_as_graphs_grow(family):
    small, large = (
        fit(*simulate.comparisons(family, m).counts, method="lsq", preconditioner="amg").info for m in (10_000, 300_000)
    )
    assert large.preconditioner == "amg"
    assert large.iterations <= min(small.iterations + 10, 30)


rows = st.lists(
    st.tuples(st.integers(0, 7), st.integers(1, 7), st.integers(0, 9), st.integers(1, 9)), min_size=1, max_size=25
).map(lambda drawn: np.array([(a, (a + step) % 8, won, lost) for a, step, won, lost in drawn]))
methods = st.sampled_from(["lsq", "wls", "mle", "rank_centrality", "asr"])


def assert_same_scores(table, changed, method):
    assert_allclose(fit(*changed.T, method=method).scores, fit(*table.T, method=method).scores, atol=1e-7)


@allows("disconnected", "one-sided", "reducible")
@given(rows, methods, st.data())
def test_row_order_does_not_matter(table, method, data):
    assert_same_scores(table, table[data.draw(st.permutations(range(len(table))))], method)


@allows("disconnected", "does not exist", "one-sided", "reducible")
@given(rows, methods, st.integers(0, 25))
def test_swapping_sides_does_not_matter(table, method, count):
    assert_same_scores(table, np.vstack([table[:count, [1, 0, 3, 2]], table[count:]]), method)


@allows("disconnected", "does not exist", "one-sided", "reducible")
@given(rows, methods)
def test_splitting_rows_does_not_matter(table, method):
    assert_same_scores(table, np.vstack([table * [1, 1, 1, 0], table * [1, 1, 0, 1]]), method)


@allows("disconnected", "one-sided", "reducible")
@given(rows, methods, st.lists(st.text(min_size=1), min_size=8, max_size=8, unique=True))
def test_renaming_does_not_matter(table, method, names):
    plain = fit(*table.T, method=method)
    a, b = ([names[item] for item in side] for side in table.T[:2])
    renamed = oracles.by_item(fit(a, b, *table.T[2:], method=method))
    assert_allclose([renamed[names[item]] for item in plain.items], plain.scores, atol=1e-7)


@allows("disconnected", "does not exist")
@given(rows)
def test_the_maximum_exists_exactly_when_every_win_can_be_returned_through_a_chain(table):
    beats = np.zeros((8, 8))
    np.add.at(beats, (table[:, 0], table[:, 1]), table[:, 2] > 6)
    np.add.at(beats, (table[:, 1], table[:, 0]), table[:, 2] <= 6)
    reaches = np.linalg.matrix_power(beats + np.eye(8), 8) > 0
    assert (fit(beats, method="mle").prior == 0) == np.array_equal(reaches, reaches.T)


def stationary_scores(a, b, wins_a, wins_b, method):
    n = max(a.max(), b.max()) + 1
    wins = np.zeros((n, n))
    wins[a, b], wins[b, a] = wins_a, wins_b
    games = wins + wins.T
    if method == "asr":
        chain, scale = wins.T / games.sum(axis=1)[:, None], games.sum(axis=1)
    else:
        chain, scale = wins.T / np.maximum(games, 1) / (games > 0).sum(axis=1).max(), 1
    values, vectors = np.linalg.eig((chain + np.diag(1 - chain.sum(axis=1))).T)
    scores = np.log(np.abs(vectors[:, values.real.argmax()].real) / scale)
    return scores - scores.mean()


@pytest.mark.parametrize("method", ["rank_centrality", "asr"])
@pytest.mark.parametrize(
    ("family", "pairs"), [("random", 3000), ("grid2d", 600), ("leagues", 3000), ("near_tree", 300)]
)
def test_markov_methods_match_a_dense_eigenvector(method, family, pairs):
    counts = simulate.comparisons(family, pairs, games=(80, 900)).counts
    assert_allclose(fit(*counts, method=method).scores, stationary_scores(*counts, method), atol=1e-6)


def test_rank_centrality_matches_choix():
    a, b, wins_a, wins_b = simulate.comparisons("random", 300, games=10, spread=3).counts
    games = np.repeat(np.c_[np.r_[a, b], np.r_[b, a]], np.r_[wins_a, wins_b].astype(int), axis=0)
    expected = choix.rank_centrality(30, games.tolist())
    assert_allclose(fit(a, b, wins_a, wins_b, method="rank_centrality").scores, expected, atol=1e-8)


def test_a_reducible_chain_falls_back_and_a_prior_is_refused():
    with pytest.warns(DataWarning, match="reducible"):
        assert_allclose(np.diff(fit([0, 1], [1, 2], method="asr").scores), -np.log(2))
    with pytest.raises(DataError, match="no prior"):
        fit([0], [1], method="asr", prior=1)


@pytest.mark.parametrize("method", ["lsq", "wls", "mle"])
def test_a_warm_refit_is_shorter_and_equal(method):
    played = simulate.comparisons("ladder", 30_000)
    old = Comparisons.from_counts(*played.counts)
    more = simulate.play(played.a[:6000], played.b[:6000], played.scores, 1, seed=1)
    both = old + Comparisons.from_counts(*more.counts) + Comparisons.from_counts([-5], [0], [1], [1])
    cold, warm = fit(both, method=method), fit(both, method=method, init=fit(old, method=method))
    assert warm.info.iterations < cold.info.iterations
    assert_allclose(warm.scores, cold.scores, atol=1e-5)


def with_covariates(pairs=3000):
    rng = np.random.default_rng(0)
    a, b = simulate.graph("random", pairs)
    columns = {"home": np.ones(len(a)), "length": 1e4 * rng.normal(size=len(a))}
    scores = rng.normal(0, 0.5, max(a.max(), b.max()) + 1)
    wins = rng.binomial(8, 1 / (1 + np.exp(scores[b] - scores[a] - 0.3 - 5e-5 * columns["length"])))
    return a, b, wins, 8 - wins, columns


@pytest.mark.parametrize("prior", [0, 0.5])
def test_covariates_match_logistic_regression(prior):
    a, b, wins_a, wins_b, columns = with_covariates()
    design = np.c_[oracles.incidence(a, b), columns["home"], columns["length"] / 1e4]
    n = design.shape[1] - 2
    theta, inverse = oracles.logistic(design, wins_a, wins_b, np.r_[np.full(n, prior), 0, 0])
    result = fit(Comparisons.from_counts(a, b, wins_a, wins_b, covariates=columns), method="mle", prior=prior)
    assert_allclose(result.scores, theta[:n], atol=1e-7)
    assert_allclose(list(result.coef.values()), theta[n:] / [1, 1e4], rtol=1e-7)
    assert_allclose(list(result.coef_stderr.values()), np.sqrt(np.diag(inverse)[n:]) / [1, 1e4], rtol=1e-6)
    assert_allclose(result.stderr() ** 2, np.diag(inverse)[:n] - (1 / (n * prior) if prior else 0), rtol=1e-6)
    assert_allclose(result.predict(a, b, columns), 1 / (1 + np.exp(-design @ theta)), atol=1e-7)


def test_unusable_covariates_are_named():
    a, b, wins_a, wins_b, columns = with_covariates(300)

    def attempt(method="mle", **extra):
        fit(Comparisons.from_counts(a, b, wins_a, wins_b, covariates=columns | extra), method=method)

    for name, values in {"twice": 2 * columns["home"], "height": a**2 - b**2, "nothing": 0 * a}.items():
        with pytest.raises(DataError, match=f"'{name}' is (collinear|always 0)"):
            attempt(**{name: values})
    with pytest.raises(DataError, match="'leak' separates"):
        attempt(leak=1.0 * (wins_b == 0))
    for method in ("lsq", "wls", "asr"):
        with pytest.raises(DataError, match='need method="mle"'):
            attempt(method)


def test_choices_and_rankings_match_choix():
    rng = np.random.default_rng(0)
    rankings = [rng.choice(12, rng.integers(2, 7), replace=False).tolist() for _ in range(200)]
    exact = {"max_iter": 1000, "tol": 1e-12}
    assert_allclose(
        fit(Choices.from_rankings(rankings), method="mle").scores, choix.ilsr_rankings(12, rankings, **exact), atol=1e-8
    )
    picks = Choices.from_choices([row[0] for row in rankings], [sorted(row) for row in rankings])
    expected = choix.ilsr_top1(12, [(row[0], row[1:]) for row in rankings], **exact)
    assert_allclose(fit(picks, method="mle").scores, expected, atol=1e-8)
    with pytest.raises(DataError, match="not independent"):
        fit(picks, method="wls").interval()


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: Choices.from_choices(["A", "Q"], [["A", "B"], ["B", "C"]]), "row 1: the chosen item 'Q'"),
        (lambda: Choices.from_rankings([["A", "B"], ["B", "C", "B"]]), "row 1: 'B' appears twice"),
        (lambda: Choices.from_rankings([range(2), range(10**9)]), "row 1: .*past the limit of 1,000"),
        (lambda: Choices.from_rankings([range(1000)] * 1000), "past the limit of 100,000,000"),
        (lambda: Comparisons.from_games([0], [1], items=range(2 * 10**9)), "items is past the limit"),
        (lambda: fit(*[np.broadcast_to(1, 2 * 10**9)] * 2), "past the limit of 1,000,000,000"),
    ],
)
def test_bad_choices_and_oversized_input_are_refused(build, message):
    with pytest.raises(DataError, match=message):
        build()
