"""What `fastbtl demo` does: time a large fit, or write the files for the manual's examples."""

import time
from pathlib import Path

import numpy as np

import fastbtl
from fastbtl.cli.terminal import say, show, table, working
from fastbtl.errors import DataError
from fastbtl.support.writing import write_whole

FAMILY = "random"
PAIRS = 1_000_000
GAMES = 20


def time_a_fit(family: str = FAMILY, pairs: int = PAIRS, games: int = GAMES) -> None:
    with working("simulating"):
        played = fastbtl.simulate.comparisons(family, pairs, games=games)
    with working("fitting"):
        fastbtl.fit(*played.counts, method="lsq")  # so that the time below holds no compiling
        start = time.perf_counter()
        result = fastbtl.fit(*played.counts, method="lsq")
        seconds = time.perf_counter() - start
    with working("predicting the error"):
        truth = np.exp(played.scores)
        expected = fastbtl.theory.expected_squared_error(
            fastbtl.Comparisons.from_counts(*played.counts), strengths=truth
        )
    info = result.info
    error = fastbtl.sin_error(result.strengths, truth)
    facts = [
        ("data", f"{len(played.a):,} pairs of {len(result.items):,} items ({family}), {games:,} games each"),
        ("fit", f"{seconds:.3f} s, {info.iterations} iterations ({info.preconditioner}), residual {info.residual:.0e}"),
        ("error", f"{error:.4f}, the sine of the angle to the true strengths"),
        ("predicted", f"{expected**0.5:.4f}, from effective resistance"),
    ]
    show(table(facts, "<<"))


def write_samples(folder: Path) -> None:
    """Write nothing at all if the folder has another file by one of their names."""
    from fastbtl.cli.samples import sample_files  # which loads Polars

    files = {folder / name: content for name, content in sample_files().items()}
    try:
        folder.mkdir(parents=True, exist_ok=True)
        in_the_way = [path for path, content in files.items() if path.exists() and path.read_bytes() != content]
    except OSError as error:
        raise DataError(f"cannot write {error.filename}: {error.strerror}") from None
    if in_the_way:
        raise DataError(f"{in_the_way[0]} exists, and is not the simulated file; move it, or name another folder")
    for path, content in files.items():
        write_whole(path, content)
    say(f"wrote {len(files)} simulated files to {folder}")
