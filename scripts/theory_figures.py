"""Redraw the figures of docs/theory.md. Points are simulations, and lines are predictions."""

import argparse
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

import fastbtl
from fastbtl import resistance, simulate, theory

Ends = tuple[np.ndarray, np.ndarray]
Draw = Callable[[], np.ndarray]

METHODS = ("lsq", "wls", "mle", "rank_centrality", "asr")
RANDOM = np.random.default_rng(0)


def design(ends: Ends) -> fastbtl.Comparisons:
    return fastbtl.Comparisons.from_games(*ends)


def log_uniform(ends: Ends, b: float) -> Draw:
    return lambda: b ** RANDOM.random(np.max(ends) + 1)


def measured(ends: Ends, k: int, draw: Draw, trials: int, methods: Sequence[str] = ("lsq",)) -> np.ndarray:
    """sin^2 for each trial and method; the methods see the same games."""
    errors = []
    for _ in range(trials):
        truth = draw()
        counts = simulate.play(*ends, np.log(truth), k, seed=RANDOM).counts
        errors.append([fastbtl.sin_error(fastbtl.fit(*counts, method=each).strengths, truth) for each in methods])
    return np.square(errors)


def predicted(ends: Ends, k: int, draw: Draw, method: str = "lsq") -> float:
    graph = design(ends)
    return float(np.mean([theory.expected_squared_error(graph, k, strengths=draw(), method=method) for _ in range(6)]))


def points(
    ax: Axes, x: Sequence[float], errors: Sequence[np.ndarray], colour: str, label: str, marker: str = "o"
) -> None:
    """Means over trials, with two standard errors."""
    means, margins = [each.mean() for each in errors], [2 * each.std() / len(each) ** 0.5 for each in errors]
    ax.errorbar(x, means, margins, fmt=marker, color=colour, markersize=4, markerfacecolor="none", label=label)
    print(
        f"  {ax.get_title()}, {label}: " + "  ".join(f"{at:g}: {mean:.3g}" for at, mean in zip(x, means, strict=True))
    )


def against_n(axes: Sequence[Axes]) -> None:
    cases = {
        "line, k = 10,000": (10_000, [(n,) for n in (10, 30, 60, 100, 150, 200)]),
        "2D grid, k = 1,000": (1000, [(side,) * 2 for side in (4, 8, 16, 32, 64)]),
        "3D grid, k = 1,000": (1000, [(side,) * 3 for side in (3, 5, 7, 11, 16)]),
    }
    for ax, (title, (k, shapes)) in zip(axes, cases.items(), strict=True):
        sizes, graphs = [int(np.prod(shape)) for shape in shapes], [simulate.lattice(*shape) for shape in shapes]
        ax.set(title=title, xlabel="items n", xscale="linear" if len(shapes[0]) == 1 else "log")
        for colour, b in (("C0", 1), ("C1", 10), ("C2", 50)):
            trials = [400 if n <= 300 else 60 for n in sizes]
            points(
                ax,
                sizes,
                [measured(g, k, log_uniform(g, b), t) for g, t in zip(graphs, trials, strict=True)],
                colour,
                f"b = {b}",
            )
            ax.plot(sizes, [predicted(g, k, log_uniform(g, b)) for g in graphs], color=colour)
        ax.set_ylim(bottom=0)


def against_k(axes: Sequence[Axes]) -> None:
    ks = [1, 2, 5, 10, 30, 100, 300, 1000, 10_000]
    for ax, (title, shape) in zip(
        axes, {"line of 64": (64,), "16 x 16 grid": (16, 16), "6 x 6 x 6 grid": (6,) * 3}.items(), strict=True
    ):
        ends = simulate.lattice(*shape)
        ax.set(title=title, xlabel="games a pair, k", xscale="log", yscale="log")
        for colour, b in (("C0", 1), ("C1", 10)):
            points(ax, ks, [measured(ends, k, log_uniform(ends, b), 200) for k in ks], colour, f"b = {b}")
            ax.plot(ks, predicted(ends, 1, log_uniform(ends, b)) / np.array(ks), color=colour)


