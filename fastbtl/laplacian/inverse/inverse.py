"""Entries of a Laplacian's inverse: exact when the graph is small, by random probes when it is not."""

from collections.abc import Callable, Iterator
from functools import cached_property, partial

import numpy as np

from fastbtl.compute.arrays import Floats, Ints, PerColumn, by_row, inverted
from fastbtl.compute.blas import serial_blas
from fastbtl.compute.lanes import WIDTH, zeros
from fastbtl.laplacian import tuning
from fastbtl.laplacian.graph.bundles import BundleFactor, bundle_variances, factor_bundles, solve_bundles
from fastbtl.laplacian.inverse.probes import signs
from fastbtl.laplacian.inverse.selected import selected_variances
from fastbtl.laplacian.stages.direct import eliminate_densely
from fastbtl.laplacian.system import System

_LAPACK_STIFFNESS = 1e7  # condition number up to which its subtractions leave nine digits


class Inverse:
    """The inverse of a system, on vectors that have mean 0 in its centred components."""

    def __init__(self, system: System, exact_size: int = tuning.EXACT_SIZE) -> None:
        self.system, self.n = system, system.edges.n
        self.is_small = self.n <= exact_size

    def _links(self) -> Floats:
        a, b, n = self.system.edges
        weights = self.system.conductance if len(self.system.conductance) else None
        links = np.bincount(a.astype(np.int64) * n + b, weights, n * n).reshape(n, n).astype(float)
        return links + links.T

    @cached_property
    def dense(self) -> Floats:
        """The whole matrix, for a small graph."""
        system, levels = self.system, self.system.levels
        anchoring = levels.total_shift[~levels.centred].min(initial=np.inf)
        with serial_blas(self.n**2):
            if max(system.stiffness, system.heaviest * self.n / anchoring) > _LAPACK_STIFFNESS:
                return levels.centre(levels.centre(self._without_subtraction()).T)
            matrix = np.diag(system.diagonal) - self._links()
            label = system.components.label
            # Any positive value on the null space will do, since centring removes it again.
            fill = system.components.totals(system.diagonal) / system.components.sizes**2
            matrix += (label[:, None] == label) * (np.where(fill > 0, fill, 1) * levels.centred)[label]
            return levels.centre(levels.centre(_positive_inverse(matrix)).T)

    def _without_subtraction(self) -> Floats:
        """The inverse, give or take constants in centred components, from factors whose entries are all positive."""
        from scipy.linalg.lapack import dtrtri

        system, n = self.system, self.n
        order = np.argsort(-system.diagonal, kind="stable")
        shift = system.shift[order] if len(system.shift) else np.zeros(n)
        shares = self._links()[np.ix_(order, order)]
        inverse_pivot = np.empty(n)
        eliminate_densely(shares, shift.copy(), inverse_pivot)
        root = dtrtri(-np.tril(shares, -1), lower=1, unitdiag=1)[0] + np.eye(n)
        # Column j of `root` is what a unit at vertex j spreads to the others. For the last vertex of a centred
        # component that is nearly a constant, so it is replaced by its difference from one.
        label = system.components.label[order]
        last = np.unique(label, return_index=True)[1][system.levels.centred]
        kept = inverse_pivot.copy()
        kept[last] = 0
        root[:, last] = (root @ (kept * (shift @ root)))[:, None] * (label[:, None] == label[last])
        root = (root * np.sqrt(inverse_pivot))[np.argsort(order)]
        return root @ root.T

    @property
    def is_thin(self) -> bool:
        """Whether its variance lies in a few smooth modes, where probes converge slowly and elimination is cheap."""
        topology = self.system.topology
        return not topology.bundles and (
            topology.search.depth > tuning.DEEP or 2 * len(topology.core_vertices) < self.n
        )

    @cached_property
    def exact_diagonal(self) -> Floats | None:
        """For a large graph, if its separators are small and double precision suffices."""
        system, components, levels = self.system, self.system.components, self.system.levels
        floating = levels.total_shift == 0
        if (
            system.topology.bundles
            or system.is_ill_conditioned
            or levels.total_shift[~floating].min(initial=np.inf) * _LAPACK_STIFFNESS < system.heaviest
        ):
            return None
        ground = np.zeros(self.n)
        ground[components.leaders(system.diagonal)[floating]] = 1
        shift = ground * system.heaviest + (system.shift if len(system.shift) else 0.0)
        if (variance := selected_variances(system.topology, system.conductance, shift)) is None:
            return None
        of_level = np.where(floating, 1 / system.heaviest, levels.centred * inverted(levels.total_shift))
        components.subtract(variance, of_level)
        if floating.any():  # those were the variances of gaps to the grounded vertex
            column = system.solve(ground).x
            variance += 2 * column - components.spread(components.totals(column * ground))
        return variance.clip(min=0)

    def solve(self, columns: Floats, rtol: float = 1e-10) -> Floats:
        """Accurate solutions."""
        return self.system.solve_columns(columns, rtol=rtol).x

    def probe(self, columns: Floats, guess: Floats | None = None) -> Floats:
        """Solutions good enough to average: at each vertex, right to a small part of their own spread."""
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
        """With bundles a vertex has so few edges that a block saves no time, and a large one takes much memory."""
        return self.system.topology.bundles is not None and self.n > tuning.LARGEST_BUNDLED_BLOCK

    def _probe_tolerance(self, x: Floats) -> PerColumn:
        """A vertex that hardly moves is allowed its share of the component's energy."""
        system = self.system
        rows = x.reshape(len(x), -1)
        squares = np.einsum("ij,ij->i", rows, rows) / max(1, np.count_nonzero(rows[0]))
        least = system.components.totals(np.sqrt(squares * system.diagonal)) / system.components.sizes
        floor = np.minimum(
            system.components.spread(least**2) * inverted(system.diagonal),
            system.components.spread(system.components.totals(squares) / system.components.sizes),
        )
        return (tuning.PROBE_ERROR * np.sqrt(squares + floor)).reshape(len(x), *[1] * (x.ndim - 1))

    @cached_property
    def bundle_factor(self) -> BundleFactor | None:
        system, bundles = self.system, self.system.topology.bundles
        return bundles and factor_bundles(bundles, system.edges, system.conductance, system.shift)

    def local(self, currents: Floats) -> Floats:
        """The voltages if every other vertex, or every other bundle, were held at 0."""
        if self.bundle_factor is None:
            return by_row(inverted(self.system.diagonal), currents)
        voltages = zeros(self.n, currents)
        voltages[:] = currents
        solve_bundles(0, np.array([0, self.n]), self.bundle_factor, voltages)
        return voltages

    def local_variance(self, origin: Floats | None = None) -> Floats:
        """The part of each variance that `local` accounts for, with x centred, or less its mean under `origin`."""
        own = inverted(self.system.diagonal) if self.bundle_factor is None else bundle_variances(self.bundle_factor)[0]
        components = self.system.components
        if origin is None:
            return own * components.spread(1 - 2 * self.system.levels.centred / components.sizes)
        return own - 2 * self.local(origin)


