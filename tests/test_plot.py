import numpy as np
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose

from fastbtl import Comparisons, fit, plot


@pytest.fixture
def ax():
    return Figure().subplots()


def test_the_leaderboard_shows_the_best_with_their_intervals(ax):
    result = fit(["C", "B"], ["B", "A"], [30, 9], [10, 1], method="mle")
    plot.leaderboard(result, top=2, ax=ax)
    assert [label.get_text() for label in ax.get_yticklabels()] == ["C", "B"]
    assert_allclose(np.array(ax.collections[0].get_segments())[..., 0], np.transpose(result.interval())[[2, 1]])


def test_calibration_on_fitted_and_on_new_games(ax):
    result = fit(["A"], ["B"], [30], [10])
    later = Comparisons.from_counts(["B", "A"], ["A", "stranger"], [4, 5], [6, 5])
    for data, observed in ((None, 0.75), (later, 0.6)):
        assert_allclose(plot.calibration(result, data, ax=ax).containers[-1][0].get_xydata(), [[0.75, observed]])
