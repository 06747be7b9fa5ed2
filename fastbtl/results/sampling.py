"""Joint draws of the errors in a view's scores."""

from collections.abc import Iterator
from itertools import islice

import numpy as np

from fastbtl.compute.arrays import Floats, Ints, by_row
from fastbtl.compute.blas import serial_blas
from fastbtl.compute.lanes import WIDTH
from fastbtl.laplacian import tuning
from fastbtl.results.uncertainty import Kind
from fastbtl.results.variances import covariance_matrix
from fastbtl.results.view import View
from fastbtl.support.checks import require_count, require_within

_MOST_NUMBERS = 10**9  # in one sample, which then takes 8 GB


def sample(view: View, count: int, seed: int) -> Floats:
    """Draw all the scores `count` times, one draw a row. An item whose error is not known has NaN."""
    require_count(count=count, seed=seed)
    require_within(_MOST_NUMBERS, count * len(view.everyone), "scores to draw")
    kind = view.uncertainty.default
    items = np.flatnonzero(view.contrast(view.everyone).exists)
    draws = np.full((count, len(view.everyone)), np.nan)
    with view.uncertainty.working():
        if view.uncertainty.covariance(kind).is_small and len(items) <= tuning.EXACT_SIZE:
            draws[:, items] = _from_matrix(covariance_matrix(view, items, kind), count, seed)
        else:
            firsts = range(0, count, WIDTH)
            for first, errors in zip(firsts, simulated_errors(view, items, kind, len(firsts), seed), strict=True):
                draws[first : first + WIDTH, items] = errors.T[: count - first]
    draws += view.scores
    return draws


def _from_matrix(covariance: Floats, count: int, seed: int) -> Floats:
    """Centred scores have a singular covariance, which has no Cholesky factor."""
    with serial_blas(covariance.size):
        eigenvalues, eigenvectors = np.linalg.eigh(covariance)
        normals = np.random.default_rng(seed).standard_normal((count, len(covariance)))
        return (normals * np.sqrt(eigenvalues.clip(min=0))) @ eigenvectors.T


def simulated_errors(view: View, items: Ints, kind: Kind, blocks: int, seed: int = 0) -> Iterator[Floats]:
    """Yield blocks of errors in these items' scores, with one column a draw. Each draw costs a solve."""
    scores = view.contrast(items)
    rng = np.random.default_rng([seed, 2])
    for errors in islice(view.uncertainty.covariance(kind).gaussian_errors(seed), blocks):
        informed = scores.times(errors)
        yield informed + by_row(np.sqrt(scores.unseen_variance), rng.standard_normal(informed.shape))
