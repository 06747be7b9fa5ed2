"""Rank Centrality (Negahban, Oh and Shah) and accelerated spectral ranking (Agarwal, Patil and Agarwal).

Both balance the flow through every item: sum_j w_j rate(i beats j) = w_i sum_j rate(j beats i), where a rate is a share
of the pair's games for the first and a count of wins for the second. Power iteration would crawl on chains and grids,
so the equations are solved by GMRES, preconditioned with the symmetric Laplacian that they nearly are.
"""

import numpy as np

from fastbtl.compute.jit import Array, kernel
from fastbtl.compute.vectors import norm
from fastbtl.data.pairs import Pairs
from fastbtl.errors import ConvergenceError, warn
from fastbtl.estimators.estimate import Estimate, Settings
from fastbtl.estimators.existence import find_extremes
from fastbtl.estimators.least_squares import equations
from fastbtl.laplacian.cg import Outcome
from fastbtl.laplacian.edges import Edges, add_net_flow
from fastbtl.laplacian.solver import linear_inverse
from fastbtl.laplacian.system import System
from fastbtl.laplacian.topology import Topology

_RESTART = 40
_MOST_ROUNDS = 60
_WIDEST_RANGE = 300  # of log flows within a component, beyond which the solve would underflow


@kernel
def _net_outflow(edges: Edges, into_a: Array, into_b: Array, factor: Array, out: Array) -> None:
    """The flow out of each item when every strength is scaled by `factor`."""
    for e in range(len(into_a)):
        flow = into_b[e] * factor[edges.a[e]] - into_a[e] * factor[edges.b[e]]
        out[edges.a[e]] += flow
        out[edges.b[e]] -= flow


def _rates(pairs: Pairs, *, by_share: bool) -> tuple[Array, Array]:
    won, lost = pairs.wins_a, pairs.wins_b
    if find_extremes(pairs) is not None:
        warn("the Markov chain is reducible, so in one-sided pairs the side with no wins is given half a win")
        stand_in = 0.5 * np.minimum(1, won + lost)
        won, lost = np.where(won > 0, won, stand_in), np.where(lost > 0, lost, stand_in)
    return (won / (won + lost), lost / (won + lost)) if by_share else (won, lost)


def _flows(topology: Topology, won: Array, lost: Array, scores: Array) -> tuple[Array, Array]:
    """The flows into a and into b, scaled within each component."""
    (a, b, _), label = topology.edges, topology.components.label
    top = np.full(topology.components.count, -np.inf)
    np.maximum.at(top, label, scores)
    relative = scores - top[label]
    if relative.min() < -_WIDEST_RANGE:
        raise ConvergenceError('the strengths span too many orders of magnitude for a Markov chain; use method="mle"')
    strength = np.exp(relative)
    return won * strength[b], lost * strength[a]


def _balancing_change(system: System, into_a: Array, into_b: Array, excess: Array, rtol: float) -> Outcome:
    """The relative change of each strength that cancels the excess inflow."""
    from scipy.sparse.linalg import LinearOperator, gmres

    inverse, n = linear_inverse(system), system.edges.n
    progress: list[float] = []

    def multiply(factor: Array) -> Array:
        out = np.zeros(n)
        _net_outflow(system.edges, into_a, into_b, factor, out)
        return inverse(out)

    operator = LinearOperator((n, n), multiply, dtype=float)
    limits = {"rtol": 1e-6, "atol": 1e-3 * rtol, "restart": min(n, _RESTART), "maxiter": 5}
    change, unfinished = gmres(operator, inverse(excess), callback=progress.append, callback_type="pr_norm", **limits)
    return Outcome(change, len(progress), not unfinished)


def stationary_scores(pairs: Pairs, settings: Settings, *, by_share: bool) -> Estimate:
    edges, n = pairs.edges, pairs.edges.n
    won, lost = _rates(pairs, by_share=by_share)
    settings.begin("setup")
    topology = Topology(edges)
    log_ratio, conductance, _ = equations(pairs, weighted=True)
    system = System(topology, conductance, preconditioner=settings.preconditioner)
    settings.begin("solve")
    scores, iterations, _ = system.solve(drop=log_ratio, x0=settings.start, max_iter=settings.max_iter)
    with np.errstate(divide="ignore"):
        imbalance = np.abs(np.log(won / lost) - (scores[edges.a] - scores[edges.b])).max()
    if imbalance <= 1e-2 * settings.rtol:  # every pair is in balance by itself, as on a tree
        return Estimate.of(scores, system, iterations, float(imbalance))

    for _ in range(_MOST_ROUNDS):
        into_a, into_b = _flows(topology, won, lost, scores)
        system = system.reweighted((into_a + into_b) / 2, system.shift, keep_aggregates=False)
        excess = add_net_flow(np.zeros(n), edges, drop=into_a - into_b, exact=True)
        residual = float(np.max(np.abs(excess) / np.where(system.diagonal > 0, system.diagonal, 1)))
        change, taken, finished = _balancing_change(system, into_a, into_b, excess, settings.rtol)
        iterations += taken
        if not np.isfinite(norm(change)) or (settings.max_iter is not None and iterations > settings.max_iter):
            break
        scores = scores + np.log(_positive_factor(topology, 1 + change))
        if finished and residual <= settings.rtol and np.abs(change).max() <= 100 * settings.rtol:
            return Estimate.of(scores, system, iterations, residual)
    raise ConvergenceError(f'the Markov chain did not converge in {iterations} iterations; use method="mle"')


def _positive_factor(topology: Topology, factor: Array) -> Array:
    """Entries far below a component's largest are lost in the solve's error; the next round finds them."""
    top = np.zeros(topology.components.count)
    np.maximum.at(top, topology.components.label, factor)
    return np.maximum(factor, 1e-4 * top[topology.components.label])
