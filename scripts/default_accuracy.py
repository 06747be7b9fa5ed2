"""Print the tables of docs/defaults.md: how a fit with no options does in simulation, where the truth is known."""

import warnings
from collections import Counter
from typing import NamedTuple

import numpy as np

import fastbtl
from fastbtl import simulate

DESIGNS = ("random", "grid2d", "ladder", "power_law")
GAMES = (1, 3, 10, 30, 300, (1, 1000))  # a range is drawn from log-uniformly, pair by pair


class Accuracy(NamedTuple):
    """The default's usual method, its error over that of "mle", and how often its 95% intervals hold the truth."""

    method: str
    error_ratio: float
    coverage: float


def ladder(items: int, pairs: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Pairs up to 30 places apart, and true scores that rise evenly by 6 from the bottom to the top."""
    lower = np.arange(items).repeat(30)
    higher = lower + np.tile(np.arange(1, 31), items)
    chosen = rng.permutation(np.flatnonzero(higher < items))[:pairs]
    return lower[chosen], higher[chosen], np.linspace(0, 6, items)


def season(design: str, pairs: int, games: int | tuple[int, int], rng: np.random.Generator) -> simulate.Simulation:
    if design != "ladder":
        return simulate.comparisons(design, pairs, games=games, seed=rng)
    a, b, truth = ladder(pairs // 10, pairs, rng)
    counts = np.exp(rng.uniform(*np.log(games), len(a))).round().astype(int) if isinstance(games, tuple) else games
    return simulate.play(a, b, truth, counts, seed=rng)


def accuracy(design: str, games: int | tuple[int, int], pairs: int, seasons: int) -> Accuracy:
    rng = np.random.default_rng(0)
    methods, squares, covered = Counter[str](), np.zeros(2), []
    for _ in range(seasons):
        played = season(design, pairs, games, rng)
        default, exact = fastbtl.fit(*played.counts), fastbtl.fit(*played.counts, method="mle")
        methods[default.method] += 1
        squares += [np.sum((result.scores - played.scores) ** 2) for result in (default, exact)]
        low, high = default.interval()
        covered.append(np.mean((low <= played.scores) & (played.scores <= high)))
    return Accuracy(methods.most_common(1)[0][0], float(np.sqrt(squares[0] / squares[1])), float(np.mean(covered)))


def ladder_with_newcomer(items: int, seasons: int, prior: float | str, visitors: int = 0) -> tuple[float, float]:
    """The slope of the old items' scores on the truth, and their coverage, once a newcomer has beaten three of them.

    Each of the `visitors` also plays two of them, drawn by lot.
    """
    rng = np.random.default_rng(0)
    slopes, covered = [], []
    for _ in range(seasons):
        a, b, truth = ladder(items, 10 * items, rng)
        played = simulate.play(a, b, truth, 3, seed=rng)
        newcomer = [items] * 3, rng.choice(items, 3, replace=False), [1] * 3, [0] * 3
        parts = [played.counts, newcomer]
        if visitors:
            guests = items + 1 + np.arange(visitors).repeat(2)
            everyone = np.r_[truth, rng.choice(truth, 1 + visitors)]
            parts.append(simulate.play(guests, rng.integers(items, size=len(guests)), everyone, 1, seed=rng).counts)
        result = fastbtl.fit(*map(np.concatenate, zip(*parts, strict=True)), prior=prior)
        scores = result.scores[:items] - result.scores[:items].mean()
        slopes.append(np.polyfit(played.scores, scores, 1)[0])
        covered.append(np.mean(np.abs(scores - played.scores) <= 1.96 * result.stderr()[:items]))
    return float(np.mean(slopes)), float(np.mean(covered))


def judged_study(spread: float, items: int, verdicts: int, rng: np.random.Generator) -> tuple[float, float]:
    """The reliability after judging suggested pairs, and the squared correlation of the scores with the truth."""
    truth = rng.normal(0, spread, items)
    a, b = fastbtl.first_pairs(np.arange(items), 2, seed=int(rng.integers(1 << 30)))
    games = np.empty((4, 0))
    while games.shape[1] < verdicts:
        games = np.hstack([games, simulate.play(a, b, truth, 1, seed=rng).counts])
        result = fastbtl.fit(*games[:2].astype(int), *games[2:])
        a, b = result.suggest_pairs(items // 2)
    return result.reliability, np.corrcoef(result.scores, truth)[0, 1] ** 2 if spread else 0.0


def print_row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def main() -> None:
    print_row("games a pair", *DESIGNS)
    for games in GAMES:
        found = [accuracy(design, games, pairs=5_000, seasons=20) for design in DESIGNS]
        cells = [f"{each.method}, {each.error_ratio:.2f}, {each.coverage:.0%}" for each in found]
        print_row(games if isinstance(games, int) else "{} to {:,}".format(*games), *cells)

    print_row("prior", "no visitors", "100 visitors", "800 visitors")
    crowds = {"auto": (0, 100, 800), 0.25: (0, 100, 800), "firth": (0,)}  # Firth is slow among many visitors
    for prior, sizes in crowds.items():
        ladders = [ladder_with_newcomer(1_000, 20, prior, visitors) for visitors in sizes]
        print_row(prior, *(f"{slope:.2f}, {coverage:.0%}" for slope, coverage in ladders))

    print_row("standard deviation of the true scores", "squared correlation", "reliability")
    rng = np.random.default_rng(0)
    for spread in (0, 0.5, 1, 2):
        reliability, truth = np.mean([judged_study(spread, 200, 1_200, rng) for _ in range(20)], axis=0)
        print_row(spread, f"{truth:.2f}", f"{reliability:.2f}")


if __name__ == "__main__":
    warnings.simplefilter("ignore", fastbtl.DataWarning)
    main()
