"""Comparison graphs of a requested size, and Bradley-Terry-Luce outcomes on them."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from fastbtl.compute.arrays import INDEX, Floats, Ints
from fastbtl.errors import DataError
from fastbtl.laplacian.graph.edges import Edges, spanning_forest
from fastbtl.support.checks import MAX_EDGES, require_positive, require_within

__all__ = ["FAMILIES", "Simulation", "comparisons", "graph", "lattice", "play"]

_Ends = tuple[Ints, Ints]


class Simulation(NamedTuple):
    """Simulated results among items 0 to n - 1, with the centred true `scores`."""

    a: Ints
    b: Ints
    wins_a: Floats
    wins_b: Floats
    scores: Floats

    @property
    def counts(self) -> tuple[Ints, Ints, Floats, Floats]:
        """The four arrays that `fastbtl.fit` takes."""
        return self.a, self.b, self.wins_a, self.wins_b


def lattice(*shape: int) -> tuple[Ints, Ints]:
    """List the edges of a grid, with items numbered in row-major order.

    Parameters
    ----------
    *shape : int
        The items along each axis; one number gives a line.

    Returns
    -------
    a, b : numpy.ndarray
        The two ends of each edge.
    """
    ids = np.arange(np.prod(shape)).reshape(shape)
    tails = [np.delete(ids, -1, axis).ravel() for axis in range(ids.ndim)]
    heads = [np.delete(ids, 0, axis).ravel() for axis in range(ids.ndim)]
    return np.concatenate(tails), np.concatenate(heads)


def _line(pairs: int, rng: np.random.Generator) -> _Ends:
    return lattice(pairs + 1)


def _square_grid(pairs: int, rng: np.random.Generator) -> _Ends:
    side = 1 + int(np.sqrt(pairs / 2))
    return lattice(side, side)


def _cubic_grid(pairs: int, rng: np.random.Generator) -> _Ends:
    side = 1 + round(np.cbrt(pairs / 3))
    return lattice(side, side, side)


def _random(pairs: int, rng: np.random.Generator) -> _Ends:
    """Draw about ten pairs an item, uniformly."""
    a, b = rng.integers(max(pairs // 10, 3), size=(2, pairs))
    return a, b


def _power_law(pairs: int, rng: np.random.Generator) -> _Ends:
    """Item i is drawn in proportion to i^-0.8."""
    cumulative = np.cumsum(np.arange(1, max(pairs // 5, 3) + 1) ** -0.8)
    a, b = np.searchsorted(cumulative, rng.uniform(0, cumulative[-1], (2, pairs)))
    return a, b


def _ladder(pairs: int, rng: np.random.Generator) -> _Ends:
    """Opponents are about 50 places apart in a queue."""
    n = max(pairs // 10, 50)
    place = rng.integers(n, size=pairs)
    rival = place + rng.normal(0, 50, pairs).round().astype(np.int64)
    return place, np.where((rival >= 0) & (rival < n), rival, place)


def _leagues(pairs: int, rng: np.random.Generator) -> _Ends:
    """Draw pairs within leagues of 100, and 3 in 1,000 from anywhere."""
    count = max(pairs // 1000, 1)
    league = rng.integers(count, size=pairs)
    rival_league = np.where(rng.random(pairs) < 0.003, rng.integers(count, size=pairs), league)
    seats = rng.integers(100, size=(2, pairs))
    return 100 * league + seats[0], 100 * rival_league + seats[1]


def _near_tree(pairs: int, rng: np.random.Generator) -> _Ends:
    """Each item hangs on the one before or, 3 times in 10, on one about 20 further back; 5% of pairs are random."""
    n = max(pairs * 95 // 100, 2)
    items = np.arange(1, n)
    back = np.where(rng.random(n - 1) < 0.3, 1 + rng.geometric(0.05, n - 1), 1)
    shortcuts = rng.integers(n, size=(2, max(pairs - n, 0)))
    return np.concatenate([items, shortcuts[0]]), np.concatenate([(items - back).clip(min=0), shortcuts[1]])


def _complete(pairs: int, rng: np.random.Generator) -> _Ends:
    a, b = np.triu_indices(int(np.sqrt(2 * pairs)) + 1, 1)
    return a, b


_BUILDERS: dict[str, Callable[[int, np.random.Generator], _Ends]] = {
    "line": _line,
    "grid2d": _square_grid,
    "grid3d": _cubic_grid,
    "random": _random,
    "power_law": _power_law,
    "ladder": _ladder,
    "leagues": _leagues,
    "near_tree": _near_tree,
    "complete": _complete,
}
FAMILIES = tuple(_BUILDERS)


def graph(family: str, pairs: int, *, seed: int | np.random.Generator = 0) -> tuple[Ints, Ints]:
    """Draw distinct pairs that connect items 0 to n - 1, with ids and rows in random order.

    Parameters
    ----------
    family : str
        One of `FAMILIES`.
    pairs : int
        About how many; at least 10.
    seed : int or numpy.random.Generator, optional
        The same seed gives the same graph.

    Returns
    -------
    a, b : numpy.ndarray
        The two items of each pair.
    """
    if family not in _BUILDERS:
        raise DataError(f"unknown family {family!r}; choose from {', '.join(FAMILIES)}")
    if pairs < 10:
        raise DataError(f"pairs must be at least 10, not {pairs}")
    require_within(MAX_EDGES, pairs, "pairs")
    rng = np.random.default_rng(seed)
    a, b = _BUILDERS[family](int(pairs), rng)
    n = int(max(a.max(), b.max())) + 1
    a, b = _distinct_pairs(a, b, n, rng)
    return _largest_component(a, b, n, rng)


def _distinct_pairs(a: Ints, b: Ints, n: int, rng: np.random.Generator) -> _Ends:
    """Drop the loops and the repeats, and shuffle the other pairs."""
    keys = np.minimum(a, b) * n + np.maximum(a, b)
    keys = np.sort(keys[a != b])
    is_first = np.diff(keys, prepend=-1) > 0
    return np.divmod(rng.permutation(keys[is_first]), n)


def _largest_component(a: Ints, b: Ints, n: int, rng: np.random.Generator) -> _Ends:
    """Keep the pairs of the largest component, and number its items from 0 at random."""
    root, _ = spanning_forest(Edges(a.astype(INDEX), b.astype(INDEX), n))
    inside = root == np.bincount(root).argmax()
    new_id = np.zeros(n, np.int64)
    new_id[inside] = rng.permutation(np.count_nonzero(inside))
    kept = inside[a]
    return new_id[a[kept]], new_id[b[kept]]


def play(
    a: ArrayLike, b: ArrayLike, scores: ArrayLike, games: ArrayLike = 20, *, seed: int | np.random.Generator = 0
) -> Simulation:
    """Play games between given pairs.

    Parameters
    ----------
    a, b : array_like of int
        Positions in `scores`.
    scores : array_like
        True log-strengths.
    games : int or array_like, optional
        For all pairs, or for each.
    seed : int or numpy.random.Generator, optional
        The same seed gives the same results.

    Returns
    -------
    Simulation
    """
    first = np.asarray(a)
    second = np.asarray(b)
    truth = np.asarray(scores, float)
    count = np.asarray(games)
    if count.dtype.kind not in "iu" or (count < 0).any():
        raise DataError("games must be whole numbers from 0 up")
    gap = truth[first] - truth[second]
    chance = (1 + np.tanh(gap / 2)) / 2  # the logistic function, in a form that cannot overflow
    wins = np.random.default_rng(seed).binomial(count, chance)
    return Simulation(first, second, wins.astype(float), (count - wins).astype(float), truth - truth.mean())


def comparisons(
    family: str,
    pairs: int,
    *,
    games: int | tuple[int, int] = 20,
    spread: float = 10.0,
    seed: int | np.random.Generator = 0,
) -> Simulation:
    """Draw a graph from `graph` and random strengths, and play the games.

    Parameters
    ----------
    family, pairs, seed
        As for `graph`.
    games : int or (int, int), optional
        The games of every pair, or a range from which each pair's are drawn log-uniformly.
    spread : float, optional
        Log-strengths are uniform from 0 to log(spread).

    Returns
    -------
    Simulation
    """
    require_positive(spread=spread)
    rng = np.random.default_rng(seed)
    a, b = graph(family, pairs, seed=rng)
    scores = np.log(spread) * rng.random(max(a.max(), b.max()) + 1)
    if not isinstance(games, tuple):
        return play(a, b, scores, games, seed=rng)
    require_positive(games=min(games))
    log_fewest, log_most = np.log(games)
    counts = np.exp(rng.uniform(log_fewest, log_most, len(a))).round().astype(int)
    return play(a, b, scores, counts, seed=rng)
