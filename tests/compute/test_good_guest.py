"""fastbtl inside someone else's program."""

import multiprocessing
import os
import pickle
import shutil
import subprocess
import sys
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastbtl
from fastbtl import LaplacianSolver, fit, simulate
from fastbtl.compute.threads import run_each, using_threads


def python(code, **options):
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, timeout=600, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def scores(method="wls", threads=2):
    return fit(*simulate.comparisons("ladder", 250_000).counts, method=method, threads=threads).scores


@pytest.mark.parametrize("method", ["lsq", "wls", "mle", "asr"])
def test_a_fit_repeats_exactly_and_leaves_no_trace(method, capfd):
    counts = simulate.comparisons("grid2d", 220_000).counts
    fit(*simulate.comparisons("grid2d", 2000).counts, method=method)  # SciPy adds warning filters when imported

    def state():
        return pickle.dumps((counts, np.random.get_state(), warnings.filters, np.geterr()))  # noqa: NPY002

    before = state()
    assert_array_equal(fit(*counts, method=method, threads=1).scores, fit(*counts, method=method, threads=3).scores)
    assert state() == before
    assert capfd.readouterr() == ("", "")


def test_fits_from_four_threads_at_once():
    with ThreadPoolExecutor(4) as pool:
        for found in pool.map(scores, ["wls"] * 4):
            assert_array_equal(found, scores())


def test_one_solver_from_four_threads_at_once():
    a, b = simulate.graph("leagues", 100_000)
    solver, rhs = LaplacianSolver.from_edges(a, b), np.random.default_rng(0).normal(size=(4, a.max() + 1))
    with ThreadPoolExecutor(4) as pool:
        found = [solution.x for solution in pool.map(solver.solve, rhs)]
    assert_allclose(found, LaplacianSolver.from_edges(a, b).solve(rhs.T).x.T, atol=1e-5)


def test_a_fault_on_a_helper_thread_reaches_the_caller():
    both_started = threading.Barrier(2)

    def job():
        both_started.wait()
        if threading.current_thread() is not threading.main_thread():
            raise MemoryError

    with pytest.raises(MemoryError), using_threads(2):
        run_each(job, [(), ()])
    assert "fastbtl" not in [thread.name for thread in threading.enumerate()]


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_fit_fork_fit():
    expected = scores()
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert_array_equal(pool.apply_async(scores).get(120), expected)


def test_importing_compiles_nothing_and_loads_no_optional_library():
    python("""
import sys
from numba.core import event
with event.install_recorder("numba:compile") as compiled:
    import fastbtl
assert not compiled.buffer
fastbtl.fit([0, 1], [1, 2], [2, 2], [1, 1])
assert not {"polars", "narwhals", "pandas", "matplotlib", "dask", "typer", "rich"} & set(sys.modules)
""")


def test_nothing_compiles_after_a_warm_up():
    python("""
import numpy as np
from numba.core import event
import fastbtl
fastbtl.warm_up()
with event.install_recorder("numba:compile") as compiled:
    for family in fastbtl.simulate.FAMILIES:
        counts = fastbtl.simulate.comparisons(family, 8000, games=(1, 100)).counts
        for method in ("lsq", "wls", "mle"):
            result = fastbtl.fit(*counts, method=method)
        result.stderr(), result.suggest_pairs(2)
    fastbtl.fit(*fastbtl.simulate.comparisons("random", 500_000).counts, method="rank_centrality")
    rng = np.random.default_rng(1)
    a, b, won, lost = fastbtl.simulate.comparisons("random", 4000).counts
    days = rng.integers(400, size=len(a)).astype("datetime64[D]")
    for drift in (0.3, 0.001):  # such stiff springs need double precision
        fastbtl.fit(a, b, won, lost, date=days, drift=drift).stderr()
    fastbtl.fit(a, b, won, lost, date=days, drift=0.3, group=rng.integers(3, size=len(a)), group_sd=0.3).stderr()
    a, b, won, lost = fastbtl.simulate.comparisons("random", 50_000).counts
    days = rng.integers(400, size=len(a)).astype("datetime64[D]")
    new_games = [-1, 0], [1, 2], [1, 1], [1, 2]
    fastbtl.fit(a, b, won, lost, prior=1, method="mle").update(*new_games)
    fastbtl.fit(a, b, won, lost, date=days, drift=0.3).update(*new_games, date=days[:2])
    a, b, _, _ = fastbtl.simulate.comparisons("random", 4000).counts
    for orders in (1, 12):
        solver = fastbtl.LaplacianSolver.from_edges(a, b, 10 ** rng.uniform(0, orders, len(a)), preconditioner="amg")
        solver.solve(rng.normal(size=(max(a.max(), b.max()) + 1, 17)))
        solver.as_operator() @ rng.normal(size=(max(a.max(), b.max()) + 1, 17))
        fastbtl.least_squares(a, b, rng.normal(size=(len(a), 17)), 10 ** rng.uniform(0, orders, len(a)), fixed={0: 1})
    fastbtl.LaplacianSolver(np.ones((300, 300))).solve(np.arange(300))
assert not compiled.buffer, {each.data["dispatcher"].__name__ for _, each in compiled.buffer}
""")


ONE_KERNEL = """
from fastbtl.compute.jit import kernel
@kernel
def double(x): return 2 * x
"""


def test_an_install_with_nowhere_to_write(tmp_path):
    """A file in the place of each cache folder blocks it, even for a superuser.

    A small fit compiles nothing and so never opens the cache. The copy of the package gets a kernel that does.
    """
    package = tmp_path / "fastbtl"
    shutil.copytree(Path(fastbtl.__file__).parent, package, ignore=shutil.ignore_patterns("__pycache__"))
    (package / "extra.py").write_text(ONE_KERNEL)
    for marker in list(package.rglob("__init__.py")):
        marker.with_name("__pycache__").touch()
    blocked = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], str(package / "__pycache__"))
    code = """
import fastbtl
from fastbtl.extra import double
assert abs(fastbtl.fit([0], [1], [3], [1]).predict(0, 1) - 0.75) < 1e-8
assert double(21) == 42
assert sum(double.stats.cache_misses.values()) == 1
"""
    for _ in range(2):  # the second run would find anything that the first had managed to keep
        python(code, cwd=tmp_path, env=os.environ | blocked)
