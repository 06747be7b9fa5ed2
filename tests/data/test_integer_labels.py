"""Integer labels, wherever they lie."""

import numpy as np
import pytest

from fastbtl import fit


@pytest.mark.parametrize("low", [-2, -(2**63), 2**32 - 2, 2**40, 2**63 - 5])
def test_close_integer_labels_keep_their_order_across_any_power_of_two(low):
    a, b = low + np.array([0, 1, 4, 0]), low + np.array([1, 4, 3, 3])
    result, plain = (fit(a - each, b - each, [3, 2, 5, 4], [1, 2, 1, 3]) for each in (0, low))
    assert result.items.tolist() == [low, low + 1, low + 3, low + 4]
    assert np.array_equal(result.scores, plain.scores)
