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

_RESTART = 40  # steps of GMRES
_MOST_RESTARTS = 5
_MOST_ROUNDS = 60
_DENSE_STATES = 1_000  # up to which a chain that defeats the iteration is solved densely, in seconds
_WIDEST_RANGE = 600  # of log flows within a component, beyond which the solve would underflow
_WIDEST_FIRST_RANGE = 10  # of the log conductances in the first guess, which need only be rough
_SMALLEST_FACTOR = 1e-4  # of a component's largest, in one round


def stationary_scores(problem: Problem, pairs: Pairs, settings: Settings, *, by_share: bool) -> Estimate:
    """Find the logs of the chain's stationary law."""
    with np.errstate(divide="ignore"):
        chain = Chain(pairs.edges, *np.log(_rates(pairs, by_share=by_share)))
    settings.begin("setup")
    topology = problem.graph.topology()
    settings.begin("solve")
    effort = Estimate(NO_VALUES, 0, 0.0, "direct", 1)

    def solve(core: Chain) -> Floats:
        nonlocal effort
        if core.edges.n <= tuning.DENSE_SIZE:
            return dense_law(core)
        try:
            effort = _iterate(core, topology if core is chain else Topology(core.edges), settings)
        except ConvergenceError:
            if core.edges.n > _DENSE_STATES or settings.max_iter is not None:
                raise
            return dense_law(core)
        return effort.theta

    scores = through_core(chain, topology.elimination, solve) if topology.elimination else solve(chain)
    return effort._replace(theta=problem.admissible(scores))


def _rates(pairs: Pairs, *, by_share: bool) -> tuple[Floats, Floats]:
    won, lost = pairs.wins.of_a, pairs.wins.of_b
    if find_extremes(pairs) is not None:
        warn("the Markov chain is reducible, so in one-sided pairs the side with no wins is given half a win")
        half_win = 0.5 * np.minimum(1, won + lost)
        won = np.where(won > 0, won, half_win)
        lost = np.where(lost > 0, lost, half_win)
    return (won / (won + lost), lost / (won + lost)) if by_share else (won, lost)


@np.errstate(over="ignore", invalid="ignore")
def _iterate(chain: Chain, topology: Topology, settings: Settings) -> Estimate:
    """Correct the strengths, round after round, by the relative change that would balance their flows."""
    edges = chain.edges
    system, scores, iterations = _first_guess(chain, topology, settings)
    for _ in range(_MOST_ROUNDS):
        into_a, into_b = _flows(chain, topology.components, scores)
        system = system.reweighted((into_a + into_b) / 2, system.shift, reuse_within=None)
        excess = add_net_flow(np.zeros(edges.n), edges, drop=into_a - into_b, lost=np.zeros(edges.n))
        residual = float(largest(excess * inverted(system.diagonal)))
        change = _balancing_change(system, into_a, into_b, excess, settings.rtol)
        iterations += change.iterations
        if not np.isfinite(norm(change.x)) or (settings.max_iter is not None and iterations > settings.max_iter):
            break
        scores = scores + np.log(_kept_positive(topology.components, 1 + change.x))
        if change.reached and residual <= settings.rtol and largest(change.x) <= 100 * settings.rtol:
            return Estimate.of(scores, system, iterations, residual)
    raise _failure(f"the Markov chain did not converge in {iterations} iterations")


def _first_guess(chain: Chain, topology: Topology, settings: Settings) -> tuple[System, Floats, int]:
    """Return the system, the scores that best balance each pair by itself, and the iterations that they took."""
    larger = np.maximum(chain.into_a, chain.into_b)
    into_a, into_b = (np.where(rate > -np.inf, rate, larger - np.log(2)) for rate in (chain.into_a, chain.into_b))
    log_conductance = (np.minimum(into_a, into_b) - larger.max()).clip(min=-_WIDEST_FIRST_RANGE)
    system = System(topology, np.exp(log_conductance), NO_VALUES, settings.preconditioner)
    scores, iterations, _ = system.solve(drop=into_a - into_b, rtol=1e-4, max_iter=settings.max_iter)
    return system, scores, iterations


def _flows(chain: Chain, components: Components, scores: Floats) -> tuple[Floats, Floats]:
    """Return the flows into a and into b, relative to the largest in their component."""
    log_into_a = chain.into_a + scores[chain.edges.b]
    log_into_b = chain.into_b + scores[chain.edges.a]
    larger = np.maximum(log_into_a, log_into_b)
    component = components.label[chain.edges.a]
    tops = np.full(components.count, -np.inf)
    np.maximum.at(tops, component, larger)
    top = tops[component]
    if (larger - top).min() < -_WIDEST_RANGE:
        raise _failure("the strengths span too many orders of magnitude for a Markov chain")
    with np.errstate(under="ignore"):
        return np.exp(log_into_a - top), np.exp(log_into_b - top)


@plain_kernel
def _add_net_outflow(edges: Edges, into_a: Floats, into_b: Floats, factor: Floats, out: Floats) -> None:
    """Add the flow out of each item when every strength is scaled by its `factor`."""
    for e in range(len(into_a)):
        flow = into_b[e] * factor[edges.a[e]] - into_a[e] * factor[edges.b[e]]
        out[edges.a[e]] += flow
        out[edges.b[e]] -= flow


def _balancing_change(system: System, into_a: Floats, into_b: Floats, excess: Floats, rtol: float) -> Iterate:
    """Find the relative change of each strength that cancels the excess inflow."""
    from scipy.sparse.linalg import LinearOperator, gmres

    precondition = system.linear_inverse()
    n = system.edges.n
    residuals: list[float] = []

    def multiply(factor: Floats) -> Floats:
        outflow = np.zeros(n)
        _add_net_outflow(system.edges, into_a, into_b, factor, outflow)
        return precondition(outflow)

    change, unfinished = gmres(
        LinearOperator((n, n), multiply, dtype=float),
        precondition(excess),
        rtol=1e-6,
        atol=1e-3 * rtol,
        restart=min(n, _RESTART),
        maxiter=_MOST_RESTARTS,
        callback=residuals.append,
        callback_type="pr_norm",
    )
    return Iterate(change, len(residuals), not unfinished)


def _kept_positive(components: Components, factor: Floats) -> Floats:
    """Raise the factors far below a component's largest. They are lost in the solve's error, until the next round."""
    tops = np.zeros(components.count)
    np.maximum.at(tops, components.label, factor)
    return np.maximum(factor, _SMALLEST_FACTOR * tops[components.label])


def _failure(cause: str) -> ConvergenceError:
    return ConvergenceError(f"{cause}; use {option('method', 'mle')}")
