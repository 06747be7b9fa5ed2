"""Log-ratio least squares (Hendrickx, Olshevsky and Saligrama, 2019): B'CB z = B'C log(wins_a / wins_b)."""

from fastbtl.data.log_ratios import equations
from fastbtl.data.pairs import Pairs
from fastbtl.errors import warn
from fastbtl.estimators.estimate import Estimate, Settings
from fastbtl.laplacian.graph.edges import differences
from fastbtl.model.problem import Problem
from fastbtl.support.wording import option

_COMPRESSING = 0.2  # share of one-sided pairs; at a quarter, real leagues' scores are 0.75 of their size


def is_compressed(one_sided: float, pairs: int) -> bool:
    return one_sided >= _COMPRESSING * pairs


def warn_if_compressed(one_sided: int, pairs: int) -> None:
    if is_compressed(one_sided, pairs):
        warn(
            f"{one_sided / pairs:.0%} of the pairs are one-sided, so least squares compresses the scores; "
            f"use {option('method', 'mle')}"
        )


def least_squares(problem: Problem, pairs: Pairs, settings: Settings, *, weighted: bool) -> Estimate:
    """The loss is quadratic, so one solve from the origin is the whole fit."""
    drop, conductance, one_sided = equations(pairs.tally, weighted=weighted)
    warn_if_compressed(one_sided, len(drop))
    settings.begin("setup")
    matrix = problem.matrix(conductance, settings.preconditioner)
    settings.begin("solve")
    theta, pull, guess = None, None, settings.start and settings.start(problem)
    if len(problem.nodes.fixed) or len(problem.prior.mean):
        theta = problem.origin()
        drop -= differences(problem.edges, theta)
        pull = problem.prior.pull(theta)[1]
        guess = None if guess is None else guess - theta
    found = matrix.solve_drops(drop, pull, rtol=settings.rtol, x0=guess, max_iter=settings.max_iter)
    found.x[problem.nodes.fixed] = 0
    return Estimate.of(found.x if theta is None else theta + found.x, matrix.system, found.iterations, found.residual)
