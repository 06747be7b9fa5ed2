"""Start-up, the command line and peak memory, each in a new process."""

import json
from functools import partial

import numpy as np
import polars as pl
import pytest

from benchmarks.measure import MILLION, best_time, peak_memory, problem, python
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
    ours, imports = in_turns(partial(python, "-c", SMALL_FIT), partial(python, "-c", "import numba, pyamg"))
    report(pairs=2, seconds=ours, imports=imports, ratio=ours / imports)
    assert ours / imports <= 2


@pytest.mark.long
@pytest.mark.parametrize("job", ["small_fit", "warm_up"])
def test_first_ever_run(job, tmp_path, monkeypatch, once, report):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    _, seconds = once(partial(python, "-c", SMALL_FIT if job == "small_fit" else "import fastbtl; fastbtl.warm_up()"))
    kernels = len(list(tmp_path.rglob("*.nbc")))
    report(seconds=seconds, kernels=kernels)
    assert (kernels > 0) == (job == "warm_up")


def test_a_season_from_the_command_line(tmp_path, monkeypatch, in_turns, report):
    home, away = np.nonzero(1 - np.eye(20))
    result = np.random.default_rng(0).choice(list("HDA"), len(home))
    pl.DataFrame({"home": home, "away": away, "result": result}).write_csv(tmp_path / "season.csv")
    job = partial(python, "-m", "fastbtl", "fit", tmp_path / "season.csv", "--method", "mle", "--intervals")
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "cache"))
    first, bare = best_time(job, 1), partial(python, "-c", "import numba, pyamg, polars")
    later, imports = in_turns(job, bare, 9, warm_ups=0)
    report(games=len(home), imports=imports, first=first / imports, later=later / imports)
    assert first / imports <= 4
    assert later / imports <= 1.6


def test_command_line_on_tennis(data_folder, in_turns, report):
    path = data_folder / "tennis_atp.csv.gz"
    ours, bare = in_turns(partial(python, "-m", "fastbtl", "fit", path), partial(python, "-c", BARE_FIT, path), 3)
    report(seconds=ours, bare=bare, ratio=ours / bare)
    assert ours / bare <= 1.5


@pytest.mark.long
def test_long_files_grow_linearly(tmp_path, once, report):
    def cost(rows, time):
        winner, loser = np.random.default_rng(0).integers(rows // 50, size=(2, rows))
        table = pl.DataFrame({"winner": winner, "loser": loser}).select(pl.all().cast(str).str.replace("^", "player "))
        table.write_csv(tmp_path / "games.csv")
        with peak_memory() as peaks:
            seconds = time(partial(python, "-m", "fastbtl", "fit", tmp_path / "games.csv"))
        return seconds, max(list(peaks.values())[1:]) / 1e6

    cost(MILLION, partial(best_time, rounds=1))  # to warm the caches
    seconds, megabytes = cost(MILLION, partial(best_time, rounds=1))
    long_seconds, long_megabytes = cost(10 * MILLION, lambda job: once(job)[1])
    report(games=10 * MILLION, seconds=long_seconds, megabytes=round(long_megabytes))
    report(seconds_for_a_tenth=seconds, megabytes_for_a_tenth=round(megabytes))
    assert long_seconds <= 10 * seconds
    assert long_megabytes <= 10 * megabytes


def check_memory(path, edges, method, once, report):
    """pytest-benchmark records the whole process, and `seconds` is the fit alone."""
    output, _ = once(partial(python, "-c", MEASURED_FIT, path, method))
    used, items, seconds = json.loads(output)
    path.unlink()
    allowed = 100 * edges + 200 * items
    report(items=items, pairs=edges, seconds=seconds, bytes_an_edge=round(used / edges), share_of_bound=used / allowed)
    assert used <= allowed


@pytest.mark.long
@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("method", ["lsq", "wls"])
def test_memory_at_ten_million(family, method, tmp_path, once, report):
    played = problem(family, 10 * MILLION, method)
    np.savez(tmp_path / "games.npz", *played.counts)
    check_memory(tmp_path / "games.npz", len(played.a), method, once, report)


@pytest.mark.long
def test_memory_at_a_hundred_million(tmp_path, once, report):
    rng, edges = np.random.default_rng(0), 100 * MILLION
    np.savez(tmp_path / "games.npz", *play(*rng.integers(edges // 10, size=(2, edges)), rng.random(edges // 10)).counts)
    check_memory(tmp_path / "games.npz", edges, "lsq", once, report)
