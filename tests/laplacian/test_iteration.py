"""The inner loop's passes, against SciPy's sparse algebra."""

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal

from fastbtl.compute.arrays import INDEX, NO_VALUES
from fastbtl.compute.schedules import Schedule
from fastbtl.compute.threads import using_threads
from fastbtl.compute.tiles import tiled, tiled_zeros
from fastbtl.laplacian import tuning
from fastbtl.laplacian.graph.weighted import Graph
from fastbtl.laplacian.iteration.operator import Operator
from fastbtl.laplacian.iteration.sharing import partial_sums, share_rows
from fastbtl.laplacian.iteration.transfer import Aggregates, Transfer
from tests import oracles


def ragged(n, rng, *, weighted):
    """Rows of every kind: empty, short, long, and a hub's as the very last."""
    popularity = rng.pareto(1.0, n) * (rng.random(n) < 0.9) + (np.arange(n) < 2)
    a, b = rng.choice(n, (2, rng.integers(1, 9) * n), p=popularity / popularity.sum())
    spokes = rng.permutation(n - 1)[: rng.integers(n)]
    a, b = np.r_[0, a[a != b], spokes], np.r_[1, b[a != b], np.full(len(spokes), n - 1)]
    links = sp.csr_array(oracles.adjacency(a, b, np.ones(len(a)), n))
    links.data = rng.integers(1, 1000, links.nnz) / 64 if weighted else np.ones(links.nnz)  # exact in any precision
    return links


def padded(values, dtype=np.float64):
    out = tiled_zeros(len(values), values, dtype)
    out[: len(values)] = values
    return out


def run(*passes):
    schedule = Schedule(passes)
    with schedule.with_helpers():
        schedule.run()


@pytest.mark.parametrize("shape", [(), (16,)])
@pytest.mark.parametrize("precision", [np.float32, np.float64])
@pytest.mark.parametrize("short_row", [0, 16, tuning.SHORT_ROW])
def test_products_of_ragged_rows(shape, precision, short_row):
    for seed, n in enumerate([2, 3, 15, 16, 17, 32, 100, 1000, 4096, 30_000] * 2):
        rng, weighted = np.random.default_rng(seed), seed % 3 > 0
        links, shift = ragged(n, rng, weighted=weighted), rng.random(n) * (seed % 2)
        conductance = links.data[: links.nnz * weighted].astype(precision)
        rows = links.indptr.astype(INDEX), links.indices.astype(INDEX)
        operator = Operator(Graph(*rows, conductance, shift if seed % 2 else NO_VALUES), short_row)
        x, rhs = rng.integers(-99, 99, (2, n, *shape)) / 8
        scaling = rng.integers(1, 9, n) / 8
        image = (sp.diags_array(links.sum(axis=1) + shift) - links) @ x

        product, energy = tiled_zeros(n, x), partial_sums(operator.bounds, 1)[0]
        residual, smoothed = tiled_zeros(n, x, precision), tiled_zeros(n, x, precision)
        run(
            operator.product_pass(padded(x, precision), product, energy),
            operator.residual_pass(padded(x, precision), padded(rhs), residual),
            operator.smoothing_pass(tiled(scaling, precision), padded(x, precision), padded(rhs), smoothed),
        )
        assert_allclose(product, padded(image), rtol=1e-13, atol=1e-13)
        assert_allclose(energy.sum(axis=0 if shape else None), (x * image).sum(axis=0), rtol=1e-9)
        assert_allclose(residual, padded(rhs - image), rtol=1e-7, atol=1e-12)
        assert_allclose(smoothed, padded(x + (scaling * (rhs - image).T).T), rtol=1e-7, atol=1e-12)


@pytest.mark.parametrize("shape", [(), (16,)])
@pytest.mark.parametrize(("n", "total"), [(1, 1), (16, 16), (64, 3), (1000, 400), (50_000, 9000)])
def test_transfers_are_the_membership_matrix(n, total, shape):
    rng = np.random.default_rng(n)
    label = np.where(rng.random(n) < 0.2, 0, rng.integers(total + 1, size=n))  # `total` is in no aggregate
    membership = sp.eye_array(total + 1, total, format="csr")[label]
    transfer = Transfer(Aggregates(label.astype(INDEX), total))
    fine, coarse, scaling = rng.normal(size=(n, *shape)), rng.normal(size=(total, *shape)), rng.random(n)
    sums, spread = tiled_zeros(total, fine), tiled_zeros(n, fine)
    bounds = share_rows(np.arange(n + 1, dtype=INDEX))
    run(
        transfer.restriction_pass(padded(fine), sums),
        transfer.prolongation_pass(bounds, tiled(scaling, np.float64), padded(fine), padded(coarse), spread),
    )
    assert_allclose(sums, padded(membership.T @ fine), atol=1e-11)
    assert_allclose(spread, padded((scaling * fine.T).T + membership @ coarse), atol=1e-13)


def test_each_pass_sees_the_whole_of_the_one_before_on_any_number_of_threads():
    """Hundreds of sweeps back and forth, so that a block that ran late or twice would show."""
    rng, n = np.random.default_rng(0), 40_000
    links = ragged(n, rng, weighted=True)
    operator = Operator(Graph(links.indptr.astype(INDEX), links.indices.astype(INDEX), links.data, NO_VALUES), 16)
    scaling, rhs = tiled(0.5 / (1 + links.sum(axis=1)), np.float64), padded(rng.normal(size=n))
    assert len(operator.bounds) > 4

    def sweeps(threads):
        x, y = tiled_zeros(n, rhs), tiled_zeros(n, rhs)
        schedule = Schedule([operator.smoothing_pass(scaling, x, rhs, y), operator.smoothing_pass(scaling, y, rhs, x)])
        with using_threads(threads), schedule.with_helpers():
            schedule.run(200)
        return x

    alone = sweeps(1)
    assert alone.any()
    for threads in (2, 3, 16):
        assert_array_equal(sweeps(threads), alone)
