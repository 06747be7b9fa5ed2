"""Resistances against closed forms, and the predicted error against simulation."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from fastbtl import Comparisons, DataError, fit, resistance, simulate, sin_error, theory
from tests import oracles


def design(a, b):
    return Comparisons.from_games(a, b)


def grid_average(*shape):
    eigenvalues = sum(np.ix_(*(2 - 2 * np.cos(np.pi * np.arange(side) / side) for side in shape))).ravel()
    return np.sum(1 / eigenvalues[1:]) / len(eigenvalues)


@pytest.mark.parametrize(("n", "tolerance"), [(50, 1e-9), (5000, 0.03)])
def test_path_and_cycle(n, tolerance):
    steps = np.array([0, 1, 7, n // 2])
    path, cycle = design(*simulate.lattice(n)), design(np.arange(n), np.roll(np.arange(n), 1))
    assert_allclose(resistance.between(path, 0, steps), steps)
    assert_allclose(resistance.between(cycle, 0, steps), steps * (n - steps) / n)
    assert resistance.average(path) == pytest.approx((n * n - 1) / (6 * n), rel=tolerance)
    assert resistance.average(cycle) == pytest.approx((n * n - 1) / (12 * n), rel=tolerance)
    assert resistance.maximum(path).resistance == pytest.approx(n - 1, rel=tolerance)
    assert resistance.maximum(cycle).resistance == pytest.approx(n / 4, rel=tolerance)


def test_complete_graph_and_conductances():
    matrix = 4 * (1 - np.eye(30))
    assert_allclose(resistance.of_edges(matrix)[2], 2 / 30 / 4)
    assert resistance.average(matrix) == pytest.approx(29 / 30**2 / 4)
    assert resistance.between(oracles.adjacency([0, 1], [1, 2], [1e12, 1]), 0, 1) == pytest.approx(1e-12, rel=1e-6)


@pytest.mark.parametrize(("shape", "tolerance"), [((9, 13), 1e-9), ((100, 120), 0.03), ((20, 20, 20), 0.03)])
def test_grids_match_their_eigenvalues(shape, tolerance):
    assert resistance.average(design(*simulate.lattice(*shape))) == pytest.approx(grid_average(*shape), rel=tolerance)


@pytest.mark.parametrize(
    ("family", "pairs", "spread"),
    [("leagues", 3000, 1e-9), ("line", 4000, 0.05), ("grid2d", 8000, 0.03), ("random", 32_000, 0.01)],
)
def test_edges_obey_fosters_theorem_and_their_stated_accuracy(family, pairs, spread):
    graph = design(*simulate.graph(family, pairs))
    a, b, found = resistance.of_edges(graph)
    assert found.sum() == pytest.approx(len(graph.items) - 1, rel=spread)
    sample = slice(None, None, len(a) // 60)
    assert np.sqrt(np.mean((found[sample] / resistance.between(graph, a[sample], b[sample]) - 1) ** 2)) < spread


def test_disconnected_graphs_are_infinite():
    graph = design(["A", "C"], ["B", "D"])
    assert_allclose(resistance.between(graph, "A", ["A", "B", "C"]), [0, 1, np.inf])
    assert resistance.maximum(graph) == (np.inf, "A", "C")
    assert resistance.average(graph) == theory.expected_squared_error(graph, 5) == np.inf
    assert theory.games_needed(graph, 0.1) == theory.bounds(graph, 5)["lower"].rate == np.inf


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda graph: resistance.between(graph, 0, 9), "unknown item 9"),
        (lambda graph: theory.bounds(graph, 0), "k must"),
        (lambda graph: theory.bounds(graph, 1, b=-1), "b must"),
        (lambda graph: theory.bounds(graph, 1, delta=0), "delta must"),
        (lambda graph: theory.expected_squared_error(graph, -2), "k must"),
        (lambda graph: theory.hard_instance(graph, 1e-4), "too small"),
    ],
)
def test_bad_arguments(attempt, message):
    with pytest.raises(DataError, match=message):
        attempt(design([0, 1], [1, 2]))


def test_sin_error():
    assert sin_error([1, 0], [1, 1]) == pytest.approx(np.sqrt(0.5))
    assert sin_error([3e200, 6e200], [1e-200, 2e-200]) < 1e-15
    assert sin_error([1, 1 + 2**-40], [1, 1]) == pytest.approx(2**-41, rel=1e-3)


def simulated_error(a, b, scores, games, method, trials):
    fits = (fit(*simulate.play(a, b, scores, games, seed=seed).counts, method=method) for seed in range(trials))
    return np.mean([sin_error(result.strengths, np.exp(scores)) ** 2 for result in fits])


@pytest.mark.parametrize(("shape", "trials"), [((30,), 1000), ((10, 10), 200), ((5, 5, 5), 100)])
def test_the_error_is_four_times_the_average_resistance_over_k(shape, trials):
    a, b = simulate.lattice(*shape)
    error = simulated_error(a, b, np.zeros(np.prod(shape)), 2000, "lsq", trials)
    assert 2000 * error / grid_average(*shape) == pytest.approx(4, rel=0.1)
    assert theory.expected_squared_error(design(a, b), 2000) == pytest.approx(4 * grid_average(*shape) / 2000)


@pytest.mark.parametrize("method", ["lsq", "wls", "mle"])
def test_the_prediction_holds_for_unequal_strengths_and_counts(method):
    rng, (a, b) = np.random.default_rng(0), simulate.lattice(8, 8)
    scores, games = rng.uniform(0, np.log(10), 64), (10 ** rng.uniform(2.5, 4, len(a))).astype(int)
    predicted = theory.expected_squared_error(oracles.adjacency(a, b, games), strengths=np.exp(scores), method=method)
    assert simulated_error(a, b, scores, games, method, 300) == pytest.approx(predicted, rel=0.1)


def test_games_needed_and_bounds_on_a_line():
    n, k = 20, 10_000
    line, r_avg = design(*simulate.lattice(n)), (n * n - 1) / (6 * n)
    assert theory.games_needed(line, 0.03) == np.ceil(4 * r_avg / 0.03**2)
    confidence, walk_gap = 1 + np.log(10), 1 - np.cos(np.pi / (n - 1))
    expected = {
        "upper_max": 4 * (n - 1) * confidence / k,
        "upper_avg": 16 * r_avg * confidence / k,
        "lower": r_avg / k,
        "rank_centrality": 32 * np.log(n) * 2 / (k * walk_gap**2),
        "mle": n / (k * (2 - 2 * np.cos(np.pi / n))),
    }
    found = theory.bounds(line, k, b=2, delta=0.1)
    assert {name: bound.rate for name, bound in found.items()} == pytest.approx(expected)
    assert found["upper_max"].applies
    assert not theory.bounds(line, 10)["upper_max"].applies


def test_the_hard_instance_lies_at_the_stated_distance():
    strengths = theory.hard_instance(design(*simulate.lattice(6, 6)), 500)
    assert strengths.mean() == pytest.approx(1)
    assert np.mean((strengths - 1) ** 2) == pytest.approx(grid_average(6, 6) / 500)
