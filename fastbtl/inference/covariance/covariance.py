"""The covariance of theta: H^-1 under the model, or the sandwich H^-1 F F' H^-1.

A probe is a random right-hand side with the covariance of the data's noise. Its solution is a draw of the error in
theta, so the squares of a contrast's values at such draws average to its variance.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from functools import cached_property
from itertools import islice
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from fastbtl.compute.arrays import EPSILON, Floats, Ints, Mask, by_row
from fastbtl.compute.blas import serial_blas
from fastbtl.compute.lanes import WIDTH
from fastbtl.compute.vectors import dot
from fastbtl.laplacian.graph.components import Components
from fastbtl.laplacian.inverse.probes import noise, single_noise
from fastbtl.model.contrast import Combinations, Contrast
from fastbtl.model.curvature.curvature import Curvature

if TYPE_CHECKING:
    from scipy.sparse import csc_array

CANCELLED = 1e-7  # of its terms, below which a difference of variances is computed afresh
_PROBES_FOR_ROWS = 128  # which give a variance to about 12%
_UNEVEN = 1e6  # a condition number from which F F' would round the light edges away
_LAST_BITS = 64 * EPSILON


class Origin(NamedTuple):
    """What some values are measured from: in each of the `parts`, their mean under `weights`."""

    parts: Components
    weights: Floats

    def mean_of(self, values: Floats) -> Floats:
        """Return the mean in each value's part, in a shape that broadcasts against the values."""
        return self.parts.spread(self.parts.totals(np.ascontiguousarray(by_row(self.weights, values))))

    def subtracted_from(self, values: Floats) -> Floats:
        return values - self.mean_of(values)

    def subtracted_from_each(self, rows: Floats) -> Floats:
        return np.reshape([self.subtracted_from(values) for values in rows], rows.shape)


class Variances(NamedTuple):
    """`are_probed` tells whether any of the `values` is an estimate, and not exact."""

    values: Floats
    are_probed: bool = False


class Draw(NamedTuple):
    """Columns of the data's `noise` at the inner unknowns, and of the `error` that it causes in them."""

    noise: Floats
    error: Floats


