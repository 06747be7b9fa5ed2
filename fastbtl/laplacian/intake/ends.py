"""A graph given as the two ends of each edge, and other arrays of vertex numbers."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike

from fastbtl.compute.arrays import INDEX, NO_INDICES, NO_VALUES, Floats, Ints, Mask
from fastbtl.errors import DataError, RowError
from fastbtl.laplacian.graph.edges import Edges
from fastbtl.support.checks import MAX_EDGES, MAX_VERTICES, checked_vector, require_count, require_within


def _vertex_numbers(values: ArrayLike, name: str) -> Ints:
    numbers = np.asarray(values)
    if numbers.ndim != 1 or (len(numbers) and numbers.dtype.kind not in "iu"):
        raise DataError(f"{name} must be a one-dimensional array of whole vertex numbers")
    return numbers if len(numbers) else NO_INDICES


def _require_vertices(numbers: Ints, n: int) -> None:
    if len(numbers) and (numbers.min() < 0 or numbers.max() >= n):
        row = int(np.argmax((numbers < 0) | (numbers >= n)))
        raise RowError(row, f"vertex {numbers[row]} is outside 0 to {max(n - 1, 0)}")


def from_ends(a: ArrayLike, b: ArrayLike, n: int | None = None) -> Edges:
    """Check two arrays of vertex numbers, and return their edges. Loops are still among them."""
    require_count(n=n)
    first = _vertex_numbers(a, "a")
    second = _vertex_numbers(b, "b")
    if len(first) != len(second):
        raise DataError(f"a and b must be equally long, but their shapes are {first.shape} and {second.shape}")
    require_within(MAX_EDGES, len(first), "edges")
    if n is None:
        n = max(int(first.max()), int(second.max())) + 1 if len(first) else 0
    require_within(MAX_VERTICES, n, "vertices")
    _require_vertices(first, n)
    _require_vertices(second, n)
    return Edges(first.astype(INDEX), second.astype(INDEX), int(n))


def conducting(listed: Edges, conductances: ArrayLike | None, name: str) -> tuple[Edges, Floats, Mask | None]:
    """Drop loops and zeros. Return the other edges, their conductances, and which they are, or None for all."""
    conductance = NO_VALUES if conductances is None else checked_vector(conductances, len(listed.a), name)
    is_used = listed.a != listed.b
    if len(conductance):
        is_used &= conductance > 0
    if is_used.all():
        return listed, conductance, None
    edges = listed.select(is_used)
    if len(conductance):
        conductance = conductance[is_used]
    return edges, conductance, is_used


def fixed_vertices(fixed: ArrayLike | None, n: int) -> Ints:
    """Return the fixed vertices, once checked to be distinct and in the graph."""
    if fixed is None:
        return NO_INDICES
    if isinstance(fixed, Mapping):
        raise DataError("fixed lists only the vertices here; give their values to solve, as values=")
    vertices = _vertex_numbers(fixed, "fixed")
    outside = vertices[(vertices < 0) | (vertices >= n)]
    if len(outside):
        raise DataError(f"fixed: vertex {outside[0]} is outside 0 to {n - 1}")
    distinct, counts = np.unique(vertices, return_counts=True)
    if len(distinct) < len(vertices):
        raise DataError(f"fixed lists vertex {distinct[counts.argmax()]} more than once")
    return vertices.astype(INDEX)
