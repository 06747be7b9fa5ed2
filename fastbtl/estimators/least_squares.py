"""Log-ratio least squares (Hendrickx, Olshevsky and Saligrama, 2019): B'CB z = B'C log(wins_a / wins_b)."""

from typing import NamedTuple

import numpy as np

from fastbtl.compute.jit import Array, kernel
from fastbtl.compute.threads import even_blocks, run
from fastbtl.data.pairs import Pairs
from fastbtl.errors import warn
from fastbtl.estimators.estimate import Estimate, Settings, uniform_shift
from fastbtl.laplacian.system import System
from fastbtl.laplacian.topology import Topology

LIGHTEST = 1e-200  # floor on conductances, whose inverses must stay finite


class Equations(NamedTuple):
    """One equation a pair. The conductances are empty when unweighted."""

    log_ratio: Array
    conductance: Array
    one_sided: int


@kernel
def _ratios(tally: Array, ratio: Array, conductance: Array) -> int:
    """A side with no wins is given half a win, or half the other side's wins if those are fewer than one."""
    one_sided = 0
    for e in range(len(ratio)):
        won, lost = tally[e, 0], tally[e, 1]
        one_sided += (won == 0) | (lost == 0)
        stand_in = 0.5 * min(1.0, won + lost)
        won, lost = won + stand_in * (won == 0), lost + stand_in * (lost == 0)
        ratio[e] = won / lost
        if len(conductance):
            conductance[e] = max(won * (lost / (won + lost)), LIGHTEST)
    return one_sided


def equations(pairs: Pairs, *, weighted: bool) -> Equations:
    m = len(pairs.tally)
    log_ratio, conductance = np.empty(m), np.empty(m * weighted)

    def fill(first: int, stop: int) -> int:
        part = log_ratio[first:stop]
        one_sided = _ratios(pairs.tally[first:stop], part, conductance[first:stop])
        np.log(part, out=part)  # NumPy's logarithm is vectorised, and Numba's is not
        return one_sided

    return Equations(log_ratio, conductance, sum(run(fill, even_blocks(m))))


def warn_if_compressed(one_sided: int, pairs: int) -> None:
    if 2 * one_sided > pairs:
        warn(
            f"{one_sided / pairs:.0%} of the pairs are one-sided, so least squares compresses the scores; "
            'use method="mle"'
        )


def least_squares(pairs: Pairs, settings: Settings, *, weighted: bool) -> Estimate:
    log_ratio, conductance, one_sided = equations(pairs, weighted=weighted)
    warn_if_compressed(one_sided, len(log_ratio))
    settings.begin("setup")
    shift = uniform_shift(settings.prior, pairs.edges.n)
    system = System(Topology(pairs.edges, weighted=weighted), conductance, shift, settings.preconditioner)
    settings.begin("solve")
    found = system.solve(drop=log_ratio, rtol=settings.rtol, x0=settings.start, max_iter=settings.max_iter)
    return Estimate.of(found.x, system, found.iterations, found.residual)
