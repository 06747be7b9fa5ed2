"""Start-up, the command line and peak memory, each in a new process."""

import json
from functools import partial

import numpy as np
import polars as pl
import pytest

import fastbtl
from benchmarks.measure import MILLION, best_time, peak_memory, problem, python
from benchmarks.targets import at_most
from fastbtl.simulate import FAMILIES, play

SMALL_FIT = "import fastbtl; fastbtl.fit([0, 1], [1, 2], [2, 3], [1, 1])"
BARE_FIT = """
import sys, numba, polars, pyamg, rich.console, typer, fastbtl
table = polars.read_csv(sys.argv[1])
fastbtl.fit(table["winner_id"].to_numpy(), table["loser_id"].to_numpy())
"""
# Linux records the exact peak.
MEASURED_FIT = """
import json, re, sys, time, numpy, fastbtl
def status(field): return 1024 * int(re.search(field + r":\\s*(\\d+)", open("/proc/self/status").read())[1])
fastbtl.warm_up()
arrays = list(numpy.load(sys.argv[1]).values())
before, start = status("VmRSS"), time.perf_counter()
items = len(fastbtl.fit(*arrays, method=sys.argv[2]).items)
print(json.dumps([status("VmHWM") - before, items, time.perf_counter() - start]))
"""


def test_start_up(in_turns, report):
    ours, imports = in_turns(partial(python, "-c", SMALL_FIT), partial(python, "-c", "import numba, pyamg"), 10)
    report(seconds=ours, imports=imports, ratio=ours / imports)
    at_most(2, ours / imports)


@pytest.mark.long
def test_first_ever_fit(tmp_path, monkeypatch, report):
    for name, code in (("small_fit", SMALL_FIT), ("warm_up", "import fastbtl; fastbtl.warm_up()")):
        monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / name))
        seconds = best_time(partial(python, "-c", code), 1)
        report(**{name: seconds, f"{name}_kernels": len(list((tmp_path / name).rglob("*.nbc")))})
    assert not list((tmp_path / "small_fit").rglob("multigrid*"))


def test_a_season_from_the_command_line(tmp_path, monkeypatch, report):
    home, away = np.nonzero(1 - np.eye(20))
    result = np.random.default_rng(0).choice(list("HDA"), len(home))
    pl.DataFrame({"home": home, "away": away, "result": result}).write_csv(tmp_path / "season.csv")
    job = partial(python, "-m", "fastbtl", "fit", tmp_path / "season.csv", "--method", "mle", "--intervals")
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "cache"))
    first, bare = best_time(job, 1), partial(python, "-c", "import numba, pyamg, polars")
    later, imports = np.min([(best_time(job, 1), best_time(bare, 1)) for _ in range(7)], axis=0)
    report(imports=imports, first=first / imports, later=later / imports)
    at_most(4, first / imports)
    at_most(1.6, later / imports)


def test_reading(tmp_path, in_turns, report):
    winner, loser = np.random.default_rng(0).integers(200_000, size=(2, 5 * MILLION))
    table = pl.DataFrame({"winner": winner, "loser": loser}).select(pl.all().cast(str).str.replace("^", "player "))
    table.write_csv(path := tmp_path / "games.csv")
    by_polars = partial(pl.read_csv, path, schema=dict.fromkeys(table.columns, pl.Categorical))
    ours, polars = in_turns(partial(fastbtl.read, path), by_polars, 2)
    report(seconds=ours, polars=polars, ratio=ours / polars)
    at_most(1.3, ours / polars)


def test_command_line_on_tennis(data_folder, in_turns, report):
    path = data_folder / "tennis_atp.csv.gz"
    ours, bare = in_turns(partial(python, "-m", "fastbtl", "fit", path), partial(python, "-c", BARE_FIT, path), 3)
    report(seconds=ours, bare=bare, ratio=ours / bare)
    at_most(1.5, ours / bare)


@pytest.mark.long
def test_long_files_grow_linearly(tmp_path, report):
    rng, costs = np.random.default_rng(0), []
    for rows in (MILLION, MILLION, 10 * MILLION):  # the first run warms the caches
        winner, loser = rng.integers(rows // 50, size=(2, rows))
        table = pl.DataFrame({"winner": winner, "loser": loser}).select(pl.all().cast(str).str.replace("^", "player "))
        table.write_csv(tmp_path / "games.csv")
        with peak_memory() as peaks:
            seconds = best_time(partial(python, "-m", "fastbtl", "fit", tmp_path / "games.csv"), 1)
        costs.append((seconds, max(list(peaks.values())[1:]) / 1e6))
    (seconds, megabytes), (long_seconds, long_megabytes) = costs[1:]
    report(seconds_1m=seconds, seconds_10m=long_seconds, mb_1m=round(megabytes), mb_10m=round(long_megabytes))
    assert long_seconds <= 10 * seconds
    assert long_megabytes <= 10 * megabytes


def check_memory(path, edges, method, report):
    used, items, seconds = json.loads(python("-c", MEASURED_FIT, path, method))
    path.unlink()
    allowed = 100 * edges + 200 * items
    report(seconds=seconds, bytes_an_edge=round(used / edges), share_of_bound=used / allowed)
    assert used <= allowed


@pytest.mark.long
@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("method", ["lsq", "wls"])
def test_memory_at_ten_million(family, method, tmp_path, report):
    played = problem(family, 10 * MILLION, method)
    np.savez(tmp_path / "games.npz", *played.counts)
    check_memory(tmp_path / "games.npz", len(played.a), method, report)


@pytest.mark.long
def test_memory_at_a_hundred_million(tmp_path, report):
    rng, edges = np.random.default_rng(0), 100 * MILLION
    np.savez(tmp_path / "games.npz", *play(*rng.integers(edges // 10, size=(2, edges)), rng.random(edges // 10)).counts)
    check_memory(tmp_path / "games.npz", edges, "lsq", report)
