"""Entries of a Laplacian's inverse: exact when the graph is small, by random probes when it is not."""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any

import numpy as np

from fastbtl.compute.jit import Array
from fastbtl.compute.lanes import WIDTH
from fastbtl.laplacian.edges import Edges
from fastbtl.laplacian.system import System

EXACT_SIZE = 3_000
_NOISE_CHUNK = 1 << 20  # sources whose signs are drawn at once


def signs(rng: np.random.Generator, rows: int) -> Array:
    """A block of independent +1 and -1."""
    bits = np.unpackbits(rng.integers(256, size=rows * WIDTH // 8, dtype=np.uint8)).view(np.int8)
    return (2 * bits - 1).reshape(rows, WIDTH).astype(np.float64)


def edge_factor(edges: Edges, variance: Array) -> Any:
    """Sparse F with F F' = B' diag(variance) B. Empty variances are 1."""
    import scipy.sparse as sp

    (a, b, n), root = edges, np.sqrt(variance) if len(variance) else np.ones(len(edges.a))
    ends = np.column_stack([a, b]).ravel().view(np.int32)
    start = np.arange(0, len(ends) + 1, 2, dtype=np.int32)
    return sp.csc_array((np.column_stack([root, -root]).ravel(), ends, start), (n, len(a)))


def with_shift(factor: Any, system: System) -> Any:
    """Append a column for each vertex's shift."""
    import scipy.sparse as sp

    if not len(system.shift):
        return factor
    own = sp.diags_array(np.sqrt(system.shift), shape=(factor.shape[0], system.edges.n), format="csc")
    return sp.hstack([factor, own], format="csc")


def noise(factor: Any, rng: np.random.Generator) -> Iterator[Array]:
    """Endless blocks of random columns with covariance F F'."""
    sources = factor.shape[1]
    chunks = [factor[:, first : first + _NOISE_CHUNK] for first in range(0, sources, _NOISE_CHUNK)]
    while True:
        yield sum((chunk @ signs(rng, chunk.shape[1]) for chunk in chunks), np.zeros((factor.shape[0], WIDTH)))


class Inverse:
    """The inverse of a system with a uniform shift or none, on vectors of mean 0 in each component."""

    def __init__(self, system: System, exact_size: int = EXACT_SIZE) -> None:
        self.system, self.n = system, system.edges.n
        self.is_small = self.n <= exact_size

    def centre(self, columns: Array) -> Array:
        """A copy with mean 0 in each component."""
        import scipy.sparse as sp

        components = self.system.components
        if components.count == 1:
            return columns - columns.mean(axis=0)
        membership = sp.csc_array((1 / components.sizes[components.label], components.label, np.arange(self.n + 1)))
        return columns - (membership @ columns)[components.label]

    @cached_property
    def dense(self) -> Array:
        """The whole matrix, for a small graph."""
        system, (a, b, n) = self.system, self.system.edges
        if system.stiffness > 1e6:  # LAPACK's subtractions would lose the light edges
            return self.solve(np.eye(n))
        label = system.components.label
        weights = system.conductance if len(system.conductance) else None
        matrix = -np.bincount(a.astype(np.int64) * n + b, weights, n * n).reshape(n, n).astype(float)
        matrix += matrix.T + np.diag(system.diagonal)
        # Any positive value on the null space will do, since centring removes it again.
        fill = np.bincount(label, system.diagonal) / system.components.sizes**2
        matrix += (label[:, None] == label) * np.where(fill > 0, fill, 1)[label]
        return self.centre(self.centre(np.linalg.inv(matrix)).T)

    def solve(self, columns: Array) -> Array:
        """Accurate solutions."""
        return self.centre(self.system.solve_columns(self.centre(columns), rtol=1e-10).x)

    def probe(self, columns: Array) -> Array:
        """Solutions good enough to average."""
        if self.is_small:
            return self.dense @ columns
        x = self.system.probe(self.centre(columns) if len(self.system.shift) else columns)
        return self.centre(x) if len(self.system.shift) else x

    def local_variance(self) -> Array:
        """The part of each diagonal entry that a vertex's own edges fix: its variance given all the others."""
        diagonal, components = self.system.diagonal, self.system.components
        own = np.divide(1, diagonal, out=np.zeros(self.n), where=diagonal > 0)
        leak = self.system.shift * own if len(self.system.shift) else 0.0
        return own * (1 - (2 - leak) / components.sizes[components.label])


def dipoles(rows: int, a: Array, b: Array) -> Iterator[tuple[slice, Array]]:
    """Blocks of columns e_a - e_b, each with the pairs that it covers."""
    for first in range(0, len(a), WIDTH):
        pairs = slice(first, first + WIDTH)
        columns = np.arange(len(a[pairs]))
        block = np.zeros((rows, len(columns)))
        block[a[pairs], columns] += 1
        block[b[pairs], columns] -= 1
        yield pairs, block


def gap_variances(matrix: Array, a: Array, b: Array) -> tuple[Array, Array]:
    """(e_a - e_b)' matrix (e_a - e_b), and where cancellation has left too few digits of it."""
    total = matrix[a, a] + matrix[b, b]
    variance = total - 2 * matrix[a, b]
    return variance, (variance < 1e-7 * total) & (a != b)


def orthonormal(columns: Array) -> Array:
    """An orthonormal basis for the directions in which `columns` are not negligible."""
    for _ in range(2):
        sizes, axes = np.linalg.eigh(columns.T @ columns)
        kept = sizes > 1e-12 * sizes.max(initial=0)
        columns = columns @ (axes[:, kept] / np.sqrt(sizes[kept]))
    return columns


def trace(apply: Callable[[Array], Array], n: int, rtol: float, rng: np.random.Generator) -> float:
    """The trace of a positive semi-definite operator, exact if small, else with a standard error of at most rtol / 2.

    Random signs suffice for a flat spectrum. Otherwise the leading directions are summed exactly and only the rest is
    sampled, as in Hutch++ (Meyer, Musco, Musco and Woodruff).
    """
    if n <= EXACT_SIZE:
        return float(np.trace(apply(np.eye(n))))
    basis, known, samples = np.empty((n, 0)), 0.0, np.empty(0)
    while len(samples) < n:
        probes = signs(rng, n)
        if basis.size:
            probes -= basis @ (basis.T @ probes)
        images = apply(probes)
        samples = np.r_[samples, np.einsum("ij,ij->j", probes, images)]
        estimate = known + samples.mean()
        if samples.std(ddof=1) / np.sqrt(len(samples)) <= rtol / 2 * estimate:
            return float(estimate)
        if not basis.size:
            basis, samples = orthonormal(images), np.empty(0)
            known = np.einsum("ij,ij->", basis, apply(basis))
    # An accuracy that n probes miss is cheaper to meet with the n unit vectors.
    blocks = (np.eye(n, min(WIDTH, n - first), -first) for first in range(0, n, WIDTH))
    return float(sum(np.einsum("ij,ij->", block, apply(block)) for block in blocks))
