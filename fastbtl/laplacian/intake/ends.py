"""A graph given as the two ends of each edge, and other arrays of vertex numbers."""

import numpy as np
from numpy.typing import ArrayLike

from fastbtl.checks import MAX_EDGES, MAX_VERTICES, checked_vector, require_count, require_within
from fastbtl.compute.arrays import INDEX, NO_INDICES, NO_VALUES, Floats, Ints, Mask
from fastbtl.errors import DataError, RowError
from fastbtl.laplacian.graph.edges import Edges


def _vertex_numbers(values: ArrayLike, name: str) -> Ints:
    numbers = np.asarray(values)
    if numbers.ndim != 1 or (len(numbers) and numbers.dtype.kind not in "iu"):
        raise DataError(f"{name} must be a one-dimensional array of whole vertex numbers")
    return numbers if len(numbers) else NO_INDICES


def _require_vertices(numbers: Ints, n: int) -> None:
    if len(numbers) and (numbers.min() < 0 or numbers.max() >= n):
        row = int(np.argmax((numbers < 0) | (numbers >= n)))
        raise RowError(row, f"vertex {numbers[row]} is outside 0 to {n - 1}")


def from_ends(a: ArrayLike, b: ArrayLike, n: int | None = None) -> Edges:
    """Edges from two arrays of vertex numbers; loops are still among them."""
    require_count(n=n)
    first, second = _vertex_numbers(a, "a"), _vertex_numbers(b, "b")
    if len(first) != len(second):
        raise DataError(f"a and b must be equally long, but their shapes are {first.shape} and {second.shape}")
    require_within(MAX_EDGES, len(first), "edges")
    if n is None:
        n = max(int(first.max()), int(second.max())) + 1 if len(first) else 0
    require_within(MAX_VERTICES, n, "vertices")
    _require_vertices(first, n)
    _require_vertices(second, n)
    return Edges(first.astype(INDEX), second.astype(INDEX), int(n))


def conducting(rows: Edges, conductances: ArrayLike | None, name: str) -> tuple[Edges, Floats, Mask | slice]:
    """The rows that are real edges, their conductances, and which rows those are. Loops and zeros are not."""
    conductance = NO_VALUES if conductances is None else checked_vector(conductances, len(rows.a), name)
    is_used = rows.a != rows.b
    if len(conductance):
        is_used &= conductance > 0
    if is_used.all():
        return rows, conductance, slice(None)
    edges = Edges(rows.a[is_used], rows.b[is_used], rows.n)
    return edges, conductance[is_used] if len(conductance) else conductance, is_used


def fixed_vertices(fixed: ArrayLike | None, n: int) -> Ints:
    """Checked to be distinct vertices of the graph."""
    if fixed is None:
        return NO_INDICES
    vertices = _vertex_numbers(fixed, "fixed")
    _require_vertices(vertices, n)
    distinct, counts = np.unique(vertices, return_counts=True)
    if len(distinct) < len(vertices):
        raise DataError(f"fixed lists vertex {distinct[counts.argmax()]} more than once")
    return vertices.astype(INDEX)
