"""Entries of a Laplacian's inverse: exact when the graph is small, by random probes when it is not."""

from collections.abc import Callable, Iterator
from functools import cached_property, partial

import numpy as np

from fastbtl.compute.arrays import Floats, Ints, Mask, PerColumn, by_row, inverted
from fastbtl.compute.blas import serial_blas
from fastbtl.compute.lanes import WIDTH, zeros
from fastbtl.laplacian import tuning
from fastbtl.laplacian.graph.bundles import BundleFactor, bundle_variances, factor_bundles, solve_bundles
from fastbtl.laplacian.inverse.probes import signs
from fastbtl.laplacian.inverse.selected import selected_variances
from fastbtl.laplacian.stages.direct import eliminate_densely
from fastbtl.laplacian.system import System

_LAPACK_STIFFNESS = 1e7  # condition number up to which its subtractions leave nine digits
_CANCELLED = 1e-7  # of a sum of variances; a difference below this has lost seven of its digits
_NEGLIGIBLE_DIRECTION = 1e-12  # of the largest squared singular value; below it, rounding sets the direction


class Inverse:
    """The inverse of a system, on vectors that have mean 0 in its centred components."""

    def __init__(self, system: System, exact_size: int = tuning.EXACT_SIZE) -> None:
        self.system = system
        self.n = system.edges.n
        self.is_small = self.n <= exact_size

    def _adjacency(self) -> Floats:
        a, b, n = self.system.edges
        weights = self.system.conductance if len(self.system.conductance) else None
        cell = a.astype(np.int64) * n + b
        one_way = np.bincount(cell, weights, n * n).reshape(n, n).astype(float)
        return one_way + one_way.T

    @cached_property
    def dense(self) -> Floats:
        """The whole matrix, for a small graph."""
        system = self.system
        levels = system.levels
        weakest_anchor = levels.total_shift[~levels.centred].min(initial=np.inf)
        is_stiff = max(system.stiffness, system.heaviest * self.n / weakest_anchor) > _LAPACK_STIFFNESS
        with serial_blas(self.n**2):
            inverse = self._without_subtraction() if is_stiff else positive_inverse(self._made_definite())
            inverse = levels.centre(inverse)
            return levels.centre(inverse.T)

    def _made_definite(self) -> Floats:
        """Return the dense matrix, plus a constant within each centred component."""
        system = self.system
        components = system.components
        # Any positive value on the null space will do, since centring removes it again.
        constant = components.totals(system.diagonal) / components.sizes**2
        constant = np.where(constant > 0, constant, 1) * system.levels.centred
        matrix = np.diag(system.diagonal) - self._adjacency()
        is_same_component = components.label[:, None] == components.label
        matrix += is_same_component * constant[components.label]
        return matrix

    def _without_subtraction(self) -> Floats:
        """Invert, give or take constants in centred components, from factors whose entries are all positive."""
        from scipy.linalg.lapack import dtrtri

        system = self.system
        n = self.n
        order = np.argsort(-system.diagonal, kind="stable")
        shift = system.shift[order] if len(system.shift) else np.zeros(n)
        shares = self._adjacency()[np.ix_(order, order)]
        inverse_pivot = np.empty(n)
        eliminate_densely(shares, shift.copy(), inverse_pivot)
        root = dtrtri(-np.tril(shares, -1), lower=1, unitdiag=1)[0] + np.eye(n)
        # Column j of `root` is what a unit at vertex j spreads to the others. For the last vertex of a centred
        # component that is nearly a constant, so it is replaced by its difference from one.
        label = system.components.label[order]
        _, last_eliminated = np.unique(label, return_index=True)
        last = last_eliminated[system.levels.centred]
        kept = inverse_pivot.copy()
        kept[last] = 0
        root[:, last] = (root @ (kept * (shift @ root)))[:, None] * (label[:, None] == label[last])
        root = (root * np.sqrt(inverse_pivot))[np.argsort(order)]
        return root @ root.T

    @property
    def is_thin(self) -> bool:
        """Whether its variance lies in a few smooth modes, where probes converge slowly and elimination is cheap."""
        topology = self.system.topology
        if topology.bundles:
            return False
        return topology.search.depth > tuning.DEEP or 2 * len(topology.core_vertices) < self.n

    @cached_property
    def exact_diagonal(self) -> Floats | None:
        """The diagonal of a large inverse; None unless the separators are small and double precision suffices."""
        system = self.system
        components = system.components
        levels = system.levels
        floating = levels.total_shift == 0
        weakest_anchor = levels.total_shift[~floating].min(initial=np.inf)
        if system.topology.bundles or system.is_ill_conditioned or weakest_anchor * _LAPACK_STIFFNESS < system.heaviest:
            return None
        ground = np.zeros(self.n)
        ground[components.leaders(system.diagonal)[floating]] = 1
        shift = ground * system.heaviest + (system.shift if len(system.shift) else 0.0)
        variance = selected_variances(system.topology, system.conductance, shift)
        if variance is None:
            return None
        level_variance = np.where(floating, 1 / system.heaviest, levels.centred * inverted(levels.total_shift))
        components.subtract(variance, level_variance)
        if floating.any():  # those were the variances of gaps to the grounded vertex
            column = system.solve(ground).x
            variance += 2 * column - components.spread(components.totals(column * ground))
        return variance.clip(min=0)

    def solve(self, columns: Floats, rtol: float = 1e-10) -> Floats:
        """Solve accurately for each column."""
        return self.system.solve_columns(columns, rtol=rtol).x

    def probe(self, columns: Floats, guess: Floats | None = None) -> Floats:
        """Solve well enough to average: at each vertex, to a small part of the solutions' own spread."""
        if self.is_small:
            with serial_blas(self.n**2):
                return self.dense @ columns
        rtol = tuning.BUNDLED_PROBE_RTOL if self.system.topology.bundles else tuning.PROBE_RTOL
        solve = partial(self.system.solve_columns, rtol=rtol, tolerance=self._probe_tolerance)
        if not self.probes_singly or columns.shape[1] == 1:
            return solve(columns, x0=guess).x
        x = np.empty(columns.shape)
        for j in range(columns.shape[1]):
            x[:, [j]] = solve(columns[:, [j]], x0=None if guess is None else guess[:, [j]]).x
        return x

    @property
    def probes_singly(self) -> bool:
        """Whether probes are solved one at a time.

        With bundles a vertex has so few edges that a block saves no time, and a large one takes much memory.
        """
        return self.system.topology.bundles is not None and self.n > tuning.LARGEST_BUNDLED_BLOCK

    def _probe_tolerance(self, x: Floats) -> PerColumn:
        """Allow each vertex a part of its own spread, or if it hardly moves, its share of the component's energy."""
        components = self.system.components
        diagonal = self.system.diagonal
        rows = x.reshape(len(x), -1)
        columns_in_use = max(1, np.count_nonzero(rows[0]))
        squares = np.einsum("ij,ij->i", rows, rows) / columns_in_use
        root_energy = components.totals(np.sqrt(squares * diagonal)) / components.sizes
        mean_square = components.totals(squares) / components.sizes
        floor = np.minimum(components.spread(root_energy**2) * inverted(diagonal), components.spread(mean_square))
        tolerance = tuning.PROBE_ERROR * np.sqrt(squares + floor)
        return tolerance if x.ndim == 1 else tolerance[:, None]

    @cached_property
    def bundle_factor(self) -> BundleFactor | None:
        """The factor of the bundles, if the graph has any."""
        system = self.system
        if system.topology.bundles is None:
            return None
        return factor_bundles(system.topology.bundles, system.edges, system.conductance, system.shift)

    def local(self, currents: Floats) -> Floats:
        """Return the voltages if every other vertex, or every other bundle, were held at 0."""
        if self.bundle_factor is None:
            return by_row(inverted(self.system.diagonal), currents)
        voltages = zeros(self.n, currents)
        voltages[:] = currents
        solve_bundles(0, np.array([0, self.n]), self.bundle_factor, voltages)
        return voltages

    def local_variance(self, origin: Floats | None = None) -> Floats:
        """Return the part of each variance that `local` explains, with x centred, or less its mean under `origin`."""
        if self.bundle_factor is None:
            variance = inverted(self.system.diagonal)
        else:
            variance, _ = bundle_variances(self.bundle_factor)
        if origin is not None:
            return variance - 2 * self.local(origin)
        components = self.system.components
        return variance * components.spread(1 - 2 * self.system.levels.centred / components.sizes)


