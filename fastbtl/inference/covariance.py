"""The covariance of centred scores and coefficients: H^-1, or the sandwich H^-1 F F' H^-1."""

from functools import cached_property
from typing import Any

import numpy as np

from fastbtl.compute.jit import Array
from fastbtl.compute.lanes import WIDTH
from fastbtl.laplacian.bordered import Border
from fastbtl.laplacian.inverse import Inverse, dipoles, edge_factor, gap_variances, noise, with_shift
from fastbtl.laplacian.system import System

_FEWEST_PROBES, _MOST_PROBES = 64, 512
_ACCURACY = 0.02  # probing stops once 95% of standard errors are expected to be this close


class Covariance:
    """H is `system` bordered by `covariates` (k, edges). `factor` is sparse, with n + k rows; None means F F' = H."""

    def __init__(self, system: System, covariates: Array | None = None, factor: Any = None) -> None:
        self._system, self._inverse, self._factor = system, Inverse(system), factor
        self._border = Border(system, np.empty((0, len(system.edges.a))) if covariates is None else covariates, 1e-10)
        self._n, self._k = system.edges.n, len(self._border.schur)

    def _solve(self, rhs: Array) -> Array:
        return self._border.complete(rhs, self._inverse.solve(rhs[: self._n]))

    def _variance_of(self, contrasts: Array) -> Array:
        x = self._solve(contrasts)
        return np.einsum("ij,ij->j", x, contrasts) if self._factor is None else ((self._factor.T @ x) ** 2).sum(axis=0)

    @cached_property
    def _dense(self) -> Array:
        size = self._n + self._k
        inverse = self._border.complete(np.eye(size), np.pad(self._inverse.dense, ((0, 0), (0, self._k))))
        if self._factor is None:
            return inverse
        if self._system.wide:  # F F' would round the light edges away
            columns = (inverse[:, first : first + WIDTH] for first in range(0, size, WIDTH))
            return inverse @ np.hstack([self._factor @ (self._factor.T @ block) for block in columns])
        return inverse @ (self._factor @ self._factor.T).toarray() @ inverse

    def of_coefficients(self) -> Array:
        return self._variance_of(np.eye(self._n + self._k, self._k, -self._n))

    def of_gaps(self, a: Array, b: Array) -> Array:
        """Exact variances of score[a] - score[b], for items of one component."""
        variance, unsure = np.empty(len(a)), np.ones(len(a), bool)
        if self._inverse.is_small and len(a) > WIDTH:
            variance, unsure = gap_variances(self._dense, a, b)
        left = np.flatnonzero(unsure)
        for pairs, block in dipoles(self._n + self._k, a[left], b[left]):
            variance[left[pairs]] = self._variance_of(block)
        return variance.clip(min=0)

    def of_scores(self, reference: int | None = None) -> Array:
        """Variances of the centred scores, or of each minus the reference's (meaningful in its component only)."""
        if not self._inverse.is_small:
            return self._probed(reference).clip(min=0)
        if reference is None:
            return np.diag(self._dense)[: self._n].clip(min=0)
        return self.of_gaps(np.arange(self._n), np.full(self._n, reference))

    def _probed(self, reference: int | None) -> Array:
        """Average the squares of random errors x = H^-1 b, where b has the covariance of the data's noise.

        Most of an item's error is its own noise b / H_ii, whose variance is known, so only the rest is averaged.
        """
        n, inverse, sandwich = self._n, self._inverse, self._factor is not None
        system = self._system
        factor = self._factor if sandwich else with_shift(edge_factor(system.edges, system.conductance), system)
        own = np.divide(1, self._system.diagonal, out=np.zeros(n), where=self._system.diagonal > 0)
        if sandwich:
            known = own**2 * factor.power(2).sum(axis=1)[:n]
        else:
            known = inverse.local_variance() + self._through_border(self._border.absorbed)
        if reference is not None:
            column = self._column(reference)
            known = known + column[reference] - 2 * column
        moments, direct = np.zeros((2, n)), np.zeros(n)
        for blocks, b in enumerate(noise(factor, np.random.default_rng(0)), 1):
            x = inverse.probe(b[:n])
            local = own[:, None] * (inverse.centre(b[:n]) if len(self._system.shift) and not sandwich else b[:n])
            if sandwich:
                x = self._border.complete(b, x)[:n]
            samples = x * x - local * local if sandwich else np.square(x - local)
            moments += samples.sum(axis=1), np.einsum("ij,ij->i", samples, samples)
            if reference is not None:
                direct += np.square(x - x[reference]).sum(axis=1)
            probes = blocks * WIDTH
            mean, square = moments / probes
            variance, error = known + mean, np.sqrt(np.abs(square - mean**2) / probes)
            if reference is not None:
                # Near the reference the subtraction cancels, and the plain average is the better estimate.
                gaps = self._border.absorbed - self._border.absorbed[:, [reference]]
                plain = direct / probes + (0 if sandwich else self._through_border(gaps))
                closer = plain * np.sqrt(2 / probes) <= error
                variance, error = (
                    np.where(closer, plain, variance),
                    np.where(closer, plain * np.sqrt(2 / probes), error),
                )
            if probes >= _MOST_PROBES or (probes >= _FEWEST_PROBES and _share_within(variance, error) >= 0.96):
                break
        return variance

    def _through_border(self, absorbed: Array) -> Array:
        """The variance that uncertain coefficients add, under the model."""
        return np.einsum("in,in->n", absorbed, np.linalg.solve(self._border.schur, absorbed))

    def _column(self, item: int) -> Array:
        x = self._solve(np.eye(self._n + self._k, 1, -item))
        return (x if self._factor is None else self._solve(self._factor @ (self._factor.T @ x)))[: self._n, 0]


def _share_within(variance: Array, error: Array) -> float:
    """The expected share of standard errors within _ACCURACY, given each variance's own standard error."""
    from scipy.special import erf

    noisy = error > 0
    return 1 - float(np.sum(1 - erf(np.sqrt(2) * _ACCURACY * variance[noisy].clip(min=0) / error[noisy]))) / len(error)
