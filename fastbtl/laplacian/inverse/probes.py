"""Random right-hand sides with a given covariance, in blocks."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np

from fastbtl.compute.arrays import INDEX, Floats, Ints
from fastbtl.compute.hints import AHEAD, later, prefetch_row
from fastbtl.compute.jit import kernel
from fastbtl.compute.lanes import WIDTH, load, store, zeros
from fastbtl.compute.threads import even_blocks, run_each
from fastbtl.laplacian.equations import Matrix
from fastbtl.laplacian.graph.edges import Edges

if TYPE_CHECKING:
    from scipy.sparse import csc_array


def signs(rng: np.random.Generator, rows: int) -> Floats:
    """Draw a block of independent +1 and -1."""
    bits = np.unpackbits(rng.integers(256, size=rows * WIDTH // 8, dtype=np.uint8)).view(np.int8)
    return (2 * bits - 1).reshape(rows, WIDTH).astype(np.float64)


def edge_columns(edges: Edges, values: Floats, below: Floats | None = None) -> "csc_array":
    """Return the sparse matrix B' diag(values), with any dense rows `below` it."""
    import scipy.sparse as sp

    a, b, n = edges
    below = np.empty((0, len(edges.a))) if below is None else below
    entries = np.column_stack([values, -values, *below]).ravel()
    dense_rows = [np.full(len(a), n + j, INDEX) for j in range(len(below))]
    rows = np.column_stack([a, b, *dense_rows]).ravel().view(np.int32)
    index_type = np.int32 if len(rows) < 2**31 else np.int64
    start = np.arange(0, len(rows) + 1, 2 + len(below), dtype=index_type)
    return sp.csc_array((entries, rows, start), (n + len(below), len(a)))


def edge_factor(edges: Edges, variance: Floats) -> "csc_array":
    """Return F with F F' = B' diag(variance) B. Empty variances are 1."""
    return edge_columns(edges, np.sqrt(variance) if len(variance) else np.ones(len(edges.a)))


def vertex_factor(variance: Floats, rows: int) -> "csc_array":
    """Return F with F F' = diag(variance), padded with zeros to so many rows."""
    import scipy.sparse as sp

    used = np.flatnonzero(variance).astype(np.int32)
    return sp.csc_array((np.sqrt(variance[used]), used, np.arange(len(used) + 1, dtype=np.int32)), (rows, len(used)))


def side_by_side(factors: Sequence["csc_array"]) -> "csc_array":
    """Join factors into one, whose covariance is the sum of theirs."""
    import scipy.sparse as sp

    used = [each for each in factors if each.shape[1]] or factors[:1]
    return used[0] if len(used) == 1 else sp.hstack(used, format="csc")


def matrix_factor(matrix: Matrix) -> "csc_array":
    """Return F with F F' equal to the matrix."""
    return side_by_side([edge_factor(matrix.edges, matrix.conductance), vertex_factor(matrix.shift, matrix.edges.n)])


def _hadamard_rows() -> Floats:
    """Return the rows of a Hadamard matrix, and then their negatives."""
    shared_bits = np.arange(2 * WIDTH)[:, None] & (WIDTH + np.arange(WIDTH))
    parity = np.bitwise_count(shared_bits) & 1
    return 1.0 - 2 * parity


_SIGN_PATTERNS = _hadamard_rows()  # random ones give lanes whose values, and whose squares, are uncorrelated
_GAUSSIAN_PATTERNS = 2**16  # drawn for each block: as many as a 16-bit pick can tell apart


@kernel
def _scatter(
    first: int, stop: int, start: Ints, row: Ints, entries: Floats, picks: Ints, patterns: Floats, out: Floats
) -> None:
    """Add to `out` each column of a sparse factor, times the row of `patterns` that was picked for it."""
    for column in range(first, stop):
        pattern = load(patterns, picks[column])
        for k in range(start[column], start[column + 1]):
            prefetch_row(out, row[later(k, AHEAD, len(row))])
            store(out, row[k], load(out, row[k]) + entries[k] * pattern)


def single_noise(factor: "csc_array", rng: np.random.Generator) -> Iterator[Floats]:
    """Yield single random columns with covariance F F', without end."""
    sources = factor.shape[1]
    while True:
        yield factor @ signs(rng, sources // WIDTH + 1).reshape(-1, 1)[:sources]


def noise(factor: "csc_array", rng: np.random.Generator, *, gaussian: bool = False) -> Iterator[Floats]:
    """Yield blocks of random columns with covariance F F', without end."""
    rows, sources = factor.shape
    start = factor.indptr.astype(np.int64)
    row = factor.indices.astype(INDEX)
    blocks = even_blocks(sources, most=2 if sources > 4 * rows else 1)
    while True:
        patterns = rng.standard_normal((_GAUSSIAN_PATTERNS, WIDTH)) if gaussian else _SIGN_PATTERNS
        picks = rng.integers(len(patterns), size=sources, dtype=np.uint16)
        parts = [zeros(rows, patterns) for _ in blocks]
        calls = [
            (*block, start, row, factor.data, picks, patterns, part) for block, part in zip(blocks, parts, strict=True)
        ]
        run_each(_scatter, calls)
        for part in parts[1:]:
            parts[0] += part
        yield parts[0]
