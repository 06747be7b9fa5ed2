"""How near the main kernels come to the memory's bandwidth, on one thread and far outside the cache."""

from functools import partial

import numpy as np
import pytest

from benchmarks.measure import MILLION, best_time, problem
from fastbtl.compute.arrays import INDEX, NO_VALUES
from fastbtl.compute.schedules import Schedule
from fastbtl.compute.threads import using_threads
from fastbtl.compute.tiles import tiled, tiled_zeros
from fastbtl.compute.vectors import dot
from fastbtl.laplacian.core import Core
from fastbtl.laplacian.graph.edges import Edges, add_net_flow
from fastbtl.laplacian.graph.topology import Topology
from fastbtl.laplacian.iteration.sharing import partial_sums


@pytest.mark.long
@pytest.mark.parametrize("family", ["grid2d", "random"])
def test_share_of_bandwidth(family, timed, report):
    """Bytes are the least that each kernel must move; the bandwidth is that of NumPy's copy."""
    played = problem(family, 10 * MILLION)
    n, m = len(played.scores), len(played.a)
    edges, conductance = Edges(played.a.astype(INDEX), played.b.astype(INDEX), n), played.wins_a + 1.0
    source, copy = np.ones((2, 30 * MILLION))
    bandwidth = 2 * source.nbytes / best_time(partial(np.copyto, copy, source))
    with using_threads(1):
        operator = Core(Topology(edges), conductance, NO_VALUES, np.float32).operator
        x, out = np.random.default_rng(0).random((2, n))
        direction, image = tiled(x[: operator.size], np.float32), tiled_zeros(operator.size, x)
        product = Schedule([operator.product_pass(direction, image, partial_sums(operator.bounds, 1)[0])])
        jobs = {
            "dot": (partial(dot, source, copy), 2 * source.nbytes),
            "product": (product.run, 16 * m + 12 * n),
            "residual": (partial(add_net_flow, out, edges, conductance, NO_VALUES, x), 16 * m + 24 * n),
        }
        shares = {name: moved / best_time(job, 5) / bandwidth for name, (job, moved) in jobs.items()}
        timed(product.run)
    report(vertices=n, edges=m, gigabytes_a_second=bandwidth / 1e9, **shares)
    assert shares["dot"] >= 0.3
