"""Least squares on any differences along the edges of a graph."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike

from fastbtl.compute.arrays import NO_VALUES, Floats, Ints, compact
from fastbtl.compute.lanes import pack
from fastbtl.compute.threads import using_threads
from fastbtl.errors import DataError
from fastbtl.laplacian import tuning
from fastbtl.laplacian.graph.components import connected
from fastbtl.laplacian.graph.edges import Edges
from fastbtl.laplacian.graph.grounding import Grounding
from fastbtl.laplacian.graph.topology import Topology
from fastbtl.laplacian.grounded import GroundedSystem
from fastbtl.laplacian.intake.ends import conducting, fixed_vertices, from_ends
from fastbtl.laplacian.solution import Solution, by_blocks
from fastbtl.support.checks import finite_columns, real_array, require_fraction
from fastbtl.support.wording import offering


def least_squares(
    a: ArrayLike,
    b: ArrayLike,
    differences: ArrayLike,
    weights: ArrayLike | None = None,
    *,
    fixed: Mapping[int, ArrayLike] | None = None,
    rtol: float = 1e-8,
) -> Solution:
    """Find the x that minimises the sum of weights * (x[a] - x[b] - differences) ** 2, in near-linear time.

    On a component with no fixed vertex, x has mean 0. So a vertex on no edge gets 0.

    Parameters
    ----------
    a, b : array_like of int, shape (m,)
        The ends of each edge, among vertices numbered from 0. Edges may repeat, either way round. Loops are ignored.
    differences : array_like, shape (m,) or (m, k)
        What x[a] - x[b] was measured to be. Each column is a problem of its own.
    weights : array_like, shape (m,), optional
        Non-negative, such as the inverse of each measurement's variance; by default 1. An edge of weight 0 is ignored,
        and its difference may be NaN.
    fixed : mapping, optional
        From a vertex to its value: a number, or one for each column.
    rtol : float, optional
        Bound on the estimated error at each vertex, relative to the spread of x in its component.

    Returns
    -------
    Solution
        With `x` of shape (n,) or (n, k), `iterations`, and the relative `residual` of the normal equations.

    Raises
    ------
    DataError
        If a vertex is negative, a weight is negative, a value is not finite, or the lengths differ.
    ConvergenceError
        If `rtol` is missed.
    """
    require_fraction(rtol=rtol)
    listed = from_ends(a, b)
    if not len(listed.a):
        raise DataError("there are no edges")
    edges, conductance, used = conducting(listed, weights, "the weight")
    drops = finite_columns(differences, "differences", len(listed.a), used)
    vertices, values = _fixed_values(fixed, listed.n, drops.shape[1])
    with using_threads(), offering("rtol"):
        datum = _datum(edges, vertices, values)
        grounding = Grounding(edges, vertices)
        conductance = compact(conductance, 1)
        topology = Topology(grounding.edges, weighted=len(conductance) > 0)
        matrix = GroundedSystem.on(topology, grounding, conductance, NO_VALUES)
        pull = grounding.pull(conductance, values - datum[vertices]) if len(vertices) else None
        matrix.system.tune_for(drops.shape[1])

        def solve(group: slice) -> Solution:
            rhs = None if pull is None else pack(pull[:, group])
            # A solve allows an error of ERROR_PER_RTOL times its rtol, and here rtol bounds the error itself.
            return matrix.solve_drops(pack(drops[:, group]), rhs, rtol=rtol / tuning.ERROR_PER_RTOL)

        x, iterations, residual = by_blocks(solve, listed.n, drops.shape[1])
    x += datum
    x[vertices] = values
    return Solution(x[:, 0] if np.ndim(differences) == 1 else x, iterations, residual)


def _fixed_values(fixed: Mapping[int, ArrayLike] | None, n: int, columns: int) -> tuple[Ints, Floats]:
    """Check and return the fixed vertices, and a row of values for each."""
    if fixed is not None and not hasattr(fixed, "items"):
        raise DataError(f"fixed must map each vertex to its value, as in {{0: 1.5}}, not be a {type(fixed).__name__}")
    given = [] if fixed is None else list(fixed.items())
    vertices = fixed_vertices([vertex for vertex, _ in given], n)
    values = np.empty((len(given), columns))
    for row, (vertex, value) in enumerate(given):
        name = f"the fixed value of vertex {vertex}"
        numbers = real_array(value, name)
        if numbers.shape not in ((), (columns,)):
            raise DataError(
                f"{name} must be a number, or one for each column of differences, not of shape {numbers.shape}"
            )
        values[row] = numbers
    is_finite = np.isfinite(values).all(axis=1)
    if not is_finite.all():
        raise DataError(f"the fixed value of vertex {vertices[is_finite.argmin()]} is not finite")
    return vertices, values


def _datum(edges: Edges, vertices: Ints, values: Floats) -> Floats:
    """Give each vertex one of the fixed values in its component, or 0 if there is none.

    Errors are judged against the size of x. Solving for the height above this keeps small differences accurate where
    the fixed values are large, as with times since 1970.
    """
    if not len(vertices):
        return np.zeros((edges.n, 1))
    components = connected(edges)
    datum = np.zeros((components.count, values.shape[1]))
    datum[components.label[vertices]] = values
    return datum[components.label]
