"""The cost of `fastbtl.read`: beside Polars, as files grow, and for files that it refuses."""

import gzip
import json
from functools import partial

import numpy as np
import polars as pl
import pytest

import fastbtl
from benchmarks.measure import MILLION, python

USUAL_ROWS = 200_000
# The first read loads Polars and the kernels. Linux records the exact peak, and forgets it when told to.
MEASURED_READ = """
import json, re, sys, time, fastbtl
def status(field): return 1024 * int(re.search(field + r":\\s*(\\d+)", open("/proc/self/status").read())[1])
fastbtl.read(sys.argv[1])
open("/proc/self/clear_refs", "w").write("5")
before = status("VmRSS")
start = time.perf_counter()
try: outcome = repr(fastbtl.read(sys.argv[2]))
except fastbtl.DataError as error: outcome = str(error)
print(json.dumps([time.perf_counter() - start, status("VmHWM") - before, outcome]))
"""


def games(rows, players):
    rng = np.random.default_rng(0)
    white = rng.integers(players, size=rows)
    sides = pl.DataFrame({"White": white, "Black": (white + rng.integers(1, players, rows)) % players})
    named = sides.select(pl.all().cast(str).str.replace("^", "player "))
    return named.with_columns(Result=pl.Series(["1-0", "1/2-1/2", "0-1"]).gather(rng.integers(3, size=rows)))


def write_pgn(table, path):
    game = (
        '[Event "Open"]\n[White "{0}"]\n[Black "{1}"]\n[Result "{2}"]\n\n1. e4 {{ [%clk 0:03:00] }} e5 2. Nf3 {2}\n\n'
    )
    with path.open("w") as file:
        file.writelines(game.format(*row) for row in table.iter_rows())


WRITERS = {
    "csv": pl.DataFrame.write_csv,
    "jsonl": pl.DataFrame.write_ndjson,
    "parquet": pl.DataFrame.write_parquet,
    "pgn": write_pgn,
}


@pytest.fixture
def measured(tmp_path):
    """The seconds, the bytes added at the peak, and the outcome of a read in a new process."""
    games(30_000, 600).write_csv(tmp_path / "warm_up.csv")
    return lambda path: json.loads(python("-c", MEASURED_READ, tmp_path / "warm_up.csv", path))


@pytest.mark.long
@pytest.mark.parametrize("columns", [["winner", "loser"], ["White", "Black", "Result"]], ids=",".join)
def test_csv_beside_polars(columns, tmp_path, in_turns, report):
    """Polars reads categoricals, since it must then number the labels as `read` does."""
    table = games(5 * MILLION, 200_000)[:, : len(columns)]
    table.columns = columns
    table.write_csv(path := tmp_path / "games.csv")
    by_polars = partial(pl.read_csv, path, schema=dict.fromkeys(columns, pl.Categorical))
    ours, polars = in_turns(partial(fastbtl.read, path), by_polars, 3)
    report(games=len(table), seconds=ours, polars=polars, ratio=ours / polars)
    assert ours / polars <= 1.3


@pytest.mark.long
@pytest.mark.parametrize("ending", WRITERS)
def test_ten_times_the_rows(ending, tmp_path, measured, once, report):
    def cost(rows):
        WRITERS[ending](games(rows, rows // 50), path := tmp_path / f"games.{ending}")
        runs = [measured(path) for _ in range(3)]
        assert f"{rows:,} games" in runs[0][2]
        return np.min([run[:2] for run in runs], axis=0)

    usual = cost(USUAL_ROWS)
    (seconds, used), _ = once(partial(cost, 10 * USUAL_ROWS))
    growth = seconds / usual[0], used / usual[1]
    report(games=10 * USUAL_ROWS, seconds=seconds, megabytes=round(used / 1e6), time=growth[0], memory=growth[1])
    assert max(growth) <= 12


def write_vast(path):
    with path.open("wb") as file:
        file.truncate(17 * 2**30)  # which takes no room on the disk


REFUSED = {
    "vast.csv": write_vast,
    "packed.csv.gz": lambda path: path.write_bytes(gzip.compress(b"A,B\n" * 2**22) * 256),
    "wide.csv": lambda path: path.write_text("x," * 10**7),
    "deep.json": lambda path: path.write_text("[" * 10**7),
}


@pytest.mark.parametrize("name", REFUSED)
def test_a_file_past_a_limit_is_refused_quickly(name, tmp_path, measured, once, report):
    REFUSED[name](tmp_path / name)
    (seconds, used, outcome), _ = once(partial(measured, tmp_path / name))
    report(seconds=seconds, megabytes=round(used / 1e6))
    assert "past the limit" in outcome
    assert seconds <= 10
    assert used <= 2**30
