"""A Laplacian's row sums are its shift, once those that are only rounding have been told from those that are meant."""

import numpy as np

from fastbtl.compute.arrays import EPSILON, Floats, Ints, inverted
from fastbtl.compute.grouping import sum_by
from fastbtl.errors import DataError
from fastbtl.laplacian.graph.components import connected
from fastbtl.laplacian.intake.mirrors import Symmetric

_ROUNDING_PER_ENTRY = 4 * EPSILON  # of a row's sum, relative to its diagonal
_NEGLIGIBLE_DEFICIT = 1e-12  # likewise, of a whole row: no shift is negative, so this side can be generous
_SINGLE_ROUNDING = 2.0**-24  # of one operation; it has no margin, as a real shift may not be much larger

_REMEDY = "give LaplacianSolver the adjacency matrix, and any shift as shift="


def shift_of(matrix: Symmetric, lengths: Ints, *, is_single: bool) -> Floats:
    """Return the row sums, with 0 for those that are only rounding.

    `lengths` are those of the matrix's rows, and `is_single` says that it came in single precision.
    """
    diagonal = matrix.diagonal
    sums = diagonal + matrix.off_diagonal_sum
    if is_single:
        sums = _without_single_rounding(matrix, sums, lengths)
    rounding = _ROUNDING_PER_ENTRY * (3 + lengths) * np.abs(diagonal)
    is_negative = sums < -np.maximum(rounding, _NEGLIGIBLE_DEFICIT * diagonal)
    if is_negative.any():
        row = is_negative.argmax()
        raise DataError(
            f"the Laplacian: row {row} has a negative sum ({sums[row]:g}); "
            f"if the matrix was normalised or rounded, {_REMEDY}"
        )
    return np.where(sums > rounding, sums, 0.0)


def _without_single_rounding(matrix: Symmetric, sums: Floats, lengths: Ints) -> Floats:
    """Clean the sums a component at a time, since in single precision a long row may round by more than a shift.

    One with no clear shift gets none. In any other, the doubtful sums keep their total: that is about 0 if they are
    only rounding, and it sets the level of x if they are not.
    """
    components = connected(matrix.edges)
    label = components.label
    is_doubtful = np.abs(sums) <= _SINGLE_ROUNDING * lengths * matrix.diagonal
    has_clear_shift = np.bincount(label[~is_doubtful], minlength=components.count) > 0
    is_not_positive = sums <= 2 * _SINGLE_ROUNDING * matrix.diagonal  # by more than the last digit of the diagonal
    has_row_at_zero = np.bincount(label[is_not_positive], minlength=components.count) > 0
    is_ambiguous = ~has_clear_shift & ~has_row_at_zero
    if is_ambiguous.any():
        row = is_ambiguous[label].argmax()
        raise DataError(
            f"the Laplacian: in single precision, row sums such as {sums[row]:g} in row {row} could be a shift or only "
            f"rounding; convert the matrix to double precision to keep them, or {_REMEDY}"
        )
    doubtful = np.where(is_doubtful, sums, 0.0)
    surplus = np.maximum(doubtful, 0)
    kept_total = np.maximum(sum_by(label, doubtful), 0) * has_clear_shift
    kept_share = kept_total * inverted(sum_by(label, surplus))
    return np.where(is_doubtful, kept_share[label] * surplus, sums)
