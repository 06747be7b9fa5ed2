"""Which item of a suggested pair comes first."""

import numpy as np
import pytest

from fastbtl import Comparisons, first_pairs, fit, load
from tests.conftest import allows


@allows("does not exist")
@pytest.mark.parametrize("batch", [1, 30])
def test_a_judge_who_favours_the_first_side_makes_no_order(batch):
    """The judge's bias is exact, so that any spread in the scores comes from the sides."""
    a, b = first_pairs(range(30), 4)
    games, firsts = None, np.zeros(30)
    for _ in range(20):
        played = Comparisons.from_games(a, b, np.full(len(a), 0.62))
        games = played if games is None else games + played
        firsts += np.bincount(a, minlength=30) - np.bincount(b, minlength=30)
        a, b = (result := fit(games)).suggest_pairs(batch)
    assert np.abs(firsts).max() <= 3
    assert abs(np.polyfit(np.linspace(0, 1, 30), result.elo(), 1)[0]) < 15


@pytest.mark.parametrize("columns", [{}, {"judge": [0, 1]}], ids=str)
@pytest.mark.parametrize("leader", ["A", "Z"])
def test_an_item_that_has_always_been_first_comes_second(leader, columns, tmp_path):
    fit([leader] * 2, ["M"] * 2, [2, 1], [1, 2], **columns).save(tmp_path / "saved")
    a, _ = load(tmp_path / "saved").suggest_pairs(10)
    assert a[:6].tolist() == ["M"] * 6
    assert a[6:].tolist().count("M") == 2
