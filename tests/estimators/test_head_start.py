"""Updates that are large enough to start with a patch."""

import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit

from fastbtl import fit
from fastbtl.estimators import head_start
from fastbtl.laplacian.graph.edges import touching
from fastbtl.laplacian.graph.topology import Topology
from fastbtl.model.graph import ScoreGraph
from fastbtl.model.patch import patch_of
from fastbtl.results.view import view_of
from tests import oracles, worlds
from tests.conftest import allows

REGULARS = 400
VISITOR, HANGER_ON, NEWCOMER = REGULARS, REGULARS + 1, REGULARS + 2
DRIFT = {"date": "date", "drift": 0.5}
OPTIONS = [
    {},
    {"prior": 0.5},
    DRIFT,
    {"group": "court", "group_sd": 0.3},
    {"date": "date", "half_life": 300, "prior": 1},
    {"model": "davidson", "prior": 1, "fixed": {5: 1.0}, "covariates": ["x"]},
]


def league():
    """Regulars with 200 games each, a visitor with three, and one who has met only the visitor; then ten new games."""
    rng = np.random.default_rng(0)
    first = rng.integers(REGULARS, size=40_000)
    second = (first + rng.integers(1, REGULARS, len(first))) % REGULARS
    a = np.r_[first, VISITOR, VISITOR, VISITOR, np.arange(5), NEWCOMER, NEWCOMER, NEWCOMER, VISITOR, VISITOR]
    b = np.r_[second, 10, 11, HANGER_ON, np.arange(5, 15)]
    x = rng.normal(size=len(a))
    outcome = np.where(rng.random(len(a)) < 0.2, 0.5, rng.random(len(a)) < expit(x))
    outcome[-5:] = 1
    columns = {"date": worlds.DAY_0 + np.arange(len(a)) // 20, "court": rng.integers(8, size=len(a))}
    return pl.DataFrame({"a": a, "b": b, "outcome": outcome, "x": x, **columns})


GAMES = league()
EARLIER, LATER = GAMES[:-10], GAMES[-10:]


@pytest.fixture
def patches(monkeypatch):
    """The free nodes of each patch that is solved."""
    seen = []

    def noted(problem, near, theta, is_free):
        seen.append(is_free)
        return patch_of(problem, near, theta, is_free)

    monkeypatch.setattr(head_start, "patch_of", noted)
    return seen


@allows("does not exist")
@pytest.mark.parametrize("options", OPTIONS, ids=str)
def test_an_update_with_one_patch_is_the_refit(options, patches):
    found = fit(EARLIER, **options).update(LATER)
    expected = fit(GAMES, **options)
    assert len(patches) == 1
    assert_allclose(found.scores, expected.scores, atol=1e-6)
    assert found.coef == pytest.approx(expected.coef, abs=1e-6)


@allows("does not exist")
@pytest.mark.parametrize("options", [{}, {"prior": 0.5}, DRIFT], ids=str)
def test_the_patch_spares_newton_steps(options, monkeypatch):
    earlier = fit(EARLIER, **options)
    steps = earlier.update(LATER).info.newton_steps
    monkeypatch.setattr(head_start, "approach", lambda objective, start: start)
    assert steps < earlier.update(LATER).info.newton_steps


def test_a_thread_waits_for_the_topology_that_another_is_making(monkeypatch):
    problem = view_of(fit(EARLIER, prior=0.5)).fit.problem
    graph = ScoreGraph(problem.predictor.nodes, problem.edges)

    def slow_topology(*arguments, **options):
        time.sleep(0.1)
        return Topology(*arguments, **options)

    monkeypatch.setattr("fastbtl.model.graph.Topology", slow_topology)
    with ThreadPoolExecutor(2) as pool:
        one, other = pool.submit(graph.topology), pool.submit(graph.topology)
    assert one.result() is other.result()


def test_an_update_leaves_no_gradient():
    scores = fit(EARLIER, prior=0.5).update(LATER).scores
    a, b, outcome = (GAMES[name].to_numpy() for name in ("a", "b", "outcome"))
    design = sp.csr_array(oracles.incidence(a, b))
    assert_allclose(design.T @ (outcome - expit(design @ scores)), 0.5 * scores, atol=1e-6)


def test_the_patch_takes_items_with_few_games_and_those_who_hang_on_them(patches):
    fit(EARLIER, prior=0.5).update(LATER)
    assert_array_equal(np.flatnonzero(patches[0]), [VISITOR, HANGER_ON, NEWCOMER])


def test_under_drift_the_patch_takes_only_a_regular_s_last_days(patches):
    nodes = view_of(fit(EARLIER, **DRIFT).update(LATER)).fit.predictor.nodes
    of_regular = patches[0][nodes.item == 0]
    assert 0 < of_regular.sum() < len(of_regular) / 2
    assert_array_equal(of_regular, np.sort(of_regular))


@allows("does not exist")
@pytest.mark.parametrize("options", OPTIONS, ids=str)
def test_a_patch_has_the_whole_problem_s_gradient_at_its_free_nodes(options):
    record = view_of(fit(GAMES, **options)).fit
    problem = record.problem
    rng = np.random.default_rng(1)
    theta = problem.with_fixed_values(record.theta + rng.uniform(0, 0.1, len(record.theta)))
    is_free = rng.random(problem.edges.n) < 0.05
    is_free[problem.prior.fixed.positions] = False
    patch, unknowns = patch_of(problem, touching(problem.edges, is_free), theta, is_free)
    expected = np.zeros(len(theta))
    expected[: len(is_free)] = problem.at(theta).descent[: len(is_free)] * is_free
    assert_allclose(patch.at(theta[unknowns]).descent, expected[unknowns], atol=1e-9)


@pytest.mark.parametrize("options", [{"prior": 0.5}, DRIFT], ids=str)
def test_threads_do_not_change_an_update(options):
    one, two = (fit(EARLIER, threads=threads, **options).update(LATER) for threads in (1, 2))
    assert_array_equal(one.scores, two.scores)


def test_many_new_games_get_no_patch(patches):
    found = fit(GAMES[:20_000], prior=0.5).update(GAMES[20_000:])
    assert not patches
    assert_allclose(found.scores, fit(GAMES, prior=0.5).scores, atol=1e-6)


def test_a_wild_covariate_in_a_new_game_does_not_mislead_an_update():
    later = LATER.with_columns(x=pl.Series([0.0] * 9 + [-1e12]))
    options = {"model": "probit", "covariates": ["x"], "prior": 1}
    found = fit(EARLIER, **options).update(later)
    assert_allclose(found.scores, fit(pl.concat([EARLIER, later]), **options).scores, atol=1e-6)


def test_light_games_still_free_a_newcomer(patches):
    light = GAMES.with_columns(weight=pl.lit(1e-3))
    fit(light[:-10], weights="weight", prior=1e-3).update(light[-10:])
    assert patches[0][[VISITOR, NEWCOMER]].all()
