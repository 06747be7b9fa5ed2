"""The covariance of the scores and the extra parameters: H^-1, or the sandwich H^-1 F F' H^-1."""

from collections.abc import Iterator
from functools import cached_property
from itertools import islice, product
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from fastbtl.compute.arrays import EPSILON, INDEX, NO_VALUES, Floats, Ints, by_row, inverted
from fastbtl.compute.blas import serial_blas
from fastbtl.compute.jit import kernel
from fastbtl.compute.lanes import WIDTH, load
from fastbtl.compute.threads import run
from fastbtl.compute.tiles import lane_sum
from fastbtl.compute.vectors import dot, row_blocks
from fastbtl.laplacian.bordered import Bordered
from fastbtl.laplacian.graph.bundles import bundle_variances
from fastbtl.laplacian.graph.components import Components
from fastbtl.laplacian.inverse.inverse import Inverse, dipoles, gap_variances
from fastbtl.laplacian.inverse.probes import noise, own_factor, single_noise
from fastbtl.laplacian.inverse.small import variances_in_small_components

if TYPE_CHECKING:
    from scipy.sparse import csc_array

_FEWEST_PROBES, _MOST_PROBES = 32, 512
_FEWEST_SINGLE_PROBES = 12  # under drift all but a few percent of a variance is known, and needs no probe
_PROBES_BEFORE_EXACT = 96
_PROBES_FOR_SUMS = 128
_ACCURACY = 0.02  # probing stops once 95% of the standard errors in each component are expected to be this close
_BUNDLED_ACCURACY = 0.045  # with a node for every item and day, a probe costs thirty times as much
_SMALL_COMPONENT = 200  # nodes; smaller components are solved exactly, or else judged together
CANCELLED = 1e-7  # of its terms, below which a difference of variances is computed afresh


class Origin(NamedTuple):
    """What scores are measured from: in each of the `parts`, their mean under `weights`."""

    parts: Components
    weights: Floats

    @classmethod
    def whole(cls, weights: Floats) -> "Origin":
        return cls(Components(np.zeros(len(weights), INDEX), 1), np.ascontiguousarray(weights))

    def subtracted_from(self, x: Floats) -> Floats:
        return x - self.parts.spread(self.parts.totals(np.ascontiguousarray(by_row(self.weights, x))))


