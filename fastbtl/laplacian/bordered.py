"""A Laplacian system bordered by a few dense columns, solved through its Schur complement."""

import numpy as np

from fastbtl.compute.jit import Array
from fastbtl.laplacian.system import System


class Border:
    """The extra unknowns of [B X]' C [B X] + diag(shift, 0), for `columns` = X' of shape (k, edges).

    `absorbed` (k, n) holds the vertex values that best imitate each column.
    """

    def __init__(self, system: System, columns: Array, rtol: float, guess: Array | None = None) -> None:
        a, b, n = system.edges
        self.absorbed, self.iterations = np.empty((len(columns), n)), 0
        for j, column in enumerate(columns):
            self.absorbed[j], taken, _ = system.solve(drop=column, rtol=rtol, x0=None if guess is None else guess[j])
            self.iterations += taken
        # Built from what is left of the columns, it suffers no cancellation and only second-order solver error.
        left = columns - (self.absorbed[:, a] - self.absorbed[:, b])
        self.schur = np.einsum("ie,je->ij", left * system.conductance, left) if len(columns) else np.empty((0, 0))
        if len(system.shift):
            self.schur += np.einsum("iv,jv->ij", self.absorbed * system.shift, self.absorbed)

    def complete(self, rhs: Array, x: Array) -> Array:
        """The solution for `rhs` (n + k rows), given the Laplacian's solution `x` for its first n."""
        if not len(self.schur):
            return x
        n, scale = len(x), np.diag(1 / np.sqrt(np.diag(self.schur)))
        extra = scale @ np.linalg.solve(scale @ self.schur @ scale, scale @ (rhs[n:] - self.absorbed @ rhs[:n]))
        return np.concatenate([x - self.absorbed.T @ extra, extra])
