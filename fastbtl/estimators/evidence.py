"""Choose a prior's scales to maximise the Laplace approximation of the marginal likelihood.

A part of the prior is N springs with a common factor of stiffness. The slope of the log evidence in that factor's log
is (N - T - C - Q) / 2: Q and T sum stiffness times squared stretch, and times its variance, and C is the change in
the likelihood's curvature as the mode moves. So (N - T - C) / Q is 1 at the maximum, and as MacKay's update it points
there; Broyden's method speeds that up.
"""

from collections.abc import Callable
from typing import NamedTuple, cast

import numpy as np

from fastbtl.compute.arrays import NO_VALUES, Floats, inverted
from fastbtl.compute.vectors import dot, largest
from fastbtl.errors import ConvergenceError
from fastbtl.estimators.estimate import Estimate, Settings
from fastbtl.estimators.posterior import Posterior
from fastbtl.inference.covariance import Covariance
from fastbtl.laplacian import tuning
from fastbtl.laplacian.graph.edges import add_net_flow, differences
from fastbtl.model.observations import PairObservations
from fastbtl.model.priors.prior import Prior
from fastbtl.model.problem import Problem

_MOST_ROUNDS = 60
_LONGEST_STEP = 2.0  # in the log of a stiffness
_EXACT_CLOSE, _PROBED_CLOSE = 1e-5, 0.01  # likewise; with probes, their own noise is about as large
_ROUGH_RTOL = 1e-4  # of the fits along the way, where they are large
_ONE_PROBE_FROM = 100_000  # nodes, over which a single probe's noise averages out
LEAST_DISPERSION = 0.1  # of a result's variance, relative to that of a win or a loss
_NUDGE = 1e-5  # of the scores, for the change in curvature


class Part(NamedTuple):
    """The prior's shift, or its springs, and the range in which to look for their factor of stiffness."""

    is_springs: bool
    first: float
    least: float
    most: float


class _Spread(NamedTuple):
    """Variances: of each node, of each node minus its parent, and of each observation's gap."""

    nodes: Floats
    springs: Floats
    gaps: Floats


def _spread(problem: Problem, covariance: Covariance) -> _Spread:
    (a, b, n), system = problem.observations.edges, covariance.hessian.system
    if covariance.inverse.is_small:
        nodes, springs, gaps = (
            covariance.of_nodes(),
            covariance.of_springs(problem.nodes.parent),
            covariance.of_gaps(a, b),
        )
    else:
        currents, x = next(covariance.draws(single=n >= _ONE_PROBE_FROM))
        nodes, springs = covariance.from_one_draw(currents, x, problem.nodes.parent)
        columns = np.ascontiguousarray(x.reshape(n, -1).T)
        gaps = sum(differences(problem.observations.edges, column) ** 2 for column in columns) / len(columns)  # type: ignore[assignment]
    # Centring took out the variance of each level.
    return _Spread(
        nodes + system.components.spread(system.levels.centred * inverted(system.levels.total_shift)), springs, gaps
    )


def _log_ratios(posterior: Posterior, theta: Floats, parts: list[Part]) -> Floats:
    problem, n = posterior.problem, posterior.problem.nodes.count
    slopes = problem.slopes(theta, expected=True)
    shift, springs, stiffness = problem.prior.shift, problem.prior.springs, problem.prior.stiffness
    covariance = Covariance.of(posterior.hessian(slopes, 1e-6))
    spread, is_free, ratios = _spread(problem, covariance), np.ones(n, bool), []
    is_free[problem.nodes.fixed] = False
    for part in parts:
        if part.is_springs:
            stretch = differences(springs, theta)
            squares, pull = dot(stiffness * stretch, stretch), add_net_flow(np.zeros(n), springs, stiffness, -stretch)
            informed = np.sum(is_free[springs.a] * (1 - stiffness * spread.springs[springs.a]))
        else:
            pull = problem.prior.pull(theta[:n])[1] * is_free
            squares, informed = (
                dot(pull * inverted(shift), pull),
                np.sum((is_free & (shift > 0)) * (1 - shift * spread.nodes)),
            )
        move = covariance.solve(np.r_[pull, np.zeros(len(theta) - n)][:, None], rtol=1e-3)[:, 0]
        nudge = _NUDGE / max(float(largest(move)), _NUDGE)
        bent = problem.augmented.slopes(theta + nudge * move, expected=True).conductance
        share = float(informed - dot(bent - slopes.conductance[: len(bent)], spread.gaps) / nudge)
        ratios.append(np.log(max(share, 1e-3 * float(squares)) / squares) if squares > 0 else _LONGEST_STEP)
    return np.array(ratios)