class Covariance:
    """`inverse` is that of the Laplacian in `hessian`. `factor` has n + k rows; None means F F' = H."""

    def __init__(self, hessian: Bordered, inverse: Inverse, factor: "csc_array | None" = None) -> None:
        self.hessian, self.inverse, self.factor = hessian, inverse, factor
        self._springs: Floats | None = None
        self.n, self.size = inverse.n, inverse.n + len(hessian.schur)

    @classmethod
    def of(cls, hessian: Bordered) -> "Covariance":
        """Under the model."""
        return cls(hessian, Inverse(hessian.system))

    def _free(self, rhs: Floats) -> Floats:
        """The rows of the nodes, with nothing at fixed ones."""
        if not len(fixed := self.hessian.grounding.fixed):
            return rhs[: self.n]
        free = rhs[: self.n].copy()
        free[fixed] = 0
        return free

    def solve(self, rhs: Floats, rtol: float = 1e-10) -> Floats:
        return self.hessian.complete(rhs, self.inverse.solve(self._free(rhs), rtol))

    def times(self, columns: Floats) -> Floats:
        x = self.solve(columns)
        return x if self.factor is None else self.solve(self.factor @ self._noise_in(x))

    def _noise_in(self, x: Floats) -> Floats:
        """F'x. Across a heavy edge, a difference in the last bits of x is rounding and not noise."""
        found = self.factor.T @ x  # type: ignore[union-attr]
        if self.hessian.system.is_ill_conditioned:
            found[np.abs(found) < 64 * EPSILON * (abs(self.factor).T @ np.abs(x))] = 0  # type: ignore[arg-type]
        return found

    def of_contrasts(self, contrasts: Floats) -> Floats:
        """Exact variances of the combinations in each column."""
        x = self.solve(contrasts)
        return (dot(x, contrasts) if self.factor is None else np.square(self._noise_in(x)).sum(axis=0)).clip(min=0)

    @cached_property
    def dense(self) -> Floats:
        """The whole matrix, for a small problem."""
        block = self._free(np.pad(self.inverse.dense, ((0, 0), (0, self.size - self.n))))
        inverse = self.hessian.complete(np.eye(self.size), block)
        if self.factor is None:
            return inverse
        with serial_blas(self.size**2):
            if self.hessian.system.stiffness > 1e6:  # F F' would round the light edges away
                columns = (inverse[:, first : first + WIDTH] for first in range(0, self.size, WIDTH))
                return inverse @ np.hstack([self.factor @ self._noise_in(each) for each in columns])
            return inverse @ (self.factor @ self.factor.T).toarray() @ inverse

    def of_extras(self) -> Floats:
        if self.factor is None:
            return np.diag(self.hessian.solve_schur(np.eye(self.size - self.n)))
        return self.of_contrasts(np.eye(self.size, self.size - self.n, -self.n))

    def of_gaps(self, a: Ints, b: Ints) -> Floats:
        """Exact variances of node a minus node b."""
        variance, unsure = np.zeros(len(a)), a != b
        if self.inverse.is_small and (len(a) > WIDTH or "dense" in self.__dict__):
            variance, unsure = gap_variances(self.dense, a, b)
        left = np.flatnonzero(unsure)
        for pairs, block in dipoles(self.size, a[left], b[left]):
            variance[left[pairs]] = self.of_contrasts(block)
        return variance.clip(min=0)

    def of_rows(self, a: Ints, b: Ints, columns: Floats) -> Floats:
        """For a small problem: of node a minus node b, plus the extra parameters times `columns`."""
        extras = self.dense[self.n :]
        with_gap = extras.take(a, axis=1) - extras.take(b, axis=1)
        return self.of_gaps(a, b) + dot(columns, 2 * with_gap + np.einsum("ij,je->ie", extras[:, self.n :], columns))

    def of_sums(self, nodes: Ints, weights: Floats) -> Floats:
        """Of each column's sum of `weights` times the scores at `nodes`.

        Exact for a small problem, and where that is the cheaper; otherwise from probes, to about 12%.
        """
        count = nodes.shape[1]
        if self.inverse.is_small:
            terms = product(zip(nodes, weights, strict=True), repeat=2)
            return np.clip(sum(u * v * self.dense[i, j] for (i, u), (j, v) in terms), 0, None)
        variance = np.zeros(count)
        if count > _PROBES_FOR_SUMS:
            for errors in islice(self.errors(), _PROBES_FOR_SUMS // WIDTH):
                summed = sum(by_row(weight, errors[node]) for node, weight in zip(nodes, weights, strict=True))
                variance += np.square(summed).sum(axis=1) / _PROBES_FOR_SUMS
            return variance
        for first in range(0, count, WIDTH):
            some = np.arange(first, min(first + WIDTH, count))
            contrasts = np.zeros((self.size, len(some)))
            np.add.at(contrasts, (nodes[:, some], some - first), weights[:, some])
            variance[some] = self.of_contrasts(contrasts)
        return variance

    def of_springs(self, parent: Ints) -> Floats:
        """Of each node minus its parent. Nearly all of that is local, so one block of probes suffices."""
        if self._springs is None:
            small = self.inverse.is_small or not len(parent)
            self._springs = (
                self.of_gaps(np.arange(len(parent)), parent)
                if small
                else self.from_one_draw(*next(self.draws()), parent)[1]
            )
        return self._springs

    def from_one_draw(self, currents: Floats, x: Floats, parent: Ints) -> tuple[Floats, Floats]:
        """Rough variances of the nodes, and of each minus its parent, whose sums are accurate."""
        far, under_model = (x - self.inverse.local(currents)).reshape(self.n, -1), self.factor is None
        nodes = self._free(self.inverse.local_variance()) + self._through_border_from(None) + np.mean(far * far, axis=1)
        if self.inverse.bundle_factor is None:
            return nodes, NO_VALUES
        own, stretch = bundle_variances(self.inverse.bundle_factor)
        hangs_on_fixed = self.inverse.bundle_factor.parent != parent
        known = np.where(hangs_on_fixed, self._free(own), stretch)
        known += self.through_border(self.hessian.absorbed - self.hessian.absorbed.take(parent, axis=1)) * under_model
        return nodes, known + np.mean(np.square(far - far[parent]), axis=1)

    @cached_property
    def _plain(self) -> Floats:
        return np.diag(self.dense)[: self.n].clip(min=0) if self.inverse.is_small else self._at_scale(None)

    def of_nodes(self, origin: Origin | None = None) -> Floats:
        """Variances of the scores as the problem centres them, or measured from an `origin`."""
        if origin is None:
            return self._plain
        if not self.inverse.is_small:
            return self._at_scale(origin)
        block = np.ascontiguousarray(self.dense[: self.n, : self.n])
        member = origin.parts.label == np.arange(origin.parts.count)[:, None]
        with serial_blas(self.n**2):
            with_origin = ((member * origin.weights) @ block)[origin.parts.label, np.arange(self.n)]
        total = self._plain + origin.parts.spread(origin.parts.totals(origin.weights * with_origin))
        variance = np.where(origin.weights == 1, 0.0, total - 2 * with_origin)
        unsure = np.flatnonzero((variance < CANCELLED * total) & (origin.weights != 1))
        for first in range(0, len(unsure), WIDTH):
            some = unsure[first : first + WIDTH]
            contrasts = np.zeros((self.size, len(some)))
            contrasts[: self.n] = -(member[origin.parts.label[some]] * origin.weights).T
            contrasts[some, np.arange(len(some))] += 1
            variance[some] = self.of_contrasts(contrasts)
        return variance.clip(min=0)

    def through_border(self, absorbed: Floats) -> Floats:
        """The variance that uncertain extra parameters add, under the model."""
        return dot(absorbed, self.hessian.solve_schur(absorbed)) if len(absorbed) else np.zeros(absorbed.shape[1])

    def draws(
        self, *, guess: Floats | None = None, single: bool = False, gaussian: bool = False
    ) -> Iterator[tuple[Floats, Floats]]:
        """Endless blocks of the data's noise at the nodes, and of the errors that it causes there.

        Under the model, the extra parameters are held still, and `through_border` gives the rest. With `single`, each
        is one column.
        """
        factor = own_factor(self.hessian.system) if self.factor is None else self.factor
        rng = np.random.default_rng(0)
        for b in single_noise(factor, rng) if single else noise(factor, rng, gaussian=gaussian):
            x = self.inverse.probe(free := self._free(b), guess)
            if single:
                b, free, x = b[:, 0], free[:, 0], x[:, 0]
            yield free, x if self.factor is None else self.hessian.complete(b, x)[: self.n]

    def errors(self) -> Iterator[Floats]:
        """Endless blocks of Gaussian errors at the nodes."""
        rng, k = np.random.default_rng(1), len(self.hessian.schur)
        for _, x in self.draws(gaussian=True):
            if k and self.factor is None:
                x = x + self.hessian.absorbed.T @ np.linalg.cholesky(
                    self.hessian.solve_schur(np.eye(k))
                ) @ rng.standard_normal((k, WIDTH))
            yield x

    def _at_scale(self, origin: Origin | None) -> Floats:
        """Exactly if the graph is thin, or turns out to defeat a few probes; otherwise by as many as it takes."""
        exact_from = np.inf if self.factor is not None else 0 if self.inverse.is_thin else _PROBES_BEFORE_EXACT
        fewest = _FEWEST_SINGLE_PROBES if self.inverse.probes_singly else _FEWEST_PROBES
        estimates, probes = self._probed(origin), 0
        while True:
            if probes >= exact_from and self.inverse.exact_diagonal is not None:
                return self._moved(self._free(self.inverse.exact_diagonal), origin)
            variance, error, probes = next(estimates)
            if probes >= _MOST_PROBES or (probes >= fewest and self._is_settled(variance, error)):
                return self._with_small_components_exact(variance, origin)

    def _with_small_components_exact(self, variance: Floats, origin: Origin | None) -> Floats:
        """Probes cannot average over a few nodes. A sandwich stays probed if an origin or a border couples them."""
        if self.factor is not None and (origin is not None or self.size > self.n):
            return variance
        components = self.hessian.system.components
        is_small = components.spread(components.sizes < _SMALL_COMPONENT) > 0
        if not is_small.any():
            return variance
        exact = self._free(variances_in_small_components(self.hessian.system, is_small, self.factor))
        return np.where(is_small, exact if self.factor is not None else self._moved(exact, origin), variance)

    def _moved(self, variance: Floats, origin: Origin | None) -> Floats:
        """From the diagonal of the Laplacian's inverse."""
        if origin is None:
            return variance + self._through_border_from(origin)
        with_origin = self.inverse.solve(self._free(origin.weights)[:, None])[:, 0]
        variance = variance - 2 * with_origin + origin.parts.spread(origin.parts.totals(origin.weights * with_origin))
        return (variance + self._through_border_from(origin)).clip(min=0) * (origin.weights != 1)

    def _through_border_from(self, origin: Origin | None) -> Floats:
        absorbed = self.hessian.absorbed
        moved = (
            absorbed
            if origin is None
            else np.reshape([origin.subtracted_from(each) for each in absorbed], absorbed.shape)
        )
        return self.through_border(moved)

    def _probed(self, origin: Origin | None) -> Iterator[tuple[Floats, Floats, int]]:
        """Ever better variances, their own standard errors and the probes used, from the squares of random errors.

        Most of a node's error is its own noise over its diagonal, whose variance is known, so only the rest is
        averaged.
        """
        under_model, is_bundled = self.factor is None, self.inverse.bundle_factor is not None
        if self.factor is None:
            known = self._free(
                self.inverse.local_variance(origin and self._free(origin.weights))
            ) + self._through_border_from(origin)
        else:  # what a bundle's own noise would cause is not known here
            own = self._free(inverted(self.hessian.system.diagonal)) * (not is_bundled)
            known = own * own * self.factor.power(2).sum(axis=1)[: self.n]
        uncertain = True if origin is None else origin.weights != 1
        moments, probes = np.zeros((2, self.n)), 0
        for b, x in self.draws(single=self.inverse.probes_singly):
            x = x if origin is None else origin.subtracted_from(x)
            local = self.inverse.local(b) if under_model or not is_bundled else 0 * b
            run(_add_samples, row_blocks(x), np.ascontiguousarray(x), np.ascontiguousarray(local), under_model, moments)
            probes += x.size // self.n
            if x.ndim == 2 or probes % _FEWEST_SINGLE_PROBES == 0:
                mean, square = moments / probes
                yield (known + mean).clip(min=0) * uncertain, np.sqrt(np.abs(square - mean**2) / probes), probes

    def _is_settled(self, variance: Floats, error: Floats) -> bool:
        """From each variance's own standard error."""
        from scipy.special import erf

        accuracy = _ACCURACY if self.inverse.bundle_factor is None else _BUNDLED_ACCURACY
        within = np.where(error > 0, erf(np.sqrt(2) * accuracy * variance * inverted(error)), 1.0)
        components = self.hessian.system.components
        totals, sizes = components.totals(within), components.sizes
        small = sizes < _SMALL_COMPONENT
        enough = 0.96 * sizes[small].sum() - _SMALL_COMPONENT
        return bool(np.all(small | (totals >= 0.96 * sizes)) and totals[small].sum() >= enough)


@kernel
def _add_samples(first: int, stop: int, x: Floats, near: Floats, under_model: bool, moments: Floats) -> None:
    for i in range(first, stop):
        error, local = load(x, i), load(near, i)
        sample = (error - local) * (error - local if under_model else error + local)
        moments[0, i] += lane_sum(sample)
        moments[1, i] += lane_sum(sample * sample)
