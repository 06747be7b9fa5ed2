from collections.abc import Callable
from typing import Any

import pytest

from benchmarks.measure import time_and_settle
from benchmarks.targets import KNOWN_MISSES, Missed
from tests.conftest import data_folder  # noqa: F401


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--pairs", default="100000,1000000", help="graph sizes for the stage benchmarks")
    parser.addoption("--full", action="store_true", help="also run the long benchmarks, which take about an hour")


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "long: runs only with --full")


def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    items[:] = [item for item in items if config.getoption("full") or not item.get_closest_marker("long")]
    for item in items:
        item.add_marker(pytest.mark.filterwarnings("ignore::fastbtl.DataWarning"))
        if reason := KNOWN_MISSES.get(item.name) or KNOWN_MISSES.get(item.name.partition("[")[0]):
            item.add_marker(pytest.mark.xfail(reason=reason, raises=Missed))


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    if "size" in metafunc.fixturenames:
        sizes = [int(float(size)) for size in metafunc.config.getoption("pairs").split(",")]
        metafunc.parametrize("size", sizes, scope="module")


@pytest.fixture
def timed(benchmark: Any) -> Callable[..., float]:
    """The best time of a job after one warm-up, recorded by pytest-benchmark."""

    def run(job: Callable[[], object], rounds: int = 3) -> float:
        benchmark.pedantic(job, rounds=rounds, warmup_rounds=1)
        return benchmark.stats.stats.min

    return run


@pytest.fixture
def in_turns(benchmark: Any) -> Callable[..., tuple[float, float]]:
    """The best times of a job and of its yardstick, run in turns so that both meet the same noise."""

    def run(job: Callable[[], object], yardstick: Callable[[], object], rounds: int = 5) -> tuple[float, float]:
        others: list[float] = []

        def time_yardstick() -> None:
            others.append(time_and_settle(yardstick))

        benchmark.pedantic(job, setup=time_yardstick, rounds=rounds, warmup_rounds=1)
        return benchmark.stats.stats.min, min(others[1:])

    return run


@pytest.fixture
def report(record_property: Callable[[str, object], None]) -> Callable[..., None]:
    """Figures for the summary at the end of the run."""

    def record(**figures: object) -> None:
        for name, value in figures.items():
            record_property(name, f"{value:.3g}" if isinstance(value, float) else value)

    return record


def pytest_terminal_summary(terminalreporter: Any) -> None:
    terminalreporter.section("figures")
    for run in (
        run for kind in ("passed", "xpassed", "xfailed", "failed") for run in terminalreporter.getreports(kind)
    ):
        if run.user_properties:
            figures = "  ".join(f"{name}={value}" for name, value in run.user_properties)
            verdict = "" if run.passed else "  MISSED"
            terminalreporter.line(f"{run.head_line.removeprefix('test_')}: {figures}{verdict}")
