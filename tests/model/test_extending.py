"""Terms and likelihoods from outside the package, added as docs/architecture.md says, against dense algebra."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit

from fastbtl import Comparisons, DataError, Result, load, simulate
from fastbtl.data.rows import rows_of
from fastbtl.estimators.estimate import Settings
from fastbtl.fitting.run import fit_spec
from fastbtl.laplacian import tuning
from fastbtl.model.building import TERMS
from fastbtl.model.contrast import Contrast
from fastbtl.model.likelihoods.likelihood import Chances, Derivatives, Likelihood
from fastbtl.model.likelihoods.table import LIKELIHOODS
from fastbtl.model.spec import Spec
from fastbtl.model.terms.term import Term
from fastbtl.results.view import View, view_of
from tests import oracles

ITEMS = 30
PRECISION = 0.5
FEATURES = np.random.default_rng(1).normal(size=(ITEMS, 3))


class Traits(Term):
    """An item's score has a part that its features predict. The coefficients belong to no item."""

    name = "traits"

    def __init__(self, rows, spec):
        super().__init__(FEATURES.shape[1], spec.scale(self.name))

    def scores(self, items, context):
        return Contrast.weighing(FEATURES[items].T)


class Opening(Term):
    """Each item has an advantage of its own when it is a, which is no part of its score."""

    name = "opening"

    def __init__(self, rows, spec):
        super().__init__(len(rows.items), spec.scale(self.name))
        self.owner = np.arange(self.size)

    def advantage(self, a, b, context):
        return Contrast.picking(a)


@pytest.fixture(autouse=True)
def _registered(monkeypatch):
    for term in (Traits, Opening):
        monkeypatch.setitem(TERMS, term.name, term)


def fitted(games, **spec):
    return Result(View(fit_spec(rows_of(games), Spec("mle", **spec), Settings())))


def season(games=900, opening_sd=0.7):
    """Dates keep the rows from being merged, which would lose who was a."""
    rng = np.random.default_rng(0)
    a = rng.integers(ITEMS, size=games)
    b = (a + rng.integers(1, ITEMS, games)) % ITEMS
    scores = rng.normal(size=ITEMS) + FEATURES @ [0.5, -0.3, 0]
    opening = rng.normal(scale=opening_sd, size=ITEMS)
    won = 1.0 * (rng.random(games) < expit(scores[a] - scores[b] + opening[a]))
    return a, b, won, Comparisons.from_games(a, b, won, date=np.zeros(games, "datetime64[D]"))


SCORES = np.hstack([np.eye(ITEMS), FEATURES, np.zeros((ITEMS, ITEMS))])
OPENINGS = np.hstack([np.zeros((ITEMS, ITEMS + 3)), np.eye(ITEMS)])
SCALES = {"traits": 2.0, "opening": 0.7}
PENALTY = np.repeat([PRECISION, 2.0**-2, 0.7**-2], [ITEMS, 3, ITEMS])


def gaps(a, b):
    return SCORES[a] - SCORES[b] + OPENINGS[a]


def variances(rows, covariance):
    return np.einsum("ij,jk,ik->i", rows, covariance, rows)


def test_new_terms_match_dense_algebra():
    a, b, won, games = season()
    result = fitted(games, prior=PRECISION, scales=SCALES)
    theta, covariance = oracles.logistic(gaps(a, b), won, 1 - won, PENALTY)

    assert_allclose(result.scores, SCORES @ theta, atol=1e-8)
    assert_allclose(result.stderr() ** 2, variances(SCORES, covariance), atol=1e-8)
    assert_allclose(result.stderr(4) ** 2, variances(SCORES - SCORES[4], covariance), atol=1e-8)
    board = result.to_frame(intervals=True).sort("item")
    assert_allclose(board["stderr"] ** 2, variances(SCORES - SCORES.mean(axis=0), covariance), atol=1e-8)

    fixtures = gaps(b[:40], a[:40])
    assert_allclose(result.predict(b[:40], a[:40]), expit(fixtures @ theta), atol=1e-8)
    flattening = np.sqrt(1 + np.pi / 8 * variances(fixtures, covariance))
    assert_allclose(result.predict(b[:40], a[:40], shrink=True), expit(fixtures @ theta / flattening), atol=1e-8)
    assert result.predict(3, 99, unknown="prior") == pytest.approx(expit((SCORES[3] + OPENINGS[3]) @ theta))

    residuals = gaps(a, b) * (won - expit(gaps(a, b) @ theta))[:, None]
    sandwich = covariance @ (residuals.T @ residuals + np.diag(PENALTY)) @ covariance
    assert_allclose(result.stderr(kind="sandwich") ** 2, variances(SCORES, sandwich), atol=1e-8)


def test_new_terms_are_probed_in_a_large_fit(monkeypatch):
    a, b, won, games = season()
    monkeypatch.setattr(tuning, "EXACT_SIZE", 0)
    result = fitted(games, prior=PRECISION, scales=SCALES)
    _, covariance = oracles.logistic(gaps(a, b), won, 1 - won, PENALTY)
    misses = result.stderr() / np.sqrt(variances(SCORES, covariance)) - 1
    assert 0 < np.quantile(np.abs(misses), 0.95) < 0.065  # at the limit of 512 probes
    assert result.difference(0, 1)[1] ** 2 == pytest.approx(variances(SCORES[:1] - SCORES[1:2], covariance)[0])


def test_the_scale_of_a_new_term_maximises_the_evidence():
    a, b, won, games = season(games=3000)
    result = fitted(games, prior=PRECISION, scales={"traits": 2.0, "opening": "estimate"})
    estimate = view_of(result).fit.spec.scale("opening")
    assert f"opening: {estimate:.3g}" in repr(result)

    def log_evidence(scale):
        penalty = np.r_[PENALTY[:-ITEMS], np.full(ITEMS, scale**-2)]
        return oracles.log_evidence(gaps(a, b), won, 1 - won, np.diag(penalty))

    assert log_evidence(estimate) > max(log_evidence(0.99 * estimate), log_evidence(1.01 * estimate))


