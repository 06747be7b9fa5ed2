"""Time, steps and memory must grow almost linearly in the number of pairs."""

import numpy as np
import pytest

from benchmarks.scaling import FAMILIES, LARGE_SIZES, cost_of, exponents, lsq_fit, superlinear
from fastbtl.laplacian import tuning

SIZES = np.geomspace(3e4, 3e6, 5).astype(int).tolist()


@pytest.fixture
def growth(benchmark, timed, report):
    """The exponents over some sizes. The largest fit is the one that pytest-benchmark records."""

    def measure(family, sizes, **options):
        costs = [cost_of(family, size, **options) for size in sizes]
        found = exponents(costs)
        timed(lsq_fit(family, sizes[-1], **options))
        benchmark.extra_info["by_size"] = [cost._asdict() for cost in costs]
        report(**{f"{name}_exponent": exponent for name, exponent in found.items()})
        return found

    return measure


@pytest.mark.parametrize("family", ["line", *FAMILIES])
def test_scaling(family, growth):
    assert not superlinear(growth(family, SIZES))


@pytest.mark.long
@pytest.mark.parametrize("family", FAMILIES)
def test_scaling_to_ten_million(family, growth):
    assert not superlinear(growth(family, LARGE_SIZES))


def test_scaling_check_catches_plain_jacobi_on_a_line(growth, monkeypatch):
    """It needs a step for each item. Elimination would remove the whole line first, so that is turned off."""
    monkeypatch.setattr(tuning, "EDGES_PER_REMOVABLE", 0)
    assert superlinear(growth("line", [2000, 4000, 8000, 16_000], preconditioner="jacobi")) == ["time", "work"]