class Covariance(ABC):
    """`factor` is F, with a row for every unknown. With None, F F' is H, as under the model.

    No variance here includes a contrast's `unseen_variance`.
    """

    def __init__(self, curvature: Curvature, factor: "csc_array | None" = None) -> None:
        self.curvature = curvature
        self.factor = factor
        self.inner_size = curvature.inner_size
        self.size = curvature.size

    @property
    def is_small(self) -> bool:
        """Whether every variance is exact, from the `dense` matrix."""
        return self.curvature.is_small

    def times(self, columns: Floats) -> Floats:
        """Multiply some columns by the covariance."""
        solved = self.curvature.solve(columns)
        return (
            solved if self.factor is None else self.curvature.solve(self.factor @ self._noise_in(self.factor, solved))
        )

    def _noise_in(self, factor: "csc_array", x: Floats) -> Floats:
        """Return F'x. Across a heavy edge, a difference in the last bits of x is rounding and not noise."""
        found = factor.T @ x
        if self.curvature.system.is_ill_conditioned:
            found[np.abs(found) < _LAST_BITS * (abs(factor).T @ np.abs(x))] = 0
        return found

    def of_columns(self, columns: Floats) -> Floats:
        """Return the exact variance of the combination in each column, at one solve each."""
        if self.factor is None:
            return self.curvature.variances(columns).clip(min=0)
        return np.square(self._noise_in(self.factor, self.curvature.solve(columns))).sum(axis=0)

    @cached_property
    def dense(self) -> Floats:
        """The whole matrix, for a small problem."""
        of_inner = np.pad(self.curvature.dense_inverse, ((0, 0), (0, self.size - self.inner_size)))
        inverse = self.curvature.with_border(np.eye(self.size), of_inner)
        factor = self.factor
        if factor is None:
            return inverse
        with serial_blas(self.size**2):
            if self.curvature.system.stiffness > _UNEVEN:
                blocks = (inverse[:, columns] for columns in _blocks(self.size))
                return inverse @ np.hstack([factor @ self._noise_in(factor, block) for block in blocks])
            return inverse @ (factor @ factor.T).toarray() @ inverse

    def of_border(self) -> Floats:
        """Return the variances of the coefficients and of the likelihood's parameter."""
        count = self.size - self.inner_size
        if self.factor is None:
            return np.diag(self.curvature.solve_schur(np.eye(count)))
        return self.of_columns(np.eye(self.size, count, -self.inner_size))

    def exactly(self, contrast: Combinations) -> Floats:
        """Return the variance of each row. In a large problem, each costs a solve."""
        has_dense = "dense" in self.__dict__
        if self.is_small and (has_dense or len(contrast) > WIDTH):
            return self._from_dense(contrast)
        return self._by_solving(contrast)

    def roughly(self, contrast: Combinations) -> Floats:
        """Return the variance of each row: by probing where that is cheaper than to find it exactly."""
        if self.is_small:
            return self._from_dense(contrast)
        if len(contrast) <= _PROBES_FOR_ROWS:
            return self._by_solving(contrast)
        squares = np.zeros(len(contrast))
        for errors in islice(self.gaussian_errors(), _PROBES_FOR_ROWS // WIDTH):
            squares += contrast.sums_of_squares(errors)
        return squares / _PROBES_FOR_ROWS

    def _by_solving(self, contrast: Combinations) -> Floats:
        variance = np.empty(len(contrast))
        for rows in _blocks(len(contrast)):
            variance[rows] = self.of_columns(contrast[rows].as_columns(self.size))
        return variance

    def _from_dense(self, contrast: Combinations) -> Floats:
        variance, of_terms = contrast.quadratic_forms(self.dense)
        is_cancelled = variance < CANCELLED * of_terms
        variance[is_cancelled] = self._by_solving(contrast[is_cancelled])
        return variance.clip(min=0)

    def matrix(self, contrast: Contrast) -> Floats:
        """Return the covariance of every two rows, of which there must be a few thousand at most."""
        if self.is_small:
            return contrast.times(np.ascontiguousarray(contrast.times(self.dense).T))
        blocks = (self.times(contrast[rows].as_columns(self.size)) for rows in _blocks(len(contrast)))
        return np.hstack([contrast.times(block) for block in blocks])

    def of_scores(self, scores: Contrast, origin: Origin | None = None, wanted: Mask | None = None) -> Variances:
        """Return the variances of some scores, as the problem centres them, or measured from an `origin`.

        With an origin, the first rows must be all the items in order. Rows that are not `wanted` serve only to make up
        the origin, and their own variances mean nothing. A large problem is probed, unless few rows are wanted.
        """
        if self.is_small:
            return Variances(self._from_dense(scores) if origin is None else self._from_dense_less_mean(scores, origin))
        wanted = scores.exists if wanted is None else scores.exists & wanted
        if origin is not None and np.count_nonzero(wanted) <= self._rows_worth_solving:
            exact = np.full(len(scores), np.nan)
            exact[wanted] = self._by_solving_less_mean(scores, origin, np.flatnonzero(wanted))
            return Variances(exact)
        inner, on_border = scores.parted(self.inner_size)
        found = self._of_scores_at_scale(inner, origin, wanted)
        if not len(on_border.index):
            return found
        with_coefficients = found.values + self._added_by_coefficients(inner, on_border, origin)
        return found._replace(values=with_coefficients.clip(min=0))

    @property
    @abstractmethod
    def _rows_worth_solving(self) -> int:
        """The most scores for which a solve each is no dearer than to probe them from a new origin."""

    @abstractmethod
    def _of_scores_at_scale(self, scores: Contrast, origin: Origin | None, wanted: Mask) -> Variances:
        """Return what `of_scores` does, for scores that are made of inner unknowns alone."""

    def _added_by_coefficients(self, inner: Contrast, on_border: Contrast, origin: Origin | None) -> Floats:
        """Return var(v) + 2 cov(u, v), exactly, for scores that are u in the inner unknowns plus v in the border."""
        units = np.eye(self.size, self.size - self.inner_size, -self.inner_size)
        with_border = self.times(units)
        weights = on_border.times(units).T
        covariances = (2 * inner.times(with_border) + on_border.times(with_border)).T
        if origin is not None:
            weights = origin.subtracted_from_each(weights)
            covariances = origin.subtracted_from_each(covariances)
        return dot(weights, covariances)

    def _from_dense_less_mean(self, scores: Contrast, origin: Origin) -> Floats:
        part = origin.parts.label
        with serial_blas(self.size**2):
            covariances = self._means(scores, origin, np.arange(origin.parts.count)) @ self.dense
        with_mean = np.sum(scores.weight * covariances[part, scores.index], axis=0)
        of_both = self._from_dense(scores) + origin.mean_of(with_mean)
        is_own_mean = origin.weights == 1
        variance = np.where(is_own_mean, 0.0, of_both - 2 * with_mean)
        cancelled = np.flatnonzero((variance < CANCELLED * of_both) & ~is_own_mean)
        variance[cancelled] = self._by_solving_less_mean(scores, origin, cancelled)
        return variance.clip(min=0)

    def _by_solving_less_mean(self, scores: Contrast, origin: Origin, rows: Ints) -> Floats:
        """Return the exact variances of some `rows` of the scores, at one solve each."""
        variance = np.empty(len(rows))
        for block in _blocks(len(rows)):
            parts, part_of_row = np.unique(origin.parts.label[rows[block]], return_inverse=True)
            means = self._means(scores, origin, parts)[part_of_row]
            variance[block] = self.of_columns(scores[rows[block]].as_columns(self.size) - means.T)
        return variance

    def _means(self, scores: Contrast, origin: Origin, parts: Ints) -> Floats:
        """Write the mean of the scores in each of these parts as a dense row over theta."""
        weights = (origin.weights * (origin.parts.label == part) for part in parts)
        return np.array([scores.weighted_sum(in_part, self.size) for in_part in weights])

    def through_border(self, absorbed: Floats) -> Floats:
        """Return the variance that the border adds, under the model, to quantities that absorb so much of it.

        `absorbed` has a row for each unknown of the border, and a column for each quantity.
        """
        if not len(absorbed):
            return np.zeros(absorbed.shape[1])
        return dot(absorbed, self.curvature.solve_schur(absorbed))

    def draws(self, seed: int = 0, *, guess: Floats | None = None, single: bool = False) -> Iterator[Draw]:
        """Yield blocks of probes without end, or with `single` one vector at a time.

        Under the model the border is held still, and `through_border` gives the rest.
        """
        for inner_noise, error in self._solved_noise(seed, guess, single=single, gaussian=False):
            inner_error = error[: self.inner_size]
            yield Draw(inner_noise[:, 0], inner_error[:, 0]) if single else Draw(inner_noise, inner_error)

    def _solved_noise(
        self, seed: int, guess: Floats | None, *, single: bool, gaussian: bool
    ) -> Iterator[tuple[Floats, Floats]]:
        """Yield noise at the inner unknowns, and the error that it causes. Only a sandwich's includes the border."""
        curvature = self.curvature
        factor = curvature.noise_factor() if self.factor is None else self.factor
        rng = np.random.default_rng(seed)
        for whole_noise in single_noise(factor, rng) if single else noise(factor, rng, gaussian=gaussian):
            inner_noise = curvature.free_part(whole_noise)
            error = curvature.probe(inner_noise, guess)
            yield inner_noise, error if self.factor is None else curvature.with_border(whole_noise, error)

    def gaussian_errors(self, seed: int = 0) -> Iterator[Floats]:
        """Yield blocks of Gaussian errors in the whole of theta, without end."""
        curvature = self.curvature
        count = len(curvature.schur) if self.factor is None else 0
        root = np.linalg.cholesky(curvature.solve_schur(np.eye(count))) if count else None
        rng = np.random.default_rng([seed, 1])
        for _, error in self._solved_noise(seed, None, single=False, gaussian=True):
            if root is None:
                yield error
                continue
            of_border = root @ rng.standard_normal((count, WIDTH))
            yield np.vstack([error - curvature.absorbed.T @ of_border, of_border])


def _blocks(count: int) -> Iterator[slice]:
    """Cut so many columns into the blocks that the solver takes at once."""
    return (slice(first, first + WIDTH) for first in range(0, count, WIDTH))