def test_a_term_that_tells_a_from_b_is_refused_on_merged_games():
    a, b, won, dated = season()
    merged = Comparisons.from_games(a, b, won)
    with pytest.raises(DataError, match="merged without regard to sides"):
        fitted(merged, prior=PRECISION, scales=SCALES)
    symmetric = {"prior": PRECISION, "scales": {"traits": 2.0}}
    assert_allclose(fitted(merged, **symmetric).scores, fitted(dated, **symmetric).scores, atol=1e-8)


@pytest.mark.parametrize("scale", [0.0, 1e-200, 1e-20])
def test_a_term_with_no_scale_changes_nothing(scale):
    games = season()[-1]
    result = fitted(games, prior=PRECISION, scales={"traits": 2.0, "opening": scale})
    without = fitted(games, prior=PRECISION, scales={"traits": 2.0})
    assert_allclose([result.scores, result.stderr()], [without.scores, without.stderr()], atol=1e-7)


class Trend(Term):
    """Each item's score moves along a line of its own."""

    name = "trend"
    reads_day = True

    def __init__(self, rows, spec):
        super().__init__(len(rows.items), spec.scale(self.name))

    def scores(self, items, context):
        return None if context.day is None else Contrast.picking(items, context.day / 100)


def test_a_term_that_reads_the_day_gets_it_in_predictions(monkeypatch):
    monkeypatch.setitem(TERMS, "trend", Trend)
    a, b, won, _ = season()
    days = np.arange(len(a)) // 9
    games = Comparisons.from_games(a, b, won, date=days.astype("datetime64[D]"))
    result = fitted(games, prior=PRECISION, scales={"trend": 1.0})
    pairs = oracles.incidence(a, b)
    design = np.hstack([pairs, pairs * days[:, None] / 100])
    theta, _ = oracles.logistic(design, won, 1 - won, np.repeat([PRECISION, 1.0], ITEMS))
    assert_allclose(result.predict(a, b, date=days.astype("datetime64[D]")), expit(design @ theta), atol=1e-8)


def test_new_terms_save_themselves(tmp_path, monkeypatch):
    result = fitted(season()[-1], prior=PRECISION, scales=SCALES)
    result.save(tmp_path / "saved")
    loaded = load(tmp_path / "saved")
    assert_allclose([loaded.scores, loaded.stderr()], [result.scores, result.stderr()], rtol=1e-12)
    assert loaded.predict(0, 1) == result.predict(0, 1)

    monkeypatch.delitem(TERMS, "opening")
    with pytest.raises(DataError, match="has the term 'opening', which is unknown here; upgrade"):
        load(tmp_path / "saved")


class Exponential(Likelihood):
    """Boosting's loss, under which the odds are exp(2 gap)."""

    def derivatives(self, wins, gap, parameter):
        up = wins.of_a * np.exp(-gap)
        down = wins.of_b * np.exp(gap)
        return Derivatives((up + down).sum(), up - down, up + down)

    def chances(self, gap, parameter):
        return Chances(expit(2 * gap), 0 * gap, expit(-2 * gap))


@pytest.mark.parametrize(("family", "pairs"), [("random", 300), ("grid2d", 900), ("near_tree", 500)])
def test_a_new_likelihood_matches_dense_algebra(family, pairs, monkeypatch):
    monkeypatch.setitem(LIKELIHOODS, "exponential", Exponential)
    a, b, won, lost, _ = simulate.comparisons(family, pairs, games=40)
    result = fitted(Comparisons.from_counts(a, b, won, lost), model="exponential", prior=PRECISION)

    design = oracles.incidence(a, b)
    ridge = PRECISION * np.eye(design.shape[1])
    scores = np.zeros(design.shape[1])
    for _ in range(30):
        up = won * np.exp(-design @ scores)
        down = lost * np.exp(design @ scores)
        scores += np.linalg.solve(design.T * (up + down) @ design + ridge, design.T @ (up - down) - ridge @ scores)
    assert_allclose(result.scores, scores, atol=1e-7)
    covariance = np.linalg.inv(design.T * ((won + lost) / np.cosh(design @ scores)) @ design + ridge)
    assert_allclose(result.stderr() ** 2, variances(np.eye(len(scores)) - 1 / len(scores), covariance), atol=1e-7)
    assert result.predict(0, 1) == pytest.approx(expit(2 * (scores[0] - scores[1])))


class Handicapped(Likelihood):
    """a gives away one unit of score, so it matters which side is which."""

    is_symmetric = False

    def derivatives(self, wins, gap, parameter):
        share = expit(gap - 1)
        loss = -wins.of_a @ np.log(share) - wins.of_b @ np.log1p(-share)
        return Derivatives(loss, wins.of_a - wins.games * share, wins.games * share * (1 - share))

    def chances(self, gap, parameter):
        return Chances(expit(gap - 1), 0 * gap, expit(1 - gap))


def test_sides_are_never_swapped_under_a_likelihood_that_is_not_symmetric(monkeypatch):
    monkeypatch.setitem(LIKELIHOODS, "handicapped", Handicapped)
    counts = [1], [0], [3], [1]
    result = fitted(Comparisons.from_counts(*counts, date=["2024-01-01"]), model="handicapped", prior=0.0)
    assert result.scores[1] - result.scores[0] == pytest.approx(1 + np.log(3))
    with pytest.raises(DataError, match="merged without regard to sides"):
        fitted(Comparisons.from_counts(*counts), model="handicapped", prior=0.0)
