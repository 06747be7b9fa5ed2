"""The equations of least squares: each pair's gap should be log(wins_a / wins_b)."""

from typing import NamedTuple

import numpy as np

from fastbtl.compute.arrays import LIGHTEST, Floats
from fastbtl.compute.jit import plain_kernel
from fastbtl.compute.threads import even_blocks, run


class Equations(NamedTuple):
    """One equation a pair. The conductances are empty when unweighted."""

    log_ratio: Floats
    conductance: Floats
    one_sided: int


@plain_kernel
def _ratios(wins: Floats, ratio: Floats, conductance: Floats) -> int:
    """A side with no wins is given half a win, or half the other side's wins if those are fewer than one."""
    one_sided = 0
    for e in range(len(ratio)):
        won, lost = wins[np.uint64(2 * e)], wins[np.uint64(2 * e + 1)]  # flat, so that the loop is vectorised
        one_sided += (won == 0) | (lost == 0)
        stand_in = 0.5 * min(1.0, won + lost)
        won = won if won else stand_in
        lost = lost if lost else stand_in
        ratio[e] = won / lost
        if len(conductance):
            conductance[e] = max(min(won, lost) * (max(won, lost) / (won + lost)), LIGHTEST)
    return one_sided


def equations(tally: Floats, *, weighted: bool) -> Equations:
    m = len(tally)
    log_ratio, conductance = np.empty(m), np.empty(m * weighted)

    def fill(first: int, stop: int) -> int:
        part = log_ratio[first:stop]
        one_sided = _ratios(tally[first:stop, :2].ravel(), part, conductance[first:stop])
        with np.errstate(divide="ignore"):
            np.log(part, out=part)  # NumPy's logarithm is vectorised, and Numba's is not
        return one_sided

    return Equations(log_ratio, conductance, int(sum(run(fill, even_blocks(m)))))
