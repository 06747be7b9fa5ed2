"""Print the simulated tables of docs/methods.md: error, interval coverage, and the worth of suggested pairs."""

import warnings

import numpy as np

import fastbtl
from fastbtl import simulate

METHODS = ("lsq", "wls", "mle", "rank_centrality", "asr")
GAMES_AND_SPREADS = [(1, 10), (3, 10), (10, 10), (100, 10), ((1, 1000), 10), (1, 1000), (10, 1000), (100, 1000)]


def print_row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def errors_and_coverage() -> None:
    """1,000 items with 20 opponents each."""
    print_row("games a pair", "spread", *METHODS)
    for games, spread in GAMES_AND_SPREADS:
        seasons = [simulate.comparisons("random", 10_000, games=games, spread=spread, seed=seed) for seed in range(8)]
        cells = []
        for method in METHODS:
            fits = [(fastbtl.fit(*season.counts, method=method), season.scores) for season in seasons]
            misses = np.concatenate([result.scores - truth for result, truth in fits])
            cells.append(f"{np.sqrt(np.mean(misses**2)):.3f}")
            if method in METHODS[:3]:
                errors = np.concatenate([result.stderr() for result, _ in fits])
                cells[-1] += f" ({np.mean(np.abs(misses) <= 1.96 * errors):.0%})"
        print_row(games, spread, *cells)


def expected_error(played: simulate.Simulation, a: np.ndarray, b: np.ndarray) -> float:
    """The mean variance of a score after one more game for each (a, b), from the true Fisher information."""
    a, b = np.r_[played.a, a], np.r_[played.b, b]
    games = np.r_[played.wins_a + played.wins_b, np.ones(len(a) - len(played.a))]
    information = games / (2 + 2 * np.cosh(played.scores[a] - played.scores[b]))
    matrix = np.zeros((len(played.scores),) * 2)
    np.add.at(matrix, (a, b), information)
    return fastbtl.resistance.average(matrix + matrix.T)


def suggestions() -> None:
    print_row("graph", "games added", "before", "suggested", "random", "random, twice as many")
    rng = np.random.default_rng(0)
    for family in ("leagues", "ladder"):
        played = simulate.comparisons(family, 25_000, games=3)
        result, n = fastbtl.fit(*played.counts, method="mle"), len(played.scores)
        for count in (0, 20, 100, 500):
            chosen = expected_error(played, *result.suggest_pairs(count))
            if not count:
                before = chosen
                continue
            by_chance = [
                np.mean([expected_error(played, *rng.integers(n, size=(2, size))) for _ in range(5)])
                for size in (count, 2 * count)
            ]
            print_row(family, count, *(f"{error:.4f}" for error in (before, chosen, *by_chance)))


if __name__ == "__main__":
    warnings.simplefilter("ignore", fastbtl.DataWarning)
    errors_and_coverage()
    print()
    suggestions()
