"""The equations of least squares: each pair's gap should be log(wins_a / wins_b)."""

from typing import NamedTuple

import numpy as np

from fastbtl.compute.arrays import LIGHTEST, Floats
from fastbtl.compute.jit import plain_kernel
from fastbtl.compute.threads import even_blocks, run


class Equations(NamedTuple):
    """One equation a pair. The conductances are empty when unweighted; `one_sided` counts pairs that one side swept."""

    log_ratio: Floats
    conductance: Floats
    one_sided: int


@plain_kernel
def _ratios(wins: Floats, ratio: Floats, conductance: Floats) -> int:
    """Fill in each pair's ratio of wins and its conductance. Returns the number of one-sided pairs.

    A side with no wins is given half a win, or half the other side's wins if those are fewer than one.
    """
    one_sided = 0
    for e in range(len(ratio)):
        won = wins[np.uint64(2 * e)]  # flat, so that the loop is vectorised
        lost = wins[np.uint64(2 * e + 1)]
        one_sided += (won == 0) | (lost == 0)
        stand_in = 0.5 * min(1.0, won + lost)
        won = won if won else stand_in
        lost = lost if lost else stand_in
        ratio[e] = won / lost
        if len(conductance):
            conductance[e] = max(min(won, lost) * (max(won, lost) / (won + lost)), LIGHTEST)
    return one_sided


def equations(tally: Floats, *, weighted: bool) -> Equations:
    """Set up the equations for these pairs. If `weighted`, each has the inverse of its variance as its conductance."""
    m = len(tally)
    log_ratio = np.empty(m)
    conductance = np.empty(m if weighted else 0)

    def fill(first: int, stop: int) -> int:
        part = log_ratio[first:stop]
        one_sided = _ratios(tally[first:stop, :2].ravel(), part, conductance[first:stop])
        with np.errstate(divide="ignore"):
            np.log(part, out=part)  # NumPy's logarithm is vectorised, and Numba's is not
        return one_sided

    one_sided = sum(run(fill, even_blocks(m)))
    return Equations(log_ratio, conductance, int(one_sided))
