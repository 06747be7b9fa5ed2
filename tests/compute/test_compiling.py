"""The cache of compiled kernels, and kernels that run before they are compiled."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import fastbtl
from fastbtl.compute import threads
from tests.compute.test_good_guest import python

LATER = """
import numpy as np
from fastbtl.compute.jit import kernel
from fastbtl.compute.hints import later
@kernel
def ahead(row): return later(row, 2, 100)
"""


@pytest.fixture
def install(tmp_path):
    """A copy of the package, with one more kernel that uses a helper from another file."""
    shutil.copytree(Path(fastbtl.__file__).parent, tmp_path / "fastbtl", ignore=shutil.ignore_patterns("__pycache__"))
    (tmp_path / "fastbtl" / "extra.py").write_text(LATER)
    environment = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"}
    code = "from fastbtl.extra import ahead; print(ahead(1), sum(ahead.stats.cache_hits.values()))"
    return lambda before="": python(before + code, cwd=tmp_path, env=environment).split()


def test_a_changed_helper_is_never_served_from_the_cache(install, tmp_path):
    assert [install(), install()] == [["3", "0"], ["3", "1"]]
    helper = tmp_path / "fastbtl" / "compute" / "hints.py"
    helper.write_text(helper.read_text().replace("builder.add(row, steps)", "builder.mul(row, steps)"))
    assert install() == ["2", "0"]
    assert len(list(tmp_path.rglob("extra*.nbi"))) == 1


@pytest.mark.parametrize("ending", ["nbi", "nbc"])
def test_a_damaged_cache_costs_one_compilation(install, tmp_path, ending):
    install()
    next(tmp_path.rglob(f"extra*.{ending}")).write_bytes(b"")
    assert [install(), install()] == [["3", "0"], ["3", "1"]]


@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on the size of files")
def test_a_full_disk_costs_only_the_cache(install):
    assert install("import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (10, 10)); ") == ["3", "0"]


def test_a_processor_without_wide_vectors_solves_alike_and_keeps_its_kernels(tmp_path):
    code = """
import sys, numpy as np, fastbtl
from numba.core import event
a, b = fastbtl.simulate.graph("ladder", 120_000)
rhs = np.cos(np.arange(max(a.max(), b.max()) + 1))
with event.install_recorder("numba:compile") as compiled:
    np.save(sys.argv[1], fastbtl.LaplacianSolver.from_edges(a, b, 1.1 + a % 7).solve(rhs).x)
print(len(compiled.buffer))
"""
    generic = os.environ | {"NUMBA_CPU_NAME": "generic", "NUMBA_CACHE_DIR": str(tmp_path)}
    runs = [(generic, "first"), (generic, "second"), (os.environ, "native")]
    compiled = [
        int(subprocess.check_output([sys.executable, "-c", code, tmp_path / name], env=environment))
        for environment, name in runs
    ]
    first, second, native = (np.load(tmp_path / f"{name}.npy") for _, name in runs)
    assert compiled[0] > 0
    assert compiled[1] == 0
    assert np.array_equal(first, second)
    assert np.abs(first - native).max() <= 1e-6 * np.abs(native).max()


def test_a_disabled_compiler_is_named():
    environment = os.environ | {"NUMBA_DISABLE_JIT": "1"}
    assert (
        "NUMBA_DISABLE_JIT"
        in subprocess.run(
            [sys.executable, "-c", "import fastbtl"], env=environment, capture_output=True, text=True
        ).stderr
    )


def test_a_season_compiles_nothing_and_gives_the_compiled_bits():
    python("""
import warnings
import numpy as np
from numba.core import event
import fastbtl
from fastbtl.compute.interpreting import Tiered
def answers():
    a, b, won, lost, _ = fastbtl.simulate.play(*np.triu_indices(12, 1), np.linspace(-1, 1, 12), 30)
    rows = np.r_[a, 20, 21], np.r_[b, 21, 22], np.r_[won, 1e9, 1], np.r_[lost, 2e9, 2]
    fits = fastbtl.fit(*rows, method="wls"), fastbtl.fit(a, b, won, lost, method="mle", covariates={"home": a * 0 + 1})
    return np.concatenate([fits[0].scores, fits[1].scores, fits[1].stderr(), fits[1].difference([0] * 5, 1)[1]])
warnings.simplefilter("ignore", fastbtl.DataWarning)
with event.install_recorder("numba:compile") as compiled:
    interpreted = answers()
assert not compiled.buffer
Tiered.allowed = False
assert np.array_equal(interpreted, answers())
""")


def test_a_plain_kernel_rounds_as_python_does_whichever_kernel_calls_it_first(tmp_path):
    (tmp_path / "kernels.py").write_text("""
from fastbtl.compute.jit import kernel, plain_kernel
def multiply_add(a, b, c): return a * b + c
plain = plain_kernel(multiply_add).compiled
@kernel
def caller(a, b, c): return plain(a, b, c)
""")
    code = "from kernels import *; caller(0.1, 10.0, -1.0); print(plain(0.1, 10.0, -1.0))"
    assert float(python(code, cwd=tmp_path)) == 0.1 * 10.0 - 1.0  # a fused multiply-add gives 5.6e-17


@pytest.mark.parametrize(
    ("files", "cores"),
    [
        ({"cpu.max": "50000 100000"}, 1),
        ({"cpu.max": "max 100000"}, 8),
        ({"cpu/cpu.cfs_quota_us": "250000", "cpu/cpu.cfs_period_us": "100000"}, 3),
    ],
)
def test_the_default_thread_count_respects_a_container(files, cores, tmp_path, monkeypatch):
    (tmp_path / "cpu").mkdir()
    for name, text in files.items():
        (tmp_path / name).write_text(text + "\n")
    monkeypatch.setattr(threads, "_CONTROL_GROUPS", tmp_path)
    monkeypatch.setattr(threads, "_cpu_quota", threads._cpu_quota.__wrapped__)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(8), raising=False)
    assert threads.thread_count(None) == cores


def test_the_solver_needs_only_the_listed_packages():
    listed = (Path(__file__).parents[2] / "docs" / "embedding.md").read_text("utf-8")
    assert "pip install numba numpy pyamg scipy threadpoolctl\n" in listed
    python("""
import sys
sys.modules |= dict.fromkeys(["polars", "rich", "typer", "jinja2", "pandas", "pyarrow"])
import numpy as np, fastbtl
a, b = fastbtl.simulate.lattice(60, 60)
assert fastbtl.LaplacianSolver.from_edges(a, b).solve(np.arange(3600.0)).residual < 1e-8
assert fastbtl.fit(a, b, a + 1, b + 1).stderr().all()
assert fastbtl.least_squares(a, b, *fastbtl.Comparisons.from_games(a, b).incidence()[1:]).x.any()
""")
