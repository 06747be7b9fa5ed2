"""Rank Centrality (Negahban, Oh and Shah) and accelerated spectral ranking (Agarwal, Patil and Agarwal).

Both balance the flow through every item: sum_j w_j rate(i beats j) = w_i sum_j rate(j beats i), where a rate is a share
of the pair's games for the first and a count of wins for the second. Power iteration would crawl on chains and trees,
so those are removed exactly, and the rest is solved by GMRES, preconditioned with the symmetric Laplacian that it
nearly is.
"""

import numpy as np

from fastbtl.compute.arrays import NO_VALUES, Floats, inverted
from fastbtl.compute.jit import plain_kernel
from fastbtl.compute.vectors import largest, norm
from fastbtl.data.pairs import Pairs
from fastbtl.errors import ConvergenceError, warn
from fastbtl.estimators.censoring import Chain, dense_law, through_core
from fastbtl.estimators.estimate import Estimate, Settings
from fastbtl.estimators.existence import find_extremes
from fastbtl.laplacian import tuning
from fastbtl.laplacian.graph.components import Components
from fastbtl.laplacian.graph.edges import Edges, add_net_flow
from fastbtl.laplacian.graph.topology import Topology
from fastbtl.laplacian.iteration.cg import Iterate
from fastbtl.laplacian.system import System
from fastbtl.model.problem import Problem
from fastbtl.support.wording import option

_RESTART = 40
_MOST_ROUNDS = 60
_DENSE_STATES = 1_000  # up to which a chain that defeats the iteration is solved densely, in seconds
_WIDEST_RANGE = 600  # of log flows within a component, beyond which the solve would underflow


@plain_kernel
def _net_outflow(edges: Edges, into_a: Floats, into_b: Floats, factor: Floats, out: Floats) -> None:
    """The flow out of each item when every strength is scaled by `factor`."""
    for e in range(len(into_a)):
        flow = into_b[e] * factor[edges.a[e]] - into_a[e] * factor[edges.b[e]]
        out[edges.a[e]] += flow
        out[edges.b[e]] -= flow


def _rates(pairs: Pairs, *, by_share: bool) -> tuple[Floats, Floats]:
    won, lost = pairs.wins_a, pairs.wins_b
    if find_extremes(pairs) is not None:
        warn("the Markov chain is reducible, so in one-sided pairs the side with no wins is given half a win")
        stand_in = 0.5 * np.minimum(1, won + lost)
        won, lost = np.where(won > 0, won, stand_in), np.where(lost > 0, lost, stand_in)
    return (won / (won + lost), lost / (won + lost)) if by_share else (won, lost)


def _flows(chain: Chain, components: Components, scores: Floats) -> tuple[Floats, Floats]:
    """The flows into a and into b, scaled within each component."""
    (a, b, _), label = chain.edges, components.label[chain.edges.a]
    into_a, into_b, top = chain.into_a + scores[b], chain.into_b + scores[a], np.full(components.count, -np.inf)
    np.maximum.at(top, label, larger := np.maximum(into_a, into_b))
    if (larger - top[label]).min() < -_WIDEST_RANGE:
        raise _failure("the strengths span too many orders of magnitude for a Markov chain")
    with np.errstate(under="ignore"):
        return np.exp(into_a - top[label]), np.exp(into_b - top[label])


def _failure(cause: str) -> ConvergenceError:
    return ConvergenceError(f"{cause}; use {option('method', 'mle')}")


def _balancing_change(system: System, into_a: Floats, into_b: Floats, excess: Floats, rtol: float) -> Iterate:
    """The relative change of each strength that cancels the excess inflow."""
    from scipy.sparse.linalg import LinearOperator, gmres

    inverse, n = system.linear_inverse(), system.edges.n
    progress: list[float] = []

    def multiply(factor: Floats) -> Floats:
        out = np.zeros(n)
        _net_outflow(system.edges, into_a, into_b, factor, out)
        return inverse(out)

    operator = LinearOperator((n, n), multiply, dtype=float)
    limits = {"rtol": 1e-6, "atol": 1e-3 * rtol, "restart": min(n, _RESTART), "maxiter": 5}
    change, unfinished = gmres(operator, inverse(excess), callback=progress.append, callback_type="pr_norm", **limits)
    return Iterate(change, len(progress), not unfinished)


def stationary_scores(problem: Problem, pairs: Pairs, settings: Settings, *, by_share: bool) -> Estimate:
    with np.errstate(divide="ignore"):
        chain = Chain(pairs.edges, *np.log(_rates(pairs, by_share=by_share)))
    settings.begin("setup")
    topology, effort = problem.graph.topology(), [Estimate(NO_VALUES, 0, 0.0, "direct", 1)]
    settings.begin("solve")

    def solve(core: Chain) -> Floats:
        if core.edges.n > tuning.DENSE_SIZE:
            try:
                effort.append(_iterate(core, topology if core is chain else Topology(core.edges), settings))
                return effort[-1].theta
            except ConvergenceError:
                if core.edges.n > _DENSE_STATES or settings.max_iter is not None:
                    raise
        return dense_law(core)

    scores = through_core(chain, topology.elimination, solve) if topology.elimination else solve(chain)
    return effort[-1]._replace(theta=problem.admissible(scores))


@np.errstate(over="ignore", invalid="ignore")
def _iterate(chain: Chain, topology: Topology, settings: Settings) -> Estimate:
    """From the scores that best balance each pair by itself."""
    edges, larger = chain.edges, np.maximum(chain.into_a, chain.into_b)
    into_a, into_b = (np.where(each > -np.inf, each, larger - np.log(2)) for each in chain[1:])
    system = System(
        topology, np.exp((np.minimum(into_a, into_b) - larger.max()).clip(min=-10)), NO_VALUES, settings.preconditioner
    )
    scores, iterations, _ = system.solve(drop=into_a - into_b, rtol=1e-4, max_iter=settings.max_iter)
    for _ in range(_MOST_ROUNDS):
        into_a, into_b = _flows(chain, topology.components, scores)
        system = system.reweighted((into_a + into_b) / 2, system.shift, reuse_within=None)
        excess = add_net_flow(np.zeros(edges.n), edges, drop=into_a - into_b, lost=np.zeros(edges.n))
        residual = float(largest(excess * inverted(system.diagonal)))
        change, taken, finished, _ = _balancing_change(system, into_a, into_b, excess, settings.rtol)
        iterations += taken
        if not np.isfinite(norm(change)) or (settings.max_iter is not None and iterations > settings.max_iter):
            break
        scores = scores + np.log(_positive_factor(topology, 1 + change))
        if finished and residual <= settings.rtol and largest(change) <= 100 * settings.rtol:
            return Estimate.of(scores, system, iterations, residual)
    raise _failure(f"the Markov chain did not converge in {iterations} iterations")


def _positive_factor(topology: Topology, factor: Floats) -> Floats:
    """Entries far below a component's largest are lost in the solve's error; the next round finds them."""
    top = np.zeros(topology.components.count)
    np.maximum.at(top, topology.components.label, factor)
    return np.maximum(factor, 1e-4 * top[topology.components.label])
