"""Graph families beyond `fastbtl.simulate`'s, each of which defeats one of the usual preconditioners."""

from collections.abc import Callable

import numpy as np
from scipy.spatial import KDTree

Ends = tuple[np.ndarray, np.ndarray]


def small_world(pairs: int, rng: np.random.Generator) -> Ends:
    """A ring on which each item meets the next five, with 2% of those pairs rewired at random."""
    n = pairs // 5
    a = np.tile(np.arange(n), 5)
    along = (a + np.repeat(np.arange(1, 6), n)) % n
    rewired = rng.random(len(a)) < 0.025
    rewired[:n] = False  # the ring itself stays, and keeps the graph connected
    return a, np.where(rewired, rng.integers(n, size=len(a)), along)


def nearest_neighbours(pairs: int, rng: np.random.Generator) -> Ends:
    """Points in a square, each of which meets its ten nearest."""
    n = pairs // 6
    points = rng.random((n, 2))
    return np.repeat(np.arange(n), 10), KDTree(points).query(points, 11)[1][:, 1:].ravel()


def cliques_round_a_hub(pairs: int, rng: np.random.Generator) -> Ends:
    """Round robins of 5 to 30 items, one of whom also meets item 0."""
    sizes = rng.integers(5, 31, pairs // 173)
    firsts = 1 + np.cumsum(sizes) - sizes
    within = [first + np.array(np.triu_indices(size, 1)) for first, size in zip(firsts, sizes, strict=True)]
    a, b = np.hstack([*within, np.array([firsts, 0 * firsts])])
    return a, b


MORE_FAMILIES: dict[str, Callable[[int, np.random.Generator], Ends]] = {
    each.__name__: each for each in (small_world, nearest_neighbours, cliques_round_a_hub)
}
