"""Least-squares scores from off-the-shelf parts: SciPy's sparse matrices and CG, with each stock preconditioner."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

import approx_chol
import apxchol
import numpy as np
import pyamg
import scipy.sparse as sp
from scipy.sparse.linalg import LinearOperator, cg

from benchmarks.measure import best_time, succeeds_within
from fastbtl.simulate import Simulation


def _centred_cycle(solver: Callable[..., Any], laplacian: sp.csr_array) -> LinearOperator:
    """Stock multigrid drifts along the null space unless its input and output are centred."""
    centre = LinearOperator(laplacian.shape, lambda x: x - x.mean(), dtype=float)
    return centre @ solver(laplacian).aspreconditioner() @ centre


PRECONDITIONERS: dict[str, Callable[[sp.csr_array], Any]] = {
    "approx-chol": approx_chol.factorize,
    "scipy-jacobi": lambda laplacian: sp.diags_array(laplacian.diagonal() ** -1),
    "pyamg-sa": partial(_centred_cycle, pyamg.smoothed_aggregation_solver),
    "pyamg-rs": partial(_centred_cycle, pyamg.ruge_stuben_solver),
}


def assemble(played: Simulation, method: str = "lsq") -> tuple[sp.csr_array, np.ndarray]:
    """The Laplacian and the right-hand side. Unlike fastbtl, this trusts its input to be clean, distinct pairs."""
    n, ends = len(played.scores), (played.a.astype(np.int32), played.b.astype(np.int32))
    won, lost = played.wins_a.clip(min=0.5), played.wins_b.clip(min=0.5)
    conductance = np.ones(len(won)) if method == "lsq" else won * lost / (won + lost)
    half = sp.csr_array((-conductance, ends), (n, n))
    off_diagonal, flow = half + half.T, conductance * np.log(won / lost)
    laplacian = off_diagonal - sp.diags_array(off_diagonal.sum(axis=1), format="csr")
    return laplacian, np.bincount(ends[0], flow, n) - np.bincount(ends[1], flow, n)


def solve(laplacian: sp.csr_array, rhs: np.ndarray, preconditioner: Any, rtol: float = 1e-8) -> np.ndarray:
    x, unconverged = cg(laplacian, rhs, M=preconditioner, rtol=rtol)
    if unconverged:
        raise RuntimeError("the peer did not converge")
    return x - x.mean()


def fit(peer: str, played: Simulation, method: str = "lsq", rtol: float = 1e-8) -> np.ndarray:
    laplacian, rhs = assemble(played, method)
    if peer != "apxchol":
        return solve(laplacian, rhs, PRECONDITIONERS[peer](laplacian), rtol)
    solution = apxchol.solve(laplacian, rhs, rtol=rtol)  # it has its own CG
    if not solution.converged:
        raise RuntimeError("the peer did not converge")
    return solution.x - solution.x.mean()


def fastest(played: Simulation, method: str) -> str:
    """The name of the fastest peer."""
    times: list[tuple[float, str]] = []
    for peer in PRECONDITIONERS:
        job = partial(fit, peer, played, method)
        if not times or succeeds_within(1.5 * min(times)[0] + 0.2, job):
            times.append((best_time(job, 2), peer))
    with suppress(RuntimeError):  # never in a child process, since its OpenMP does not survive a fork
        times.append((best_time(partial(fit, "apxchol", played, method), 2), "apxchol"))
    return min(times)[1]
