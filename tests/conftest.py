import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

os.environ.setdefault("MPLBACKEND", "agg")
settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, max_examples=40, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


def allows(*phrases):
    """Mark a test whose data may deserve these warnings. Any other warning fails it."""
    return pytest.mark.filterwarnings(f"ignore:.*({'|'.join(phrases)}):fastbtl.DataWarning")


@pytest.fixture(scope="session")
def data_folder():
    folder = Path(os.environ.get("FASTBTL_DATA", ""))
    if "FASTBTL_DATA" not in os.environ:
        pytest.skip("the real data sets are absent; set FASTBTL_DATA to their folder")
    return folder


@pytest.fixture
def saved(tmp_path):
    """Write a file, and give its path."""

    def save(content, name="games.csv"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return save


@pytest.fixture(autouse=True)
def advice(monkeypatch):
    """Only `reading/test_advice.py` may meet a "Try:", since it runs each one and checks the board."""
    monkeypatch.setattr("fastbtl.reading.refusals.retried", lambda **keywords: pytest.fail(f"not run: {keywords}"))
