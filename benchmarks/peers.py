"""Least-squares scores from off-the-shelf parts: SciPy's sparse matrices and CG, with each stock preconditioner."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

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


def solver(peer: str, laplacian: sp.csr_array, rtol: float = 1e-8) -> Callable[[np.ndarray], np.ndarray]:
    """Set a peer up, and return its solve."""
    if peer != "apxchol":
        return partial(solve, laplacian, preconditioner=PRECONDITIONERS[peer](laplacian), rtol=rtol)
    factor = apxchol.factorize(laplacian, keep_factor=False)  # it has its own CG

    def solve_by_apxchol(rhs: np.ndarray) -> np.ndarray:
        solution = factor.solve(rhs, rtol=rtol)
        if not solution.converged:
            raise RuntimeError("the peer did not converge")
        return solution.x - solution.x.mean()

    return solve_by_apxchol


def fit(peer: str, played: Simulation, method: str = "lsq", rtol: float = 1e-8) -> np.ndarray:
    laplacian, rhs = assemble(played, method)
    return solver(peer, laplacian, rtol)(rhs)


class Seconds(NamedTuple):
    """What a peer takes."""

    set_up: float
    solve: float


def _cost(peer: str, laplacian: sp.csr_array, rhs: np.ndarray) -> Seconds:
    set_up = partial(solver, peer, laplacian)
    return Seconds(best_time(set_up, 2), best_time(partial(set_up(), rhs), 2))


def costs(laplacian: sp.csr_array, rhs: np.ndarray) -> dict[str, Seconds]:
    """Of every peer that converges, unless its set-up and one solve take over three times as long as approx-chol's."""
    found = {"approx-chol": _cost("approx-chol", laplacian, rhs)}
    allowed = 3 * sum(found["approx-chol"]) + 0.2
    for peer in PRECONDITIONERS:
        if peer not in found and succeeds_within(allowed, lambda peer=peer: solver(peer, laplacian)(rhs)):
            found[peer] = _cost(peer, laplacian, rhs)
    with suppress(RuntimeError):  # never in a child process, since its OpenMP does not survive a fork
        found["apxchol"] = _cost("apxchol", laplacian, rhs)
    return found


def fastest(played: Simulation, method: str) -> str:
    """The name of the peer that is fastest for one fit."""
    found = costs(*assemble(played, method))
    return min(found, key=lambda peer: sum(found[peer]))
