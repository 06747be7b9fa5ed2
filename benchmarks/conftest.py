"""Options, and the fixtures through which every benchmark reaches pytest-benchmark."""

import time
from collections.abc import Callable
from typing import Any

import numpy as np
import pytest

from benchmarks.measure import sizes_of, time_and_settle
from tests.conftest import data_folder  # noqa: F401

Job = Callable[[], Any]


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--full", action="store_true", help="also run the long benchmarks, which take over an hour")
    parser.addoption("--pairs", help="graph sizes for the stage benchmarks: by default 1e5, and 1e5,1e6 with --full")


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "long: runs only with --full")


def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    if not config.getoption("full"):
        config.hook.pytest_deselected(items=[item for item in items if item.get_closest_marker("long")])
        items[:] = [item for item in items if not item.get_closest_marker("long")]
    for item in items:
        item.add_marker(pytest.mark.filterwarnings("ignore::fastbtl.DataWarning"))


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    if "size" in metafunc.fixturenames:
        sizes = metafunc.config.getoption("pairs") or ("1e5,1e6" if metafunc.config.getoption("full") else "1e5")
        metafunc.parametrize("size", [int(float(size)) for size in sizes.split(",")], scope="module")


@pytest.fixture
def recorded(benchmark: Any, request: pytest.FixtureRequest) -> Callable[..., tuple[Any, float]]:
    """Run a job under pytest-benchmark, and give its last outcome and its best time.

    A test's cases share a group. The sizes and steps that the outcome shows go into `extra_info`.
    """
    benchmark.group = request.node.originalname.removeprefix("test_").replace("_", " ")

    def run(job: Job, rounds: int, *, warm_ups: int = 1, before: Callable[[], None] | None = None) -> tuple[Any, float]:
        times = []  # kept here too, since --benchmark-disable leaves no statistics

        def clocked() -> object:
            start = time.perf_counter()
            outcome = job()
            times.append(time.perf_counter() - start)
            return outcome

        outcome = benchmark.pedantic(clocked, setup=before, rounds=rounds, warmup_rounds=warm_ups)
        benchmark.extra_info.update(sizes_of(outcome))
        return outcome, min(times[-rounds:])

    return run


@pytest.fixture
def once(recorded: Callable[..., tuple[Any, float]]) -> Callable[[Job], tuple[Any, float]]:
    """The outcome and the time of a job that is too long to repeat."""
    return lambda job: recorded(job, 1, warm_ups=0)


@pytest.fixture
def timed(recorded: Callable[..., tuple[Any, float]]) -> Callable[..., float]:
    """The best time of a job, after one warm-up."""
    return lambda job, rounds=3: recorded(job, rounds)[1]


@pytest.fixture
def in_turns(benchmark: Any, recorded: Callable[..., tuple[Any, float]]) -> Callable[..., tuple[float, float]]:
    """The best times of a job and of its yardstick, run in turns so that both meet the same noise."""

    def run(job: Job, yardstick: Job, rounds: int = 5, warm_ups: int = 1) -> tuple[float, float]:
        others: list[float] = []
        _, seconds = recorded(job, rounds, warm_ups=warm_ups, before=lambda: others.append(time_and_settle(yardstick)))
        if benchmark.disabled:
            pytest.skip("both jobs ran, but one cold run gives no ratio")
        return seconds, min(others[-rounds:])

    return run


@pytest.fixture
def stderr_time(recorded: Callable[..., tuple[Any, float]]) -> Callable[..., float]:
    """The best time of a fit's standard errors. A result keeps them, so each round is given a new one."""

    def run(fit: Job, **options: object) -> float:
        results = []

        def find_errors() -> object:
            result = results.pop()
            result.stderr(**options)
            return result

        return recorded(find_errors, 2, before=lambda: results.append(fit()))[1]

    return run


@pytest.fixture
def report(benchmark: Any, record_property: Callable[[str, object], None]) -> Callable[..., None]:
    """Put figures in `extra_info`, and in the summary at the end of the run."""

    def record(**figures: object) -> None:
        for name, value in figures.items():
            benchmark.extra_info[name] = np.asarray(value).tolist()  # plain numbers, which JSON can hold
            record_property(name, value)

    return record


def pytest_terminal_summary(terminalreporter: Any) -> None:
    runs = [run for kind in ("passed", "failed") for run in terminalreporter.getreports(kind) if run.user_properties]
    if runs:
        terminalreporter.section("figures")
    for run in runs:
        figures = "  ".join(f"{name}={_shown(value)}" for name, value in run.user_properties)
        verdict = "" if run.passed else "  FAILED"
        terminalreporter.line(f"{run.head_line.removeprefix('test_')}: {figures}{verdict}")


def _shown(value: object) -> str:
    return f"{value:.4g}" if isinstance(value, float) else str(value)