def _has_half_wins(problem: Problem) -> bool:
    """Whether there are draws, and no parameter to model them."""
    observations = problem.observations
    return not len(observations.likelihood.start) and bool(observations.pairs.draw_mass.any())


def _without_underdispersion(problem: Problem, theta: Floats) -> Problem:
    """Draws that count as half-wins vary less than wins do, so such games tell more than their number says.

    Taken at face value, the missing noise would be subtracted from the scores' true spread.
    """
    observations = cast(PairObservations, problem.observations)
    pairs = observations.pairs
    chances = observations.likelihood.chances(observations.gaps(theta), NO_VALUES)
    dispersion = max(1 - pairs.draw_mass.sum() / dot(pairs.games, chances.win * chances.loss), LEAST_DISPERSION)
    return problem.with_values(observations.with_tally(pairs.tally / dispersion))


def maximise_evidence(
    problem: Problem, prior_at: Callable[[Floats], Prior], parts: list[Part], settings: Settings, start: Floats | None
) -> tuple[Floats, Problem, Estimate]:
    """The factors of stiffness, and the problem and its mode under them."""
    logs, least, most = np.log([(part.first, part.least, part.most) for part in parts]).T
    posterior, is_small = Posterior(problem, settings), problem.nodes.count <= tuning.EXACT_SIZE
    total, jacobian, earlier = Estimate(NO_VALUES, 0, 0.0, "", 0), -np.eye(len(parts)), None
    scaled = problem
    # A spring spans few games, so its stretch is mostly noise, and its scale suffers most if that noise is misjudged.
    if any(part.is_springs for part in parts) and _has_half_wins(problem):
        posterior.problem = problem.with_values(prior=prior_at(np.exp(logs)))
        total = posterior.mode(start, max(_ROUGH_RTOL, settings.rtol))
        start = total.theta
        scaled = _without_underdispersion(problem, start)
    for _ in range(_MOST_ROUNDS):
        posterior.problem = scaled.with_values(prior=prior_at(np.exp(logs)))
        total = posterior.mode(start, None if is_small else max(_ROUGH_RTOL, settings.rtol)).after(total)
        start, ratios = total.theta, _log_ratios(posterior, total.theta, parts)
        if earlier is not None:
            moved = logs - earlier[0]
            jacobian += np.outer(ratios - earlier[1] - jacobian @ moved, moved) / (moved @ moved)
        free = ~((logs >= most) & (ratios > 0) | (logs <= least) & (ratios < 0))
        step = np.zeros(len(parts))
        step[free] = -np.linalg.lstsq(jacobian[np.ix_(free, free)], ratios[free])[0]
        if step @ ratios <= 0:  # the ratio is flat or rises, so the maximum is far away
            step, jacobian = _LONGEST_STEP * np.sign(ratios) * free, -np.eye(len(parts))
        earlier, logs = (logs, ratios), (logs + step.clip(-_LONGEST_STEP, _LONGEST_STEP)).clip(least, most)
        if largest(logs - earlier[0]) <= (_EXACT_CLOSE if is_small else _PROBED_CLOSE):
            posterior.problem = problem.with_values(prior=prior_at(np.exp(logs)))
            return np.exp(logs), posterior.problem, posterior.mode(start).after(total)
    raise ConvergenceError(f"the estimate of the prior did not settle in {_MOST_ROUNDS} rounds; give it as a number")
