"""Fit the exponents of time, work and memory in the number of pairs. As a script, draw the times too."""

import argparse
import sys
import tracemalloc
import warnings
from collections.abc import Callable, Iterable
from functools import partial
from typing import NamedTuple

import numpy as np

import fastbtl
from benchmarks.measure import best_time, problem

LARGEST_EXPONENT = 1.2
LARGE_SIZES = np.geomspace(1e5, 1e7, 5).astype(int).tolist()
FAMILIES = ["random", "grid2d", "ladder", "power_law"]


class Cost(NamedTuple):
    """Of one fit. `peak_bytes` is the most that it has allocated at once."""

    pairs: int
    seconds: float
    steps: int
    peak_bytes: int


def lsq_fit(family: str, pairs: int, **options: object) -> Callable[[], fastbtl.Result]:
    return partial(fastbtl.fit, *problem(family, pairs).counts, method="lsq", **options)


def cost_of(family: str, pairs: int, **options: object) -> Cost:
    job = lsq_fit(family, pairs, **options)
    seconds = best_time(job, 5)
    tracemalloc.start()
    try:
        steps = job().info.iterations
        _, peak_bytes = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    return Cost(len(problem(family, pairs).a), seconds, steps, peak_bytes)


def exponents(costs: Iterable[Cost]) -> dict[str, float]:
    """The work counts a pass over the pairs for each step, and one for the set-up."""
    pairs, seconds, steps, peak_bytes = np.transpose(list(costs))
    measures = {"time": seconds, "work": pairs * (1 + steps), "memory": peak_bytes}
    return {name: float(np.polyfit(np.log(pairs), np.log(values), 1)[0]) for name, values in measures.items()}


def superlinear(found: dict[str, float]) -> list[str]:
    """The measures that grow too fast."""
    return [name for name, exponent in found.items() if exponent > LARGEST_EXPONENT]


def main() -> None:
    from matplotlib.figure import Figure

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("families", nargs="*", default=FAMILIES)
    parser.add_argument("--plot", default="docs/figures/scaling.png")
    options = parser.parse_args()
    warnings.simplefilter("ignore", fastbtl.DataWarning)
    figure = Figure((6.4, 4.4), layout="constrained")
    ax = figure.subplots()
    failures = []
    for family in options.families:
        costs = [cost_of(family, size) for size in LARGE_SIZES]
        found = exponents(costs)
        failures += superlinear(found)
        pairs, seconds, *_ = np.transpose(costs)
        ax.loglog(pairs, seconds, "o-", label=f"{family}: exponent {found['time']:.2f}")
        print(f"{family:10}", *(f"{name} {exponent:.2f}" for name, exponent in found.items()), flush=True)
    ax.loglog(LARGE_SIZES, np.multiply(LARGE_SIZES, 3e-8), "--", color="0.6", label="linear")
    ax.set(xlabel="pairs", ylabel="seconds for a fit")
    ax.legend(frameon=False)
    figure.savefig(options.plot, dpi=100)
    sys.exit(1 if failures else 0)


if __name__ == "__main__":
    main()
