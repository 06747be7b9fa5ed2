"""First schedules, and the limits on suggested pairs."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy.special import expit

from fastbtl import Comparisons, DataError, first_pairs, fit, resistance, simulate
from tests.conftest import allows


def distinct_pairs(a, b):
    return len({frozenset(pair) for pair in zip(a.tolist(), b.tolist(), strict=True)})


@pytest.mark.parametrize(
    ("n", "per_item"), [(2, 1), (3, 2), (7, 3), (8, 3), (8, 7), (5, 9), (30, 27), (500, 2), (501, 5)]
)
def test_first_pairs(n, per_item):
    a, b = first_pairs(range(n), per_item)
    assert sorted(np.bincount(np.r_[a, b]) - per_item) == [0] * (n - 1) + [n * per_item % 2]
    assert distinct_pairs(a, b) == min(len(a), n * (n - 1) // 2)
    assert resistance.average(Comparisons.from_games(a, b)) < (
        1 / (min(per_item, n - 1) - 2) if per_item > 2 else np.inf
    )
    assert_array_equal(first_pairs(range(n), per_item), (a, b))


def test_limits_that_cannot_be_met_say_so():
    with pytest.raises(DataError, match="cannot connect 4 items"):
        first_pairs(list("ABCD"), 1)
    result = fit(list("AB"), list("BC"), [2, 2], [1, 1])
    for limits, most in (({"max_per_item": 1}, 1), ({"distinct": True}, 3), ({"distinct": True, "unplayed": True}, 1)):
        assert len(result.suggest_pairs(most, **limits)[0]) == most
        with pytest.raises(DataError, match=f"{next(iter(limits))}.* at most {most} pairs"):
            result.suggest_pairs(most + 1, **limits)


@pytest.mark.parametrize(("n", "each"), [(9, 2), (10, 3), (60, 5), (1200, 1)])
def test_a_full_round_within_every_limit(n, each):
    a, b = first_pairs(range(n), 3)
    new = fit(*simulate.play(a, b, np.linspace(-1, 1, n), 200).counts).suggest_pairs(
        n * each // 2, max_per_item=each, distinct=True, unplayed=True
    )
    assert np.bincount(np.concatenate(new)).tolist() == [each] * n
    assert distinct_pairs(np.r_[a, new[0]], np.r_[b, new[1]]) == len(a) + n * each // 2


@allows("disconnected", "does not exist")
def test_separate_pairs_are_joined_without_a_hub():
    a, b = np.arange(500).reshape(2, -1)
    new = fit(a, b, method="mle", items=range(501)).suggest_pairs(250)
    assert np.bincount(np.concatenate(new)).max() <= 4
    assert fit(np.r_[a, new[0]], np.r_[b, new[1]], method="mle").component.tolist() == [0] * 501


@allows("disconnected")
def test_suggested_rounds_beat_random_ones():
    rng = np.random.default_rng(0)
    truth = rng.normal(0, 1.5, 500)

    def played(a, b):
        return Comparisons.from_games(a, b, 1.0 * (rng.random(len(a)) < expit(truth[a] - truth[b])), items=range(500))

    chosen, by_chance = (
        played(*first_pairs(range(500), 4)),
        played(*np.hstack([rng.permutation(500).reshape(2, -1) for _ in range(12)])),
    )
    for _ in range(8):
        chosen += played(*fit(chosen, method="mle", prior=0.44).suggest_pairs(250))
    ours, theirs = (np.mean(fit(each, method="mle", prior=0.44).stderr() ** 2) for each in (chosen, by_chance))
    assert ours / theirs <= 0.85