def erdos_renyi(n: int, degree: float) -> Ends:
    pairs = np.array(np.triu_indices(n, 1))
    while True:
        a, b = pairs[:, RANDOM.random(pairs.shape[1]) < degree / (n - 1)]
        if len(np.union1d(a, b)) == n and np.isfinite(resistance.average(design((a, b)))):
            return a, b


def all_methods(axes: Sequence[Axes]) -> None:
    ks, degrees, sparse = [1, 3, 10, 30, 100, 300, 1000], [6, 12, 25, 50, 99], erdos_renyi(100, 10)
    sweeps = [
        ("n = 100, mean degree 10, b = 10", "games a pair, k", ks, [(sparse, k) for k in ks]),
        ("n = 100, k = 100, b = 10", "mean degree", degrees, [(erdos_renyi(100, d), 100) for d in degrees]),
    ]
    for ax, (title, xlabel, x, cases) in zip(axes, sweeps, strict=True):
        ax.set(title=title, xlabel=xlabel, xscale="log", yscale="log")
        errors = [measured(ends, k, log_uniform(ends, 10), 60, METHODS) for ends, k in cases]
        for column, (method, marker) in enumerate(zip(METHODS, "osD^v", strict=True)):
            points(ax, x, [each[:, column] for each in errors], f"C{column}", method, marker)
        for method, colour in (("lsq", "C0"), ("mle", "C2")):
            ax.plot(x, [predicted(ends, k, log_uniform(ends, 10), method) for ends, k in cases], color=colour)


def hard_instance(axes: Sequence[Axes]) -> None:
    ks = np.array([10**3, 10**4, 10**5, 10**6])
    for ax, (title, shape) in zip(axes, {"line of 40": (40,), "8 x 8 grid": (8, 8)}.items(), strict=True):
        ends = simulate.lattice(*shape)
        graph, errors, guesses = design(ends), [], []
        ax.set(title=title, xlabel="games a pair, k", xscale="log", yscale="log")
        for k in ks:
            truths = [theory.hard_instance(graph, k, seed=RANDOM) for _ in range(200)]
            errors.append(measured(ends, k, iter(truths).__next__, len(truths), ("lsq", "mle")))
            guesses.append(np.square([fastbtl.sin_error(np.ones(len(truth)), truth) for truth in truths]))
        points(ax, ks, [each[:, 0] for each in errors], "C0", "lsq")
        points(ax, ks, [each[:, 1] for each in errors], "C2", "mle", "D")
        points(ax, ks, guesses, "C3", "guessing equal strengths", "s")
        ax.plot(ks, 4 * resistance.average(graph) / ks, color="C0", label="4 R_avg / k")
        ax.plot(ks, resistance.average(graph) / ks, color="C3", label="R_avg / k")


def bounds_on_a_line(axes: Sequence[Axes]) -> None:
    (ax,), sizes, k = axes, [8, 16, 32, 64, 128, 256], 10**6
    graphs = [simulate.lattice(n) for n in sizes]
    ax.set(title="line, k = 1,000,000, b = 1", xlabel="items n", xscale="log", yscale="log")
    rates = [theory.bounds(design(ends), k) for ends in graphs]
    for number, name in enumerate(("rank_centrality", "mle", "upper_max", "upper_avg", "lower"), 1):
        ax.plot(sizes, [each[name].rate for each in rates], "--", color=f"C{number}", label=f"rate: {name}")
    points(ax, sizes, [measured(ends, k, log_uniform(ends, 1), 200) for ends in graphs], "C0", "lsq")
    ax.plot(sizes, [predicted(ends, k, log_uniform(ends, 1)) for ends in graphs], color="C0")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", type=Path, default=Path(__file__).parents[1] / "docs" / "figures")
    folder = parser.parse_args().folder
    warnings.simplefilter("ignore", fastbtl.DataWarning)
    for draw, panels in ((against_n, 3), (against_k, 3), (all_methods, 2), (hard_instance, 2), (bounds_on_a_line, 1)):
        print(draw.__name__, flush=True)
        figure = Figure((2.5 + 3.2 * panels, 4.2), layout="constrained")
        axes = figure.subplots(1, panels, squeeze=False)[0]
        draw(axes)
        axes[0].set_ylabel(r"mean $\sin^2$")
        axes[0].legend(frameon=False)
        figure.savefig(folder / f"{draw.__name__}.png", dpi=90)


if __name__ == "__main__":
    main()