def positive_inverse(matrix: Floats) -> Floats:
    """Invert a positive definite matrix, which may be overwritten."""
    if len(matrix) <= tuning.DENSE_DIRECT_SIZE:  # not worth importing SciPy's
        return np.asarray(np.linalg.inv(matrix), float)
    from scipy.linalg.lapack import dpotrf, dpotri

    cholesky, _ = dpotrf(matrix.T, overwrite_a=True)
    upper, _ = dpotri(cholesky, overwrite_c=True)
    return upper + np.triu(upper, 1).T


def dipoles(rows: int, a: Ints, b: Ints) -> Iterator[tuple[slice, Floats]]:
    """Yield blocks of columns e_a - e_b, each after the slice of the pairs that it covers."""
    for first in range(0, len(a), WIDTH):
        pairs = slice(first, first + WIDTH)
        columns = np.arange(len(a[pairs]))
        block = np.zeros((rows, len(columns)))
        block[a[pairs], columns] += 1
        block[b[pairs], columns] -= 1
        yield pairs, block


def gap_variances(matrix: Floats, a: Ints, b: Ints) -> tuple[Floats, Mask]:
    """Return (e_a - e_b)' matrix (e_a - e_b), and flags where cancellation has left too few digits of it."""
    total = matrix[a, a] + matrix[b, b]
    variance = total - 2 * matrix[a, b]
    return variance, (variance < _CANCELLED * total) & (a != b)


def orthonormal(columns: Floats) -> Floats:
    """Return an orthonormal basis for the directions in which `columns` are not negligible."""
    for _ in range(2):  # the second pass removes the rounding of the first
        sizes, axes = np.linalg.eigh(columns.T @ columns)
        kept = sizes > _NEGLIGIBLE_DIRECTION * sizes.max(initial=0)
        columns = columns @ (axes[:, kept] / np.sqrt(sizes[kept]))
    return columns


def trace(apply: Callable[[Floats], Floats], n: int, rtol: float, rng: np.random.Generator) -> float:
    """Find the trace of a positive semi-definite operator: exactly if small, else to a standard error of rtol / 2.

    Random signs suffice for a flat spectrum. Otherwise the leading directions are summed exactly and only the rest is
    sampled, as in Hutch++ (Meyer, Musco, Musco and Woodruff).
    """
    if n <= tuning.EXACT_SIZE:
        return float(np.trace(apply(np.eye(n))))
    basis = np.empty((n, 0))
    known = 0.0
    samples = np.empty(0)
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
            basis = orthonormal(images)
            samples = np.empty(0)
            known = np.einsum("ij,ij->", basis, apply(basis))
    # An accuracy that n probes miss is cheaper to meet with the n unit vectors.
    blocks = (np.eye(n, min(WIDTH, n - first), -first) for first in range(0, n, WIDTH))
    return float(sum(np.einsum("ij,ij->", block, apply(block)) for block in blocks))
