"""Sums over a list of edges, beside its incidence matrix."""

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal

from fastbtl.compute.arrays import INDEX
from fastbtl.compute.lanes import WIDTH, pack
from fastbtl.compute.threads import using_threads
from fastbtl.laplacian.graph.edges import Edges, add_net_flow, crossing, degrees, ends_among, sum_at_ends, touching


@pytest.fixture(params=[(0, 3), (1, 2), (50, 40), (500, 20), (120_001, 100_000), (120_001, 300)], ids=str)
def size(request):
    """Edges and vertices, for runs that are short and long, in one block and in two."""
    return request.param


@pytest.fixture(params=["sorted", "shuffled"])
def edges(request, size):
    m, n = size
    rng = np.random.default_rng(m)
    a = rng.integers(n, size=m)
    if request.param == "sorted":
        a.sort()
    b = (a + rng.integers(1, n, m)) % n
    return Edges(a.astype(INDEX), b.astype(INDEX), n)


def picking(vertices, n):
    return sp.eye_array(n, format="csr")[vertices]


@pytest.mark.parametrize("columns", [1, WIDTH])
def test_net_flows(edges, columns):
    rng = np.random.default_rng(0)
    incidence = picking(edges.a, edges.n) - picking(edges.b, edges.n)
    conductance, drop = rng.random((2, len(edges.a)))
    x, before = rng.normal(size=(2, edges.n, columns))
    expected = before + incidence.T @ (conductance[:, None] * (drop[:, None] - incidence @ x))
    found = []
    for threads in (1, 2):
        with using_threads(threads):
            found.append(add_net_flow(pack(before.copy()), edges, conductance, drop, pack(x)))
    assert_allclose(found[0].reshape(edges.n, -1), expected, atol=1e-10)
    assert_array_equal(*found)


def test_sums_at_the_ends(edges):
    at_a, at_b = np.random.default_rng(0).random((2, len(edges.a)))
    expected = np.bincount(edges.a, at_a, edges.n) + np.bincount(edges.b, at_b, edges.n)
    assert_allclose(sum_at_ends(edges, at_a, at_b), expected, rtol=1e-12)
    assert_array_equal(degrees(edges), np.bincount(np.r_[edges.a, edges.b], minlength=edges.n))


def test_the_edges_that_cross_between_labels(edges):
    label = np.random.default_rng(0).integers(3, size=edges.n)
    assert_array_equal(crossing(edges, label), label[edges.a] != label[edges.b])


def test_the_edges_with_ends_among_some_vertices(edges):
    flagged = np.random.default_rng(0).random(edges.n) < 0.3
    assert_array_equal(ends_among(edges, flagged), flagged[edges.a].astype(int) + flagged[edges.b])
    assert_array_equal(touching(edges, flagged), np.flatnonzero(flagged[edges.a] | flagged[edges.b]))
