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


def test_head_to_head_shows_the_share_of_each_row_against_each_column(ax):
    result = fit(["C", "B"], ["B", "A"], [30, 9], [10, 1], method="mle")
    plot.head_to_head(result, ax=ax)
    assert [label.get_text() for label in ax.get_yticklabels()] == ["C", "B", "A"]
    expected = [[np.nan, 3 / 4, 27 / 28], [1 / 4, np.nan, 9 / 10], [1 / 28, 1 / 10, np.nan]]
    assert_allclose(ax.images[0].get_array().filled(np.nan), expected)


def test_a_history_is_drawn_with_its_band(ax):
    days = ["2022-01-01", "2023-01-01", "2024-01-01"]
    result = fit(["A"] * 3, ["B"] * 3, [2, 5, 9], [8, 5, 1], date=days, drift=1)
    plot.history(result, "B", level=0.9, ax=ax)
    history = result.history("B", stderr=True)
    assert_allclose(ax.lines[0].get_ydata(), history["score"])
    margin = 1.6448536 * history["stderr"]
    edges = np.r_[history["score"] - margin, history["score"] + margin]
    band = ax.collections[0].get_paths()[0].vertices
    assert_allclose(np.unique(band[:, 1]), np.sort(edges), atol=1e-6)


def test_calibration_on_fitted_and_on_new_games(ax):
    result = fit(["A"], ["B"], [30], [10])
    later = Comparisons.from_counts(["B", "A"], ["A", "stranger"], [4, 5], [6, 5])
    for data, observed in ((None, 0.75), (later, 0.6)):
        assert_allclose(plot.calibration(result, data, ax=ax).containers[-1][0].get_xydata(), [[0.75, observed]])
