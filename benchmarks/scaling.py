"""Fit the exponent of time in the number of pairs, draw it, and fail if any family's is above 1.2."""

import argparse
import sys
import warnings
from functools import partial

import numpy as np
from matplotlib.figure import Figure

import fastbtl
from benchmarks.measure import best_time, problem

LARGEST_EXPONENT = 1.2
SIZES = np.geomspace(1e5, 1e7, 5).astype(int)


def measure(family: str) -> tuple[np.ndarray, np.ndarray]:
    """The pairs and the seconds at each size."""
    points = []
    for size in SIZES:
        played = problem(family, int(size))
        points.append((len(played.a), best_time(partial(fastbtl.fit, *played.counts, method="lsq"), 5)))
    pairs, seconds = np.transpose(points)
    return pairs, seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("families", nargs="*", default=["random", "grid2d", "ladder", "power_law"])
    parser.add_argument("--plot", default="docs/figures/scaling.png")
    options = parser.parse_args()
    warnings.simplefilter("ignore", fastbtl.DataWarning)
    figure, exponents = Figure((6.4, 4.4), layout="constrained"), []
    ax = figure.subplots()
    for family in options.families:
        pairs, seconds = measure(family)
        exponents.append(np.polyfit(np.log(pairs), np.log(seconds), 1)[0])
        ax.loglog(pairs, seconds, "o-", label=f"{family}: exponent {exponents[-1]:.2f}")
        print(f"{family:10} exponent {exponents[-1]:.2f}  seconds {np.round(seconds, 3)}", flush=True)
    ax.loglog(SIZES, SIZES * 3e-8, "--", color="0.6", label="linear")
    ax.set(xlabel="pairs", ylabel="seconds for a fit")
    ax.legend(frameon=False)
    figure.savefig(options.plot, dpi=100)
    sys.exit(int(max(exponents) > LARGEST_EXPONENT))


if __name__ == "__main__":
    main()
