"""Compile ahead of use."""

import numpy as np

from fastbtl import resistance, simulate
from fastbtl.api import fit
from fastbtl.compute.lanes import WIDTH, pack
from fastbtl.data.choices import Choices
from fastbtl.data.comparisons import Comparisons
from fastbtl.laplacian.cg import conjugate_gradients
from fastbtl.laplacian.edges import add_net_flow
from fastbtl.laplacian.solver import LaplacianSolver
from fastbtl.laplacian.stages import build_stage


def warm_up() -> None:
    """Compile every kernel now, and cache it on disk where possible, so that no later call waits for the compiler.

    Call it when a service starts or a container image is built. Set NUMBA_CACHE_DIR to choose the folder.
    """
    rng = np.random.default_rng(0)
    for family in ("ladder", "near_tree"):
        a, b = simulate.graph(family, 4000)
        wins = rng.integers(1, 9, (2, len(a)))
        for method in ("lsq", "mle", "asr"):
            fit(a * 10**9, b * 10**9, *wins, method=method, preconditioner="amg")
    a, b = simulate.graph("power_law", 4000)
    solver = LaplacianSolver.from_edges(a, b, 10 ** rng.uniform(0, 5, len(a)), preconditioner="jacobi")
    solver.solve(rng.standard_normal((max(a.max(), b.max()) + 1, WIDTH + 1)), rtol=0.1)
    fit([0, 2], [2, 3], [2, 2], [1, 1], items=range(5))
    fit(Choices.from_rankings([[0, 1, 2], [2, 1, 0]]), method="mle")
    a, b = simulate.lattice(3100)
    resistance.of_edges(Comparisons.from_games(a, b))

    # Large enough for several blocks and levels; one more vertex makes a second component.
    a, b = simulate.lattice(200, 200)
    for n in (None, 200 * 200 + 1):
        system = LaplacianSolver.from_edges(a, b, rng.uniform(1, 2, len(a)), n=n)._system
        for columns in (1, WIDTH):
            rhs = pack(rng.standard_normal((system.edges.n, columns)))
            add_net_flow(rhs, system.edges, x=system.solve(rhs).x, exact=True)
    for name in ("jacobi", "amg", "randomized"):
        stage = build_stage(name, system.topology, system.conductance, system.shift, ())
        for columns in (1, WIDTH):
            for dtype in (np.float64, np.float32):
                rhs = pack(rng.standard_normal((stage.operator.size, columns)))
                conjugate_gradients(stage.operator, stage.preconditioner(rhs, dtype), rhs, 0.0, 1, dtype=dtype)
