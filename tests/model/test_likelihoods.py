"""Each law against its own definition, maximised and differentiated numerically, and against closed forms."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from scipy.special import expit, log_expit, ndtr, ndtri

from fastbtl import Comparisons, DataError, DataWarning, fit
from fastbtl.data.wins import Wins
from fastbtl.model.likelihoods.logit import Logit


def chances(model, gap, own):
    """Win, draw and loss, as the manual defines them."""
    if model == "davidson":
        odds = np.array([np.exp(gap / 2), own + 0 * gap, np.exp(-gap / 2)])
        return odds / odds.sum(axis=0)
    win, loss = (expit(gap - own), expit(-gap - own)) if model == "rao_kupper" else (ndtr(gap), ndtr(-gap))
    return np.array([win, 1 - win - loss, loss])


def games(rows=400, n=6, seed=0):
    rng = np.random.default_rng(seed)
    a, x = rng.integers(n, size=rows), rng.normal(size=rows)
    b = (a + rng.integers(1, n, rows)) % n
    latent = (a - b) / 4 + 0.4 * x + rng.logistic(size=rows)
    return a, b, np.where(np.abs(latent) < 0.5, 0.5, 1.0 * (latent > 0)), x, rng.integers(1, 4, rows)


@pytest.mark.parametrize("model", ["probit", "davidson", "rao_kupper"])
def test_fits_and_errors_follow_the_definition(model):
    a, b, share, x, weight = games()
    result = fit(a, b, outcome=share, weights=weight, covariates={"x": x}, model=model, prior=0.5)
    has_draws, rows = model != "probit", np.arange(len(a))

    def table(theta):
        return chances(model, theta[a] - theta[b] + theta[6] * x, theta[-1])

    def by_row(theta):
        p = table(theta)
        return (
            np.log(p[(2 - 2 * share).astype(int), rows])
            if has_draws
            else share * np.log(p[0]) + (1 - share) * np.log(p[2])
        )

    def slopes(function):
        return np.array([function(theta + h) - function(theta - h) for h in 1e-5 * np.eye(len(theta))]) / 2e-5

    theta = np.r_[result.scores, result.coef["x"], [result.draw] * has_draws]
    ridge = np.diag(np.r_[np.full(6, 0.5), np.zeros(1 + has_draws)])
    best = minimize(lambda t: t @ ridge @ t / 2 - weight @ by_row(t), theta * 0.9, method="BFGS", tol=1e-9).x
    assert_allclose(theta, best, atol=1e-5)
    assert result.log_likelihood == pytest.approx(weight @ by_row(theta))
    assert_allclose(result.probabilities(a, b, {"x": x}), table(theta), atol=1e-12)

    used = slice(None, None, 1 if has_draws else 2)
    change = slopes(table)[:, used]
    inverse = np.linalg.inv(np.einsum("ior,jor,or->ij", change, change, weight / table(theta)[used]) + ridge)
    centre = np.eye(len(theta)) - np.pad(np.full((6, 6), 1 / 6), (0, 1 + has_draws))
    expected = np.sqrt(np.diag(centre @ inverse @ centre))
    assert_allclose(
        np.r_[result.stderr(), result.coef_stderr["x"], [result.draw_stderr] * has_draws], expected, rtol=1e-6
    )
    sandwich = centre @ inverse @ (slopes(by_row) * weight @ slopes(by_row).T + ridge) @ inverse @ centre
    assert_allclose(result.stderr(kind="sandwich"), np.sqrt(np.diag(sandwich))[:6], rtol=1e-6)


@pytest.mark.parametrize("rows", [999, 1_000, 5_003])  # one vectorised kernel serves from 1,000
@pytest.mark.parametrize("width", [2, 3])
def test_the_logit_terms_keep_their_digits_at_any_gap(rows, width):
    rng = np.random.default_rng(rows)
    gap = rng.choice([-1, 1], rows) * 10 ** rng.uniform(-9, 2.6, rows)
    gap[:3] = 0, 800, -800
    tally = rng.uniform(1, 9, (rows, width))
    tally[np.arange(rows), rng.integers(2, size=rows)] = 0  # so that no two terms cancel
    won, lost = tally[:, 0], tally[:, 1]
    flow, conductance = np.empty((2, rows))
    derivatives = Logit().derivatives_into(Wins(tally), gap, np.empty(0), flow, conductance)
    assert derivatives.loss == pytest.approx(-(won @ log_expit(gap) + lost @ log_expit(-gap)), rel=1e-14)
    assert_allclose(flow, won * expit(-gap) - lost * expit(gap), rtol=1e-14)
    assert_allclose(conductance[3:], ((won + lost) * expit(gap) * expit(-gap))[3:], rtol=1e-14)
    assert np.isfinite([1 / conductance, flow / conductance]).all()


def test_one_pair():
    rows = ["A"], ["B"], [8], [2]
    assert fit(*rows, model="probit").difference("A", "B")[0] == pytest.approx(ndtri(0.8))
    for model, draw in (("davidson", 5 / 4), ("rao_kupper", np.log(13 / 2 * 7 / 8) / 2)):
        result = fit(*rows, ties=[5], model=model)
        assert (result.method, result.draw) == ("mle", pytest.approx(draw))
        assert result.probabilities("A", "B") == pytest.approx((8 / 15, 5 / 15, 2 / 15))
    assert fit(*rows).probabilities("A", "B") == pytest.approx((0.8, 0, 0.2))
    assert fit(*rows).draw is None


@pytest.mark.parametrize("model", ["davidson", "rao_kupper"])
def test_data_at_the_edge_of_a_draw_model(model):
    with pytest.warns(DataWarning, match="no game is a draw"):
        result = fit(["A"], ["B"], [3], [1], model=model)
    assert (result.draw, result.predict("A", "B")) == (0, pytest.approx(0.75))
    with pytest.raises(DataError, match="every game is a draw"):
        fit(["A"], ["B"], outcome=[0.5], model=model)
    for data in (
        Comparisons.from_games(["A", "A"], ["B", "B"], [0.7, 0.5]),
        Comparisons.from_counts(["A"], ["B"], [2.5], [1.5]),
    ):
        with pytest.raises(DataError, match="a win, a draw or a loss"):
            fit(data, model=model)
    with pytest.warns(DataWarning, match="does not exist"):
        assert fit(["A"], ["B"], [3], [0], ties=[2], model=model).prior == 0.25
    with pytest.raises(DataError, match="does not exist"):
        fit(["A"], ["B"], [3], [0], ties=[2], model=model, prior=0)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model": "probit", "method": "lsq"}, 'model="probit" needs method="mle", not method="lsq"'),
        ({"model": "probit", "prior": "firth"}, 'prior="firth" cannot be combined with model="probit"'),
        ({"drift": 1, "date": ["2020-01-01"], "prior": "firth"}, 'prior="firth" cannot be combined with drift'),
        ({"drift": 1, "date": ["2020-01-01"], "prior": 0}, "prior=0 cannot be combined with drift"),
        ({"drift": 1}, "drift needs date"),
        ({"group_sd": 1}, "group_sd needs group"),
        ({"drift": -1}, "drift must be"),
        ({"fixed": {"A": 1}, "method": "asr"}, "fixed needs"),
        ({"fixed": {"A": np.nan}}, "each score in fixed"),
        ({"cluster": [None]}, "row 0: the cluster is missing"),
        ({"judge": [1, 2]}, "unequal lengths: judge"),
    ],
)
def test_options_that_make_no_sense_are_named(options, message):
    with pytest.raises(DataError, match=message):
        fit(["A"], ["B"], [2], [1], **options)
