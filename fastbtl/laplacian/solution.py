"""What a solve returns, and how the solutions for blocks of columns are put together."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fastbtl.compute.arrays import Floats
from fastbtl.compute.lanes import column_groups


class Solution(NamedTuple):
    """What a solve returns.

    Attributes
    ----------
    x : numpy.ndarray
        The solution, shaped like the right-hand side.
    iterations : int
        Conjugate gradient steps taken.
    residual : float
        The true residual's norm relative to the right-hand side's; for several columns, the largest.
    """

    x: Floats
    iterations: int
    residual: float


def by_blocks(solve: Callable[[slice], Solution], n: int, columns: int) -> Solution:
    """Put an (n, columns) solution together from those that `solve` finds for each of the `column_groups`."""
    x = np.empty((n, columns))
    iterations = 0
    residual = 0.0
    for group in column_groups(columns):
        part = solve(group)
        if part.x.size == x.size:  # the only group, and it has no padding
            return part._replace(x=part.x.reshape(x.shape))
        x[:, group] = part.x.reshape(n, -1)[:, : group.stop - group.start]
        iterations = max(iterations, part.iterations)
        residual = max(residual, part.residual)
    return Solution(x, iterations, residual)