def _positive_inverse(matrix: Floats) -> Floats:
    if len(matrix) <= tuning.DENSE_DIRECT_SIZE:  # not worth importing SciPy's
        return np.asarray(np.linalg.inv(matrix), float)
    from scipy.linalg.lapack import dpotrf, dpotri

    upper = dpotri(dpotrf(matrix.T, overwrite_a=True)[0], overwrite_c=True)[0]
    return upper + np.triu(upper, 1).T


def dipoles(rows: int, a: Ints, b: Ints) -> Iterator[tuple[slice, Floats]]:
    """Blocks of columns e_a - e_b, each with the pairs that it covers."""
    for first in range(0, len(a), WIDTH):
        pairs = slice(first, first + WIDTH)
        columns = np.arange(len(a[pairs]))
        block = np.zeros((rows, len(columns)))
        block[a[pairs], columns] += 1
        block[b[pairs], columns] -= 1
        yield pairs, block


def gap_variances(matrix: Floats, a: Ints, b: Ints) -> tuple[Floats, Floats]:
    """(e_a - e_b)' matrix (e_a - e_b), and where cancellation has left too few digits of it."""
    total = matrix[a, a] + matrix[b, b]
    variance = total - 2 * matrix[a, b]
    return variance, (variance < 1e-7 * total) & (a != b)


def orthonormal(columns: Floats) -> Floats:
    """An orthonormal basis for the directions in which `columns` are not negligible."""
    for _ in range(2):
        sizes, axes = np.linalg.eigh(columns.T @ columns)
        kept = sizes > 1e-12 * sizes.max(initial=0)
        columns = columns @ (axes[:, kept] / np.sqrt(sizes[kept]))
    return columns


def trace(apply: Callable[[Floats], Floats], n: int, rtol: float, rng: np.random.Generator) -> float:
    """The trace of a positive semi-definite operator, exact if small, else with a standard error of at most rtol / 2.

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
