"""Intervals for the ranks in a view, which hold for all the items shown at once."""

from typing import Literal

import numpy as np

from fastbtl.compute.arrays import Floats, Ints, Mask
from fastbtl.inference.gaps import by_exact_gaps, overlap_factor
from fastbtl.inference.ranks import normal_quantile, rank_intervals
from fastbtl.laplacian import tuning
from fastbtl.results.sampling import simulated_errors
from fastbtl.results.uncertainty import Kind
from fastbtl.results.variances import covariance_matrix
from fastbtl.results.view import View

RanksBy = Literal["scores", "differences"]

_SIMULATED_BLOCKS = 16  # of errors, where each costs a solve


def rank_intervals_among(
    view: View, shown: Mask, scores: Floats, stderr: Floats, level: float, kind: Kind, by: RanksBy
) -> tuple[Ints, Ints]:
    """Return the best and the worst rank of each item shown, given their scores and errors, and 0 for the others."""
    component = np.where(shown, view.component, -1)
    items = np.flatnonzero(component >= 0)
    stderr = np.nan_to_num(stderr, nan=np.inf, posinf=np.inf)
    widen = view.uncertainty.widening(kind)
    factor = normal_quantile(level, at_once=max(len(items), 1))
    if by == "scores" or not len(items) or np.isinf(stderr[items]).any():
        return rank_intervals(component, scores, widen(factor) * stderr)
    with view.uncertainty.working():
        if len(items) > tuning.EXACT_SIZE or not view.uncertainty.covariance(kind).is_small:
            errors = simulated_errors(view, items, kind, _SIMULATED_BLOCKS)
            factor = overlap_factor(component[items], stderr[items], errors, level, factor)
            return rank_intervals(component, scores, widen(factor) * stderr)
        covariance = np.diag(stderr[items] ** 2) if kind == "quasi" else covariance_matrix(view, items, kind)
        best, worst = np.zeros((2, len(scores)), np.int64)
        best[items], worst[items] = by_exact_gaps(
            component[items], scores[items], stderr[items], covariance, level, factor, widen
        )
    return best, worst
