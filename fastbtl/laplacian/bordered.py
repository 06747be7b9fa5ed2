"""A Laplacian with some vertices fixed, bordered by a few dense columns and solved through its Schur complement."""

import numpy as np

from fastbtl.compute.arrays import Floats, Mask, by_row
from fastbtl.compute.lanes import zeros
from fastbtl.laplacian import tuning
from fastbtl.laplacian.accuracy import Tolerance
from fastbtl.laplacian.escalation import PreconditionerName
from fastbtl.laplacian.graph.grounding import Grounding
from fastbtl.laplacian.graph.topology import Topology
from fastbtl.laplacian.solution import Solution
from fastbtl.laplacian.system import System


class Bordered:
    """[B X]' C [B X] + diag(shift, extra) on the whole graph's `edges`, for `columns` = X' of shape (k, edges).

    `system` is its block for the free vertices. `absorbed` (k, n) holds the values that best imitate each column.
    """

    def __init__(self, system: System, grounding: Grounding, conductance: Floats, shift: Floats) -> None:
        self.system, self.grounding = system, grounding
        self.edges, self.conductance, self.shift = grounding.whole, conductance, shift
        self.absorbed = np.empty((0, self.edges.n))
        self.schur = np.empty((0, 0))
        self.iterations = 0

    @classmethod
    def on(
        cls,
        topology: Topology,
        grounding: Grounding,
        conductance: Floats,
        shift: Floats,
        preconditioner: PreconditionerName = "auto",
        centred: Mask | None = None,
    ) -> "Bordered":
        """With no border yet. `topology` is that of the grounding's edges."""
        free = grounding.inner(conductance), grounding.shift(conductance, shift)
        return cls(System(topology, *free, preconditioner, centred=centred), grounding, conductance, shift)

    def reweighted(self, conductance: Floats, shift: Floats, reuse_within: float = tuning.STALE) -> "Bordered":
        """With no border yet."""
        free = self.grounding.inner(conductance), self.grounding.shift(conductance, shift)
        return Bordered(self.system.reweighted(*free, reuse_within), self.grounding, conductance, shift)

    def solve_drops(
        self,
        drop: Floats,
        rhs: Floats | None = None,
        *,
        rtol: float,
        x0: Floats | None = None,
        max_iter: int | None = None,
        tolerance: Tolerance | None = None,
    ) -> Solution:
        """The vertices alone, for drops on the whole graph's edges."""
        if len(self.grounding.fixed):
            rhs = self.grounding.rhs(zeros(self.edges.n, drop) if rhs is None else rhs, self.conductance, drop)
        drop = self.grounding.inner(drop)
        return self.system.solve(rhs, drop=drop, rtol=rtol, x0=x0, max_iter=max_iter, tolerance=tolerance)

    def add_border(self, columns: Floats, extra: Floats | float, rtol: float, guess: Floats | None = None) -> None:
        if not len(columns):
            return
        (a, b, n), absorbed = self.edges, []
        for j, column in enumerate(columns):
            found = self.solve_drops(column, rtol=rtol, x0=None if guess is None else guess[j])
            found.x[self.grounding.fixed] = 0
            absorbed.append(found.x)
            self.iterations += found.iterations
        self.absorbed = np.reshape(absorbed, (len(columns), n))
        # Built from what is left of the columns, it suffers no cancellation and only second-order solver error.
        left = columns - (self.absorbed.take(a, axis=1) - self.absorbed.take(b, axis=1))
        self.schur = np.einsum("ie,je->ij", left * self.conductance, left) + extra
        if len(self.shift):
            self.schur += np.einsum("iv,jv->ij", self.absorbed * self.shift, self.absorbed)

    def solve_schur(self, rhs: Floats) -> Floats:
        scale = 1 / np.sqrt(np.diag(self.schur))
        return by_row(scale, np.linalg.solve(self.schur * scale * scale[:, None], by_row(scale, rhs)).astype(float))

    def complete(self, rhs: Floats, x: Floats) -> Floats:
        """The solution for `rhs` (n + k rows), given the Laplacian's solution `x` for its first n."""
        if not len(self.schur):
            return x
        extra = self.solve_schur(rhs[len(x) :] - np.einsum("kn,n...->k...", self.absorbed, rhs[: len(x)]))
        return np.concatenate([x - np.einsum("kn,k...->n...", self.absorbed, extra), extra])
